use handloop::json;
use handloop_fs::Workspace;

use crate::support::*;

#[tokio::test]
async fn a_narrow_read_is_widened_only_where_the_host_asks() {
    let text: String = (1..=100).map(|number| format!("line {number}\n")).collect();
    let mut project = Project::new(&[("f", &text)]);
    let one_line = |offset| json!({"path": "f", "offset": offset, "limit": 1});
    assert!(project.call("read_file", one_line(50)).await.unwrap().contains("[Lines 50-50 of"));
    project.workspace = Workspace::builder(project.path("")).least_lines(21).open().unwrap();
    assert!(project.call("read_file", one_line(50)).await.unwrap().contains("[Lines 45-65 of"));
    assert!(project.call("read_file", one_line(2)).await.unwrap().contains("[Lines 1-21 of"));
    assert_mentions(
        &project.call("read_file", one_line(103)).await.unwrap_err(),
        &["only 100 lines"],
    );

    // Long lines before it cannot crowd out the one that was asked for.
    project
        .put("f", format!("{}{}\n", format!("{}\n", "x".repeat(5000)).repeat(9), "y".repeat(2500)));
    project.budget = 4096;
    assert_mentions(&project.call("read_file", one_line(10)).await.unwrap(), &["10: yyy"]);
}

#[tokio::test]
async fn an_edit_shows_the_lines_that_changed() {
    let project = Project::new(&[("f", "a\r\nb\r\nc\r\nd\r\ne\r\n")]);
    let result = project.edit("f", &[("c", "x\ny")]).await.unwrap();
    assert!(result.ends_with("It now reads:\n2: b\n3: x\n4: y\n5: d"), "{result}");
}

#[tokio::test]
async fn an_edit_is_in_place_only_if_it_was_made() {
    let project = Project::new(&[("f", "port = 9000\nimport os\nf(x)\n")]);
    let edits = [("port = 9000", "port = 8080"), ("import os\n", "import os\nimport re\n")];
    project.edit("f", &edits).await.unwrap();
    let text = std::fs::read_to_string(project.path("f")).unwrap();
    for edit in edits {
        assert_mentions(&project.edit("f", &[edit]).await.unwrap(), &["already in place"]);
    }
    assert_mentions(&project.edit("f", &[("(x)", "(x)")]).await.unwrap(), &["changes nothing"]);
    assert_eq!(std::fs::read_to_string(project.path("f")).unwrap(), text);
    let result = project.edit("f", &[edits[0], ("f(x)", "import os")]).await;
    assert_mentions(&result.unwrap(), &["at line 4", "Edit 1 is already in place"]);
}

#[tokio::test]
async fn new_text_that_is_there_by_chance_is_a_miss() {
    let text = "a:\n  enabled: False\n  Retries: 3\nb:\n  enabled: true\n  retries: 30\n";
    let project = Project::new(&[("f", text)]);
    for (edit, hint) in [
        (("enabled: false", "enabled: true"), "letter case"),
        (("retries: 3", "retries: 30"), "only at line 6"),
        (("absent", "absent"), "not in the file"),
    ] {
        let error = project.edit("f", &[edit]).await.unwrap_err();
        assert_mentions(&error, &["was not changed", hint]);
        assert!(!error.contains("already"), "{error}");
    }
}

#[tokio::test]
async fn a_change_that_breaks_the_syntax_says_where() {
    let mut files = vec![("a.json", "{\n\"a\": [1]\n}\n")];
    if cfg!(feature = "syntax") {
        files.extend([
            ("a.py", "def f():\n    return [1]\n"),
            ("a.js", "function f() {\n  return [1];\n}\n"),
            ("a.rs", "fn f() {\n    g([1]);\n}\n"),
            ("a.go", "package a\nvar x = y[1]\n"),
        ]);
    }
    let project = Project::new(&files);
    for (name, _) in files {
        assert!(!project.edit(name, &[("[1]", "[2]")]).await.unwrap().contains("parse"));
        let broken = project.edit(name, &[("[2]", "[2 3 =]")]).await.unwrap();
        assert_mentions(&broken, &["does not parse", "line 2"]);
        // What was broken before may be a dialect that the parser does not know.
        assert!(!project.edit(name, &[("3", "4")]).await.unwrap().contains("parse"));
    }
    assert_mentions(&project.write("new.json", "{").await.unwrap(), &["does not parse"]);
}
