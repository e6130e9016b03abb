//! Requests to a model: a step's, a choice's and a compactor's. They all go through `send`.

use std::{
    future::poll_fn,
    mem,
    pin::pin,
    sync::{Mutex, Once, OnceLock},
    task::Poll,
};

use async_trait::async_trait;
use futures::{
    future::{Either, select},
    task::AtomicWaker,
};
use tokio::time::Instant;
use tracing::{Instrument, Span};
use uuid::Uuid;

use super::{
    spans,
    state::{Driver, Setback},
};
use crate::{
    compactor::{Compaction, Sender},
    events::{Event, Live},
    hooks::Outgoing,
    machine::{Halt, Place, Plan, Question, Report},
    message::estimated_tokens,
    model::{
        AnyModel, Delta, Deltas, Meter, Model, ModelError, ModelErrorKind, ModelInfo, Purpose,
        Request, Response, Usage,
    },
    parse::Watch,
    support::sync::lock,
};

/// What came of a request.
#[derive(Default)]
struct Sent {
    /// There is none if a hook, a cancel or the deadline came in the way.
    response: Option<Result<Response, ModelError>>,
    /// What it cost, apart from that response.
    wasted: Usage,
    halt: Option<Halt>,
    /// The text so far of a step's reply that a cancel or the deadline stopped.
    written: String,
}

