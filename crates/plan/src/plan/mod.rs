//! The decision about one group, from its current state to the next step.

mod delete;
mod idle;
mod live;
mod restrictions;

use crate::context::Context;
use crate::counts::MemberCounts;
use crate::event::EventNote;
use crate::eviction::judge;
use crate::policy::Policy;
use crate::progress::Progress;
use crate::record::PodGroup;
use crate::render::label_edits;
use crate::snapshot::{Snapshot, representative};
use crate::step::{Blocker, Plan, Step};

/// Says what to do next about one group.
///
/// Carrying out the step and planning again always ends in [`Step::UpToDate`] or in a wait.
pub fn plan(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
    if snapshot.stored.is_some_and(|stored| !stored.is_ours()) {
        return Plan {
            progress: progress_of_stored_group(snapshot),
            ..Plan::of(Step::UpToDate)
        };
    }
    match representative(snapshot.name, snapshot.members) {
        Some(member) if member.is_live() => plan_gang(&Context::new(snapshot, policy, member)),
        _ => Plan {
            progress: progress_of_stored_group(snapshot),
            ..plan_without_live_members(snapshot, policy)
        },
    }
}

/// Judges a group by its stored size, while no workload says what the size should be.
fn progress_of_stored_group(snapshot: &Snapshot<'_>) -> Progress {
    let size = snapshot
        .stored
        .and_then(|stored| snapshot.format.size_of(&stored.spec));
    Progress::of_stored_size(MemberCounts::of(snapshot.members), size.unwrap_or(1))
}

fn plan_gang(context: &Context<'_>) -> Plan {
    let snapshot = context.snapshot;
    let mut notes = Vec::new();
    let (wanted_step, wanted) = live::next_step(context, &mut notes);
    let (gang, desired) = wanted.unzip();
    let mut notes = without_repeats(notes);

    let allowed_step = restrictions::apply_policy(wanted_step, snapshot, context.policy);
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
    let label_edits = spec_afterwards.map(|spec| label_edits(snapshot, spec, desired.as_ref()));
    let progress = gang.as_ref().map_or_else(
        || progress_of_stored_group(snapshot),
        |gang| gang.progress(),
    );
    let settled_group = desired.as_ref().filter(|_| step == Step::UpToDate);
    Plan {
        eviction: judge(context, gang.as_ref(), &progress, settled_group),
        progress,
        step,
        may_mark_pods,
        awaits_pods: gang.is_some_and(|gang| gang.staying_pods > gang.counts.live),
        label_edits: label_edits.unwrap_or_default(),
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
            !grows && !change.alters_structure && change.queue.is_none() && !change.sets_topology()
        }
        _ => true,
    }
}
