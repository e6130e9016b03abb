//! Says what is wrong with arguments, in words that let a model put all of it right at once.
//!
//! Of a union's alternatives, it follows only the one that the value is nearest to.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};
use serde_json::Value;

use super::{
    inspector::{Inspector, closed_reference, is_large},
    sentence,
};
use crate::support::json::rough_size;

const MAX_PROBLEMS: usize = 20;
/// References can form a circle, so no more than this many of them and of unions are followed.
const MAX_REFERENCES: usize = 400;
/// Each error holds a copy of its value, at every level. So references are followed only until
/// the values behind them add up to this many bytes.
const MAX_COPIED_BYTES: usize = 16 << 20;

/// One line for each problem.
pub(super) fn describe(inspector: &Inspector, arguments: &Value) -> Vec<String> {
    let mut report =
        Report { inspector, lines: Vec::new(), unlisted: 0, references: 0, copied_bytes: 0 };
    report.follow("#", arguments, "");
    let Report { mut lines, unlisted, .. } = report;
    if unlisted > 0 {
        lines.push(format!("and {unlisted} more problems"));
    } else if is_large(arguments) {
        lines.push("there may be more such problems further on".into());
    }
    lines
}

struct Report<'a> {
    inspector: &'a Inspector,
    lines: Vec<String>,
    unlisted: usize,
    references: usize,
    copied_bytes: usize,
}

/// What one alternative of a union has against a value.
struct Branch<'a> {
    errors: &'a [ValidationError<'static>],
    /// The pointer to the place from which the errors' own pointers start.
    origin: &'a str,
    /// The errors' pointer to the value itself.
    value_path: &'a str,
}

impl Report<'_> {
    /// Explains the errors of the value at `pointer` under a part of the schema.
    fn follow(&mut self, reference: &str, value: &Value, pointer: &str) {
        let errors = self.errors_behind(reference, value);
        if errors.is_empty() {
            self.lines.push(format!("{}: it does not fit the schema", sentence::subject(pointer)));
        }
        for error in &errors {
            self.explain(error, pointer);
        }
    }

    fn errors_behind(&mut self, reference: &str, value: &Value) -> Vec<ValidationError<'static>> {
        self.references += 1;
        if self.references > MAX_REFERENCES {
            return Vec::new();
        }
        self.inspector.errors(reference, value)
    }

    /// Counts the value toward [`MAX_COPIED_BYTES`], if there is room for it.
    fn affords(&mut self, value: &Value) -> bool {
        let total = self.copied_bytes + rough_size(value);
        if total > MAX_COPIED_BYTES {
            return false;
        }
        self.copied_bytes = total;
        true
    }

    fn explain(&mut self, error: &ValidationError<'_>, origin: &str) {
        if self.lines.len() >= MAX_PROBLEMS {
            self.unlisted += 1;
            return;
        }
        let pointer = format!("{origin}{}", error.instance_path().as_str());
        if let Some(reference) = closed_reference(error) {
            if !self.affords(error.instance()) {
                return self.lines.push(sentence::too_large(&pointer));
            }
            return self.follow(reference, error.instance(), &pointer);
        }
        match error.kind() {
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
                self.explain_union(error, context, origin, &pointer);
            }
            _ => self.lines.push(sentence::about(error, &pointer, &self.inspector.schema)),
        }
    }

    fn explain_union(
        &mut self,
        error: &ValidationError<'_>,
        context: &[Vec<ValidationError<'static>>],
        origin: &str,
        pointer: &str,
    ) {
        let value_path = error.instance_path().as_str();
        // An alternative that is itself a reference can be judged only by what is behind that.
        let open = |errors: &Vec<ValidationError<'static>>| {
            let mut whole =
                errors.iter().filter(|inner| inner.instance_path().as_str() == value_path);
            let reference = whole.find_map(closed_reference)?;
            if !self.affords(error.instance()) {
                return None;
            }
            Some(self.inspector.errors(reference, error.instance()))
        };
        let opened: Vec<_> = context.iter().map(open).collect();
        let mut branches = Vec::new();
        for (errors, opened) in context.iter().zip(&opened) {
            branches.push(match opened {
                Some(errors) => Branch { errors, origin: pointer, value_path: "" },
                None => Branch { errors, origin, value_path },
            });
        }

        let wanted: Option<Vec<_>> = branches.iter().map(Branch::wanted).collect();
        if let Some(wanted) = wanted {
            return self.lines.push(sentence::none_of(wanted.concat(), error.instance(), pointer));
        }
        self.references += 1;
        match branches.iter().min_by_key(|branch| branch.distance()) {
            Some(nearest) if !nearest.errors.is_empty() && self.references <= MAX_REFERENCES => {
                for inner in nearest.errors {
                    self.explain(inner, nearest.origin);
                }
            }
            _ => self.lines.push(sentence::about(error, pointer, &self.inspector.schema)),
        }
    }
}

impl Branch<'_> {
    /// The values, or else the types, that it wants in the place of the whole value.
    fn wanted(&self) -> Option<Vec<String>> {
        let mut wanted_types = None;
        for error in self.errors.iter().filter(|error| self.is_about_whole(error)) {
            match error.kind() {
                Kind::Constant { expected_value } => return Some(vec![expected_value.to_string()]),
                Kind::Enum { options } => {
                    return Some(options.as_array()?.iter().map(Value::to_string).collect());
                }
                Kind::Type { kind } if wanted_types.is_none() => {
                    wanted_types = Some(vec![sentence::types(kind)]);
                }
                _ => {}
            }
        }
        wanted_types
    }

    /// How far the value is from it. The wrong type or tag means that another was meant.
    fn distance(&self) -> usize {
        let weight = |error: &ValidationError<'_>| match error.kind() {
            Kind::Type { .. } if self.is_about_whole(error) => 10_000,
            Kind::Constant { .. } => 100,
            _ => 1,
        };
        self.errors.iter().map(weight).sum()
    }

    fn is_about_whole(&self, error: &ValidationError<'_>) -> bool {
        error.instance_path().as_str() == self.value_path
    }
}
