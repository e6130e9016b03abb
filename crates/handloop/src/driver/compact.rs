//! Getting a reply from a history that may not fit.

use std::sync::Arc;

use super::{Clock, Loop};
use crate::{
    Compacted, Compaction, Error, ErrorKind, Message, Model, ModelErrorKind, Record, Run, Usage,
    compaction, message::history,
};

/// Each halves the history, so these are enough for one that is thirty times too large.
const OVERFLOW_RETRIES: u32 = 5;

impl Loop {
    /// Records the model's next reply, unless the run is halted first.
    pub(super) async fn respond(
        &self,
        run: &mut Run,
        last: bool,
        clock: &Clock,
    ) -> Result<bool, Error> {
        let window = run.machine.window(&self.config.model.info());
        if let Some(window) =
            window.filter(|window| run.machine.is_crowded(&self.config.rules, *window))
        {
            self.compact(run, window, false, clock).await?;
        }
        let mut retries = 0..OVERFLOW_RETRIES;
        loop {
            run.save().await?;
            let error = match clock.unless_halted(self.ask(run, last, clock)).await {
                None => return Ok(false),
                Some(Err(error)) => error,
                Some(Ok(reply)) => {
                    run.record(Record::Replied(Arc::new(reply)));
                    run.save().await?;
                    return self.check_priced(run).map(|()| true);
                }
            };
            let overflowed =
                error.model_error().is_some_and(|it| it.kind() == ModelErrorKind::ContextOverflow);
            let too_large = run.machine.next_request(&self.config.rules).tokens;
            let window = window.map_or(too_large, |known| known.min(too_large));
            if !(overflowed
                && retries.next().is_some()
                && self.compact(run, window, true, clock).await?)
            {
                return if run.mailbox.cancel.is_raised() { Ok(false) } else { Err(error) };
            }
        }
    }

    /// Returns whether the history became smaller.
    async fn compact(
        &self,
        run: &mut Run,
        window: u64,
        overflowed: bool,
        clock: &Clock,
    ) -> Result<bool, Error> {
        let Some(compactor) = &self.config.compactor else { return Ok(false) };
        let (rules, machine) = (&self.config.rules, &run.machine);
        let mut job = Compaction {
            messages: &machine.history,
            request: machine.request(),
            model: &self.config.model,
            target: machine.compaction_target(rules, window),
            usage: Usage::default(),
        };
        let result = clock.unless_halted(compactor.compact(&mut job)).await.transpose();
        let result =
            result.map_err(Error::from).and_then(|messages| messages.map(sendable).transpose());
        let before = job.size(job.messages);
        let smaller = result
            .as_ref()
            .ok()
            .and_then(Option::as_deref)
            .filter(|it| job.size(it) * 10 <= before * 9);

        // What was spent is recorded even if nothing came of it.
        let is_smaller = smaller.is_some();
        if is_smaller || job.usage != Usage::default() {
            let messages = smaller.unwrap_or(job.messages);
            let compacted = Compacted {
                pieces: compaction::pieces(job.messages, messages.into()),
                usage: job.usage,
                before_tokens: machine.next_request(rules).tokens,
                after_tokens: machine.calibrated(rules, job.size(messages)),
                too_large_for: overflowed.then(|| self.config.model.info().name().into()),
            };
            run.record(Record::Compacted(compacted));
        }
        result.map(|_| is_smaller)
    }
}

fn sendable(messages: Vec<Message>) -> Result<Vec<Message>, Error> {
    let checked =
        if messages.is_empty() { Err("there are none".into()) } else { history::check(&messages) };
    let refuse = |why| {
        Error::new(
            ErrorKind::Config,
            format!("the compactor gave messages that cannot be sent: {why}"),
        )
    };
    checked.map(|()| messages).map_err(refuse)
}
