//! Running a conversation's turn, and stopping it.

use std::sync::Arc;

use handloop::{Run, RunState, Stop, Turn};
use tokio::sync::{oneshot, watch};

use super::{
    chats::Chats,
    declared,
    log::{Follower, Log},
    opening::{Access, Opened, finished},
    place::Began,
    refusal::Refusal,
    slots::{Running, Slot},
    wish::Wish,
};
use crate::{ending::Ending, wait::Wait};

impl Chats {
    /// Cancels a conversation's turn, and waits until that has ended. One that a crash or a failure left
    /// unfinished ends too, and one that waits for a decision goes on waiting.
    ///
    /// A client's own way to stop only closes its connection, as a reload does. So this has a route.
    pub async fn cancel(&self, id: &str) {
        let (chats, Ok(slot)) = (self.clone(), self.slot(id)) else { return };
        let _ = tokio::spawn(async move {
            let mut running = slot.running.lock().await;
            let Some(Running { log, handle, is_cancelled }) = &mut *running else {
                return chats.cancel_unfinished(&slot).await;
            };
            handle.cancel();
            *is_cancelled = true;
            let mut log = log.clone();
            drop(running);
            // This fails only if the turn's task is gone, which is an end too.
            let _ = log.wait_for(|log| log.ending.is_some()).await;
        })
        .await;
    }

    async fn cancel_unfinished(&self, slot: &Slot) {
        let Ok(opened) = self.open(slot, Access::Read).await else { return };
        let is_unfinished = |run: &Run| run.prompt().is_some() && run.state() == RunState::Active;
        let is_due = is_unfinished(&opened.run);
        self.put_away(opened, slot);
        if is_due
            && let Ok(Opened { mut run, .. }) = self.open(slot, Access::Write).await
            && is_unfinished(&run)
        {
            run.handle().cancel();
            if let Err(error) = self.agent.run(&mut run).await {
                tracing::error!(
                    conversation = slot.key.id(),
                    ?error,
                    "the turn cannot be cancelled"
                );
            }
        }
    }

    /// Does what a request asks, and follows the turn from there.
    pub(crate) async fn act(&self, mut wish: Wish) -> Result<Follower, Refusal> {
        let (mut chats, slot) = (self.clone(), self.slot(&wish.chat)?);
        if !wish.tools.is_empty() {
            if !self.takes_tools {
                let why = "This server takes no tools from clients; see `allow_client_tools`.";
                return Err(why.to_owned().into());
            }
            chats.agent = declared::add(&self.agent, std::mem::take(&mut wish.tools))?;
        }
        finished(tokio::spawn(chats.begin(wish, slot))).await?
    }

    async fn begin(self, wish: Wish, slot: Arc<Slot>) -> Result<Follower, Refusal> {
        let mut running = slot.running.lock().await;
        // A turn whose task has crashed is over.
        if running.as_ref().is_some_and(|running| running.log.has_changed().is_ok()) {
            return Err(Refusal::busy());
        }
        let mut opened = self.open(&slot, Access::Write).await?;
        let is_first = opened.run.turns().is_empty();
        let waits = Wait::all(&opened.run, &*self.is_for_client);
        let began = wish.apply(&mut opened.run, &waits)?;
        if opened.run.prompt().is_none() {
            return self.at_rest(opened, &slot).await;
        }

        let mut opened = self.viewed(opened).await?;
        let mut log = Log::new(opened.view.turns.clone());
        // Until the checks have seen a new prompt, no client is shown it.
        if began != Began::Nothing {
            log.show_prompt(Some(&"…".into()));
        }
        let (writer, log) = watch::channel(log);
        let handle = opened.run.handle();
        *running = Some(Running { log: log.clone(), handle, is_cancelled: false });
        drop(running);
        let (screened, screening) = oneshot::channel();
        tokio::spawn(async move {
            // Whatever kept the checks from it, running meets that again and reports it.
            if self.agent.screen(&mut opened.run).await.is_ok() {
                writer.send_modify(|log| log.show_prompt(opened.run.prompt()));
                if is_first && let Some(prompt) = opened.run.prompt() {
                    self.title_after(prompt, &slot.key).await;
                }
            }
            let _ = screened.send(());
            self.drive(opened, began, writer, slot).await;
        });
        let _ = screening.await;
        Ok(Follower::new(log))
    }

    async fn drive(
        self,
        mut opened: Opened,
        began: Began,
        log: watch::Sender<Log>,
        slot: Arc<Slot>,
    ) {
        let run = &mut opened.run;
        let keep = |event| log.send_modify(|log| log.add(event));
        let ending = match self.agent.watch(run, keep).await {
            Ok(outcome) if outcome.stop() == Stop::Paused => self.ending_of(run),
            Ok(outcome) => Ending::Stopped(outcome),
            Err(error) => Ending::failed(slot.key.id(), &error),
        };
        let mut restored = None;
        if began == Began::Again && has_nothing_to_show(run) && self.restore(run).await {
            opened.view.update(&self.agent, run);
            restored = Some(opened.view.turns.clone());
        }

        // A client sends its next request the moment that it sees the end, so all is let go first.
        let mut running = slot.running.lock().await;
        // A cancel that came too late would hold for the run's next turn.
        let is_cancelled = running.take().is_some_and(|running| running.is_cancelled);
        if is_cancelled || matches!(ending, Ending::Failed(_)) {
            drop(opened);
        } else {
            self.put_away(opened, &slot);
        }
        drop(running);
        log.send_modify(|log| (log.ending, log.restored) = (Some(ending), restored));
    }

    /// Brings back the turn that a regenerate replaced, and says whether it could.
    async fn restore(&self, run: &mut Run) -> bool {
        if !run.undo_rewind() {
            return false;
        }
        // The rewind closed the calls that it waited for, so it can only end.
        if run.state() == RunState::Active {
            run.handle().cancel();
            return self.agent.run(run).await.is_ok();
        }
        run.save().await.is_ok()
    }
}

/// Whether the latest turn has come to no words, no change and no question.
fn has_nothing_to_show(run: &Run) -> bool {
    let words = run.outcome().and_then(|outcome| outcome.answer().or(outcome.cut_off_text()));
    let has_changed = run.turns().last().is_some_and(Turn::has_changed_anything);
    words.is_none() && !has_changed && run.held().next().is_none()
}
