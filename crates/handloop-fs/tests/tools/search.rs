use handloop::json;

use crate::support::*;

#[tokio::test]
async fn a_file_is_searched_the_same_however_it_was_saved() {
    let project = Project::new(&[]);
    for bytes in savings("name = Müller\ncafé = 2\n") {
        project.put("f", &bytes);
        assert_eq!(
            without_guess(&project.search("^name = Müller$|2$").await, &bytes),
            "f:1: name = Müller\nf:2: café = 2",
            "{bytes:?}"
        );
    }
}

#[tokio::test]
async fn matches_are_sorted_counted_and_within_budget() {
    let project = Project { budget: 1000, ..Project::new(&[]) };
    (0..300).rev().for_each(|n| project.put(&format!("d/{n:03}.txt"), "hit\nmiss\nhit\n"));
    let text = project.search("hit").await;
    assert!(text.starts_with("d/000.txt:1: hit\nd/000.txt:3: hit\nd/001.txt:1: hit\n"));
    assert!(text.lines().filter(|line| line.starts_with("d/")).is_sorted());
    assert_mentions(&text, &["of 600 matching lines in 300 files", "narrow"]);
}

#[tokio::test]
async fn no_match_shows_the_lines_that_share_the_most_words() {
    let code =
        "# the name of the game is the model\nname = 1\nMODEL_NAME = 'x'\nmodels = []\nunrelated";
    let project = Project::new(&[("a.py", code)]);
    for pattern in [
        "model_name",
        "modelName",
        "modelname",
        "name-model",
        r"\bmodel\s+names",
        "what is the model name",
    ] {
        let text = project.search(pattern).await;
        let lines: Vec<_> = text.lines().collect();
        assert_mentions(lines[0], &["No line matches", pattern, "1 file"]);
        assert_mentions(lines[1], &["closest"]);
        assert_eq!(lines[2], "a.py:3: MODEL_NAME = 'x'", "{pattern}");
        assert!(!text.contains("unrelated"));
    }
    assert_mentions(&project.search("zebra").await, &["Try another word", "a.py"]);
    assert_mentions(&project.search(r"a\.py").await, &["in their path: a.py"]);
}

#[tokio::test]
async fn a_pattern_that_is_no_regex_is_searched_as_text() {
    let project = Project::new(&[("a", "call(x)(y\nxy")]);
    for pattern in ["call(", "x)(y"] {
        assert_eq!(
            project.search(pattern).await,
            "The pattern is not a valid regex, so it was searched as plain text.\na:1: call(x)(y"
        );
    }
    assert_mentions(&project.search("call\nxy").await, &["across lines", "a:1:"]);
}

#[tokio::test]
async fn a_huge_line_shows_the_text_around_the_match() {
    let project =
        Project::new(&[("f", &format!("{0} left NEEDLE right {0}", "é".repeat(1_250_000)))]);
    let text = project.search("NEEDLE").await;
    assert!(text.len() < 400 && !text.contains(['Ã', '©']));
    assert_mentions(&text, &["left NEEDLE right", "truncated"]);
}

#[tokio::test]
async fn ignored_files_are_skipped_unless_named_and_an_empty_result_says_so() {
    let project = Project::new(&[
        ("dist/app.js", "needle"),
        (".github/ci.yml", "workflow"),
        (".env", "needle"),
        ("bin", "needle\0\0\0"),
    ]);
    for ignore in savings("# built\ndist/\n") {
        project.put(".gitignore", ignore);
        assert_mentions(
            &project.search("needle").await,
            &["No line matches", "(dist/)", "1 hidden", "1 binary file"],
        );
    }
    let named = project.call("search_files", json!({"pattern": "needle", "path": "dist"})).await;
    assert_eq!(named.unwrap(), "dist/app.js:1: needle");
    assert_eq!(
        project.search("workflow").await,
        ".github/ci.yml:1: workflow\n[Not searched: 1 binary file.]"
    );
}

#[tokio::test]
async fn a_path_or_glob_narrows_the_search_and_a_wrong_one_is_no_dead_end() {
    let project = Project::new(&[("src/a.RS", "key"), ("src/b.md", "key"), ("c.md", "key")]);
    let search = async |path: &str, glob: &str| {
        project.call("search_files", json!({"pattern": "key", "path": path, "glob": glob})).await
    };
    assert_eq!(search("src", "*.md").await.unwrap(), "src/b.md:1: key");
    assert_eq!(search(".", "!*.md").await.unwrap(), search("", "src/*.{rs,py}").await.unwrap());
    assert_mentions(
        &search("src", "*.py").await.unwrap(),
        &["No file's name matches", "src/b.md:1: key"],
    );
    assert_mentions(
        &search("/path/to/src", "").await.unwrap_err(),
        &["nearest real paths: src/", "c.md:1: key"],
    );
    project.put("docs/d.md", "lock = 2");
    assert_mentions(
        &search("docs", "").await.unwrap(),
        &["No line matches", "other files", "c.md:1: key"],
    );
    assert_mentions(
        &search("", ".*lock").await.unwrap(),
        &["c.md:1: key", "docs/d.md:1: lock = 2"],
    );
    assert_mentions(&search("", "[").await.unwrap_err(), &["not a valid glob"]);
}

