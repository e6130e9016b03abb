//! An HTTP/1.1 connection that is driven by the task that reads from it.
//!
//! The usual clients give each connection a task of its own, which hands over one chunk at a time.
//! A streamed reply has a chunk for each token, and those hand-overs cost more than all else.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
};

use bytes::Bytes;
use hyper::{
    Request, Response,
    body::{Body, Incoming},
    client::conn::http1,
};
use tokio::task::coop::consume_budget;

use super::{body::Chunks, lock, route::Stream};

/// After this many rounds without a result, other tasks get a turn.
const MAX_ROUNDS: usize = 8;

pub(super) struct Connection {
    sender: http1::SendRequest<Chunks>,
    driver: Driver,
}

struct Driver {
    /// `None` once it has ended.
    io: Option<http1::Connection<Box<dyn Stream>, Chunks>>,
    bell: Arc<Bell>,
    waker: Waker,
}

/// hyper's two halves wake each other. While we are polling both, that need not reach the runtime.
#[derive(Default)]
struct Bell(Mutex<Listener>);

#[derive(Default)]
enum Listener {
    #[default]
    Polling,
    Rung,
    Asleep(Waker),
}

impl Connection {
    pub(super) async fn over(stream: Box<dyn Stream>) -> hyper::Result<Box<Self>> {
        let (sender, io) = http1::handshake(stream).await?;
        let bell = Arc::<Bell>::default();
        Ok(Box::new(Self {
            sender,
            driver: Driver { io: Some(io), waker: bell.clone().into(), bell },
        }))
    }

    /// Whether it can take a request now. The server may have closed it since the last.
    pub(super) fn is_ready(&mut self) -> bool {
        self.driver.advance();
        self.sender.is_ready() && self.driver.io.is_some()
    }

    pub(super) async fn send(
        &mut self,
        request: Request<Chunks>,
    ) -> hyper::Result<Response<Incoming>> {
        self.driver.until(self.sender.send_request(request)).await
    }

    /// More of the body of the response that [`send`](Self::send) gave.
    pub(super) async fn chunk(&mut self, body: &mut Incoming) -> hyper::Result<Option<Bytes>> {
        consume_budget().await;
        let frame = self.driver.until(poll_fn(|cx| Pin::new(&mut *body).poll_frame(cx))).await;
        Ok(frame.transpose()?.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

impl Driver {
    async fn until<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|cx| {
            *lock(&self.bell.0) = Listener::Polling;
            for _ in 0..MAX_ROUNDS {
                self.advance();
                if let Poll::Ready(done) = work.as_mut().poll(&mut Context::from_waker(&self.waker))
                {
                    return Poll::Ready(done);
                }
                let listener = &mut *lock(&self.bell.0);
                if let Listener::Polling = std::mem::take(listener) {
                    *listener = Listener::Asleep(cx.waker().clone());
                    return Poll::Pending;
                }
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }

    /// Reads and writes what it can. A failure goes to the request or its body.
    fn advance(&mut self) {
        self.io.take_if(|io| Pin::new(io).poll(&mut Context::from_waker(&self.waker)).is_ready());
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let listener = std::mem::replace(&mut *lock(&self.0), Listener::Rung);
        if let Listener::Asleep(task) = listener {
            task.wake();
        }
    }
}
