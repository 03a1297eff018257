//! Works out whether a gang waits for its queue's quota or for a ResourceQuota, and who holds that.

use super::GangView;
use super::evidence::{Evidence, Holding, QueueId, QuotaHolder};
use crate::describe::{amounts, is_queue_resource};
use podgroup_plan::{Quantity, Resources, Text};
use std::cmp::Reverse;

/// A queue that has no room for a gang.
pub struct FullQueue {
    /// The gang's queue, or one above it.
    id: QueueId,
    /// The resource and its limit. This is `None` if only the scheduler's message says that the queue is full.
    limit: Option<(Text, Quantity)>,
    /// The end of the phrase "waiting for quota in ...".
    pub cause: String,
}

/// The way in which the scheduler checks a gang against its queue now.
#[derive(Clone, Copy)]
enum Check {
    /// The group's reservation has to fit beside those of the admitted groups.
    Admission,
    /// The group's pods have to fit beside the scheduled ones.
    Allocation,
}

impl Check {
    fn of(view: &GangView<'_>) -> Option<Self> {
        let is_admitted = view.stored.as_ref()?.status.admission.holds_quota();
        let awaits_admission = view.id?.format.admits_by_reservation() && !is_admitted;
        Some(if awaits_admission {
            Self::Admission
        } else {
            Self::Allocation
        })
    }

    fn counted(self, holding: &Holding) -> &Resources {
        match self {
            Self::Admission => &holding.charged,
            Self::Allocation => &holding.allocated,
        }
    }

    /// Returns all that the gang would hold if it passed the check.
    fn needed(self, view: &GangView<'_>) -> Resources {
        match (self, &view.stored) {
            (Self::Admission, Some(stored)) => stored.status.charged.clone(),
            _ => view.held_once_placed(),
        }
    }
}

pub fn check_for_full_queue(view: &GangView<'_>, evidence: &Evidence) -> Option<FullQueue> {
    let check = Check::of(view)?;
    let own = Holding::new(view.stored.as_ref()?, view.held());
    let held_by_others = |queue: &QueueId, resource: &str| {
        let amount_in = |holding: &Holding| {
            check
                .counted(holding)
                .get(resource)
                .copied()
                .unwrap_or_default()
        };
        let total = evidence
            .queue_usage
            .get(queue)
            .map(|usage| amount_in(&usage.total));
        total.unwrap_or_default().saturating_sub(amount_in(&own))
    };
    if let Some((id, resource, limit)) =
        exceeded_limit(view, evidence, &check.needed(view), held_by_others)
    {
        return Some(FullQueue {
            cause: format!(
                "the queue {}, which allows {resource} {}",
                id.1,
                limit.to_string_for(&resource)
            ),
            limit: Some((resource, limit)),
            id,
        });
    }
    let message = view
        .scheduler_message()
        .filter(|message| message.to_lowercase().contains("quota"))?;
    let id = view.queue_id()?;
    Some(FullQueue {
        cause: format!("the queue {}, as the scheduler says: {message}", id.1),
        limit: None,
        id,
    })
}

impl FullQueue {
    /// Describes the other groups in the queue. Those that hold most of the scarce resource come first.
    pub fn holders(&self, view: &GangView<'_>, evidence: &Evidence) -> Vec<String> {
        let all = evidence
            .queue_usage
            .get(&self.id)
            .into_iter()
            .flat_map(|usage| &usage.holders);
        let mut holders: Vec<_> = all.filter(|holder| Some(&holder.id) != view.id).collect();
        if let Some((resource, _)) = &self.limit {
            holders.retain(|holder| holder.holding.charged.contains_key(resource));
            holders.sort_by_key(|holder| Reverse(holder.holding.charged.get(resource).copied()));
        }
        let describe = |holder: &&QuotaHolder| {
            format!(
                "{} ({})",
                holder.description,
                amounts(&holder.holding.charged)
            )
        };
        holders.iter().map(describe).collect()
    }
}

/// Says so if the gang needs more than its queue allows, even when the queue is empty.
pub fn reservation_beyond_limit(view: &GangView<'_>, evidence: &Evidence) -> Option<String> {
    let needed = Check::of(view)?.needed(view);
    let (queue, resource, limit) =
        exceeded_limit(view, evidence, &needed, |_, _| Quantity::default())?;
    Some(format!(
        "needs {resource} {}, and the queue {} allows {} in all",
        needed.get(&resource)?.to_string_for(&resource),
        queue.1,
        limit.to_string_for(&resource)
    ))
}

/// Returns the first limit, of the gang's queue or one above it, that `needed` does not fit under.
fn exceeded_limit(
    view: &GangView<'_>,
    evidence: &Evidence,
    needed: &Resources,
    held_by_others: impl Fn(&QueueId, &str) -> Quantity,
) -> Option<(QueueId, Text, Quantity)> {
    evidence
        .queue_and_ancestors(view.queue_id())
        .into_iter()
        .find_map(|queue| {
            let mut limits = evidence.queues.get(&queue)?.limits.iter();
            let (resource, limit) = limits.find(|(resource, limit)| {
                let needed = needed
                    .get(*resource)
                    .filter(|amount| is_queue_resource(resource) && !amount.is_zero());
                needed.is_some_and(|needed| *needed + held_by_others(&queue, resource) > **limit)
            })?;
            Some((queue, resource.clone(), *limit))
        })
}

/// Names a ResourceQuota that has no room for one more of the gang's pods.
pub fn full_resource_quota(view: &GangView<'_>, evidence: &Evidence) -> Option<String> {
    let mut needs = view
        .pods
        .live_shapes()
        .map(|demand| demand.usage.quota_resources());
    needs.find_map(|pod| {
        evidence.resource_quotas.iter().find_map(|quota| {
            quota.hard.iter().find_map(|(key, hard)| {
                let used = quota.used.get(key).copied().unwrap_or_default();
                (used + *pod.get(key)? > *hard).then(|| {
                    format!(
                        "the ResourceQuota {} allows {key} {}, of which {} are used",
                        quota.name,
                        hard.to_string_for(key),
                        used.to_string_for(key)
                    )
                })
            })
        })
    })
}
