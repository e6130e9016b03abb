//! A request that has been sent, and has no reply yet.

use futures::future::BoxFuture;
use handloop::CallContext;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{
        CancelledNotificationParam, ClientRequest, ProgressNotificationParam, ProgressToken,
        RequestId, ServerResult,
    },
    service::PeerRequestOptions,
};
use tokio::sync::broadcast;

/// Dropping it before the reply, as a cancel or a timeout does, tells the server.
pub(crate) struct Pending {
    server: Peer<RoleClient>,
    /// `None` once the reply has come.
    id: Option<RequestId>,
    token: ProgressToken,
    progress: broadcast::Receiver<ProgressNotificationParam>,
    reply: BoxFuture<'static, Result<ServerResult, ServiceError>>,
}

impl Pending {
    pub(crate) async fn send(
        server: &Peer<RoleClient>,
        request: ClientRequest,
        progress: broadcast::Receiver<ProgressNotificationParam>,
    ) -> Result<Self, ServiceError> {
        let sent =
            server.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let (id, token) = (Some(sent.id.clone()), sent.progress_token.clone());
        Ok(Self {
            server: server.clone(),
            id,
            token,
            progress,
            reply: Box::pin(sent.await_response()),
        })
    }

    /// Passes on the request's progress until its reply comes. Dropping this future loses nothing.
    pub(crate) async fn reply(
        &mut self,
        context: &CallContext,
    ) -> Result<ServerResult, ServiceError> {
        loop {
            tokio::select! {
                biased;
                note = self.progress.recv(), if !self.progress.is_closed() => {
                    if let Ok(note) = note && note.progress_token == self.token {
                        context.progress(&line(note));
                    }
                }
                reply = &mut self.reply => {
                    self.id = None;
                    return reply;
                }
            }
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(id) = self.id.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (server, cancel) =
                (self.server.clone(), CancelledNotificationParam::new(Some(id), None));
            runtime.spawn(async move { server.notify_cancelled(cancel).await });
        }
    }
}

fn line(note: ProgressNotificationParam) -> String {
    match (note.message, note.total) {
        (Some(message), _) => format!("{}\n", message.trim_end()),
        (None, Some(total)) => format!("{} of {total}\n", note.progress),
        (None, None) => format!("{}\n", note.progress),
    }
}
