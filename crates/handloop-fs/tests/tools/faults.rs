use handloop::{CallContext, json};
use proptest::prelude::*;

use crate::support::*;

async fn page(project: &Project, failure: &str, page: u8, budget: usize) -> String {
    let arguments = json!({"failure": failure, "page": page});
    let context = CallContext::new().with_output_budget(budget);
    match project.workspace.find_fault().call_with(arguments, context).await {
        Ok(output) => output.as_text().into(),
        Err(error) => error.message().into(),
    }
}

#[tokio::test]
async fn a_failing_test_leads_to_what_it_calls_in_any_language() {
    let python = [
        ("shop/cart.py", "def unused():\n    return 0\n\ndef total(a):\n    return taxed(a)\n"),
        ("shop/tax.py", "def taxed(a):\n    return a - 1\n"),
        ("tests/test_cart.py", "def test_total():\n    assert total(1) == 2\n"),
    ];
    let javascript = [
        (
            "lib/cart.js",
            "var unused = function () {\n  return 0;\n};\nmodule.exports = function (a) {\n  return taxed(a);\n};\n",
        ),
        ("lib/tax.ts", "export const taxed = (a) => {\n  return a - 1;\n};\n"),
        ("test/a.js", "test('adds', (t) => {\n  t.equal(cart(1), 2);\n});\n"),
    ];
    let rust = [
        (
            "src/tax.rs",
            "fn unused() {\n}\nimpl<T> Tax<T> {\n    pub fn of(a: u8) -> u8 {\n        return a - 1;\n    }\n}\n",
        ),
        (
            "src/lib.rs",
            "#[cfg(test)]\nmod tests {\n    fn adds() {\n        assert_eq!(Tax::of(1), 2);\n    }\n}\n",
        ),
    ];
    let go = [
        ("tax/tax.go", "func unused() {\n}\nfunc (t Tax) Of(a int) int {\n\treturn a - 1\n}\n"),
        ("tax/tax_test.go", "func TestOf(t *T) {\n\tgot := Tax{}.Of(1)\n\tt.Fatal(got)\n}\n"),
    ];
    for (files, failure) in [
        (&python[..], "  File \"ROOT/tests/test_cart.py\", line 2, in test_total"),
        (&python, "tests/test_cart.py:2: AssertionError"),
        (&python, "tests\\test_cart.py:2: AssertionError"),
        (&javascript, "    at Test.<anonymous> (file:///ADDRESS/test/a.js:2:5)"),
        (
            &rust,
            "warning: unused\n --> src/tax.rs:1:4\n\nthread 'adds' panicked at src/lib.rs:4:9:",
        ),
        (&go, "    tax_test.go:3: 0"),
    ] {
        let project = Project::new(files);
        let root = project.workspace.path().to_string_lossy();
        let address = root.replace('\\', "/");
        let failure =
            failure.replace("ROOT", &root).replace("ADDRESS", address.trim_start_matches('/'));
        let found = page(&project, &failure, 1, 4096).await;
        assert!(found.contains("return a - 1"), "{failure}: {found}");
        assert!(
            !found.contains("unused") && !found.contains(", 2)") && !found.contains("assert"),
            "{found}"
        );
    }
}

#[tokio::test]
async fn the_end_of_a_traceback_comes_first_and_pages_do_not_repeat() {
    let step = |n: u8| {
        format!(
            "def step{n}(value_with_a_long_name):\n    return step{}(value_with_a_long_name)\n",
            n + 1
        )
    };
    let project = Project::new(&[("a.py", &(0..9).map(step).collect::<String>())]);
    for failure in ["a.py:2\na.py:4\na.py:6", "a.py:6\na.py:4\na.py:2"] {
        assert!(page(&project, failure, 1, 500).await.starts_with("a.py\n5: def step2"));
        assert!(page(&project, failure, 2, 500).await.starts_with("a.py\n"));
        assert!(!page(&project, failure, 2, 500).await.contains("def step2"));
        assert!(page(&project, failure, 9, 500).await.contains("no more code"));
    }
    assert!(page(&project, "/usr/lib/a.py:2", 1, 500).await.contains("names no line"));
}

#[tokio::test]
async fn a_summary_keeps_the_failure_in_the_middle_and_the_other_places() {
    let project = Project::new(&[("test/a.js", ""), ("test/b.js", "")]);
    let passed: String = (0..500).map(|n| format!("ok {n}\n")).collect();
    let output = format!(
        "{passed}expected 2\nat test/a.js:7:1\n{passed}at test/b.js:9:1\nat test/b.js:12:1\n{passed}3 failed"
    );
    let failure = project.workspace.read_failure(&output).await.unwrap();
    let summary = failure.summary(400);
    assert!(
        summary.len() < 500 && summary.contains("expected 2\n") && summary.ends_with("3 failed"),
        "{summary}"
    );
    assert_eq!(Vec::from_iter(failure.tests()), ["test/a.js:7", "test/b.js:12", "test/b.js:9"]);
    assert_eq!(project.workspace.read_failure(&summary).await.unwrap().tests(), failure.tests());
}

/// So it is with `src/app/page.tsx` in a project at `/app`.
#[cfg(unix)]
#[tokio::test]
async fn a_path_that_has_the_roots_name_inside_it_stays_whole() {
    let project = Project::new(&[]);
    let root = project.workspace.path().display();
    let inner = format!("test{root}/a.js");
    project.put(&inner, "");
    let output = format!("at {inner}:3\nat f ({root}/{inner}:4)");
    let failure = project.workspace.read_failure(&output).await.unwrap();
    assert_eq!(failure.summary(4096), format!("at {inner}:3\nat f ({inner}:4)"));
    assert_eq!(failure.tests().len(), 2);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_code_and_any_output_give_a_page_within_its_budget(
        code in r#"(def f\(é\):|class |impl<|fn g\(\) \{|\}|"""|#\[cfg\(test\)\]|mod t \{|x = |=> \{|f\(|\n|\n    |é| ){0,60}"#,
        output in r#"(a\.py|test_a\.py|[:(,]|", line |[0-9]{1,2}|99999999999999999999|\n|é| ){0,40}"#,
    ) {
        let project = Project::new(&[("a.py", &code), ("test_a.py", &code)]);
        let output = format!("a.py:2 test_a.py:1 {output}");
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        prop_assert!(runtime.block_on(page(&project, &output, 1, 2000)).len() <= 2000);
        let failure = runtime.block_on(project.workspace.read_failure(&output)).unwrap();
        prop_assert!(!failure.summary(40).is_empty());
    }
}
