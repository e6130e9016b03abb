//! A server written by hand, which does what no SDK would let it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::LazyLock,
    time::Duration,
};

use handloop::{Value, json, serde_json};

/// It is replaced by a call's `raw` argument, which need not be JSON.
const RAW: &str = "raw goes here";

/// A port that is open for as long as the process lives, on any system.
static PULSE: LazyLock<SocketAddr> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // Were its queue to fill, it would seem to be closed.
    std::thread::spawn(move || listener.incoming().for_each(drop));
    address
});

/// Whether the server that gave this result of its tool `state` is still running.
pub fn is_alive(state: &str) -> bool {
    TcpStream::connect(state.split_once(' ').unwrap().0).is_ok()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tools {
    Plain,
    Odd,
}

fn odd_tools() -> Value {
    let tool = |name: &str, field: Value| json!({"name": name, "inputSchema": {"type": "object", "properties": {"x": field}}});
    json!([
        tool("a.b", json!({})),
        tool("a_b", json!({})),
        tool("bound", json!({"type": "number", "minimum": 0, "exclusiveMinimum": true})),
        tool("tuple", json!({"type": "array", "items": [{"type": "integer"}, {"type": "string"}]})),
        tool("lost\u{1b}[2J", json!({"$ref": "#/$defs/nowhere"})),
        tool("raw", json!({})),
        {"name": "bare", "_meta": {"ui": {"visibility": ["model", "app"]}}},
        {"name": "button", "inputSchema": {}, "_meta": {"ui": {"visibility": ["app"]}}},
        {"name": "garbled", "inputSchema": "none"},
        {"name": "research", "inputSchema": {}, "execution": {"taskSupport": "required"}},
    ])
}

/// The reply to one message, if it gives one.
fn answer(message: &Value, tools: Tools, cancelled: &mut bool) -> Option<String> {
    let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
    let text = |text: String| json!({"content": [{"type": "text", "text": text}]});
    let params = &message["params"];
    *cancelled |= message["method"] == "notifications/cancelled";
    let result = match (
        message["method"].as_str()?,
        params["name"].as_str().or(params["cursor"].as_str()),
    ) {
        ("initialize", _) => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "mock", "version": "1"}})
        }
        ("server/discover", _) => {
            let error = json!({"code": -32601, "message": "Method not found"});
            return Some(
                json!({"jsonrpc": "2.0", "id": message["id"], "error": error}).to_string(),
            );
        }
        ("tools/list", _) if tools == Tools::Odd => json!({"tools": odd_tools()}),
        ("tools/list", None) => {
            json!({"tools": (["env.all", "see", "fail"].map(tool)), "nextCursor": ""})
        }
        ("tools/list", _) => json!({"tools": (["hang", "state", "die"].map(tool))}),
        (_, Some("env.all")) => text(format!("{:?}", std::env::vars().collect::<Vec<_>>())),
        (_, Some("see")) => {
            json!({"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}], "structuredContent": {"cats": 1}})
        }
        (_, Some("fail")) => json!({"content": [{"type": "text", "text": "No."}], "isError": true}),
        (_, Some("state")) => text(format!("{} {cancelled}", *PULSE)),
        (_, Some(name @ ("a.b" | "a_b" | "bound" | "tuple"))) => text(name.into()),
        (_, Some("raw")) => {
            json!({"content": [{"type": "text", "text": "Found 1 row."}], "structuredContent": {"row": RAW}})
        }
        (_, Some("bare")) => {
            let error = json!({"code": params["arguments"]["code"], "message": "No."});
            return Some(
                json!({"jsonrpc": "2.0", "id": message["id"], "error": error}).to_string(),
            );
        }
        (_, Some("die")) => std::process::exit(1),
        _ => return None,
    };
    let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string();
    let raw = params["arguments"]["raw"].as_str().unwrap_or_default();
    Some(reply.replace(&format!("{RAW:?}"), raw))
}

/// It stays when its input closes, as a hung server would.
pub fn serve_on_stdio(tools: Tools) {
    let mut cancelled = false;
    for line in std::io::stdin().lines() {
        answer(&serde_json::from_str(&line.unwrap()).unwrap(), tools, &mut cancelled)
            .inspect(|line| println!("{line}"));
    }
    std::thread::sleep(Duration::from_secs(60));
}

/// The two forms in which a server can reply over HTTP.
#[derive(Clone, Copy, PartialEq)]
pub enum Replies {
    Events,
    Json,
}

pub fn serve_over_http(tools: Tools, replies: Replies) -> String {
    let kind = if replies == Replies::Json { "application/json" } else { "text/event-stream" };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let (head, message) = read_request(&socket);
            let is_refused = message["params"]["name"] == "die";
            let (status, body) = match (!is_refused)
                .then(|| answer(&message, tools, &mut false))
                .flatten()
            {
                _ if !head.contains(&"authorization: Bearer dummy".into()) => (401, String::new()),
                _ if is_refused => (429, String::new()),
                Some(reply) if replies == Replies::Json => (200, reply),
                Some(reply) => (200, format!("data: {reply}\n\n")),
                None => (if message.is_null() { 405 } else { 202 }, String::new()),
            };
            let _ = write!(
                socket,
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: {kind}\r\n\r\n{body}"
            );
        }
    });
    url
}

fn read_request(socket: &TcpStream) -> (Vec<String>, Value) {
    let mut reader = BufReader::new(socket);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    (head, serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default())
}

/// The transport of 2024-11-05, which names this endpoint for its messages.
pub fn serve_over_old_events(endpoint: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/sse", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stream = None;
        for mut socket in listener.incoming().flatten() {
            let (head, message) = read_request(&socket);
            if head[0].starts_with("GET /sse") {
                let opening = "HTTP/1.1 200 X\r\ncontent-type: text/event-stream\r\n\r\n";
                let _ = write!(socket, "{opening}event: endpoint\ndata: {endpoint}\n\n");
                stream = Some(socket);
                continue;
            }
            let status = if head[0].starts_with("POST /messages?id=1") { 202 } else { 405 };
            let _ = write!(socket, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\nAccepted");
            if let (202, Some(stream)) = (status, &mut stream)
                && let Some(reply) = answer(&message, Tools::Plain, &mut false)
            {
                let _ = write!(stream, "event: message\ndata: {reply}\n\n");
            }
        }
    });
    url
}
