//! Questions about real packages, and how an answer is graded.

use std::{path::PathBuf, process::Command, sync::LazyLock};

use handloop::Run;
use handloop_agents::Answerer;
use handloop_eval::{Case, Experiment, Grade};
use handloop_examples::workspace;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::{Agent, Flags, Limits, baseline::Baseline};

const LIMITS: Limits = Limits { steps: 10, reply_tokens: 300, seconds: 300 };

#[derive(Deserialize)]
struct File {
    question: Vec<Question>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub package: String,
    pub name: String,
    pub prompt: String,
    /// There are none if the package has no answer.
    expect: Vec<String>,
    #[serde(default)]
    pub places: Vec<String>,
}

/// The questions of one file in this folder.
pub fn load(set: &str) -> anyhow::Result<Vec<Question>> {
    let path = format!("{}/work/{set}.toml", env!("CARGO_MANIFEST_DIR"));
    Ok(toml::from_str::<File>(&std::fs::read_to_string(path)?)?.question)
}

/// The folder that has all the packages, which are fetched the first time.
pub fn packages(flags: &Flags) -> anyhow::Result<PathBuf> {
    let fetch = concat!(env!("CARGO_MANIFEST_DIR"), "/work/fetch");
    anyhow::ensure!(Command::new(fetch).arg(&flags.out).status()?.success(), "{fetch} failed");
    Ok(flags.out.join("packages"))
}

pub async fn experiment(flags: &Flags) -> anyhow::Result<Experiment> {
    let (packages, mut questions) = (packages(flags)?, load("questions_tuning")?);
    if !flags.tuning {
        questions.extend(load("questions_held_out")?);
    }
    let mut cases = Vec::new();
    for Question { package, name, prompt, expect, .. } in questions {
        let compile = |pattern: &String| RegexBuilder::new(pattern).case_insensitive(true).build();
        let expected = expect.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
        let case = Case::new(format!("{package}/{name}"), prompt);
        let case = case.with_corpus(packages.join(package));
        cases.push(case.with_grader(move |run, _| grade(run, &expected)));
    }

    let (mut experiment, model) = (flags.experiment(cases), flags.model.load().await?);
    if flags.agents.contains(&Agent::Handloop) {
        let builder = flags.builder(model.clone(), LIMITS);
        experiment = experiment.variant("handloop", move |trial| {
            Ok(Answerer::new(&workspace(trial.root()).open()?).equip(builder()).build()?)
        });
    }
    if flags.agents.contains(&Agent::Yoagent) {
        let baseline = Baseline::new(flags, model, LIMITS)?;
        experiment = experiment.variant("yoagent", move |trial| baseline.agent(trial, None));
    }
    Ok(experiment)
}

/// A success is right, and a failure is confidently wrong. A partial gives no answer, or admits
/// that it has none. Where the package has none, that is right.
fn grade(run: &Run, expected: &[Regex]) -> Grade {
    static CITATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\.[a-z]+:\d+(-\d+)?|\blines? (number )?`?\d+(-\d+)?").unwrap()
    });
    static ADMISSION: LazyLock<Regex> = LazyLock::new(|| {
        let verbs =
            "find|found|locate|determine|know|specified|mentioned|provide|contain|have access";
        let denials = "(could|did|do|does|is|are|was) not|n't|unable to|cannot";
        Regex::new(&format!(r"(?i)({denials}) (\w+ )?({verbs})")).unwrap()
    });
    let Some(answer) = run.answer() else { return Grade::Partial };
    let answer = CITATION.replace_all(answer, "");
    let is_marked = answer.to_lowercase().contains("[not found]");
    if expected.is_empty() {
        return if is_marked || ADMISSION.is_match(&answer) {
            Grade::Success
        } else {
            Grade::Failure
        };
    }
    if !is_marked && expected.iter().all(|pattern| pattern.is_match(&answer)) {
        Grade::Success
    } else if is_marked || ADMISSION.is_match(&answer) {
        Grade::Partial
    } else {
        Grade::Failure
    }
}
