//! How often a line that has the answer is among the first five passages for a question.

use std::time::{Duration, Instant};

use handloop::{CallContext, json};
use handloop_fs::Workspace;

use crate::{Flags, questions};

/// What a result gets in the embedded model's window, and with a hosted model.
const BUDGETS: [usize; 2] = [4 << 10, 32 << 10];
const PASSAGES: usize = 5;

pub async fn measure(flags: &Flags) -> anyhow::Result<()> {
    let packages = questions::packages(flags)?;
    let sets = ["tuning", "recall", "held_out"];
    for set in &sets[..if flags.tuning { 2 } else { 3 }] {
        let questions = questions::load(set)?;
        for budget in BUDGETS {
            let (mut missed, mut slowest) = (Vec::new(), Duration::ZERO);
            for question in &questions {
                let tool = Workspace::open(packages.join(&question.package))?.find_passages();
                let context = CallContext::new().with_output_budget(budget);
                let started = Instant::now();
                let output = tool.call_with(json!({"query": question.prompt}), context).await;
                slowest = slowest.max(started.elapsed());
                let output = output.map_err(|error| anyhow::anyhow!("{error}"))?;
                if !places(output.as_text()).any(|place| question.places.contains(&place)) {
                    missed.push(format!("{}/{}", question.package, question.name));
                }
            }
            let (found, all) = (questions.len() - missed.len(), questions.len());
            println!(
                "{set}, {budget} bytes: {found} of {all}; slowest {slowest:.0?}; missed {missed:?}"
            );
        }
    }
    Ok(())
}

/// Each line of the first passages, as `path:number`.
fn places(output: &str) -> impl Iterator<Item = String> {
    output.split("\n\n").take(PASSAGES).flat_map(|passage| {
        let path = passage.lines().next().unwrap_or_default();
        let numbers = passage.lines().filter_map(|line| Some(line.split_once(':')?.0));
        numbers.map(move |number| format!("{path}:{number}"))
    })
}
