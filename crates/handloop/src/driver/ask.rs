//! One request to the model.

use std::{borrow::Cow, pin::pin, sync::Mutex};

use futures::future::{Either, select};
use tokio::sync::mpsc;
use tracing::Instrument;

use super::{Clock, Loop, spans};
use crate::{
    AnyModel, Delta, Deltas, Error, ErrorKind, Event, Model, ModelError, Reply, Request, Response,
    Run, Settings, Step, ToolChoice,
    answer::ANSWER_TOOL,
    hooks::Changes,
    message::history,
    reading::{self, Offer, Watch},
    sync::lock,
    tool::Toolbox,
    wording::list,
};

/// Every model can be asked for this many tokens. A higher limit could be more than it allows.
const SAFE_OUTPUT_LIMIT: u64 = 4096;
/// Some providers refuse a lower limit.
const LEAST_OUTPUT_LIMIT: u64 = 16;

impl Loop {
    pub(super) async fn ask(&self, run: &Run, last: bool, clock: &Clock) -> Result<Reply, Error> {
        let config = &*self.config;
        run.feed.send(|| Event::StepStarted { number: run.machine.step_number() });
        let changes = self.prepare(run, last).await?;
        let model = changes.model.as_ref().unwrap_or(&config.model);
        let tools = self.active_tools(&changes)?;
        let request = Request::new(changes.messages.as_deref().unwrap_or(run.messages()))
            .with_instructions(changes.instructions.as_ref().unwrap_or(&config.instructions))
            .with_tools(tools.definitions())
            .with_tool_choice(&changes.tool_choice)
            .with_settings(changes.settings.as_ref().unwrap_or(&config.settings))
            .with_scratch(&run.scratch);

        let info = model.info();
        let span = spans::chat(config, &info, request);
        let asked_at = clock.now();
        let response = self.stream(run, model, request).instrument(span.clone()).await;
        spans::chat_ended(&span, config, &response);

        let at_us = clock.now();
        let offer = Offer {
            rules: &config.rules,
            machine: &run.machine,
            tools: &tools,
            choice: &changes.tool_choice,
            model: &info,
        };
        Ok(Reply { took_us: at_us - asked_at, at_us, ..reading::read(response?, &offer) })
    }

    /// Gets the model's response and passes its deltas on. A runaway is stopped by dropping it.
    async fn stream(
        &self,
        run: &Run,
        model: &AnyModel,
        request: Request<'_>,
    ) -> Result<Response, ModelError> {
        let rules = &self.config.rules;
        let forward = |delta: Delta<'_>| run.feed.send_unhurried(|| Event::of(delta));
        if !rules.stop_runaways {
            let is_watched = run.feed.is_watched();
            let deltas = if is_watched { Deltas::new(&forward) } else { Deltas::default() };
            return model.respond(request, deltas).await;
        }
        let watch = Mutex::new(Watch::default());
        let (stop, mut stopped) = mpsc::channel(1);
        let forward_and_watch = |delta: Delta<'_>| {
            forward(delta);
            if let Some(kept) = lock(&watch).add(delta, rules) {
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

    /// Runs the hooks, then applies the limits that no hook can lift.
    async fn prepare(&self, run: &Run, last: bool) -> Result<Changes, Error> {
        let config = &*self.config;
        let mut step = Step {
            run,
            last,
            usual_instructions: &config.instructions,
            usual_settings: &config.settings,
            changes: Changes::default(),
        };
        for hooks in &config.hooks {
            hooks.prepare_step(&mut step).await;
        }
        if last {
            step.disable_tools();
        }
        if let Some(limit) = config.rules.budget.tokens {
            let input = run.machine.next_request(&config.rules).tokens;
            let room = limit.saturating_sub(run.machine.spent.tokens).saturating_sub(input);
            limit_output(step.settings_mut(), room);
        }
        let checked = step.changes.messages.as_deref().map_or(Ok(()), history::check);
        checked.map_err(|problem| mistake(format!("messages that cannot be sent: {problem}")))?;
        Ok(step.changes)
    }

    fn active_tools(&self, changes: &Changes) -> Result<Cow<'_, Toolbox>, Error> {
        let rules = &self.config.rules;
        let require = |tools: &Toolbox, name: &str| {
            let missing =
                || format!("the tool `{name}`, which is not one of: {}", list(tools.names()));
            tools.get(name).map(drop).ok_or_else(|| mistake(missing()))
        };
        let mut active = Cow::Borrowed(&rules.tools);
        if let Some(names) = &changes.tools {
            names.iter().try_for_each(|name| require(&rules.tools, name))?;
            let answers = |name: &str| rules.answer.is_some() && name == ANSWER_TOOL;
            let keep = |name: &str| answers(name) || names.iter().any(|it| it == name);
            active = Cow::Owned(rules.tools.filtered(keep));
        }
        if let ToolChoice::Tool(name) = &changes.tool_choice {
            require(&active, name)?;
        }
        Ok(active)
    }

    /// A budget of money cannot be kept if a response has no price.
    pub(super) fn check_priced(&self, run: &Run) -> Result<(), Error> {
        let unpriced = run.machine.last_reply.as_ref().is_some_and(|it| it.usage.cost().is_none());
        if unpriced && self.config.rules.budget.cost.is_some() {
            let message = "the run has a cost budget, but a response came without a cost: \
                           it had no usage, or the model has no `AnyModel::with_prices`";
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(())
    }
}

fn limit_output(settings: &mut Settings, room: u64) {
    if room < settings.max_output_tokens.unwrap_or(SAFE_OUTPUT_LIMIT) {
        settings.max_output_tokens = Some(room.max(LEAST_OUTPUT_LIMIT));
    }
}

fn mistake(what: String) -> Error {
    Error::new(ErrorKind::Config, format!("`prepare_step` chose {what}"))
}
