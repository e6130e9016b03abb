//! Which commands may run without asking. A line is parsed as bash would, and anything in it but plain
//! words and the operators between commands needs a person.

use std::io;

use handloop::{BeforeTool, Effect, Halt, Hooks, Permission, async_trait};
use tree_sitter::{Node, Parser};

/// Nobody writes a rule for a longer line, and parsing it would hold up the runtime.
const MAX_LINE_BYTES: usize = 4096;
/// Outside quotes, these make a word into other words.
const EXPANDING: &str = "\\$`*?[]{}!#<>()&;|'\" \t\n";

/// [Hooks] that ask before every change, as [`ask_before_changes`](handloop::LoopBuilder::ask_before_changes)
/// does, except for commands that a rule allows. Use them in its place.
///
/// A rule is the words with which a command must begin. **It allows any arguments after those**, so it
/// is only as safe as the program: `git diff --output=FILE` writes a file.
///
/// ```
/// use handloop_shell::AskUnless;
///
/// let rules = AskUnless::commands(["cargo test", "git diff"])?;
/// assert!(rules.allows("cargo test -p shop && git diff --stat"));
/// assert!(!rules.allows("cargo test; rm -rf x"));
/// assert!(!rules.allows("git diff $(rm -rf x)") && !rules.allows("git diff > notes.txt"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AskUnless {
    rules: Vec<Vec<String>>,
}

impl AskUnless {
    /// Rules for the tools named `run_command` and `start_job`, so give no other tool those names.
    ///
    /// # Errors
    /// If a rule is not one command of plain words.
    pub fn commands(rules: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<Self> {
        let mut parsed = Vec::new();
        for rule in rules {
            let rule = rule.as_ref();
            let Some([words]) = commands(rule).and_then(|all| <[_; 1]>::try_from(all).ok()) else {
                let why = format!(
                    "the rule {rule:?} must be one command of plain words, such as `git diff`"
                );
                return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
            };
            parsed.push(words);
        }
        Ok(Self { rules: parsed })
    }

    /// Whether a rule allows each command of this line.
    pub fn allows(&self, line: &str) -> bool {
        let Some(commands) = commands(line) else { return false };
        let is_allowed =
            |words: &Vec<String>| self.rules.iter().any(|rule| words.starts_with(rule));
        !commands.is_empty() && commands.iter().all(is_allowed)
    }
}

#[async_trait]
impl Hooks for AskUnless {
    async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Result<Permission, Halt> {
        let is_allowed = match call.name() {
            "run_command" | "start_job" => {
                call.arguments()["command"].as_str().is_some_and(|line| self.allows(line))
            }
            _ => call.effect() == Effect::Read,
        };
        Ok(if is_allowed { Permission::Allow } else { Permission::Ask(String::new()) })
    }
}

/// The words of each command in the line, unless it has anything else.
fn commands(line: &str) -> Option<Vec<Vec<String>>> {
    // The parser takes some characters for spaces or escapes that bash does not.
    let is_doubtful = |c: char| (c.is_control() || c.is_whitespace()) && !" \t\n".contains(c);
    if line.len() > MAX_LINE_BYTES || line.contains(is_doubtful) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let tree = parser.parse(line, None)?;
    let root = tree.root_node();
    let outside = [line.get(..root.start_byte())?, line.get(root.end_byte()..)?];
    if root.has_error() || !outside.concat().trim().is_empty() {
        return None;
    }
    let (mut commands, mut waiting) = (Vec::new(), vec![root]);
    while let Some(node) = waiting.pop() {
        match node.kind() {
            "program" | "list" | "pipeline" => waiting.extend(parts(node, line, " \t\n")?),
            "command" => {
                let words = parts(node, line, " \t")?.into_iter().map(|part| word(part, line));
                commands.push(words.collect::<Option<_>>()?);
            }
            "&&" | "||" | ";" | "|" => {}
            _ => return None,
        }
    }
    Some(commands)
}

/// A node's children, if there are only these spaces between them.
fn parts<'a>(node: Node<'a>, line: &str, spaces: &str) -> Option<Vec<Node<'a>>> {
    let children: Vec<_> = node.children(&mut node.walk()).collect();
    let starts = children.iter().map(Node::start_byte).chain([node.end_byte()]);
    let ends = [node.start_byte()].into_iter().chain(children.iter().map(Node::end_byte));
    for (from, to) in ends.zip(starts) {
        if !line.get(from..to)?.chars().all(|c| spaces.contains(c)) {
            return None;
        }
    }
    Some(children)
}

/// The word that bash would pass on, if that is the one that is written.
fn word(node: Node<'_>, line: &str) -> Option<String> {
    let text = line.get(node.byte_range())?;
    match node.kind() {
        "command_name" | "concatenation" => {
            parts(node, line, "")?.into_iter().map(|part| word(part, line)).collect()
        }
        // A tilde is the home folder only at the start of a word or a value, and not in `HEAD~1`.
        "word" if text.starts_with('~') || text.contains("=~") || text.contains(":~") => None,
        "word" | "number" if !text.contains(|c| EXPANDING.contains(c)) => Some(text.into()),
        "raw_string" => Some(text.strip_prefix('\'')?.strip_suffix('\'')?.into()),
        "string" if !text.contains(['\\', '$', '`']) => {
            Some(text.strip_prefix('"')?.strip_suffix('"')?.into())
        }
        _ => None,
    }
}
