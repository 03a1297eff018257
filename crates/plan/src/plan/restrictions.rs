//! The reasons to withhold a step that the group's state calls for.

use crate::record::PodGroup;
use crate::{
    Blocker, EventNote, EventReason, GroupWrite, NamespaceQueue, Policy, Snapshot, Step, Write,
    keys,
};

/// Blocks a step that the paused annotation or the `groupWrites` setting forbids.
pub(super) fn apply_policy(step: Step, snapshot: &Snapshot<'_>, policy: &Policy) -> Step {
    let write = match step {
        Step::Create(_) => GroupWrite::Create,
        Step::Update(_) => GroupWrite::Update,
        // Listing pods and waiting for the TTL only prepare a deletion.
        Step::Delete(_) | Step::ListPods | Step::DeleteAfter(_) => GroupWrite::Delete,
        _ => return step,
    };
    if snapshot.stored.is_some_and(PodGroup::is_paused) {
        Step::Blocked(Blocker::Paused)
    } else if !policy.allows(write) {
        Step::Blocked(Blocker::Forbidden(write))
    } else {
        step
    }
}

/// Withholds a step that rests on uncertain knowledge, or that earlier writes have shown to be useless for now.
pub(super) fn apply_history(
    step: Step,
    snapshot: &Snapshot<'_>,
    notes: &mut Vec<EventNote>,
) -> Step {
    if snapshot.history.needs_reread {
        return Step::GetGroup;
    }
    let blocker = match (&step, snapshot.stored) {
        // The queue is set only once, so the group must not be created with the wrong one.
        (Step::Create(_), _) if snapshot.namespace_queue == NamespaceQueue::Unknown => {
            Some(Blocker::NamespaceNotCached)
        }
        (Step::Create(_), _) => check_contested(&Write::Repair, snapshot, notes),
        (Step::Update(change), Some(stored)) => {
            let write = Write::Update(change.clone());
            if snapshot.history.was_not_persisted(&write, &stored.spec) {
                notes.push(EventReason::GroupContested.note(format!(
                    "the API server does not keep our change to {} of PodGroup {}, so it is not sent again; \
                     check the CRD's version and any mutating webhook",
                    change.paths().join(", "),
                    snapshot.name
                )));
                Some(Blocker::NotPersisted)
            } else {
                check_contested(&write, snapshot, notes)
            }
        }
        _ => None,
    };
    blocker.map_or(step, Step::Blocked)
}

fn check_contested(
    write: &Write,
    snapshot: &Snapshot<'_>,
    notes: &mut Vec<EventNote>,
) -> Option<Blocker> {
    let delay = snapshot.history.delay_for(write)?;
    let what_happens = match write {
        Write::Repair => "deleted",
        Write::Update(_) => "changed back",
    };
    notes.push(EventReason::GroupContested.note(format!(
        "PodGroup {} is {what_happens} again and again, so our repairs are slowed; \
         stop the other writer, or annotate the group with {}: \"true\"",
        snapshot.name,
        keys::PAUSED
    )));
    Some(Blocker::Contested(delay))
}
