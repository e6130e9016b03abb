//! The client against a server written by hand, and against our own. This has its own `main`,
//! since the same program is each of those servers.
#![expect(clippy::print_stdout, reason = "a server replies there")]

mod asking;
mod by_hand;
mod config;
mod lifetime;
mod official;
mod scripted;
mod serving;

use std::time::Duration;

use by_hand::{Replies, Tools, serve_on_stdio, serve_over_http};
use handloop::{AnyTool, Effect, ToolError, ToolOutput, json};
use handloop_mcp::Connection;

fn ourselves(role: &str) -> Connection {
    Connection::command(std::env::current_exe().unwrap(), [role])
}

async fn call(tools: &[AnyTool], name: &str) -> Result<ToolOutput, ToolError> {
    tools.iter().find(|tool| tool.name() == name).unwrap().call(json!({})).await
}

async fn all_pages_are_listed_and_results_keep_their_kind(connection: Connection) {
    let tools = connection.prefix("m_").connect().await.unwrap().tools();
    assert_eq!(
        tools.iter().map(AnyTool::name).collect::<Vec<_>>(),
        ["m_env_all", "m_see", "m_fail", "m_hang", "m_state", "m_die"]
    );
    assert!(tools.iter().all(|tool| tool.options().effect() == Effect::Write));
    let seen = call(&tools, "m_see").await.unwrap();
    assert_eq!(
        (seen.as_text(), seen.media()[0].base64(), seen.data()),
        (r#"{"cats":1}"#, "AAAA", Some(&json!({"cats": 1})))
    );
    assert_eq!(call(&tools, "m_fail").await.unwrap_err().message(), "No.");
}

async fn an_old_server_cannot_send_messages_elsewhere() {
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}/messages?id=1", other.local_addr().unwrap()).leak();
    let refusal = Connection::url(by_hand::serve_over_old_events(endpoint)).connect().await;
    let refusal = refusal.unwrap_err().to_string();
    assert!(refusal.contains("405") && !refusal.contains("::"), "{refusal}");
    other.set_nonblocking(true).unwrap();
    other.accept().unwrap_err();
}

