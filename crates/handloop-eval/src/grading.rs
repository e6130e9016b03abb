//! From a finished run to its grade.

use std::{collections::BTreeMap, path::Path};

use handloop::{FinishedCall, Record, Run, Status, Turn, Value};

use crate::{case::Case, grade::Grade, row::Row, text::Folded};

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
                row.tools.extend(names.get(&**call).map(|&name| name.into()))
            }
            Record::Finished { result, .. } => {
                row.failed_calls += u64::from(result.status() == Status::Failed);
            }
            _ => {}
        }
    }

    let calls = run.turns().iter().flat_map(Turn::calls);
    let results: Vec<_> = calls.map(|finished| Folded::new(&without_echoes(finished))).collect();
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
    let mut grades = vec![row.grade, by_facts];
    if case.failed_call_is_partial && row.failed_calls > 0 {
        grades.push(Grade::Partial);
    }
    if let Some(grader) = &case.grader {
        grades.push(grader(run, root));
    }
    // The worst counts.
    row.grade = grades.into_iter().max_by_key(|grade| *grade as u8).unwrap_or(by_facts);
}

/// A result without its own arguments in backticks. "No line matches `x`" is no source for x.
fn without_echoes(finished: &FinishedCall) -> String {
    let mut text = finished.result().text().to_owned();
    if let Ok(Value::Object(arguments)) = finished.call().arguments().parse() {
        for written in arguments.values().filter_map(Value::as_str) {
            text = text.replace(&format!("`{written}`"), "");
        }
    }
    text
}

/// The provider's count, or else the loop's estimate.
fn tokens(record: &Record) -> u64 {
    match record {
        Record::Replied(reply) => reply.usage().total().unwrap_or(reply.context_tokens()),
        Record::Compacted(compacted) => compacted.usage().total().unwrap_or(0),
        Record::Chose { usage, .. } | Record::Spent { usage, .. } => usage.total().unwrap_or(0),
        Record::Nested { record, .. } => tokens(record),
        _ => 0,
    }
}
