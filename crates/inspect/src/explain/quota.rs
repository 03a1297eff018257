//! Works out whether a gang waits because its queue is full, and who fills it. Nothing here does I/O.

use super::case::Case;
use super::evidence::{Evidence, QuotaHolder};
use crate::describe::{amounts, is_queue_resource};
use crate::stored_group::StoredGroup;
use podgroup_plan::{Quantity, Resources, Text};
use std::cmp::Reverse;

pub struct FullQueue {
    /// The end of the phrase "waiting for quota in the queue NAME, ...".
    pub cause: String,
    /// The other groups in the queue and what they hold. Those that hold most of the scarce resource come first.
    pub holders: Vec<String>,
}

pub fn check_for_full_queue(case: &Case<'_>, evidence: &Evidence) -> Option<FullQueue> {
    let stored = case.stored.as_ref()?;
    let all_holders = evidence
        .holders
        .get(&case.queue_id()?)
        .into_iter()
        .flatten();
    let mut holders: Vec<_> = all_holders
        .filter(|holder| holder.uid != stored.metadata.uid)
        .collect();

    let exceeded = evidence
        .queue_of(case)
        .and_then(|queue| exceeded_limit(stored, &holders, &queue.limits));
    let cause = if let Some((resource, limit)) = exceeded {
        holders.sort_by_key(|holder| Reverse(holder.charged.get(resource).copied()));
        format!("which allows {resource} {}", limit.to_string_for(resource))
    } else {
        let message = case
            .scheduler_message()
            .filter(|message| message.to_lowercase().contains("quota"))?;
        format!("as the scheduler says: {message}")
    };
    let holders = holders
        .iter()
        .map(|holder| format!("{} ({})", holder.description, amounts(&holder.charged)));
    Some(FullQueue {
        cause,
        holders: holders.collect(),
    })
}

/// Returns the first limit that admitting the group would exceed.
fn exceeded_limit<'a>(
    group: &StoredGroup,
    holders: &[&QuotaHolder],
    limits: &'a Resources,
) -> Option<(&'a Text, Quantity)> {
    if group.status.admission.holds_quota() {
        return None;
    }
    limits
        .iter()
        .filter(|(resource, _)| is_queue_resource(resource))
        .find_map(|(resource, limit)| {
            let needed = *group.status.charged.get(resource)?;
            let held = holders
                .iter()
                .filter_map(|holder| holder.charged.get(resource));
            let total = held.fold(needed, |sum, amount| sum + *amount);
            (total > *limit).then_some((resource, *limit))
        })
}
