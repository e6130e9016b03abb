//! Reads a value as its schema expects it, where that has exactly one reading and loses nothing.
//!
//! A part that already fits is never changed. One that cannot be made to fit is left as it is, for
//! validation to report. Each choice among alternatives is made before going deeper, so nothing is
//! tried twice.

use serde_json::Value;

use super::lenient::{self, Fault, Fields, Node};
use crate::{ToolDefinition, json::MAX_DEPTH, tool::name::folded};

/// The keys under which models put a call's arguments.
pub(super) const ARGUMENT_KEYS: [&str; 5] = ["arguments", "parameters", "args", "input", "params"];

pub(crate) fn coerce(node: Node, tool: &ToolDefinition) -> Value {
    let schemas = Schemas { root: tool.schema() };
    schemas.fit(unwrap(node, tool), tool.schema(), 0)
}

/// Takes arguments out of a string, a list of one, or the whole call that was written around them.
fn unwrap(mut node: Node, tool: &ToolDefinition) -> Node {
    let is_parameter = |key: &str| tool.schema()["properties"].get(key).is_some();
    let is_closed = tool.schema()["additionalProperties"] == false;
    let lacks_required =
        |fields: &Fields| required(tool.schema()).any(|it| !fields.contains_key(it));
    let is_envelope = |key: &str, value: &Node| match (key, value) {
        _ if is_parameter(key) && key != "name" => false,
        ("name", Node::String(name)) => folded(name).ends_with(&folded(tool.name())),
        ("type", Node::String(kind)) => kind == "function",
        _ => false,
    };
    for _ in 0..4 {
        node = match node {
            Node::Null => Node::Object(Fields::new()),
            Node::String(text) if text.trim().is_empty() => Node::Object(Fields::new()),
            Node::String(text) => match lenient::document(&text) {
                Ok(inner) => inner,
                Err(_) => return Node::String(text),
            },
            Node::Array(mut items) if items.len() == 1 => items.remove(0),
            Node::Object(mut fields) if is_closed || lacks_required(&fields) => {
                let mut others = fields.iter().filter(|(key, value)| !is_envelope(key, value));
                let only = others.next().filter(|_| others.next().is_none());
                let key = ARGUMENT_KEYS.into_iter().find(|key| only.is_some_and(|it| it.0 == key));
                let holds_arguments = |key: &&str| match &fields[*key] {
                    Node::String(text) => text.trim_start().starts_with('{'),
                    other => matches!(other, Node::Object(_)),
                };
                let key = key.filter(|key| !is_parameter(key)).filter(holds_arguments);
                match key.and_then(|key| fields.remove(key)) {
                    Some(inner) => inner,
                    None => return Node::Object(fields),
                }
            }
            other => return other,
        };
    }
    node
}

struct Schemas<'a> {
    root: &'a Value,
}

impl<'a> Schemas<'a> {
    fn fit(&self, node: Node, schema: &'a Value, depth: usize) -> Value {
        if depth > MAX_DEPTH {
            return node.into();
        }
        let options = self.options(schema);
        let fitting: Vec<_> = options.iter().copied().filter(|it| has_type(it, &node)).collect();
        match (node, fitting.as_slice()) {
            (node, []) => {
                match only(options.iter().filter_map(|it| Some((self.convert(&node, it)?, it)))) {
                    Some((converted, option)) => self.fit(converted, option, depth + 1),
                    None => node.into(),
                }
            }
            (Node::String(text), _) => respelt(text, &fitting).into(),
            (Node::Number(digits), _) if fitting.iter().all(|it| is_only_integer(it)) => {
                Node::Number(whole(&digits).unwrap_or(digits)).into()
            }
            (Node::Array(items), [array]) => {
                let item = |at: usize| array["prefixItems"].get(at).unwrap_or(&array["items"]);
                let items = items.into_iter().enumerate();
                items.map(|(at, node)| self.fit(node, item(at), depth + 1)).collect()
            }
            (Node::Object(fields), _) => match self.branch(&fitting, &fields) {
                Some(object) => self.fit_fields(fields, object, depth),
                None => Node::Object(fields).into(),
            },
            (node, _) => node.into(),
        }
    }

