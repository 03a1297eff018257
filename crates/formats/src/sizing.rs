//! The parts of a group's size and reservation that several schedulers have in common.

use podgroup_plan::record::GroupSpec;
use podgroup_plan::{Draft, EventNote, IdleGang, PlanFormat, Rendered, SizeReason, Usage};

/// Sets `minMember` to `exact`, and `minResources` for `usage`.
///
/// Following each pod that finishes would cost a write. So while all pods run, stored values that do no harm stay.
pub(crate) fn set_size_and_reservation(
    format: &dyn PlanFormat,
    draft: &Draft<'_>,
    exact: u32,
    usage: &Usage,
    spec: &mut GroupSpec,
    notes: &mut Vec<EventNote>,
) -> Rendered {
    let (gang, reservation) = (draft.gang, draft.reservation);
    let (size, counts) = (&gang.size, gang.counts);
    let stored = draft
        .stored
        .map(|stored| &*stored.spec)
        .filter(|_| !gang.has_pending_pod());
    let smallest = if counts.scheduled >= size.needed {
        size.needed
    } else {
        exact
    };
    let largest = if size.has_shrunk {
        exact.max(counts.scheduled + counts.finished)
    } else {
        exact
    };
    let kept = stored.filter(|stored| (smallest..=largest).contains(&stored.min_member));
    spec.min_member = kept.map_or(exact, |kept| kept.min_member);

    if !reservation.is_made_elsewhere {
        notes.extend_from_slice(&reservation.notes);
        spec.min_resources = match (reservation.stated, kept) {
            (Some(stated), _) => stated.clone(),
            (None, Some(kept)) if size.has_shrunk => kept.min_resources.clone(),
            (None, _) => format.min_resources(usage),
        };
    }
    Rendered {
        size_reason: (spec.min_member > size.needed.max(1))
            .then_some(SizeReason::FinishedPodsCount),
        reserved_pods: usage.pods,
        ..Rendered::default()
    }
}

/// A pod that is born marked can be scheduled before our next write lands, so the size has to rise in advance.
/// `counted_pods` is the number of finished pods that the scheduler would take for new ones.
pub(crate) fn raise_for_next_pods(idle: &IdleGang<'_>, counted_pods: u32, spec: &mut GroupSpec) {
    if let Some(next) = idle.next.filter(|next| next.size.needed > 1) {
        let size = podgroup_plan::sum([next.size.needed, counted_pods]);
        spec.min_member = spec.min_member.max(size);
    }
}
