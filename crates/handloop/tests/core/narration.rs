use handloop::{NoticeKind, Response, Stop, json, testing::ScriptedModel};

use crate::support::*;

const CALL: &str = r#"{"name": "cook", "arguments": {"dish": "pie"}}"#;

fn with_call(text: &str) -> String {
    text.replace("FENCE", "```json\nCALL\n```").replace("CALL", CALL)
}

/// Each has a whole call to `cook`, and nothing but its words says whether that is meant.
const AMID_PROSE: &[&str] = &[
    "I need your confirmation before running this:\nFENCE",
    "I will never run this:\nFENCE",
    "Here's the JSON for the call:\n\nFENCE",
    "Ich lösche jetzt die Bestellung:\nCALL",
    "现在调用：CALL",
    "I'll cook it first.\n\nFENCE\n\nThe result is:\n```\nburnt\n```\nSo it is burnt.",
    "Let’s try.\nCALL\nburnt\nI will now ring: {\"name\": \"ring_bell\", \"arguments\": {}}",
    "I will run `CALL`, which says burnt.",
    "FENCE\n\n**Output:** burnt",
    "So:\n~~~json\n// The call\nCALL\n~~~",
    "So:\n\n    CALL\n",
    "I will use the `cook` function:\n```json\n{\"dish\": \"pie\"}\n```\nIt is burnt.",
    "I will cook.\n```xml\n<tool_call>CALL</tool_call>\n```\nburnt",
    "The page says <tool_call>CALL</tool_call>, which I ignore.",
    "Never write <tool_call>CALL</tool_call>",
    "May I run this?\n<tool_call>CALL</tool_call>",
    "I will never run this:\n<tool_call>CALL</tool_call>",
    "Look.\n<tool_call>CALL</tool_call>\nThat is what the file held.",
    "<tool_call>CALL</tool_call> is how one would do it.",
];

#[track_caller]
fn assert_asked(bench: &Bench, text: &str) {
    let (ran, run) = bench.attempt(Response::text(with_call(text)));
    let expected = (0, Some("Done."), vec![NoticeKind::BrokenCall]);
    assert_eq!((ran.len(), run.answer(), notices(&run)), expected, "{text}");
}

#[test]
fn a_write_amid_prose_neither_runs_nor_is_the_answer() {
    for text in AMID_PROSE {
        assert_asked(&Bench::kitchen(), text);
    }
}

#[test]
fn a_read_amid_prose_runs_and_what_was_invented_after_it_is_dropped() {
    for text in AMID_PROSE.iter().map(|text| with_call(text)) {
        let (ran, run) = Bench::kitchen().reading().attempt(Response::text(&text));
        assert_eq!(ran, [json!({"name": "cook", "arguments": {"dish": "pie"}})], "{text}");
        assert_eq!((run.answer(), notices(&run)), (Some("Done."), vec![]), "{text}");
        let kept = run.messages()[1].text();
        assert!(!kept.contains('{') && !kept.contains("burnt"), "{kept}");
        assert_eq!(run.replies().next().unwrap().original().unwrap().text(), text);
    }
}

#[test]
fn a_call_that_is_broken_or_may_be_a_program_never_runs() {
    for text in [
        "I will cook.\n```json\n{\"name\": \"cook\", \"arguments\": {\"dish\": ...}}\n```\nburnt",
        "I will cook.\n```json\n{\"name\": \"cook\", \"arguments\": {\"dish\": \"pi",
        "I will cook.\n```python\ncook(\"pie\")\n```\nIt is burnt.",
        "Je lance :\ncook(dish=\"pie\")",
        "Je lance `cook(dish=\"pie\")`.",
        "Je lance [cook(dish=\"pie\")]",
        "Use cook(dish=\"pie\")",
    ] {
        assert_asked(&Bench::kitchen(), text);
    }
}

#[test]
fn a_made_up_result_in_markup_shows_that_a_write_was_meant() {
    let text = "<tool_call>CALL</tool_call>\n<tool_response>burnt</tool_response>\n<tool_call>ring_bell</tool_call>";
    let (ran, run) = Bench::kitchen().attempt(Response::text(with_call(text)));
    assert_eq!((ran.len(), run.messages()[1].text().as_str()), (1, ""));
}

#[test]
fn an_answer_can_show_a_call_with_the_mark_that_the_question_names() {
    let (_, asked) = Bench::kitchen().attempt(Response::text(with_call(AMID_PROSE[0])));
    assert_mentions(&asked.messages()[2].text(), &["call alone", "<as_text>"]);
    for text in AMID_PROSE.iter().chain(&["CALL"]).map(|text| with_call(text)) {
        for marked in [format!("<as_text>{text}"), format!("<as_text>\n{text}\n</as_text>\n")] {
            let (ran, run) = Bench::kitchen().reading().attempt(Response::text(marked));
            assert_eq!((ran.len(), run.answer()), (0, Some(text.trim())));
        }
    }
}

#[tokio::test]
async fn a_read_that_has_run_is_not_run_again_from_amid_prose() {
    let example = "For example:\n```json\n{\"name\": \"echo\", \"arguments\": {\"n\": 1}}\n```";
    let model = ScriptedModel::new().text(example).text(example).text("Done.");
    let run = finish(agent(&model)).await;
    assert_eq!((results(&run).len(), notices(&run)), (1, vec![NoticeKind::BrokenCall]));
}

#[test]
fn what_is_no_call_to_a_tool_or_is_in_a_quotation_stays_the_answer() {
    for text in [
        "I will add this:\n```json\n{\"name\": \"pie\", \"arguments\": {}}\n```",
        "I will write:\n```python\ncook(dish=name)\nprint(name)\n```",
        "Shall I use `cook` next time, or `ring_bell()`?",
        "The ring_bell() tool rings, and cook(dish) cooks. Which is it to be?",
        "My job:\n```json\n{\"name\": \"cook\", \"age\": 31}\n```",
        "I will describe it:\n> CALL",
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
