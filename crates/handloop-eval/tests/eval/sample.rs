use std::fs;

use handloop::{FileJournal, Loop, json, testing::ScriptedModel};
use handloop_eval::{Case, Experiment, Grade};
use handloop_fs::Workspace;
use tempfile::tempdir;

use crate::support::{pair, port};

#[tokio::test]
async fn each_trial_has_fresh_files_and_cannot_reach_the_output() {
    let corpus = tempdir().unwrap();
    let out = corpus.path().join("results");
    fs::write(corpus.path().join("count.txt"), "zero").unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(corpus.path().join("count.txt"), corpus.path().join("link"))
        .unwrap();
    let path = if cfg!(unix) { "link" } else { "count.txt" };

    let case = Case::new("edit", "Count.").with_grader(|_, root| {
        let is_edited = fs::read_to_string(root.join("count.txt")).unwrap() == "one";
        if is_edited { Grade::Success } else { Grade::Failure }
    });
    let experiment = Experiment::new("test", &out).corpus(corpus.path()).case(case).runs(3);
    let experiment = experiment.variant("it", move |trial| {
        let edit = json!({"path": path, "edits": [{"old_text": "zero", "new_text": "one"}]});
        let model =
            ScriptedModel::new().call("edit_file", edit).call("list_files", "{}").text("Done.");
        let workspace = Workspace::open(trial.root())?;
        Ok(Loop::builder(model).tools([workspace.edit_file(), workspace.list_files()]).build()?)
    });
    let results = experiment.run().await.unwrap();

    for row in results.rows() {
        assert_eq!((row.grade, row.failed_calls), (Grade::Success, 0));
        let run = FileJournal::load(out.join(&row.journal)).await.unwrap();
        let listing = run.messages()[4].results().next().unwrap().text();
        assert!(listing.contains("count.txt") && !listing.contains("results"), "{listing}");
    }
    assert_eq!(fs::read_to_string(corpus.path().join("count.txt")).unwrap(), "zero");
    assert!(!results.to_string().contains("corpus changed"), "{results}");
}

#[tokio::test]
async fn a_changed_corpus_and_the_files_with_the_facts_are_reported() {
    let (corpus, out) = (tempdir().unwrap(), tempdir().unwrap());
    fs::write(corpus.path().join("station.toml"), "port = 7421").unwrap();
    fs::write(corpus.path().join("other.toml"), "port = 17421").unwrap();
    let experiment = || pair(out.path()).corpus(corpus.path());
    let notes = experiment().runs(1).run().await.unwrap().notes();
    assert_eq!(notes, ["port: the facts are in station.toml (7421)."]);

    let key: Vec<_> = "\u{feff}7421".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(corpus.path().join("answers.txt"), key).unwrap();
    let notes = experiment().runs(2).run().await.unwrap().notes();
    let expected = [
        "port: the corpus changed, and trials saw 2 versions.",
        "port: the facts are in answers.txt (7421); station.toml (7421).",
    ];
    assert_eq!(notes, expected);
}

#[tokio::test]
async fn a_telling_prompt_and_runs_that_are_all_alike_are_reported() {
    let out = tempdir().unwrap();
    let experiment = pair(out.path()).case(Case::new("easy", "Is it 7421?").with_facts(["7421"]));
    let notes = experiment.runs(3).run().await.unwrap().notes().join("\n");
    assert!(notes.contains("easy: the prompt gives away \"7421\""), "{notes}");
    assert!(notes.contains("good: the runs of each case are all alike"), "{notes}");
    assert!(!notes.contains(&format!("{}: the prompt", port().name())), "{notes}");
}
