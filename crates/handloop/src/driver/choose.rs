//! The short request in which a guided model says which tool its step needs.

use std::pin::pin;

use tracing::Instrument;

use super::{
    spans,
    state::{Driver, Prepared},
};
use crate::{
    machine::{Changes, Poll, Question, Report},
    model::{Delta, Deltas, Meter, Model, ModelError, ToolChoice},
    tool::Toolbox,
};

impl Driver<'_> {
    /// The hooks' changes hold for this request, and then for the step's own.
    pub(super) async fn choose(
        &mut self,
        question: Question,
        poll: &Poll,
        changes: Changes,
        tools: &Toolbox,
    ) {
        let model = changes.model.as_ref().unwrap_or(&self.config.model);
        let info = model.info();
        let request = (self.request(&changes, tools))
            .with_messages(&poll.messages)
            .with_settings(&poll.settings)
            .with_tool_choice(&ToolChoice::None);
        let meter = self.run.meters.start(Meter::new(question.input_tokens, &info));
        let span = spans::chat(&self.config, &info, request);
        let response = {
            let count = |delta: Delta<'_>| meter.hear(delta);
            let responding = model.respond(request, Deltas::new(&count)).instrument(span.clone());
            self.clock.unless_halted(pin!(responding)).await
        };
        self.run.meters.stop(&meter);
        let Some(response) = response else { return self.run.record_spent(meter.total()) };
        let response = response.inspect_err(|_| meter.fail()).or_else(ModelError::into_response);
        spans::chat_ended(&span, &self.config, &response);
        self.run.record_spent(meter.failed());
        match poll.read(response, self.clock.now_us()) {
            Ok(record) => self.run.record(record),
            Err(error) => return self.run.machine.hear(Report::NoResponse(error, info)),
        }
        let records = self.run.records().len();
        self.prepared = Some(Prepared { records, changes, has_started: true });
    }
}
