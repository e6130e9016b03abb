//! Has a model write notes on old turns, and decides whether they are fit to replace those.

use super::Compaction;
use crate::{
    message::{Message, Role},
    model::{AnyModel, Finish, Model, ModelError, ModelErrorKind, Request, Response, Settings},
    parse::markup,
    tool::Toolbox,
    wording,
};

pub(super) const BYTES_PER_TOKEN: u64 = 3;
/// How much of one result or call the notes are written from.
const READ_BYTES: usize = 2000;
const LEAST_PART_BYTES: usize = 400;
const MAX_NOTES_TOKENS: u64 = 4096;
/// Room for the tags around the notes.
const TAG_TOKENS: u64 = 12;

/// Reads the transcript a part at a time, each with the notes so far, so that no request is too
/// large. `None` if the model wrote nothing usable, and the messages can stay for now.
pub(super) async fn on(
    messages: &[Message],
    model: &AnyModel,
    job: &Compaction<'_>,
) -> Result<Option<String>, ModelError> {
    let room = match model.info().context_window() {
        Some(window) => job.target().min(window / 2),
        None => job.target(),
    };
    let limit = (room / 4).clamp(16, MAX_NOTES_TOKENS);
    // This is twice the limit's usual length, for a request without the limit.
    let most_bytes = (limit * BYTES_PER_TOKEN * 2) as usize;
    let mut settings = Settings::new().with_max_output_tokens(limit + TAG_TOKENS);
    let transcript: String = messages.iter().map(transcribe).collect();
    let (mut rest, mut notes) = (transcript.as_str(), String::new());
    let mut part_bytes = ((room * BYTES_PER_TOKEN) as usize).max(LEAST_PART_BYTES);
    while !rest.is_empty() {
        let (part, after) = rest.split_at(rest.floor_char_boundary(part_bytes));
        let prompt = [Message::user(wording::summary_request(&notes, part, limit / 2))];
        let request = Request::new(&prompt)
            .with_instructions(wording::SUMMARY_INSTRUCTIONS)
            .with_settings(&settings);
        let response = match job.ask(Some(model), request).await {
            Err(error)
                if error.kind() == ModelErrorKind::ContextOverflow
                    && part.len() > LEAST_PART_BYTES =>
            {
                part_bytes = part.len() / 2;
                continue;
            }
            result => result?,
        };
        if let Some(written) = usable(&response, most_bytes) {
            notes = written;
        } else if settings.max_output_tokens.is_some() {
            // A reasoning model can spend the whole limit on thinking, so it gets none.
            settings.max_output_tokens = None;
            continue;
        } else if job.is_forced {
            let half = most_bytes / 2;
            notes = format!("{}\n{}", start(&notes, half), start(part, half)).trim().into();
        } else {
            return Ok(None);
        }
        rest = after;
    }
    Ok(Some(notes))
}

/// The notes, if the response came to its end and has them in the form that was asked for. Most providers
/// do not mark a refusal, and a model that refuses does not keep to the form.
fn usable(response: &Response, most_bytes: usize) -> Option<String> {
    if !matches!(response.finish(), Finish::Stop | Finish::Other) {
        return None;
    }
    let text = response.message().text();
    let prose = markup::scan(&text, &Toolbox::default()).prose;
    let (lead_in, rest) = prose.split_once(wording::NOTES_OPEN)?;
    let (notes, after) = rest.rsplit_once(wording::NOTES_CLOSE)?;
    let is_in_a_sentence =
        !lead_in.is_empty() && !lead_in.ends_with('\n') || after.starts_with(' ');
    let notes = notes.trim();
    if is_in_a_sentence || !notes.contains(char::is_alphanumeric) || notes.len() > most_bytes {
        return None;
    }
    Some(notes.into())
}

fn transcribe(message: &Message) -> String {
    let mut lines = String::new();
    let text = message.text();
    if !text.is_empty() {
        let speaker = if message.role() == Role::User { "User" } else { "Assistant" };
        lines += &format!("{speaker}: {text}\n");
    }
    for call in message.calls() {
        lines += &format!("Called {} {}\n", call.name(), start(call.arguments(), READ_BYTES));
    }
    for result in message.results() {
        lines += &format!("Result ({:?}): {}\n", result.status(), start(result.text(), READ_BYTES));
    }
    lines
}

pub(super) fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
