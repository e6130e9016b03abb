//! rig, set up as its README and examples show.

use std::{convert::Infallible, sync::Arc};

use futures::StreamExt;
use rig::{
    completion::{CompletionRequest, CompletionResponse, Usage},
    driver::{Exchange, Model, Opened, Opening, Transport},
    message::{AssistantContent, Origin, ToolCall, ToolFunction, ToolName},
    prelude::*,
    providers::openai::OpenAIConfig,
    streaming::{Item, StreamEvent},
    test_utils::{MockFrame, MockScript},
};
use serde_json::{Value, json};
use work::Work;

#[derive(serde::Deserialize)]
struct Arguments {
    step: u64,
    text: String,
}

struct Note;

impl Tool for Note {
    const NAME: &'static str = work::TOOL;
    type Args = Arguments;
    type Output = String;
    type Error = Infallible;

    fn description(&self) -> String {
        work::DESCRIPTION.into()
    }

    fn parameters(&self) -> Value {
        serde_json::from_str(work::SCHEMA).unwrap()
    }

    async fn call(&self, _: &mut ToolContext, args: Arguments) -> Result<String, Infallible> {
        Ok(work::note(args.step, &args.text))
    }
}

#[derive(Clone)]
struct InProcess(Work);

impl Transport<MockScript> for InProcess {
    fn send(&self, request: CompletionRequest, _: Exchange) -> Opening<MockFrame> {
        // The history begins with the instructions and the prompt.
        let content = match request.chat_history.len() / 2 {
            step if step < self.0.steps => {
                let arguments = json!({"step": step, "text": self.0.text()});
                let function = ToolFunction::new(ToolName::new(work::TOOL).unwrap(), arguments);
                AssistantContent::ToolCall(ToolCall::from_wire(format!("call_{step}"), function))
            }
            _ => AssistantContent::text(work::WORD.repeat(self.0.words)),
        };
        let origin = Origin::new("script", "script", "");
        let response = CompletionResponse::new(vec![content], Usage::new(), origin, Value::Null);
        Opening::ready(Opened::new(futures::stream::iter([Ok(MockFrame::Response(
            response.into(),
        ))])))
    }
}

#[tokio::main]
async fn main() {
    let (work, url) = Work::from_arguments();
    let builder = match &url {
        Some(url) => {
            AgentBuilder::new(OpenAIConfig::new("dummy").with_base_url(url).client().chat("script"))
        }
        None => AgentBuilder::new(Model::new(MockScript::new("script"), InProcess(work))),
    };
    let agent = Arc::new(builder.preamble(work::INSTRUCTIONS).tool(Note).build());
    work.perform(|| run(agent.clone(), work, url.is_some())).await;
}

async fn run(agent: Arc<Agent>, work: Work, is_streamed: bool) -> (usize, usize) {
    let prompt = agent.prompt(work::PROMPT).max_turns(work.steps + 1);
    if !is_streamed {
        let answer = prompt.await.unwrap().output().len();
        return (answer, answer);
    }
    let (mut items, mut answer, mut shown) = (prompt.stream(), 0, 0);
    while let Some(item) = items.next().await {
        match item.unwrap() {
            MultiTurnStreamItem::StreamAssistantItem(Item::Event(StreamEvent::Text {
                text,
                ..
            })) => {
                shown += text.len();
            }
            MultiTurnStreamItem::FinalResponse(response) => answer = response.output().len(),
            _ => {}
        }
    }
    (answer, shown)
}
