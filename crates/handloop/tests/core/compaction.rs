use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use handloop::{
    AnyModel, Compaction, Compactor, Deltas, ErrorKind, Loop, LoopBuilder, Message, Model,
    ModelError, ModelErrorKind, Record, Request, Response, Run, ToolCall, Usage, Value,
    async_trait, json, testing::ReplayModel, tool_fn,
};

use crate::support::*;

/// Enforces a window of 8,000 tokens of four bytes, and makes two calls a step.
#[derive(Default)]
struct Strict {
    steps: usize,
    result_bytes: usize,
    argument_bytes: usize,
    taken: AtomicUsize,
    refused: AtomicUsize,
    summaries: AtomicUsize,
}

#[async_trait]
impl Model for Strict {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        assert_sendable(request.messages());
        let size = |message: &Message| {
            message.text().len()
                + message
                    .calls()
                    .map(|call| call.arguments().len() + 40)
                    .chain(message.results().map(|result| result.text().len()))
                    .sum::<usize>()
        };
        let tokens = request.messages().iter().map(size).sum::<usize>() as u64 / 4 + 100;
        if tokens > 8000 {
            self.refused.fetch_add(1, SeqCst);
            return Err(ModelError::new(ModelErrorKind::ContextOverflow, "too long"));
        }
        if request.tools().is_empty() {
            self.summaries.fetch_add(1, SeqCst);
            return Ok(
                Response::text("<notes>The notes.</notes>").with_usage(Usage::new(tokens, 3))
            );
        }
        assert_eq!(
            (request.messages()[0].text().as_str(), request.instructions()),
            ("Go.", "Work.")
        );
        let step = self.taken.fetch_add(1, SeqCst);
        let arguments = json!({"step": step, "bytes": self.result_bytes, "pad": "x".repeat(self.argument_bytes)}).to_string();
        let response = match step < self.steps {
            true => Response::new([
                ToolCall::new("fill", &arguments),
                ToolCall::new("fill", &arguments),
            ]),
            false => Response::text("Done."),
        };
        Ok(response.with_usage(Usage::new(tokens, 20 + self.argument_bytes as u64 / 2)))
    }
}

fn strict(steps: usize, result_bytes: usize) -> Arc<Strict> {
    Arc::new(Strict { steps, result_bytes, ..Strict::default() })
}

fn filling(model: impl Model) -> LoopBuilder {
    let fill = tool_fn("fill", "Fills.", async |arguments: Value| {
        Ok("y".repeat(arguments["bytes"].as_u64().unwrap() as usize).into())
    });
    Loop::builder(model).instructions("Work.").tool(fill).max_steps(2000)
}

fn compactions(run: &Run) -> usize {
    run.records().iter().filter(|record| matches!(record, Record::Compacted(_))).count()
}

#[tokio::test]
async fn a_thousand_steps_fit_a_small_window_whether_or_not_it_is_known() {
    for (window, most_refused) in [(Some(8000), 0), (None, 2)] {
        let model = strict(1000, 500);
        let run = finish(filling(
            window.into_iter().fold(AnyModel::new(model.clone()), AnyModel::with_context_window),
        ))
        .await;
        assert_eq!(run.answer(), Some("Done."));
        assert!(model.refused.load(SeqCst) <= most_refused && model.summaries.load(SeqCst) > 0);
        assert!((20..125).contains(&compactions(&run)), "{}", compactions(&run));
        assert_eq!(results(&run).last().unwrap().text().len(), 500);

        let whole = run.records().iter().filter(
            |record| matches!(record, Record::Finished { result, .. } if result.text().len() == 500),
        );
        assert_eq!(whole.count(), 2000);
        let loaded = Run::from_records(run.records().to_vec()).unwrap();
        assert_eq!((loaded.messages(), loaded.usage()), (run.messages(), run.usage()));
        assert!(
            run.usage().input.unwrap()
                > run.replies().map(|reply| reply.usage().input.unwrap()).sum()
        );
    }
}

#[tokio::test]
async fn old_results_are_shortened_before_anything_is_summarised() {
    let model = strict(6, 3000);
    let run = finish(filling(AnyModel::new(model.clone()).with_context_window(8000))).await;
    assert_eq!((compactions(&run), model.summaries.load(SeqCst), results(&run).len()), (1, 0, 12));
    assert_mentions(results(&run)[0].text(), &["yyy", "Shortened"]);
}

#[tokio::test]
async fn one_oversized_step_is_handled() {
    for model in [
        strict(3, 1 << 20),
        Arc::new(Strict { steps: 3, argument_bytes: 50_000, ..Strict::default() }),
    ] {
        assert_eq!(finish(filling(model)).await.answer(), Some("Done."));
    }
}

#[tokio::test]
async fn an_overflow_that_cannot_be_mended_is_the_models_error() {
    for (builder, prompt) in [
        (filling(strict(9, 9000)).without_compaction(), "Go.".into()),
        (filling(strict(0, 0)), "x".repeat(99_000)),
    ] {
        let error = builder.build().unwrap().prompt(prompt).await.unwrap_err();
        assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::ContextOverflow);
    }
}

#[tokio::test]
async fn a_strategy_of_ones_own_is_used_and_cannot_split_a_pair() {
    struct KeepLast(usize);
    #[async_trait]
    impl Compactor for KeepLast {
        async fn compact(&self, job: &mut Compaction<'_>) -> Result<Vec<Message>, ModelError> {
            Ok([&job.messages()[..1], &job.messages()[job.messages().len() - self.0..]].concat())
        }
    }
    let model = strict(30, 2000);
    assert!(
        compactions(&finish(filling(model.clone()).compactor(KeepLast(2))).await) > 0
            && model.summaries.load(SeqCst) == 0
    );
    let splitting = filling(strict(30, 2000)).compactor(KeepLast(1)).build().unwrap();
    assert_eq!(splitting.prompt("Go.").await.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn a_compacted_run_replays() {
    let recorded = finish(filling(strict(120, 500))).await;
    assert_eq!(finish(filling(ReplayModel::new(&recorded))).await.messages(), recorded.messages());
}

/// Refuses a long request, and otherwise says what it is given to say. Its summaries are empty.
struct Picky;

#[async_trait]
impl Model for Picky {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        match request.messages().iter().map(|message| message.text().len()).sum() {
            24_000_usize.. => Err(ModelError::new(ModelErrorKind::ContextOverflow, "too long")),
            _ => Ok(Response::text(if request.tools().is_empty() { "" } else { "Done." })),
        }
    }
}

#[tokio::test]
async fn a_prompt_that_was_too_large_does_not_spoil_the_turns_after_it() {
    let agent = filling(AnyModel::new(Picky).with_context_window(8000)).build().unwrap();
    for mut run in [Run::default(), agent.prompt("Hi.").await.unwrap()] {
        run.push("x".repeat(50_000));
        agent.run(&mut run).await.unwrap_err();
        run.push("Never mind.");
        assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));
    }
}

#[tokio::test]
async fn an_imported_task_stays_and_an_empty_summary_still_keeps_something() {
    let work = (0..30).map(|n| Message::assistant(format!("Part {n}. {}", "z".repeat(900))));
    let start =
        [Message::user("Hi."), Message::assistant("Hello."), Message::user("The real task.")];
    let mut run = Run::from_messages(start.into_iter().chain(work)).unwrap();
    filling(AnyModel::new(Picky).with_context_window(8000))
        .build()
        .unwrap()
        .run(&mut run)
        .await
        .unwrap();
    assert_mentions(&run.messages()[1].text(), &["Part 0."]);
    assert_eq!(run.messages()[2].text(), "The real task.");
}
