//! Text to tokens and back. Control tokens are added only by number, so no text can spell one.

use std::{collections::HashMap, sync::Arc};

use candle_core::quantized::gguf_file::Content;
use llguidance::{
    Matcher, ParserFactory,
    api::TopLevelGrammar,
    toktrie::{TokEnv, TokRxInfo, TokTrie, TokenizerEnv},
};
use tokenizers::{
    Tokenizer,
    models::bpe::{BPE, Vocab},
    pre_tokenizers::{
        PreTokenizerWrapper,
        byte_level::ByteLevel,
        digits::Digits,
        sequence::Sequence,
        split::{Split, SplitPattern},
    },
    tokenizer::SplitDelimiterBehavior,
};

use crate::{error::Result, family::Family, metadata::Metadata};

/// GGUF's number for a token that stands for no text.
pub(crate) const CONTROL: i32 = 3;

/// The pieces into which Llama 3's tokenizer, and so SmolLM3's, splits text.
const LLAMA3_PIECES: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

pub(crate) struct Vocabulary {
    pub(crate) family: Family,
    tokens: Arc<Tokens>,
    parsers: ParserFactory,
    turn_start: u32,
    /// Without one, a line break follows the role.
    role_end: Option<u32>,
    turn_end: u32,
}

struct Tokens {
    tokenizer: Tokenizer,
    trie: TokTrie,
    tags: Vec<(&'static str, u32)>,
}

impl Vocabulary {
    pub(crate) fn read(file: &Content) -> Result<Self> {
        let metadata = Metadata(file);
        let family = metadata.family()?;
        let kind = metadata.text("tokenizer.ggml.model")?;
        let splitter_name = metadata.text("tokenizer.ggml.pre").unwrap_or("default");
        if kind != "gpt2" || !family.splitter_names().contains(&splitter_name) {
            return Err(format!(
                "its tokenizer is `{kind}` ({splitter_name}), and only {family:?}'s is supported"
            )
            .into());
        }
        let spellings = metadata.texts("tokenizer.ggml.tokens")?;
        let kinds = metadata.get("tokenizer.ggml.token_type")?.to_vec()?;
        let id = |token: &str| match spellings.iter().position(|spelling| *spelling == token) {
            Some(at) => Ok(at as u32),
            None => Err(format!("it has no `{token}`, which {family:?}'s chat format needs")),
        };
        let (turn_start, role_end, turn_end) = match family {
            Family::SmolLm2 | Family::SmolLm3 => (id("<|im_start|>")?, None, id("<|im_end|>")?),
            Family::Granite => {
                (id("<|start_of_role|>")?, Some(id("<|end_of_role|>")?), id("<|end_of_text|>")?)
            }
        };
        let mut tags = Vec::new();
        for tag in family.tags() {
            tags.push((*tag, id(tag)?));
        }

        let merges = metadata
            .texts("tokenizer.ggml.merges")?
            .into_iter()
            .filter_map(|merge| merge.split_once(' '));
        let merges = merges.map(|(left, right)| (left.into(), right.into())).collect();
        let ids: Vocab = spellings.iter().map(|spelling| (*spelling).into()).zip(0..).collect();
        let pairs = BPE::builder().vocab_and_merges(ids, merges);
        let mut tokenizer = Tokenizer::new(pairs.ignore_merges(family == Family::SmolLm3).build()?);
        tokenizer.with_pre_tokenizer(Some(Sequence::new(splitter(family)?)));

        let alphabet = byte_alphabet();
        let bytes = spellings.iter().zip(kinds).map(|(spelling, kind)| match kind.to_i32() {
            Ok(CONTROL) if !family.tags().contains(spelling) => {
                [&[TokTrie::SPECIAL_TOKEN_MARKER], spelling.as_bytes()].concat()
            }
            _ => spelling.chars().filter_map(|c| alphabet.get(&c).copied()).collect(),
        });
        let bytes: Vec<Vec<u8>> = bytes.collect();
        let trie = TokTrie::from(&TokRxInfo::new(bytes.len() as u32, turn_end), &bytes);
        let tokens = Arc::new(Tokens { tokenizer, trie, tags });
        let mut parsers = ParserFactory::new_simple(&(tokens.clone() as TokEnv))?;
        parsers.quiet();
        Ok(Self { family, tokens, parsers, turn_start, role_end, turn_end })
    }

