//! Merges a FlinkDeployment's two pod templates, as its operator does.

use serde_json::Value;
use std::collections::BTreeMap;

/// Maps are merged key by key. The items of two lists are matched by position, or by name if `by_name` is set.
pub(super) fn merge(common: &mut Value, of_role: &Value, by_name: bool) {
    match (common, of_role) {
        (_, Value::Null) => {}
        (Value::Object(entries), Value::Object(others)) => {
            for (key, other) in others {
                merge(entries.entry(key).or_insert(Value::Null), other, by_name);
            }
        }
        (Value::Array(items), Value::Array(others)) => merge_lists(items, others, by_name),
        (value, other) => *value = other.clone(),
    }
}

fn merge_lists(items: &mut Vec<Value>, others: &[Value], by_name: bool) {
    let have_names = by_name
        && items
            .iter()
            .chain(others)
            .all(|item| item["name"].is_string());
    let key_of = |position: usize, item: &Value| {
        if have_names {
            item["name"].to_string()
        } else {
            position.to_string()
        }
    };
    let positions: BTreeMap<_, _> = (items.iter().enumerate())
        .map(|(position, item)| (key_of(position, item), position))
        .collect();
    for (position, other) in others.iter().enumerate() {
        match positions.get(&key_of(position, other)) {
            Some(&matching) => merge(&mut items[matching], other, by_name),
            None => items.push(other.clone()),
        }
    }
}
