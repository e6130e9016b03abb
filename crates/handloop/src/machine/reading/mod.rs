//! Decides what a response means: which calls run, which are refused, and whether it is an answer.
//! All of it takes linear time.

mod doubts;
mod draft;
mod offer;
mod reader;
mod vetting;

use std::borrow::Cow;

use super::{rules::Rules, state::Machine};
use crate::{
    model::{Finish, Response, ToolChoice},
    record::{NoticeKind, Reply},
    tool::Toolbox,
    wording::ANSWER_TOOL,
};
use doubts::Doubter;
pub(crate) use offer::Offer;
use reader::Reader;

/// How many calls over the step's limit get a result. Any more stay only in the reply's original,
/// since their results alone would fill the context.
const MAX_REFUSED: usize = 256;

impl Machine {
    pub(crate) fn read(
        &self,
        response: Response,
        offer: &Offer<'_>,
        rules: &Rules,
        at_us: u64,
    ) -> Reply {
        let Response { message: original, finish, usage, model, fallbacks, .. } = response;
        let callable = callable(offer, rules);
        let reader = Reader { rules, callable: &callable, finish, made: &self.turn.repeats };
        let mut draft = reader.read(&original);
        let is_answer = draft.calls.is_empty() && draft.notice.is_none() && finish == Finish::Stop;
        let may_call = *offer.choice == ToolChoice::Auto && rules.answer.is_none();
        if is_answer
            && may_call
            && let Some(text) = self.nudge(&original, draft.answer.as_deref(), offer.tools, rules)
        {
            draft.tell(NoticeKind::NoCall, text);
        }
        draft.drop_calls_beyond(rules.max_calls_per_step.saturating_add(MAX_REFUSED));
        self.ids.assign(&mut draft.calls);
        let calls_left =
            self.budget(rules).calls.map(|limit| limit.saturating_sub(self.spent.calls));
        let window = self.window(offer.model);
        let refusal_bytes = rules.output.share(window, draft.calls.len()).bytes(None);
        let mut doubter = Doubter::new(self, rules, offer);
        let refusals = reader.vet(&mut draft, &mut doubter, calls_left, refusal_bytes);

        let runnable = draft.calls.len() - refusals.len();
        let input = usage.input.unwrap_or_else(|| self.next_request(rules).tokens);
        let output = usage.output.unwrap_or_else(|| original.estimated_tokens());
        Reply {
            message: draft.take_message(),
            original: draft.is_changed.then(|| original.clone()),
            refusals,
            sent_back: doubter.sent_back,
            small: offer.model.is_small(),
            notice: draft.notice,
            answer: draft.answer,
            duplicates: draft.duplicates,
            fallbacks,
            finish,
            model: model.unwrap_or_else(|| offer.model.name().into()),
            usage,
            context_tokens: input.saturating_add(output),
            context_window: offer.model.context_window(),
            tool_tokens: Some(offer.tools.estimated_tokens()),
            output_share: rules.output.share(window, runnable),
            took_us: at_us.saturating_sub(offer.asked_at_us),
            at_us,
        }
    }
}

/// The tools whose calls may run. A typed answer is welcome even when calls are forbidden.
fn callable<'a>(offer: &Offer<'a>, rules: &Rules) -> Cow<'a, Toolbox> {
    match offer.choice {
        ToolChoice::Auto | ToolChoice::Required => Cow::Borrowed(offer.tools),
        ToolChoice::Tool(only) => Cow::Owned(offer.tools.filtered(|tool| tool.name() == only)),
        ToolChoice::None => Cow::Owned(
            offer.tools.filtered(|tool| rules.answer.is_some() && tool.name() == ANSWER_TOOL),
        ),
    }
}
