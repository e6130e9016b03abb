//! Throws random replies, failures, cancels, crashes and decisions at the machine.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use handloop::{
    Answer, AnyTool, Budget, Deltas, Effect, Finish, Hold, Loop, Model, ModelError, ModelErrorKind,
    Permission, Record, Request, Response, Run, Stop, ToolCall, ToolChoice, ToolError, ToolOutput,
    Value, Verdict, WithContext, async_trait, tool_fn,
};

use crate::support::*;

#[derive(Clone)]
struct Dice(Arc<Mutex<Rng>>);

impl Dice {
    fn below(&self, bound: u32) -> u32 {
        self.0.lock().unwrap().u32(..bound)
    }

    fn pick<T: Copy>(&self, options: &[T]) -> T {
        options[self.below(options.len() as u32) as usize]
    }

    fn wait(&self, most_seconds: u32) -> tokio::time::Sleep {
        tokio::time::sleep(Duration::from_millis(self.below(most_seconds * 1000).into()))
    }
}

#[async_trait]
impl Model for Dice {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        assert_sendable(request.messages());
        self.wait(3).await;
        let call = |_| {
            let name = self.pick(&[
                "read",
                "read",
                "write",
                "write",
                "idempotent",
                "Write",
                "no such",
                "",
            ]);
            let arguments =
                self.pick(&["{}", "{}", r#"{"n": 1}"#, "{n: 2,}", r#"{"n": "#, "", "[3, 4]"]);
            ToolCall::new(name, arguments).with_provider_id(self.pick(&["", "a", "b", "c00000002"]))
        };
        let response = match self.below(16) {
            0 => return Err(ModelError::new(ModelErrorKind::Server, "down")),
            1 => Response::text(""),
            2 => Response::text("An answer."),
            3 => Response::text(self.pick(&["<tool_call>write</tool_call>", "<tool_call>{"])),
            4..9 if *request.tool_choice() == ToolChoice::None => Response::text("An answer."),
            _ => Response::new((0..=self.below(3)).map(call)),
        };
        let odd = [Finish::Truncated, Finish::Refused, Finish::Unfinished, Finish::Other];
        Ok(if self.below(10) == 0 { response.with_finish(self.pick(&odd)) } else { response })
    }
}

fn tool(name: &str, effect: Effect, dice: &Dice, writes: &Log) -> AnyTool {
    let (dice, writes) = (dice.clone(), writes.clone());
    let run = move |WithContext(_, context): WithContext<Value>| {
        if effect == Effect::Write {
            writes.push(context.idempotency_key());
        }
        let dice = dice.clone();
        async move {
            dice.wait(6).await;
            match dice.below(40) {
                0 => Err(ToolError::fatal("fatal")),
                1 => Ok(ToolOutput::text("An answer.").ending_run()),
                2 => std::panic::resume_unwind(Box::new("quietly")),
                3..8 => Err(ToolError::new("failed")),
                _ => Ok(dice.pick(&["", "same"]).into()),
            }
        }
    };
    tool_fn(name, "Random.", run).with_effect(effect)
}

async fn simulate(seed: u64) -> Vec<Stop> {
    let (dice, writes) = (Dice(Arc::new(Mutex::new(Rng::with_seed(seed)))), Log::default());
    let (cap, judge) = (1 + dice.below(8), dice.clone());
    let effects =
        [("read", Effect::Read), ("write", Effect::Write), ("idempotent", Effect::Idempotent)];
    let budgets = [
        Budget::new(),
        Budget::new(),
        Budget::new().with_calls(4),
        Budget::new().with_time(Duration::from_secs(30)),
    ];
    let mut agent = Loop::builder(dice.clone())
        .tools(effects.map(|(name, effect)| tool(name, effect, &dice, &writes)))
        .max_steps(cap)
        .max_repeats(2 + dice.below(4))
        .empty_retries(dice.below(3))
        .last_step_answers(dice.below(4) > 0)
        .budget(dice.pick(&budgets))
        .tool_timeout(Duration::from_secs(5))
        .before_tool(move |_| match judge.below(12) {
            0 => Permission::Ask,
            1 => Permission::Deny("no".into()),
            _ => Permission::Allow,
        });
    let is_checked = dice.below(2) == 0;
    if is_checked {
        let (looker, checker) = (dice.clone(), dice.clone());
        let call = |dice: &Dice| ToolCall::new(dice.pick(&["read", "write", "no such"]), "{}");
        agent = agent.first_look(move |_| (0..looker.below(3)).map(|_| call(&looker)).collect());
        agent = agent.check(move |_: &Answer<'_>| match checker.below(3) {
            0 => Verdict::Accept,
            1 => Verdict::Reject("No.".into()),
            _ => Verdict::Call(call(&checker)),
        });
    }
    let agent = agent.answer_retries(dice.below(2)).build().unwrap();

