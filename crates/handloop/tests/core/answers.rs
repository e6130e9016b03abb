use handloop::{
    ErrorKind, NoticeKind, Status, Stop, ToolChoice, json, prelude::*, testing::ScriptedModel,
};

use crate::support::*;

#[derive(Debug, PartialEq, serde::Deserialize, JsonSchema)]
struct Rating {
    #[schemars(range(max = 5))]
    stars: u8,
}

#[tokio::test]
async fn a_typed_answer_works_beside_tools_without_a_forced_choice() {
    let model = busy(1).call("final_answer", json!({"stars": "4"}));
    let run = finish(agent(&model).answer_type::<Rating>()).await;
    assert_eq!((stop(&run), run.answer_as().unwrap()), (Stop::Answered, Rating { stars: 4 }));
    assert!(
        model
            .requests()
            .iter()
            .all(|request| request.tool_choice == ToolChoice::Auto && request.tools.len() == 2)
    );
}

#[tokio::test]
async fn an_invalid_answer_goes_back_with_the_reason() {
    let model = ScriptedModel::new()
        .call("final_answer", json!({"stars": 9}))
        .text("Four.")
        .text("```json\n{\"stars\": 4}\n```");
    let run = finish(agent(&model).answer_type::<Rating>()).await;
    assert_eq!(run.answer_as::<Rating>().unwrap().stars, 4);
    assert_mentions(results(&run)[0].text(), &["at most 5"]);
    assert_eq!(notices(&run), [NoticeKind::InvalidAnswer]);
}

#[tokio::test]
async fn invalid_answers_are_bounded() {
    let model = ScriptedModel::new()
        .text("No.")
        .call("final_answer", "{}")
        .text("{}")
        .text(r#"{"stars": 1}"#);
    let run = finish(agent(&model).answer_type::<Rating>()).await;
    assert_eq!((stop(&run), model.requests().len()), (Stop::InvalidAnswer, 3));
    assert_eq!(run.answer_as::<Rating>().unwrap_err().kind(), ErrorKind::Answer);
}

#[tokio::test]
async fn what_only_the_type_refuses_goes_back_too() {
    let model =
        ScriptedModel::new().call("final_answer", json!({"value": "nowhere"})).text("127.0.0.1");
    let run = finish(agent(&model).answer_type::<std::net::Ipv4Addr>()).await;
    assert_eq!(
        (statuses(&run), run.answer_as().unwrap()),
        (vec![Status::Failed], std::net::Ipv4Addr::LOCALHOST)
    );
}

#[tokio::test]
async fn any_type_can_be_the_answer_in_either_form_even_on_the_last_step() {
    for model in [
        busy(1).call("final_answer", json!({"value": [1, 2]})),
        busy(1).text("[1, 2]"),
        busy(1).text(r#"{"value": [1, 2]}"#),
    ] {
        let run = finish(agent(&model).max_steps(2).answer_type::<Vec<u8>>()).await;
        assert_eq!((stop(&run), run.answer_as::<Vec<u8>>().unwrap()), (Stop::StepCap, vec![1, 2]));
    }
}

#[tokio::test]
async fn prose_is_no_list_and_an_answer_can_look_like_a_call() {
    let run = finish(
        agent(&ScriptedModel::new().text("None found.").text("[]")).answer_type::<Vec<String>>(),
    )
    .await;
    assert_eq!(run.answer(), Some("[]"));
    let model = ScriptedModel::new().text(r#"{"name": "job", "arguments": "-v"}"#);
    let run =
        finish(agent(&model).answer_type::<std::collections::BTreeMap<String, String>>()).await;
    assert_eq!(stop(&run), Stop::Answered);
}

#[tokio::test]
async fn a_tool_can_end_the_run_with_its_whole_output() {
    let report = tool_fn("report", "Reports.", async |()| {
        Ok(ToolOutput::text("x".repeat(50_000)).ending_run())
    });
    let model = ScriptedModel::new().response(calls(&["report", "echo"]));
    let run = finish(agent(&model).tool(report)).await;
    assert_eq!(
        (stop(&run), run.answer().unwrap().len(), statuses(&run)),
        (Stop::Answered, 50_000, vec![Status::Ok; 2])
    );
}

#[tokio::test]
async fn only_a_failed_answer_counts_as_an_invalid_one() {
    let failing =
        |name| (0..4).fold(ScriptedModel::new(), |model, n| model.call(name, json!({ "n": n })));
    let model = failing("missing").call("final_answer", json!({"stars": 4}));
    assert_eq!(stop(&finish(agent(&model).answer_type::<Rating>()).await), Stop::Answered);
    assert_eq!(stop(&finish(agent(&failing("final_answer").text("Four."))).await), Stop::Answered);
}
