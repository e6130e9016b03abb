use std::sync::{Arc, Mutex};

use crate::{
    machine::history,
    message::Message,
    record::Record,
    support::sync::{Flag, lock},
};

/// Reaches a [`Run`](crate::Run) from another task while the loop has it. Clone it freely.
///
/// A message that has not landed when the turn ends is not lost: it stays
/// [queued](crate::Run::queued), and running again delivers it.
///
/// ```
/// use handloop::{Loop, Run, Stop, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let agent = Loop::builder(ScriptedModel::new().hang()).build()?;
/// let mut run = Run::new("Think for ever.");
/// let handle = run.handle();
/// tokio::spawn(async move { handle.cancel() });
///
/// assert_eq!(agent.run(&mut run).await?.stop(), Stop::Cancelled);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct RunHandle {
    pub(crate) mailbox: Arc<Mailbox>,
    pub(crate) key: Option<Arc<str>>,
}

#[derive(Debug, Default)]
pub(crate) struct Mailbox {
    pub(crate) cancel: Flag,
    /// [`Record::Queued`]s that the run has yet to take in.
    pub(crate) letters: Mutex<Vec<Record>>,
}

impl RunHandle {
    /// Ends the turn at once, with a result for each call. If the loop is not running, this holds
    /// until it is, or until a new turn is [pushed](crate::Run::push).
    pub fn cancel(&self) {
        self.mailbox.cancel.raise();
    }

    /// Adds a message that lands before the next step. If the model was about to stop, it goes on.
    pub fn steer(&self, message: impl Into<Message>) {
        self.post(message.into(), false);
    }

    /// Adds a message that waits until the model has answered, and then begins a new turn.
    pub fn follow_up(&self, message: impl Into<Message>) {
        self.post(message.into(), true);
    }

    /// A handle whose message is dropped if the run has ever had one with this key. Use it where a
    /// message can arrive twice, as from a queue or a request that is tried again.
    #[must_use]
    pub fn with_key(&self, key: impl AsRef<str>) -> Self {
        Self { mailbox: self.mailbox.clone(), key: Some(key.as_ref().into()) }
    }

    fn post(&self, message: Message, follow_up: bool) {
        let message = history::as_user(message);
        lock(&self.mailbox.letters).push(Record::Queued {
            message,
            follow_up,
            key: self.key.clone(),
        });
    }
}