async fn a_server_gets_only_what_the_host_gives_it() {
    let tools = ourselves("by-hand")
        .env("GIVEN", "yes")
        .only(["env.all"])
        .trusted()
        .connect()
        .await
        .unwrap()
        .tools();
    assert_eq!((tools.len(), tools[0].options().effect()), (1, Effect::Read));
    assert_eq!(call(&tools, "env_all").await.unwrap().as_text(), r#"[("GIVEN", "yes")]"#);
}

async fn a_dropped_call_is_cancelled_and_the_process_ends_with_its_tools() {
    let tools = ourselves("by-hand").connect().await.unwrap().tools();
    tokio::time::timeout(Duration::from_millis(200), call(&tools, "hang")).await.unwrap_err();
    let mut state = String::new();
    eventually(async || {
        state = call(&tools, "state").await.unwrap().as_text().into();
        state.ends_with("true")
    })
    .await;
    assert!(by_hand::is_alive(&state));
    drop(tools);
    eventually(async || !by_hand::is_alive(&state)).await;
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..500 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never happened");
}

async fn a_server_that_dies_hangs_or_is_missing_is_explained() {
    let tools = ourselves("by-hand").connect().await.unwrap().tools();
    assert!(call(&tools, "die").await.unwrap_err().message().contains("was lost"));
    assert!(call(&tools, "state").await.is_ok());
    for (connection, expected) in [
        (Connection::command("no-such-server", [""; 0]), "cannot be started"),
        (Connection::command("sh", ["-c", "echo needs a token >&2"]), "needs a token"),
        (
            Connection::command("sleep", ["60"]).start_timeout(Duration::from_millis(100)),
            "after 100ms",
        ),
        (ourselves("by-hand").only(["sea"]), "no tool `sea`"),
    ] {
        let error = connection.connect().await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

async fn an_http_failure_is_named_and_shows_no_secret() {
    let tools = Connection::url(serve_over_http(Tools::Plain, Replies::Events))
        .bearer_token("dummy")
        .connect()
        .await
        .unwrap()
        .tools();
    assert!(call(&tools, "die").await.unwrap_err().message().contains("HTTP 429"));
    assert!(call(&tools, "state").await.is_ok());

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let connection = || Connection::url(format!("http://{closed}/mcp?key=hunter2"));
    assert!(!connection().connect().await.unwrap_err().to_string().contains("hunter2"));
    for misplaced in [connection().env("A", "b"), ourselves("by-hand").bearer_token("dummy")] {
        assert_eq!(misplaced.connect().await.unwrap_err().kind(), handloop_mcp::ErrorKind::Config);
    }
}

async fn an_odd_tool_or_reply_costs_only_itself(connection: Connection) {
    let (sender, left_out) = std::sync::mpsc::channel();
    let connection = connection.on_left_out(move |why| sender.send(why.to_string()).unwrap());
    let tools = connection.connect().await.unwrap().tools();
    let names: Vec<_> = tools.iter().map(AnyTool::name).collect();
    assert_eq!(names, ["a_b_2", "a_b", "bound", "tuple", "raw", "bare"]);
    let why = left_out.try_recv().unwrap();
    assert!(why.contains(r"lost\u{1b}[2J` is left out") && !why.contains('\u{1b}'), "{why}");
    assert!(left_out.try_recv().unwrap().contains("`garbled` is left out"));
    assert!(
        left_out.try_recv().unwrap().contains("`research` is left out: it runs only as a task")
    );
    for (ours, theirs) in [("a_b_2", "a.b"), ("a_b", "a_b")] {
        assert_eq!(call(&tools, ours).await.unwrap().as_text(), theirs);
    }
    for (tool, good, bad) in
        [(&tools[2], json!(1), json!(0)), (&tools[3], json!([1, "a"]), json!(["a", 1]))]
    {
        tool.call(json!({ "x": good })).await.unwrap();
        tool.call(json!({ "x": bad })).await.unwrap_err();
    }

    for (code, expected) in [(-32602, "refused the call"), (-32603, "may have had effects")] {
        assert!(
            tools[5].call(json!({ "code": code })).await.unwrap_err().message().contains(expected)
        );
    }

    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    for raw in ["NaN", r#""\ud83d""#, &deep] {
        let calling = tools[4].call(json!({ "raw": raw }));
        let error =
            tokio::time::timeout(Duration::from_secs(60), calling).await.unwrap().unwrap_err();
        assert!(error.message().contains("cannot be read"), "{error}");
    }
    let found = tools[4].call(json!({"raw": "7"})).await.unwrap();
    assert_eq!(found.as_text(), "Found 1 row.\n{\"row\":7}");
}

async fn a_tool_that_needs_a_task_is_not_offered_by_a_server_that_replies_in_json() {
    let connection = Connection::url(serve_over_http(Tools::Odd, Replies::Json));
    let tools = connection.header("Authorization", "Bearer dummy").connect().await.unwrap().tools();
    assert_eq!(tools.last().unwrap().name(), "bare");
}

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["by-hand"] => serve_on_stdio(Tools::Plain),
        ["odd"] => serve_on_stdio(Tools::Odd),
        ["scripted", era, log] => scripted::serve(era, log),
        ["ours"] => serving::server().serve_stdio().await.unwrap(),
        ["official", folder] => official::all(folder).await,
        ["--ignored", ..] | ["--list", ..] => {}
        _ => {
            all_pages_are_listed_and_results_keep_their_kind(ourselves("by-hand")).await;
            all_pages_are_listed_and_results_keep_their_kind(
                Connection::url(serve_over_http(Tools::Plain, Replies::Events))
                    .bearer_token("dummy"),
            )
            .await;
            let old = Connection::url(by_hand::serve_over_old_events("/messages?id=1"));
            all_pages_are_listed_and_results_keep_their_kind(old).await;
            an_old_server_cannot_send_messages_elsewhere().await;
            a_dropped_call_is_cancelled_and_the_process_ends_with_its_tools().await;
            an_http_failure_is_named_and_shows_no_secret().await;
            an_odd_tool_or_reply_costs_only_itself(ourselves("odd")).await;
            an_odd_tool_or_reply_costs_only_itself(
                Connection::url(serve_over_http(Tools::Odd, Replies::Events)).bearer_token("dummy"),
            )
            .await;
            a_tool_that_needs_a_task_is_not_offered_by_a_server_that_replies_in_json().await;
            asking::all().await;
            // These need a Unix shell, or an environment that can be empty.
            if cfg!(unix) {
                a_server_gets_only_what_the_host_gives_it().await;
                a_server_that_dies_hangs_or_is_missing_is_explained().await;
                config::all().await;
                lifetime::all().await;
            }
            serving::all().await;
            println!("the MCP client and server passed");
        }
    }
}
