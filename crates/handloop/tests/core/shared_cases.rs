//! The model-labelled cases in the folder that `HANDLOOP_SHARED` names.

use handloop::{Response, Value};

use crate::support::*;

fn read(name: &str) -> String {
    let folder =
        std::env::var("HANDLOOP_SHARED").expect("set HANDLOOP_SHARED to the shared folder");
    std::fs::read_to_string(format!("{folder}/cases/{name}")).unwrap()
}

fn check(name: &str, holds: impl Fn(&Bench, &Value) -> Result<(), String>) {
    let tools: Vec<Value> = serde_json::from_str(&read("tools.json")).unwrap();
    let bench = Bench::new(
        tools
            .iter()
            .map(|tool| (tool["name"].as_str().unwrap().into(), tool["parameters"].clone())),
    );
    let cases: Vec<Value> =
        read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let failure =
        |case: &Value| holds(&bench, case).err().map(|got| format!("{}: {got}", case["case"]));
    assert!(!cases.is_empty());
    assert_eq!(cases.iter().filter_map(failure).collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[ignore = "needs the shared cases"]
fn shared_arguments() {
    check("arguments.jsonl", |bench, case| {
        let (ran, run) = bench
            .attempt(Response::call(case["tool"].as_str().unwrap(), case["raw"].as_str().unwrap()));
        let told = results(&run)[0].text();
        let holds = match case["expect"]["error_mentions"].as_array() {
            Some(words) => {
                ran.is_empty() && words.iter().all(|word| told.contains(word.as_str().unwrap()))
            }
            None => ran == [case["expect"]["call"].clone()],
        };
        holds.then_some(()).ok_or(format!("{ran:?} {told}"))
    });
}

#[test]
#[ignore = "needs the shared cases"]
fn shared_text_calls() {
    check("text-calls.jsonl", |bench, case| {
        let ran = Value::from(bench.attempt(Response::text(case["text"].as_str().unwrap())).0);
        (ran == case["expect"]["calls"]).then_some(()).ok_or(ran.to_string())
    });
}