    let (mut run, mut stops) = (Run::new("Go."), Vec::new());
    for _ in 0..2 {
        let before = run.replies().count();
        let stop = turn(&agent, &mut run, &dice).await;
        let steps = (run.replies().count() - before) as u32;
        assert!(steps <= cap && (stop != Stop::StepCap || steps == cap), "seed {seed}");
        assert!(run.answer().is_none_or(|answer| answer == "An answer."), "seed {seed}");
        if is_checked && run.answer().is_some() {
            let verdict = &run.records()[run.records().len() - 2];
            assert!(matches!(verdict, Record::Checked { objection: None, .. }), "seed {seed}");
        }
        stops.push(stop);
        run.push("Again.");
    }
    let writes = writes.entries();
    assert_eq!(writes.iter().collect::<HashSet<_>>().len(), writes.len(), "seed {seed}");
    for end in 1..=run.records().len() {
        assert_sendable(Run::from_records(run.records()[..end].to_vec()).unwrap().messages());
    }
    let calls_in = |record: &Record| match record {
        Record::Replied(reply) => reply.message().calls().count(),
        Record::Proposed(proposal) => proposal.calls().len(),
        _ => 0,
    };
    let proposed: usize = run.records().iter().map(calls_in).sum();
    assert_eq!(
        run.records().iter().filter(|it| matches!(it, Record::Finished { .. })).count(),
        proposed
    );
    stops
}

async fn turn(agent: &Loop, run: &mut Run, dice: &Dice) -> Stop {
    for _ in 0..200 {
        let handle = run.handle();
        let cancel = async {
            dice.wait(200).await;
            handle.cancel();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            _ = agent.run(run) => {}
            () = cancel => {}
            () = dice.wait(40) => *run = serde_json::from_value(serde_json::to_value(&*run).unwrap()).unwrap(),
        }
        assert_sendable(run.messages());
        if let Some(outcome) = run.outcome() {
            return outcome.stop();
        }
        for (id, hold) in run.held().map(|it| (it.id().to_owned(), it.hold())).collect::<Vec<_>>() {
            match dice.below(3) {
                0 if hold == Hold::Approval => run.approve(&id),
                1 => run.supply(&id, "supplied"),
                _ => run.deny(&id, "no"),
            }
            .unwrap();
        }
    }
    panic!("the turn never ended");
}

#[tokio::test(start_paused = true)]
async fn every_run_ends_the_cap_is_exact_and_history_stays_valid() {
    let mut seen = HashSet::new();
    for seed in 0..1000 {
        seen.extend(simulate(seed).await);
    }
    use Stop::*;
    for stop in [
        Answered,
        StepCap,
        CallBudget,
        TimeBudget,
        Stuck,
        EmptyReplies,
        Refused,
        Cancelled,
        Failed,
        Rejected,
    ] {
        assert!(seen.contains(&stop), "no run ended as {stop:?}");
    }
}
