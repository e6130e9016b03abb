//! One variant on one case, once.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use handloop::{ErrorKind, FileJournal, Loop, ModelErrorKind, Outcome, Run, json};
use tempfile::TempDir;

use crate::{
    blocking::blocking,
    case::{Case, Judge},
    corpus::{Corpus, Fingerprint},
    error::{BoxError, Error},
    grade::Grade,
    grading, private,
    row::Row,
};

const ANSWER_CHARACTERS: usize = 2000;

/// What a variant is given to make its agent for one trial.
#[derive(Clone, Debug)]
pub struct Trial {
    folder: Arc<TempDir>,
    case: String,
    run: u32,
}

impl Trial {
    /// The trial's own copy of the corpus, to point tools at. Without a corpus it is an empty
    /// folder. It is deleted once the trial is graded.
    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// The case's name.
    pub fn case(&self) -> &str {
        &self.case
    }

    /// A seed for sampling, which differs from run to run and is the same for every variant.
    pub fn seed(&self) -> u64 {
        self.run.into()
    }
}

type Make = dyn Fn(Trial) -> BoxFuture<'static, Result<Loop, BoxError>> + Send + Sync;

pub(crate) struct Variant {
    pub(crate) name: String,
    pub(crate) make: Box<Make>,
}

/// A trial that has yet to run.
pub(crate) struct Plan<'a> {
    pub(crate) variant: &'a Variant,
    pub(crate) case: &'a Case,
    pub(crate) corpus: Option<Corpus>,
    pub(crate) run: u32,
}

/// A trial with its files and its agent.
pub(crate) struct Ready {
    pub(crate) agent: Loop,
    pub(crate) row: Row,
    trial: Trial,
    case: Case,
}

impl Plan<'_> {
    pub(crate) async fn prepare(&self) -> Result<Ready, Error> {
        let Self { variant, case, run, .. } = *self;
        let corpus = self.corpus.clone();
        let (folder, fingerprint) = blocking(move || {
            let folder = private::temporary_folder()
                .map_err(|why| Error::file(&std::env::temp_dir(), why))?;
            let fingerprint = corpus.map(|corpus| corpus.copy_to(folder.path())).transpose()?;
            Ok((folder, fingerprint.unwrap_or_default()))
        })
        .await?;
        let trial = Trial { folder: folder.into(), case: case.name.clone(), run };
        let agent = (variant.make)(trial.clone()).await.map_err(|why| {
            Error::config(format!("the variant {:?} could not be made: {why}", variant.name))
        })?;

        let mut row = Row::new(&variant.name, &case.name, run);
        row.journal = journal_name(&row);
        (row.corpus, row.setup) = (fingerprint, setup(&agent, case, trial.root())?);
        Ok(Ready { agent, row, trial, case: case.clone() })
    }
}

impl Ready {
    pub(crate) async fn run(
        self,
        out: &Path,
        measures: Vec<(String, Measure)>,
    ) -> Result<Row, Error> {
        let Self { agent, mut row, trial, case } = self;
        let mut run = case.start()?;
        let inherited = run.records().len();
        keep(&mut run, out.join(&row.journal)).await?;

        let started = Instant::now();
        let mut result = agent.run(&mut run).await;
        while let (Ok(_), Some(next)) = (&result, case.next_prompt.clone()) {
            let trial = trial.clone();
            let ask = move || Ok((next(&mut run, trial.root()), run));
            let prompt;
            (prompt, run) = blocking(ask).await?;
            let Some(prompt) = prompt else { break };
            run.push(prompt);
            result = agent.run(&mut run).await;
        }
        row.duration = Duration::from_millis(started.elapsed().as_millis() as u64);
        (row.grade, row.ending) = ending(result, &row.variant)?;
        row.answer = run.answer().unwrap_or_default().chars().take(ANSWER_CHARACTERS).collect();
        drop(agent);

        blocking(move || {
            grading::assess(&mut row, &case, &run, inherited, trial.root());
            for (name, measure) in measures {
                let is_met = match measure {
                    Measure::Reached(tool) => row.tools.contains(&tool),
                    Measure::Custom(judge) => judge(&run, trial.root()),
                };
                row.measures.insert(name, is_met);
            }
            Ok(row)
        })
        .await
    }
}

#[derive(Clone)]
pub(crate) enum Measure {
    Reached(String),
    Custom(Judge<bool>),
}

/// A journal that is there already is of a trial that never finished, whose files are gone.
async fn keep(run: &mut Run, path: PathBuf) -> Result<(), Error> {
    let stale = path.clone();
    // If it cannot be removed, opening it says why.
    blocking(move || Ok(std::fs::remove_file(stale).ok())).await?;
    let journal = FileJournal::open(&path).await.map_err(|why| Error::file(&path, why))?;
    // A case's prompts are the experimenter's own.
    run.skip_screening();
    run.keep_in(journal).await.map_err(|why| Error::file(&path, why))
}

/// The best grade that the ending allows, and the ending in words.
fn ending(
    result: Result<Outcome, handloop::Error>,
    variant: &str,
) -> Result<(Grade, String), Error> {
    let error = match result {
        Ok(outcome) => return Ok((Grade::Success, outcome.stop().to_string())),
        Err(error) => error,
    };
    let grade = match (error.kind(), error.model_error().map(|cause| cause.kind())) {
        // The variant filled the window, or its code broke: that is no bad luck.
        (ErrorKind::Tool | ErrorKind::Panic, _) | (_, Some(ModelErrorKind::ContextOverflow)) => {
            Grade::Failure
        }
        (ErrorKind::Model, _) => Grade::Error,
        (ErrorKind::Journal, _) => {
            return Err(Error::new(crate::error::ErrorKind::File, error.to_string()));
        }
        _ => return Err(Error::config(format!("the variant {variant:?} cannot run: {error}"))),
    };
    Ok((grade, error.to_string()))
}

/// Readable, legal on any file system, and different for names that differ in any way.
fn journal_name(row: &Row) -> String {
    let plain = |name: &str| -> String {
        name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
    };
    let mut both = Fingerprint::default();
    both.add(&row.variant);
    both.add(&row.case);
    let (variant, case, both) = (plain(&row.variant), plain(&row.case), both.finish());
    format!("journals/{variant}-{case}-{}-{}.jsonl", row.run, &both[..6])
}

/// A fingerprint of what makes trials comparable, as far as it can be seen from outside.
fn setup(agent: &Loop, case: &Case, root: &Path) -> Result<String, Error> {
    let (mut fingerprint, root) = (Fingerprint::default(), root.file_name().unwrap_or_default());
    let mut add = |text: &str| fingerprint.add(text.replace(&*root.to_string_lossy(), ""));
    let (model, settings) = (agent.model_info(), agent.settings());
    add(model.provider());
    add(model.name());
    add(agent.instructions());
    let counts = [settings.seed, settings.max_output_tokens, model.context_window()];
    add(&json!([counts, settings.temperature, settings.top_p]).to_string());
    for tool in agent.tools() {
        add(tool.name());
        add(tool.description());
        add(tool.schema_text());
    }
    for message in case.start()?.messages() {
        add(&message.text());
        for call in message.calls() {
            add(call.arguments());
        }
        for result in message.results() {
            add(result.text());
        }
    }
    for fact in &case.facts {
        add(fact);
    }
    add(if case.failed_call_is_partial { "capped" } else { "" });
    Ok(fingerprint.finish())
}
