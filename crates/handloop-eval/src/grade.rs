use std::fmt;

/// How a trial went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Grade {
    /// It did all that the case expects.
    Success,
    /// It did some of that.
    Partial,
    /// It did none of it.
    Failure,
    /// The provider failed, which says nothing about the variant. Such trials are counted apart.
    Error,
}

impl Grade {
    /// Best first.
    pub(crate) const ALL: [Self; 4] = [Self::Success, Self::Partial, Self::Failure, Self::Error];

    /// Its word in `runs.tsv`.
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Partial => "partial",
            Self::Failure => "failure",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}
