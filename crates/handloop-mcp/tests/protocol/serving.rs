//! Our own server.

use std::net::TcpListener;

use handloop::{Effect, ToolError, ToolOutput, WithContext, tool_fn};
use handloop_mcp::{Connection, ErrorKind, Server};

use crate::{asking::progress_of, call, ourselves};

pub fn server() -> Server {
    let see = tool_fn("see", "Sees.", async |WithContext((), context)| {
        context.progress("looking");
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        Ok(ToolOutput::image("image/png", [0; 3]).with_data(handloop::json!("private")))
    });
    let doomed = tool_fn("doomed", "Fails.", async |()| Err(ToolError::fatal("private")));
    let buggy = tool_fn("buggy", "Panics.", async |()| panic!("bug"));
    let server = Server::new("ours", [see.with_effect(Effect::Read), doomed, buggy]);
    server.unwrap().with_instructions("Look first.")
}

pub fn over_http(token: Option<&'static str>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(server().serve_http(listener, token));
    url
}

pub async fn all() {
    let hurried = std::time::Duration::from_secs(20);
    for connection in [
        ourselves("ours"),
        // With so little time, the older handshake is tried first.
        ourselves("ours").start_timeout(hurried),
        Connection::url(over_http(None)),
        Connection::url(over_http(Some("dummy"))).bearer_token("dummy").start_timeout(hurried),
    ] {
        it_serves_tools_and_keeps_what_is_the_hosts(connection).await;
    }
    over_http_it_refuses_strangers().await;
    a_clients_calls_come_from_one_run_and_another_sessions_from_another().await;
}

async fn a_clients_calls_come_from_one_run_and_another_sessions_from_another() {
    let who = tool_fn("who", "Names the run.", async |WithContext((), context)| {
        Ok(context.run_id().unwrap().into())
    });
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(Server::new("ours", [who]).unwrap().serve_http(listener, None));
    let mut runs = std::collections::BTreeSet::new();
    // Two clients of the older revision, and one of the newer.
    for seconds in [20, 20, 60] {
        let connection =
            Connection::url(&url).start_timeout(std::time::Duration::from_secs(seconds));
        let tools = connection.connect().await.unwrap().tools();
        for _ in 0..2 {
            runs.insert(call(&tools, "who").await.unwrap().as_text().to_owned());
        }
    }
    assert_eq!(runs.len(), 3);
}

async fn it_serves_tools_and_keeps_what_is_the_hosts(connection: Connection) {
    let client = connection.trusted().connect().await.unwrap();
    let tools = client.tools();
    let effects: Vec<_> = tools.iter().map(|tool| tool.options().effect()).collect();
    assert_eq!(effects, [Effect::Read, Effect::Write, Effect::Write]);
    assert_eq!((client.instructions(), client.prompts().await.unwrap()), ("Look first.", vec![]));
    assert!(call(&tools, "buggy").await.unwrap_err().message().contains("crashed"));
    assert!(!call(&tools, "doomed").await.unwrap_err().message().contains("private"));
    let seen = call(&tools, "see").await.unwrap();
    assert_eq!((seen.media()[0].base64(), seen.data()), ("AAAA", None));
    assert_eq!(progress_of(&client, "see", handloop::json!({})).await, "looking\n");
}

async fn over_http_it_refuses_strangers() {
    let guarded = over_http(Some("dummy"));
    for connection in [Connection::url(&guarded), Connection::url(&guarded).bearer_token("dumm")] {
        let error = connection.connect().await.unwrap_err().to_string();
        assert!(error.contains("credentials"), "{error}");
    }
    let (open, browser) =
        (over_http(None), reqwest::Client::builder().tls_certs_only([]).build().unwrap());
    for (name, value) in [("origin", "https://example.com"), ("host", "example.com")] {
        assert_eq!(browser.post(&open).header(name, value).send().await.unwrap().status(), 403);
    }
    for (address, token) in [("0.0.0.0:0", None), ("127.0.0.1:0", Some(""))] {
        let refusal = server().serve_http(TcpListener::bind(address).unwrap(), token).await;
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Config);
    }
}
