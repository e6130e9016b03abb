use std::{collections::VecDeque, sync::Mutex};

use async_trait::async_trait;

use crate::{
    Deltas, Message, Model, ModelError, ModelErrorKind, ModelInfo, Record, Request, Response, Run,
    machine::Machine, sync::lock, wording,
};

/// A model that gives a recorded run's replies again, so that a real run becomes an offline test
/// of your tools, hooks and loop.
///
/// Each request's conversation must be the recorded one. At the first that is not, it fails and
/// shows the difference. Instructions and tool definitions are not recorded, and so not compared;
/// nor can a run be replayed whose `prepare_step` replaces the messages.
#[derive(Debug)]
pub struct ReplayModel {
    info: ModelInfo,
    /// The recorded run as far as it has been replayed, and its records from there.
    state: Mutex<(Machine, VecDeque<Record>)>,
}

impl ReplayModel {
    /// Replays `run`, such as one from [`FileJournal::load`](crate::FileJournal::load).
    pub fn new(run: &Run) -> Self {
        let first = run.replies().next();
        let info = ModelInfo::new("replay", first.map_or("", |reply| reply.model()));
        Self {
            info: first
                .and_then(|it| it.context_window)
                .into_iter()
                .fold(info, ModelInfo::with_context_window),
            state: Mutex::new((
                Machine::default(),
                run.records().iter().skip(1).cloned().collect(),
            )),
        }
    }
}

#[async_trait]
impl Model for ReplayModel {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let diverged = |how: String| {
            ModelError::new(ModelErrorKind::Other, format!("the replay diverged: {how}"))
        };
        let wants_summary = request.instructions() == wording::SUMMARY_INSTRUCTIONS;
        let (machine, records) = &mut *lock(&self.state);
        while let Some(record) = records.front() {
            let response = match record {
                Record::Compacted(compacted) => match compacted.summary() {
                    Some(summary) if wants_summary => return Ok(Response::text(summary)),
                    _ if !wants_summary && request.messages() == machine.history => {
                        return Err(ModelError::new(
                            ModelErrorKind::ContextOverflow,
                            "as recorded",
                        ));
                    }
                    _ => None,
                },
                Record::Replied(reply) => {
                    difference(&machine.history, request.messages())
                        .map_or(Ok(()), |how| Err(diverged(how)))?;
                    let written = reply.original().unwrap_or(reply.message());
                    deltas.text(&written.text());
                    Some(
                        Response::new(written.parts().to_vec())
                            .with_finish(reply.finish())
                            .with_usage(reply.usage()),
                    )
                }
                _ => None,
            };
            machine.apply(record).map_err(|why| diverged(why.into()))?;
            records.pop_front();
            if let Some(response) = response {
                return Ok(response);
            }
        }
        Err(diverged("the recorded run had no more replies".into()))
    }

    fn info(&self) -> ModelInfo {
        self.info.clone()
    }
}

fn difference(recorded: &[Message], sent: &[Message]) -> Option<String> {
    let at = (0..recorded.len().max(sent.len())).find(|at| recorded.get(*at) != sent.get(*at))?;
    let show = |message: Option<&Message>| {
        message.map_or("nothing".into(), |it| serde_json::to_string(it).unwrap_or_default())
    };
    let (recorded, sent) = (show(recorded.get(at)), show(sent.get(at)));
    let same = recorded.bytes().zip(sent.bytes()).take_while(|(a, b)| a == b).count();
    let around = |text: &str| {
        text[text.floor_char_boundary(same.saturating_sub(100))
            ..text.floor_char_boundary(same + 100)]
            .to_owned()
    };
    Some(format!(
        "message {at} differs\n  recorded: {}\n  now:      {}",
        around(&recorded),
        around(&sent)
    ))
}
