use handloop::{
    AnyModel, JsonSchema, Loop, LoopBuilder, Run, Value, json, schemars, testing::ScriptedModel,
    tool_fn,
};
use handloop_agents::{Answerer, Grounded};
use handloop_fs::Workspace;

/// The run, and the text of the last request.
async fn asked(files: &[(String, String)], question: &str, replies: &[&str]) -> (Run, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let script = replies.iter().fold(ScriptedModel::new(), |script, reply| script.text(*reply));
    let model = AnyModel::new(script.clone()).with_parameters(1 << 30).with_context_window(8192);
    let agent = Answerer::new(&Workspace::open(&folder).unwrap()).equip(Loop::builder(model));
    let run = agent.build().unwrap().prompt(question).await.unwrap();
    assert_eq!(script.requests().len(), replies.len(), "{run:#?}");
    let last = script.requests().pop().unwrap();
    (run, last.messages.iter().map(|message| message.text().to_string()).collect())
}

fn files(files: &[(&str, &str)]) -> Vec<(String, String)> {
    files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect()
}

#[tokio::test]
async fn the_next_passages_come_without_a_call_from_the_model() {
    let mut files: Vec<_> =
        (0..5).map(|n| (format!("{n}.py"), format!("oven_heat_{n} = warm({n})\n"))).collect();
    files.push(("z.txt".into(), "The heat is 450.\n".into()));
    let (run, sent) = asked(&files, "Which oven heat?", &["[not found]", "The heat is 450."]).await;
    assert!(
        sent.contains("I searched again") && sent.matches("The heat is 450").count() == 1,
        "{sent}"
    );
    assert_eq!(Grounded::source(&run).as_deref(), Some("z.txt:1: The heat is 450."));
}

#[tokio::test]
async fn the_models_keywords_find_what_a_question_in_another_language_does_not() {
    let files = files(&[("a.py", "retry_limit = 7\n")]);
    let (run, _) =
        asked(&files, "Wie viele Versuche?", &["[not found] retry limit", "Es sind 7."]).await;
    assert_eq!(Grounded::source(&run).as_deref(), Some("a.py:1: retry_limit = 7"));
}

#[tokio::test]
async fn a_constant_is_followed_to_its_value() {
    let files = files(&[
        ("a.py", "def bake(heat=USUAL_DEGREES):\n    pass\n"),
        ("b.py", "USUAL_DEGREES = 450\n"),
    ]);
    let (run, sent) =
        asked(&files, "At what heat does it bake?", &["At `USUAL_DEGREES`.", "At 450."]).await;
    assert!(sent.contains("USUAL_DEGREES = 450"), "{sent}");
    assert_eq!(run.answer(), Some("At 450."));
}

#[tokio::test]
async fn a_number_from_lines_about_something_else_is_no_answer() {
    let expect = "// The client may send 100-expect.\nfunction fetch() {}\n";
    let redirects = "// It gives up after too many redirects.\nfunction follow(tooMany) {}\n";
    let files = files(&[("a.js", &[expect, &"step();\n".repeat(20), redirects].concat())]);
    let question = "After how many redirections does fetch give up?";
    let (run, _) = asked(&files, question, &["`tooMany` is 100."]).await;
    assert!(
        run.answer().unwrap().starts_with("[not found]") && !run.answer().unwrap().contains("100")
    );
    assert_eq!(Grounded::source(&run), None);

    let translation = json!({ "question_in_english": question }).to_string();
    let replies = [NO, &translation, YES, "Nach 100."];
    let (run, _) = asked(&files, "Nach wie vielen Umleitungen ist Schluss?", &replies).await;
    assert!(run.answer().unwrap().starts_with("[not found]"));
}

#[tokio::test]
async fn no_guess_follows_the_mark() {
    let (run, _) =
        asked(&files(&[("a.py", "heat = 1\n")]), "Which cipher?", &["[not found] Probably AES."])
            .await;
    assert_eq!(run.answer(), Some("[not found] I could not find the answer in the project."));
}

const YES: &str = r#"{"has_answer": true}"#;
const NO: &str = r#"{"has_answer": false}"#;

#[tokio::test]
async fn a_small_model_says_whether_the_answer_is_there_before_it_gives_one() {
    let files = files(&[("a.py", "retry_limit = 7\n")]);
    let translation = r#"{"question_in_english": "What is the retry limit?"}"#;
    let (run, sent) =
        asked(&files, "Wie viele Versuche?", &[NO, translation, YES, "Es sind 7."]).await;
    assert_eq!(run.answer(), Some("Es sind 7."));
    assert!(sent.contains("retry_limit = 7") && sent.ends_with("from the text above."), "{sent}");
    assert!(!sent.contains("has_answer") && !sent.contains("question_in_english"), "{sent}");
}

#[tokio::test]
async fn a_small_model_that_sees_no_answer_is_never_asked_for_one() {
    let translation = "```json\n{\"question_in_english\": \"Which heat?\"}\n```";
    let (run, _) =
        asked(&files(&[("a.py", "heat = 1\n")]), "Which heat?", &[NO, translation]).await;
    assert_eq!(run.answer(), Some("[not found] I could not find the answer in the project."));
}

#[tokio::test]
async fn a_small_model_can_call_the_hosts_own_tools() {
    let folder = tempfile::tempdir().unwrap();
    let script = ScriptedModel::new().call("clock", json!({})).text("It is noon.");
    let model = AnyModel::new(script.clone()).with_parameters(1 << 30);
    let clock = tool_fn("clock", "Tells the time.", async |_: Value| Ok("noon".into()));
    let agent = Answerer::new(&Workspace::open(&folder).unwrap()).equip(Loop::builder(model));
    let run = agent.tool(clock).build().unwrap().prompt("What time is it?").await.unwrap();
    assert_eq!(run.answer(), Some("It is noon."));
    assert!(script.requests().iter().all(|request| request.settings.output_schema.is_none()));
}

fn small_answerer(folder: &tempfile::TempDir, script: &ScriptedModel) -> LoopBuilder {
    std::fs::write(folder.path().join("a.py"), "heat = 450\n").unwrap();
    let model = AnyModel::new(script.clone()).with_parameters(1 << 30);
    Answerer::new(&Workspace::open(folder).unwrap()).equip(Loop::builder(model))
}

#[tokio::test]
async fn the_last_step_is_for_the_answer() {
    let (folder, script) = (tempfile::tempdir().unwrap(), ScriptedModel::new().text("It is 450."));
    let agent = small_answerer(&folder, &script).max_steps(1).build().unwrap();
    assert_eq!(agent.prompt("Which heat?").await.unwrap().answer(), Some("It is 450."));
    let request = &script.requests()[0];
    assert!(
        request.settings.output_schema.is_none() && request.instructions.contains("[not found]")
    );
}

#[tokio::test]
async fn a_typed_answer_without_support_is_sent_back() {
    #[derive(serde::Deserialize, JsonSchema)]
    struct Heat {
        degrees: u32,
    }
    let answer = |degrees: u32| json!({ "degrees": degrees });
    let script =
        ScriptedModel::new().call("final_answer", answer(99)).call("final_answer", answer(450));
    let folder = tempfile::tempdir().unwrap();
    let agent = small_answerer(&folder, &script).build().unwrap();
    let heat: Heat = agent.prompt_for("Which heat?").await.unwrap();
    assert_eq!(heat.degrees, 450);
}
