//! A refusal is quick and short, however large or deep the call.

use handloop::{Loop, Response, Status, Value, json, prelude::*, testing::ScriptedModel};
use proptest::prelude::*;
use serde::Deserialize;

use crate::support::*;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "lowercase")]
#[expect(dead_code, reason = "it is only described")]
enum Expression {
    Number { value: f64 },
    Add { left: Box<Expression>, right: Box<Expression> },
    Subtract { left: Box<Expression>, right: Box<Expression> },
    Multiply { left: Box<Expression>, right: Box<Expression> },
    Divide { left: Box<Expression>, right: Box<Expression> },
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "it is only described")]
struct Args {
    expression: Expression,
}

fn refusal(tool: handloop::AnyTool, arguments: &Value, budget: usize) -> String {
    let model = ScriptedModel::new().response(Response::call("t", arguments)).text("Done.");
    let run = block_on(finish(Loop::builder(model).tool(tool).output_budget(budget)));
    assert_eq!(statuses(&run), [Status::Failed]);
    results(&run)[0].text().into()
}

/// The work once grew fourfold with each level, so at this depth the test would never end.
#[test]
fn a_bad_leaf_is_named_at_any_depth() {
    for levels in [1, 10, 60] {
        let mut tree = json!({"op": "number", "value": "many"});
        for _ in 0..levels {
            tree = json!({"op": "divide", "left": tree, "right": {"op": "number", "value": 2}});
        }
        let tool = tool_fn("t", "T.", async |_: Args| Ok("ran".into()));
        let text = refusal(tool, &json!({ "expression": tree }), 4000);
        let path = format!("`expression{}.value` must be a number", ".left".repeat(levels));
        assert_mentions(&text, &[&path]);
    }
}

/// Every level would hold several copies of the leaf.
#[test]
fn a_large_value_is_followed_only_a_few_levels_down() {
    let mut tree = json!({"op": "number", "value": "x".repeat(3 << 20)});
    let tool = tool_fn("t", "T.", async |_: Args| Ok("ran".into()));
    let shallow = refusal(tool.clone(), &json!({ "expression": tree }), 4000);
    assert_mentions(&shallow, &["`expression.value` must be a number"]);

    for _ in 0..60 {
        tree = json!({"op": "divide", "left": tree, "right": {"op": "number", "value": 2}});
    }
    let deep = refusal(tool, &json!({ "expression": tree }), 4000);
    assert_mentions(&deep, &["`expression.left", "too large to say where"]);
}

#[test]
fn a_union_without_tags_is_refused_at_any_depth() {
    for (union, folder) in [("anyOf", "$defs"), ("oneOf", "definitions")] {
        let node = json!({"$ref": format!("#/{folder}/node")});
        let shape = |name: &str| json!({"type": "object", "properties": {"child": node, name: {"type": "integer"}}, "required": [name]});
        let shapes = [shape("a"), shape("b"), shape("c"), json!({"type": "null"})];
        let schema = json!({"type": "object", "properties": {"root": node}, folder: {"node": {union: shapes}}});
        let mut tree = json!("leaf");
        for _ in 0..60 {
            tree = json!({"child": tree, "c": 1});
        }
        let tool = Log::default().tool("t").with_schema(schema);
        assert_mentions(&refusal(tool, &json!({ "root": tree }), 4000), &["root.child.child"]);
    }
}

#[test]
fn choices_are_respelt_only_up_to_a_million_comparisons() {
    let options: Vec<_> = (0..1000).map(|n| format!("{n}_a")).collect();
    let list = json!({"type": "array", "items": {"enum": options}});
    let schema = json!({"type": "object", "properties": {"list": list}});
    let tool = Log::default().tool("t").with_schema(schema);
    let text = refusal(tool, &json!({ "list": vec!["7 A"; 5000] }), 4000);
    assert_mentions(&text, &["`list[1001]` must be one of", r#""7_a""#]);
}

proptest! {
    #![proptest_config(seeded(15))]

    #[test]
    fn a_refusal_keeps_to_the_output_budget(
        items in 1..3000_usize,
        options in 1..700_usize,
        length in 1..200_usize,
        budget in 200..5000_usize,
    ) {
        let options: Vec<_> = (0..options).map(|n| format!("{}{n}", "é".repeat(length))).collect();
        let list = json!({"type": "array", "items": {"enum": options}});
        let schema = json!({"type": "object", "properties": {"list": list}});
        let tool = Log::default().tool("t").with_schema(schema);
        let text = refusal(tool, &json!({"list": vec!["wrong"; items]}), budget);
        prop_assert!(text.len() <= budget && text.contains("`list[0]` must be"), "{text}");
    }
}
