use std::{
    error::Error as _,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use handloop::{
    AfterTool, Answer, AnyTool, BeforeTool, Budget, ErrorKind, Halt, Hooks, Loop, LoopBuilder,
    Outgoing, Permission, Prompt, Run, Status, Step, Stop, ToolCall, Usage, Verdict, async_trait,
    json, testing::ScriptedModel,
};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Prompt,
    Tools,
    Look,
    Step,
    Request,
    Response,
    Before,
    After,
    StepEnd,
    Answer,
}

/// Each place, with how many replies and writes there are by then.
const PLACES: [(Place, (usize, usize)); 10] = [
    (Place::Prompt, (0, 0)),
    (Place::Tools, (0, 0)),
    (Place::Look, (0, 0)),
    (Place::Step, (0, 0)),
    (Place::Request, (0, 0)),
    (Place::Response, (1, 0)),
    (Place::Before, (1, 0)),
    (Place::After, (1, 1)),
    (Place::StepEnd, (1, 2)),
    (Place::Answer, (2, 2)),
];

/// Halts once at its place, or hangs there if it has no halt.
#[derive(Clone)]
struct Guard {
    place: Place,
    halt: Option<Halt>,
    has_acted: Arc<AtomicBool>,
}

impl Guard {
    async fn at<T>(&self, place: Place, usual: T) -> Result<T, Halt> {
        if place != self.place || self.has_acted.swap(true, SeqCst) {
            return Ok(usual);
        }
        match &self.halt {
            Some(halt) => Err(halt.clone()),
            None => std::future::pending().await,
        }
    }
}

#[async_trait]
impl Hooks for Guard {
    async fn check_prompt(&self, _: &mut Prompt<'_>) -> Result<(), Halt> {
        self.at(Place::Prompt, ()).await
    }

    async fn tools(&self, _: &Run) -> Result<Vec<AnyTool>, Halt> {
        self.at(Place::Tools, Vec::new()).await
    }

    async fn first_look(&self, _: &Run) -> Result<Vec<ToolCall>, Halt> {
        self.at(Place::Look, Vec::new()).await
    }

    async fn prepare_step(&self, _: &mut Step<'_>) -> Result<(), Halt> {
        self.at(Place::Step, ()).await
    }

    async fn before_request(&self, _: &Outgoing<'_>) -> Result<(), Halt> {
        self.at(Place::Request, ()).await
    }

    async fn after_request(&self, _: &Outgoing<'_>, _: Usage) -> Result<(), Halt> {
        self.at(Place::Response, ()).await
    }

    async fn before_tool(&self, _: &mut BeforeTool<'_>) -> Result<Permission, Halt> {
        self.at(Place::Before, Permission::Allow).await
    }

    async fn after_tool(&self, _: &mut AfterTool<'_>) -> Result<(), Halt> {
        self.at(Place::After, ()).await
    }

    async fn after_step(&self, _: &Run) -> Result<(), Halt> {
        self.at(Place::StepEnd, ()).await
    }

    async fn check_answer(&self, _: &Answer<'_>) -> Result<Verdict, Halt> {
        self.at(Place::Answer, Verdict::Accept).await
    }
}

fn guarded(place: Place, halt: Option<Halt>, log: &Log) -> LoopBuilder {
    let guard = Guard { place, halt, has_acted: Arc::default() };
    Loop::builder(ByStep(vec![calls(&["pay", "pay"])])).tool(log.tool("pay")).hooks(guard)
}

#[tokio::test]
async fn a_halt_ends_the_turn_from_any_place_and_after_any_crash() {
    for (place, progress) in PLACES {
        let log = Log::default();
        let agent = guarded(place, Some(Halt::reason("Policy 7.")), &log).build().unwrap();
        let run = agent.prompt("Go.").await.unwrap();
        let outcome = run.outcome().unwrap();
        assert_eq!(
            (outcome.stop(), outcome.reason(), outcome.answer()),
            (Stop::Halted, Some("Policy 7."), None)
        );

        assert_eq!((run.replies().count(), log.entries().len()), progress, "{place:?}");

        let records = stored(&run);
        let halted =
            records.iter().position(|record| record.to_string().contains("Policy 7.")).unwrap();
        for end in halted..records.len() {
            let mut resumed = load(&records[..=end]).unwrap();
            assert_eq!(&agent.run(&mut resumed).await.unwrap(), outcome, "{place:?}");
            assert!(resumed.replies().count() <= progress.0 && log.entries().len() == progress.1);
            assert_sendable(resumed.messages());
            assert!(!texts(resumed.messages()).contains(&"Done.".into()));
        }
    }
}