    fn fit_fields(&self, mut fields: Fields, object: &'a Value, depth: usize) -> Value {
        let mut parts = vec![object];
        parts.extend(list(&object["allOf"]).map(|part| self.resolve(part)));
        let branches: Vec<_> = branches(object).map(|branch| self.resolve(branch)).collect();
        parts.extend(self.branch(&branches, &fields));
        let properties = || parts.iter().filter_map(|it| it["properties"].as_object()).flatten();
        let property = |key: &str| parts.iter().find_map(|it| it["properties"].get(key));
        let is_required = |key: &str| parts.iter().any(|it| required(it).any(|name| name == key));

        // `oldText` is `old_text`, unless it could be a field in its own right.
        let is_closed = object["additionalProperties"] == false;
        let strangers: Vec<_> =
            fields.keys().filter(|key| property(key).is_none()).cloned().collect();
        let strangers: Vec<_> = strangers.into_iter().map(|key| (folded(&key), key)).collect();
        for (name, _) in properties().filter(|(name, _)| is_closed || is_required(name)) {
            let plain = folded(name);
            let unrivalled =
                only(properties().filter(|(other, _)| folded(other) == plain)).is_some();
            let stranger = only(strangers.iter().filter(|(spelling, _)| *spelling == plain));
            if let Some((_, key)) = stranger.filter(|_| unrivalled && !fields.contains_key(name)) {
                fields.remove(key).map(|node| fields.insert(name.clone(), node));
            }
        }

        let fitted = fields.into_iter().filter_map(|(key, node)| {
            let schema = match property(&key) {
                Some(schema) if !is_required(&key) && self.means_absent(&node, schema) => {
                    return None;
                }
                Some(schema) => schema,
                None if object.get("patternProperties").is_some() => &Value::Null,
                None => &object["additionalProperties"],
            };
            Some((key, self.fit(node, schema, depth + 1)))
        });
        fitted.collect()
    }

    /// Whether it is a way of saying "nothing" that the schema does not take as a value.
    fn means_absent(&self, node: &Node, schema: &'a Value) -> bool {
        let options = self.options(schema);
        let mut fitting = options.iter().filter(|option| has_type(option, node));
        match node {
            Node::Null => fitting.next().is_none(),
            Node::String(text) if text.is_empty() => fitting.all(|it| !allows_text(it, text)),
            Node::String(text) => matches!(&**text, "null" | "None") && fitting.next().is_none(),
            _ => false,
        }
    }

    /// The node as the type that `schema` wants, if it says the same thing that way.
    fn convert(&self, node: &Node, schema: &'a Value) -> Option<Node> {
        let wanted = ["string", "integer", "number", "boolean", "object", "array"];
        let readings = wanted.into_iter().filter(|kind| is_kind(schema, kind)).filter_map(|kind| {
            Some(match (kind, node) {
                ("string", Node::Number(digits)) => Node::String(digits.clone()),
                ("string", Node::Bool(word)) => Node::String((*word).into()),
                ("integer" | "number", Node::String(text)) => number(text.trim())?,
                ("boolean", Node::String(text)) => {
                    let same = |word: &&str| text.trim().eq_ignore_ascii_case(word);
                    Node::Bool(["true", "false"].into_iter().find(same)?)
                }
                ("object", Node::String(text)) => lenient::document(text).ok()?,
                ("array", Node::String(text)) => self.list_in(text, &schema["items"])?,
                ("array", Node::Object(_) | Node::Number(_) | Node::Bool(_)) => {
                    Node::Array(vec![node.clone()])
                }
                _ => return None,
            })
        });
        only(readings.filter(|reading| has_type(schema, reading)))
    }

    /// A string where a list belongs is the list's JSON, or else its one item.
    fn list_in(&self, text: &str, item: &'a Value) -> Option<Node> {
        let options = self.options(item);
        let fits = |node: &Node| options.iter().any(|option| has_type(option, node));
        let whole = Node::String(text.into());
        let inside = text.trim_start().strip_prefix('[').map(str::trim_start);
        match (inside, lenient::document(text)) {
            // `[1]` could be a list of a number, or a glob.
            (_, Ok(Node::Array(items))) if fits(&whole) && !items.iter().all(fits) => None,
            (_, Ok(list @ Node::Array(_))) => Some(list),
            (_, Ok(object @ Node::Object(_))) if !fits(&whole) => Some(Node::Array(vec![object])),
            (Some(_), Err(Fault::CutOff)) => None,
            (Some(inside), _) if inside.starts_with(['"', '\'', '{']) => None,
            _ if text.trim().is_empty() || could_be_several(text) => None,
            _ => Some(Node::Array(vec![whole])),
        }
    }

