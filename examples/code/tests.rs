use handloop::{Loop, Settings, testing::ScriptedModel};
use handloop_fs::Workspace;
use handloop_shell::Shell;

use crate::{
    agent::{Options, agent},
    test_command::find,
};

#[tokio::test]
async fn a_small_model_is_shown_only_the_attempts_that_changed_the_failure() {
    let folder = tempfile::tempdir().unwrap();
    let function = |word: &str| format!("def greet():\n    return \"{word}\"\n");
    let test = "grep -q hello greet.py && exit; grep -o other greet.py; exit 1";
    std::fs::write(folder.path().join("greet.py"), function("bye")).unwrap();
    std::fs::write(folder.path().join("test.sh"), test).unwrap();
    let mut model = ScriptedModel::new();
    for word in ["same", "other", "hello"] {
        model = model.text(format!("```python\n{}```", function(word)));
    }
    let settings = Settings::new().with_temperature(0.0).with_seed(1);
    let builder = agent(
        Loop::builder(handloop::AnyModel::new(model.clone()).with_parameters(1 << 30))
            .settings(settings),
        &Workspace::open(folder.path()).unwrap(),
        Shell::unconfined(folder.path()).unwrap(),
        Options::default(),
    );

    let agent = builder.unwrap().build().unwrap();
    let run = agent.prompt("`sh test.sh` fails. Fix greet.py.").await.unwrap();

    assert!(run.answer().is_some(), "{run:#?}");
    assert_eq!(std::fs::read_to_string(folder.path().join("greet.py")).unwrap(), function("hello"));
    let [first, second, third] = &model.requests()[..] else { panic!("{run:#?}") };
    assert_eq!(second.messages, first.messages);
    assert_eq!((second.settings.temperature, second.settings.seed), (Some(0.7), Some(2)));
    assert!(third.messages.iter().any(|message| message.text().contains("return \"other\"")));
}

#[test]
fn a_test_command_is_found_with_or_without_backticks() {
    for (request, command) in [
        ("`python3 test_a.py` fails. Fix `a.py`.", "python3 test_a.py"),
        ("Fix `total` in a.py. Check it with `sh run.sh`.", "sh run.sh"),
        ("`make` works and `make check` fails", "make check"),
        ("Make `CI=1 npm test -- --bail` pass.", "CI=1 npm test -- --bail"),
        ("Fix a.py so that python3 check.py passes.", "python3 check.py"),
        ("Mend it. Run the tests with: python -m pytest -q tests/.", "python -m pytest -q tests/"),
        ("make cargo test pass", "cargo test"),
        ("Why does pytest fail? Fix it.", "pytest"),
        ("Get \"go test ./...\" to pass, é", "go test ./..."),
    ] {
        assert_eq!(find(request), Some(command), "{request}");
    }
}

#[test]
fn a_command_that_is_only_mentioned_or_is_forbidden_is_not_run() {
    for request in [
        "",
        "Fix the failing test.",
        "Go and make the tests pass in python.",
        "What does `make clean` delete?",
        "The test fails, but never run `python reset.py`.",
        "Do not run `cargo test`, it is slow.",
        "Why does `cargo test` fail?",
        "The test of `parse_line` fails.",
    ] {
        assert_eq!(find(request), None, "{request}");
    }
}
