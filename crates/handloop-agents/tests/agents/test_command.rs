use handloop_agents::test_command;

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
        assert_eq!(test_command(request), Some(command), "{request}");
    }
}

#[test]
fn a_command_that_is_only_mentioned_or_is_forbidden_is_not_run() {
    for request in [
        "",
        "Fix the failing test.",
        "Please make test_add pass.",
        "Go and make the tests pass in python.",
        "What does `make clean` delete?",
        "The test fails, but never run `python reset.py`.",
        "Do not run `cargo test`, it is slow.",
        "Why does `cargo test` fail?",
        "The test of `parse_line` fails.",
    ] {
        assert_eq!(test_command(request), None, "{request}");
    }
}
