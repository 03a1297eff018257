//! The decision about one group, from its current state to the next step.

mod declared_size;
mod delete;
mod eviction;
mod gang;
mod idle;
mod min_member;
mod min_resources;
mod named_gang;
mod owners;
mod progress;
mod queue;
mod ran_whole;
mod rejoin;
mod restrictions;
mod role_usage;
mod role_warnings;
mod roles;
mod rollout;
mod size;
mod spec;
mod structure;
mod subgroups;
mod survival;
mod topology;

use crate::record::{Phase, PodGroup};
use crate::snapshot::representative;
use crate::{Blocker, EventNote, MemberCounts, Plan, Policy, Snapshot, Step};
use gang::Gang;

/// Says what to do next about one group.
///
/// Carrying out the step and planning again always ends in [`Step::UpToDate`] or in a wait.
pub fn plan(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
    if snapshot.stored.is_some_and(|stored| !stored.is_ours()) {
        return Plan {
            progress: progress::of_stored_group(snapshot),
            ..Plan::of(Step::UpToDate)
        };
    }
    match representative(snapshot.name, snapshot.members) {
        Some(member) if member.phase == Phase::Live => {
            plan_gang(&Gang::new(snapshot, policy, member))
        }
        _ => Plan {
            progress: progress::of_stored_group(snapshot),
            ..plan_without_live_members(snapshot, policy)
        },
    }
}

fn plan_gang(gang: &Gang<'_>) -> Plan {
    let snapshot = gang.snapshot;
    let mut notes = Vec::new();
    let (wanted_step, desired) = gang
        .ensure_group(&mut notes)
        .unwrap_or_else(|missing| (missing.into_step(), None));
    let mut notes = without_repeats(notes);

    let allowed_step = restrictions::apply_policy(wanted_step, snapshot, gang.policy);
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
    // A pod has to fit the group that will really be stored, which is not the desired one if a write is blocked.
    let spec_afterwards = match step {
        Step::Create(_) | Step::Update(_) => desired.as_ref().map(|desired| &desired.spec),
        _ => snapshot.stored.map(|stored| &*stored.spec),
    };
    let subgroup_edits = spec_afterwards
        .map(|spec| subgroups::edits_for(snapshot, &spec.fields))
        .unwrap_or_default();
    let size = desired.as_ref().and_then(|_| gang.size_from_workload());
    let progress = match &size {
        Some(size) => gang.progress(size),
        None => progress::of_stored_group(snapshot),
    };
    let settled = size.as_ref().zip(desired.as_ref());
    Plan {
        eviction: gang.eviction(&progress, settled.filter(|_| step == Step::UpToDate)),
        progress,
        step,
        may_mark_pods,
        subgroup_edits,
        expires_in: None,
        desired,
        notes,
    }
}

/// Several pods or roles may have the same mistake, which is worth only one event.
fn without_repeats(notes: Vec<EventNote>) -> Vec<EventNote> {
    /// A gang's pods could otherwise cause as many events as there are pods.
    const MAX_NOTES: usize = 16;
    let mut distinct = Vec::new();
    for note in notes {
        if distinct.len() < MAX_NOTES && !distinct.contains(&note) {
            distinct.push(note);
        }
    }
    distinct
}

fn plan_without_live_members(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
    let stored = snapshot.stored.filter(|stored| !stored.is_terminating);
    let wanted_step = match stored {
        Some(stored) if MemberCounts::of(snapshot.members).is_idle() => {
            delete::plan_idle_group(snapshot, stored, policy)
        }
        _ => Step::UpToDate,
    };
    let restrict = |step| {
        let allowed_step = restrictions::apply_policy(step, snapshot, policy);
        // No pod waits for these steps, so nobody has to be told when one is held back.
        restrictions::apply_history(allowed_step, snapshot, &mut Vec::new())
    };
    let stays_for_now = matches!(wanted_step, Step::UpToDate | Step::DeleteAfter(_));
    let step = restrict(wanted_step);
    let mut plan = Plan::of(step);
    // An update that is held back must never hold back the deletion.
    if let Some(stored) = stored
        && stays_for_now
        && delete::is_known_to_be_served(snapshot, stored, policy)
        && let Some((change, desired)) = idle::plan_update(snapshot, stored, policy)
        && let update @ Step::Update(_) = restrict(Step::Update(change))
    {
        plan.step = update;
        plan.desired = Some(desired);
    }
    plan
}

/// Returns whether pods may join the stored group while `step` is still to be carried out.
///
/// The scheduler would start part of a gang in a group that is too small, or that lacks its structure.
/// It would also start the gang in the wrong queue or topology.
/// So the group has to change first.
fn is_safe_to_join(stored: &PodGroup, step: &Step) -> bool {
    if stored.is_terminating {
        return false;
    }
    match step {
        // The size is not known yet. A paused group will not be resized, so its pods need not wait.
        Step::GetWorkload(_) | Step::Blocked(Blocker::CacheNotSynced) => stored.is_paused(),
        Step::Delete(_) => false,
        Step::Update(change) => {
            let grows = change
                .min_member
                .is_some_and(|size| size > stored.spec.min_member);
            let adds_topology = change
                .fields
                .iter()
                .any(|(path, value)| path.parent.is_some() && value.is_some());
            !grows && !change.alters_structure && change.queue.is_none() && !adds_topology
        }
        _ => true,
    }
}
