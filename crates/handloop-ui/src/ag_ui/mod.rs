//! AG-UI 1.0 over server-sent events, which CopilotKit speaks.
//!
//! Each stream begins with a snapshot of the journal's messages, which replaces the client's own.
//!
//! ```
//! use axum::{Router, extract::{Path, Request, State}, routing::post};
//! use handloop_ui::{Chats, ag_ui};
//!
//! type S = State<Chats>;
//!
//! let routes: Router<Chats> = Router::new()
//!     .route("/ag-ui", post(async |State(chats): S, request: Request| ag_ui::respond(&chats, request).await))
//!     .route("/ag-ui/connect", post(async |State(chats): S, request: Request| ag_ui::reconnect(&chats, request).await))
//!     .route("/ag-ui/{id}/stop", post(async |State(chats): S, Path(id): Path<String>| chats.cancel(&id).await));
//! ```

mod events;
mod history;
mod request;

use http::{Request, Response};

use crate::web::{self, Body, BoxError, Chats, Place, Refusal};
use events::Events;

/// Serves `runAgent`: a new or regenerated message, answers to interrupts, or the results of the
/// page's tools. The response streams the turn until it ends or pauses.
///
/// A request with nothing new follows the turn under way, or takes up one that was left unfinished.
pub async fn respond<B>(chats: &Chats, request: Request<B>) -> Response<Body>
where
    B: http_body::Body<Error: Into<BoxError>>,
{
    if let Some(refusal) = chats.refuse_stranger(&request) {
        return refusal;
    }
    let responding = async {
        let (ids, wish) = web::read(request, chats.max_body_bytes, request::parse).await?;
        let is_new = wish.prompt.as_ref().is_some_and(|prompt| prompt.place == Place::End);
        let has_news = is_new || !wish.decisions.is_empty();
        if !has_news && let Some(follower) = chats.follow(&ids.thread).await {
            return Ok(web::stream(follower, Events::new(ids)));
        }
        let follower = chats.act(wish).await?;
        Ok(web::stream(follower, Events::new(ids)))
    };
    responding.await.unwrap_or_else(Refusal::into_response)
}

/// Serves `connectAgent`. It sends the thread and what that waits for, and follows the turn if one is
/// under way. It reads only the request's ids, and never runs anything.
pub async fn reconnect<B>(chats: &Chats, request: Request<B>) -> Response<Body>
where
    B: http_body::Body<Error: Into<BoxError>>,
{
    if let Some(refusal) = chats.refuse_stranger(&request) {
        return refusal;
    }
    let responding = async {
        let read_ids = |mut fields| request::ids(&mut fields);
        let ids = web::read(request, chats.max_body_bytes, read_ids).await?;
        let follower = chats.look(&ids.thread).await?;
        Ok(web::stream(follower, Events::new(ids)))
    };
    responding.await.unwrap_or_else(Refusal::into_response)
}
