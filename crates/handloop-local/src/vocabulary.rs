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
    pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence},
};

use crate::{Result, files::Metadata};

/// GGUF's number for a token that stands for no text.
pub(crate) const CONTROL: i32 = 3;

pub(crate) struct Vocabulary {
    tokens: Arc<Tokens>,
    parsers: ParserFactory,
    pub(crate) turn_start: u32,
    pub(crate) turn_end: u32,
}

struct Tokens {
    tokenizer: Tokenizer,
    trie: TokTrie,
}

impl Vocabulary {
    pub(crate) fn read(file: &Content) -> Result<Self> {
        let metadata = Metadata(file);
        let kind = (
            metadata.text("tokenizer.ggml.model")?,
            metadata.text("tokenizer.ggml.pre").unwrap_or("default"),
        );
        if kind != ("gpt2", "smollm") {
            return Err(format!(
                "its tokenizer is `{}` ({}), and only SmolLM2's is supported",
                kind.0, kind.1
            )
            .into());
        }
        let spellings = metadata.texts("tokenizer.ggml.tokens")?;
        let kinds = metadata.get("tokenizer.ggml.token_type")?.to_vec()?;
        let id = |token: &str| {
            let at = spellings.iter().position(|it| *it == token);
            at.map(|at| at as u32)
                .ok_or_else(|| format!("it has no `{token}`, and only ChatML is supported"))
        };
        let (turn_start, turn_end) = (id("<|im_start|>")?, id("<|im_end|>")?);

        let merges = metadata
            .texts("tokenizer.ggml.merges")?
            .into_iter()
            .filter_map(|it| it.split_once(' '));
        let merges = merges.map(|(left, right)| (left.into(), right.into())).collect();
        let ids: Vocab = spellings.iter().map(|it| (*it).into()).zip(0..).collect();
        let mut tokenizer = Tokenizer::new(BPE::builder().vocab_and_merges(ids, merges).build()?);
        let splits = vec![Digits::new(true).into(), ByteLevel::new(false, true, true).into()];
        tokenizer.with_pre_tokenizer(Some(Sequence::new(splits)));

        let alphabet = byte_alphabet();
        let bytes = spellings.iter().zip(kinds).map(|(spelling, kind)| match kind.to_i32() {
            Ok(CONTROL) => [&[TokTrie::SPECIAL_TOKEN_MARKER], spelling.as_bytes()].concat(),
            _ => spelling.chars().filter_map(|c| alphabet.get(&c).copied()).collect(),
        });
        let bytes: Vec<Vec<u8>> = bytes.collect();
        let trie = TokTrie::from(&TokRxInfo::new(bytes.len() as u32, turn_end), &bytes);
        let tokens = Arc::new(Tokens { tokenizer, trie });
        let mut parsers = ParserFactory::new_simple(&(tokens.clone() as TokEnv))?;
        parsers.quiet();
        Ok(Self { tokens, parsers, turn_start, turn_end })
    }

    pub(crate) fn len(&self) -> usize {
        self.tokens.trie.vocab_size()
    }

    pub(crate) fn encode(&self, text: impl AsRef<[u8]>) -> Vec<u32> {
        self.tokens.tokenize_bytes(text.as_ref())
    }

    /// `None` for a control token.
    pub(crate) fn bytes(&self, token: u32) -> Option<&[u8]> {
        Some(self.tokens.trie.token(token))
            .filter(|it| !it.starts_with(&[TokTrie::SPECIAL_TOKEN_MARKER]))
    }

    pub(crate) fn matcher(&self, grammar: &str) -> Result<Matcher> {
        let parser = self.parsers.create_parser(TopLevelGrammar::from_lark(grammar.into()));
        let first_line = |error: String| error.lines().next().unwrap_or_default().to_owned();
        let parser = parser
            .map_err(|it| format!("a schema cannot be enforced: {}", first_line(it.to_string())))?;
        Ok(Matcher::new(Ok(parser)))
    }
}

impl TokenizerEnv for Tokens {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let encode =
            |text: &str| self.tokenizer.encode_fast(text, false).map(|it| it.get_ids().to_vec());
        self.trie.tokenize_with_greedy_fallback(bytes, |text| encode(text).unwrap_or_default())
    }
}

/// Byte-level BPE spells each byte as a visible character: itself if it is one, or else the next
/// free one from U+0100.
fn byte_alphabet() -> HashMap<char, u8> {
    let (visible, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|it| matches!(it, 33..=126 | 161..=172 | 174..));
    visible.into_iter().map(|byte| (byte.into(), byte)).chain(('\u{100}'..).zip(others)).collect()
}
