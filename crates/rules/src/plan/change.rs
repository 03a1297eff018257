//! The difference between a stored group and its plan, within the fields that are ours.

use crate::record::{Content, Scalar};
use crate::{Quantity, Text, TextMap, keys};
use std::collections::BTreeMap;

/// New values by key. `None` removes a key.
type Edits<K, V> = BTreeMap<K, Option<V>>;

/// It has no queue, because that is set at creation only.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub min_member: Option<u32>,
    pub min_resources: Edits<Text, Quantity>,
    pub fields: Edits<&'static str, Scalar>,
    pub labels: Edits<Text, Text>,
    pub annotations: Edits<Text, Text>,
}

fn edits<K: Ord + Clone, V: PartialEq + Clone>(
    stored: &BTreeMap<K, V>,
    desired: &BTreeMap<K, V>,
    is_ours: impl Fn(&K) -> bool,
) -> Edits<K, V> {
    let set = desired
        .iter()
        .filter(|(key, value)| stored.get(key) != Some(value));
    let removed = stored
        .keys()
        .filter(|key| !desired.contains_key(key) && is_ours(key));
    set.map(|(key, value)| (key.clone(), Some(value.clone())))
        .chain(removed.map(|key| (key.clone(), None)))
        .collect()
}

fn on_record(annotations: &TextMap, list: &str, key: &str) -> bool {
    annotations
        .get(list)
        .is_some_and(|keys| keys.split(',').any(|copied| copied == key))
}

fn stored_values<K: Ord + Clone, V: Clone>(
    edits: &Edits<K, V>,
    stored: &BTreeMap<K, V>,
) -> Edits<K, V> {
    edits
        .keys()
        .map(|key| (key.clone(), stored.get(key).cloned()))
        .collect()
}

impl Change {
    /// The change that would take the same fields back to `stored`.
    pub fn undone_to(&self, stored: &Content) -> Self {
        Self {
            min_member: self.min_member.map(|_| stored.min_member),
            min_resources: stored_values(&self.min_resources, &stored.min_resources),
            fields: stored_values(&self.fields, &stored.fields),
            labels: stored_values(&self.labels, &stored.metadata.labels),
            annotations: stored_values(&self.annotations, &stored.metadata.annotations),
        }
    }

    /// `None` when they differ at most in our markers, which never earn a write of their own.
    pub fn between(stored: &Content, desired: &Content) -> Option<Self> {
        let record = &stored.metadata.annotations;
        let is_record = |key: &str| [keys::COPIED_LABELS, keys::COPIED_ANNOTATIONS].contains(&key);
        let change = Self {
            min_member: (stored.min_member != desired.min_member).then_some(desired.min_member),
            min_resources: edits(&stored.min_resources, &desired.min_resources, |_| true),
            fields: edits(&stored.fields, &desired.fields, |_| true),
            labels: edits(&stored.metadata.labels, &desired.metadata.labels, |key| {
                on_record(record, keys::COPIED_LABELS, key)
            }),
            annotations: edits(record, &desired.metadata.annotations, |key| {
                is_record(key) || on_record(record, keys::COPIED_ANNOTATIONS, key)
            }),
        };
        let is_empty = change.min_member.is_none()
            && change.min_resources.is_empty()
            && change.fields.is_empty()
            && change.labels.is_empty()
            && change
                .annotations
                .keys()
                .all(|key| key.starts_with(keys::OWN_PREFIX));
        (!is_empty).then_some(change)
    }
}
