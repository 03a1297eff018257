//! The second stage of a plan: it turns a gang's description into the group that one scheduler needs.
//!
//! The files here gather the values that users set, such as the queue. The scheduler's format does the rest.

mod labels;
mod losses;
mod metadata;
mod misestimates;
mod queue;
mod reservation;
mod segments;
mod shape;
mod stages;
mod topology;

pub(crate) use labels::label_edits;

use crate::context::Context;
use crate::event::{EventNote, EventReason};
use crate::format::Reservation;
use crate::gang::{Gang, GangKind, Need};
use crate::hints::HintSources;
use crate::keys;
use crate::reasons::QueueReason;
use crate::record::{GroupSpec, PodClass, PodGroup, PodRequests};
use crate::snapshot::Snapshot;
use crate::step::DesiredGroup;
use crate::text::{Text, quoted};
use shape::{Shape, Shaper, unsupported_fields};
use std::cmp::Reverse;

/// Returns the group that a gang with live members should have.
pub(crate) fn render<'a>(
    context: &Context<'a>,
    gang: &mut Gang<'a>,
    notes: &mut Vec<EventNote>,
) -> DesiredGroup {
    let snapshot = context.snapshot;
    let (reservation, sample) = reservation::reserve(context, gang);
    let pods = requests_of_pods(snapshot, gang, sample);
    let owners: Vec<_> = context.owners.iter().map(|owner| &owner.metadata).collect();
    let deployment = snapshot.workload.deployment();
    let sources = HintSources {
        pod: &sample.requests,
        pods: &pods,
        owners: &owners,
        inherit_annotations: context.policy.inherit_owner_annotations,
        is_of_deployment: deployment.is_some_and(|owner| &*owner.kind == "Deployment"),
        stated_priority_class: context
            .owners
            .iter()
            .find_map(|owner| owner.priority_class.as_ref()),
        highest_priority_class: highest_priority_class(&pods),
    };
    if !context.is_named() {
        warn_of_keys_of_named_gangs(gang, &sources, notes);
    }

    let hints = snapshot.format.hints(&sources, notes);
    let (queue, queue_reason) = queue::choose(context, gang, &sources, &hints, notes);
    let mut spec = GroupSpec {
        queue,
        fields: hints.fields,
        metadata: hints.copied,
        ..GroupSpec::default()
    };
    metadata::add_copies(&mut spec.metadata, context, &sources);
    if snapshot.format.info().queues.is_some() && queue_reason != QueueReason::StoredGroup {
        let queue = spec.queue.clone().unwrap_or_default();
        spec.metadata
            .annotations
            .insert(keys::WRITTEN_QUEUE.into(), queue);
    }

    let unsupported = unsupported_fields(snapshot);
    let shaper = Shaper {
        context,
        sources: &sources,
        reservation: &reservation,
        unsupported: &unsupported,
    };
    let Shape {
        mut spec,
        rendered,
        unmet,
        ..
    } = shaper.best_shape(gang, &spec, notes);
    let names = metadata::list(unsupported.iter().map(|path| path.name));
    spec.metadata
        .annotations
        .extend(names.map(|names| (keys::UNSUPPORTED_FIELDS.into(), names)));
    metadata::record_copies(&mut spec.metadata);
    metadata::record_fields(&mut spec, snapshot.format.info(), &[]);
    DesiredGroup {
        spec,
        owner: context.owner_of_group(),
        size_reasons: gang
            .size
            .reasons
            .iter()
            .copied()
            .chain(rendered.size_reason)
            .collect(),
        queue_reason,
        reserved_pods: rendered.reserved_pods,
        broken_gang_may_wait: rendered.broken_gang_may_wait,
        segments: rendered.segments,
        may_start_in_part: rendered.is_gang_only_once
            || unmet.contains(&Need::RoleMinimums)
            || unmet.contains(&Need::WholeReplicas)
            || unmet.contains(&Need::Segments),
    }
}

/// Returns the stored group, changed only where its scheduler would otherwise harm the pods that are left in it.
pub(crate) fn render_outdated(
    context: &Context<'_>,
    gang: &Gang<'_>,
    stored: &PodGroup,
) -> DesiredGroup {
    let mut spec = GroupSpec::clone(&stored.spec);
    let unsupported = unsupported_fields(context.snapshot);
    let rendered = shape::let_format_render(
        context,
        gang,
        &Reservation::default(),
        &unsupported,
        &mut spec,
        &mut Vec::new(),
    );
    let stored_fields = stored.spec.fields.keys().copied();
    let hand_set: Vec<_> = stored_fields
        .filter(|path| !stored.spec.records_as_ours(*path))
        .collect();
    metadata::record_fields(&mut spec, context.snapshot.format.info(), &hand_set);
    DesiredGroup {
        reserved_pods: spec.min_member,
        spec,
        owner: stored.owner.clone(),
        size_reasons: gang
            .size
            .reasons
            .iter()
            .copied()
            .chain(rendered.size_reason)
            .collect(),
        queue_reason: QueueReason::StoredGroup,
        may_start_in_part: true,
        segments: rendered.segments,
        broken_gang_may_wait: None,
    }
}

/// Returns what the gang's pods ask for, in the order in which a value is looked for.
fn requests_of_pods<'a>(
    snapshot: &Snapshot<'a>,
    gang: &Gang<'a>,
    sample: &'a PodClass,
) -> Vec<&'a PodRequests> {
    // The pods of one owner differ only while its template changes, and then the sample has the newest.
    if gang.kind == GangKind::Owner {
        return vec![&sample.requests];
    }
    let mut pods: Vec<_> = gang.requests_of_roles().collect();
    pods.push(&sample.requests);
    let mut members: Vec<_> = snapshot.live_members().map(|(pod, _)| pod).collect();
    members.sort_by_key(|pod| (&pod.grouped_by, &pod.requests));
    pods.extend(members.into_iter().map(|pod| &*pod.requests));
    pods.dedup();
    pods
}

/// People put the size beside the queue on the pod template, where it would be dropped without a word.
fn warn_of_keys_of_named_gangs(
    gang: &Gang<'_>,
    sources: &HintSources<'_>,
    notes: &mut Vec<EventNote>,
) {
    let mut on_pods = sources
        .pod_metadata()
        .filter_map(|pod| pod.annotation(keys::MIN_MEMBER));
    if sources
        .pod_metadata()
        .any(|pod| pod.annotation(keys::GANG_ROLE).is_some())
    {
        notes.push(EventReason::InvalidHint.note(format!(
            "{} has no effect outside a named gang; add {} beside it",
            keys::GANG_ROLE,
            keys::GANG
        )));
    }
    if let Some(text) = on_pods.find(|text| text.trim().parse() != Ok(gang.size.declared)) {
        notes.push(EventReason::MinMemberIgnored.note(format!(
            "{} is {} on the pod, where it has no effect; move it to the workload's own annotations, \
             or add {} to the pods to make them a named gang",
            keys::MIN_MEMBER,
            quoted(text),
            keys::GANG
        )));
    }
}

/// A template's class has no value yet, and a class is rarely negative. So it ranks just above having none.
fn highest_priority_class<'a>(pods: &[&'a PodRequests]) -> Option<&'a Text> {
    let rank = |pod: &PodRequests| (pod.priority.unwrap_or(0), pod.priority_class.is_some());
    let highest = pods.iter().min_by_key(|pod| Reverse(rank(pod)))?;
    highest.priority_class.as_ref()
}
