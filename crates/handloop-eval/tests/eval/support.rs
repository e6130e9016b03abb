use std::{error::Error, path::Path, process::Command};

use handloop::{Loop, testing::ScriptedModel};
use handloop_eval::{Case, Experiment, Trial};

pub type Made = Result<Loop, Box<dyn Error + Send + Sync>>;

pub fn answering(answer: &str) -> Made {
    Ok(Loop::builder(ScriptedModel::new().text(answer)).build()?)
}

/// A variant that is right in its first `runs` runs.
pub fn right_for(runs: u64) -> impl Fn(&Trial) -> Made {
    move |trial| answering(if trial.seed() <= runs { "It is 7421." } else { "No idea." })
}

pub fn port() -> Case {
    Case::new("port", "Which port?").with_facts(["7421"])
}

/// `good` is always right, and `bad` never.
pub fn pair(out: &Path) -> Experiment {
    let experiment = Experiment::new("test", out).case(port());
    experiment.variant("good", right_for(u64::MAX)).variant("bad", right_for(0))
}

pub fn table(out: &Path) -> String {
    std::fs::read_to_string(out.join("runs.tsv")).unwrap()
}

/// Runs a script of this crate's with the Python that `.ci/full eval` sets up.
pub fn python(script: &str, argument: &Path) {
    let python = std::env::var("HANDLOOP_EVAL_PYTHON").expect("HANDLOOP_EVAL_PYTHON is set");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(script);
    assert!(Command::new(python).arg(script).arg(argument).status().unwrap().success());
}
