//! Running calls together.

use std::{future::poll_fn, task::Poll};

use futures::{StreamExt, channel::mpsc};
use tokio::task::{JoinError, JoinSet};
use tracing::Instrument;

use super::{
    job::{Done, Job},
    parent::{Relay, Relayed},
    spans,
    state::Driver,
};
use crate::{
    error::Error,
    error_kind::ErrorKind,
    machine::{Ended, Order, Report},
    record::Record,
};

/// What can happen while calls run.
enum News {
    Relayed(Relayed),
    Ended(Box<Result<Done, JoinError>>),
    AllEnded,
}

impl Driver<'_> {
    /// Stores each result as it comes. After a fatal error or a halt some calls are still open,
    /// and the machine closes them.
    pub(super) async fn execute(&mut self, orders: Vec<Order>) -> Result<(), Error> {
        if !self.record_starts(&orders).await? {
            return Ok(());
        }

        // Each call is a task of its own, so one that blocks its thread cannot hold up a cancel.
        let mut jobs = JoinSet::new();
        let (sender, mut relayed) = mpsc::unbounded();
        for mut order in orders {
            order.begin(self.clock.now_us());
            let span = spans::tool(&self.config, &order.call);
            let relay = Relay::new(&mut order, sender.clone());
            jobs.spawn(Job::new(&self.config, self.run, order, Some(relay)).run().instrument(span));
        }
        // Dropping the last sender wakes the receiver. Were that ours, the run would wake itself for nothing.
        drop(sender);
        while self.fatal.is_none() && !self.is_stalled && !self.run.machine.is_halting() {
            let news = poll_fn(|context| {
                if let Poll::Ready(Some(relayed)) = relayed.poll_next_unpin(context) {
                    return Poll::Ready(News::Relayed(relayed));
                }
                match jobs.poll_join_next(context) {
                    Poll::Ready(Some(joined)) => Poll::Ready(News::Ended(Box::new(joined))),
                    Poll::Ready(None) => Poll::Ready(News::AllEnded),
                    Poll::Pending => Poll::Pending,
                }
            });
            match self.clock.wait(news).await.ok() {
                Some(News::Relayed(relayed)) => self.store(relayed).await?,
                Some(News::Ended(joined)) => self.finish(*joined).await?,
                Some(News::AllEnded) | None => break,
            }
        }
        Ok(())
    }

    /// Stores that the calls begin, and says whether they may. That can take long, or fail.
    async fn record_starts(&mut self, orders: &[Order]) -> Result<bool, Error> {
        for order in orders {
            self.run.record(Record::Started { call: order.call.id.clone(), effect: order.effect });
        }
        let saved = self.save().await;
        let is_in_time = orders.iter().all(|order| order.can_begin(self.clock.now_us()));
        if saved.is_ok() && is_in_time && self.clock.check().is_ok() {
            return Ok(true);
        }
        for order in orders {
            self.run.record(Record::Allowed {
                call: order.call.id.clone(),
                effect: Some(order.effect),
            });
        }
        saved.map(|()| false)
    }

    async fn store(&mut self, relayed: Relayed) -> Result<(), Error> {
        // A sub-agent that was given up on can still have sent something.
        if self.run.machine.open_call(&relayed.call).is_none() {
            return Ok(());
        }
        let nested =
            |record| Record::Nested { call: relayed.call.clone(), record: Box::new(record) };
        let withdrawals = Record::withdrawals(&relayed.records);
        for record in relayed.records {
            self.run.record(nested(record));
        }
        let saved = self.save().await;
        if saved.is_ok() && !self.is_stalled {
            let _ = relayed.stored.send(());
            return Ok(());
        }
        // Without our word, the sub-agent begins none of the calls that it has just recorded.
        for record in withdrawals {
            self.run.record(nested(record));
        }
        saved
    }

    async fn finish(&mut self, joined: Result<Done, JoinError>) -> Result<(), Error> {
        // A job catches every panic, so it fails only when the runtime shuts down.
        let Done { order, ended } =
            joined.map_err(|error| Error::new(ErrorKind::Tool, error.to_string()))?;
        let ended = ended.unwrap_or_else(|fatal| {
            self.fatal = Some(fatal);
            Ended::Fatally
        });
        for record in self.run.machine.ended(&order, ended, self.clock.now_us()) {
            self.run.record(record);
        }
        if self.fatal.is_some() {
            self.run.machine.hear(Report::ToolFailed);
            return Ok(());
        }
        self.save().await
    }
}