#[tokio::test]
async fn the_hosts_answer_joins_the_conversation_which_goes_on() {
    for (place, _) in PLACES {
        let agent = guarded(place, Some(Halt::answer("Closed.")), &Log::default()).build().unwrap();
        let mut run = Run::new("Go.");
        let events = watched(&agent, &mut run).await;
        assert_eq!(events[events.len() - 2], handloop::Event::Text("Closed.".into()));
        assert_eq!((stop(&run), run.answer()), (Stop::Halted, Some("Closed.")));
        let expected = (place != Place::Prompt).then(|| "Closed.".to_owned());
        assert_eq!(texts(run.messages()).pop(), expected, "{place:?}");
        assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Closed."));

        run.push("And now?");
        assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));
    }
}

#[tokio::test]
async fn a_hook_that_fails_lets_nothing_through_and_is_asked_again() {
    for (place, (_, writes)) in PLACES {
        let log = Log::default();
        let agent = guarded(place, Some(Halt::error("the service is down")), &log).build().unwrap();
        let mut run = Run::new("Go.");
        let error = agent.run(&mut run).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Hook);
        assert_eq!(error.source().unwrap().to_string(), "the service is down");
        assert_eq!((log.entries().len(), run.answer()), (writes, None), "{place:?}");
        if place == Place::After {
            assert_eq!(
                (stop(&run), statuses(&run)),
                (Stop::Failed, vec![Status::Failed, Status::Skipped])
            );
            run.reopen();
        }
        assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_hangs_is_ended_by_a_cancel_or_either_time_budget() {
    let second = Budget::new().with_time(Duration::from_secs(1));
    for (place, _) in PLACES {
        let builder = || guarded(place, None, &Log::default());
        for limited in [builder().budget(second), builder().turn_budget(second)] {
            assert_eq!(stop(&finish(limited).await), Stop::TimeBudget, "{place:?}");
        }
        let (agent, mut run) = (builder().build().unwrap(), Run::new("Go."));
        let handle = run.handle();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            handle.cancel();
        });
        assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Cancelled, "{place:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_turns_time_bounds_the_check_on_the_message_that_would_begin_it() {
    let builder = guarded(Place::Prompt, None, &Log::default());
    let agent =
        builder.turn_budget(Budget::new().with_time(Duration::from_secs(1))).build().unwrap();
    let mut run = finish(Loop::builder(ScriptedModel::new().text("Hello."))).await;
    run.handle().follow_up("More.");
    assert_eq!(agent.run(&mut run).await.unwrap_err().kind(), ErrorKind::Hook);
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn a_cancel_inside_prepare_step_sends_nothing() {
    let model = ScriptedModel::new().text("Sent.");
    let run = finish(agent(&model).prepare_step(|step| step.run().handle().cancel())).await;
    assert_eq!((stop(&run), model.requests().len()), (Stop::Cancelled, 0));
}

#[tokio::test]
async fn a_halt_inside_a_sub_agent_ends_its_parents_turn() {
    let log = Log::default();
    let inner = Loop::builder(ScriptedModel::new().call("pay", "{}")).tool(log.tool("pay"));
    let model = ScriptedModel::new().call("helper", json!({"task": "Pay."})).text("Paid.");
    let builder = agent(&model).tool(inner.build().unwrap().into_tool("helper", "Helps."));
    let run = finish(builder.before_tool(|call| match call.name() {
        "pay" => Err(Halt::reason("Fraud.")),
        _ => Ok(Permission::Allow),
    }))
    .await;
    assert_eq!(reloaded(&run).outcome().unwrap().reason(), Some("Fraud."));
    assert_eq!((model.requests().len(), log.entries().len()), (1, 0));
}
