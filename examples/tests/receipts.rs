//! A scripted model mends a receipt parser with the real tools, a real compiler and the sandbox.
#![cfg(target_os = "linux")]

use std::fs;

use handloop::{Loop, Status, json, testing::ScriptedModel};
use handloop_fs::Workspace;
use handloop_shell::{Sandbox, Shell};

const PARSER: &str = r#"/// The items of a receipt, with their prices in cents.
pub fn items(receipt: &str) -> Vec<(&str, u32)> {
    let lines = receipt.lines().filter_map(|line| line.rsplit_once(' '));
    lines.filter_map(|(name, price)| Some((name, price.replace('.', "").parse().ok()?))).collect()
}
"#;

const TEST: &str = r#"#[path = "../parser.rs"]
mod parser;

#[test]
fn summary_lines_are_not_items() {
    assert_eq!(parser::items(include_str!("cafe.txt")), [("Tea", 250), ("Bun", 300)]);
}
"#;

#[tokio::test]
async fn it_reads_edits_adds_a_test_sees_it_fail_and_makes_it_pass() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("parser.rs"), PARSER).unwrap();
    let edit = |old: &str, new: &str| json!({"path": "parser.rs", "edits": [{"old_text": old, "new_text": new}]});
    let test = json!({"command": "rustc --edition 2021 --test tests/cafe.rs -o $TMPDIR/test && $TMPDIR/test"});
    let model = ScriptedModel::new()
        .call("read_file", json!({"path": "parser.rs"}))
        .call("edit_file", edit("    lines.filter_map", "    let lines = lines.filter(|(name, _)| *name != \"Tax\");\n    lines.filter_map"))
        .call("write_file", json!({"path": "tests/cafe.txt", "content": "Tea 2.50\nBun 3.00\nTax 0.55\nTotal 6.05\n"}))
        .call("write_file", json!({"path": "tests/cafe.rs", "content": TEST}))
        .call("run_command", &test)
        .call("edit_file", edit(r#"*name != "Tax""#, r#"!["Tax", "Total"].contains(name)"#))
        .call("run_command", &test)
        .text("Fixed.");

    let workspace = Workspace::open(&root).unwrap();
    let agent =
        Loop::builder(model).tools(workspace.reading_tools()).tools(workspace.writing_tools());
    let agent = agent.tool(Shell::sandboxed(&root, Sandbox::new()).unwrap()).build().unwrap();
    let run = agent.prompt("Tax and Total are read as items.").await.unwrap();

    let results: Vec<_> = run.messages().iter().flat_map(|message| message.results()).collect();
    let failed: Vec<_> = results.iter().map(|result| result.status() != Status::Ok).collect();
    assert_eq!(failed, [false, false, false, false, true, false, false], "{results:#?}");
    assert!(
        results[4].text().contains(r#"("Total", 605)"#)
            && results[4].text().ends_with("[Exit code 101.]")
    );
    assert!(results[6].text().contains("1 passed; 0 failed"));
}
