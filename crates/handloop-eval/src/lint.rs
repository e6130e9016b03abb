//! What can be told about tools from their definitions alone.

use std::{collections::BTreeSet, fmt};

use handloop::{ToolDefinition, Value};

use handloop_text::inert_line;

const LEAST_WORDS: usize = 8;
const MOST_TOOLS: usize = 20;
/// The share of their words above which two descriptions say the same.
const ALIKE: f64 = 0.75;
/// How deep a schema is followed, which also ends a cycle of references.
const MOST_DEPTH: usize = 8;

const OCCASIONS: [&str; 14] = [
    "use it",
    "use this",
    "use when",
    "use for",
    "use to",
    "use only",
    "useful",
    "call it",
    "call this",
    "when",
    "whenever",
    "if you",
    "before",
    "instead of",
];
const SELECTORS: [&str; 7] =
    ["action", "operation", "op", "verb", "command", "subcommand", "method"];
/// A number that names something has no sensible bound.
const LABELS: [&str; 4] = ["id", "number", "seed", "code"];

/// Something about a tool that makes models use it badly. Its `Display` says what to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    kind: FindingKind,
    tool: Option<String>,
    advice: String,
}

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// The description has fewer than eight words.
    ThinDescription,
    /// It has none of the English phrases that say when to use a tool.
    NoWhenToUse,
    /// A parameter has no description.
    UndescribedParameter,
    /// A number has no bound, or a list has no greatest length.
    UnboundedParameter,
    /// A parameter such as `action` chooses between several verbs.
    HiddenVerbs,
    /// Two tools have nearly the same name or description.
    NearDuplicate,
    /// There are more than twenty tools.
    TooManyTools,
}

impl Finding {
    /// What kind of fault it is.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// The tool's name, unless the fault is the whole set's.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tool = self.tool.as_ref().map(|tool| format!("{tool}: ")).unwrap_or_default();
        f.write_str(&inert_line(&(tool + &self.advice)))
    }
}

/// Checks a set of tools, such as [`Loop::tools`](handloop::Loop::tools). These are rules of thumb,
/// which later releases may sharpen; only an [experiment](crate::Experiment) shows what works.
pub fn lint<'a>(tools: impl IntoIterator<Item = &'a ToolDefinition>) -> Vec<Finding> {
    let tools: Vec<_> = tools.into_iter().collect();
    let mut findings = Vec::new();
    for (at, tool) in tools.iter().enumerate() {
        let mut check = Check { tool, findings: &mut findings, followed: BTreeSet::new() };
        check.description();
        check.parameters(tool.schema(), "", 0);
        for other in tools[..at].iter().filter(|other| are_alike(tool, other)) {
            let advice =
                format!("it is much like `{}`. Merge them, or say how they differ.", other.name());
            check.report(FindingKind::NearDuplicate, advice);
        }
    }
    if tools.len() > MOST_TOOLS {
        let (count, tokens) =
            (tools.len(), tools.iter().map(|tool| tool.estimated_tokens()).sum::<u64>());
        let advice = format!(
            "{count} tools cost about {tokens} tokens on every request, and make the choice hard. Offer at most {MOST_TOOLS} in a step."
        );
        findings.push(Finding { kind: FindingKind::TooManyTools, tool: None, advice });
    }
    findings
}

struct Check<'a> {
    tool: &'a ToolDefinition,
    findings: &'a mut Vec<Finding>,
    /// Each definition is checked once, however often it is referred to.
    followed: BTreeSet<&'a str>,
}

