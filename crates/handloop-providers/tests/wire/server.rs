//! A loopback HTTP server that gives prepared replies and keeps what it was sent.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use handloop::{Deltas, Message, Model, ModelError, Request, Response, Value};
use handloop_providers::{Provider, ProviderBuilder};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

pub const KEY: &str = "dummy-key-123";

#[derive(Clone, Default)]
pub struct Canned {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// Each is an HTTP chunk, and so reaches the client as a read of its own.
    pub chunks: Vec<Vec<u8>>,
    pub then: Then,
    /// It waits until the server has had this many requests, so that they are all open at once.
    pub after_requests: usize,
    /// It becomes a 429 once it has been given this often in a second.
    pub per_second: Option<usize>,
}

#[derive(Clone, Default)]
pub enum Then {
    #[default]
    End,
    Drop,
    /// Ends the reply, and then closes the connection without having said so.
    Leave,
    /// Ends the reply, and drops the connection at its next request, as a balancer that forgot it does.
    Forget,
    Silence,
    Forever(Vec<u8>),
}

impl Canned {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, chunks: vec![body.to_string().into()], ..Self::default() }
    }

    pub fn events(events: impl IntoIterator<Item = impl ToString>) -> Self {
        let chunks =
            events.into_iter().map(|event| format!("data: {}\n\n", event.to_string()).into());
        Self { status: 200, chunks: chunks.collect(), ..Self::default() }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Seen {
    /// The port from which its connection came.
    pub port: u16,
    /// When it came, unless it was over the limit.
    pub served_at: Option<Instant>,
    /// The request line and the headers.
    pub head: String,
    pub text: String,
    pub body: Value,
}

#[derive(Clone)]
pub struct Server {
    pub url: String,
    state: Arc<Mutex<(VecDeque<Canned>, Vec<Seen>)>>,
}

impl Server {
    /// The last reply is given again to any later request.
    pub async fn start(replies: impl IntoIterator<Item = Canned>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let server =
            Self { url, state: Arc::new(Mutex::new((replies.into_iter().collect(), Vec::new()))) };
        let serving = server.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(socket));
            }
        });
        server
    }

    pub fn builder(&self, spec: &str) -> ProviderBuilder {
        let quick =
            Provider::builder(spec).retry_waits(Duration::from_millis(1), Duration::from_secs(1));
        quick.base_url(&self.url).api_key(KEY)
    }

    pub fn model(&self, spec: &str) -> Provider {
        self.builder(spec).build().unwrap()
    }

    /// How many connections are open. Each holds a clone of the server, and so do its owner and its listener.
    pub fn connections(&self) -> usize {
        Arc::strong_count(&self.state) - 2
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state.lock().unwrap().1.clone()
    }

    async fn serve(self, socket: TcpStream) -> std::io::Result<()> {
        socket.set_nodelay(true)?;
        let (port, mut socket) = (socket.peer_addr()?.port(), BufReader::new(socket));
        loop {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                if socket.read_line(&mut head).await? == 0 {
                    return Ok(());
                }
            }
            let length = header(&head, "content-length").and_then(|length| length.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            socket.read_exact(&mut body).await?;
            let text = String::from_utf8(body).unwrap();
            let reply = {
                let (replies, seen) = &mut *self.state.lock().unwrap();
                let recent = seen
                    .iter()
                    .filter_map(|seen| seen.served_at)
                    .filter(|at| at.elapsed().as_secs() == 0);
                let is_over = replies[0].per_second.is_some_and(|most| recent.count() >= most);
                seen.push(Seen {
                    port,
                    served_at: (!is_over).then(Instant::now),
                    head,
                    body: if text.starts_with('{') {
                        serde_json::from_str(&text).unwrap()
                    } else {
                        Value::Null
                    },
                    text,
                });
                if is_over {
                    Canned::new(429, "slow down")
                } else if replies.len() > 1 {
                    replies.pop_front().unwrap()
                } else {
                    replies[0].clone()
                }
            };

            while self.state.lock().unwrap().1.len() < reply.after_requests {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            let headers: String =
                reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            let head = format!(
                "HTTP/1.1 {} X\r\ntransfer-encoding: chunked\r\n{headers}\r\n",
                reply.status
            );
            let framed = |chunk: &Vec<u8>| {
                [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()
            };
            let chunks = reply.chunks.iter().filter(|chunk| !chunk.is_empty()).flat_map(framed);
            socket.write_all(&head.bytes().chain(chunks).collect::<Vec<_>>()).await?;
            match reply.then {
                Then::End => socket.write_all(b"0\r\n\r\n").await?,
                Then::Drop => return Ok(()),
                Then::Leave => return socket.write_all(b"0\r\n\r\n").await,
                Then::Forget => {
                    socket.write_all(b"0\r\n\r\n").await?;
                    return socket.read_u8().await.map(drop);
                }
                Then::Silence => std::future::pending().await,
                Then::Forever(chunk) => loop {
                    socket.write_all(&framed(&chunk)).await?;
                    tokio::task::yield_now().await;
                },
            }
        }
    }
}

pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = head.lines().filter_map(|line| line.split_once(": "));
    Some(headers.find(|(found, _)| found.eq_ignore_ascii_case(name))?.1)
}

pub async fn ask(model: &Provider) -> Result<Response, ModelError> {
    model.respond(Request::new(&[Message::user("Hi.")]), Deltas::default()).await
}

/// What a model of `spec` makes of one reply.
pub async fn read(spec: &str, reply: Canned) -> Result<Response, ModelError> {
    ask(&Server::start([reply]).await.builder(spec).retries(0).build().unwrap()).await
}

pub fn echo() -> handloop::AnyTool {
    handloop::tool_fn("echo", "Echoes.", async |arguments: Value| {
        handloop::ToolOutput::json(arguments)
    })
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    for word in words {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}
