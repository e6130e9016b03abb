//! Does the same model finish more tasks with handloop? `cargo bench --bench claim -- --help`.

mod baseline;
mod tasks;

use std::path::PathBuf;

use clap::Parser;
use handloop::{Loop, Settings};
use handloop_eval::{Experiment, Trial};
use handloop_fs::Workspace;
use handloop_local::LocalModel;

const INSTRUCTIONS: &str = "You work on the files of a project. Use the functions to look at them \
    before you answer, and to make any change that is asked for.";
const MAX_STEPS: u32 = 6;
/// Enough for any task here. Without a limit, a reply that repeats itself takes minutes.
const MAX_OUTPUT_TOKENS: u64 = 160;

#[derive(Parser)]
struct Flags {
    /// Where the trials are kept. An experiment that was stopped goes on from there
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/claim"))]
    out: PathBuf,
    /// Other tasks, with their projects in a folder `projects` beside the file
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/claim/tasks.toml"))]
    tasks: PathBuf,
    /// Leave out the held-out tasks, as you must while you change the tools
    #[arg(long)]
    tuning: bool,
    /// Run only this agent
    #[arg(long, value_parser = ["handloop", "plain"])]
    only: Option<String>,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    let mut experiment = Experiment::new("handloop against a plain loop", &flags.out)
        .cases(tasks::load(&flags.tasks, !flags.tuning)?)
        .runs(1)
        .on_progress(|progress| eprintln!("{progress}"));
    let model = LocalModel::builder().load().await?;

    for name in ["handloop", "plain"] {
        let model = model.clone();
        let agent = move |trial: &Trial| {
            let settings =
                Settings::new().with_seed(trial.seed()).with_max_output_tokens(MAX_OUTPUT_TOKENS);
            let builder = Loop::builder(model.clone()).instructions(INSTRUCTIONS);
            let builder = builder.settings(settings).max_steps(MAX_STEPS);
            let workspace = Workspace::open(trial.root())?;
            let tools = [workspace.reading_tools(), workspace.writing_tools()].concat();
            Ok(match name {
                "plain" => baseline::plain(builder, &tools, trial.root()).build()?,
                _ => builder.tools(tools).build()?,
            })
        };
        if flags.only.as_deref().is_none_or(|only| only == name) {
            experiment = experiment.variant(name, agent);
        }
    }
    println!("{}", experiment.run().await?);
    Ok(())
}
