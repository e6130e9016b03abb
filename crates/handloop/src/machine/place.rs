//! The places in a turn at which the host's hooks have a say.

/// Each stands for the methods of `Hooks` with its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    CheckPrompt,
    Tools,
    FirstLook,
    PrepareStep,
    Request,
    BeforeTool,
    AfterTool,
    AfterStep,
    CheckAnswer,
    AfterFailure,
}

/// An agent that works under another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subordinate {
    /// It was handed the conversation, and speaks to the user.
    Successor,
    /// It serves one call, and speaks only to the agent that made it.
    SubAgent,
}

impl Place {
    /// Whether an agent's hooks at this place hold for its subordinate too. Guardrails do, so that
    /// another agent is no way round them.
    pub(crate) fn binds(self, subordinate: Subordinate) -> bool {
        match self {
            Self::Request | Self::BeforeTool | Self::AfterTool => true,
            Self::CheckPrompt | Self::AfterStep | Self::CheckAnswer | Self::AfterFailure => {
                subordinate == Subordinate::Successor
            }
            Self::Tools | Self::FirstLook | Self::PrepareStep => false,
        }
    }
}
