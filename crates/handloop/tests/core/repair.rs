use handloop::{Origin, Response, Value, json};
use proptest::prelude::*;

use crate::support::*;

#[test]
fn arguments_with_one_reading_are_repaired() {
    let bench = Bench::kitchen();
    let pie = |more: Value| {
        let mut all = json!({"dish": "pie"});
        all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        all
    };
    let cases = [
        (
            r#"{"dish": "pie", "minutes": " 40", "litres": "0.5"}"#,
            pie(json!({"minutes": 40, "litres": 0.5})),
        ),
        (
            r#"{"dish": "pie", "minutes": 4e1, "table": "7.00"}"#,
            pie(json!({"minutes": 40, "table": 7})),
        ),
        (
            r#"{"dish": "pie", "with_lid": "TRUE", "heat": "Very High"}"#,
            pie(json!({"with_lid": true, "heat": "very_high"})),
        ),
        (
            r#"{"dish": "pie", "minutes": null, "heat": "", "litres": "null", "table": null}"#,
            pie(json!({"table": null})),
        ),
        (r#"{"Dish": "pie", "withLid": false}"#, pie(json!({"with_lid": false}))),
        (r#"{"dish": 1.50}"#, json!({"dish": "1.50"})),
        (r#"{"dish": "pie", "tags": "[a-c]{1,2}"}"#, pie(json!({"tags": ["[a-c]{1,2}"]}))),
        (r#"{"dish": "pie", "tags": "['a', 'b']"}"#, pie(json!({"tags": ["a", "b"]}))),
        (
            r#"{"dish": "pie", "items": "{\"food\": 5, \"grams\": \"9\"}"}"#,
            pie(json!({"items": [{"food": "5", "grams": 9}]})),
        ),
        (
            r#"{dish: 'pie', /* why */ with_lid: True, tags: ['it\'s',],}"#,
            pie(json!({"with_lid": true, "tags": ["it's"]})),
        ),
        ("{“dish”: “pie”}", pie(json!({}))),
        ("{\"dish\": \"a\nb\\u00e9\\ud83d\\ude00\"}", json!({"dish": "a\nbé😀"})),
        (r#"{"dish": "C:\users\x"}"#, json!({"dish": r"C:\users\x"})),
        ("```json\r\n{\"dish\": \"pie\"}\r\n```", pie(json!({}))),
        (r#"{"dish": "pie"}}<|call|>"#, pie(json!({}))),
        (r#"{"dish": "pie", "dish": "pie"} {} {"dish":"pie"}"#, pie(json!({}))),
        (r#"[{"arguments": "{\"dish\": \"pie\"}", "name": "cook"}]"#, pie(json!({}))),
        (r#"{"parameters": {"dish": "pie"}}"#, pie(json!({}))),
        (r#"{"dish": "pie", "tags": "{\"a\": 1}"}"#, pie(json!({"tags": [r#"{"a": 1}"#]}))),
        (
            r#"{"dish": "pie", "table": "1234567890123456789"}"#,
            pie(json!({"table": 1_234_567_890_123_456_789_u64})),
        ),
    ];
    for (written, expected) in cases {
        let (ran, run) = bench.attempt(Response::call("cook", written));
        assert_eq!(ran, [json!({"name": "cook", "arguments": expected})], "{written}");
        assert_eq!(run.messages()[1].calls().next().unwrap().origin(), Origin::Repaired);
        assert!(
            bench
                .attempt_with(Response::call("cook", written), |builder| builder.repair(false))
                .0
                .is_empty()
                || written.contains("4e1"),
            "{written}"
        );
    }
}

#[test]
fn nothing_is_lost_invented_or_guessed() {
    let bench = Bench::kitchen();
    let cases = [
        (r#"{"dish": "pie", "minutes": 91}"#, "at most 90"),
        (r#"{"dish": "pie", "minutes": "7.5"}"#, "`minutes` must be an integer"),
        (r#"{"dish": "pie", "minutes": "010"}"#, "`minutes`"),
        (r#"{"dish": "pie", "minutes": "5 min"}"#, "`minutes`"),
        (r#"{"dish": "pie", "litres": "0.12345678901234567890"}"#, "`litres`"),
        (r#"{"dish": "pie", "with_lid": "yes"}"#, "`with_lid`"),
        (r#"{"dish": "pie", "with_lid": 1}"#, "`with_lid`"),
        (r#"{"dish": "pie", "heat": "high"}"#, "very_high"),
        (r#"{"dish": "pie", "tags": "a, b"}"#, "`tags`"),
        (r#"{"dish": "pie", "tags": "[1]"}"#, "`tags`"),
        (r#"{"dish": "pie", "tags": "[\"a\", \"b"}"#, "`tags`"),
        (r#"{"dish": "pie", "tags": [null]}"#, "`tags[0]`"),
        (r#"{"dish": "pie", "either": 5}"#, "`either`"),
        (r#"{"dish": "pie", "salt": null}"#, "`salt`"),
        (r#"{"dish": "pie", "Dish": "tart"}"#, "`Dish`"),
        (r#"{"dish": "pie", "items": [{"food": "a", "food": "b"}]}"#, "`food` is given twice"),
        (r#"{"dish": ["pie"]}"#, "`dish` must be a string"),
        (r#"{"dish": null}"#, "`dish` must be a string"),
        (r#"{"dish": "pie", "tags": "[\"a\" \"b\"]"}"#, "`tags`"),
        (r#"{"type": "tart", "arguments": {"dish": "pie"}}"#, "`type`"),
        (r#"[{"dish": "pie"}, {"dish": "tart"}]"#, "object"),
        (r#"{"dish": pie}"#, "not valid JSON"),
        (r#"{"dish": "pie"} and then serve"#, "not valid JSON"),
        (r#"{"dish": "pie"}, "minutes": 5}"#, "not valid JSON"),
        (r#"{"dish": "pie"}{"dish": "tart"}"#, "several"),
        (r#"{"dish": "pie"}{"dish": "pi"#, "cut off"),
        (r#"{"dish": "C:\dir\new"}"#, "two ways"),
        (r#"{"name": "ring_bell", "arguments": {"dish": "pie"}}"#, "`name`"),
    ];
    for (written, expected) in cases {
        let (ran, run) = bench.attempt(Response::call("cook", written));
        assert!(ran.is_empty(), "{written}");
        assert_mentions(results(&run)[0].text(), &["`cook`", expected]);
    }
}

/// Keys without quotes send even valid arguments through the repair.
#[test]
fn a_repair_goes_by_the_whole_schema() {
    let open = |properties: Value| json!({"type": "object", "properties": properties});
    let closed = |properties: Value| json!({"type": "object", "properties": properties, "additionalProperties": false});
    let [text, integer, object] =
        ["string", "integer", "object"].map(|kind| json!({ "type": kind }));
    let needing =
        |key: &str| json!({"type": "object", "properties": {key: integer}, "required": [key]});
    let tagged = |tag: &str, value: &Value| open(json!({"kind": {"const": tag}, "v": value}));
    let patterned = json!({"type": "object", "patternProperties": {"^s": text}, "additionalProperties": integer});
    let deep = r#"{"a":"#.repeat(63) + "1" + &"}".repeat(63);
    let deep = json!({"o": {"o": deep}}).to_string();

    for (schema, written, expected) in [
        (open(json!({"n": integer})), r#"{"n": 40.0}"#, Some(json!({"n": 40}))),
        (open(json!({"n": integer})), "{args: {n: 1}}", Some(json!({"args": {"n": 1}}))),
        (closed(json!({"input": object})), "{input: {n: 1}}", Some(json!({"input": {"n": 1}}))),
        (closed(json!({"type": text, "n": integer})), "{type: 'function', args: {n: 1}}", None),
        (closed(json!({})), "{input: ''}", None),
        (open(json!({"old_text": text})), "{oldText: 'a'}", Some(json!({"oldText": "a"}))),
        (closed(json!({"a_b": text, "aB": text})), "{AB: 'a'}", None),
        (patterned, "{s: '5', n: 5}", Some(json!({"s": "5", "n": 5}))),
        (
            open(json!({"a": text, "b": text})),
            "{a: '', b: 'None'}",
            Some(json!({"a": "", "b": "None"})),
        ),
        (
            open(json!({"a": {"anyOf": [{"enum": ["low"]}, text]}})),
            "{a: 'LOW'}",
            Some(json!({"a": "LOW"})),
        ),
        (
            open(json!({"o": {"oneOf": [tagged("a", &integer), tagged("b", &text)]}})),
            "{o: {kind: 'a', v: '5'}}",
            Some(json!({"o": {"kind": "a", "v": 5}})),
        ),
        (
            open(json!({"o": {"anyOf": [needing("x"), needing("y")]}})),
            "{o: {y: '5'}}",
            Some(json!({"o": {"y": 5}})),
        ),
        (open(json!({"o": open(json!({"o": object}))})), &deep, None),
    ] {
        let (ran, _) = Bench::new([("t".into(), schema)]).attempt(Response::call("t", written));
        assert_eq!(ran.first().map(|call| &call["arguments"]), expected.as_ref(), "{written}");
    }
}

#[test]
fn absent_arguments_need_no_repair() {
    for written in ["", "null"] {
        let call = Response::call("ring_bell", written);
        assert_eq!(Bench::kitchen().attempt_with(call, |builder| builder.repair(false)).0.len(), 1);
    }
}

#[test]
fn a_name_spelt_another_way_runs_and_a_misspelt_one_is_suggested() {
    let bench = Bench::kitchen();
    for name in [
        "RingBell",
        "ring-bell",
        " ring bell",
        "default_api.ring_bell",
        "functions.ring_bell:3",
        "ring_bell<|channel|>x",
    ] {
        assert_eq!(bench.attempt(Response::call(name, "")).0[0]["name"], "ring_bell", "{name}");
    }
    let (ran, run) = bench.attempt(Response::call("ring_bel", "{}"));
    assert!(ran.is_empty());
    assert_mentions(results(&run)[0].text(), &["Did you mean `ring_bell`?"]);

    let twins =
        Bench::new(["get_it", "getIt"].map(|name| (name.into(), json!({"type": "object"}))));
    assert!(twins.attempt(Response::call("GET_IT", "{}")).0.is_empty());
}

/// Text that looks like all that the readers care about.
pub fn tricky_text() -> impl Strategy<Value = String> {
    let pieces = vec![
        "{",
        "}",
        "[",
        "]",
        "\"",
        "'",
        "\\",
        ",",
        ":",
        "\n",
        " ",
        "`",
        "```",
        "é",
        "a",
        "1.0",
        "null",
        "True",
        "<tool_call>",
        "</tool_call>",
        "<think>",
        "</think>",
        "[TOOL_CALLS]",
        "<|channel|>",
        "<|message|>",
        "cook",
        "(",
        ")",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

pub fn valid_arguments() -> impl Strategy<Value = Value> {
    (tricky_text(), prop::collection::vec(tricky_text(), 0..3), 0..90_u8, 0..9_u8).prop_map(|(dish, tags, minutes, half)| {
        json!({"dish": dish, "tags": tags, "minutes": minutes, "litres": f64::from(half) / 2.0, "table": null})
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn valid_arguments_are_never_changed(arguments in valid_arguments(), pretty: bool) {
        let written = if pretty { format!("{arguments:#}") } else { arguments.to_string() };
        let (ran, run) = Bench::kitchen().attempt(Response::call("cook", &written));
        prop_assert_eq!(&ran[0]["arguments"], &arguments);
        let stored = run.messages()[1].calls().next().unwrap();
        prop_assert_eq!((stored.arguments(), stored.origin()), (&*written, Origin::Native));
    }

    #[test]
    fn a_repair_elsewhere_leaves_valid_fields_alone(arguments in valid_arguments()) {
        let written = arguments.to_string().replacen('{', "{with_lid: 'true',", 1);
        let mut expected = arguments;
        expected["with_lid"] = true.into();
        prop_assert_eq!(&Bench::kitchen().attempt(Response::call("cook", written)).0[0]["arguments"], &expected);
    }

    #[test]
    fn any_text_gets_a_result_and_leaves_a_sendable_history(written in tricky_text(), name in tricky_text()) {
        for name in ["cook", &name] {
            prop_assert_eq!(results(&Bench::kitchen().attempt(Response::call(name, &written)).1).len(), 1);
        }
    }
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn no_prefix_of_a_call_ever_runs(arguments in valid_arguments()) {
        let bench = Bench::kitchen();
        for written in [arguments.to_string(), Value::from(arguments.to_string()).to_string()] {
            for (end, _) in written.char_indices() {
                prop_assert!(bench.attempt(Response::call("cook", &written[..end])).0.is_empty());
            }
        }
    }
}
