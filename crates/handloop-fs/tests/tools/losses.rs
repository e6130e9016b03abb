//! Changes that would lose a file's text, or save the tools' own as part of it.

use std::fs;

use handloop::{Loop, Run, Value, json, testing::ScriptedModel};

use crate::support::*;

fn numbers(count: u32) -> String {
    (1..=count).map(|n| format!("line {n}\n")).collect()
}

#[tokio::test]
async fn a_file_is_replaced_only_once_all_of_it_was_seen() {
    let project = Project { budget: 1 << 20, ..Project::new(&[("f", &numbers(5000))]) };
    for (offset, unseen) in [(1, 2001), (4001, 2001), (2500, 2001)] {
        project.call("read_file", json!({"path": "f", "offset": offset})).await.unwrap();
        let refusal = project.write("f", "new").await.unwrap_err();
        assert_mentions(&refusal, &["edit_file", &format!("`offset` {unseen}")]);
    }
    assert_eq!(fs::read_to_string(project.path("f")).unwrap(), numbers(5000));
    project.call("read_file", json!({"path": "f", "offset": 2001})).await.unwrap();
    project.write("f", "new").await.unwrap();
}

#[tokio::test]
async fn a_cut_line_was_not_seen_and_an_edit_shows_nothing_more() {
    let project = Project::new(&[("wide", &"x".repeat(9000)), ("long", &numbers(5000))]);
    project.read("wide").await.unwrap();
    project.read("long").await.unwrap();
    project.edit("long", &[("line 1\n", "first\n")]).await.unwrap();
    for name in ["wide", "long"] {
        assert_mentions(&project.write(name, "new").await.unwrap_err(), &["only a part"]);
    }
}

#[tokio::test]
async fn the_line_numbers_and_notes_of_a_read_are_not_saved() {
    let project = Project::new(&[("f", "alpha\nbeta\ngamma\n")]);
    let page = project.call("read_file", json!({"path": "f", "limit": 2})).await.unwrap();
    let (whole, note) = (project.read("f").await.unwrap(), page.lines().last().unwrap());
    for refusal in [
        project.write("f", &whole).await,
        project.write("f", "1: one\n2: two\n").await,
        project.write("copy", &whole).await,
        project.edit("f", &[("beta", "2: better")]).await,
    ] {
        assert_mentions(&refusal.unwrap_err(), &["without the numbers"]);
    }
    let noted = format!("alpha\nbeta\n{note}");
    for refusal in [
        project.write("f", &noted).await,
        project.write("copy", &noted).await,
        project.edit("f", &[("beta", &format!("beta\n{note}"))]).await,
    ] {
        assert_mentions(&refusal.unwrap_err(), &["Leave the note out"]);
    }
    assert_eq!(fs::read_to_string(project.path("f")).unwrap(), "alpha\nbeta\ngamma\n");
    assert!(!project.path("copy").exists());
}

#[tokio::test]
async fn a_file_that_really_has_such_lines_can_be_written() {
    let project = Project::new(&[("steps.yaml", "1: wash\n2: dry\n")]);
    let shown = project.read("steps.yaml").await.unwrap();
    project.write("steps.yaml", &shown).await.unwrap_err();
    project.write("steps.yaml", "1: wash\n2: rinse\n3: dry\n").await.unwrap();
    project.edit("steps.yaml", &[("3: dry", "3: dry\n4: fold")]).await.unwrap();
    project.write("new.yaml", "1: one\n2: two\n").await.unwrap();
    project.write("transcript", "").await.unwrap();
    project.write("transcript", &shown).await.unwrap();
}

/// Has a run make one call in a turn of its own, and gives the result's text.
async fn in_run(project: &Project, run: &mut Run, tool: &str, arguments: Value) -> String {
    let model = ScriptedModel::new().call(tool, arguments).text("Done.");
    let tools = [project.workspace.reading_tools(), project.workspace.writing_tools()].concat();
    run.push("Go on.");
    Loop::builder(model).tools(tools).build().unwrap().run(run).await.unwrap();
    run.turn_calls().next().unwrap().1.text().into()
}

#[tokio::test]
async fn one_runs_reads_and_edits_do_not_count_for_another() {
    let project = Project::new(&[("list", "milk\n")]);
    let [mut ada, mut bob, mut eve] = [(); 3].map(|()| Run::default());
    let write = |content| json!({"path": "list", "content": content});
    for run in [&mut ada, &mut bob] {
        in_run(&project, run, "read_file", json!({"path": "list"})).await;
    }
    in_run(&project, &mut ada, "write_file", write("milk\neggs\n")).await;
    let stale = in_run(&project, &mut bob, "write_file", write("milk\ntea\n")).await;
    assert_mentions(&stale, &["has changed since you read it"]);
    let unread = in_run(&project, &mut eve, "write_file", write("jam\n")).await;
    assert_mentions(&unread, &["Read it first"]);
    assert_eq!(std::fs::read_to_string(project.path("list")).unwrap(), "milk\neggs\n");

    let edit = json!({"path": "list", "edits": [{"old_text": "eggs", "new_text": "bread"}]});
    in_run(&project, &mut ada, "edit_file", edit.clone()).await;
    assert_mentions(&in_run(&project, &mut ada, "edit_file", edit.clone()).await, &["in place"]);
    assert_mentions(&in_run(&project, &mut eve, "edit_file", edit).await, &["not in the file"]);
}
