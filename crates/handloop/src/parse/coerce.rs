//! Reads a value as its schema expects it, where that has exactly one reading and loses nothing.
//!
//! A part that already fits is never changed. One that cannot be made to fit is left as it is, for
//! validation to report. Each choice among alternatives is made before going deeper, so nothing is
//! tried twice.

use std::cell::Cell;

use serde_json::Value;

use super::{
    lenient,
    node::{Fault, Fields, Node, is_number},
    schemas::{
        allows_text, allows_type, alternatives, branches, choices, elements, has_type, required,
        resolve,
    },
    unwrap::unwrapped,
};
use crate::{
    support::{iter::only, json::MAX_DEPTH, name::folded},
    tool::ToolDefinition,
};

/// Each costs a search of its choices, and a call with this many is refused in any case.
const MAX_WRONG_CHOICES: usize = 50;
/// Each value is compared with all its choices, which in a long list would hold up the runtime.
const MAX_COMPARISONS: usize = 1_000_000;

pub(crate) fn coerce(node: Node, tool: &ToolDefinition) -> Value {
    let fitter =
        Fitter { root: tool.schema(), wrong_choices: Cell::new(0), comparisons: Cell::new(0) };
    fitter.fit(unwrapped(node, tool), tool.schema(), 0)
}

struct Fitter<'a> {
    /// The whole schema, into which references point.
    root: &'a Value,
    /// How many strings have been none of their choices, however they are spelt.
    wrong_choices: Cell<usize>,
    /// How many choices the values so far have had, in all.
    comparisons: Cell<usize>,
}

/// The schemas that together describe one object.
struct Parts<'a>(Vec<&'a Value>);

impl<'a> Fitter<'a> {
    fn fit(&self, node: Node, schema: &'a Value, depth: usize) -> Value {
        if depth > MAX_DEPTH || self.has_given_up() {
            return node.into();
        }
        let options = alternatives(schema, self.root);
        let choice_count = options.iter().flat_map(|option| choices(option)).count();
        self.comparisons.update(|count| count + choice_count);
        let fitting: Vec<_> =
            options.iter().copied().filter(|option| has_type(option, &node)).collect();
        if fitting.is_empty() {
            let conversions =
                options.iter().filter_map(|option| Some((self.convert(&node, option)?, option)));
            return match only(conversions) {
                Some((converted, option)) => self.fit(converted, option, depth + 1),
                None => node.into(),
            };
        }
        match node {
            Node::String(text) => match respelt(&text, &fitting) {
                Some(choice) => choice.into(),
                None => {
                    self.wrong_choices.update(|count| count + 1);
                    text.into()
                }
            },
            Node::Number(digits) if !fitting.iter().any(|option| allows_type(option, "number")) => {
                Node::Number(whole(&digits).unwrap_or(digits)).into()
            }
            Node::Array(items) if fitting.len() == 1 => self.fit_items(items, fitting[0], depth),
            Node::Object(fields) => match meant_object(&fitting, &fields) {
                Some(object) => self.fit_fields(fields, object, depth),
                None => Node::Object(fields).into(),
            },
            node => node.into(),
        }
    }

    fn has_given_up(&self) -> bool {
        self.wrong_choices.get() > MAX_WRONG_CHOICES || self.comparisons.get() > MAX_COMPARISONS
    }

    fn fit_items(&self, items: Vec<Node>, array: &'a Value, depth: usize) -> Value {
        let mut fitted = Vec::new();
        for (index, item) in items.into_iter().enumerate() {
            let schema = array["prefixItems"].get(index).unwrap_or(&array["items"]);
            fitted.push(self.fit(item, schema, depth + 1));
        }
        fitted.into()
    }

    fn fit_fields(&self, mut fields: Fields, object: &'a Value, depth: usize) -> Value {
        let mut parts = Parts(vec![object]);
        parts.0.extend(elements(&object["allOf"]).map(|part| resolve(part, self.root)));
        let branches: Vec<_> = branches(object).map(|branch| resolve(branch, self.root)).collect();
        parts.0.extend(meant_object(&branches, &fields));
        parts.respell_keys(&mut fields);

        let mut fitted = serde_json::Map::new();
        for (key, node) in fields {
            let schema = match parts.property(&key) {
                Some(schema) if !parts.requires(&key) && self.means_absent(&node, schema) => {
                    continue;
                }
                Some(schema) => schema,
                None if object.get("patternProperties").is_some() => &Value::Null,
                None => &object["additionalProperties"],
            };
            fitted.insert(key, self.fit(node, schema, depth + 1));
        }
        fitted.into()
    }

    /// Whether it is a way of saying "nothing" that the schema does not take as a value.
    fn means_absent(&self, node: &Node, schema: &'a Value) -> bool {
        let options = alternatives(schema, self.root);
        let mut fitting = options.iter().filter(|option| has_type(option, node));
        match node {
            Node::Null => fitting.next().is_none(),
            Node::String(text) if text.is_empty() => !fitting.any(|option| allows_text(option, "")),
            Node::String(text) => matches!(&**text, "null" | "None") && fitting.next().is_none(),
            _ => false,
        }
    }

    /// The node as the type that `schema` wants, if it says the same thing that way.
    fn convert(&self, node: &Node, schema: &'a Value) -> Option<Node> {
        let types = ["string", "integer", "number", "boolean", "object", "array"];
        let wanted = types.into_iter().filter(|name| allows_type(schema, name));
        let readings = wanted.filter_map(|name| self.read_as(name, node, schema));
        only(readings.filter(|reading| has_type(schema, reading)))
    }

