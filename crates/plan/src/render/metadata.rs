//! Gives a group the labels and annotations that it copies, and those by which later plans know what is ours.

use crate::context::Context;
use crate::format::FormatInfo;
use crate::hints::HintSources;
use crate::keys;
use crate::record::{FieldPath, GroupSpec, GroupedBy, Metadata};
use crate::text::{Text, TextMap};

/// Adds to `metadata` what the settings copy from the pod and its owners, and says whose pods the group is for.
pub(super) fn add_copies(
    metadata: &mut Metadata,
    context: &Context<'_>,
    sources: &HintSources<'_>,
) {
    let Metadata {
        labels,
        annotations,
    } = metadata;
    let is_copied_label = |key: &str| context.policy.copies_label(key);
    let is_copied_annotation = |key: &str| context.policy.copies_annotation(key);
    // The nearer an object is to the pod, the later its values are copied, so that they win.
    for owner in sources.owners.iter().rev() {
        copy(&owner.labels, labels, is_copied_label);
        if sources.inherit_annotations {
            copy(&owner.annotations, annotations, is_copied_annotation);
        }
    }
    copy(&sources.pod.metadata.labels, labels, is_copied_label);
    copy(
        &sources.pod.metadata.annotations,
        annotations,
        is_copied_annotation,
    );

    annotations.insert(keys::SCHEDULER.into(), sources.pod.scheduler.clone());
    if let GroupedBy::GangName { gang, .. } = &context.representative.grouped_by {
        annotations.insert(keys::GANG.into(), gang.clone());
    }
}

/// Lists the labels and annotations that are not ours by name, so that each can be removed when its source is.
pub(super) fn record_copies(metadata: &mut Metadata) {
    let labels = list(metadata.labels.keys().map(|key| &**key));
    let annotations = metadata.annotations.keys().map(|key| &**key);
    let annotations = list(annotations.filter(|key| !key.starts_with(keys::OWN_PREFIX)));
    for (key, list) in [
        (keys::COPIED_LABELS, labels),
        (keys::COPIED_ANNOTATIONS, annotations),
    ] {
        metadata
            .annotations
            .extend(list.map(|list| (key.into(), list)));
    }
}

/// Lists the fields that we write among those that a user may also set. `hand_set` are the user's.
pub(super) fn record_fields(spec: &mut GroupSpec, format: &FormatInfo, hand_set: &[FieldPath]) {
    let ours = spec
        .fields
        .keys()
        .filter(|path| format.may_be_hand_set(path) && !hand_set.contains(path));
    let list = list(ours.map(|path| path.name));
    spec.metadata
        .annotations
        .extend(list.map(|list| (keys::OWNED_FIELDS.into(), list)));
}

pub(super) fn list<'a>(items: impl Iterator<Item = &'a str>) -> Option<Text> {
    let items: Vec<_> = items.collect();
    (!items.is_empty()).then(|| items.join(",").into())
}

fn copy(from: &TextMap, into: &mut TextMap, is_copied: impl Fn(&str) -> bool) {
    for (key, value) in from {
        if is_copied(key) {
            into.insert(key.clone(), value.clone());
        }
    }
}