    fn resolve(&self, mut schema: &'a Value) -> &'a Value {
        // Bounded, since references can form a circle.
        for _ in 0..8 {
            let pointer = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
            let sole_part = only(list(&schema["allOf"])).filter(|_| schema.get("type").is_none());
            match pointer.and_then(|pointer| self.root.pointer(pointer)).or(sole_part) {
                Some(target) => schema = target,
                None => break,
            }
        }
        schema
    }

    /// The alternatives that a schema offers, or else the schema itself.
    fn options(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut options = vec![self.resolve(schema)];
        let is_union = |it: &Value| it.get("type").is_none() && branches(it).next().is_some();
        for _ in 0..3 {
            let (unions, plain): (Vec<_>, _) = options.into_iter().partition(|it| is_union(it));
            options = plain;
            options.extend(unions.into_iter().flat_map(branches).map(|it| self.resolve(it)));
        }
        options
    }

    /// The one object schema that these fields can be meant for, going by tags and required names.
    fn branch(&self, objects: &[&'a Value], fields: &Fields) -> Option<&'a Value> {
        let meant = |object: &&Value| {
            let mut properties = object["properties"].as_object().into_iter().flatten();
            let tags_agree = properties.all(|(key, schema)| match fields.get(key) {
                Some(Node::String(text)) => allows_text(schema, &respelt(text.clone(), &[schema])),
                _ => true,
            });
            tags_agree && required(object).all(|key| fields.contains_key(key))
        };
        only(objects.iter().copied()).or_else(|| only(objects.iter().copied().filter(meant)))
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn branches(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["anyOf"]).chain(list(&schema["oneOf"]))
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    list(&schema["required"]).filter_map(Value::as_str)
}

/// The values of an `enum` or a `const`.
fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["enum"]).chain(schema.get("const"))
}

fn is_kind(schema: &Value, kind: &str) -> bool {
    match &schema["type"] {
        Value::Null if choices(schema).next().is_some() => {
            choices(schema).any(|choice| match choice {
                Value::Null => kind == "null",
                Value::Bool(_) => kind == "boolean",
                Value::Number(_) => kind == "number",
                Value::String(_) => kind == "string",
                Value::Array(_) => kind == "array",
                Value::Object(_) => kind == "object",
            })
        }
        Value::Null => true,
        Value::Array(kinds) => kinds.iter().any(|it| it == kind),
        one => one == kind,
    }
}

fn is_only_integer(schema: &Value) -> bool {
    !is_kind(schema, "number")
}

fn has_type(schema: &Value, node: &Node) -> bool {
    match node {
        Node::Null => is_kind(schema, "null"),
        Node::Bool(_) => is_kind(schema, "boolean"),
        Node::Number(_) => is_kind(schema, "number") || is_kind(schema, "integer"),
        Node::String(_) => is_kind(schema, "string"),
        Node::Array(_) => is_kind(schema, "array"),
        Node::Object(_) => is_kind(schema, "object"),
    }
}

fn allows_text(schema: &Value, text: &str) -> bool {
    choices(schema).next().is_none() || choices(schema).any(|choice| choice == text)
}

/// The one choice that differs from `text` only in letter case or in how words are separated.
fn respelt(text: String, options: &[&Value]) -> String {
    if options.iter().any(|option| allows_text(option, &text)) {
        return text;
    }
    let plain = |text: &str| text.trim().to_lowercase().replace([' ', '-'], "_");
    let wanted = plain(&text);
    let choices = options.iter().flat_map(|option| choices(option)).filter_map(Value::as_str);
    only(choices.filter(|choice| plain(choice) == wanted)).map_or(text, Into::into)
}

/// The number in a string, unless it has more digits than a number can keep.
fn number(text: &str) -> Option<Node> {
    let exact = text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok();
    let short = text.bytes().filter(u8::is_ascii_digit).count() <= 15;
    (lenient::is_number(text) && (exact || short)).then(|| Node::Number(text.into()))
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
    text.trim().chars().any(|c| {
        match c {
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && matches!(c, ',' | '\n')
    })
}
