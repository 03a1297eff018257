//! The decision about one group, from its current state to the next step.

mod delete;
mod gang;
mod min_member;
mod min_resources;
mod named_gang;
mod restrictions;
mod spec;

use crate::record::PodGroup;
use crate::snapshot::representative;
use crate::{Blocker, MemberCounts, Plan, Policy, Snapshot, Step};
use gang::Gang;

/// Says what to do next about one group.
///
/// Carrying out the step and planning again always ends in [`Step::UpToDate`] or in a wait.
pub fn plan(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
    let mut notes = Vec::new();
    let counts = MemberCounts::of(snapshot.members);
    let (wanted_step, desired) = match (
        representative(snapshot.name, snapshot.members),
        snapshot.stored,
    ) {
        (Some(representative), _) if counts.live > 0 => {
            let gang = Gang {
                snapshot,
                policy,
                representative,
                counts,
            };
            gang.ensure_group(&mut notes)
                .unwrap_or_else(|missing| (missing.into_step(), None))
        }
        (_, Some(stored)) if counts.is_idle() && !stored.is_terminating => {
            (delete::plan_idle_group(snapshot, stored, policy), None)
        }
        _ => (Step::UpToDate, None),
    };

    let allowed_step = restrictions::apply_policy(wanted_step, snapshot, policy);
    let is_safe_to_join = snapshot
        .stored
        .is_some_and(|stored| is_safe_to_join(stored, &allowed_step));
    let step = restrictions::apply_history(allowed_step, snapshot, &mut notes);
    let may_mark_pods = match step {
        Step::GetGroup => false,
        // The group will never get the update, so its pods must not wait for it.
        Step::Blocked(Blocker::NotPersisted) => true,
        _ => is_safe_to_join,
    };
    Plan {
        step,
        may_mark_pods,
        desired,
        notes,
    }
}

/// Returns whether pods may join the stored group while `step` is still to be carried out.
///
/// The scheduler would start part of a gang in a group that is too small, so the group has to grow first.
fn is_safe_to_join(stored: &PodGroup, step: &Step) -> bool {
    if stored.is_terminating {
        return false;
    }
    match step {
        // The size is not known yet. A paused group will not be resized, so its pods need not wait.
        Step::GetWorkload(_) | Step::Blocked(Blocker::CacheNotSynced) => stored.is_paused(),
        Step::Delete(_) => false,
        Step::Update(change) => change
            .min_member
            .is_none_or(|size| size <= stored.spec.min_member),
        _ => true,
    }
}
