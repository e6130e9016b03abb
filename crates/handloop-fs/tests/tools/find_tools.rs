use handloop::{AnyTool, Loop, Run, Value, json, testing::ScriptedModel, tool_fn};
use handloop_fs::{find_tools, find_tools_for_prompt};

fn tool(name: &str, description: &str) -> AnyTool {
    tool_fn(name, description, async |_: Value| Ok("Done.".into())).deferred()
}

async fn found(query: &str) -> String {
    let unit = json!({"type": "object", "properties": {"unit": {"enum": ["celsius", "kelvin"]}}});
    let mut tools = vec![
        tool("listIssues", "Lists the open tickets of a repository."),
        tool("create_issue", "Opens a ticket in a repository."),
        tool("delete_branch", "Deletes a branch of a repository."),
        tool("forecast", "Returns tomorrow's weather.").with_schema(unit),
    ];
    tools.extend(
        (0..300).map(|n| tool(&format!("report_{n}"), "Returns a report on a repository.")),
    );
    let agent =
        Loop::builder(ScriptedModel::new()).tools(tools).tool(find_tools()).build().unwrap();
    let run = Run::default();
    let seen = agent.call_tool(&run, "find_tools", json!({ "query": query })).await.unwrap();
    seen.result().text().into()
}

#[tokio::test]
async fn rare_words_in_any_form_decide_and_only_a_few_tools_are_found() {
    for (query, expected) in [
        ("Please make a new issue in the repository", "You can now call: create_issue"),
        ("remove old branches", "You can now call: delete_branch."),
        ("in kelvin", "You can now call: forecast."),
        ("report_17", "You can now call: report_17."),
        ("zebra", "No tool has these words."),
        ("?!", "No tool has these words."),
    ] {
        let text = found(query).await;
        assert!(text.starts_with(expected), "{query}: {text}");
    }
    assert_eq!(found("a report").await.matches("report_").count(), 5);
}

#[test]
fn without_a_prompt_there_is_no_search_and_a_long_one_is_cut() {
    assert!(find_tools_for_prompt(&Run::default()).is_empty());
    assert!(find_tools_for_prompt(&Run::new("€".repeat(9000)))[0].arguments().len() < 1100);
}
