//! An agent's conversations: opening one, running its turn, and following that.

use std::{fmt, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use handloop::{Error, ErrorKind, HeldCall, Loop, Run, Stop};
use http::{Request, Response, StatusCode};
use tokio::sync::{oneshot, watch};

use super::{
    body::Body,
    declared, hosts,
    log::{Follower, Log},
    refusal::Refusal,
    slots::{Key, Running, Slot, Slots},
    wish::Wish,
};
use crate::{ending::Ending, name, view::Turn, wait::Wait};

type Open = dyn Fn(Chat) -> BoxFuture<'static, Result<Option<Run>, Error>> + Send + Sync;

const BUSY: &str = "The agent is still answering. Wait for it, or stop it.";

/// An agent's conversations with web clients. Make one, and clone it for each route.
///
/// A turn runs in a task of its own. It goes on when its client leaves, and any number of clients
/// can follow it from this process.
///
/// ```
/// use handloop::{FileJournal, Loop, Run, testing::ScriptedModel};
/// use handloop_ui::{Chat, Chats};
///
/// let agent = Loop::builder(ScriptedModel::new()).build()?;
/// let chats = Chats::new(agent, async |chat: Chat| {
///     Run::open(FileJournal::open(format!("chats/{}.jsonl", chat.id())).await?).await
/// });
/// # Ok::<(), handloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Chats {
    agent: Loop,
    open: Arc<Open>,
    slots: Slots,
    owner: String,
    is_for_client: Arc<dyn Fn(&HeldCall) -> bool + Send + Sync>,
    hosts: Vec<String>,
    takes_tools: bool,
    pub(crate) max_body_bytes: usize,
}

/// The conversation that [`Chats`] asks you to open.
#[derive(Clone, Debug)]
pub struct Chat {
    key: Key,
    is_only_read: bool,
}

impl Chat {
    /// The client's id for it: 1 to 128 ASCII letters, digits, `-` or `_`.
    pub fn id(&self) -> &str {
        &self.key.id
    }

    /// [Whose](Chats::of) it is. Empty if nobody was named.
    pub fn owner(&self) -> &str {
        &self.key.owner
    }

    /// Whether it will only be shown, so that there is no need to lock or create a journal.
    pub fn is_only_read(&self) -> bool {
        self.is_only_read
    }
}

impl Chats {
    /// `open` returns a conversation's run, [tied to its journal](Run::open). That is all the memory
    /// there is between two requests. It can return an `Option` instead, whose `None` is status 404.
    pub fn new<F, R>(agent: Loop, open: impl Fn(Chat) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<R, Error>> + Send + 'static,
        R: Into<Option<Run>>,
    {
        Self {
            agent,
            open: Arc::new(move |chat| open(chat).map(|opened| opened.map(R::into)).boxed()),
            slots: Slots::default(),
            owner: String::new(),
            is_for_client: Arc::new(|_| false),
            hosts: Vec::new(),
            takes_tools: false,
            max_body_bytes: 16 << 20,
        }
    }

    /// The conversations of one user. Without this, anyone who knows an id has that conversation.
    ///
    /// Name the user whom you have signed in, and make the [owner](Chat::owner) part of the journal's key.
    #[must_use]
    pub fn of(&self, owner: impl Into<String>) -> Self {
        Self { owner: owner.into(), ..self.clone() }
    }

    /// Sets the largest request. The default is 16 MiB.
    #[must_use]
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.max_body_bytes = bytes;
        self
    }

    /// Whether a request may bring [tools of its own](crate::client_tool), as those of CopilotKit and
    /// assistant-ui do. Off by default, since the model reads their descriptions and no prompt check does.
    #[must_use]
    pub fn allow_client_tools(mut self, on: bool) -> Self {
        self.takes_tools = on;
        self
    }

    /// Picks the held calls that the client may approve or deny, or whose forms it may fill. By default
    /// there are none, since a customer must not approve their own refund.
    ///
    /// Decide the others on the run and [save](Run::save) it. The client's next request takes it up.
    #[must_use]
    pub fn let_client_decide(
        mut self,
        which: impl Fn(&HeldCall) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.is_for_client = Arc::new(which);
        self
    }

    /// Adds a name, such as `chat.example.com`, under which the server is reached or from which its page
    /// comes. Without one, a request must be for `localhost` or an IP address, and from no other origin.
    #[must_use]
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// The response to give if a request is for a [host](Self::allow_host) that is not yours, or from
    /// another site's page. The routes that take a request ask this themselves. Ask it in a middleware
    /// for those that take only an id, and for your own.
    pub fn refuse_stranger<B>(&self, request: &Request<B>) -> Option<Response<Body>> {
        hosts::check(request, &self.hosts).err().map(Refusal::into_response)
    }

    /// Cancels a conversation's turn if this process is running one, and waits until that has ended.
    ///
    /// A client's own way to stop only closes its connection, as a reload does. So give this a route.
    pub async fn cancel(&self, id: &str) {
        let Some(Running { mut log, handle }) = self.running(id).await else { return };
        handle.cancel();
        // This fails only if the turn's task is gone, which is an end too.
        let _ = log.wait_for(|log| log.ending.is_some()).await;
    }

