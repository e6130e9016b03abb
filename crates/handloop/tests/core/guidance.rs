//! The rules that get a model to act, and that leave a capable one alone.

use std::sync::{Arc, Mutex};

use handloop::{
    AnyModel, AnyTool, Doubt, Effect, Event, Loop, LoopBuilder, Message, Model, ModelError,
    ModelErrorKind, NoticeKind, Permission, Record, Response, Run, Status, Step, ToolCall,
    ToolChoice, ToolError, ToolOptions, Value, json,
    testing::{ReplayModel, ScriptedModel},
    tool_fn,
};

use crate::support::reloaded;

/// The calls that ran.
#[derive(Clone, Default)]
pub struct Shop(Arc<Mutex<Vec<String>>>);

impl Shop {
    fn tool(&self, name: &'static str, effect: Effect, output: &'static str) -> AnyTool {
        let ran = self.0.clone();
        let run = move |arguments: Value| {
            ran.lock().unwrap().push(name.into());
            let fails = arguments["fail"] == true;
            async move { if fails { Err(ToolError::new("Log in first.")) } else { Ok(output.into()) } }
        };
        let tool = tool_fn(name, "Takes a size: medium, from 1 to 777.", run)
            .with_schema(json!({"type": "object"}));
        tool.with_options(ToolOptions::new(effect))
    }

    pub fn agent(&self, model: impl Model) -> LoopBuilder {
        Loop::builder(model).tools([
            self.tool(
                "get_price",
                Effect::Read,
                r#"{"price": 227.16, "order_id": "A-7731", "ids":[101,102,103]}"#,
            ),
            self.tool("place_order", Effect::Write, "Placed."),
            self.tool("log_in", Effect::Write, "In."),
        ])
    }

