//! One reply as it is written: which tokens may come next, and what they add up to.

use handloop::{Finish, ModelError, Part, Response};
use llguidance::Matcher;

use crate::{
    error::Result,
    grammar::Constraint,
    sampler::Sampler,
    syntax::{self, Syntax},
    vocabulary::Vocabulary,
};

/// What the model's thread sends back.
pub(crate) enum Output {
    Text(String),
    Calling { index: u64, name: String },
    Arguments { index: u64, text: String },
    Done(Result<Response, ModelError>),
}

pub(crate) struct Draft<'a> {
    vocabulary: &'a Vocabulary,
    trigger: &'static [u8],
    forbidden: &'a [String],
    /// The grammar, which rules from `held_from` on.
    matcher: Option<Matcher>,
    held_from: Option<usize>,
    pub(crate) tokens: Vec<u32>,
    bytes: Vec<u8>,
    /// How much has gone out as deltas.
    sent: usize,
    /// How many calls have gone out as deltas.
    announced: usize,
    pub(crate) is_complete: bool,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(vocabulary: &'a Vocabulary, constraint: &'a Constraint) -> Result<Self> {
        let (forbidden, grammar, held_from): (&[String], _, _) = match constraint {
            Constraint::Text(forbidden) => (forbidden, None, None),
            Constraint::TextOrCalls(grammar) => (&[], Some(grammar), None),
            Constraint::Only(grammar) => (&[], Some(grammar), Some(0)),
        };
        let matcher = grammar.map(|grammar| vocabulary.matcher(grammar)).transpose()?;
        let (tokens, bytes) = Default::default();
        Ok(Self {
            vocabulary,
            trigger: Syntax::of(vocabulary.family).trigger.as_bytes(),
            forbidden,
            matcher,
            held_from,
            tokens,
            bytes,
            sent: 0,
            announced: 0,
            is_complete: false,
        })
    }

    fn grammar(&mut self) -> Option<&mut Matcher> {
        if self.held_from.is_some() { self.matcher.as_mut() } else { None }
    }

    /// Adds the tokens that the grammar leaves no choice about. The model reads those in one batch,
    /// which is several times faster than writing them.
    pub(crate) fn add_forced(&mut self, limit: usize) -> Result<()> {
        let forced = self.grammar().map(Matcher::compute_ff_tokens).unwrap_or_default();
        let room = limit.saturating_sub(self.tokens.len());
        forced.into_iter().take(room).try_for_each(|token| self.add(token))
    }

    pub(crate) fn add_sampled(
        &mut self,
        mut logits: Vec<f32>,
        sampler: &mut Sampler,
    ) -> Result<()> {
        logits.truncate(self.vocabulary.len());
        if let Some(grammar) = self.grammar() {
            grammar.compute_mask_or_eos()?.iter_unset_entries(|token| {
                if let Some(logit) = logits.get_mut(token) {
                    *logit = f32::NEG_INFINITY;
                }
            });
        }
        loop {
            let token = sampler.pick(&logits).ok_or("the model has no token to write")?;
            if !self.is_forbidden(token) {
                return self.add(token);
            }
            logits[token as usize] = f32::NEG_INFINITY;
        }
    }

    fn is_forbidden(&self, token: u32) -> bool {
        if self.forbidden.is_empty() {
            return false;
        }
        let Some(bytes) = self.vocabulary.bytes(token) else { return false };
        let tail = [&self.bytes[self.bytes.len().saturating_sub(128)..], bytes].concat();
        // Stopped any later, a model that wants to call writes the rest of its tag misspelt.
        let opens_with_tag =
            self.bytes.trim_ascii().is_empty() && bytes.trim_ascii().starts_with(b"<");
        opens_with_tag || self.forbidden.iter().any(|text| find(&tail, text.as_bytes()).is_some())
    }

    fn add(&mut self, token: u32) -> Result<()> {
        let Some(bytes) = self.vocabulary.bytes(token) else {
            self.is_complete = true;
            return Ok(());
        };
        let unseen = self.bytes.len().saturating_sub(self.trigger.len() - 1);
        self.tokens.push(token);
        self.bytes.extend_from_slice(bytes);
        if let Some(grammar) = self.grammar() {
            grammar.consume_token(token)?;
            self.is_complete = grammar.is_stopped();
        } else if let Some((matcher, at)) =
            self.matcher.as_mut().zip(find(&self.bytes[unseen..], self.trigger))
        {
            // The token can run on past the trigger, into something that is no call.
            let opening = self.vocabulary.encode(&self.bytes[unseen + at..]);
            if matcher.validate_tokens(&opening)? == opening.len() {
                matcher.consume_tokens(&opening)?;
                self.held_from = Some(unseen + at);
            }
        }
        Ok(())
    }

    /// Where the calls begin, if they have.
    fn calls_from(&self) -> Option<usize> {
        self.held_from.filter(|at| self.bytes[*at..].starts_with(&self.trigger[..1]))
    }

    /// What is new since the last time, without a character or a tag that is only begun.
    pub(crate) fn deltas(&mut self, is_last: bool) -> Vec<Output> {
        let whole = if is_last { self.bytes.len() } else { self.before_begun_tag() };
        let end = self.calls_from().unwrap_or(whole).max(self.sent);
        let mut new = &self.bytes[self.sent..end];
        if !is_last && let Some(last) = new.utf8_chunks().last() {
            new = &new[..new.len() - last.invalid().len()];
        }
        self.sent += new.len();

        let mut deltas = vec![Output::Text(String::from_utf8_lossy(new).into())];
        // A call's arguments go out whole, once the next call has begun or the reply has ended.
        let calls = syntax::read(&self.markup());
        let arguments = |index: usize| Output::Arguments {
            index: index as u64,
            text: calls[index].arguments().into(),
        };
        for (index, call) in calls.iter().enumerate().skip(self.announced) {
            deltas.extend(index.checked_sub(1).map(arguments));
            deltas.push(Output::Calling { index: index as u64, name: call.name().into() });
            self.announced += 1;
        }
        if is_last {
            deltas.extend(calls.len().checked_sub(1).map(arguments));
        }
        deltas
    }

    /// How many bytes come before what may be the start of the trigger.
    fn before_begun_tag(&self) -> usize {
        let mut lengths = (1..self.trigger.len()).rev();
        let begun = lengths.find(|length| self.bytes.ends_with(&self.trigger[..*length]));
        self.bytes.len() - begun.unwrap_or(0)
    }

    fn markup(&self) -> String {
        String::from_utf8_lossy(&self.bytes[self.calls_from().unwrap_or(self.bytes.len())..]).into()
    }

    /// All that was written, as it will stand in the next prompt.
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    pub(crate) fn response(&self) -> Response {
        let prose =
            String::from_utf8_lossy(&self.bytes[..self.calls_from().unwrap_or(self.bytes.len())]);
        let prose = (!prose.is_empty()).then(|| Part::text(prose));
        let calls = syntax::read(&self.markup()).into_iter().map(Part::from);
        let finish = if self.is_complete { Finish::Stop } else { Finish::Truncated };
        Response::new(prose.into_iter().chain(calls)).with_finish(finish)
    }
}

fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    bytes.windows(wanted.len()).position(|window| window == wanted)
}
