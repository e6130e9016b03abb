use handloop::{NoticeKind, Origin, Response, Stop, Value, json, testing::ScriptedModel};
use proptest::prelude::*;

use crate::{
    repair::{tricky_text, valid_arguments},
    support::*,
};

/// Ways to write `cook(dish: "pie", minutes: 5)`. `ARGS` stands for the arguments as JSON.
const FAMILIES: &[&str] = &[
    "Sure.\n<tool_call>\n{\"name\": \"cook\", \"arguments\": ARGS}\n</tool_call>",
    "<tool_call>[{\"name\": \"cook\", \"arguments\": ARGS}]</tool_call>",
    "<tool_call>\n```json\n{\"arguments\": ARGS, \"name\": \"Cook\"}\n```\n</tool_call>",
    "<TOOLCALL>[{\"name\": \"cook\", \"arguments\": ARGS}]</TOOLCALL>",
    "<|python_tag|>{\"type\": \"function\", \"name\": \"cook\", \"parameters\": ARGS}<|eom_id|>",
    "<function=cook>ARGS</function>",
    "[THINK]Is it [TOOL_CALLS]ring_bell[ARGS]{}?[/THINK][TOOL_CALLS]cook[CALL_ID]a1b2c3d4e[ARGS]ARGS",
    "[TOOL_CALLS]cookARGS",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>cook\n```json\nARGS\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.cook:0<|tool_call_argument_begin|>ARGS<|tool_call_end|>",
    "<|channel|>analysis<|message|><tool_call>ring_bell</tool_call><|end|><|start|>assistant<|channel|>commentary to=functions.cook<|constrain|>json<|message|>ARGS<|call|>",
    " to=functions.cook<|channel|>commentary json<|message|>ARGS",
    "<think>Hmm.</think>\n{\"name\": \"cook\", \"arguments\": ARGS}",
    "```\n[{\"type\": \"function\", \"function\": {\"name\": \"cook\", \"arguments\": ARGS}}]\n```",
    "Use `a` or ``b`c``.\n```sh\nls\n```\n<tool_call>{\"name\": \"cook\", \"arguments\": ARGS}",
    "<tool_call>\r\n<function=cook>\r\n<parameter=dish>\r\npie\r\n</parameter>\r\n<parameter=minutes>\r\n5\r\n</parameter>\r\n</function>",
    "<minimax:tool_call><invoke name=\"cook\"><parameter name=\"dish\">pie</parameter><parameter name=\"minutes\">5</parameter></invoke>",
    "<｜DSML｜invoke name=\"cook\">\n<｜DSML｜parameter name=\"dish\" string=\"true\">pie</｜DSML｜parameter>\n<｜DSML｜parameter name=\"minutes\" string=\"false\">5</｜DSML｜parameter>\n</｜DSML｜invoke>",
    "<tool_call>cook\n<arg_key>dish</arg_key>\n<arg_value>pie</arg_value><arg_key>minutes</arg_key><arg_value>5</arg_value></tool_call>",
    "<|channel>thought\n<|tool_call>call:ring_bell{}<tool_call|><channel|><|tool_call>call:cook{dish:<|\"|>pie<|\"|>,minutes:5}<tool_call|>",
    "<start_function_call>call:cook{dish:<escape>pie<escape>,minutes:5}<end_function_call>",
    "<|tool_call_start|>[cook(dish='''pie''', minutes=5)]<|tool_call_end|>",
    "[cook(dish=\"pie\", minutes=5,)]\n",
    "<|open|>tools<|sep|><|open|>call tool=\"cook\" index=\"1\"<|sep|><|open|>argument key=\"dish\" type=\"string\"<|sep|>pie<|close|>argument<|sep|><|open|>argument key=\"minutes\" type=\"number\"<|sep|>5<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|>",
    "<longcat_tool_call>cook\n<longcat_arg_key>dish</longcat_arg_key>\n<longcat_arg_value>pie</longcat_arg_value>\n<longcat_arg_key>minutes</longcat_arg_key>\n<longcat_arg_value>5</longcat_arg_value>\n</longcat_tool_call>",
];

fn written(family: &str, arguments: &Value) -> String {
    family.replace("[ARGS]", "[@]").replace("ARGS", &arguments.to_string()).replace("[@]", "[ARGS]")
}

fn pie() -> Value {
    json!({"dish": "pie", "minutes": 5})
}

#[test]
fn each_familys_call_is_rescued_and_its_markup_leaves_the_history() {
    let bench = Bench::kitchen();
    for text in FAMILIES.iter().map(|family| written(family, &pie())) {
        let (ran, run) = bench.attempt(Response::text(&text));
        assert_eq!(ran, [json!({"name": "cook", "arguments": pie()})], "{text}");
        assert_eq!(run.messages()[1].calls().next().unwrap().origin(), Origin::Rescued);
        assert!(!run.messages()[1].text().contains(['<', '{', '[']), "{:?}", run.messages()[1]);
        assert_eq!(run.replies().next().unwrap().original().unwrap().text(), text);
        assert_eq!(notices(&run), [], "{text}");
        assert_eq!(
            bench.attempt_with(Response::text(&text), |builder| builder.rescue(false)).1.answer(),
            Some(&*text)
        );
    }
}

#[test]
fn a_prefix_of_a_call_runs_only_if_the_call_in_it_is_whole() {
    let bench = Bench::kitchen();
    for text in FAMILIES.iter().map(|family| written(family, &pie())) {
        for (end, _) in text.char_indices() {
            let (ran, _) = bench.attempt(Response::text(&text[..end]));
            assert!(ran.iter().all(|call| call["arguments"] == pie()), "{:?}", &text[..end]);
        }
    }
}

#[test]
fn what_is_quoted_or_only_looks_like_a_call_is_the_answer() {
    let call = r#"<tool_call>{"name": "ring_bell", "arguments": {}}</tool_call>"#;
    for text in [
        format!("Like this:\n````\n```\n{call}\n```\n````"),
        format!("Like this:\n```markdown\nUse:\n```xml\n{call}\n```\n```"),
        "The tag \"</think>\" ends it, and calls go between <tool_call> and </tool_call>.".into(),
        r#"{"name": "build", "args": "--release"}"#.into(),
        format!("It said:\n> {call}"),
        "Models write <tool_call> before a call, and <think> or </think> around thoughts.".into(),
        r#"{"name": "cook", "age": 31}"#.into(),
        r#"{"example": "<tool_call>ring_bell</tool_call>"}"#.into(),
        "[f(x=1)]".into(),
        "[1] See the note.".into(),
        "cook(x) is a function.".into(),
    ] {
        let (ran, run) = Bench::kitchen().attempt(Response::text(&text));
        assert_eq!((ran.len(), run.answer()), (0, Some(&*text)));
    }
}

#[test]
fn markup_that_cannot_run_is_never_the_answer() {
    for (text, expected) in [
        (r#"<tool_call>{"name": "cook", "arguments": {"dish": "pi"#, "cut off"),
        (r#"{"name": "cook", "arguments": {"dish": "pi"#, "cut off"),
        ("Let me see. <tool_call>", "cut off"),
        (r#"<tool_call>{"name": "bake", "arguments": {}}</tool_call>"#, "cook, ring_bell"),
        (r#"{"name": "bake", "arguments": {}}"#, "cook, ring_bell"),
        (r#"<tool_call>{"name": "cook", "dish": "pie"}</tool_call>"#, "not written as a call"),
        (
            r#"<tool_call>{"name": "cook", "arguments": {"dish": "say "<tool_call>ring_bell</tool_call>""}}"#,
            "not valid JSON",
        ),
        (
            "<function=cook>\n<parameter=dish>\npie\n<parameter=minutes>\n5\n</parameter>\n</function>",
            "not written as a call",
        ),
        ("```xml\n<tool_call>ring_bell</tool_call>\n```", "not written as a call"),
        ("cook(dish='pie')", "not written as a call"),
        (
            r#"<tool_call>{"name": "ring_bell", "type": "loud"}</tool_call>"#,
            "not written as a call",
        ),
        (
            "<function=cook><parameter=dish>pie <parameter=minutes>5</parameter></function>",
            "not written as a call",
        ),
        ("[cook('pie')]", "not valid"),
    ] {
        let (ran, run) = Bench::kitchen().attempt(Response::text(text));
        assert_eq!(
            (ran.len(), run.answer(), notices(&run)),
            (0, Some("Done."), vec![NoticeKind::BrokenCall]),
            "{text}"
        );
        assert_mentions(&run.messages()[2].text(), &[expected]);
    }
}

#[test]
fn a_whole_call_before_a_cut_one_runs_and_the_model_hears_of_the_other() {
    let (ran, run) = Bench::kitchen()
        .attempt(Response::text("[TOOL_CALLS]ring_bell[ARGS]{}[TOOL_CALLS]cook[ARGS]{\"di"));
    assert_eq!((ran.len(), notices(&run)), (1, vec![NoticeKind::BrokenCall]));
}

#[test]
fn a_call_in_text_that_was_cut_off_later_may_be_a_draft() {
    let draft = Response::text("Maybe <tool_call>ring_bell</tool_call> though I")
        .with_finish(handloop::Finish::Truncated);
    let (ran, run) = Bench::kitchen().attempt(draft);
    assert_eq!((ran.len(), run.answer()), (0, Some("Done.")));
}

#[test]
fn several_python_calls_and_self_closing_tags_are_read() {
    let text = "<function_calls>cook(dish=\"it\\'s\")\nring_bell()</function_calls><invoke name=\"ring_bell\"/>";
    let (ran, _) = Bench::kitchen().attempt(Response::text(text));
    assert_eq!((ran.len(), &ran[0]["arguments"]["dish"]), (3, &json!("it's")));
}

#[test]
fn a_flood_of_calls_leaves_a_bounded_history() {
    let (ran, run) =
        Bench::kitchen().attempt(Response::text("<tool_call>ring_bell</tool_call>".repeat(5000)));
    assert_eq!((ran.len(), results(&run).len()), (64, 64 + 256));
}

#[test]
fn reasoning_is_taken_out_of_the_answer() {
    for text in [
        "<think><tool_call>ring_bell</tool_call></think>\nYes.",
        "Maybe <tool_call>ring_bell</tool_call>\n</think>\nYes.",
        "Maybe <|tool_call>call:ring_bell{}<tool_call|> but no.<channel|>Yes.",
        "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
    ] {
        let (ran, run) = Bench::kitchen().attempt(Response::text(text));
        assert_eq!((ran.len(), run.answer()), (0, Some("Yes.")), "{text}");
    }
}

#[test]
fn text_beside_a_native_call_is_left_alone() {
    let parts = [
        handloop::Part::text(written(FAMILIES[0], &pie())),
        handloop::ToolCall::new("ring_bell", "{}").into(),
    ];
    assert_eq!(
        Bench::kitchen().attempt(Response::new(parts)).0,
        [json!({"name": "ring_bell", "arguments": {}})]
    );
}

#[test]
fn a_call_written_on_the_last_step_is_the_cap_without_an_answer() {
    for text in FAMILIES.iter().map(|family| written(family, &pie())) {
        let (ran, run) =
            Bench::kitchen().attempt_with(Response::text(&text), |builder| builder.max_steps(1));
        assert_eq!((ran.len(), stop(&run), run.answer()), (0, Stop::StepCap, None), "{text}");
    }
}

#[tokio::test]
async fn a_model_that_keeps_writing_broken_calls_is_stuck() {
    let model = (0..9).fold(ScriptedModel::new(), |model, _| model.text("<tool_call>{"));
    assert_eq!((stop(&finish(agent(&model)).await), model.requests().len()), (Stop::Stuck, 6));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn markers_inside_arguments_mean_nothing(arguments in valid_arguments(), family in 0..15_usize) {
        let (ran, _) = Bench::kitchen().attempt(Response::text(written(FAMILIES[family], &arguments)));
        prop_assert_eq!(ran, [json!({"name": "cook", "arguments": arguments})]);
    }

    #[test]
    fn any_text_ends_in_an_answer(first in tricky_text(), second in tricky_text()) {
        prop_assert!(Bench::kitchen().attempt(Response::text(first + &second)).1.answer().is_some());
    }

    #[test]
    fn prose_is_never_changed(text in "[a-z][a-z <>`~\n*.é\\[\\]]{0,60}") {
        let (_, run) = Bench::kitchen().attempt(Response::text(&text));
        prop_assert_eq!(run.answer(), Some(&*text));
    }
}
