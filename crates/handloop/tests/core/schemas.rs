#![expect(dead_code, reason = "these types are only described")]

use std::collections::HashMap;

use handloop::{AnyTool, ToolArgs, json, prelude::*};
use serde::Deserialize;

use crate::support::{assert_mentions, echo};

fn tool<A: ToolArgs>() -> AnyTool {
    tool_fn("t", "T.", async |_: A| Ok("ran".into()))
}

#[test]
fn a_derived_schema_is_closed_lean_and_in_declared_order() {
    /// For programmers.
    #[derive(Deserialize, JsonSchema)]
    struct Args {
        /// One line
        /// and another.
        title: String,
        inner: Inner,
        count: Option<u32>,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Inner {
        ratio: f32,
    }
    let expected = concat!(
        r#"{"type":"object","properties":{"title":{"type":"string","description":"One line and another."},"#,
        r#""inner":{"type":"object","properties":{"ratio":{"type":"number"}},"required":["ratio"],"additionalProperties":false},"#,
        r#""count":{"type":"integer","minimum":0}},"required":["title","inner"],"additionalProperties":false}"#,
    );
    assert_eq!(tool::<Args>().definition().schema_text(), expected);
}

#[tokio::test]
async fn flattened_enums_maps_and_recursive_types_take_what_serde_takes() {
    #[derive(Deserialize, JsonSchema)]
    struct Args {
        labels: HashMap<String, u8>,
        #[serde(flatten)]
        shape: Shape,
        children: Option<Vec<Args>>,
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "kind", rename_all = "lowercase")]
    enum Shape {
        Circle { radius: u8 },
        Square { side: u8 },
    }
    let leaf = json!({"labels": {"any": 1}, "kind": "square", "side": 2});
    let tree = json!({"labels": {}, "kind": "circle", "radius": 1, "children": [leaf]});
    assert_eq!(tool::<Args>().call(tree).await.unwrap().as_text(), "ran");

    let stray = json!({"labels": {}, "kind": "circle", "radius": 1, "colour": "red"});
    assert_mentions(tool::<Args>().call(stray).await.unwrap_err().message(), &["`colour`"]);
    let lacking = json!({"labels": {}, "kind": "square"});
    assert_mentions(
        tool::<Args>().call(lacking).await.unwrap_err().message(),
        &["`side` is required"],
    );
}

#[tokio::test]
async fn a_documented_enum_lists_its_values() {
    #[derive(Deserialize, JsonSchema)]
    struct Args {
        size: Option<Size>,
    }
    #[derive(Deserialize, JsonSchema)]
    enum Size {
        /// For one.
        Small,
        /// For all.
        Large,
    }
    let error = tool::<Args>().call(json!({"size": "Huge"})).await.unwrap_err();
    assert_mentions(error.message(), &[r#"`size` must be one of "Small", "Large""#]);
}

#[tokio::test]
async fn a_problem_behind_a_reference_is_named_in_any_draft_and_under_any_id() {
    let seat = json!({"type": "object", "properties": {"row": {"maximum": 40}}, "additionalProperties": false});
    for (draft, id_keyword) in [
        ("http://json-schema.org/draft-04/schema#", "id"),
        ("http://json-schema.org/draft-07/schema#", "$id"),
        ("https://json-schema.org/draft/2020-12/schema", "$id"),
    ] {
        for id in [None, Some("https://example.com/tool#"), Some("tool.json")] {
            let mut schema = json!({
                "$schema": draft, "type": "object", "definitions": {"seat": seat},
                "properties": {"seat": {"$ref": "#/definitions/seat"}},
            });
            if let Some(id) = id {
                schema[id_keyword] = id.into();
            }
            let arguments = json!({"seat": {"row": 41, "column": 1}});
            let refusal = echo().with_schema(schema).call(arguments).await.unwrap_err();
            assert_mentions(
                refusal.message(),
                &["`seat.row` must be at most 40", "The fields are: row"],
            );
        }
    }
}
