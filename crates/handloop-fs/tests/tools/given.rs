//! A tool shows no more than it is for, unless the host gave the tool that does.

use handloop::{AnyTool, Loop, Value, json, testing::ScriptedModel};

use crate::support::*;

async fn result(tools: Vec<AnyTool>, name: &str, arguments: &Value) -> String {
    let model = ScriptedModel::new().call(name, arguments).text("Done.");
    let agent = Loop::builder(model.clone()).tools(tools).build().unwrap();
    agent.prompt("What is the frost alert?").await.unwrap();
    model.requests()[1].last_results()[0].text().into()
}

#[tokio::test]
async fn other_lines_and_paths_show_only_beside_a_tool_that_would() {
    let project = Project::new(&[("src/settings.py", "FROST_ALERT = 2\nsize = 5\n")]);
    let files = &project.workspace;
    let edits = json!([{"old_text": "FROST_ALERT = 3", "new_text": "x"}]);
    let good_edits = json!([{"old_text": "= 5", "new_text": "= 6"}]);
    for (tool, arguments, extra) in [
        (files.list_files(), json!({"glob": "frost_alert*"}), "= 2"),
        (files.read_file(), json!({"path": "frost_alert.txt"}), "= 2"),
        (files.read_file(), json!({"path": "src/setings.py"}), "src/settings.py"),
        (files.read_file(), json!({"path": "src"}), "settings.py"),
        (files.edit_file(), json!({"path": "src/settings.py", "edits": edits}), "= 2"),
        (files.edit_file(), json!({"path": "src/settings.py", "edits": good_edits}), "= 2"),
    ] {
        let both = vec![tool.clone(), files.search_files().with_name("grep")];
        assert_mentions(&result(both, tool.name(), &arguments).await, &[extra]);
        project.put("src/settings.py", "FROST_ALERT = 2\nsize = 5\n");
        let alone = result(vec![tool.clone()], tool.name(), &arguments).await;
        assert!(!alone.contains(extra), "{alone}");
    }
}
