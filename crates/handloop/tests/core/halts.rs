use std::{
    error::Error as _,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use handloop::{
    AfterTool, Answer, BeforeTool, Budget, Check, ErrorKind, Halt, Hooks, Loop, LoopBuilder,
    Permission, Prompt, PromptCheck, Run, Status, Step, Stop, Verdict, async_trait, json,
    testing::ScriptedModel,
};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Prompt,
    Step,
    Before,
    After,
    Answer,
}

const PLACES: [Place; 5] = [Place::Prompt, Place::Step, Place::Before, Place::After, Place::Answer];

/// Halts once at its place, or hangs there if it has no halt.
#[derive(Clone)]
struct Guard {
    place: Place,
    halt: Option<Halt>,
    has_acted: Arc<AtomicBool>,
}

impl Guard {
    async fn at(&self, place: Place) -> Option<Halt> {
        if place != self.place || self.has_acted.swap(true, SeqCst) {
            return None;
        }
        if self.halt.is_none() {
            std::future::pending::<()>().await;
        }
        self.halt.clone()
    }
}

#[async_trait]
impl Hooks for Guard {
    async fn prepare_step(&self, step: &mut Step<'_>) {
        if let Some(halt) = self.at(Place::Step).await {
            step.halt(halt);
        }
    }

    async fn before_tool(&self, _: &mut BeforeTool<'_>) -> Permission {
        self.at(Place::Before).await.map_or(Permission::Allow, Permission::Halt)
    }

    async fn after_tool(&self, call: &mut AfterTool<'_>) {
        if let Some(halt) = self.at(Place::After).await {
            call.halt(halt);
        }
    }
}

#[async_trait]
impl PromptCheck for Guard {
    async fn check(&self, _: &mut Prompt<'_>) -> Result<(), Halt> {
        self.at(Place::Prompt).await.map_or(Ok(()), Err)
    }
}

#[async_trait]
impl Check for Guard {
    async fn check(&self, _: &Answer<'_>) -> Verdict {
        self.at(Place::Answer).await.map_or(Verdict::Accept, Verdict::Halt)
    }
}

fn guarded(place: Place, halt: Option<Halt>, log: &Log) -> LoopBuilder {
    let guard = Guard { place, halt, has_acted: Arc::default() };
    let builder = Loop::builder(ByStep(vec![calls(&["pay", "pay"])])).tool(log.tool("pay"));
    builder.hooks(guard.clone()).check_prompt(guard.clone()).check(guard)
}

#[tokio::test]
async fn a_halt_ends_the_turn_from_any_place_and_after_any_crash() {
    // How many replies and writes there are by then.
    for (place, progress) in PLACES.into_iter().zip([(0, 0), (0, 0), (1, 0), (1, 1), (2, 2)]) {
        let log = Log::default();
        let agent = guarded(place, Some(Halt::reason("Policy 7.")), &log).build().unwrap();
        let run = agent.prompt("Go.").await.unwrap();
        let outcome = run.outcome().unwrap();
        assert_eq!(
            (outcome.stop(), outcome.reason(), outcome.answer()),
            (Stop::Halted, Some("Policy 7."), None)
        );

        let records = stored(&run);
        let halted =
            records.iter().position(|record| record.to_string().contains("Policy 7.")).unwrap();
        for end in halted..records.len() {
            let mut resumed = load(&records[..=end]).unwrap();
            assert_eq!(&agent.run(&mut resumed).await.unwrap(), outcome, "{place:?}");
            assert_eq!((resumed.replies().count(), log.entries().len()), progress, "{place:?}");
            assert_sendable(resumed.messages());
            assert!(!texts(resumed.messages()).contains(&"Done.".into()));
        }
    }
}

#[tokio::test]
async fn the_hosts_answer_joins_the_conversation_which_goes_on() {
    for place in PLACES {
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
    for (place, writes) in PLACES.into_iter().zip([0, 0, 0, 1, 2]) {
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
    for place in PLACES {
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
        "pay" => Permission::Halt(Halt::reason("Fraud.")),
        _ => Permission::Allow,
    }))
    .await;
    assert_eq!(reloaded(&run).outcome().unwrap().reason(), Some("Fraud."));
    assert_eq!((model.requests().len(), log.entries().len()), (1, 0));
}
