//! Gives a Volcano group its size and its reservation.
//!
//! Three of Volcano's habits shape them:
//! - It counts Succeeded pods towards `minMember`, where they would stand in for pods that must start.
//! - It checks `minResources` against the queue only once, when it admits the group, and then holds that quota.
//! - It admits a running gang again once that falls below its size.

use crate::sizing::{raise_for_next_pods, set_size_and_reservation};
use podgroup_plan::record::GroupSpec;
use podgroup_plan::{Draft, EventNote, IdleGang, PlanFormat, Rendered, Usage, sum};

pub fn render(
    format: &dyn PlanFormat,
    draft: &Draft<'_>,
    spec: &mut GroupSpec,
    notes: &mut Vec<EventNote>,
) -> Rendered {
    let gang = draft.gang;
    let exact = match gang.size.needed {
        needed @ 2.. => sum([needed, gang.counts.succeeded]),
        one_pod => one_pod,
    };
    let rendered = set_size_and_reservation(
        format,
        draft,
        exact,
        &draft.reservation.all_stages,
        spec,
        notes,
    );

    // At a second admission the whole reservation is added to what the running pods use, which may never fit the queue.
    let awaits_readmission = draft.stored.is_some_and(|stored| stored.awaits_admission)
        && (1..gang.size.needed).contains(&gang.counts.scheduled)
        && gang.has_pending_pod();
    if awaits_readmission {
        let scheduled = draft
            .live_members
            .iter()
            .filter(|(pod, _)| pod.is_scheduled);
        let in_use = Usage::of_first(
            scheduled.map(|(pod, count)| (&pod.requests.usage, *count)),
            u32::MAX,
        );
        for (name, used) in format.min_resources(&in_use) {
            if let Some(amount) = spec.min_resources.get_mut(&name) {
                *amount = amount.saturating_sub(used);
            }
        }
    }
    rendered
}

pub fn render_idle(idle: &IdleGang<'_>, spec: &mut GroupSpec) {
    let counts = idle.counts;
    raise_for_next_pods(idle, counts.succeeded, spec);

    // Volcano itself stops charging for a group of one once a pod has finished. That saves a write for each plain Job.
    let is_no_longer_charged = spec.min_member <= 1 && counts.finished > 0;
    // The workload has been stopped and has not ended. Its group goes with its last pod, unless it is resumed first.
    let is_being_stopped = counts.terminating > 0 && counts.finished == 0;
    // A workload that will create more pods keeps its place in the queue.
    if idle.has_no_pods_to_come && !is_no_longer_charged && !is_being_stopped {
        spec.min_resources.clear();
    }
}
