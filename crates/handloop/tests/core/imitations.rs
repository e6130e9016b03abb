//! Replies that resemble a call or reasoning, in no model's format.

use handloop::{NoticeKind, Response, json};

use crate::support::*;

const CLEAR: &[&str] = &[
    r#"<tool name="cook" dish="pie" minutes="5"/>"#,
    r#"<invoke name="cook" dish="pie" minutes="5" />"#,
    "<cook dish='pie' minutes=5/>",
    "<cook>\n<dish>pie</dish>\n<minutes>5</minutes>\n</cook>",
    r#"<use_tool name="cook">{"dish": "pie", "minutes": 5}</use_tool>"#,
    r#"[call: cook dish="pie" minutes=5]"#,
    "Action: cook\nAction Input: {\"dish\": \"pie\", \"minutes\": 5}",
];

#[test]
fn an_imitation_with_one_reading_runs_and_no_part_of_it_runs_with_less() {
    let bench = Bench::kitchen();
    let call = json!({"name": "cook", "arguments": {"dish": "pie", "minutes": 5}});
    for text in CLEAR {
        assert_eq!(bench.attempt(Response::text(*text)).0, std::slice::from_ref(&call), "{text}");
        for end in 0..text.len() {
            let (ran, _) = bench.attempt(Response::text(&text[..end]));
            assert!(ran.iter().all(|ran| *ran == call), "{}", &text[..end]);
        }
    }
}

#[test]
fn of_any_other_the_model_is_told() {
    for text in [
        r#"<tool name="cook" dish="pie &amp; peas"/>"#,
        r#"<tool name="cook" dish="pie" dish="tart"/>"#,
        r#"<tool name="cok" dish="pie"/>"#,
        r#"<tool name="cook" dish="pie""#,
        r#"<tool name="cook">a pie, please</tool>"#,
        "CALL cook dish=pie",
    ] {
        let (ran, run) = Bench::kitchen().attempt(Response::text(text));
        let told = vec![NoticeKind::BrokenCall];
        assert_eq!((ran.len(), run.answer(), notices(&run)), (0, Some("Done."), told), "{text}");
    }
}

#[test]
fn markup_and_prose_that_are_no_call_stay_the_answer() {
    for text in [
        "[REASONING] Six sevens. [ANSWER] 42",
        "[Thought] Six sevens.\n42",
        r#"<img src="pie.png"/>"#,
        r#"<tool name="hammer" weight="2"/>"#,
        r#"`<tool name="cook" dish="pie"/>`"#,
        "Use cook with a dish, such as a pie.",
        "cook: a tool that takes a dish",
    ] {
        let (ran, run) = Bench::kitchen().attempt(Response::text(text));
        assert_eq!((ran.len(), run.answer()), (0, Some(text)));
    }
}
