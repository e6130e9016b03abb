use handloop::json;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::support::*;

async fn find(project: &Project, query: &str) -> String {
    project.call("find_passages", json!({ "query": query })).await.unwrap()
}

fn paths(found: &str) -> Vec<&str> {
    found.split("\n\n").filter_map(|passage| passage.lines().next()).collect()
}

/// So much other code that a file is not shown whole.
fn padding() -> String {
    (0..300).map(|number| format!("other{number}()\n")).collect()
}

#[tokio::test]
async fn a_definition_comes_before_its_mentions_and_shows_its_body() {
    let source =
        format!("{0}def ticket_price(age):\n    base = 4\n    return base * 3\n{0}", padding());
    let project = Project::new(&[
        ("CHANGELOG.md", "- The ticket price is now right.\n"),
        ("a_caller.py", "from shop import ticket_price\nprint(ticket_price(9))\n"),
        ("build/index.html", "<p>ticket_price: the ticket price</p>\n"),
        ("shop.py", &source),
        ("tests/test_shop.py", "def test_ticket_price():\n    assert ticket_price(1)\n"),
    ]);
    let found = find(&project, "What is the price of a ticket?").await;
    assert_eq!(paths(&found)[0], "shop.py");
    assert_mentions(&found, &["301: def ticket_price(age):", "303:     return base * 3"]);
}

#[tokio::test]
async fn words_match_in_any_form_in_several_languages() {
    for (name, line, question) in [
        ("a.js", "const maxRetries = 7;", "What is the maximum for a retry?"),
        ("a.rs", "pub const CONN_TIMEOUT: u64 = 7;", "How long does connecting wait?"),
        ("a.go", "func (s *Shop) parseHTTPReply() int {", "Where are http replies parsed?"),
        ("a.c", "#define BUFSIZE 7", "What size has it?"),
        ("a.md", "Le cafe\u{301} ouvre", "café"),
        ("a.txt", "今日の営業時間は七時です", "営業時間"),
    ] {
        let project =
            Project::new(&[(name, &format!("{0}{line}\n{0}", padding())), ("b.py", &padding())]);
        assert_mentions(&find(&project, question).await, &[&format!("301: {line}")]);
    }
}

#[tokio::test]
async fn a_passage_brings_its_function_and_the_constants_that_it_uses() {
    let steps = "    step()\n".repeat(50);
    let source =
        format!("GRACE = 30\n{}def close():\n{steps}    destroy_socket(GRACE)\n", padding());
    let found = find(&Project::new(&[("a.py", &source)]), "When is the socket destroyed?").await;
    assert_mentions(
        &found,
        &["\n1: GRACE = 30", "302: def close():", "353:     destroy_socket(GRACE)"],
    );
}

#[tokio::test]
async fn a_small_file_that_is_named_is_shown_whole_once_and_can_then_be_replaced() {
    let large = format!("def total(): pass\n{}", padding());
    let project = Project::new(&[
        ("cart.py", "import os\n\nRATE = 2\n"),
        ("large.py", &large),
        ("test_cart.py", "assert cart.total() == 3, 'the cart total is wrong'\n"),
    ]);
    let found = find(&project, "test_cart.py says the total is wrong. Fix cart.py.").await;
    assert_eq!(found.matches("cart.py\n1: import os\n2: \n3: RATE = 2\n").count(), 1, "{found}");
    project.write("cart.py", "RATE = 3\n").await.unwrap();
    assert_mentions(&find(&project, "total").await, &["large.py"]);
    assert_mentions(&project.write("large.py", "").await.unwrap_err(), &["Read it first"]);
}

#[tokio::test]
async fn it_shows_nothing_hidden_and_says_what_it_could_not_do() {
    let project =
        Project::new(&[(".env", "PASSWORD=x\n"), (".gitignore", "out\n"), ("out", "password")]);
    project.put("huge.log", "password\n".repeat(200_000));
    project.put("image.png", b"password\0\x01\x02");
    assert_mentions(
        &find(&project, "password").await,
        &["None of these words", "1 file over 1 MiB"],
    );
    let search = |arguments| project.call("find_passages", arguments);
    assert_mentions(&search(json!({"query": "x", "path": ".env"})).await.unwrap_err(), &["hidden"]);
    assert_mentions(&search(json!({"query": "?!"})).await.unwrap_err(), &["no word"]);
    let elsewhere = search(json!({"query": "out", "path": "nowhere"})).await.unwrap();
    assert_mentions(&elsewhere, &["whole project", "1: out"]);
}

#[tokio::test]
async fn a_file_is_found_however_it_was_saved() {
    let project = Project::new(&[]);
    for bytes in savings("# Le café\nbean_count = 12\n") {
        project.put("a.py", &bytes);
        assert_eq!(
            without_guess(&find(&project, "How many beans?").await, &bytes).trim_end(),
            "a.py\n1: # Le café\n2: bean_count = 12"
        );
    }
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_line_shown_is_the_files_own_and_the_budget_holds(
        lines in prop::collection::vec("[ \t]{0,4}(def |fn |# |const |func |\\) |\\}|\"\"\")?(pear|é|pear_[a-c]|\"|\\(| = 5|:|\\{| ){0,40}", 1..150),
        budget in 300..6000_usize,
    ) {
        let mut project = Project::new(&[("a.py", &lines.join("\n"))]);
        project.budget = budget;
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let found = runtime.block_on(find(&project, "How many pears has `pear_a`?"));
        for (number, text) in found.lines().filter_map(|line| line.split_once(": ")) {
            let line = &lines[number.parse::<usize>().unwrap() - 1];
            prop_assert!(line.starts_with(text.trim_end_matches('…')));
        }
    }
}

#[tokio::test]
async fn a_word_is_found_and_shown_wherever_it_stands_in_a_long_line() {
    for before in [190, 490, 1995, 60_000] {
        let line =
            format!("{} refunds take nine days. {}", "é ".repeat(before / 3), "x ".repeat(300));
        let project = Project::new(&[("terms.md", &line)]);
        let found = project.call("find_passages", json!({"query": "refunds"})).await.unwrap();
        assert_mentions(&found, &["refunds take nine days"]);
    }
}

#[tokio::test]
async fn credentials_are_in_no_passage_and_an_empty_result_says_what_was_left_out() {
    let project = Project::new(&[
        (".cargo/credentials.toml", "[registry]\ntoken = \"SECRET\"\n"),
        (".docker/config.json", r#"{"auths": {"registry": {"token": "SECRET"}}}"#),
        (".mcp.json", r#"{"env": {"REGISTRY_TOKEN": "SECRET"}}"#),
    ]);
    let query = json!({"query": "How is the registry token set?"});
    let found = project.call("find_passages", query).await.unwrap();
    assert_mentions(&found, &["None of these words", "3 hidden"]);
}
