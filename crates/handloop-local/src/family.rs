//! The kinds of model that can be run. All are Llama, with a tokenizer and a chat format of their own.

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    SmolLm2,
    /// Every fourth layer has no position embedding.
    SmolLm3,
    /// The embedding, attention, residual and logits each have a multiplier.
    Granite,
}

impl Family {
    /// Checkpoints and GGUF files use the same names.
    pub(crate) fn of(architecture: &str) -> Result<Self> {
        match architecture {
            "llama" => Ok(Self::SmolLm2),
            "smollm3" => Ok(Self::SmolLm3),
            "granite" => Ok(Self::Granite),
            other => Err(format!(
                "its architecture is `{other}`, and only `llama`, `smollm3` and `granite` are supported"
            )
            .into()),
        }
    }

    pub(crate) fn architecture(self) -> &'static str {
        match self {
            Self::SmolLm2 => "llama",
            Self::SmolLm3 => "smollm3",
            Self::Granite => "granite",
        }
    }

    /// What GGUF files call its way of splitting text before BPE. We write the first.
    pub(crate) fn splitter_names(self) -> &'static [&'static str] {
        match self {
            Self::SmolLm2 => &["smollm"],
            Self::SmolLm3 => &["smaug-bpe", "llama-bpe"],
            Self::Granite => &["refact"],
        }
    }

    /// The same splitter, as the steps that a checkpoint's `tokenizer.json` lists.
    pub(crate) fn splitter_steps(self) -> &'static [&'static str] {
        match self {
            Self::SmolLm2 => &["Digits", "ByteLevel"],
            Self::SmolLm3 => &["Split", "ByteLevel"],
            Self::Granite => &["ByteLevel"],
        }
    }

    /// The tags that have a token of their own, which BPE would never arrive at.
    pub(crate) fn tags(self) -> &'static [&'static str] {
        match self {
            Self::SmolLm2 => &[],
            Self::SmolLm3 => &["<tool_call>", "</tool_call>", "<think>", "</think>"],
            Self::Granite => &["<|tool_call|>"],
        }
    }
}
