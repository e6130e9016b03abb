//! Answers with the tools of an MCP server, and no others. Its calls run **without asking**.
//!
//!     cargo run --release --example mcp -- --server "npx -y @modelcontextprotocol/server-filesystem examples/sample" "What is here?"

use std::process::ExitCode;

use clap::Parser;
use handloop_examples::{Flags, finish, note, watch, wrong_usage};
use handloop_mcp::Connection;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    flags: Flags,

    /// The command that starts the server, with quotes as in a shell
    #[arg(long, value_name = "COMMAND")]
    server: String,

    /// A variable to pass on to the server, besides PATH and HOME
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let Arguments { flags, server, env } = Arguments::parse();
    let words = shlex::split(&server).unwrap_or_default();
    let Some((program, arguments)) = words.split_first() else {
        wrong_usage("--server needs a command, with its quotes closed")
    };
    let mut run = flags.run().await?;

    let names = env.iter().map(String::as_str).chain(["PATH", "HOME"]);
    let variables = names.filter_map(|name| Some((name, std::env::var_os(name)?)));
    let connection = variables
        .fold(Connection::command(program, arguments), |connection, (name, value)| {
            connection.env(name, value)
        });
    let tools = connection.on_left_out(|why| note(format!("! {why}"))).connect().await?.tools();
    let agent =
        flags.agent().await?.instructions("Use the tools to answer.").tools(tools).build()?;

    let outcome = watch(&agent, &mut run, flags.verbose).await?;
    Ok(finish(&run, &outcome))
}
