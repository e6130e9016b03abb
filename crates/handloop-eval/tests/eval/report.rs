use std::{fs, path::Path};

use handloop::{AnyModel, Loop, ToolOutput, testing::ScriptedModel, tool_fn};
use handloop_eval::{Case, Experiment};

use crate::support::{answering, python};

const MARKUP: &str = "</script><!--<script><img src=x onerror=\"document.title='ran'\">{data}";

/// An experiment with markup in every place where text can come from.
async fn write_report(out: &Path) {
    let experiment = Experiment::new(format!("Title {MARKUP}"), out)
        .case(Case::new(MARKUP, MARKUP).with_facts(["7421"]))
        .variant(MARKUP, |_| answering(MARKUP))
        .variant("rescued", |_| {
            let call = r#"<tool_call>{"name": "look", "arguments": {}}</tool_call>"#;
            let model = AnyModel::new(ScriptedModel::new().text(call).text("7421"));
            let look = tool_fn("look", MARKUP, async |()| Ok(ToolOutput::text(MARKUP)));
            Ok(Loop::builder(model.with_context_window(4096)).tool(look).build()?)
        });
    experiment.runs(5).run().await.unwrap();
}

#[tokio::test]
async fn no_text_becomes_markup() {
    let out = tempfile::tempdir().unwrap();
    write_report(out.path()).await;
    let page = fs::read_to_string(out.path().join("report.html")).unwrap();
    assert!(page.contains("onerror") && !page.contains("<img") && !page.contains("<!--"));
    assert_eq!(page.matches("</script>").count(), 2);
}

#[tokio::test]
#[ignore = "needs Chromium, and Python with Playwright: .ci/full eval"]
async fn python_drives_the_page_in_chromium() {
    let out = tempfile::tempdir().unwrap();
    write_report(out.path()).await;
    fs::write(out.path().join("player.html"), handloop_eval::player([])).unwrap();
    python("in_chromium.py", out.path());
}

#[tokio::test]
#[cfg(unix)]
async fn the_report_and_the_table_are_as_private_as_the_journals() {
    use std::os::unix::fs::PermissionsExt;

    let out = tempfile::tempdir().unwrap();
    fs::write(out.path().join("report.html"), "An earlier one, which anyone can read.").unwrap();
    write_report(out.path()).await;
    for name in ["report.html", "runs.tsv"] {
        assert_eq!(out.path().join(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
