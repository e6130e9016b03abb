//! A panic in the host's code is an error, and the run stays whole.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use handloop::{
    Answer, Compaction, Compactor, Deltas, ErrorKind, Loop, LoopBuilder, Message, Model,
    ModelError, Permission, Request, Response, Run, Status, Verdict, async_trait, tool_fn,
};

use crate::support::*;

/// Panics the first time that it is touched.
#[derive(Clone, Default)]
struct Trap(Arc<AtomicBool>);

impl Trap {
    fn then<T>(&self, value: T) -> T {
        assert!(self.0.swap(true, SeqCst), "the trap sprang");
        value
    }
}

#[async_trait]
impl Model for Trap {
    async fn respond(&self, _: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        self.then(Ok(Response::text("Done.")))
    }
}

#[async_trait]
impl Compactor for Trap {
    async fn compact(&self, job: &mut Compaction<'_>) -> Result<Vec<Message>, ModelError> {
        self.then(Ok(job.messages().to_vec()))
    }
}

#[tokio::test]
async fn a_panic_in_any_hook_is_an_error_and_the_run_goes_on_afterwards() {
    let places: [fn(LoopBuilder, Trap) -> LoopBuilder; 7] = [
        |builder, trap| builder.prepare_step(move |_| trap.then(())),
        |builder, trap| builder.before_tool(move |_| trap.then(Permission::Allow)),
        |builder, trap| builder.stop_when(move |_| trap.then(false)),
        |builder, trap| builder.first_look(move |_| trap.then(Vec::new())),
        |builder, trap| builder.check(move |_: &Answer<'_>| trap.then(Verdict::Accept)),
        |builder, trap| builder.compactor(trap),
        |builder, trap| builder.prepare_step(move |step| step.set_model(trap.clone())),
    ];
    for (number, place) in places.into_iter().enumerate() {
        let model = handloop::AnyModel::new(ByStep(vec![calls(&["echo"])]));
        let builder = Loop::builder(model.with_context_window(1000)).tool(echo());
        let agent = place(builder, Trap::default()).build().unwrap();
        let mut run = Run::new("Go. ".repeat(900));
        let mut events = run.events();

        let error = agent.run(&mut run).await.unwrap_err();

        assert_eq!(error.kind(), ErrorKind::Panic, "{number}");
        assert_mentions(&error.to_string(), &["the trap sprang"]);
        while events.next().await.is_some() {}
        assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."), "{number}");
        assert_sendable(run.messages());
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_panics_when_its_timeout_drops_it_has_only_failed() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("dropped");
        }
    }
    let slow = tool_fn("slow", "Waits.", async |()| {
        let _bomb = Bomb;
        std::future::pending().await
    });
    let builder = Loop::builder(ByStep(vec![calls(&["slow", "echo"])])).tools([slow, echo()]);
    let run = finish(builder.tool_timeout(Duration::from_secs(1))).await;
    assert_eq!((statuses(&run), run.answer()), (vec![Status::Failed, Status::Ok], Some("Done.")));
}