    fn read_as(&self, type_name: &str, node: &Node, schema: &'a Value) -> Option<Node> {
        match (type_name, node) {
            ("string", Node::Number(digits)) => Some(Node::String(digits.clone())),
            ("string", Node::Bool(word)) => Some(Node::String((*word).into())),
            ("integer" | "number", Node::String(text)) => number(text.trim()),
            ("boolean", Node::String(text)) => {
                let is_meant = |word: &&str| text.trim().eq_ignore_ascii_case(word);
                ["true", "false"].into_iter().find(is_meant).map(Node::Bool)
            }
            ("object", Node::String(text)) => lenient::document(text).ok(),
            ("array", Node::String(text)) => self.list_in(text, &schema["items"]),
            ("array", Node::Object(_) | Node::Number(_) | Node::Bool(_)) => {
                Some(Node::Array(vec![node.clone()]))
            }
            _ => None,
        }
    }

    /// A string where a list belongs is the list's JSON, or else its one item.
    fn list_in(&self, text: &str, item_schema: &'a Value) -> Option<Node> {
        let options = alternatives(item_schema, self.root);
        let fits = |node: &Node| options.iter().any(|option| has_type(option, node));
        let one_item = Node::String(text.into());
        let after_bracket = text.trim_start().strip_prefix('[').map(str::trim_start);
        match lenient::document(text) {
            // `[1]` could be a list of a number, or a glob.
            Ok(Node::Array(items)) if fits(&one_item) && !items.iter().all(fits) => return None,
            Ok(list @ Node::Array(_)) => return Some(list),
            Ok(object @ Node::Object(_)) if !fits(&one_item) => {
                return Some(Node::Array(vec![object]));
            }
            Err(Fault::CutOff) if after_bracket.is_some() => return None,
            _ => {}
        }
        let is_broken_list = after_bracket.is_some_and(|rest| rest.starts_with(['"', '\'', '{']));
        if is_broken_list || text.trim().is_empty() || could_be_several(text) {
            return None;
        }
        Some(Node::Array(vec![one_item]))
    }
}

impl<'a> Parts<'a> {
    fn names(&self) -> impl Iterator<Item = &'a String> {
        self.0.iter().filter_map(|part| part["properties"].as_object()).flat_map(|map| map.keys())
    }

    fn property(&self, key: &str) -> Option<&'a Value> {
        self.0.iter().find_map(|part| part["properties"].get(key))
    }

    fn requires(&self, key: &str) -> bool {
        self.0.iter().any(|part| required(part).any(|name| name == key))
    }

    /// Takes `oldText` for `old_text`, unless it could be a field in its own right.
    fn respell_keys(&self, fields: &mut Fields) {
        let is_closed = self.0[0]["additionalProperties"] == false;
        let unknown_keys = fields.keys().filter(|key| self.property(key).is_none());
        let strangers: Vec<_> = unknown_keys.map(|key| (folded(key), key.clone())).collect();
        for name in self.names() {
            if fields.contains_key(name) || !(is_closed || self.requires(name)) {
                continue;
            }
            let plain = folded(name);
            let has_rival = self.names().filter(|other| folded(other) == plain).count() > 1;
            if !has_rival
                && let Some((_, key)) = only(strangers.iter().filter(|(other, _)| *other == plain))
                && let Some(node) = fields.remove(key)
            {
                fields.insert(name.clone(), node);
            }
        }
    }
}

/// The one object schema that these fields can be meant for.
fn meant_object<'a>(objects: &[&'a Value], fields: &Fields) -> Option<&'a Value> {
    if let [object] = objects {
        return Some(object);
    }
    only(objects.iter().copied().filter(|object| could_be_meant(object, fields)))
}

/// Whether the fields have all that the object requires, and no tag that says otherwise.
fn could_be_meant(object: &Value, fields: &Fields) -> bool {
    for (key, schema) in object["properties"].as_object().into_iter().flatten() {
        if let Some(Node::String(text)) = fields.get(key)
            && respelt(text, &[schema]).is_none()
        {
            return false;
        }
    }
    required(object).all(|key| fields.contains_key(key))
}

/// The text if it is allowed, or else the one choice that differs from it only in letter case or
/// in how words are separated.
fn respelt<'a>(text: &'a str, options: &[&'a Value]) -> Option<&'a str> {
    if options.iter().any(|option| allows_text(option, text)) {
        return Some(text);
    }
    let choices = options.iter().flat_map(|option| choices(option)).filter_map(Value::as_str);
    only(choices.filter(|choice| plain(choice).eq(plain(text))))
}

fn plain(text: &str) -> impl Iterator<Item = char> {
    let lower = text.trim().chars().flat_map(char::to_lowercase);
    lower.map(|c| if matches!(c, ' ' | '-') { '_' } else { c })
}

/// The number in a string, unless it has more digits than a number can keep.
fn number(text: &str) -> Option<Node> {
    let is_exact = text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok();
    let is_short = text.bytes().filter(u8::is_ascii_digit).count() <= 15;
    if !is_number(text) || !(is_exact || is_short) {
        return None;
    }
    Some(Node::Number(text.into()))
}

/// `90.0` or `9e1` as `90`.
fn whole(digits: &str) -> Option<String> {
    match digits.split_once('.') {
        Some((integer, zeros)) if zeros.bytes().all(|digit| digit == b'0') => Some(integer.into()),
        _ if digits.contains(['e', 'E']) && digits.len() <= 15 => {
            let number: f64 = digits.parse().ok()?;
            (number.fract() == 0.0 && number.abs() < 1e15).then(|| format!("{number}"))
        }
        _ => None,
    }
}

/// Whether it has a comma or a line break outside brackets, and so may be a list written loosely.
fn could_be_several(text: &str) -> bool {
    let mut depth = 0_usize;
    for c in text.trim().chars() {
        match c {
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            ',' | '\n' if depth == 0 => return true,
            _ => {}
        }
    }
    false
}
