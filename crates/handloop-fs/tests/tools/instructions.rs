use handloop_fs::Workspace;

use crate::support::*;

fn load(project: &Project, folder: &str, budget: usize) -> String {
    Workspace::open(project.path(folder)).unwrap().instructions(budget).unwrap()
}

#[test]
fn files_load_from_the_repositorys_top_down_to_the_root() {
    let project = Project::new(&[
        ("../AGENTS.md", "above"),
        ("Agents.MD", "top"),
        ("CLAUDE.md", "second choice"),
        ("a/claude.md", "middle"),
        ("a/b/AGENTS.md", "nearest"),
        ("a/b/c/AGENTS.md", "below"),
    ]);
    assert_eq!(load(&project, "a/b", 999), "Instructions from AGENTS.md:\nnearest");
    project.put(".git", "gitdir: elsewhere");
    let expected = "Instructions from Agents.MD:\ntop\n\nInstructions from a/claude.md:\nmiddle\n\nInstructions from a/b/AGENTS.md:\nnearest";
    assert_eq!(load(&project, "a/b", 999), expected);
}

#[test]
fn the_nearest_file_gets_its_room_first() {
    let project = Project::new(&[
        (".git/HEAD", ""),
        ("AGENTS.md", &"é".repeat(9000)),
        ("a/AGENTS.md", "nearest"),
    ]);
    let text = load(&project, "a", 300);
    assert!(text.len() <= 300 && text.ends_with("nearest"));
    assert_mentions(&text, &["éé", "left out"]);
}

#[test]
fn a_file_loads_the_same_however_it_was_saved() {
    let project = Project::new(&[]);
    assert_eq!(load(&project, "", 99), "");
    for bytes in savings("Ask Müller.\nThen the café.\n") {
        project.put("AGENTS.md", bytes);
        assert_eq!(
            load(&project, "", 99),
            "Instructions from AGENTS.md:\nAsk Müller.\nThen the café."
        );
    }
}

#[test]
#[cfg(unix)]
fn a_symlink_cannot_bring_in_a_secret() {
    let project =
        Project::new(&[("../private", "SECRET"), (".env", "SECRET"), ("rules.txt", "fine")]);
    project.link("AGENTS.md", "../private");
    project.link("CLAUDE.md", ".env");
    assert_eq!(load(&project, "", 99), "");
    project.link("claude.MD", "rules.txt");
    assert_mentions(&load(&project, "", 99), &["fine"]);
    let hiding = Workspace::builder(project.path("")).hide_path(project.path("rules.txt"));
    assert_eq!(hiding.open().unwrap().instructions(99).unwrap(), "");
}