impl Driver<'_> {
    pub(super) async fn ask(&mut self, question: &Question) -> Result<(), Setback> {
        self.save().await?;
        self.clock.check()?;
        if let Some(number) = question.step {
            self.run.feed.send(|| Event::StepStarted { number });
        }
        let (run, prepared) = (&*self.run, &question.prepared);
        let request = question.request(&run.machine, &self.config.rules).with_scratch(&run.scratch);
        let outgoing =
            self.outgoing(request, &prepared.model, question.purpose(), question.input_tokens);
        let model = prepared.changes.model.as_ref().unwrap_or(&self.config.model);
        let asked_at_us = self.clock.now_us();
        let Sent { response, wasted, halt, written } =
            self.send(model, outgoing, Some(question)).await;

        self.run.record_spent(wasted);
        if let Some(record) = self.run.machine.broken_off(&written, &self.config.rules) {
            self.run.record(record);
        }
        // A halt comes first, so that no crash leaves the reply without it.
        if let Some(halt) = halt {
            self.recover(halt.into())?;
        }
        let Some(response) = response else { return Ok(()) };
        let times = [asked_at_us, self.clock.now_us()];
        match self.run.machine.answer(question, response, &self.config.rules, times) {
            Ok(record) => self.run.record(record),
            Err(error) => self.run.machine.hear(Report::NoResponse(error, prepared.model.clone())),
        }
        Ok(self.save().await?)
    }

    pub(super) async fn compact(&mut self, plan: Plan) -> Result<(), Setback> {
        let Some(compactor) = &self.config.compactor else {
            self.run.machine.hear(Report::NotShrunk);
            return Ok(());
        };
        let (machine, sender) =
            (&self.run.machine, ForCompactor { driver: self, sent: Mutex::default() });
        let mut job = Compaction {
            messages: machine.messages(),
            request: machine.transcript.prompt(),
            model: &self.config.model,
            target: plan.target,
            is_forced: plan.is_forced(),
            sender: &sender,
        };
        let offered = self.clock.wait(compactor.compact(&mut job)).await.ok();
        let Sent { wasted: usage, halt, .. } = mem::take(&mut *lock(&sender.sent));
        let offered = offered.filter(|_| halt.is_none() && self.clock.check().is_ok());
        if let Some(Err(error)) = &offered {
            tracing::warn!(kind = ?error.kind(), "the history could not be compacted");
        }
        let weighed = machine.weigh(plan, offered, usage, &self.config.rules);
        if let Some(record) = weighed.record {
            self.run.record(record);
        }
        self.run.machine.hear(weighed.report);
        halt.map_or(Ok(()), |halt| Err(halt.into()))
    }

    fn outgoing<'a>(
        &'a self,
        request: Request<'a>,
        model: &'a ModelInfo,
        purpose: Purpose,
        input_tokens: u64,
    ) -> Outgoing<'a> {
        let id = if self.config.rules.has(Place::Request) { Uuid::new_v4() } else { Uuid::nil() };
        Outgoing { request, model, purpose, run: self.run, id, input_tokens, is_answered: false }
    }

    /// Sends a request past the hooks, and counts what it costs however it ends.
    async fn send(
        &self,
        model: &AnyModel,
        outgoing: Outgoing<'_>,
        question: Option<&Question>,
    ) -> Sent {
        if let Err(halt) = self.before_request(&outgoing).await {
            return Sent { halt, ..Sent::default() };
        }
        let request = outgoing.request.with_values(&self.run.values);
        let meter = self.run.meters.start(Meter::new(outgoing.input_tokens, outgoing.model));
        let span = spans::chat(&self.config, outgoing.model, request);
        let step = question.filter(|_| outgoing.purpose == Purpose::Step);
        let mut watch = step.map(|step| self.run.machine.watch(step, &self.config.rules));
        let response = {
            let responding = self.stream(model, request, step, &meter, watch.as_mut());
            self.clock.wait(pin!(responding.instrument(span.clone()))).await.ok()
        };
        let written =
            watch.filter(|_| response.is_none()).map(Watch::into_text).unwrap_or_default();
        let mut wasted = meter.total();
        if let Some(response) = &response {
            spans::chat_ended(&span, &self.config, response);
            wasted = meter.wasted(response);
        }
        let outgoing = Outgoing { is_answered: matches!(response, Some(Ok(_))), ..outgoing };
        let sent = self.after_request(&outgoing, response, wasted).await;
        self.run.meters.stop(&meter);
        Sent { written, ..sent }
    }

    /// Fails if the request must not be sent, with the halt if a hook said so.
    async fn before_request(&self, outgoing: &Outgoing<'_>) -> Result<(), Option<Halt>> {
        let hooks = self.config.hooks.iter().filter(|hook| hook.places.contains(&Place::Request));
        for (earlier, hook) in hooks.clone().enumerate() {
            let halt = match self.clock.wait(hook.hooks.before_request(outgoing)).await {
                // A hook may have cancelled so that this request would not be sent.
                Ok(Ok(())) if self.clock.check().is_ok() => continue,
                Ok(Err(halt)) => Some(halt),
                _ => None,
            };
            // Those that have charged for it take that back. If one cannot, the first cause still stands.
            for charging in hooks.take(earlier + 1).filter(|hook| hook.is_last) {
                let taking_back = charging.hooks.after_request(outgoing, Usage::default());
                let _ = self.clock.wait_with_grace(taking_back).await;
            }
            return Err(halt);
        }
        Ok(())
    }

    /// Tells the hooks what a request cost. Its response counts only if they have all heard that.
    async fn after_request(
        &self,
        outgoing: &Outgoing<'_>,
        response: Option<Result<Response, ModelError>>,
        wasted: Usage,
    ) -> Sent {
        let mut usage = wasted;
        if let Some(Ok(response)) = &response {
            usage += response.usage();
        }
        let mut sent = Sent { response, wasted, ..Sent::default() };
        for hooks in self.config.hooks_at(Place::Request) {
            let heard = self.clock.wait_with_grace(hooks.after_request(outgoing, usage)).await;
            let has_failed = match &heard {
                Ok(heard) => heard.as_ref().is_err_and(Halt::is_error),
                Err(_) => true,
            };
            if has_failed {
                (sent.response, sent.wasted) = (None, usage);
            }
            if let Ok(Err(halt)) = heard {
                sent.halt.get_or_insert(halt);
            }
        }
        sent
    }

    /// Gets the model's response. A step's deltas go to the watchers, and a runaway is stopped by dropping it.
    async fn stream(
        &self,
        model: &AnyModel,
        request: Request<'_>,
        step: Option<&Question>,
        meter: &Meter,
        watch: Option<&mut Watch<'_>>,
    ) -> Result<Response, ModelError> {
        let (feed, rules) = (&self.run.feed, &self.config.rules);
        let watched = step.filter(|_| feed.is_watched());
        let live = watched.map(|step| Live::new(feed, step.earlier_calls, rules.answer.as_ref()));
        let watch = watch.map(Mutex::new);
        let (runaway, on_runaway) = (OnceLock::new(), AtomicWaker::new());
        let (span, asked, first_chunk) = (Span::current(), Instant::now(), Once::new());
        let hear = |delta: Delta<'_>| {
            if delta != Delta::Reset {
                first_chunk.call_once(|| spans::first_chunk(&span, asked.elapsed()));
            }
            meter.hear(delta);
            if let Some(live) = &live {
                live.forward(delta);
            }
            if let Some(kept) = watch.as_ref().and_then(|watch| lock(watch).add(delta)) {
                runaway.get_or_init(|| Box::new(kept));
                on_runaway.wake();
            }
        };
        let stopped = poll_fn(|context| {
            on_runaway.register(context.waker());
            runaway.get().map_or(Poll::Pending, Poll::Ready)
        });
        match select(pin!(model.priced_response(request, Deltas::new(&hear))), stopped).await {
            Either::Left((response, _)) => response,
            Either::Right((kept, _)) => Ok(Response::clone(kept).with_usage(meter.unfinished())),
        }
    }
}

/// Sends a compactor's requests, and adds up what came of them.
struct ForCompactor<'a> {
    driver: &'a Driver<'a>,
    sent: Mutex<Sent>,
}

#[async_trait]
impl Sender for ForCompactor<'_> {
    async fn send(&self, model: &AnyModel, request: Request<'_>) -> Result<Response, ModelError> {
        let stopped = || ModelError::new(ModelErrorKind::Other, "the turn has been stopped");
        if lock(&self.sent).halt.is_some() || self.driver.clock.check().is_err() {
            return Err(stopped());
        }
        let (info, tokens) = (model.info(), estimated_tokens(request.messages()));
        let outgoing = self.driver.outgoing(request, &info, Purpose::Compaction, tokens);
        let Sent { response, wasted, halt, .. } = self.driver.send(model, outgoing, None).await;
        let total = &mut *lock(&self.sent);
        total.wasted += wasted;
        if let Some(Ok(response)) = &response {
            total.wasted += response.usage();
        }
        total.halt = total.halt.take().or(halt);
        response.unwrap_or_else(|| Err(stopped()))
    }
}
