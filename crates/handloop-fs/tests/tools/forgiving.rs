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
async fn an_edit_that_is_in_place_is_no_failure_and_changes_nothing() {
    let text = "port = 8080\nimport os\nimport re\nf(x)\n";
    let project = Project::new(&[("f", text)]);
    for edit in [
        ("port = 9000", "port = 8080"),
        ("port = 80", "port = 8080"),
        ("import os\n", "import os\nimport re\n"),
        ("(x)", "(x)"),
    ] {
        assert_mentions(&project.edit("f", &[edit]).await.unwrap(), &["already in place"]);
        assert_eq!(std::fs::read_to_string(project.path("f")).unwrap(), text);
    }
    // These new texts are in the file by chance.
    for edit in [("made up entirely", "import os"), ("port = 1", "80"), ("absent", "absent")] {
        assert_mentions(&project.edit("f", &[edit]).await.unwrap_err(), &["not in the file"]);
    }
    let result = project.edit("f", &[("port = 9000", "port = 8080"), ("f(x)", "import os")]).await;
    assert_mentions(&result.unwrap(), &["at line 4", "Edit 1 is already in place"]);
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
