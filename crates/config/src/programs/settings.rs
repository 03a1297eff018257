//! Looks a value up in a workload's fields and in its program's settings, and remembers what could not be read.

use podgroup_plan::{Quantity, quoted};
use serde_json::Value;
use std::collections::BTreeMap;

/// Longer keys are left out, so that deep nesting cannot make the keys far larger than the object.
const MAX_KEY_BYTES: usize = 512;

/// One place in which a value may be.
#[derive(Clone, Copy)]
pub(super) enum Place<'p> {
    /// The dotted path of a field below `spec`.
    Field(&'p str),
    /// The key of one of the program's settings.
    Key(&'p str),
}

pub(super) struct Settings<'a> {
    spec: &'a Value,
    /// The field of `spec` that holds the program's settings.
    field: &'static str,
    /// The role's name as the keys of the settings spell it.
    role_in_keys: String,
    values: BTreeMap<String, String>,
    pub unreadable: Option<String>,
}

impl<'a> Settings<'a> {
    pub fn new(spec: &'a Value, field: &'static str, role_in_keys: String) -> Self {
        let mut values = BTreeMap::new();
        flatten("", &spec[field], &mut values);
        Self {
            spec,
            field,
            role_in_keys,
            values,
            unreadable: None,
        }
    }

    /// Returns the text in the first place that has any.
    pub fn text(&self, places: &[Place<'_>]) -> Option<String> {
        places.iter().find_map(|place| self.text_at(*place))
    }

    /// Parses the value in the first place that has one. Returns `None` if none has, or if that value is invalid.
    pub fn read<T>(
        &mut self,
        places: &[Place<'_>],
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let (place, text) =
            (places.iter()).find_map(|place| Some((*place, self.text_at(*place)?)))?;
        let value = parse(&text);
        if value.is_none() {
            self.cannot_read(format!("{} is {}", self.name_of(place), quoted(&text)));
        }
        value
    }

    /// Parses one of the program's settings. Each `ROLE` in its key stands for the role's name.
    pub fn read_key<T>(&mut self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let key = key.replace("ROLE", &self.role_in_keys);
        self.read(&[Place::Key(&key)], parse)
    }

    pub fn is_true(&self, key: &str) -> bool {
        (self.text_at(Place::Key(key))).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// Returns the settings whose keys start with `prefix`, without that prefix.
    pub fn below(&self, prefix: &str) -> Vec<(String, String)> {
        let without_prefix = |(key, value): (&String, &String)| {
            Some((key.strip_prefix(prefix)?.into(), value.clone()))
        };
        self.values.iter().filter_map(without_prefix).collect()
    }

    pub fn cannot_read(&mut self, cause: String) {
        self.unreadable.get_or_insert(cause);
    }

    pub fn name_of(&self, place: Place<'_>) -> String {
        match place {
            Place::Field(path) => format!("spec.{path}"),
            Place::Key(key) => format!("{key} in spec.{}", self.field),
        }
    }

    fn text_at(&self, place: Place<'_>) -> Option<String> {
        let text = match place {
            Place::Field(path) => {
                as_text(path.split('.').fold(self.spec, |parent, key| &parent[key]))?
            }
            Place::Key(key) => self.values.get(key)?.clone(),
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

/// Joins the keys of nested maps with dots, as Flink's operator does.
fn flatten(key: &str, value: &Value, flat: &mut BTreeMap<String, String>) {
    match value {
        _ if key.len() > MAX_KEY_BYTES => {}
        Value::Object(entries) => {
            let separator = if key.is_empty() { "" } else { "." };
            for (inner_key, value) in entries {
                flatten(&format!("{key}{separator}{inner_key}"), value, flat);
            }
        }
        other => flat.extend(as_text(other).map(|text| (key.to_owned(), text))),
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(
            items
                .iter()
                .filter_map(as_text)
                .collect::<Vec<_>>()
                .join(";"),
        ),
        other => Some(other.to_string()),
    }
}

pub(super) fn whole_number(text: &str) -> Option<u32> {
    text.parse().ok()
}

pub(super) fn factor(text: &str) -> Option<f64> {
    text.parse()
        .ok()
        .filter(|factor: &f64| factor.is_finite() && *factor >= 0.0)
}

/// Returns the text itself, if it is a quantity of 0 or more.
pub(super) fn quantity(text: &str) -> Option<Value> {
    (text.parse::<Quantity>().ok()? >= Quantity::default()).then(|| text.into())
}