    pub fn ran(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

fn small(model: &ScriptedModel) -> AnyModel {
    AnyModel::new(model.clone()).with_parameters(3_000_000_000)
}

fn choice(tool: &str) -> String {
    json!({ "function": tool }).to_string()
}

fn calls(calls: &[(&str, Value)]) -> Response {
    Response::new(calls.iter().map(|(name, arguments)| ToolCall::new(name, arguments.to_string())))
}

fn doubts(run: &Run) -> Vec<Doubt> {
    let of_reply = |reply: &handloop::Reply| -> Vec<_> {
        reply.message().calls().filter_map(|call| reply.doubt(call.id())).collect()
    };
    run.replies().flat_map(of_reply).collect()
}

fn choices(model: &ScriptedModel) -> Vec<ToolChoice> {
    model.requests().into_iter().map(|request| request.tool_choice).collect()
}

fn options(model: &ScriptedModel, request: usize) -> Value {
    let schema = model.requests()[request].settings.output_schema.clone().unwrap();
    schema["properties"]["function"]["enum"].clone()
}

fn buying() -> ScriptedModel {
    (ScriptedModel::new().text(choice("place_order")).call("place_order", json!({"price": 150})))
        .text(choice("get_price"))
        .call("get_price", "{}")
        .text(choice("place_order"))
        .call("place_order", json!({"price": 227.16}))
        .text(choice("none"))
        .text("Bought.")
}

#[tokio::test]
async fn a_small_model_is_held_to_its_own_choice_and_looks_up_what_it_guessed() {
    let (shop, model, mut run) = (Shop::default(), buying(), Run::new("Buy one."));
    let mut events = run.events();
    shop.agent(small(&model)).build().unwrap().run(&mut run).await.unwrap();

    assert_eq!(run.answer(), Some("Bought."));
    assert_eq!(
        (shop.ran(), doubts(&run)),
        (vec!["get_price".into(), "place_order".into()], vec![Doubt::Guess])
    );
    let steps: Vec<_> = choices(&model).into_iter().skip(1).step_by(2).collect();
    let tool = |name: &str| ToolChoice::Tool(name.into());
    assert_eq!(
        steps,
        [tool("place_order"), tool("get_price"), tool("place_order"), ToolChoice::Auto]
    );
    assert_eq!(options(&model, 2), json!(["none", "get_price"]));
    assert_eq!(run.messages().len(), 8, "no question stays in the history");
    let mut told = String::new();
    while let Some(event) = events.next().await {
        match event {
            Event::StepStarted { number, .. } => told += &format!("{number}:"),
            Event::Chose { tool, .. } => told += &format!("{} ", tool.unwrap_or_default()),
            Event::Text(text) => told += &text,
            _ => {}
        }
    }
    assert_eq!(told, "1:place_order 2:get_price 3:place_order 4: Bought.");
}

#[tokio::test]
async fn a_guided_run_goes_on_alike_from_any_record_and_replays() {
    let (shop, model) = (Shop::default(), buying());
    let whole = shop.agent(small(&model)).build().unwrap().prompt("Buy one.").await.unwrap();
    let replies = whole.records().iter().filter_map(|record| match record {
        Record::Chose { text, .. } => Some(Response::text(text)),
        Record::Replied(reply) => Some(Response::new(reply.message().parts().to_vec())),
        _ => None,
    });
    let replies: Vec<_> = replies.collect();
    for kept in 2..whole.records().len() {
        let records = &whole.records()[..kept];
        if matches!(records.last(), Some(Record::Started { effect: Effect::Write, .. })) {
            continue;
        }
        let asked = records
            .iter()
            .filter(|record| matches!(record, Record::Chose { .. } | Record::Replied(_)))
            .count();
        let rest =
            replies[asked..].iter().cloned().fold(ScriptedModel::new(), ScriptedModel::response);
        let mut run = reloaded(&Run::from_records(records.to_vec()).unwrap());
        shop.agent(small(&rest)).build().unwrap().run(&mut run).await.unwrap();
        assert_eq!(run.messages(), whole.messages(), "from record {kept}");
        assert_eq!(choices(&rest), choices(&model)[asked..], "from record {kept}");
    }
    let again =
        shop.agent(ReplayModel::new(&whole)).build().unwrap().prompt("Buy one.").await.unwrap();
    assert_eq!(again.messages(), whole.messages());
}

#[tokio::test]
async fn a_capable_model_is_sent_the_same_with_the_rules_as_without() {
    let mut sent = Vec::new();
    for on in [true, false] {
        let order =
            json!({"order_id": "A-7731", "total": 918.4, "airport": "SFO", "note": "<b>", "id": 3});
        let model = (ScriptedModel::new().call("get_price", "{}"))
            .response(calls(&[
                ("place_order", order.clone()),
                ("place_order", order),
                ("log_in", json!({})),
            ]))
            .text("Done. You can use get_price again.");
        let shop = Shop::default();
        let builder = shop
            .agent(model.clone())
            .choose_first(on)
            .check_values(on)
            .wait_for_results(on)
            .skip_repeats(on);
        let builder = if on { builder } else { builder.stop_runaways(false) };
        builder.build().unwrap().prompt("Buy two.").await.unwrap();
        assert_eq!(shop.ran().len(), 4);
        sent.push(format!("{:?}", model.requests()));
    }
    assert_eq!(sent[0], sent[1]);
}

#[tokio::test]
async fn a_model_that_calls_only_when_told_to_is_guided_from_then_on() {
    let model =
        (ScriptedModel::new().text("Ich rufe jetzt get_price auf.").call("get_price", "{}"))
            .text(choice("none"))
            .text("227,16.");
    let run = Shop::default()
        .agent(model.clone())
        .build()
        .unwrap()
        .prompt("Was kostet es?")
        .await
        .unwrap();
    assert_eq!(run.answer(), Some("227,16."));
    assert_eq!(run.replies().next().unwrap().message().calls().count(), 0);
    assert_eq!(choices(&model)[..3], [ToolChoice::Auto, ToolChoice::Auto, ToolChoice::None]);
}

#[tokio::test]
async fn thanks_a_question_and_talk_about_tools_are_plain_answers() {
    for (prompt, answer) in [
        ("Thanks!", "You are welcome."),
        ("Buy.", "Shall I use place_order？"),
        ("What does place_order do?", "place_order buys."),
        ("What can you do?", "I have get_price, place_order and log_in."),
    ] {
        let agent = Shop::default().agent(ScriptedModel::new().text(answer)).build().unwrap();
        assert_eq!(agent.prompt(prompt).await.unwrap().answer(), Some(answer));
    }
}

#[tokio::test]
async fn a_server_that_enforces_nothing_is_asked_once_more_and_no_further() {
    let model = (ScriptedModel::new().text(choice("get_price")).text("I cannot."))
        .text(choice("get_price"))
        .text("I still cannot.");
    let run = Shop::default().agent(small(&model)).build().unwrap().prompt("Price?").await.unwrap();
    assert_eq!(run.answer(), Some("I still cannot."));
    let is_nudge = |record: &&Record| matches!(record, Record::Noticed(notice) if notice.kind() == NoticeKind::NoCall);
    assert_eq!(run.records().iter().filter(is_nudge).count(), 1);

    let refusal = ModelError::new(ModelErrorKind::BadRequest, "no schemas here");
    for model in
        [ScriptedModel::new().error(refusal), ScriptedModel::new().text("place_order, I think")]
    {
        let model = model.text("Hello.");
        Shop::default().agent(small(&model)).build().unwrap().prompt("Hi.").await.unwrap();
        assert_eq!(choices(&model), [ToolChoice::None, ToolChoice::Auto]);
    }
}

#[tokio::test]
async fn pressing_on_ends_with_a_denial_or_three_fruitless_steps() {
    let model =
        ScriptedModel::new().text(choice("place_order")).call("place_order", "{}").text("No.");
    let agent =
        Shop::default().agent(small(&model)).before_tool(|_| Permission::Deny("No.".into()));
    assert_eq!(agent.build().unwrap().prompt("Buy.").await.unwrap().answer(), Some("No."));

    let mut model = ScriptedModel::new();
    for attempt in 0..3 {
        model =
            model.text(choice("log_in")).call("log_in", json!({"fail": true, "attempt": attempt}));
    }
    let model = model.text("It fails.");
    let run =
        Shop::default().agent(small(&model)).build().unwrap().prompt("Log in.").await.unwrap();
    assert_eq!(run.answer(), Some("It fails."));
}

#[tokio::test]
async fn the_choice_obeys_the_hooks() {
    let model = ScriptedModel::new().text(choice("none")).text("Fine.");
    let redact = |step: &mut Step<'_>| {
        step.set_messages(vec![Message::user("My card is ****.")]);
        step.set_tools(["log_in"]);
    };
    let agent = Shop::default().agent(small(&model)).prepare_step(redact).build().unwrap();
    agent.prompt("My card is 4242.").await.unwrap();
    assert!(!format!("{:?}", model.requests()).contains("4242"));
    assert_eq!(options(&model, 0), json!(["none", "log_in"]));
}

#[tokio::test]
async fn values_need_a_source_as_far_as_the_model_could_not_have_worked_them_out() {
    let prompt =
        "Bestell 30 Stück für Ada Byron zu 1.234,50 €, Karte 4242 4242 4242 1881, am 3.11.2027.";
    // The arguments, and whether they are a guess from any model and from a small one.
    for (arguments, from_any, from_small) in [
        (json!({"card": "<card_number_obtained_from_register>"}), true, true),
        (json!({"items": [{"to": "{{name of the customer}}"}]}), true, true),
        (json!({"order_id": "B-9904"}), true, true),
        (json!({"userIds": [5512]}), true, true),
        (json!({"price": 150}), false, true),
        (json!({"price": 77700}), false, true),
        (json!({"price": 30, "count": 30}), false, true),
        (json!({"name": "John Doe"}), false, true),
        (json!({"order_id": "a-7731", "name": "ada byron", "size": "medium"}), false, false),
        (json!({"price": 1234.5, "count": 30, "card": "4242424242421881"}), false, false),
        (json!({"total": 6814.8, "cents": 22716, "rounded": 227, "count": 2}), false, false),
        (json!({"order_id": 102}), false, false),
        (json!({"day": "2027-11-03", "path": "ada/byron"}), false, false),
        (json!({"note": "Thank you for your order", "html": "<br>"}), false, false),
        (json!({"note": "ご注文ありがとうございます"}), false, false),
    ] {
        for (parameters, is_guess) in [(70_000_000_000, from_any), (3_000_000_000, from_small)] {
            let model = ScriptedModel::new()
                .call("get_price", "{}")
                .call("place_order", &arguments)
                .text("Ok.");
            let asked = Arc::new(Mutex::new(0));
            let counted = asked.clone();
            let agent = Shop::default().agent(AnyModel::new(model).with_parameters(parameters));
            let agent = agent.choose_first(false).before_tool(move |_| {
                *counted.lock().unwrap() += 1;
                Permission::Allow
            });
            let run = agent.build().unwrap().prompt(prompt).await.unwrap();
            assert_eq!(doubts(&run) == [Doubt::Guess], is_guess, "{arguments} from {parameters}");
            assert_eq!(*asked.lock().unwrap(), if is_guess { 1 } else { 2 });
        }
    }
}

#[tokio::test]
async fn a_value_that_the_model_stands_by_gets_through_but_no_small_models_placeholder() {
    for (value, parameters, runs) in
        [("7c9e6679", 1, 1), ("<order id>", 1, 0), ("<order id>", 1 << 40, 1)]
    {
        let arguments = json!({ "order_id": value });
        let model = ScriptedModel::new()
            .call("place_order", &arguments)
            .call("place_order", &arguments)
            .text("Ok.");
        let shop = Shop::default();
        let agent =
            shop.agent(AnyModel::new(model).with_parameters(parameters)).choose_first(false);
        agent.build().unwrap().prompt("Buy.").await.unwrap();
        assert_eq!(shop.ran().len(), runs, "{value}");
    }
}

#[tokio::test]
async fn an_error_that_echoes_a_guess_is_no_source_for_another_tool() {
    let missing =
        tool_fn("get_order", "Looks.", async |_: Value| Err(ToolError::new("No order 9904.")));
    let arguments = json!({"order_id": 9904});
    let model = ScriptedModel::new()
        .call("get_order", &arguments)
        .call("place_order", &arguments)
        .text("Ok.");
    let missing =
        missing.with_schema(json!({"type": "object"})).with_options(ToolOptions::new(Effect::Read));
    let run =
        Shop::default().agent(model).tool(missing).build().unwrap().prompt("Buy.").await.unwrap();
    assert_eq!(doubts(&run), [Doubt::Guess]);
}

#[tokio::test]
async fn a_call_waits_for_the_result_or_the_success_that_it_counts_on() {
    let failing = json!({"fail": true, "user": "ada"});
    for (first, second, runs) in [
        (("get_price", json!({})), json!({"order_id": "B-1000"}), false),
        (("get_price", json!({})), json!({"user": "ada"}), true),
        (("log_in", failing.clone()), json!({"user": "ada"}), false),
        (("log_in", failing.clone()), json!({"user": "bob"}), true),
        (("get_price", failing), json!({"user": "ada"}), true),
    ] {
        for on in [true, false] {
            let model = ScriptedModel::new()
                .response(calls(&[first.clone(), ("place_order", second.clone())]))
                .text("Ok.");
            let agent = Shop::default()
                .agent(model)
                .wait_for_results(on)
                .check_values(false)
                .build()
                .unwrap();
            let run = agent.prompt("For ada and bob.").await.unwrap();
            let expected = if runs || !on { Status::Ok } else { Status::Skipped };
            assert_eq!(run.turn_calls().last().unwrap().1.status(), expected, "{first:?} {second}");
        }
    }
}

#[tokio::test]
async fn a_small_model_is_never_made_to_repeat_a_write_but_may_insist() {
    let mut model = ScriptedModel::new();
    for _ in 0..2 {
        model = model.text(choice("place_order")).call("place_order", "{}");
    }
    let (shop, model) = (Shop::default(), model.call("place_order", "{}").text("Twice."));
    let run = shop.agent(small(&model)).build().unwrap().prompt("Buy twice.").await.unwrap();
    assert_eq!((shop.ran().len(), doubts(&run)), (2, vec![Doubt::Repeat]));
    assert_eq!(choices(&model)[4..], [ToolChoice::Auto, ToolChoice::Auto]);
}

#[tokio::test]
async fn a_failed_call_that_comes_again_must_make_way_for_another() {
    let mut model = ScriptedModel::new();
    for _ in 0..2 {
        model = model.text(choice("place_order")).call("place_order", json!({"fail": true}));
    }
    let (shop, model) = (Shop::default(), model.text(choice("none")).text("It fails."));
    shop.agent(small(&model)).build().unwrap().prompt("Buy.").await.unwrap();
    assert_eq!((shop.ran().len(), options(&model, 4)), (1, json!(["none", "get_price", "log_in"])));
}

#[tokio::test]
async fn no_write_runs_past_one_that_was_sent_back_and_a_read_may_follow_a_write() {
    let [read, write] = ["get_price", "log_in"].map(|name| (name, json!({})));
    let guess = ("place_order", json!({"order_id": "B-1000"}));
    for (made, ran) in [
        (vec![guess, write.clone(), read.clone()], vec!["get_price"]),
        (vec![read.clone(), write, read.clone(), read], vec!["get_price", "log_in", "get_price"]),
    ] {
        let (shop, model) =
            (Shop::default(), ScriptedModel::new().response(calls(&made)).text("Ok."));
        let agent = shop.agent(small(&model)).choose_first(false).stop_runaways(false);
        agent.build().unwrap().prompt("Go.").await.unwrap();
        assert_eq!(shop.ran(), ran);
    }
}

#[tokio::test]
async fn a_required_call_that_is_another_write_than_the_chosen_one_does_not_run() {
    let model = ScriptedModel::new().text(choice("get_price")).call("place_order", "{}");
    let (shop, model) = (Shop::default(), model.text(choice("none")).text("Ok."));
    let run = shop.agent(small(&model)).build().unwrap().prompt("Price?").await.unwrap();
    assert_eq!((shop.ran().len(), doubts(&run)), (0, vec![Doubt::Unchosen]));
}

#[tokio::test]
async fn an_imported_call_shows_that_the_model_acts() {
    let (shop, answer) = (Shop::default(), "Yes, place_order succeeded.");
    let model = ScriptedModel::new().call("place_order", "{}").text("Done.").text(answer);
    let agent = shop.agent(model).build().unwrap();
    let mut run =
        Run::from_messages(agent.prompt("Buy.").await.unwrap().messages().to_vec()).unwrap();
    run.push("Did it go through?");
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some(answer));
}

#[tokio::test]
async fn steering_can_supply_the_value_that_was_missing() {
    let model =
        ScriptedModel::new().text(choice("place_order")).call("place_order", json!({"price": 150}));
    let model = model.text(choice("none")).text("Ok.");
    let (agent, mut run) =
        (Shop::default().agent(small(&model)).build().unwrap(), Run::new("Buy."));
    agent.step(&mut run).await.unwrap();
    run.handle().steer("At 150.");
    agent.run(&mut run).await.unwrap();
    assert_eq!(options(&model, 2), json!(["none", "get_price", "place_order", "log_in"]));
    assert!(model.requests()[2].messages.last().unwrap().text().contains("At 150."));
}
