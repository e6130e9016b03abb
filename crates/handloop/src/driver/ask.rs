//! One request to the model.

use std::{
    borrow::Cow,
    pin::pin,
    sync::{Arc, Mutex},
};

use futures::future::{Either, select};
use tokio::sync::mpsc;
use tracing::Instrument;

use super::{
    config::Config,
    spans,
    state::{Driver, Prepared},
};
use crate::{
    error::Error,
    events::{Event, Live},
    hooks::Step,
    machine::{Changes, Offer, Question, Report},
    model::{AnyModel, Delta, Deltas, Meter, Model, ModelError, ModelInfo, Request, Response},
    parse::Watch,
    record::{Record, Reply},
    support::sync::lock,
    tool::Toolbox,
};

impl Driver<'_> {
    pub(super) async fn measure(&mut self, question: Question) {
        let Some(changes) = self.prepare(question).await else { return };
        let records = self.run.records().len();
        self.prepared = Some(Prepared { records, changes: changes.clone(), has_started: false });
        self.confine(&self.config.clone(), question, changes);
    }

    pub(super) async fn ask(&mut self, question: Question) -> Result<(), Error> {
        self.save().await?;
        if self.clock.is_halted() {
            return Ok(());
        }
        if !self.prepared.as_ref().is_some_and(|prepared| prepared.has_started) {
            self.run.feed.send(|| Event::StepStarted { number: question.number });
        }
        let Some(changes) = self.prepare(question).await else { return Ok(()) };
        let config = self.config.clone();
        let Some((changes, tools)) = self.confine(&config, question, changes) else {
            return Ok(());
        };
        // A hook may have cancelled so that this request would not be sent.
        if self.clock.is_halted() {
            return Ok(());
        }
        let model = changes.model.as_ref().unwrap_or(&config.model);
        if self.clock.unless_halted(model.look_up_info()).await.is_none() {
            return Ok(());
        }
        let model = model.info();
        let (machine, offer) = (&self.run.machine, (&*tools, &model));
        if let Some(poll) = machine.poll(question, &changes, &config.settings, offer, &config.rules)
        {
            self.choose(question, &poll, changes, &tools).await;
            return Ok(());
        }
        let meter = self.run.meters.start(Meter::new(question.input_tokens, &model));
        let asking = self.request_reply(question, &changes, &tools, &model, &meter);
        let reply = self.clock.unless_halted(pin!(asking)).await;
        self.run.meters.stop(&meter);
        self.run.record_spent(if reply.is_some() { meter.failed() } else { meter.total() });
        match reply {
            Some(Ok(reply)) => {
                self.run.record(Record::Replied(Arc::new(reply)));
                self.save().await?;
            }
            Some(Err(report)) => self.run.machine.hear(report),
            None => {}
        }
        Ok(())
    }

    /// What the hooks change, unless the request must not be made.
    async fn prepare(&mut self, question: Question) -> Option<Changes> {
        if let Some(Prepared { records, changes, .. }) = self.prepared.take()
            && records == self.run.records().len()
        {
            return Some(changes);
        }
        let Config { instructions, settings, rules, hooks, .. } = &*self.config;
        let mut step = Step::new(self.run, question, instructions, settings, &rules.offered);
        for hooks in hooks {
            self.clock.unless_halted(hooks.prepare_step(&mut step)).await?;
            if step.is_halted() {
                break;
            }
        }
        let mut changes = step.into_changes();
        if let Some(halt) = changes.halt.take() {
            self.conclude(halt.into_record(self.clock.now_us()));
            return None;
        }
        Some(changes)
    }

    /// The changes within the machine's limits and the tools to offer, unless they are impossible.
    fn confine<'a>(
        &mut self,
        config: &'a Config,
        question: Question,
        mut changes: Changes,
    ) -> Option<(Changes, Cow<'a, Toolbox>)> {
        match question.confine(&mut changes, &config.settings, &config.rules) {
            Ok(tools) => {
                self.run.machine.hear(Report::Offered(tools.estimated_tokens()));
                Some((changes, tools))
            }
            Err(failure) => {
                self.run.machine.hear(failure.into());
                None
            }
        }
    }

    pub(super) fn request<'a>(&'a self, changes: &'a Changes, tools: &'a Toolbox) -> Request<'a> {
        let config = &*self.config;
        Request::new(changes.messages.as_deref().unwrap_or(self.run.messages()))
            .with_instructions(changes.instructions.as_ref().unwrap_or(&config.instructions))
            .with_tools(tools.definitions())
            .with_deferred_tools(config.rules.deferred.definitions())
            .with_settings(changes.settings.as_ref().unwrap_or(&config.settings))
            .with_scratch(&self.run.scratch)
    }

    async fn request_reply(
        &self,
        question: Question,
        changes: &Changes,
        tools: &Toolbox,
        info: &ModelInfo,
        meter: &Meter,
    ) -> Result<Reply, Report> {
        let (config, run) = (&*self.config, &*self.run);
        let model = changes.model.as_ref().unwrap_or(&config.model);
        let directed = run.machine.directed(changes, tools);
        let request = self.request(changes, tools);
        let request = request.with_tool_choice(directed.as_ref().unwrap_or(&changes.tool_choice));
        let offer = Offer {
            tools,
            choice: &changes.tool_choice,
            model: info,
            shown: Some(request),
            asked_at_us: self.clock.now_us(),
        };
        let span = spans::chat(config, offer.model, request);
        let response =
            self.stream(model, info, request, question, meter).instrument(span.clone()).await;
        let response = response.inspect_err(|_| meter.fail()).or_else(ModelError::into_response);
        spans::chat_ended(&span, config, &response);
        let response = response.map_err(|error| Report::NoResponse(error, model.info()))?;
        Ok(run.machine.read(response, &offer, &config.rules, self.clock.now_us()))
    }

    /// Gets the model's response and passes its deltas on. A runaway is stopped by dropping it.
    async fn stream(
        &self,
        model: &AnyModel,
        info: &ModelInfo,
        request: Request<'_>,
        question: Question,
        meter: &Meter,
    ) -> Result<Response, ModelError> {
        let feed = &self.run.feed;
        let live = Live::new(feed, question.earlier_calls, self.config.rules.answer.as_ref());
        let is_watched = feed.is_watched();
        let forward = |delta: Delta<'_>| {
            meter.hear(delta);
            if is_watched {
                live.forward(delta);
            }
        };
        let Some(stopped) = question.runaways else {
            return model.respond(request, Deltas::new(&forward)).await;
        };
        let rules = &self.config.rules;
        let most_alike = self.run.machine.most_alike(info, rules);
        let watch = Mutex::new(Watch::new(stopped, most_alike, rules.rescuable_tools()));
        let (stop, mut stopped) = mpsc::channel(1);
        let forward_and_watch = |delta: Delta<'_>| {
            forward(delta);
            if let Some(kept) = lock(&watch).add(delta) {
                // The channel is full only if the reply has been stopped already.
                let _ = stop.try_send(kept);
            }
        };
        let responding = model.respond(request, Deltas::new(&forward_and_watch));
        match select(responding, pin!(stopped.recv())).await {
            Either::Left((response, _)) => response,
            Either::Right((Some(kept), _)) => Ok(kept.with_usage(meter.unfinished())),
            Either::Right((None, responding)) => responding.await,
        }
    }
}
