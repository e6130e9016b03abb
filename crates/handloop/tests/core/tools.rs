use std::time::Duration;

use handloop::{
    CallContext, ErrorKind, Media, Response, Status, Stop, Value, WithContext, json, prelude::*,
    testing::ScriptedModel,
};

use crate::support::*;

#[derive(serde::Deserialize, JsonSchema)]
struct Booking {
    /// Who it is for.
    name: String,
    #[schemars(range(min = 1, max = 12))]
    guests: u8,
}

async fn result_of(tool: handloop::AnyTool, arguments: Value) -> handloop::ToolResult {
    let model = ScriptedModel::new().call(tool.name(), arguments).text("Done.");
    let run = finish(Loop::builder(model.clone()).tool(tool)).await;
    assert_eq!(run.answer(), Some("Done."));
    model.requests()[1].last_results()[0].clone()
}

#[tokio::test]
async fn typed_arguments_reach_the_tool_and_its_output_the_model() {
    let book = tool_fn("book", "Books.", async |booking: Booking| {
        Ok(format!("{} x{}", booking.name, booking.guests).into())
    });
    let result = result_of(book, json!({"name": "Ada", "guests": 2})).await;
    assert_eq!((result.status(), result.text()), (Status::Ok, "Ada x2"));
}

#[tokio::test]
async fn every_problem_is_named_at_once_and_execute_is_not_reached() {
    let book = tool_fn("book", "Books.", async |_: Booking| panic!("reached"));
    let result = result_of(book.clone(), json!({"guests": 40, "vip": true})).await;
    assert_eq!(result.status(), Status::Failed);
    assert_mentions(
        result.text(),
        &["`name` is required", "Who it is for", "`guests` must be at most 12, not 40", "`vip`"],
    );
    assert_mentions(
        book.call(json!({"name": "", "guests": 0})).await.unwrap_err().message(),
        &["at least 1"],
    );
}

#[tokio::test]
async fn a_tool_without_arguments_names_the_ones_it_got() {
    let ping = tool_fn("ping", "Pings.", async |()| Ok("pong".into()));
    assert_eq!(result_of(ping.clone(), json!({})).await.text(), "pong");
    assert_mentions(result_of(ping, json!({"loud": 1})).await.text(), &["`loud`"]);
}

#[tokio::test]
async fn any_error_becomes_a_result_with_its_sources() {
    let fail = tool_fn("fail", "Fails.", async |()| {
        anyhow::Context::context("x".parse::<u8>(), "reading the count")?;
        Ok("unreachable".into())
    });
    let result = result_of(fail, json!({})).await;
    assert_eq!(result.status(), Status::Failed);
    assert_eq!(result.text(), "reading the count: invalid digit found in string");
}

