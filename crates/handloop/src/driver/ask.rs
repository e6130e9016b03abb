//! One request to the model.

use std::borrow::Cow;

use tracing::Instrument;

use super::{Clock, Loop, spans};
use crate::{
    Delta, Deltas, Error, ErrorKind, Event, Model, Reply, Request, Run, Settings, Step, ToolChoice,
    answer::ANSWER_TOOL,
    hooks::Changes,
    message::history,
    reading::{self, Offer},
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
        let forward = |delta: Delta<'_>| run.feed.send_unhurried(|| Event::of(delta));
        let deltas = if run.feed.is_watched() { Deltas::new(&forward) } else { Deltas::default() };
        let asked_at = clock.now();
        let response = model.respond(request, deltas).instrument(span.clone()).await;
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
