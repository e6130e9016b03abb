//! HumanEvalFix: a function with a bug, and a test that shows it.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use handloop::Value;
use handloop_agents::Coder;
use handloop_eval::{Case, Experiment, Grade};
use handloop_examples::workspace;
use handloop_shell::{Sandbox, Shell};
use serde::Deserialize;

use crate::{Agent, Flags, Limits, baseline::Baseline, read_lines};

const LIMITS: Limits = Limits { steps: 8, reply_tokens: 700, seconds: 360 };
/// The system's own, which the sandbox can read.
const PYTHON: &str = "/usr/bin/python3";

#[derive(Clone, Deserialize)]
struct Task {
    id: String,
    file: String,
    entry: String,
    buggy: String,
    reference: String,
    tests: Vec<Test>,
}

#[derive(Clone, Deserialize)]
struct Test {
    args: Vec<Value>,
    expect: Value,
    tolerance: Option<f64>,
}

/// Every other task is measured, and the rest are for tuning.
pub async fn experiment(flags: &Flags) -> anyhow::Result<Experiment> {
    let tasks: Vec<Task> = read_lines(&flags.tasks.join("humanevalfix.jsonl"))?;
    let (mut cases, mut commands) = (Vec::new(), BTreeMap::new());
    for task in tasks.into_iter().skip(flags.tuning.into()).step_by(2) {
        let is_sound = task.passes(&task.reference)? && !task.passes(&task.buggy)?;
        anyhow::ensure!(is_sound, "the test of {} cannot tell right from wrong", task.id);
        let folder = flags.out.join("repairs").join(task.id.replace('/', "-"));
        task.write(&folder, &task.buggy)?;
        let command = format!("{PYTHON} test_{}", task.file);
        let prompt = format!("`{command}` fails. Fix the bug in {}.", task.file);
        commands.insert(task.id.clone(), command);
        cases.push(Case::new(&task.id, prompt).with_corpus(folder).with_grader(move |_, root| {
            let source = fs::read_to_string(root.join(&task.file)).unwrap_or_default();
            match task.passes(&source) {
                Ok(true) => Grade::Success,
                Ok(false) => Grade::Failure,
                Err(_) => Grade::Error,
            }
        }));
    }

    let model = flags.model.load().await?;
    let mut experiment =
        flags.experiment(cases).measure("answered", |run, _| run.answer().is_some());
    if flags.agents.contains(&Agent::Handloop) {
        let builder = flags.builder(model.clone(), LIMITS);
        experiment = experiment.variant("handloop", move |trial| {
            let shell = Shell::sandboxed(trial.root(), Sandbox::new())?;
            let workspace = workspace(trial.root()).open()?;
            Ok(Coder::new(&workspace, shell)?.equip(builder())?.build()?)
        });
    }
    if flags.agents.contains(&Agent::Yoagent) {
        let baseline = Baseline::new(flags, model, LIMITS)?;
        experiment = experiment
            .variant("yoagent", move |trial| baseline.agent(trial, commands.get(trial.case())));
    }
    Ok(experiment)
}

impl Task {
    /// Runs the test in a fresh folder, where the model could not have touched it.
    fn passes(&self, source: &str) -> anyhow::Result<bool> {
        let folder = tempfile::tempdir()?;
        self.write(folder.path(), source)?;
        let mut test = Command::new("timeout");
        test.args(["10", PYTHON, &format!("test_{}", self.file)]).current_dir(&folder);
        Ok(test.output()?.stdout.ends_with(b"All tests passed.\n"))
    }

    fn write(&self, folder: &Path, source: &str) -> anyhow::Result<()> {
        let (module, entry) = (self.file.trim_end_matches(".py"), &self.entry);
        let mut script = format!("from {module} import {entry}\n\n");
        for Test { args, expect, tolerance } in &self.tests {
            let (arguments, expected) = (list(args), python(expect));
            let holds = match tolerance {
                Some(tolerance) if expect.is_number() => {
                    format!("abs(got - {expected}) <= {tolerance:e}")
                }
                _ => format!("got == {expected}"),
            };
            let call = format!("{entry}({arguments})");
            let message = Value::from(format!("{call} should be {expected}, but is "));
            script += &format!("got = {call}\nassert {holds}, {message} + repr(got)\n");
        }
        fs::create_dir_all(folder)?;
        fs::write(folder.join(&self.file), source)?;
        let script = script + "print(\"All tests passed.\")\n";
        Ok(fs::write(folder.join(format!("test_{}", self.file)), script)?)
    }
}

fn list(values: &[Value]) -> String {
    values.iter().map(python).collect::<Vec<_>>().join(", ")
}

/// A value as a literal of Python's.
fn python(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Array(items) => format!("[{}]", list(items)),
        Value::Object(tagged) => match (tagged.get("$tuple"), tagged.get("$dict")) {
            (Some(Value::Array(items)), _) if items.len() > 1 => format!("({})", list(items)),
            (Some(items), _) => format!("tuple({})", python(items)),
            (_, Some(pairs)) => format!("dict({})", python(pairs)),
            _ => value.to_string(),
        },
        Value::Number(_) | Value::String(_) => value.to_string(),
    }
}
