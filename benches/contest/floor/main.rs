//! A bare HTTP client that sends the bytes that handloop sent, and discards the replies.
//!
//! Its third argument is a file with handloop's last request. Each earlier one is a start of that.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use work::Work;

const END: &[u8] = b"]}";

struct Request(std::array::IntoIter<Bytes, 2>);

impl Body for Request {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.next().map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.len() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.as_slice().iter().map(|bytes| bytes.len() as u64).sum())
    }
}

#[tokio::main]
async fn main() {
    let (work, url) = Work::from_arguments();
    let url = url.expect("the server's address") + "/chat/completions";
    let last = Bytes::from(std::fs::read(std::env::args().nth(3).expect("a file")).unwrap());
    let replies = memchr::memmem::find_iter(&last, br#",{"role":"assistant""#);
    let ends: Arc<[_]> = replies.chain([last.len() - END.len()]).collect();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();

    let run = |_| {
        let (client, url, last, ends) = (client.clone(), url.clone(), last.clone(), ends.clone());
        tokio::spawn(async move {
            for end in ends.iter() {
                let body =
                    reqwest::Body::wrap(Request([last.slice(..end), END.into()].into_iter()));
                let mut reply = client.post(&url).body(body).send().await.unwrap();
                while reply.chunk().await.unwrap().is_some() {}
            }
        })
    };
    for task in Vec::from_iter((0..work.runs).map(run)) {
        task.await.unwrap();
    }
}