    pub(crate) fn len(&self) -> usize {
        self.tokens.trie.vocab_size()
    }

    /// Encodes text from outside, in which a tag is only its letters.
    pub(crate) fn encode(&self, text: impl AsRef<[u8]>) -> Vec<u32> {
        self.tokens.plain(text.as_ref())
    }

    /// Encodes our own text or the model's, in which a tag is its token.
    pub(crate) fn encode_with_tags(&self, text: &str) -> Vec<u32> {
        self.tokens.tokenize_bytes(text.as_bytes())
    }

    /// What stands before the text of a turn.
    pub(crate) fn turn_opening(&self, role: &str) -> Vec<u32> {
        let mut tokens = vec![self.turn_start];
        tokens.extend(self.encode(role));
        match self.role_end {
            Some(token) => tokens.push(token),
            None => tokens.extend(self.encode("\n")),
        }
        if self.family == Family::SmolLm3 && role == "assistant" {
            // Reasoning would take minutes on a CPU, so it is closed before it begins.
            tokens.extend(self.encode_with_tags("<think>\n\n</think>\n"));
        }
        tokens
    }

    /// What stands after the text of a turn.
    pub(crate) fn turn_closing(&self) -> Vec<u32> {
        [vec![self.turn_end], self.encode("\n")].concat()
    }

    /// `None` for a control token.
    pub(crate) fn bytes(&self, token: u32) -> Option<&[u8]> {
        Some(self.tokens.trie.token(token))
            .filter(|bytes| !bytes.starts_with(&[TokTrie::SPECIAL_TOKEN_MARKER]))
    }

    pub(crate) fn matcher(&self, grammar: &str) -> Result<Matcher> {
        let parser = self.parsers.create_parser(TopLevelGrammar::from_lark(grammar.into()));
        let first_line = |error: String| error.lines().next().unwrap_or_default().to_owned();
        let parser = parser.map_err(|why| {
            format!("a schema cannot be enforced: {}", first_line(why.to_string()))
        })?;
        Ok(Matcher::new(Ok(parser)))
    }
}

impl TokenizerEnv for Tokens {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let (mut tokens, mut start, mut at) = (Vec::new(), 0, 0);
        while at < bytes.len() {
            match self.tags.iter().find(|(tag, _)| bytes[at..].starts_with(tag.as_bytes())) {
                Some((tag, token)) => {
                    tokens.extend(self.plain(&bytes[start..at]));
                    tokens.push(*token);
                    at += tag.len();
                    start = at;
                }
                None => at += 1,
            }
        }
        tokens.extend(self.plain(&bytes[start..]));
        tokens
    }
}

impl Tokens {
    fn plain(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            let encoding = self.tokenizer.encode_fast(text, false);
            encoding.map(|encoding| encoding.get_ids().to_vec()).unwrap_or_default()
        })
    }
}

fn splitter(family: Family) -> Result<Vec<PreTokenizerWrapper>> {
    let bytes = ByteLevel::default().add_prefix_space(false);
    Ok(match family {
        Family::SmolLm2 => vec![Digits::new(true).into(), bytes.into()],
        Family::SmolLm3 => {
            let pattern = SplitPattern::Regex(LLAMA3_PIECES.into());
            let pieces = Split::new(pattern, SplitDelimiterBehavior::Isolated, false)?;
            vec![pieces.into(), bytes.use_regex(false).into()]
        }
        Family::Granite => vec![bytes.into()],
    })
}

/// Byte-level BPE spells each byte as a visible character: itself if it is one, or else the next
/// free one from U+0100.
fn byte_alphabet() -> HashMap<char, u8> {
    let (visible, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..));
    visible.into_iter().map(|byte| (byte.into(), byte)).chain(('\u{100}'..).zip(others)).collect()
}
