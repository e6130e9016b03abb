use handloop::json;
use handloop_fs::Workspace;

use crate::support::*;

#[tokio::test]
async fn a_listing_is_sorted_and_honours_each_folders_ignore_files() {
    let project = Project::new(&[
        (".gitignore", "*.log\n/top"),
        ("b/.gitignore", "!keep.log\nlocal"),
        ("b/keep.log", ""),
        ("b/local", ""),
        ("b/top", ""),
        ("c/keep.log", ""),
        ("c/local", ""),
        ("a", ""),
        ("top", ""),
    ]);
    std::fs::create_dir(project.path("empty")).unwrap();
    let expected = ".gitignore\na\nb/.gitignore\nb/keep.log\nb/top\nc/local\nempty/\n[Not listed: ignored paths, unless you name one (top, b/local, c/keep.log).]";
    assert_eq!(project.list().await, expected);
}

#[tokio::test]
async fn the_repository_around_the_root_has_its_say() {
    let project = Project::new(&[
        ("a.log", ""),
        ("a.txt", ""),
        ("../.git/HEAD", ""),
        ("../.gitignore", "*.log"),
    ]);
    let project = Project { workspace: Workspace::open(project.path("")).unwrap(), ..project };
    assert!(project.list().await.starts_with("a.txt\n[Not listed"));
}

#[tokio::test]
async fn a_large_tree_is_folded_and_a_large_folder_is_cut() {
    let project = Project { budget: 1000, ..Project::new(&[("z.md", "")]) };
    (0..400).for_each(|n| project.put(&format!("big/{n}.txt"), ""));
    assert_eq!(
        project.list().await,
        "big/ (400 files)\nz.md\n[401 files in all. To see inside a folder, give it as `directory`.]"
    );
    let inside = project.call("list_files", json!({"directory": "big"})).await.unwrap();
    assert_mentions(&inside, &["big/0.txt\n", "of 400 entries", "`glob`"]);
}

#[tokio::test]
async fn a_glob_or_folder_that_finds_nothing_is_no_dead_end() {
    let project = Project::new(&[("src/a.py", "FROST_ALERT = 2"), ("b.md", "")]);
    assert_eq!(project.call("list_files", json!({"glob": "*.py"})).await.unwrap(), "src/a.py");
    let nothing = project.call("list_files", json!({"glob": "frost_alert*"})).await.unwrap();
    assert_mentions(&nothing, &["No file's name matches", "src/a.py:1: FROST_ALERT", "b.md"]);
    assert_mentions(
        &project.call("list_files", json!({"directory": "scr"})).await.unwrap_err(),
        &["src/"],
    );
    assert_mentions(&Project::new(&[]).list().await, &["no files"]);
}
