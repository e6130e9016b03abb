//! A model, tools, hooks and checks that all act at random.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use fastrand::Rng;
use handloop::{
    Answer, AnyModel, AnyTool, Change, Deltas, Effect, Finish, Halt, Hooks, Loop, LoopBuilder,
    Model, ModelError, ModelErrorKind, Outgoing, Permission, Prompt, Request, Response, Run,
    ToolCall, ToolChoice, ToolError, ToolOutput, Usage, Value, Verdict, WithContext, async_trait,
    json, tool_fn,
};

use crate::support::*;

pub const ANSWER: &str = "An answer.";
pub const PANIC: &str = "a bug in a hook";
pub const OUTAGE: &str = "the policy service is down";
/// No model may be sent it, if prompts are checked.
pub const FORBIDDEN: &str = "Forbidden.";
/// The model puts it in answers, if those are redacted. Nothing may then store or show it.
pub const SECRET: &str = "hunter2";
pub const FATAL: &str = "the disk is on fire";

#[derive(Clone)]
pub struct World {
    dice: Arc<Mutex<Rng>>,
    /// The key of each write that ran.
    pub writes: Log,
    model_errors: Arc<AtomicU32>,
    pub is_redacted: bool,
    pub is_small: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let dice = Arc::new(Mutex::new(Rng::with_seed(seed)));
        let (is_redacted, is_small) = (seed.is_multiple_of(3), seed.is_multiple_of(5));
        Self { dice, writes: Log::default(), model_errors: Arc::default(), is_redacted, is_small }
    }

    pub fn below(&self, bound: u32) -> u32 {
        self.dice.lock().unwrap().u32(..bound)
    }

    pub fn pick<T: Copy>(&self, options: &[T]) -> T {
        options[self.below(options.len() as u32) as usize]
    }

    pub fn wait(&self, most_seconds: u32) -> tokio::time::Sleep {
        tokio::time::sleep(Duration::from_millis(self.below(most_seconds * 1000).into()))
    }

    /// How many errors the model has given. Each has its number as its message.
    pub fn model_errors(&self) -> u32 {
        self.model_errors.load(SeqCst)
    }

    /// A loop with a tool of each effect, and random limits on retries.
    pub fn agent(&self) -> LoopBuilder {
        let mut model = AnyModel::new(self.clone()).with_context_window(self.pick(&[700, 100_000]));
        if self.is_small {
            model = model.with_parameters(1);
        }
        let (source, deferred) = (self.clone(), self.tool("found", Effect::Write).deferred());
        let builder = Loop::builder(model)
            .tool_source(move || Vec::from_iter((source.below(4) > 0).then(|| deferred.clone())));
        self.with_redaction(builder)
            .tool(self.tool("read", Effect::Read))
            .tool(self.tool("write", Effect::Write))
            .tool(self.tool("idempotent", Effect::Idempotent))
            .max_repeats(2 + self.below(4))
            .empty_retries(self.below(3))
            .answer_retries(self.below(2))
            .last_step_answers(self.below(4) > 0)
            .tool_timeout(Duration::from_secs(5))
    }

    fn with_redaction(&self, agent: LoopBuilder) -> LoopBuilder {
        if !self.is_redacted {
            return agent;
        }
        let world = self.clone();
        agent.check(move |answer| match world.below(8) {
            0 => Err(world.halt()),
            _ => Ok(Verdict::Rewrite(answer.text().replace(SECRET, ""))),
        })
    }

    fn answer(&self) -> Response {
        Response::text(format!("{ANSWER}{}", if self.is_redacted { SECRET } else { "" }))
    }

    pub fn with_approval(&self, agent: LoopBuilder) -> LoopBuilder {
        let world = self.clone();
        agent.before_tool(move |_| match world.below(12) {
            0 => Ok(Permission::Ask(String::new())),
            1 => Ok(Permission::Deny("no".into())),
            2 if world.below(8) == 0 => std::panic::resume_unwind(Box::new(PANIC)),
            3 if world.below(8) == 0 => Err(world.halt()),
            _ => Ok(Permission::Allow),
        })
    }

    pub fn with_prompt_check(&self, agent: LoopBuilder) -> LoopBuilder {
        let world = self.clone();
        agent.check_prompt(move |prompt: &mut Prompt<'_>| {
            if prompt.message().text() == FORBIDDEN && world.below(3) == 0 {
                return Err(world.halt());
            }
            prompt.set_text("Go.");
            Ok(())
        })
    }

    fn halt(&self) -> Halt {
        match self.below(3) {
            0 => Halt::reason("No."),
            1 => Halt::answer(ANSWER),
            _ => Halt::error(OUTAGE),
        }
    }

    fn change(&self) -> Change {
        let tool = self.pick(&["write", "found"]).into();
        match self.below(2) {
            0 => Change::Offer(tool),
            _ => Change::Withdraw(tool),
        }
    }

    pub fn with_checks(&self, agent: LoopBuilder) -> LoopBuilder {
        let (looker, checker) = (self.clone(), self.clone());
        let call = |world: &Self| ToolCall::new(world.pick(&["read", "write", "no such"]), "{}");
        let agent =
            agent.first_look(move |_| (0..looker.below(3)).map(|_| call(&looker)).collect());
        agent.check(move |_: &Answer<'_>| match checker.below(3) {
            0 => Verdict::Accept,
            1 => Verdict::Reject("No.".into()),
            _ => Verdict::Call(call(&checker)),
        })
    }

    fn tool(&self, name: &str, effect: Effect) -> AnyTool {
        let world = self.clone();
        let run = async move |WithContext(_, context): WithContext<Value>| {
            if effect == Effect::Write {
                world.writes.push(context.idempotency_key());
            }
            world.wait(6).await;
            match world.below(40) {
                0 => Err(ToolError::fatal(FATAL)),
                1 => Ok(ToolOutput::text(ANSWER).ending_run()),
                2 => std::panic::resume_unwind(Box::new("quietly")),
                3..8 => Err(ToolError::new("failed")),
                16 => Ok(ToolOutput::text("changed").with_change(world.change())),
                8..16 => Ok("long ".repeat(200).into()),
                _ => Ok(world.pick(&["", "same"]).into()),
            }
        };
        tool_fn(name, "Random.", run).with_effect(effect)
    }

    fn call(&self) -> ToolCall {
        if self.below(8) == 0 {
            return ToolCall::new("delegate", r#"{"task": "Go."}"#);
        }
        let names = [
            "read",
            "read",
            "write",
            "write",
            "idempotent",
            "found",
            "Write",
            "no such",
            "",
            "transfer_to_other",
        ];
        let arguments = ["{}", "{}", r#"{"n": 1}"#, "{n: 2,}", r#"{"n": "#, "", "[3, 4]"];
        let call = ToolCall::new(self.pick(&names), self.pick(&arguments));
        call.with_provider_id(self.pick(&["", "a", "b", "c00000002"]))
    }
}

#[async_trait]
impl Hooks for World {
    async fn before_request(&self, _: &Outgoing<'_>) -> Result<(), Halt> {
        if self.below(60) == 0 { Err(self.halt()) } else { Ok(()) }
    }

    async fn after_request(&self, _: &Outgoing<'_>, _: Usage) -> Result<(), Halt> {
        if self.below(60) == 0 { Err(self.halt()) } else { Ok(()) }
    }

    async fn after_step(&self, _: &Run) -> Result<(), Halt> {
        if self.below(60) == 0 { Err(self.halt()) } else { Ok(()) }
    }
}

#[async_trait]
impl Model for World {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        assert_sendable(request.messages());
        assert!(!texts(request.messages()).concat().contains(FORBIDDEN));
        assert!(!texts(request.messages()).concat().contains(SECRET));
        self.wait(3).await;
        if request.settings().output_schema.is_some() {
            let choice = json!({"function": self.pick(&["none", "read", "write"])}).to_string();
            return Ok(Response::text(choice).with_usage(Usage::new(0, 0).with_cost(0.0)));
        }
        let mut response = match self.below(16) {
            0 => {
                let kind = self.pick(&[ModelErrorKind::Server, ModelErrorKind::ContextOverflow]);
                let number = self.model_errors.fetch_add(1, SeqCst) + 1;
                return Err(ModelError::new(kind, number.to_string()));
            }
            1 => Response::text(""),
            2 => self.answer(),
            3 => Response::text(self.pick(&["<tool_call>write</tool_call>", "<tool_call>{"])),
            4..9 if *request.tool_choice() == ToolChoice::None => self.answer(),
            _ => Response::new((0..=self.below(3)).map(|_| self.call())),
        };
        // Words that are no answer, such as a refusal's, pass no check.
        if self.below(10) == 0 && !response.message().text().contains(SECRET) {
            let odd = [Finish::Truncated, Finish::Refused, Finish::Unfinished, Finish::Other];
            response = response.with_finish(self.pick(&odd));
        }
        let input = 100 + 40 * request.messages().len() as u64;
        Ok(response.with_usage(Usage::new(input, 10).with_cost(input as f64 / 1000.0)))
    }
}
