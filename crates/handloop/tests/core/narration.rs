use handloop::{NoticeKind, Response, Stop, json};

use crate::support::*;

const CALL: &str = r#"{"name": "cook", "arguments": {"dish": "pie"}}"#;

fn with_call(text: &str) -> String {
    text.replace("FENCE", "```json\nCALL\n```").replace("CALL", CALL)
}

#[test]
fn a_narrated_call_runs_and_what_was_invented_after_it_is_dropped() {
    for text in [
        "I'll cook it first.\n\nFENCE\n\nThe result is:\n```\nburnt\n```\nSo it is burnt.",
        "To answer, I need to use a tool. Here is the call:\nFENCE\nIt is burnt.",
        "Let me try:\nFENCE",
        "Let’s try.\nCALL\nburnt\nI will now ring: {\"name\": \"ring_bell\", \"arguments\": {}}",
        "I will run `CALL`, which says burnt.",
        "FENCE\n\n**Output:** burnt",
        "I will use the `cook` function:\n```json\n{\"dish\": \"pie\"}\n```\nIt is burnt.",
        "I will cook.\n```xml\n<tool_call>CALL</tool_call>\n```\nburnt",
        "<tool_call>CALL</tool_call>\n<tool_response>burnt</tool_response>\n<tool_call>ring_bell</tool_call>",
        "<tool_call>CALL</tool_call>\n\nThe tool returned burnt.",
    ] {
        let text = with_call(text);
        let (ran, run) = Bench::kitchen().attempt(Response::text(&text));
        assert_eq!(ran, [json!({"name": "cook", "arguments": {"dish": "pie"}})], "{text}");
        assert_eq!((run.answer(), notices(&run)), (Some("Done."), vec![]), "{text}");
        assert!(
            !run.messages()[1].text().contains(['{', '`']) || text.contains("`cook`"),
            "{text}"
        );
        assert!(!run.messages()[1].text().contains("burnt"), "{text}");
        assert_eq!(run.replies().next().unwrap().original().unwrap().text(), text);
    }
}

#[test]
fn without_one_plain_reading_the_model_is_told() {
    for text in [
        "Cooking it:\nFENCE\nResult: burnt",
        "It is burnt.\n\nCALL",
        "Here is the confirmation:\n\nCALL\n\nThe pie has been cooked. You will get it soon.",
        "Cooking:\nFENCE\nI've cooked it successfully.",
        "I will cook it, for example:\nFENCE\nThe output is burnt.",
        "I will cook.\n```json\n{\"name\": \"cook\", \"arguments\": {\"dish\": ...}}\n```\nburnt",
        "I will cook.\n```json\n{\"name\": \"cook\", \"arguments\": {\"dish\": \"pi",
        "I will cook.\n```python\ncook(\"pie\")\n```\nIt is burnt.",
    ] {
        let (ran, run) = Bench::kitchen().attempt(Response::text(with_call(text)));
        let expected = (0, Some("Done."), vec![NoticeKind::BrokenCall]);
        assert_eq!((ran.len(), run.answer(), notices(&run)), expected, "{text}");
    }
}

#[test]
fn a_call_that_is_only_quoted_stays_the_answer() {
    for text in [
        "To cook, send this:\n\nFENCE\n\nIt returns the dish.",
        "For example:\nFENCE\nResult:\n```\npie\n```",
        "Let me show you how it is written:\nFENCE",
        "I will not run it. The request is:\nFENCE",
        "You can call it so:\nFENCE\nThe result will be a pie.",
        "I'll put this in the docs, as an example:\nFENCE",
        "I will add this:\n```json\n{\"name\": \"pie\", \"arguments\": {}}\n```",
        "I will write:\n```python\ncook(dish=name)\nprint(name)\n```",
        "I will use `cook` next time.",
        "I will describe it:\n> CALL",
        "The request is:\n\nCALL",
        "Send this:\nFENCE\nOnce it has been cooked, eat it.",
        "Here is an example.\n\nCALL",
    ] {
        let text = with_call(text);
        let (ran, run) = Bench::kitchen().attempt(Response::text(&text));
        assert_eq!((ran.len(), run.answer()), (0, Some(&*text)));
    }
}

#[test]
fn a_call_that_is_narrated_in_reasoning_is_a_draft() {
    for text in
        ["<think>I will:\nFENCE\n</think>No.", "I will:\nFENCE\nResult: burnt\n</think>\nNo."]
    {
        let (ran, run) = Bench::kitchen().attempt(Response::text(with_call(text)));
        assert_eq!((ran.len(), run.answer()), (0, Some("No.")), "{text}");
    }
}

#[test]
fn on_the_last_step_it_neither_runs_nor_is_the_answer() {
    let response = Response::text(with_call("I will cook.\nFENCE\nResult: burnt"));
    let (ran, run) = Bench::kitchen().attempt_with(response, |builder| builder.max_steps(1));
    assert_eq!((ran.len(), stop(&run), run.answer()), (0, Stop::StepCap, None));
}
