//! Finds the command that a request wants to pass.

const RUNNERS: &[&str] = &[
    "ava", "bash", "bun", "bundle", "cargo", "ctest", "deno", "dotnet", "go", "gradle", "jest",
    "just", "make", "mocha", "mvn", "node", "npm", "npx", "pnpm", "poetry", "pytest", "python",
    "python3", "rspec", "ruby", "sh", "tape", "tox", "uv", "vitest", "yarn",
];
/// Plain words that are arguments, where a command stands in a sentence without quotes.
const SUBCOMMANDS: &[&str] = &["check", "doctest", "nextest", "pytest", "run", "test", "unittest"];
/// What shows that a command is a test, in it or in its sentence.
const TESTING: &[&str] = &["test", "check", "spec", "pass", "fail", "verif"];
const ASKING: &[&str] = &["why", "what", "which", "how", "does", "explain"];
const MENDING: &[&str] = &["fix", "mend", "repair", "correct"];
const FORBIDDING: &[&str] =
    &["never", "not run", "n't run", "not use", "n't use", "without running"];

/// The first test command in a request, in backticks or as plain words.
///
/// ```
/// use handloop_agents::test_command;
///
/// assert_eq!(test_command("`npm test` schlägt fehl."), Some("npm test"));
/// assert_eq!(test_command("What does `make clean` delete?"), None);
/// ```
pub fn test_command(request: &str) -> Option<&str> {
    // To ask about a failure is not to ask for a change.
    let lowered = request.to_lowercase();
    if ASKING.iter().any(|word| lowered.starts_with(word)) && !has_any(&lowered, MENDING) {
        return None;
    }
    let mut sentences = request.lines().flat_map(|line| line.split_inclusive(". "));
    sentences.find_map(|sentence| {
        let lowered = sentence.to_lowercase();
        if !has_any(&lowered, TESTING) || has_any(&lowered, FORBIDDING) {
            return None;
        }
        let quoted = sentence.split('`').skip(1).step_by(2).filter(|span| is_command(span));
        // "`make` works and `make check` fails" means the second.
        let quoted = quoted.min_by_key(|span| !has_any(span, TESTING));
        quoted.or_else(|| unquoted(sentence))
    })
}

fn has_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

fn is_command(text: &str) -> bool {
    let program = text.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default();
    program.starts_with("./") || RUNNERS.contains(&program.rsplit('/').next().unwrap_or_default())
}

/// A runner and the words after it that are no English. "Make" and "go" are verbs too, and need a subcommand.
fn unquoted(sentence: &str) -> Option<&str> {
    let mut rest = sentence;
    loop {
        rest = rest.trim_start_matches([' ', '"', '\'', '(']);
        let command = with_arguments(rest);
        let is_whole = match command.split_once(' ') {
            Some(("make" | "go", rest)) => rest.split(' ').any(|word| SUBCOMMANDS.contains(&word)),
            Some(_) => true,
            None => has_any(command, TESTING),
        };
        if is_command(command) && is_whole {
            return Some(command);
        }
        rest = rest.split_once(' ')?.1;
    }
}

fn with_arguments(text: &str) -> &str {
    let mut end = 0;
    for word in text.split(' ') {
        let mut bare = word.trim_end_matches([',', ';', ':', '!', '?', ')', '"', '\'']);
        if !bare.ends_with("/...") {
            bare = bare.trim_end_matches(['.', ')', '"', '\'']);
        }
        let is_argument = SUBCOMMANDS.contains(&bare) || bare.contains(['.', '/', '-', '_', ':']);
        if end > 0 && !is_argument {
            break;
        }
        end += usize::from(end > 0) + bare.len();
        if bare != word {
            break;
        }
    }
    &text[..end]
}
