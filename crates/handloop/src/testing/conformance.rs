use serde_json::json;

use super::scripted::ScriptedModel;
use crate::{
    driver::Loop,
    journal::{Append, Journal, JournalErrorKind},
    run::Run,
    tool::{ToolOutput, tool_fn},
};

/// Checks that a store keeps the promises of [`Journal`].
///
/// `open` must give a handle to the journal with that name, empty the first time. No two handles
/// to one journal are alive at once.
///
/// # Panics
/// If a promise is broken, saying which.
pub async fn check_journal<J: Journal>(open: impl AsyncFn(&str) -> J) {
    let run = sample().await;
    let records = run.records();
    let batch = |writer, from: usize, to: usize| {
        Append::new(run.id(), writer, from as u64, &records[from..to])
    };
    let read = async |journal: &J, from| journal.read(from).await.expect("a read must succeed");

    let journal = open("first").await;
    assert_eq!(read(&journal, 0).await, [], "a new journal must be empty");
    journal.append(batch("a", 0, 2)).await.expect("an append at the end must succeed");
    journal
        .append(batch("a", 0, 2))
        .await
        .expect("a writer must be able to repeat its latest append");
    for (wrong, rule) in [
        (batch("b", 0, 2), "another writer's append of the same records must conflict"),
        (batch("a", 1, 3), "an append that overlaps must conflict"),
        (batch("a", 3, 4), "an append that leaves a gap must conflict"),
    ] {
        assert!(
            journal
                .append(wrong)
                .await
                .is_err_and(|error| error.kind() == JournalErrorKind::Conflict),
            "{rule}"
        );
    }
    assert_eq!(
        read(&journal, 0).await,
        records[..2],
        "a repeated or refused append must store nothing"
    );

    let (a, b) =
        futures::future::join(journal.append(batch("a", 2, 3)), journal.append(batch("b", 2, 3)))
            .await;
    assert!(a.is_ok() != b.is_ok(), "of two writers at one position, exactly one must succeed");
    let overtaken = journal.append(batch("a", 0, 2)).await;
    let rule = "an append that is no longer the latest must conflict, even from its own writer";
    assert!(overtaken.is_err_and(|error| error.kind() == JournalErrorKind::Conflict), "{rule}");
    drop(journal);
    assert_eq!(read(&open("second").await, 0).await, [], "journals must be separate");

    let journal = open("first").await;
    journal.append(batch("c", 3, records.len())).await.expect("a new writer must be able to go on");
    assert_eq!(
        read(&journal, 0).await,
        records,
        "records must come back whole, whatever their text"
    );
    assert_eq!(read(&journal, 3).await, records[3..], "a read must begin at its position");
    assert_eq!(read(&journal, 999).await, [], "a read past the end must be empty");
}

/// A run with the text and numbers that stores get wrong.
async fn sample() -> Run {
    let awkward = "nul \0, quotes '\"\\, \r\n, \u{2028}, \u{feff} and 😀";
    let output = ToolOutput::text(awkward)
        .with_data(json!({awkward: [u64::MAX, -1, 0.5, "x".repeat(1 << 20)]}));
    let tool = tool_fn("tool", "A tool.", move |()| std::future::ready(Ok(output.clone())));
    let agent =
        Loop::builder(ScriptedModel::new().call("tool", "{}").text(awkward)).tool(tool).build();
    agent.expect("the sample loop is valid").prompt(awkward).await.expect("the sample runs")
}
