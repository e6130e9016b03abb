//! Which turn a regenerated or edited message replaces, and whether its client may replace it.
//!
//! Going back to a turn takes the later ones too. A client drops those from its copy before it asks, so
//! the request does not show whether it ever had them. Each copy therefore carries a [`Tab`].

use std::fmt;

use handloop::{Message, Run, RunState, Turn};
use http::StatusCode;

use super::refusal::Refusal;
use crate::attachment;

/// A client's ids are stored with its turn, so they must be short.
const MAX_ID_BYTES: usize = 200;

/// One client's copy of a conversation. It has the turns that it loaded, and those that it began.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tab {
    /// Empty if unknown.
    pub(crate) name: String,
    pub(crate) loaded_turns: usize,
}

#[derive(Debug)]
pub(crate) struct Prompt {
    pub(crate) message: Message,
    /// The client's id for the message. Empty if it has none.
    pub(crate) id: String,
    pub(crate) tab: Tab,
    pub(crate) place: Place,
}

/// Where a prompt goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    End,
    Instead {
        how: Redo,
        /// The turn that an id of ours names.
        named: Option<usize>,
        /// The turn after the last that the client's other messages name.
        expected: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Redo {
    /// The same prompt again, of what the client takes for the last turn.
    Last,
    /// The same prompt again, of a turn that it has picked.
    Picked,
    Edit,
}

/// What a request has added to the conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Began {
    Nothing,
    NewTurn,
    /// A turn with the prompt of the one that it replaces.
    Again,
}

impl Tab {
    pub(crate) fn loading(turns: usize) -> Self {
        Self { name: uuid::Uuid::new_v4().simple().to_string(), loaded_turns: turns }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (loaded_turns, name) = text.split_once('-')?;
        Some(Self { name: name.into(), loaded_turns: loaded_turns.parse().ok()? })
    }

    fn has(&self, turn: usize, label: Option<&str>) -> bool {
        let began_it = |(tab, _): (&str, &str)| !tab.is_empty() && tab == self.name;
        turn < self.loaded_turns || label.and_then(split).is_some_and(began_it)
    }
}

impl fmt::Display for Tab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.loaded_turns, self.name)
    }
}

impl Prompt {
    pub(super) fn push(self, run: &mut Run) -> Result<Began, Refusal> {
        if self.id.len().max(self.tab.name.len()) > MAX_ID_BYTES {
            return Err(format!("A message's id can have at most {MAX_ID_BYTES} bytes.").into());
        }
        // The client lost its connection before it learnt that the message had arrived.
        if self.place == Place::End
            && let Some(last) = run.turns().last()
            && self.has_id_of(last.label())
            && self.repeats(last)
        {
            return Ok(Began::Nothing);
        }
        let mut began = Began::NewTurn;
        if let Some(turn) = self.replaced_turn(run)? {
            if !matches!(self.place, Place::Instead { how: Redo::Edit, .. })
                || self.is_unedited(&run.turns()[turn])
            {
                began = Began::Again;
            }
            if began == Began::Again
                && turn + 1 == run.turns().len()
                && run.turns()[turn].has_changed_anything()
            {
                // Begun anew, an unfinished turn would hide its change, and the model would make it again.
                run.reopen();
                if run.state() != RunState::Ended {
                    return Ok(Began::Nothing);
                }
            }
            run.rewind(turn).map_err(|why| why.to_string())?;
        }
        run.push_labelled(self.message, &format!("{} {}", self.tab.name, self.id));
        Ok(began)
    }

    /// An AG-UI client asks for another answer in the same way as it edits.
    fn is_unedited(&self, old: &Turn) -> bool {
        attachment::as_given(old.prompt()) == attachment::as_given(&self.message)
    }

    /// `None` if the prompt begins a turn after all the others.
    fn replaced_turn(&self, run: &Run) -> Result<Option<usize>, Refusal> {
        let Place::Instead { how, named, expected } = self.place else { return Ok(None) };
        let turns = run.turns();
        let is_repeat =
            |turn: usize| how != Redo::Edit && turns.get(turn).is_some_and(|old| self.repeats(old));
        let turn =
            match (turns.iter().rposition(|turn| self.has_id_of(turn.label())), named, expected) {
                (Some(turn), ..) => turn,
                (None, Some(turn), _) if is_repeat(turn) => turn,
                (None, Some(turn), _) if how == Redo::Edit && turn < turns.len() => turn,
                // A turn that the host began has no label.
                (None, None, Some(turn)) if is_repeat(turn) && turns[turn].label().is_none() => {
                    turn
                }
                // The message never arrived.
                (None, None, Some(turn)) if turn == turns.len() => return Ok(None),
                (None, None, None) => return Ok(None),
                _ => return Err(behind()),
            };
        let mut later = turns.iter().enumerate().skip(turn + 1);
        if later.any(|(at, turn)| how == Redo::Last || !self.tab.has(at, turn.label())) {
            return Err(behind());
        }
        Ok(Some(turn))
    }

    fn has_id_of(&self, label: Option<&str>) -> bool {
        label.and_then(split).is_some_and(|(_, id)| !id.is_empty() && id == self.id)
    }

    /// A prompt that a check has changed cannot be compared.
    fn repeats(&self, old: &Turn) -> bool {
        old.is_prompt_changed() || old.prompt().own_text() == self.message.own_text()
    }
}

/// The tab and the message's id that a turn's label holds.
fn split(label: &str) -> Option<(&str, &str)> {
    label.split_once(' ')
}

fn behind() -> Refusal {
    Refusal::new(StatusCode::CONFLICT, "The conversation has changed elsewhere. Reload it.")
}
