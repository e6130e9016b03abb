//! What the search knows of how people ask about code.

use crate::outline::Role;

/// How people ask, rather than what about.
const FILLERS: &str = "a about after an and any are as at be been before being big by can could did \
    do does doing for from get gets give given gives happen happens has have how i if in into is it \
    its large long many may me much my no not of on once one or please project shall should so some \
    than that the their them then there these they this to up use used uses using was we were what \
    when where which while who whose why will with without would you your";

/// Words that a question and the code that answers it use for one thing.
const SYNONYMS: &[&str] = &[
    "max maximum largest biggest longest highest most limit cap",
    "min minimum smallest shortest lowest least",
    "size length len capacity bytes",
    "count number num",
    "timeout wait deadline expire ttl delay",
    "error err exception exc failure",
    "raise throw",
    "message msg text",
    "environment env environ getenv",
    "retry attempt try tries",
    "create new make build init",
    "delete remove drop discard",
    "start begin launch",
    "stop close shutdown terminate quit exit",
    "disable off skip",
    "enable allow permit",
    "reject refuse deny abort",
    "check validate verify",
    "config configuration setting option",
    "argument arg parameter param",
    "directory dir folder",
    "request req",
    "response res resp reply",
    "connection conn",
    "temporary temp tmp",
    "password passwd",
    "string str",
    "function fn func def method",
    "previous prev",
    "source src",
    "context ctx",
    "index idx",
    "concurrent concurrency parallel simultaneous",
    "color colour",
    "send write emit",
    "receive recv read incoming",
    "convert transform",
    "show display print",
    "save store keep remember",
];

/// What kind of thing a question wants, and so what a line that answers it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Number,
    Text,
    Error,
    Definition,
    Anything,
}

pub(crate) fn is_filler(word: &str) -> bool {
    FILLERS.split(' ').any(|filler| filler == word)
}

pub(crate) fn synonym_groups() -> impl Iterator<Item = impl Iterator<Item = &'static str>> {
    SYNONYMS.iter().map(|group| group.split(' '))
}

/// The word that code would use for what a question in lower case asks with "how".
pub(crate) fn implied_word(question: &str) -> Option<&'static str> {
    let implied = [
        ("how long", "timeout"),
        ("how large", "size"),
        ("how big", "size"),
        ("how many", "max"),
        ("how often", "interval"),
    ];
    implied.into_iter().find(|(phrase, _)| question.contains(phrase)).map(|(_, word)| word)
}

impl Wanted {
    /// Reads the first cue that closely follows a question word, in a question in lower case.
    pub(crate) fn of(question: &str) -> Self {
        let words = question.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let asking = words.skip_while(|word| !matches!(*word, "what" | "which" | "how" | "where"));
        for word in asking.take(5) {
            return match word {
                "many" | "long" | "large" | "big" | "much" | "often" | "status" | "port"
                | "limit" | "size" | "maximum" | "largest" | "timeout" | "number" => Self::Number,
                "message" | "text" | "header" | "variable" | "prefix" | "string" => Self::Text,
                "error" | "exception" => Self::Error,
                "function" | "method" | "class" | "struct" | "defined" => Self::Definition,
                _ => continue,
            };
        }
        Self::Anything
    }

    pub(crate) fn is_in(self, line: &str, role: Role<'_>) -> bool {
        match self {
            Self::Number => has_number(line),
            Self::Text => line.contains(['"', '\'']),
            Self::Error => ["raise ", "throw ", "Err(", "Error(", "ERR_"]
                .iter()
                .any(|mark| line.contains(mark)),
            Self::Definition => matches!(role, Role::Block(_)),
            Self::Anything => false,
        }
    }
}

/// Code is full of zeros, ones and versions that are nobody's setting.
pub(crate) fn has_number(line: &str) -> bool {
    let mut tokens = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_number = |token: &str| token.starts_with(|c: char| c.is_ascii_digit());
    tokens.any(|token| is_number(token) && !matches!(token, "0" | "1")) && !line.contains("version")
}
