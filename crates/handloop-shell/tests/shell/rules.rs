use std::process::Command;

use handloop::{Loop, Stop, json, testing::ScriptedModel};
use handloop_shell::{AskUnless, Shell};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

#[test]
fn only_plain_commands_that_begin_with_a_rule_are_allowed() {
    let rules = AskUnless::commands(["cargo test", "git diff", "head"]).unwrap();
    for line in [
        "cargo test",
        "  cargo   test -p shop -- --exact a::b --test-threads=1\n",
        "git diff HEAD~1 -- 'a b' \"*.rs\" é | head -5",
        "cargo test && git diff || git diff; head 'x; rm $(y)'",
        "'cargo' te\"st\"",
    ] {
        assert!(rules.allows(line), "{line}");
    }
    for line in [
        "",
        "cargo",
        "cargo testing",
        "./cargo test",
        "cargo test; rm -rf x",
        "cargo test\nrm -rf x",
        "cargo test\rrm",
        "cargo test & rm x",
        "cargo test | sh",
        "cargo test $(rm x)",
        "cargo test `rm x`",
        "cargo test \"$(rm x)\"",
        "cargo test $HOME",
        "cargo test <(rm x)",
        "cargo test > x",
        "cargo test 2>&1",
        "head <<E\n$(rm x)\nE",
        "PATH=. cargo test",
        "cargo test *",
        "cargo test {a,b}",
        "cargo test\\\ning",
        "head ~/.ssh/id_rsa",
        "(cargo test)",
        "cargo() { rm x; }; cargo test",
        "cargo test 'open",
        "cargo\u{a0}test",
    ] {
        assert!(!rules.allows(line), "{line}");
    }
    assert!(!rules.allows(&"head && ".repeat(100_000)));
    for rule in ["", "a; b", "git *"] {
        assert!(AskUnless::commands([rule]).unwrap_err().to_string().contains("plain words"));
    }
}

#[tokio::test]
async fn a_loop_pauses_only_for_what_no_rule_allows() {
    let root = tempfile::tempdir().unwrap();
    let shell = Shell::unconfined(&root).unwrap();
    for tool in ["run_command", "start_job"] {
        for (command, stop) in [("echo a", Stop::Answered), ("echo a > b", Stop::Paused)] {
            let model =
                ScriptedModel::new().call(tool, json!({ "command": command })).text("Done.");
            let agent = Loop::builder(model).tools(shell.job_tools()).tool(shell.clone());
            let agent = agent.hooks(AskUnless::commands(["echo"]).unwrap()).build().unwrap();
            let mut run = handloop::Run::new("Go.");
            assert_eq!(agent.run(&mut run).await.unwrap().stop(), stop);
        }
    }
}

const PIECES: &[&str] = &[
    "good one", "good one", " ", " ", " ", "evil", "x", ";", "&&", "|", "&", "\n", "\n", "'", "\"",
    "''", "\"\"", "\\", "$", "(", ")", "`", "#", ">", "=", "{", "}", "\t", "-", "1", "\u{feff}",
];

proptest! {
    #![proptest_config(Config { cases: 6000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// No program can be found, and bash says what it tried to run.
    #[test]
    fn bash_runs_nothing_else_for_a_line_that_is_allowed(pieces in prop::collection::vec(select(PIECES), 1..7)) {
        let line = format!("good one{}", pieces.concat());
        if AskUnless::commands(["good one"]).unwrap().allows(&line) {
            let folder = tempfile::tempdir().unwrap();
            let script = format!("command_not_found_handle() {{ echo \"RAN $1 $2.\" >&2; }}\n{line}");
            let mut bash = Command::new("/bin/bash");
            let output = bash.args(["-c", &script]).env("PATH", "/none").current_dir(&folder).output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            prop_assert_eq!(said.matches("RAN").count(), said.matches("RAN good one.").count(), "{:?}", line);
            prop_assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        }
    }
}
