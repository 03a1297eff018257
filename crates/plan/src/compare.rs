//! The third stage of a plan: the difference between the stored group and the desired one, within the fields that we own.

use crate::record::{FieldPath, FieldValue, Fields, GroupSpec};
use crate::{FormatInfo, Quantity, Text, keys};
use std::collections::{BTreeMap, BTreeSet};

/// New values by key. As in a JSON merge patch, `None` removes the key.
type Edits<K, V> = BTreeMap<K, Option<V>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub min_member: Option<u32>,
    /// The inner `None` leaves the queue to the CRD's default.
    pub queue: Option<Option<Text>>,
    pub min_resources: Edits<Text, Quantity>,
    pub fields: Edits<FieldPath, FieldValue>,
    /// One of `fields` holds the gang's structure.
    pub alters_structure: bool,
    pub labels: Edits<Text, Text>,
    pub annotations: Edits<Text, Text>,
}

impl Change {
    /// Returns `None` if the two differ in nothing but our bookkeeping annotations.
    /// Those are never worth a write of their own, so a correct group from another controller stays untouched.
    pub fn between(format: &FormatInfo, stored: &GroupSpec, desired: &GroupSpec) -> Option<Self> {
        let copied_labels: BTreeSet<_> = stored.metadata.items_of(keys::COPIED_LABELS).collect();
        let copied_annotations: BTreeSet<_> =
            stored.metadata.items_of(keys::COPIED_ANNOTATIONS).collect();
        let owns_label = |key: &Text| copied_labels.contains(&**key);
        let owns_annotation = |key: &Text| {
            matches!(
                &**key,
                keys::COPIED_LABELS
                    | keys::COPIED_ANNOTATIONS
                    | keys::OWNED_FIELDS
                    | keys::RAN_WHOLE
            ) || copied_annotations.contains(&**key)
        };
        let holds_structure = |path: &FieldPath| format.structure_fields.contains(path);
        // An older CRD drops a part of our topology, and fills in a default in its place.
        let has_lost_topology_field = format.fields_of_newer_crds().any(|path| {
            path.is_of_topology()
                && stored.records_as_ours(path)
                && !stored.fields.contains_key(&path)
        });
        let owns_field = |path: &FieldPath| {
            !format.may_be_hand_set(path)
                || stored.records_as_ours(*path)
                || (path.is_of_topology() && has_lost_topology_field)
        };
        let fields = edits(&stored.fields, &desired.fields, owns_field);
        let has_same_queue =
            format.is_same_queue(stored.queue.as_deref(), desired.queue.as_deref());
        let change = Self {
            min_member: (stored.min_member != desired.min_member).then_some(desired.min_member),
            queue: (!has_same_queue).then(|| desired.queue.clone()),
            min_resources: edits(&stored.min_resources, &desired.min_resources, |_| true),
            alters_structure: fields.keys().any(holds_structure),
            fields,
            labels: edits(
                &stored.metadata.labels,
                &desired.metadata.labels,
                owns_label,
            ),
            annotations: edits(
                &stored.metadata.annotations,
                &desired.metadata.annotations,
                owns_annotation,
            ),
        };
        let is_only_bookkeeping = change.min_member.is_none()
            && change.queue.is_none()
            && change.min_resources.is_empty()
            && change.fields.is_empty()
            && change.labels.is_empty()
            && change.annotations.keys().all(|key| is_bookkeeping(key));
        (!is_only_bookkeeping).then_some(change)
    }

    /// Returns the change that sets everything in `spec` on an empty group.
    pub fn from_nothing(spec: &GroupSpec) -> Self {
        Self {
            min_member: Some(spec.min_member),
            queue: spec.queue.clone().map(Some),
            min_resources: set_all(&spec.min_resources),
            fields: set_all(&spec.fields),
            alters_structure: false,
            labels: set_all(&spec.metadata.labels),
            annotations: set_all(&spec.metadata.annotations),
        }
    }

    /// Returns the change that would set the same fields back to their values in `stored`.
    pub fn reverse(&self, stored: &GroupSpec) -> Self {
        Self {
            min_member: self.min_member.map(|_| stored.min_member),
            queue: self.queue.as_ref().map(|_| stored.queue.clone()),
            min_resources: stored_values(&self.min_resources, &stored.min_resources),
            fields: stored_values(&self.fields, &stored.fields),
            alters_structure: self.alters_structure,
            labels: stored_values(&self.labels, &stored.metadata.labels),
            annotations: stored_values(&self.annotations, &stored.metadata.annotations),
        }
    }

    /// Returns whether the change asks for a topology.
    pub(crate) fn sets_topology(&self) -> bool {
        let mut fields = self.fields.iter();
        fields.any(|(path, value)| path.is_of_topology() && value.is_some())
    }

    /// Returns the fields that a group has once this change is made.
    pub fn fields_after(&self, stored: &Fields) -> Fields {
        let mut fields = stored.clone();
        for (path, value) in &self.fields {
            match value {
                Some(value) => fields.insert(*path, value.clone()),
                None => fields.remove(path),
            };
        }
        fields
    }

    /// Returns the paths of the fields that change, for a message.
    pub(crate) fn paths(&self) -> Vec<String> {
        let common_fields = [
            ("spec.minMember", self.min_member.is_some()),
            ("spec.queue", self.queue.is_some()),
            ("spec.minResources", !self.min_resources.is_empty()),
            ("metadata.labels", !self.labels.is_empty()),
            ("metadata.annotations", !self.annotations.is_empty()),
        ];
        let changed = common_fields
            .into_iter()
            .filter(|(_, is_changed)| *is_changed);
        let paths = changed.map(|(path, _)| path.to_owned());
        paths
            .chain(self.fields.keys().map(ToString::to_string))
            .collect()
    }
}

/// Sets each desired key that differs, and removes each key of ours that is no longer desired.
fn edits<
    'a,
    K: Ord + Clone + 'a,
    V: PartialEq + Clone + 'a,
    M: IntoIterator<Item = (&'a K, &'a V)> + PartialEq,
>(
    stored: M,
    desired: M,
    is_ours: impl Fn(&K) -> bool,
) -> Edits<K, V> {
    let mut edits = Edits::new();
    if stored == desired {
        return edits;
    }
    let mut stored = BTreeMap::from_iter(stored);
    for (key, value) in desired {
        if stored.remove(key) != Some(value) {
            edits.insert(key.clone(), Some(value.clone()));
        }
    }
    let undesired = stored.into_keys().filter(|key| is_ours(key));
    edits.extend(undesired.map(|key| (key.clone(), None)));
    edits
}

fn set_all<'a, K: Ord + Clone + 'a, V: Clone + 'a>(
    values: impl IntoIterator<Item = (&'a K, &'a V)>,
) -> Edits<K, V> {
    values
        .into_iter()
        .map(|(key, value)| (key.clone(), Some(value.clone())))
        .collect()
}

fn stored_values<'a, K: Ord + Clone + 'a, V: Clone + 'a>(
    edits: &Edits<K, V>,
    stored: impl IntoIterator<Item = (&'a K, &'a V)>,
) -> Edits<K, V> {
    let stored = BTreeMap::from_iter(stored);
    edits
        .keys()
        .map(|key| (key.clone(), stored.get(key).copied().cloned()))
        .collect()
}

/// Two of our records are worth a write of their own, because nothing else could tell a later leader the same.
fn is_bookkeeping(annotation: &str) -> bool {
    annotation.starts_with(keys::OWN_PREFIX)
        && !matches!(annotation, keys::UNSUPPORTED_FIELDS | keys::RAN_WHOLE)
}
