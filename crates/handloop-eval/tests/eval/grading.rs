use handloop::{Loop, ToolError, ToolOutput, testing::ScriptedModel, tool_fn};
use handloop_eval::{Case, Experiment, Grade, Row};

async fn graded(case: Case, model: ScriptedModel) -> Row {
    let out = tempfile::tempdir().unwrap();
    let experiment = Experiment::new("test", &out).case(case).runs(1).variant("it", move |_| {
        let look = tool_fn("look", "Looks.", async |_: handloop::Value| {
            Ok(ToolOutput::text("alpha and beta, but no `gamma`"))
        });
        let fail = tool_fn("fail", "Fails.", async |()| Err(ToolError::new("no")));
        Ok(Loop::builder(model.clone()).tools([look, fail]).build()?)
    });
    let experiment = experiment.measure_reach("look").measure_reach("fail");
    let results = experiment.measure("brief", |run, _| run.replies().count() < 2).run().await;
    results.unwrap().rows()[0].clone()
}

fn expecting(facts: &[&str]) -> Case {
    Case::new("case", "Well?").with_facts(facts.iter().copied())
}

#[tokio::test]
async fn facts_are_matched_as_a_reader_would() {
    use Grade::{Failure, Partial, Success};
    for (facts, answer, grade) in [
        (&["Config.py", "SMALL"][..], "`config.PY` sets it to small.", Success),
        (&["config.py", "small"], "It is small.", Partial),
        (&["config.py", "small"], "I cannot say.", Failure),
        (&["straße", "café", "two words"], "STRASSE, CAFE\u{301}, two\n words", Success),
        (&["7"], "17, 70, 7.5 or 1.7", Failure),
        (&["7"], "Not 77 but 7.", Success),
        (&["500"], "1,500, 1_500 or 500,000", Failure),
        (&["7421", "80"], "Ports 7,421 and 80,81", Success),
        (&["2.5"], "At 2.5°C", Success),
    ] {
        let row = graded(expecting(facts), ScriptedModel::new().text(answer)).await;
        assert_eq!(row.grade, grade, "{answer}");
    }
}

#[tokio::test]
async fn each_fact_is_traced_to_a_result_or_called_a_guess() {
    let model = ScriptedModel::new().call("look", r#"{"for": "gamma"}"#).text("Alpha and gamma.");
    let row = graded(expecting(&["alpha", "beta", "gamma", "delta"]), model).await;
    let lists = [row.found, row.overlooked, row.guessed, row.missed];
    assert_eq!(lists, [["alpha"], ["beta"], ["gamma"], ["delta"]]);
    assert_eq!(row.tools, ["look"]);
    let measures = ["reached look", "reached fail", "brief"].map(|name| row.measures[name]);
    assert_eq!(measures, [true, false, false]);
}

#[tokio::test]
async fn a_failed_call_or_a_grader_can_only_lower_the_grade() {
    let alpha = || expecting(&["alpha"]);
    for (case, answer, grade) in [
        (alpha(), "alpha", Grade::Success),
        (alpha().failed_call_is_partial(), "alpha", Grade::Partial),
        (alpha().failed_call_is_partial(), "omega", Grade::Failure),
        (alpha().with_grader(|_, _| Grade::Partial), "alpha", Grade::Partial),
        (alpha().with_grader(|_, _| Grade::Success), "omega", Grade::Failure),
        (expecting(&[]).with_grader(|_, _| Grade::Success), "omega", Grade::Success),
    ] {
        let row = graded(case, ScriptedModel::new().call("fail", "{}").text(answer)).await;
        assert_eq!((row.grade, row.failed_calls), (grade, 1));
    }
}
