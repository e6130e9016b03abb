//! The AI SDK's UI message stream, which `useChat` and assistant-ui speak.
//!
//! ```
//! use axum::{Router, extract::{Path, Request, State}, routing::{get, post}};
//! use handloop_ui::{Chats, ai_sdk};
//!
//! type S = State<Chats>;
//! type Id = Path<String>;
//!
//! let routes: Router<Chats> = Router::new()
//!     .route("/api/chat", post(async |State(chats): S, request: Request| ai_sdk::respond(&chats, request).await))
//!     .route("/api/chat/{id}", get(async |State(chats): S, Path(id): Id| ai_sdk::messages(&chats, &id).await))
//!     .route("/api/chat/{id}/stream", get(async |State(chats): S, Path(id): Id| ai_sdk::reconnect(&chats, &id).await))
//!     .route("/api/chat/{id}/stop", post(async |State(chats): S, Path(id): Id| chats.cancel(&id).await));
//! ```

mod chunks;
mod history;
mod parts;
mod request;

use http::{HeaderValue, Request, Response, StatusCode};

use crate::web::{self, Body, BoxError, Chats, Follower, Refusal};
use chunks::{Chunks, Start};

/// Serves the `POST` of `useChat`: a new, edited or regenerated message, approvals, or the results of
/// the page's tools. The response streams the turn until it ends or pauses.
pub async fn respond<B>(chats: &Chats, request: Request<B>) -> Response<Body>
where
    B: http_body::Body<Error: Into<BoxError>>,
{
    if let Some(refusal) = chats.refuse_stranger(&request) {
        return refusal;
    }
    let responding = async {
        let (wish, start) = web::read(request, chats.max_body_bytes, request::parse).await?;
        let chat = wish.chat.clone();
        let tab = wish.prompt.as_ref().map(|prompt| prompt.tab.clone());
        Ok(stream(chats.act(wish).await?, Chunks::new(chat, tab, start)))
    };
    responding.await.unwrap_or_else(Refusal::into_response)
}

/// Serves the `GET` of `resume: true`. It streams the latest turn from its start, and follows it if it
/// is under way. It never runs anything.
// An ended turn is streamed too, since it may have ended after the page got its messages.
pub async fn reconnect(chats: &Chats, id: &str) -> Response<Body> {
    match chats.look(id).await {
        Ok(follower) if follower.turns.is_empty() => {
            let mut response = Body::whole("text/plain", String::new());
            *response.status_mut() = StatusCode::NO_CONTENT;
            response
        }
        Ok(follower) => stream(follower, Chunks::new(id.into(), None, Start::FromNothing)),
        Err(refusal) => refusal.into_response(),
    }
}

/// The conversation as a JSON array of `UIMessage`s, for a page to begin with.
pub async fn messages(chats: &Chats, id: &str) -> Response<Body> {
    match chats.look(id).await {
        Ok(mut follower) => {
            follower.end();
            Body::whole("application/json", history::messages(id, &follower.turns).to_string())
        }
        Err(refusal) => refusal.into_response(),
    }
}

fn stream(follower: Follower, chunks: Chunks) -> Response<Body> {
    let mut response = web::stream(follower, chunks);
    response.headers_mut().insert("x-vercel-ai-ui-message-stream", HeaderValue::from_static("v1"));
    response
}
