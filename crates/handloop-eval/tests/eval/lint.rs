use handloop::{Loop, ToolDefinition, ToolError, Value, json, testing::ScriptedModel, tool_fn};
use handloop_eval::{FindingKind, FindingKind::*, lint, tool_costs};

const GOOD: &str = "Returns one order with its lines. Use it before you answer about an order.";

fn tool(name: &str, description: &str, properties: Value) -> ToolDefinition {
    ToolDefinition::new(name, description, json!({"type": "object", "properties": properties}))
}

fn kinds(tools: &[ToolDefinition]) -> Vec<FindingKind> {
    lint(tools).iter().map(|finding| finding.kind()).collect()
}

#[test]
fn descriptions_are_checked() {
    let described = |text| kinds(&[tool("get", text, json!({}))]);
    assert_eq!(described(GOOD), []);
    assert_eq!(described("Lists files."), [ThinDescription, NoWhenToUse]);
    assert_eq!(
        described("Returns one order with all its lines, because items vary."),
        [NoWhenToUse]
    );
}

#[test]
fn parameters_are_checked_at_any_depth() {
    let about = "What it is.";
    for (properties, expected) in [
        (json!({"path": {"type": "string"}}), &[UndescribedParameter][..]),
        (
            json!({"limit": {"type": "integer", "minimum": 0, "description": about}}),
            &[UnboundedParameter],
        ),
        (
            json!({"limit": {"type": ["number", "null"], "description": about}}),
            &[UnboundedParameter],
        ),
        (json!({"limit": {"type": "integer", "maximum": 50, "description": about}}), &[]),
        (json!({"orderId": {"type": "integer", "description": about}}), &[]),
        (
            json!({"edits": {"type": "array", "description": about, "items": {"properties": {"old": {}}}}}),
            &[UnboundedParameter, UndescribedParameter],
        ),
        (json!({"again": {"$ref": "#", "description": about}}), &[]),
        (json!({"action": {"enum": ["get", "delete"], "description": about}}), &[HiddenVerbs]),
        (
            json!({"op": {"oneOf": [{"const": "a"}, {"const": "b"}], "description": about}}),
            &[HiddenVerbs],
        ),
        (json!({"command": {"type": "string", "description": about}}), &[]),
        (json!({"colour": {"enum": ["red", "blue"], "description": about}}), &[]),
    ] {
        assert_eq!(kinds(&[tool("get", GOOD, properties.clone())]), expected, "{properties}");
    }
}

#[test]
fn a_set_is_checked_as_a_whole() {
    let own = |at: usize| format!("Use it for a{at} b{at} c{at} d{at} e{at}.");
    let named = |name, description: &str| tool(name, description, json!({}));
    assert_eq!(kinds(&[named("get_order", GOOD), named("fetch", GOOD)]), [NearDuplicate]);
    assert_eq!(kinds(&[named("get_order", GOOD), named("ordersGet", &own(0))]), [NearDuplicate]);
    let many: Vec<_> = (0..21).map(|at| tool(&format!("t{at}"), &own(at), json!({}))).collect();
    assert_eq!((kinds(&many[1..]), kinds(&many)), (vec![], vec![TooManyTools]));
}

#[cfg(unix)]
#[test]
fn our_own_tools_pass() {
    let workspace = handloop_fs::Workspace::open(".").unwrap();
    let agent = Loop::builder(ScriptedModel::new())
        .tools([workspace.reading_tools(), workspace.writing_tools()].concat())
        .tool(handloop_shell::Shell::unconfined(".").unwrap());
    assert_eq!(lint(agent.build().unwrap().tools()), []);
}

#[tokio::test]
async fn costs_count_calls_failures_and_repairs() {
    let model = ScriptedModel::new()
        .call("fail", "{}")
        .call("FAIL", "{}")
        .text(r#"<tool_call>{"name": "fail", "arguments": {}}</tool_call>"#)
        .text("Done.");
    let failing = |name, text| tool_fn(name, text, async |()| Err(ToolError::new("no")));
    let agent = Loop::builder(model).tools([failing("fail", "Fails."), failing("idle", GOOD)]);
    let agent = agent.build().unwrap();
    let costs = tool_costs(agent.tools(), [&agent.prompt("Go.").await.unwrap()]);
    let counts: Vec<_> =
        costs.iter().map(|cost| [cost.calls, cost.failed, cost.repaired, cost.rescued]).collect();
    assert_eq!(counts, [[3, 3, 1, 1], [0; 4]]);
    assert!(costs[1].tokens > costs[0].tokens);
}
