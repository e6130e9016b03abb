//! Leaves out of a request what its model is known to refuse, whatever the protocol.

use handloop::{Effort, Request, Settings, ToolChoice};

use crate::catalog::{Capability, Facts, Note, Thinking};

/// The parts of a request that differ from what the loop asked for.
pub(crate) struct Fitted {
    settings: Settings,
    instructions: Option<String>,
    lifts_choice: bool,
}

impl Fitted {
    pub(crate) fn new(request: Request<'_>, facts: &Facts) -> Self {
        let mut settings = request.settings().clone();
        settings.effort = settings.effort.and_then(|asked| effort(asked, facts));
        let is_at_rest = match settings.effort {
            Some(effort) => effort == Effort::None,
            None => facts.thinking != Some(Thinking::Unasked),
        };
        if facts.refuses(Capability::Sampling) || (facts.has(Note::SamplesAtRest) && !is_at_rest) {
            (settings.temperature, settings.top_p) = (None, None);
        }
        if let Some((asked, most)) = settings.max_output_tokens.zip(facts.output_limit) {
            settings.max_output_tokens = Some(asked.min(most));
        }
        let unenforced =
            settings.output_schema.take_if(|_| facts.refuses(Capability::OutputSchema));
        let instructions = unenforced.map(|schema| {
            let joined = format!(
                "{}\n\nReply with only JSON that fits this schema: {schema}",
                request.instructions()
            );
            joined.trim_start().into()
        });
        let is_forced = matches!(request.tool_choice(), ToolChoice::Required | ToolChoice::Tool(_));
        Self {
            settings,
            instructions,
            lifts_choice: is_forced && facts.refuses(Capability::ForcedCalls),
        }
    }

    pub(crate) fn apply<'a>(&'a self, mut request: Request<'a>) -> Request<'a> {
        if let Some(instructions) = &self.instructions {
            request = request.with_instructions(instructions);
        }
        if self.lifts_choice {
            request = request.with_tool_choice(&ToolChoice::Auto);
        }
        request.with_settings(&self.settings)
    }
}

/// The nearest effort that the model takes.
fn effort(asked: Effort, facts: &Facts) -> Option<Effort> {
    if facts.refuses(Capability::Effort) {
        return None;
    }
    let is_low =
        asked == Effort::Low || (asked == Effort::None && facts.refuses(Capability::NoEffort));
    if !is_low {
        return Some(asked);
    }
    Some(if facts.has(Note::LeastMedium) { Effort::Medium } else { Effort::Low })
}
