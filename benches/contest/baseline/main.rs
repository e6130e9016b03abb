//! yoagent with its own file tools, in the current folder. It prints its answer, and its calls to
//! stderr. Usage: baseline URL MODEL STEPS REPLY_TOKENS PROMPT [TEST_COMMAND]

use yoagent::{
    Agent, AgentEvent, AgentMessage, AgentTool, Content, Message,
    context::ExecutionLimits,
    provider::ModelConfig,
    tools::{BashTool, EditFileTool, ListFilesTool, ReadFileTool, SearchTool, WriteFileTool},
};

const ANSWERING: &str = "You answer questions about the files of the project in the current \
    folder. Search and read them with the tools first. Answer in one or two sentences, and cite \
    the line that shows it, as path:line. If you cannot find it, say so. Never guess.";
const CODING: &str = "You are a coding agent in a project's folder. Make the smallest change that \
    does the task, by calling a tool: code in a reply changes nothing. Read a file before you \
    change it, and run the test afterwards. Then say briefly what you did.";

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [url, model, steps, reply_tokens, prompt, test @ ..] = &arguments[..] else {
        panic!("usage: baseline URL MODEL STEPS REPLY_TOKENS PROMPT [TEST_COMMAND]");
    };
    let here = || vec![std::env::current_dir().unwrap().display().to_string()];
    let mut tools: Vec<Box<dyn AgentTool>> = vec![
        Box::new(SearchTool::new().with_allowed_paths(here())),
        Box::new(ReadFileTool::new().with_allowed_paths(here())),
        Box::new(ListFilesTool::new().with_allowed_paths(here())),
    ];
    if let Some(test) = test.first().cloned() {
        tools.push(Box::new(EditFileTool::new().with_allowed_paths(here())));
        tools.push(Box::new(WriteFileTool::new().with_allowed_paths(here())));
        // Its shell has no sandbox, so it may run only the test, with any name for Python.
        let script = test.rsplit(' ').next().unwrap().to_owned();
        let spellings = [test, format!("python3 {script}"), format!("python {script}")];
        let is_test = move |command: &str| spellings.iter().any(|test| test == command.trim());
        tools.push(Box::new(BashTool::new().with_confirm(is_test)));
    }

    let mut agent = Agent::from_config(ModelConfig::local(url, model))
        .with_api_key("dummy")
        .with_system_prompt(if test.is_empty() { ANSWERING } else { CODING })
        .with_tools(tools)
        .with_temperature(0.0)
        .with_max_tokens(reply_tokens.parse().unwrap())
        .with_execution_limits(ExecutionLimits::default().with_max_turns(steps.parse().unwrap()));
    let mut events = agent.prompt(prompt).await;
    while let Some(event) = events.recv().await {
        if let AgentEvent::ToolExecutionStart { tool_name, args, .. } = event {
            eprintln!("{tool_name} {args}");
        }
    }
    agent.finish().await;

    let last = agent.messages().iter().rev().find_map(|message| match message {
        AgentMessage::Llm(Message::Assistant { content, error_message, .. }) => {
            Some((content, error_message))
        }
        _ => None,
    });
    let (content, error) = last.expect("the model never replied");
    if let Some(error) = error {
        eprintln!("{error}");
    }
    for part in content {
        if let Content::Text { text } = part {
            print!("{text}");
        }
    }
}
