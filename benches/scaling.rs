//! Checks that reading a reply takes linear time: `cargo bench --bench scaling`.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use handloop::{Loop, Response, Value, json, testing::ScriptedModel, tool_fn};

const LARGE: usize = (8 << 20) - 100;
/// Ten times the input may take this many times as long. Quadratic work would take a hundred.
const MOST: f64 = 20.0;

/// A name, whether it is arguments or text, and its start, its repeated middle and its end.
const SHAPES: &[(&str, bool, [&str; 3])] = &[
    ("valid string", true, [r#"{"text": ""#, "a line\\n", r#""}"#]),
    ("repaired string", true, ["{text: '", "a line\n", "',}"]),
    ("repaired list", true, [r#"{"numbers": ["#, r#""12345", "#, "]}"]),
    ("invalid list", true, [r#"{"numbers": ["#, r#""seven", "#, "]}"]),
    ("valid choices", true, [r#"{"colours": ["#, r#""colour_599", "#, r#""colour_0"]}"#]),
    ("wrong choices", true, [r#"{"colours": ["#, r#""colour_x", "#, "]}"]),
    ("respelt choices", true, [r#"{"colours": ["#, r#""Colour 599", "#, "]}"]),
    ("repeated objects", true, ["", "{}", ""]),
    ("cut off", true, [r#"{"text": ""#, r"\\", ""]),
    ("prose", false, ["", "Some words, `code` and <b>tags</b>.\n", ""]),
    (
        "one rescued call",
        false,
        ["<function=save><parameter=text>", "</parameter>x", "</parameter></function>"],
    ),
    (
        "many rescued calls",
        false,
        ["", "<tool_call>{\"name\": \"save\", \"arguments\": {}}</tool_call>", ""],
    ),
    ("empty headers", false, ["", "[TOOL_CALLS]save[ARGS]", ""]),
    ("openers alone", false, ["", "<tool_call>", ""]),
    ("mentions", false, ["", "a <tool_call> b ", ""]),
    ("unclosed quotes", false, ["", "</think>\n{“", ""]),
    ("backticks", false, ["", "`a``b\n\n", ""]),
    ("brackets", false, ["", "<[", ""]),
    ("narrated braces", false, ["", "I will call save {\"name\": [", ""]),
    ("narrated code", false, ["", "I will call save: `{}` ", ""]),
    ("space after a call", false, ["<tool_call>save</tool_call>", "\n", ""]),
    ("channels", false, ["", "<|channel|>", ""]),
    ("headings", false, ["", "[REASONING] ", "[ANSWER] 42"]),
    ("imitation", false, ["<tool name=\"save\" ", "args ", "/>"]),
    ("spelt tags", false, ["", "<|open|>message<|sep|>", ""]),
];

async fn time(is_arguments: bool, [start, middle, end]: [&str; 3], bytes: usize) -> Duration {
    let written = [start, &middle.repeat(bytes / middle.len()), end].concat();
    let response =
        if is_arguments { Response::call("save", written) } else { Response::text(written) };
    let colours: Vec<_> = (0..600).map(|n| format!("colour_{n}")).collect();
    let colours = json!({"type": "array", "items": {"enum": colours}});
    let properties = json!({"text": {"type": "string"}, "colours": colours, "numbers": {"type": "array", "items": {"type": "integer"}}});
    let save = tool_fn("save", "Saves.", async |_: Value| Ok("saved".into()));
    let save = save.with_schema(json!({"type": "object", "properties": properties}));
    let mut times = Vec::new();
    for _ in 0..5 {
        let model = ScriptedModel::new().response(response.clone()).text("Done.");
        let agent = Loop::builder(model).tool(save.clone()).build().unwrap();
        let started = Instant::now();
        agent.prompt("Go.").await.unwrap();
        times.push(started.elapsed());
    }
    times.sort();
    times[times.len() / 2]
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let mut worst = 0.0_f64;
    println!("{:20} {:>10} {:>10} {:>6}", "input", "0.8 MiB", "8 MiB", "ratio");
    for &(name, is_arguments, shape) in SHAPES {
        let small = time(is_arguments, shape, LARGE / 10).await;
        let large = time(is_arguments, shape, LARGE).await;
        let ratio = large.div_duration_f64(small);
        println!("{name:20} {small:>10.1?} {large:>10.1?} {ratio:>6.1}");
        worst = worst.max(ratio);
    }
    if worst <= MOST { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
