//! Checkpoints of changes that need no shell to make, so that these run on every system.

use std::{collections::BTreeMap, fs, io, path::Path};

use handloop::{Loop, Run, testing::ScriptedModel, tool_fn};
use handloop_fs::{Changes, Checkpoints};

use crate::support::*;

type Change = fn(&Path) -> io::Result<()>;

async fn made(project: &Project, change: Change) -> Changes {
    let (checkpoints, mut run) = (Checkpoints::new(&project.workspace).unwrap(), Run::new("Go."));
    let root = project.workspace.path().to_owned();
    let tool = tool_fn("change", "Changes files.", move |()| {
        change(&root).unwrap();
        std::future::ready(Ok("Done.".into()))
    });
    let agent = Loop::builder(ScriptedModel::new().call("change", "{}").text("Done."));
    agent.tool(checkpoints.track(tool)).build().unwrap().run(&mut run).await.unwrap();
    checkpoints.latest(&run)
}

/// Each file's bytes, by its path as the folders spell it.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            found.insert(path.display().to_string(), fs::read(&path).unwrap());
        }
    }
    found
}

/// It takes two steps, since some systems do nothing for a name that differs only in case.
fn respell(root: &Path, old: &str, new: &str) -> io::Result<()> {
    fs::rename(root.join(old), root.join("between"))?;
    fs::rename(root.join("between"), root.join(new))
}

#[tokio::test]
async fn changes_are_undone_and_redone_to_the_byte() {
    let changes: [Change; 8] = [
        |root| fs::write(root.join("crlf.txt"), "one\r\n2\n"),
        |root| fs::write(root.join("src/b.txt"), b"a\0\x1a\r\n"),
        |root| fs::write(root.join("src/é 字.txt"), "new"),
        |root| fs::remove_dir_all(root.join("src")),
        |root| fs::rename(root.join("src"), root.join("lib")),
        |root| respell(root, "crlf.txt", "CRLF.txt"),
        |root| respell(root, "src", "Src"),
        |root| fs::remove_dir_all(root.join("src")).and_then(|()| fs::write(root.join("src"), "")),
    ];
    for (at, change) in changes.into_iter().enumerate() {
        let project = Project::new(&[("crlf.txt", "1\r\n2\r\n"), ("src/b.txt", "b\n")]);
        let state = || files(project.workspace.path());
        let before = state();
        let changes = made(&project, change).await;
        let changed = state();
        assert_ne!(changed, before, "change {at}");

        assert!(changes.diff().await.unwrap().starts_with("diff --git "), "change {at}");
        assert_eq!(changes.undo().await.unwrap().left(), [""; 0], "change {at}");
        assert_eq!(state(), before, "change {at}");
        changes.redo().await.unwrap();
        assert_eq!(state(), changed, "change {at}");
    }
}

#[tokio::test]
async fn an_undo_keeps_a_persons_later_edit_and_the_files_line_endings() {
    let project = Project::new(&[("a.txt", "1\r\n2\r\n3\r\n4\r\n5\r\n")]);
    let changes =
        made(&project, |root| fs::write(root.join("a.txt"), "one\r\n2\r\n3\r\n4\r\n5\r\n")).await;
    project.put("a.txt", "one\r\n2\r\n3\r\n4\r\nfive\r\n");
    changes.undo().await.unwrap();
    assert_eq!(fs::read_to_string(project.path("a.txt")).unwrap(), "1\r\n2\r\n3\r\n4\r\nfive\r\n");
}

#[tokio::test]
async fn a_file_whose_path_is_over_260_characters_comes_back() {
    let deep = "a-folder-with-a-long-name/".repeat(12) + "c.txt";
    let project = Project::new(&[(&deep, "c")]);
    let changes = made(&project, |root| fs::remove_dir_all(root.join("a-folder-with-a-long-name")));
    assert_eq!(changes.await.undo().await.unwrap().files(), [deep]);
}