impl<'a> Check<'a> {
    fn report(&mut self, kind: FindingKind, advice: impl Into<String>) {
        let finding = Finding { kind, tool: Some(self.tool.name().into()), advice: advice.into() };
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    fn description(&mut self) {
        let text = self.tool.description();
        // Scripts without spaces take about two characters a word.
        let unspaced = text.chars().filter(|c| c.is_alphabetic() && c.len_utf8() > 2).count();
        if words(text).len() + unspaced / 2 < LEAST_WORDS {
            let advice = "the description is thin. Say what comes back, when to use it and what it cannot do.";
            self.report(FindingKind::ThinDescription, advice);
        }
        let spaced = format!(" {} ", words(text).join(" "));
        if !OCCASIONS.iter().any(|phrase| spaced.contains(&format!(" {phrase} "))) {
            let advice = "the description does not say when to use it. Add a sentence such as \"Use it to …\".";
            self.report(FindingKind::NoWhenToUse, advice);
        }
    }

    /// What a reference points to, or else the schema itself.
    fn resolved(&self, schema: &'a Value) -> &'a Value {
        let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        pointer.and_then(|pointer| self.tool.schema().pointer(pointer)).unwrap_or(schema)
    }

    fn parameters(&mut self, schema: &'a Value, path: &str, depth: usize) {
        let is_repeat =
            schema["$ref"].as_str().is_some_and(|reference| !self.followed.insert(reference));
        if is_repeat || depth > MOST_DEPTH {
            return;
        }
        let schema = self.resolved(schema);
        self.bounds(schema, path);
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let inner = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            let target = self.resolved(property);
            let says = |schema: &Value| {
                schema["description"].as_str().is_some_and(|text| !text.trim().is_empty())
            };
            if !says(property) && !says(target) && target.get("const").is_none() {
                let advice = format!("`{inner}` has no description. Say what it is and its form.");
                self.report(FindingKind::UndescribedParameter, advice);
            }
            if path.is_empty() && selects_verb(&name.to_lowercase(), target) {
                let advice = format!(
                    "`{name}` hides several verbs behind one description and one effect. Make a tool of each."
                );
                self.report(FindingKind::HiddenVerbs, advice);
            }
            self.parameters(property, &inner, depth + 1);
        }
        if let Some(items) = schema.get("items") {
            self.parameters(items, &format!("{path}[]"), depth + 1);
        }
        for branch in branches(schema) {
            self.parameters(branch, path, depth + 1);
        }
    }

    fn bounds(&mut self, schema: &Value, path: &str) {
        let kinds =
            schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), |kinds| kinds);
        let is = |kind: &str| kinds.iter().any(|listed| listed == kind);
        let has = |keywords: &[&str]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
        // Every unsigned type has a minimum of 0, so that one shows no thought.
        let is_bounded = has(&["maximum", "exclusiveMaximum", "exclusiveMinimum", "enum", "const"])
            || schema["minimum"].as_f64().is_some_and(|least| least != 0.0);
        let is_label =
            || words(path).last().is_some_and(|word| LABELS.contains(&word.trim_end_matches('s')));
        let advice = if (is("integer") || is("number")) && !is_bounded && !is_label() {
            "can be any number. Give it a range"
        } else if is("array") && !has(&["maxItems"]) {
            "can have any number of items. Give it a greatest length"
        } else {
            return;
        };
        self.report(FindingKind::UnboundedParameter, format!("`{path}` {advice}."));
    }
}

fn branches(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .filter_map(|keyword| schema[keyword].as_array())
        .flatten()
}

/// A free `command` is a command line, but a free `action` still chooses what is done.
fn selects_verb(name: &str, schema: &Value) -> bool {
    let options = schema["enum"].as_array().map_or(0, Vec::len);
    let is_choice =
        branches(schema).any(|branch| branch.get("const").or(branch.get("enum")).is_some());
    let is_free_action = options == 0 && matches!(name, "action" | "operation");
    SELECTORS.contains(&name) && (options > 1 || is_choice || is_free_action)
}

fn are_alike(a: &ToolDefinition, b: &ToolDefinition) -> bool {
    let stems = |text| -> BTreeSet<_> {
        words(text).iter().map(|word| word.trim_end_matches('s').to_owned()).collect()
    };
    let (first, second) = (stems(a.description()), stems(b.description()));
    let shared = first.intersection(&second).count() as f64;
    stems(a.name()) == stems(b.name()) || shared > ALIKE * first.union(&second).count() as f64
}

/// In lower case, with `camelCase` split.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (c, previous) in text.chars().zip(" ".chars().chain(text.chars())) {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
