use async_trait::async_trait;

use super::{Compaction, Compactor};
use crate::{
    AnyModel, Deltas, Message, Model, ModelError, ModelErrorKind, Request, Role, Settings,
    ToolResult, wording,
};

/// What is left of an old result.
const STUB_BYTES: usize = 200;
/// How much of one result or call the summary is written from.
const READ_BYTES: usize = 2000;
const MAX_SUMMARY_TOKENS: u64 = 4096;
const BYTES_PER_TOKEN: u64 = 3;

/// The default [`Compactor`]. It shortens old tool results, and if that is not enough has a model
/// summarise the old turns. The task and the recent turns stay; a recent step that is too large by
/// itself has its results shortened, or failing that is summarised too.
#[derive(Clone, Debug, Default)]
pub struct Summarize {
    model: Option<AnyModel>,
}

impl Summarize {
    /// Summarises with the loop's own model.
    pub fn new() -> Self {
        Self::default()
    }

    /// Summarises with another model, such as a cheaper one.
    #[must_use]
    pub fn with_model(mut self, model: impl Model) -> Self {
        self.model = Some(AnyModel::new(model));
        self
    }

    /// Reads the transcript a part at a time, each with the summary so far, so that no request is too large.
    async fn summary(
        &self,
        job: &mut Compaction<'_>,
        messages: &[Message],
    ) -> Result<String, ModelError> {
        let model = self.model.as_ref().unwrap_or(job.model());
        let room = model
            .info()
            .context_window()
            .map_or(job.target(), |window| job.target().min(window / 2));
        let limit = (room / 4).clamp(16, MAX_SUMMARY_TOKENS);
        let mut settings = Settings::new().with_max_output_tokens(limit);
        let transcript: String = messages.iter().map(transcribe).collect();
        let (mut rest, mut summary) = (transcript.as_str(), String::new());
        let mut part_bytes = ((room * BYTES_PER_TOKEN) as usize).max(2 * STUB_BYTES);
        while !rest.is_empty() {
            let (part, after) = rest.split_at(rest.floor_char_boundary(part_bytes));
            let prompt = [Message::user(wording::summary_request(&summary, part))];
            let request = Request::new(&prompt)
                .with_instructions(wording::SUMMARY_INSTRUCTIONS)
                .with_settings(&settings);
            match model.respond(request, Deltas::default()).await {
                Err(error)
                    if error.kind() == ModelErrorKind::ContextOverflow
                        && part.len() > 2 * STUB_BYTES =>
                {
                    part_bytes = part.len() / 2;
                }
                response => {
                    let response = response?;
                    job.spend(response.usage());
                    let text = response.message().text();
                    // Twice the limit's usual length, for a server that ignores the limit.
                    let most = (limit * BYTES_PER_TOKEN * 2) as usize;
                    summary = match text.trim() {
                        // A reasoning model can spend the whole limit on thinking.
                        "" if settings.max_output_tokens.take().is_some() => continue,
                        "" => format!("{}\n{}", start(&summary, most / 2), start(part, most / 2)),
                        text => start(text, most).into(),
                    };
                    rest = after;
                }
            }
        }
        Ok(summary)
    }
}

#[async_trait]
impl Compactor for Summarize {
    async fn compact(&self, job: &mut Compaction<'_>) -> Result<Vec<Message>, ModelError> {
        let (messages, target) = (job.messages(), job.target());
        let mut split = recent_from(job, target / 2);
        let mut recent = fitted(job, &messages[split..], target * 3 / 4);
        if job.size(&recent) > target {
            split = messages.iter().rposition(|it| it.role() != Role::User).map_or(0, |at| at + 1);
            // A user's message that was too large must not hold up those after it.
            if job.size(&messages[split..]) > target {
                split = split.max(messages.iter().rposition(|it| job.is_task(it)).unwrap_or(0));
            }
            recent = messages[split..].into();
        }
        let old = &messages[..split];
        let shortened = [shortened(old, STUB_BYTES), recent.clone()].concat();
        let (tasks, others): (Vec<_>, Vec<_>) = old.iter().cloned().partition(|it| job.is_task(it));
        // A summary of little would be no smaller.
        if job.size(&shortened) <= target
            || job.size(&shortened) - job.size(&recent) - job.size(&tasks) < target / 4
        {
            return Ok(shortened);
        }
        let summary = Message::user(wording::summary(&self.summary(job, old).await?, others.len()));
        let (first, later) = tasks.split_at(tasks.len().min(1));
        Ok([first, &[summary], later, &recent].concat())
    }
}

/// Where the recent turns begin: as many as fit, at least the last step, and never at a result.
fn recent_from(job: &Compaction<'_>, room: u64) -> usize {
    let messages = job.messages();
    let last_step = messages.iter().rposition(|it| it.role() == Role::Assistant).unwrap_or(0);
    let (mut from, mut size) = (last_step, job.size(&messages[last_step..]));
    for at in (0..last_step).rev() {
        size += job.size(&messages[at..=at]);
        if size > room {
            break;
        }
        if messages[at].role() != Role::Tool {
            from = at;
        }
    }
    from
}

/// The messages with their results cut no further than it takes to fit.
fn fitted(job: &Compaction<'_>, messages: &[Message], room: u64) -> Vec<Message> {
    let (mut fitted, mut bytes) = (messages.to_vec(), (room * BYTES_PER_TOKEN) as usize);
    while job.size(&fitted) > room && bytes >= STUB_BYTES {
        fitted = shortened(messages, bytes);
        bytes = bytes * 3 / 4;
    }
    fitted
}

fn shortened(messages: &[Message], bytes: usize) -> Vec<Message> {
    // One that was shortened before is a stub and a note, and stays as it is.
    let is_long = |result: &ToolResult| {
        result.text().len() > bytes + STUB_BYTES || !result.media().is_empty()
    };
    let shorten = |result: &ToolResult| match is_long(result) {
        true => result.saying(&wording::shortened(start(result.text(), bytes))),
        false => result.clone(),
    };
    let messages = messages.iter().map(|message| match message.results().any(is_long) {
        true => Message::new(Role::Tool, message.results().map(shorten)),
        false => message.clone(),
    });
    messages.collect()
}

fn transcribe(message: &Message) -> String {
    let speaker = if message.role() == Role::User { "User" } else { "Assistant" };
    let said = Some(message.text())
        .filter(|text| !text.is_empty())
        .map(|text| format!("{speaker}: {text}\n"));
    let calls = message
        .calls()
        .map(|it| format!("Called {} {}\n", it.name(), start(it.arguments(), READ_BYTES)));
    let results = message
        .results()
        .map(|it| format!("Result ({:?}): {}\n", it.status(), start(it.text(), READ_BYTES)));
    said.into_iter().chain(calls).chain(results).collect()
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