#[tokio::test]
async fn an_accent_matches_whether_or_not_it_is_composed() {
    let project = Project::new(&[("f", "café(\ncafe\u{301}(\ncafe(")]);
    for pattern in ["café", "cafe\u{301}", "café("] {
        assert_eq!(project.search(pattern).await.matches("f:").count(), 2, "{pattern}");
    }
}

#[tokio::test]
async fn a_miss_shows_the_lines_that_the_user_asked_about() {
    let project = Project::new(&[("a.py", "SHELF_LIFE = 9\n"), ("b.py", "FILES = 3\n")]);
    let told = async |prompt: String, name: &str, arguments: handloop::Value| {
        let model = handloop::testing::ScriptedModel::new().call(name, arguments).text("Done.");
        let tools = [project.workspace.reading_tools(), project.workspace.writing_tools()].concat();
        let agent = handloop::Loop::builder(model.clone()).tools(tools).build().unwrap();
        agent.prompt(prompt).await.unwrap();
        model.requests()[1].last_results()[0].text().to_owned()
    };
    let question = "Which file sets the shelf life?";
    for (name, arguments) in [
        ("search_files", json!({"pattern": "expiry"})),
        ("read_file", json!({"path": "config.json"})),
        ("list_files", json!({"directory": "project"})),
        ("edit_file", json!({"path": "x", "edits": [{"old_text": "1", "new_text": "2"}]})),
    ] {
        let text = told(question.into(), name, arguments.clone()).await;
        assert!(text.contains("a.py:1: SHELF_LIFE = 9") && !text.contains("FILES"), "{text}");
        assert!(!told(question.repeat(20), name, arguments).await.contains("SHELF_LIFE"));
    }
}

#[tokio::test]
async fn in_a_large_tree_the_closest_lines_come_from_the_likeliest_files() {
    let project =
        Project::new(&[("z/z/deep.py", "MODEL_NAME = 1"), ("z/z/names.py", "name of model")]);
    let filler = format!("{}\n", "0".repeat(1023)).repeat(1020);
    (0..33).for_each(|n| project.put(&format!("{n}.txt"), &filler));
    let text = project.search("model_name").await;
    assert_mentions(&text, &["deep.py:1:", "names.py:1:", "only in the likeliest 33 files"]);
}

#[tokio::test]
async fn text_that_is_in_neither_normal_form_is_found_as_written() {
    let project = Project::new(&[("f", "10 k\u{2126}")]);
    assert_eq!(project.search("k\u{2126}").await, "f:1: 10 k\u{2126}");
}

#[tokio::test]
async fn a_bar_with_nothing_beside_it_is_text() {
    let project = Project::new(&[("f", "if a || b {\nother\nx |= 1\nmap(|n| n)\ncats\n")]);
    for (pattern, line) in [
        ("a || b", "1: if"),
        ("||", "1: if"),
        ("|=", "3: x"),
        ("|n|", "4: map"),
        ("cat(s|)", "5: cats"),
    ] {
        let found = project.search(pattern).await;
        assert_eq!(found.matches("f:").count(), 1, "{found}");
        assert_mentions(&found, &[line]);
    }
}

#[tokio::test]
async fn a_stray_zero_hides_no_text_and_moves_no_line() {
    let late = format!("{}a\0b\nneedle\n", "filler\n".repeat(10_000));
    let project = Project::new(&[("early.js", "sep = '\0';\nneedle();\n"), ("late.log", &late)]);
    project.put("p.png", b"\x89PNG\0\0needle");
    assert_eq!(
        project.search("needle").await,
        "early.js:2: needle();\nlate.log:10002: needle\n[Not searched: 1 binary file.]"
    );
    let passages = project.call("find_passages", json!({"query": "needle"})).await.unwrap();
    assert_mentions(&passages, &["2: needle();", "10002: needle", "Not searched: 1 binary"]);
    project.edit("early.js", &[("needle", "pin")]).await.unwrap();
    assert_eq!(std::fs::read(project.path("early.js")).unwrap(), b"sep = '\0';\npin();\n");
}