#[test]
fn or_tell_replaces_the_words_but_never_makes_a_fatal_error_harmless() {
    assert_eq!("x".parse::<u8>().or_tell("Use digits.").unwrap_err().message(), "Use digits.");
    assert!(None::<u8>.or_fatal().or_tell("Sorry.").unwrap_err().is_fatal());
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_a_result_that_names_the_limit() {
    assert_mentions(result_of(never("slow"), json!({})).await.text(), &["timed out", "120s"]);
    let options = ToolOptions::default().with_timeout(Duration::from_secs(3));
    assert_mentions(
        result_of(never("slow").with_options(options), json!({})).await.text(),
        &["3s"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_tool_can_do_without_a_timeout() {
    let slow = tool_fn("slow", "Waits.", async |()| {
        tokio::time::sleep(Duration::from_secs(9000)).await;
        Ok("at last".into())
    });
    let slow = slow.with_options(ToolOptions::default().with_timeout(None));
    assert_eq!(result_of(slow, json!({})).await.text(), "at last");
}

#[tokio::test]
async fn an_unknown_tool_is_told_the_real_names() {
    let model = ScriptedModel::new().call("ecko", "{}").text("Done.");
    let run = finish(agent(&model).tool(never("wait"))).await;
    assert_mentions(results(&run)[0].text(), &["`ecko`", "echo, wait"]);
}

#[tokio::test]
async fn a_fatal_cause_reaches_only_the_caller() {
    let log = Log::default();
    let doomed = tool_fn("doomed", "Fails.", async |()| Err(ToolError::fatal("password hunter2")));
    let model = ScriptedModel::new().response(calls(&["doomed", "next"]));
    let agent = Loop::builder(model).tools([doomed, log.tool("next")]).build().unwrap();
    let error = agent.prompt("Go.").await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Tool);
    assert_eq!(std::error::Error::source(&error).unwrap().to_string(), "password hunter2");
    let run = error.into_run().unwrap();
    assert_eq!((stop(&run), statuses(&run)), (Stop::Failed, vec![Status::Failed, Status::Skipped]));
    assert!(!serde_json::to_string(&run).unwrap().contains("hunter2"));
    assert!(log.entries().is_empty());
}

#[tokio::test]
async fn data_is_recorded_and_never_sent() {
    let tool =
        tool_fn("t", "T.", async |()| Ok(ToolOutput::text("ok").with_data(json!("for-host"))));
    let model = ScriptedModel::new().call("t", "{}").text("Done.");
    let run = finish(Loop::builder(model.clone()).tool(tool)).await;
    assert!(serde_json::to_string(&run).unwrap().contains("for-host"));
    assert!(!format!("{:?}", model.requests()).contains("for-host"));
}

#[tokio::test]
async fn an_image_is_sent_unless_no_provider_would_take_it() {
    let image = |bytes: usize| {
        tool_fn("see", "Sees.", move |()| async move {
            Ok(ToolOutput::image("image/png", vec![0; bytes]))
        })
    };
    assert_eq!(result_of(image(3), json!({})).await.media()[0].base64(), "AAAA");
    let result = result_of(image(10 << 20), json!({})).await;
    assert!(result.media().is_empty());
    assert_mentions(result.text(), &["left out"]);
}

#[test]
fn base64_matches_the_vectors_of_rfc_4648() {
    for (bytes, text) in
        [("", ""), ("f", "Zg=="), ("fo", "Zm8="), ("foo", "Zm9v"), ("fooba", "Zm9vYmE=")]
    {
        assert_eq!(Media::new("a/b", bytes).base64(), text);
    }
    assert_eq!(Media::new("a/b", [0xfb, 0xff]).base64(), "+/8=");
}

#[tokio::test]
async fn a_ten_megabyte_result_arrives_within_budget() {
    let flood = tool_fn("flood", "Floods.", async |()| Ok("é".repeat(5_000_000).into()));
    let result = result_of(flood, json!({})).await;
    assert!((32_000..=32 << 10).contains(&result.text().len()));
    assert_mentions(result.text(), &["of 10000000 bytes", "To get the rest"]);
}

#[tokio::test]
async fn a_cut_never_splits_a_character() {
    let tool = tool_fn("t", "T.", async |()| Ok("ééé".into()));
    let result =
        result_of(tool.with_options(ToolOptions::default().with_output_budget(3)), json!({})).await;
    assert!(result.text().starts_with("é\n[Truncated"));
}

#[tokio::test]
async fn the_results_of_a_step_share_its_budget_and_a_small_window_shrinks_both() {
    for (window, calls_made, most) in [(1_000_000, 8, 128 << 10), (8192, 1, 4096), (8192, 4, 8192)]
    {
        let flood = tool_fn("flood", "Floods.", async |()| Ok("x".repeat(1 << 20).into()));
        let model = ScriptedModel::new().response(calls(&vec!["flood"; calls_made])).text("Done.");
        let run = finish(
            Loop::builder(handloop::AnyModel::new(model).with_context_window(window)).tool(flood),
        )
        .await;
        let total: usize = results(&run).iter().map(|result| result.text().len()).sum();
        assert!((most - 100..=most).contains(&total), "{total} of {most}");
    }
}

#[tokio::test]
async fn a_context_has_the_hosts_values_and_a_key_for_each_call() {
    struct User(&'static str);
    let who = tool_fn("who", "Who.", async |WithContext((), context): WithContext<()>| {
        Ok(format!("{} {}", context.value::<User>().or_fatal()?.0, context.idempotency_key())
            .into())
    });
    let model = ScriptedModel::new().response(calls(&["who", "who"])).text("Done.");
    let mut run = Run::new("Go.");
    run.set_value(User("bo"));
    run.set_value(User("ada"));
    Loop::builder(model).tool(who.clone()).build().unwrap().run(&mut run).await.unwrap();

    let results = results(&run);
    assert!(results[0].text().starts_with(&format!("ada {}", run.id())));
    assert_ne!(results[0].text(), results[1].text());
    assert!(who.call_with(json!({}), CallContext::new().with_value(User("cy"))).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn reads_overlap_and_any_other_call_runs_alone_in_order() {
    let log = Log::default();
    let timed = |name: &'static str, effect, seconds| {
        let log = log.clone();
        let run = move |()| {
            let log = log.clone();
            async move {
                log.push(format!("+{name}"));
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                log.push(format!("-{name}"));
                Ok(name.into())
            }
        };
        tool_fn(name, "Waits.", run).with_effect(effect)
    };
    let tools = [
        timed("a", Effect::Read, 2),
        timed("b", Effect::Read, 1),
        timed("w", Effect::Write, 2),
        timed("i", Effect::Idempotent, 1),
    ];
    let model = ScriptedModel::new().response(calls(&["a", "b", "w", "i", "b"])).text("Done.");
    let run = finish(Loop::builder(model).tools(tools)).await;
    assert_eq!(log.entries(), ["+a", "+b", "-b", "-a", "+w", "-w", "+i", "-i", "+b", "-b"]);
    assert_eq!(results(&run).iter().map(|result| result.text()).collect::<String>(), "abwib");
}

#[test]
fn build_refuses_what_a_provider_would() {
    let schema = |schema| vec![echo().with_schema(schema)];
    let cases = [
        (vec![echo(), echo()], "two tools are named `echo`"),
        (vec![echo().with_name("my tool")], "\"my tool\" cannot be"),
        (vec![echo().with_name("")], "cannot be"),
        (vec![echo().with_name("x".repeat(65))], "cannot be"),
        (vec![tool_fn("n", "N.", async |_: u32| Ok("".into()))], "struct with named fields"),
        (
            schema(json!({"type": "object", "properties": {"a": {"type": "text"}}})),
            "/properties/a/type",
        ),
        (schema(json!({"type": "object", "$ref": "#/nowhere"})), "nowhere"),
    ];
    for (tools, expected) in cases {
        let error = Loop::builder(ScriptedModel::new()).tools(tools).build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_mentions(&error.to_string(), &[expected]);
    }
    assert!(Loop::builder(ScriptedModel::new()).max_steps(0).build().is_err());
}

#[tokio::test]
async fn a_tool_can_be_renamed_and_described_anew() {
    let book = tool_fn("book", "Books.", async |_: Booking| Ok("ok".into()));
    let thin =
        book.with_name("reserve").with_description("Reserves.").without_parameter_descriptions();
    let model = ScriptedModel::new().response(Response::text("Hi."));
    finish(Loop::builder(model.clone()).tool(thin)).await;
    let sent = &model.requests()[0].tools[0];
    assert_eq!((sent.name(), sent.description()), ("reserve", "Reserves."));
    assert_eq!(sent.schema()["properties"]["name"], json!({"type": "string"}));
}
