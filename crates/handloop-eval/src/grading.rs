//! From a finished run to its grade.

use std::{collections::BTreeMap, fmt, path::Path};

use handloop::{Record, Run, Status, ToolResult, Value};

use crate::{Case, Row, text::Folded};

/// How a trial went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Grade {
    /// It did all that the case expects.
    Success,
    /// It did some of that.
    Partial,
    /// It did none of it.
    Failure,
    /// The provider failed, which says nothing about the variant. Such trials are counted apart.
    Error,
}

impl Grade {
    /// Best first.
    pub(crate) const ALL: [Self; 4] = [Self::Success, Self::Partial, Self::Failure, Self::Error];

    /// Its word in `runs.tsv`.
    pub(crate) fn word(self) -> &'static str {
        ["success", "partial", "failure", "error"][self as usize]
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

/// Fills in what can be read from the run. Its first `inherited` records were the case's.
pub(crate) fn assess(row: &mut Row, case: &Case, run: &Run, inherited: usize, root: &Path) {
    let mut names = BTreeMap::new();
    for record in &run.records()[inherited..] {
        row.tokens += tokens(record);
        match record {
            Record::Replied(reply) => {
                names.extend(reply.message().calls().map(|call| (call.id(), call.name())));
                row.steps += 1;
            }
            Record::Started { call, .. } => {
                row.tools.extend(names.get(&**call).map(|&it| it.into()))
            }
            Record::Finished { result, .. } => {
                row.failed_calls += u64::from(result.status() == Status::Failed);
            }
            _ => {}
        }
    }

    // From the records, since compaction takes results out of the messages.
    let results = run.records().iter().flat_map(|record| match record {
        Record::Finished { result, .. } => vec![result],
        Record::Imported { messages, .. } => messages.iter().flat_map(|it| it.results()).collect(),
        _ => Vec::new(),
    });
    let results: Vec<_> = results.map(|result| Folded::new(&without_echoes(result, run))).collect();
    let answer = Folded::new(run.answer().unwrap_or_default());
    for fact in &case.facts {
        let list = match (answer.has(fact), results.iter().any(|result| result.has(fact))) {
            (true, true) => &mut row.found,
            (true, false) => &mut row.guessed,
            (false, true) => &mut row.overlooked,
            (false, false) => &mut row.missed,
        };
        list.push(fact.clone());
    }

    let by_facts = match row.found.len() + row.guessed.len() {
        stated if stated == case.facts.len() => Grade::Success,
        0 => Grade::Failure,
        _ => Grade::Partial,
    };
    let by_calls = (case.failed_call_is_partial && row.failed_calls > 0).then_some(Grade::Partial);
    let by_grader = case.grader.as_ref().map(|grader| grader(run, root));
    let grades = [Some(row.grade), Some(by_facts), by_calls, by_grader].into_iter().flatten();
    row.grade = grades.max_by_key(|grade| *grade as u8).unwrap_or(by_facts);
}

/// A result without its own arguments in backticks. "No line matches `x`" is no source for x.
fn without_echoes(result: &ToolResult, run: &Run) -> String {
    let mut calls = run.replies().flat_map(|reply| reply.message().calls());
    let arguments = calls.find(|call| call.id() == result.call_id()).map(|it| it.arguments());
    let arguments: Value = arguments.and_then(|it| it.parse().ok()).unwrap_or_default();
    let written = arguments.as_object().into_iter().flatten().filter_map(|(_, it)| it.as_str());
    written.fold(result.text().into(), |text: String, it| text.replace(&format!("`{it}`"), ""))
}

/// The provider's count, or else the loop's estimate.
fn tokens(record: &Record) -> u64 {
    match record {
        Record::Replied(reply) => reply.usage().total().unwrap_or(reply.context_tokens()),
        Record::Compacted(compacted) => compacted.usage().total().unwrap_or(0),
        Record::Nested { record, .. } => tokens(record),
        _ => 0,
    }
}
