use handloop::{
    Delta, Deltas, ErrorKind, Event, JsonSchema, Loop, Model, ModelError, Request, Response, Run,
    Value, async_trait, blocking, json, testing::ScriptedModel,
};
use proptest::prelude::*;

use crate::support::*;

#[derive(Debug, PartialEq, serde::Deserialize, JsonSchema)]
struct Town {
    name: String,
}

#[tokio::test]
async fn a_type_holds_for_its_turn_alone_and_after_a_resume() {
    let model = ScriptedModel::new().text("Lima, I think.").text(r#"{"name": "Lima"}"#);
    let model = model.call("final_answer", json!({"value": 9})).text("Bye.");
    let agent = agent(&model).build().unwrap();
    let mut run = Run::default();
    run.push_for::<Town>("The capital?");
    let mut run = reloaded(&run);
    agent.run(&mut run).await.unwrap();
    assert_eq!(run.answer_as::<Town>().unwrap(), Town { name: "Lima".into() });

    run.push_for::<u32>("How many millions?");
    let mut run = reloaded(&run);
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("9"));
    run.handle().follow_up("Thanks.");
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Bye."));
    assert_eq!(
        offers(&model),
        ["echo final_answer", "echo final_answer", "echo final_answer", "echo"]
    );
    assert_eq!(model.requests()[3].instructions, "");
}

#[tokio::test]
async fn the_type_itself_has_its_say_and_a_missing_answer_is_an_error_with_the_run() {
    let model = ScriptedModel::new().text("nowhere").text("10.0.0.1");
    let agent = Loop::builder(model).answer_type::<Town>().build().unwrap();
    assert!(agent.prompt_for::<std::net::IpAddr>("Where?").await.unwrap().is_ipv4());

    let agent = Loop::builder(ScriptedModel::new().text("No.")).answer_retries(0).build().unwrap();
    let error = agent.prompt_for::<Town>("Where?").await.unwrap_err();
    assert_eq!((error.kind(), error.into_run().unwrap().replies().count()), (ErrorKind::Answer, 1));
}

#[tokio::test]
async fn steering_that_just_misses_the_answer_keeps_its_type() {
    let agent =
        Loop::builder(ScriptedModel::new().text("1").text("Two.").text("2")).build().unwrap();
    let mut run = Run::default();
    run.push_for::<u8>("How many?");
    agent.run(&mut run).await.unwrap();
    let mut run = crashed_after(&run, "/replied");
    run.handle().steer("Count again.");
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("2"));
}

/// Writes its arguments to `final_answer` a character at a time.
struct Typist(String);

#[async_trait]
impl Model for Typist {
    async fn respond(&self, _: Request<'_>, deltas: Deltas<'_>) -> Result<Response, ModelError> {
        deltas.send(Delta::Calling { index: 0, name: "echo" });
        deltas.reset();
        deltas.send(Delta::Calling { index: 3, name: "final_answer" });
        for text in self.0.split_inclusive(|_| true) {
            deltas.send(Delta::Arguments { index: 3, text });
        }
        Ok(Response::call("final_answer", &self.0))
    }
}

async fn typed(arguments: &str) -> Vec<Event> {
    let mut run = Run::default();
    run.push_for::<Vec<Value>>("Go.");
    watched(&Loop::builder(Typist(arguments.into())).max_steps(1).build().unwrap(), &mut run).await
}

async fn partial_answers(arguments: &str) -> Vec<Value> {
    let answers = typed(arguments).await.into_iter().filter_map(|event| match event {
        Event::PartialAnswer(answer) => Some(answer),
        _ => None,
    });
    answers.collect()
}

#[tokio::test]
async fn a_typed_answer_fills_in_and_never_shows_half_a_number_or_character() {
    let shown = partial_answers(r#"{"value": [{"n": 125, "s": "a\"\ud83d\ude00"}]}"#).await;
    let with = |text| json!([{"n": 125, "s": text}]);
    assert_eq!(
        shown,
        [
            json!([]),
            json!([{}]),
            json!([{"n": 125}]),
            with(""),
            with("a"),
            with("a\""),
            with("a\"😀")
        ]
    );
}

#[tokio::test]
async fn a_streaming_call_has_the_id_that_it_ends_with_and_every_event_reads_back() {
    let events = typed(r#"{"value": [1.5]}"#).await;
    let begun = events.iter().rev().find_map(|event| match event {
        Event::Calling { id, .. } => Some(id.as_str()),
        _ => None,
    });
    assert!(
        events
            .iter()
            .any(|event| matches!(event, Event::CallStarted(call) if Some(call.id()) == begun))
    );
    assert_eq!(
        serde_json::from_str::<Vec<Event>>(&serde_json::to_string(&events).unwrap()).unwrap(),
        events
    );
    assert_eq!(serde_json::from_value::<Vec<Event>>(json!(events)).unwrap(), events);
}

fn is_start_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::String(part), Value::String(whole)) => whole.starts_with(part),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() <= whole.len()
                && part.iter().zip(whole).all(|(part, whole)| is_start_of(part, whole))
        }
        (Value::Object(part), Value::Object(whole)) => part
            .iter()
            .all(|(key, part)| whole.get(key).is_some_and(|whole| is_start_of(part, whole))),
        _ => part == whole,
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    const TEXT: &str = r#"[a{}\[\],:"\\\n\x01é😀]{0,6}"#;
    let leaf = prop_oneof![
        any::<i32>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        TEXT.prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(TEXT, inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn each_partial_answer_is_the_start_of_the_next(item in any_json()) {
        let mut shown = block_on(partial_answers(&json!({"value": [item]}).to_string()));
        prop_assert!(!shown.is_empty());
        shown.push(json!([item]));
        prop_assert!(shown.windows(2).all(|pair| is_start_of(&pair[0], &pair[1])), "{shown:?}");
    }

    #[test]
    fn what_is_not_json_breaks_nothing(text in r#"\{"value":[\[\]{},:"\\ud8é1 ]{0,30}"#) {
        prop_assert!(matches!(block_on(typed(&text)).last(), Some(Event::Stopped(_))));
    }
}

#[test]
fn threads_that_are_not_async_can_each_wait_for_a_run() {
    let nap = handloop::tool_fn("nap", "Naps.", async |()| {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        Ok("Rested.".into())
    });
    let agent = Loop::builder(ByStep(vec![calls(&["nap"])])).tool(nap).build().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_eq!(results(&blocking(agent.prompt("Go.")).unwrap())[0].text(), "Rested.")
            });
        }
    });
    let inside = block_on(async { blocking(agent.prompt("Go.")) });
    assert_eq!(inside.unwrap_err().kind(), ErrorKind::Config);
}
