//! Finds the field that makes a manifest unreadable.
//!
//! A rule's expression fails far from the field that it read, and cannot say which that was.
//! So this changes one field after another, until the manifest can be read.

use super::files::Manifest;
use podgroup_plan::quoted;
use serde_json::Value;

/// The search reads about this many values in all, so that a large manifest gets fewer attempts.
const MAX_WORK: usize = 200_000;
/// Every value below one of these keys has to be text.
const TEXT_ONLY: [&str; 6] = [
    "labels",
    "annotations",
    "nodeSelector",
    "env",
    "args",
    "command",
];
const ALWAYS_TEXT: [&str; 4] = ["apiVersion", "kind", "name", "namespace"];

struct Field<'a> {
    path: Vec<String>,
    /// The path as a reader would write it.
    name: String,
    value: &'a Value,
}

impl Field<'_> {
    /// Returns the value with its quotes added or removed, if it looks as if that was meant.
    fn requoted(&self) -> Option<Value> {
        let is_text = self.path.iter().any(|key| TEXT_ONLY.contains(&&**key))
            || self
                .path
                .last()
                .is_some_and(|key| ALWAYS_TEXT.contains(&&**key));
        match self.value {
            Value::Number(_) | Value::Bool(_) if is_text => Some(self.value.to_string().into()),
            Value::String(text) if !is_text => (text.parse::<i64>().map(Value::from).ok())
                .or(text.parse::<bool>().map(Value::from).ok()),
            _ => None,
        }
    }

    fn set_in(&self, object: &mut Value, value: Value) {
        let slot = self
            .path
            .iter()
            .try_fold(object, |parent, key| match parent {
                Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
                other => other.get_mut(key),
            });
        if let Some(slot) = slot {
            *slot = value;
        }
    }
}

/// Returns a message with the line and the field, or `None` if no single field is to blame. `cause` is the first error.
pub fn locate(
    manifest: &Manifest,
    cause: &str,
    is_readable: impl Fn(&Value) -> bool,
) -> Option<String> {
    let mut fields = Vec::new();
    collect_fields(&manifest.object, &mut Vec::new(), "", &mut fields);
    let attempts = MAX_WORK / fields.len().max(1);
    // Quotes are corrected all at once, because the same mistake is often made in several places.
    let mut requoted = manifest.object.clone();
    for field in &fields {
        if let Some(value) = field.requoted() {
            field.set_in(&mut requoted, value);
        }
    }
    let is_readable_with = |field: &Field<'_>, value: Value| {
        let mut object = requoted.clone();
        field.set_in(&mut object, value);
        is_readable(&object)
    };
    let at = |field: &Field<'_>| format!("line {}: {}", manifest.line_of(&field.path), field.name);

    if is_readable(&requoted) {
        let mut changed = fields
            .iter()
            .filter(|field| field.requoted().is_some())
            .take(attempts);
        let field = changed.find(|field| !is_readable_with(field, field.value.clone()))?;
        let fix = if field.value.is_string() {
            "it must not be text; remove the quotes"
        } else {
            "it must be text; put it in quotes"
        };
        return Some(format!("{} is {}, but {fix}", at(field), field.value));
    }
    let mut candidates = fields.iter().take(attempts);
    let field =
        candidates.find(|field| field.path[0] == "spec" && is_readable_with(field, 1.into()))?;
    Some(match field.value.as_str() {
        Some(text) if !cause.contains("quantity") => {
            format!("{} is {}; write a number", at(field), quoted(text))
        }
        _ => format!("{}: {cause}", at(field)),
    })
}

fn collect_fields<'a>(
    value: &'a Value,
    path: &mut Vec<String>,
    name: &str,
    fields: &mut Vec<Field<'a>>,
) {
    let children: Vec<_> = match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, child)| (key.clone(), format!("{name}.{key}"), child))
            .collect(),
        Value::Array(items) => (items.iter().enumerate())
            .map(|(position, child)| (position.to_string(), format!("{name}[{position}]"), child))
            .collect(),
        _ => {
            return fields.push(Field {
                path: path.clone(),
                name: name.trim_start_matches('.').into(),
                value,
            });
        }
    };
    for (key, name, child) in children {
        path.push(key);
        collect_fields(child, path, &name, fields);
        path.pop();
    }
}
