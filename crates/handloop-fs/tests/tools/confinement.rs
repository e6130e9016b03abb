use handloop::json;
use handloop_fs::Workspace;

use crate::support::*;

/// Asserts that no reading tool gets at `path`, whose content is `SECRET`.
async fn assert_refused(project: &Project, path: &str) {
    for (tool, arguments) in [
        ("read_file", json!({ "path": path })),
        ("search_files", json!({"pattern": "SECRE.", "path": path})),
        ("list_files", json!({ "directory": path })),
    ] {
        let error = project.call(tool, arguments).await.expect_err(path);
        assert!(!error.contains("SECRET"), "{error}");
    }
}

#[tokio::test]
#[cfg(unix)]
async fn no_path_leaves_the_root() {
    let project = Project::new(&[("sub/a", "fine"), ("../root-2/f", "SECRET")]);
    let outside = project.outer.path().join("root-2");
    project.link("relative", "../root-2");
    project.link("absolute", &outside);
    project.link("file", outside.join("f"));
    project.link("dangling", "../nowhere");
    let absolute = outside.join("f").display().to_string();
    let through_root = project.path("../root-2/f").display().to_string();
    for path in [
        "..",
        "../root-2/f",
        "sub/../../root-2/f",
        "..\\root-2\\f",
        "relative/f",
        "ABSOLUTE/f",
        "file",
        "dangling",
        &absolute,
        &through_root,
    ] {
        assert_refused(&project, path).await;
    }
    assert!(!project.search("SECRE.").await.contains("SECRET"));
}

#[tokio::test]
#[cfg(unix)]
async fn paths_and_links_that_stay_inside_work_and_cycles_are_not_followed() {
    let project = Project::new(&[("sub/a", "fine")]);
    project.link("relative", "sub/a");
    project.link("absolute", project.path("sub"));
    project.link("sub/up", "..");
    project.link("self", "self");
    for path in ["relative", "absolute/a", "sub/../sub/a", project.path("sub/a").to_str().unwrap()]
    {
        assert_mentions(&project.read(path).await.unwrap(), &["1: fine"]);
    }
    assert_mentions(&project.read("self").await.unwrap_err(), &["cannot be opened"]);
    assert_eq!(project.list().await.lines().count(), 5);
    assert_eq!(project.list().await.matches("(symlink)").count(), 4);
}

#[tokio::test]
#[cfg(unix)]
async fn secrets_stay_hidden_under_any_name() {
    let secrets = [".env", "app/.ENV.local", ".git/config", "tls/server.key"];
    let project = Project::new(&[(".env.example", "template")]);
    secrets.iter().for_each(|name| project.put(name, "SECRET"));
    project.link("innocent", ".env");
    project.link("folder", ".git");
    for path in
        secrets.into_iter().chain(["innocent", "folder/config", "app/../.env", "．env", ".git"])
    {
        assert_refused(&project, path).await;
    }
    assert!(
        !project.search("SECRE.").await.contains("SECRET")
            && !project.list().await.contains("server.key")
    );
    assert!(project.read(".env.example").await.is_ok());
}

#[tokio::test]
async fn the_host_can_hide_more_or_less() {
    let project = Project::new(&[("private/a", "SECRET"), (".env", "open")]);
    let builder = Workspace::builder(project.path("")).hide("private/").reveal(".env");
    let project = Project {
        workspace: builder.hide_path(project.path("run[1].jsonl")).open().unwrap(),
        ..project
    };
    project.put("run[1].jsonl", "SECRET");
    assert_refused(&project, "private").await;
    assert_refused(&project, "private/a").await;
    assert_refused(&project, "run[1].jsonl").await;
    assert_eq!(project.read(".env").await.unwrap(), "1: open");
    assert_mentions(
        &Workspace::open(project.path("missing")).unwrap_err().to_string(),
        &["cannot open the folder", "missing"],
    );
}

#[tokio::test]
#[cfg(unix)]
async fn a_named_pipe_is_refused_or_skipped_without_waiting() {
    let project = Project::new(&[]);
    project.put("../.git/HEAD", "");
    for name in ["pipe", ".gitignore", "../.gitignore"] {
        assert!(
            std::process::Command::new("mkfifo")
                .arg(project.path(name))
                .status()
                .unwrap()
                .success()
        );
    }
    let project = Project { workspace: Workspace::open(project.path("")).unwrap(), ..project };
    assert_mentions(&project.read("pipe").await.unwrap_err(), &["not a regular file"]);
    assert_mentions(&project.search("x").await, &["2 special files"]);
    let named =
        project.call("search_files", json!({"pattern": "x", "path": "pipe"})).await.unwrap();
    assert_mentions(&named, &["special file"]);
}

#[tokio::test]
#[cfg(unix)]
async fn a_hidden_name_is_refused_whatever_is_behind_it_and_is_never_offered() {
    let project = Project::new(&[("settings", "SECRET"), ("Ledger", "SECRET")]);
    project.link(".env", "settings");
    assert_refused(&project, ".env").await;
    assert_mentions(&project.read(".env.absent").await.unwrap_err(), &["is hidden"]);

    let builder = Workspace::builder(project.path("")).hide_path(project.path("Ledger"));
    let project = Project { workspace: builder.open().unwrap(), ..project };
    let (Ok(text) | Err(text)) = project.write("ledger", "new").await;
    assert!(!text.contains("Ledger"), "{text}");
    assert_eq!(std::fs::read_to_string(project.path("Ledger")).unwrap(), "SECRET");
}

#[tokio::test]
async fn no_spelling_that_windows_takes_reaches_a_secret_or_leaves_the_root() {
    let secrets =
        [".env", "tls/server.key", ".cargo/credentials.toml", ".git/config", "../outside"];
    let project = Project::new(&secrets.map(|name| (name, "SECRET")));
    let outside = project.outer.path().join("outside").display().to_string();
    let inside = project.path(".env").display().to_string();
    let spellings = [
        ".ENV",
        ".env.",
        ".env ",
        ".env::$DATA",
        "ENV~1",
        r"tls\SERVER.KEY",
        r"tls\server.key.",
        r".cargo\credentials.toml",
        r".cargo.\credentials.toml",
        r".git.\config",
        r"tls\..\.env",
        r"..\outside",
        r"tls\..\..\outside",
        &outside,
        &format!(r"\\?\{outside}"),
        &inside.to_uppercase(),
        &format!(r"\\?\{inside}"),
    ];
    for path in spellings {
        assert_refused(&project, path).await;
        let _ = project.write(path, "new").await;
    }
    for name in secrets {
        assert_eq!(std::fs::read_to_string(project.path(name)).unwrap(), "SECRET", "{name}");
    }
    assert!(!project.search("SECRE.").await.contains("SECRET"));
}

#[tokio::test]
async fn a_path_works_with_either_separator_and_is_shown_with_slashes() {
    let project = Project::new(&[("src/shop/cart.py", "total = 1\n")]);
    let whole = project.path("src/shop/cart.py").display().to_string();
    for path in [r"src\shop\cart.py", r".\src/shop\cart.py", &whole] {
        assert_mentions(&project.read(path).await.unwrap(), &["1: total = 1"]);
    }
    let found =
        project.call("search_files", json!({"pattern": "total", "glob": "shop/*.py"})).await;
    assert_mentions(&found.unwrap(), &["src/shop/cart.py:1:"]);
    assert_eq!(project.list().await, "src/shop/cart.py");
}
