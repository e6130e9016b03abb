//! A scripted Chat Completions server on loopback. It prints its address, serves until its input
//! ends, and then prints how many requests, results and bytes it got, and keeps the last request.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use memchr::memmem;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    sync::Barrier,
    time::{Instant, interval_at},
};
use work::Work;

const EVENT_END: &[u8] = b"\n\n\r\n";

struct Server {
    work: Work,
    replies: Vec<Vec<u8>>,
    /// Runs meet here before their first and last steps, so that all are really under way at once.
    meeting: Barrier,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    requests: usize,
    results: usize,
    bytes: usize,
    last: Vec<u8>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn serve(work: Work, file: &str) {
    let replies = (1..=work.steps).map(|step| crate::script::reply(work, step)).collect();
    let server = Server { work, replies, meeting: Barrier::new(work.runs), seen: Mutex::default() };
    let (server, socket) = (Arc::new(server), TcpSocket::new_v4().unwrap());
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(1 << 14).unwrap();
    println!("http://{}/v1", listener.local_addr().unwrap());

    let shared = server.clone();
    tokio::spawn(async move {
        loop {
            tokio::spawn(shared.clone().converse(listener.accept().await.unwrap().0));
        }
    });
    tokio::task::spawn_blocking(|| io::read_to_string(io::stdin())).await.unwrap().unwrap();
    let seen = server.seen.lock().unwrap();
    std::fs::write(file, &seen.last).unwrap();
    println!("{} {} {}", seen.requests, seen.results, seen.bytes);
}

impl Server {
    async fn converse(self: Arc<Self>, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut buffer = Vec::new();
        loop {
            let body = request(&mut stream, &mut buffer).await?;
            let results = memmem::find_iter(body, work::RESULT_MARK).count();
            assert!(
                body.len() > results * (work::RESULT_BYTES + self.work.text_bytes),
                "history is missing"
            );
            let is_last = results + 1 == self.work.steps;
            let number = {
                let seen = &mut *self.seen.lock().unwrap();
                seen.requests += 1;
                seen.results += results;
                seen.bytes += body.len();
                if is_last && seen.last.is_empty() {
                    seen.last = body.into();
                }
                seen.requests
            };
            if results == 0 || is_last {
                self.meeting.wait().await;
            }
            self.send(&self.replies[results], number, &mut stream).await?;
        }
    }

    async fn send(&self, reply: &[u8], number: usize, stream: &mut TcpStream) -> io::Result<()> {
        if self.work.pause_ms == 0 {
            return stream.write_all(reply).await;
        }
        // Real streams do not keep time with each other.
        let milliseconds = |count| Duration::from_millis(count as u64);
        let first = Instant::now() + milliseconds(number % self.work.pause_ms);
        let (mut ticks, mut sent) = (interval_at(first, milliseconds(self.work.pause_ms)), 0);
        for found in memmem::find_iter(reply, EVENT_END) {
            ticks.tick().await;
            stream.write_all(&reply[sent..found + EVENT_END.len()]).await?;
            sent = found + EVENT_END.len();
        }
        stream.write_all(&reply[sent..]).await
    }
}

/// The next request's body.
async fn request<'a>(stream: &mut TcpStream, buffer: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
    buffer.clear();
    loop {
        buffer.reserve(4096);
        if stream.read_buf(buffer).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut head = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(start) = head.parse(buffer).unwrap() {
            let length = head
                .headers
                .iter()
                .find(|header| header.name.eq_ignore_ascii_case("content-length"));
            let length: usize = str::from_utf8(length.unwrap().value).unwrap().parse().unwrap();
            if buffer.len() == start + length {
                return Ok(&buffer[start..]);
            }
        }
    }
}
