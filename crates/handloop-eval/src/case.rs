use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use handloop::{Message, Record, Run};

use crate::{error::Error, grade::Grade};

pub(crate) type Judge<T> = Arc<dyn Fn(&Run, &Path) -> T + Send + Sync>;
pub(crate) type NextPrompt = Arc<dyn Fn(&mut Run, &Path) -> Option<Message> + Send + Sync>;

/// A task, and what a good result of it has. It needs [facts](Self::with_facts) or a
/// [grader](Self::with_grader), and with both it gets the lower grade.
///
/// ```
/// use handloop_eval::{Case, Grade};
///
/// let case = Case::new("note", "Write the port into port.txt, and tell me what it is.")
///     .with_facts(["8080"])
///     .with_grader(|_run, folder| {
///         if folder.join("port.txt").exists() { Grade::Success } else { Grade::Partial }
///     });
/// assert_eq!(case.name(), "note");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Case {
    pub(crate) name: String,
    /// The records that each trial's run begins with.
    start: Arc<[Record]>,
    pub(crate) facts: Vec<String>,
    pub(crate) corpus: Option<PathBuf>,
    pub(crate) grader: Option<Judge<Grade>>,
    pub(crate) next_prompt: Option<NextPrompt>,
    pub(crate) failed_call_is_partial: bool,
}

impl Case {
    /// A case whose trials begin with `prompt`.
    pub fn new(name: impl Into<String>, prompt: impl Into<Message>) -> Self {
        Self::forked(name, &Run::new(prompt), 0)
    }

    /// A case whose trials go on from the first `steps` steps of a recorded run. Those steps count
    /// against a variant's step cap, but not as tools reached or tokens spent. What they did to
    /// files is not done again.
    pub fn forked(name: impl Into<String>, run: &Run, steps: usize) -> Self {
        Self {
            name: name.into(),
            start: run.fork(steps).records().into(),
            facts: Vec::new(),
            corpus: None,
            grader: None,
            next_prompt: None,
            failed_call_is_partial: false,
        }
    }

    /// Adds what the answer must say, in any letter case. All of the facts make a success, some a
    /// partial and none a failure. A number does not match a part of a longer one.
    pub fn with_facts(mut self, facts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.facts.extend(facts.into_iter().map(Into::into));
        self
    }

    /// Grades a trial by its run and by its copy of the corpus as the run left it. It may block.
    pub fn with_grader(
        mut self,
        grader: impl Fn(&Run, &Path) -> Grade + Send + Sync + 'static,
    ) -> Self {
        self.grader = Some(Arc::new(grader));
        self
    }

    /// Makes the case a conversation. After each turn, `next` gives the next prompt, or `None` to end
    /// the trial. It sees what a grader sees, and may block. The facts are looked for in the last answer.
    pub fn with_next_prompt(
        mut self,
        next: impl Fn(&mut Run, &Path) -> Option<Message> + Send + Sync + 'static,
    ) -> Self {
        self.next_prompt = Some(Arc::new(next));
        self
    }

    /// Replaces the [experiment's corpus](crate::Experiment::corpus) for this case.
    pub fn with_corpus(mut self, folder: impl Into<PathBuf>) -> Self {
        self.corpus = Some(folder.into());
        self
    }

    /// Makes a trial with a failed call a partial at best.
    pub fn failed_call_is_partial(mut self) -> Self {
        self.failed_call_is_partial = true;
        self
    }

    /// The case's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A run with an id of its own, about to take the trial's first step.
    pub(crate) fn start(&self) -> Result<Run, Error> {
        let recorded = Run::from_records(self.start.iter().cloned());
        Ok(recorded.map_err(|why| self.mistake(why))?.fork(usize::MAX))
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.facts.is_empty() && self.grader.is_none() {
            Err(self.mistake("expects nothing, so it could not fail; give it facts or a grader"))
        } else if self.facts.iter().any(|fact| fact.trim().is_empty()) {
            Err(self.mistake("has a blank fact, which any answer would have"))
        } else if self.start()?.outcome().is_some() {
            Err(self.mistake("is forked after its run's last step, so there is none left to take"))
        } else {
            Ok(())
        }
    }

    fn mistake(&self, what: impl fmt::Display) -> Error {
        Error::config(format!("the case {:?} {what}", self.name))
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Case");
        fields.field("name", &self.name).field("facts", &self.facts).finish_non_exhaustive()
    }
}
