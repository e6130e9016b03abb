//! A stretch of network between the journal and the test's server, which counts bytes and can fail.

use std::sync::{Arc, Mutex};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Half of the message arrives, and the connection closes.
    Cut,
    /// The message arrives, and the connection closes before any answer.
    Unanswered,
    /// Nothing more arrives, and nothing closes.
    Silent,
}

#[derive(Default)]
pub struct State {
    pub bytes: usize,
    pub messages: usize,
    /// What befalls the message with this number.
    pub fault: Option<(usize, Fault)>,
}

/// The same database's URL through a new relay.
pub async fn relay(url: &str) -> (String, Arc<Mutex<State>>) {
    let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url =
        url.replace(&server, &listener.local_addr().unwrap().to_string()) + "?sslmode=disable";
    let state = Arc::<Mutex<State>>::default();
    let shared = state.clone();
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            tokio::spawn(carry(near, TcpStream::connect(&server).await.unwrap(), shared.clone()));
        }
    });
    (url, state)
}

async fn carry(mut near: TcpStream, mut far: TcpStream, state: Arc<Mutex<State>>) -> Option<()> {
    near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
    let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        let (bytes, to) = tokio::select! {
            read = near.read(&mut up) => (&up[..read.ok()?], &mut far),
            read = far.read(&mut down) => (&down[..read.ok()?], &mut near),
        };
        bytes.first()?;
        let fault = {
            let state = &mut *state.lock().unwrap();
            (state.bytes, state.messages) = (state.bytes + bytes.len(), state.messages + 1);
            state.fault.take_if(|(at, _)| *at == state.messages).map(|(_, fault)| fault)
        };
        match fault {
            None => to.write_all(bytes).await.ok()?,
            Some(Fault::Cut) => return to.write_all(&bytes[..bytes.len() / 2]).await.ok(),
            Some(Fault::Unanswered) => return to.write_all(bytes).await.ok(),
            Some(Fault::Silent) => std::future::pending().await,
        }
    }
}