    async fn running(&self, id: &str) -> Option<Running> {
        self.slots.get(self.key(id)).running.lock().await.clone()
    }

    /// Follows the turn that this process is running, from where it is now.
    pub(crate) async fn follow(&self, id: &str) -> Option<Follower> {
        Some(caught_up(self.running(id).await?.log))
    }

    /// Follows a conversation, running or not, and changes nothing.
    pub(crate) async fn look(&self, id: &str) -> Result<Follower, Refusal> {
        name::check(id)?;
        let slot = self.slots.get(self.key(id));
        let running = slot.running.lock().await;
        if let Some(running) = &*running {
            return Ok(caught_up(running.log.clone()));
        }
        Ok(self.at_rest(&self.open(Chat { key: self.key(id), is_only_read: true }).await?))
    }

    /// Does what a request asks, and follows the turn from there.
    pub(crate) async fn act(&self, mut wish: Wish) -> Result<Follower, Refusal> {
        name::check(&wish.chat)?;
        let agent = self.agent_for(&mut wish)?;
        let (id, key) = (wish.chat.clone(), self.key(&wish.chat));
        let slot = self.slots.get(key.clone());
        let mut running = slot.running.lock().await;
        if running.is_some() {
            return Err(Refusal::new(StatusCode::CONFLICT, BUSY));
        }
        let mut run = self.open(Chat { key, is_only_read: false }).await?;
        let waits = Wait::all(&run, &*self.is_for_client);
        let has_prompt = wish.prompt.is_some();
        wish.apply(&mut run, &waits)?;
        if run.prompt().is_none() {
            return Ok(self.at_rest(&run));
        }

        // Until the checks have seen a new prompt, no client is shown it.
        let mut turns = Turn::all(&agent, &run);
        if let Some(turn) = turns.last_mut().filter(|_| has_prompt) {
            turn.prompt = "…".into();
        }
        let (writer, log) = watch::channel(Log::new(turns));
        *running = Some(Running { log: log.clone(), handle: run.handle() });
        drop(running);
        let (screened, screening) = oneshot::channel();
        let chats = Self { agent, ..self.clone() };
        tokio::spawn(async move {
            // Whatever kept the checks from it, running meets that again and reports it.
            if chats.agent.screen(&mut run).await.is_ok() {
                writer.send_modify(|log| log.show_prompt(run.prompt()));
            }
            let _ = screened.send(());
            chats.drive(id, run, writer, slot).await;
        });
        let _ = screening.await;
        Ok(Follower::new(log))
    }

    async fn drive(self, id: String, mut run: Run, log: watch::Sender<Log>, slot: Arc<Slot>) {
        let mut events = run.events();
        let keep = async {
            while let Some(event) = events.next().await {
                log.send_modify(|log| log.add(event));
            }
        };
        let ending = match tokio::join!(self.agent.run(&mut run), keep).0 {
            Ok(outcome) if outcome.stop() == Stop::Paused => self.ending_of(&run),
            Ok(outcome) => Ending::Stopped(outcome),
            Err(error) => Ending::failed(&id, &error),
        };
        // A client sends its next request the moment that it sees the end, so all is let go first.
        drop(run);
        *slot.running.lock().await = None;
        log.send_modify(|log| log.ending = Some(ending));
    }

    fn agent_for(&self, wish: &mut Wish) -> Result<Loop, String> {
        if wish.tools.is_empty() {
            return Ok(self.agent.clone());
        }
        if !self.takes_tools {
            return Err("This server takes no tools from clients; see `allow_client_tools`.".into());
        }
        declared::add(&self.agent, std::mem::take(&mut wish.tools))
    }

    async fn open(&self, chat: Chat) -> Result<Run, Refusal> {
        let conversation = chat.id().to_owned();
        match (self.open)(chat).await {
            Ok(Some(run)) => Ok(run),
            Ok(None) => Err(Refusal::new(StatusCode::NOT_FOUND, "There is no such conversation.")),
            Err(error) if error.kind() == ErrorKind::Conflict => {
                Err(Refusal::new(StatusCode::CONFLICT, BUSY))
            }
            Err(error) => {
                tracing::error!(conversation, ?error, "the conversation cannot be opened");
                let why = "The conversation cannot be opened. The agent's log says why.";
                Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, why))
            }
        }
    }

    fn at_rest(&self, run: &Run) -> Follower {
        Follower::at_rest(Turn::all(&self.agent, run), self.ending_of(run))
    }

    fn ending_of(&self, run: &Run) -> Ending {
        if let Some(outcome) = run.outcome() {
            return Ending::Stopped(outcome.clone());
        }
        if run.prompt().is_none() {
            return Ending::Unbegun;
        }
        let waits = Wait::all(run, &*self.is_for_client);
        if waits.is_empty() { Ending::Unfinished } else { Ending::Paused(waits) }
    }

    fn key(&self, id: &str) -> Key {
        Key { owner: self.owner.clone(), id: id.into() }
    }
}

fn caught_up(log: watch::Receiver<Log>) -> Follower {
    let mut follower = Follower::new(log);
    while follower.read().is_some() {}
    follower
}

impl fmt::Debug for Chats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Chats");
        fields.field("agent", &self.agent).field("owner", &self.owner).finish_non_exhaustive()
    }
}
