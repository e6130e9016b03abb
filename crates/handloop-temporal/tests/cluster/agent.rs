//! The agent that every worker runs. Its prompt is its script, and it notes what it does in a
//! ledger outside the run.

use std::{fs, io::Write, path::PathBuf, time::Duration};

use handloop::{
    Deltas, Effect, Form, Halt, Loop, Model, ModelError, ModelErrorKind, Permission, Prompt,
    Request, Response, Role, ToolOutput, Value, WithContext, async_trait, json, tool_fn,
};

/// A folder that all of a test's processes share.
#[derive(Clone)]
pub struct Ledger(pub PathBuf);

impl Ledger {
    pub fn note(&self, line: &str) {
        let file = fs::OpenOptions::new().create(true).append(true).open(self.0.join("ledger"));
        file.unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// What follows `start` in each line that begins with it.
    pub fn lines(&self, start: &str) -> Vec<String> {
        let text = fs::read_to_string(self.0.join("ledger")).unwrap_or_default();
        text.lines().filter_map(|line| line.strip_prefix(start)).map(Into::into).collect()
    }

    pub async fn until(&self, start: &str, count: usize) {
        while self.lines(start).len() < count {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

/// Which loading of a run, among all workers' loadings, a call belongs to.
pub struct Opening(pub usize);

/// Calls the tools that the prompt's words name, one a step, and then lists the later messages.
/// It has two more words: `fail`, and `stall`, which waits in the model for the ledger to say `go`.
struct Script(Ledger);

#[async_trait]
impl Model for Script {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        let of = |role| request.messages().iter().filter(move |message| message.role() == role);
        let (script, step) = (request.messages()[0].text(), of(Role::Tool).count());
        let word = script.split(' ').nth(step);
        if matches!(word, Some("fail" | "stall")) {
            self.0.note("asked");
        }
        let tool = match word {
            Some("fail") if self.0.lines("go").is_empty() => {
                return Err(ModelError::new(ModelErrorKind::Overloaded, "too busy"));
            }
            Some("fail" | "stall") => {
                self.0.until("go", 1).await;
                "write"
            }
            Some(tool @ "transfer_to_other") => return Ok(Response::call(tool, "{}")),
            Some(tool) => tool,
            None => {
                let heard: Vec<_> = of(Role::User)
                    .skip(1)
                    .map(|message| message.text().replace("xx", ""))
                    .collect();
                return Ok(Response::text(format!("Done. {}", heard.join(" ")).trim_end()));
            }
        };
        Ok(Response::call(tool, json!({ "step": step })))
    }
}

pub fn agent(ledger: &Ledger) -> Loop {
    let writing = |name: &'static str| {
        let ledger = ledger.clone();
        tool_fn(name, "Writes.", move |WithContext::<Value>(_, context)| {
            let ledger = ledger.clone();
            async move {
                let pause = || tokio::time::sleep(Duration::from_millis(100));
                pause().await;
                ledger.note(&format!("wrote {}", context.idempotency_key()));
                context
                    .value::<Opening>()
                    .inspect(|call| ledger.note(&format!("in opening {}", call.0)));
                if name.ends_with("hang") {
                    ledger.until("go", 1).await;
                }
                pause().await;
                Ok(ToolOutput::text("Written."))
            }
        })
    };
    let read = tool_fn("read", "Reads.", async |_: Value| Ok(ToolOutput::text("x".repeat(4096))));
    let ask = tool_fn("ask", "Asks.", async |WithContext::<Value>(_, context)| {
        match context.filled_form() {
            Some((_, answers)) => ToolOutput::json(answers),
            None => Err(context.ask(Form::new("Which?", json!({})))),
        }
    });
    let agent = Loop::builder(Script(ledger.clone()))
        .tool(ask)
        .tools(["write", "hang", "guarded", "guarded_hang"].map(writing))
        .tool(read.with_effect(Effect::Read))
        .before_tool(|call| match call.name().starts_with("guarded") {
            true => Permission::Ask(String::new()),
            false => Permission::Allow,
        })
        .max_steps(u32::MAX);
    if ledger.lines("guardrails").is_empty() {
        return agent.build().unwrap();
    }
    let other = Loop::builder(Script(ledger.clone())).tool(writing("guarded_other"));
    agent
        .check_prompt(|prompt: &mut Prompt| match prompt.message().text().as_str() {
            "forbidden" => Err(Halt::answer("No.")),
            "outage" => Err(Halt::error("The check is down.")),
            _ => Ok(()),
        })
        .handoff("other", "Goes on.", other.build().unwrap())
        .build()
        .unwrap()
}
