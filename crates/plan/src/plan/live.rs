//! Decides whether a group with live members has to be created, updated or replaced.

use crate::compare::Change;
use crate::context::{Context, Missing, require_known};
use crate::describe::{describe, describe_outdated};
use crate::event::{EventNote, EventReason};
use crate::eviction::record_whole_run;
use crate::gang::Gang;
use crate::reasons::{CreateReason, DeleteReason};
use crate::record::{DesiredPods, GroupedBy, PodGroup, Reference};
use crate::render::{render, render_outdated};
use crate::snapshot::Lookup;
use crate::step::{Blocker, DesiredGroup, Step};
use crate::text::quoted;

/// A gang, and the group that it should have.
pub(super) type Wanted<'a> = (Gang<'a>, DesiredGroup);

/// Returns the step that makes the group right, and what is wanted if that is known.
pub(super) fn next_step<'a>(
    context: &Context<'a>,
    notes: &mut Vec<EventNote>,
) -> (Step, Option<Wanted<'a>>) {
    try_next_step(context, notes).unwrap_or_else(|missing| match missing {
        Missing::CacheSync => (Step::Blocked(Blocker::CacheNotSynced), None),
        Missing::Workload(reference) => (Step::GetWorkload(reference), None),
    })
}

fn try_next_step<'a>(
    context: &Context<'a>,
    notes: &mut Vec<EventNote>,
) -> Result<(Step, Option<Wanted<'a>>), Missing> {
    let snapshot = context.snapshot;
    if let Some(blocker) = find_blocker(context, notes)? {
        return Ok((Step::Blocked(blocker), None));
    }
    let Some(stored) = snapshot.stored else {
        require_confirmed_workload(context)?;
        let reason = if snapshot.was_lost {
            CreateReason::Repair
        } else {
            CreateReason::NewGang
        };
        return Ok((
            Step::Create(reason),
            Some(describe_and_render(context, notes)?),
        ));
    };
    if must_give_up_name(context) {
        return Ok((Step::Delete(DeleteReason::NameNeededElsewhere), None));
    }
    if belongs_to_earlier_workload(context, stored) {
        require_confirmed_workload(context)?;
        return Ok((Step::Delete(DeleteReason::Superseded), None));
    }
    let (gang, desired) = describe_and_render(context, notes)?;
    let step = match Change::between(snapshot.format.info(), &stored.spec, &desired.spec) {
        None => Step::UpToDate,
        Some(change) if change.queue.is_some() && context.moves_queue_by_new_group() => {
            Step::Delete(DeleteReason::QueueChanged)
        }
        Some(change) => Step::Update(change),
    };
    Ok((step, Some((gang, desired))))
}

fn describe_and_render<'a>(
    context: &Context<'a>,
    notes: &mut Vec<EventNote>,
) -> Result<Wanted<'a>, Missing> {
    let snapshot = context.snapshot;
    let has_lost_workload = snapshot.workload.is_gone_or_deleting() && !context.is_named();
    if let Some(stored) = snapshot.stored
        && (has_lost_workload || context.all_members_belong_elsewhere())
    {
        let gang = describe_outdated(
            context,
            snapshot.format.size_of(&stored.spec).unwrap_or(1),
            notes,
        );
        let desired = render_outdated(context, &gang, stored);
        return Ok((gang, desired));
    }
    let mut gang = describe(context, &snapshot.format.info().keys, notes)?;
    let mut desired = render(context, &mut gang, notes);
    record_whole_run(context, &gang, &mut desired.spec);
    Ok((gang, desired))
}

fn find_blocker(
    context: &Context<'_>,
    notes: &mut Vec<EventNote>,
) -> Result<Option<Blocker>, Missing> {
    if context
        .snapshot
        .stored
        .is_some_and(|stored| stored.is_terminating)
    {
        notes.push(EventReason::GroupTerminating.note(format!(
            "PodGroup {} is being deleted, and will be created again once it is gone; \
                 if it stays, check its finalizers",
            context.snapshot.name
        )));
        return Ok(Some(Blocker::Terminating));
    }
    require_known(
        context.snapshot.workload,
        context.representative.workload.as_ref(),
    )?;
    if let Some(DesiredPods::Unreadable(cause)) = context.snapshot.desired_pods() {
        notes.push(EventReason::WorkloadUnreadable.note(format!(
                "the gang's size cannot be read, so its PodGroup is neither created nor resized: {cause}; \
                 fix the object, or its rule in workloadRules"
            )));
        return Ok(Some(Blocker::WorkloadUnreadable));
    }
    if context.snapshot.stored.is_some() {
        return Ok(None);
    }
    Ok(find_blocker_of_create(context, notes))
}

fn find_blocker_of_create(context: &Context<'_>, notes: &mut Vec<EventNote>) -> Option<Blocker> {
    let workload = context.representative.workload.as_ref();
    let has_one_workload = context
        .snapshot
        .live_members()
        .all(|(pod, _)| pod.workload.as_ref() == workload);
    if has_one_workload && context.snapshot.workload.is_gone_or_deleting() {
        // The garbage collector removes the pods of a deleted owner.
        // It does not follow labels, so pods that name a missing workload by label need a Warning.
        if let Some(Reference {
            kind,
            name,
            uid: None,
            ..
        }) = workload
            && matches!(context.snapshot.workload, Lookup::Gone)
        {
            notes.push(EventReason::WorkloadMissing.note(format!(
                "pods' labels name the {kind} {}, which does not exist, so they get no PodGroup; \
                     create it, or remove the labels",
                quoted(name)
            )));
        }
        return Some(Blocker::WorkloadGone);
    }
    let is_name_taken =
        context.snapshot.other_namespaces.has_group || context.snapshot.history.name_may_be_taken;
    if is_name_taken || must_give_up_name(context) {
        notes.push(EventReason::GroupNameTaken.note(format!(
                "the name {} is in use in another namespace, and the scheduler would mix the two PodGroups; \
                 re-create the copied pods without their {} key",
                context.snapshot.name,
                context.snapshot.format.info().keys.mark.key()
            )));
        return Some(Blocker::NameTaken);
    }
    None
}

/// Returns whether these pods only carry a copy of a mark whose real workload needs the name.
fn must_give_up_name(context: &Context<'_>) -> bool {
    context.snapshot.other_namespaces.has_rightful_pods && context.all_members_belong_elsewhere()
}

/// Fails until a workload that pods name only by label has been read from the API server.
/// The cache may still hold an earlier workload of that name, which must not become the group's owner.
fn require_confirmed_workload(context: &Context<'_>) -> Result<(), Missing> {
    match (&context.representative.workload, context.snapshot.workload) {
        (
            Some(reference),
            Lookup::Found {
                is_confirmed: false,
                ..
            },
        ) if reference.uid.is_none() => Err(Missing::Workload(reference.clone())),
        _ => Ok(()),
    }
}

/// A rule may derive the group's name from the workload's name, so a re-created workload finds the old group.
fn belongs_to_earlier_workload(context: &Context<'_>, stored: &PodGroup) -> bool {
    if !matches!(context.representative.grouped_by, GroupedBy::Rule { .. }) {
        return false;
    }
    let (Some(earlier), Some(current)) = (&stored.owner, context.owner_of_group()) else {
        return false;
    };
    earlier.kind == current.kind && earlier.name == current.name && earlier.uid != current.uid
}
