//! Warns a workload whose reservation is not what its pods ask for.
//!
//! A queue checks a reservation only once. So one that is too small can starve the gang, and correcting it later cannot help.

use crate::context::Context;
use crate::event::{EventNote, EventReason};
use crate::gang::{Gang, GangRole};
use crate::keys;
use crate::text::quoted;
use crate::usage::Usage;
use std::collections::BTreeSet;

/// `total` is what the gang reserves from now on.
pub(super) fn notes(
    context: &Context<'_>,
    gang: &Gang<'_>,
    total: &Usage,
) -> impl Iterator<Item = EventNote> {
    let unreadable = gang.active_roles().find_map(describe_unreadable_amount);
    let outdated =
        (gang.active_roles()).find_map(|role| describe_misestimate(context, role, total));
    let messages = unreadable.into_iter().chain(outdated);
    messages.map(|message| EventReason::ReservationWrong.note(message))
}

fn describe_unreadable_amount(role: &GangRole<'_>) -> Option<String> {
    Some(format!(
        "an amount of the role {} cannot be read, so it is not reserved before the role has a pod: {}; \
         correct it, or state the reservation in the annotation {}",
        quoted(&role.role.name),
        role.role.unreadable_amount.as_ref()?,
        keys::MIN_RESOURCES
    ))
}

/// Returns a message only when a role's first pods change the reservation of a group that has been admitted.
fn describe_misestimate(
    context: &Context<'_>,
    role: &GangRole<'_>,
    total: &Usage,
) -> Option<String> {
    let stored = context
        .snapshot
        .stored
        .filter(|stored| !stored.awaits_admission)?;
    if role.counts.scheduled > 0 || role.reserved == 0 {
        return None;
    }
    let estimated = &role.role.template.as_ref()?.usage.total.requests;
    let real = &role.requests()?.usage.total.requests;
    let from_now_on = context.snapshot.format.min_resources(total);
    let names: BTreeSet<_> = estimated.keys().chain(real.keys()).collect();
    names.into_iter().find_map(|name| {
        let [estimated, real, reserved, needed] = [estimated, real, &stored.spec.min_resources, &from_now_on]
            .map(|amounts| amounts.get(name).copied().unwrap_or_default());
        let differs_by_a_tenth = real * 10 > estimated * 11 || real * 10 < estimated * 9;
        (differs_by_a_tenth && needed.cmp(&reserved) == real.cmp(&estimated)).then(|| {
            format!(
                "a pod of the role {} asks for {} of {}, but the group was admitted with {} for it; \
                 state the whole reservation in the workload's annotation {}, with {} of that resource",
                quoted(&role.role.name),
                real.to_string_for(name),
                quoted(name),
                estimated.to_string_for(name),
                keys::MIN_RESOURCES,
                needed.to_string_for(name),
            )
        })
    })
}
