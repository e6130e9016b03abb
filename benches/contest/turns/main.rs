//! A conversation through rig or yoagent, with their defaults. Usage: turns PEER URL STEPS TOOLS
//!
//! Each line is JSON. It reads a prompt, writes `{call, arguments}` and reads `{text, is_error}` for
//! each call, and then writes `{answer}`.

use std::sync::Mutex;

use futures::StreamExt;
use rig::{
    message::ToolName,
    prelude::*,
    providers::openai::OpenAIConfig,
    tool::{DynamicTool, ToolOutput},
};
use serde_json::{Value, json};
use yoagent::{
    AgentMessage, AgentTool, Content, Message, ToolError, ToolResult, context::ExecutionLimits,
    provider::ModelConfig,
};

#[derive(serde::Deserialize)]
struct Function {
    name: String,
    description: String,
    parameters: Value,
}

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [peer, url, steps, tools] = &arguments[..] else {
        panic!("usage: turns PEER URL STEPS TOOLS")
    };
    let (steps, tools) = (steps.parse().unwrap(), serde_json::from_str(tools).unwrap());
    if peer == "rig" {
        with_rig(url, steps, tools).await;
    } else {
        with_yoagent(url, steps, tools).await;
    }
}

fn read() -> Option<Value> {
    serde_json::from_str(&std::io::stdin().lines().next()?.ok()?).ok()
}

/// A service's error is text like any other, so that no peer hides it from the model.
fn call(name: &str, arguments: &Value) -> String {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    println!("{}", json!({ "call": name, "arguments": arguments }));
    read().unwrap()["text"].as_str().unwrap().into()
}

async fn with_rig(url: &str, steps: usize, functions: Vec<Function>) {
    let tool = |Function { name, description, parameters }| {
        DynamicTool::new(ToolName::new(&name).unwrap(), description, parameters, move |arguments| {
            let text = call(&name, &arguments);
            Box::pin(async { Ok(ToolOutput::text(text)) })
        })
    };
    let model = OpenAIConfig::new("dummy").with_base_url(url).client().chat("local");
    let agent =
        AgentBuilder::new(model).dynamic_tools(functions.into_iter().map(tool).collect()).build();
    let mut history = Vec::new();
    while let Some(Value::String(prompt)) = read() {
        let mut items = agent.prompt(prompt).history(history.clone()).max_turns(steps).stream();
        let mut answer = String::new();
        while let Some(item) = items.next().await {
            match item {
                Ok(MultiTurnStreamItem::FinalResponse(response)) => {
                    answer = response.output().to_string();
                    history.extend_from_slice(response.messages());
                }
                Ok(_) => {}
                Err(error) => answer = format!("Error: {error}"),
            }
        }
        println!("{}", json!({ "answer": answer }));
    }
}

#[async_trait::async_trait]
impl AgentTool for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn label(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn parameters_schema(&self) -> Value {
        self.parameters.clone()
    }

    async fn execute(
        &self,
        arguments: Value,
        _: yoagent::ToolContext,
    ) -> Result<ToolResult, ToolError> {
        let text = call(&self.name, &arguments);
        Ok(ToolResult { content: vec![Content::Text { text }], details: Value::Null })
    }
}

async fn with_yoagent(url: &str, steps: usize, functions: Vec<Function>) {
    let tools = functions.into_iter().map(|function| Box::new(function) as Box<dyn AgentTool>);
    let mut agent = yoagent::Agent::from_config(ModelConfig::local(url, "local"))
        .with_api_key("dummy")
        .with_tools(tools.collect())
        .with_execution_limits(ExecutionLimits::default().with_max_turns(steps));
    while let Some(Value::String(prompt)) = read() {
        let mut events = agent.prompt(prompt).await;
        while events.recv().await.is_some() {}
        agent.finish().await;
        let mut answer = String::new();
        if let Some(AgentMessage::Llm(Message::Assistant { content, error_message, .. })) =
            agent.messages().last()
        {
            for part in content {
                if let Content::Text { text } = part {
                    answer += text;
                }
            }
            answer.extend(error_message.clone());
        }
        println!("{}", json!({ "answer": answer }));
    }
}
