//! One request to the model.

use std::{
    pin::pin,
    sync::{Arc, Mutex},
};

use futures::future::{Either, select};
use tokio::sync::mpsc;
use tracing::Instrument;

use super::{spans, state::Driver};
use crate::{
    error::Error,
    events::Event,
    hooks::Step,
    machine::{Offer, Question, Report},
    model::{AnyModel, Delta, Deltas, Model, ModelError, Request, Response},
    parse::Watch,
    record::{Record, Reply},
    support::sync::lock,
};

impl Driver<'_> {
    pub(super) async fn ask(&mut self, question: Question) -> Result<(), Error> {
        self.save().await?;
        if self.clock.is_halted() {
            return Ok(());
        }
        match self.clock.unless_halted(self.request_reply(question)).await {
            Some(Ok(reply)) => {
                self.run.record(Record::Replied(Arc::new(reply)));
                self.save().await?;
            }
            Some(Err(report)) => self.run.machine.hear(report),
            None => {}
        }
        Ok(())
    }

    async fn request_reply(&self, question: Question) -> Result<Reply, Report> {
        let (config, run) = (&**self.config, &*self.run);
        run.feed.send(|| Event::StepStarted { number: question.number });
        let mut step = Step::new(run, question, &config.instructions, &config.settings);
        for hooks in &config.hooks {
            hooks.prepare_step(&mut step).await;
        }
        let mut changes = step.into_changes();
        let tools = question.confine(&mut changes, &config.settings, &config.rules)?;

        let model = changes.model.as_ref().unwrap_or(&config.model);
        let request = Request::new(changes.messages.as_deref().unwrap_or(run.messages()))
            .with_instructions(changes.instructions.as_ref().unwrap_or(&config.instructions))
            .with_tools(tools.definitions())
            .with_tool_choice(&changes.tool_choice)
            .with_settings(changes.settings.as_ref().unwrap_or(&config.settings))
            .with_scratch(&run.scratch);
        let offer = Offer {
            tools: &tools,
            choice: &changes.tool_choice,
            model: &model.info(),
            asked_at_us: self.clock.now_us(),
        };
        let span = spans::chat(config, offer.model, request);
        let response = self.stream(model, request, question).instrument(span.clone()).await;
        spans::chat_ended(&span, config, &response);
        let response = response.map_err(|error| Report::NoResponse(error, model.info()))?;
        Ok(run.machine.read(response, &offer, &config.rules, self.clock.now_us()))
    }

    /// Gets the model's response and passes its deltas on. A runaway is stopped by dropping it.
    async fn stream(
        &self,
        model: &AnyModel,
        request: Request<'_>,
        question: Question,
    ) -> Result<Response, ModelError> {
        let feed = &self.run.feed;
        let forward = |delta: Delta<'_>| feed.send_unhurried(|| Event::of_delta(delta));
        if !question.stops_runaways {
            let deltas = if feed.is_watched() { Deltas::new(&forward) } else { Deltas::default() };
            return model.respond(request, deltas).await;
        }
        let watch = Mutex::new(Watch::new(self.config.rules.rescuable_tools()));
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
            Either::Right((Some(kept), _)) => Ok(kept),
            Either::Right((None, responding)) => responding.await,
        }
    }
}
