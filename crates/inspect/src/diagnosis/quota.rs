//! Works out whether a gang waits for its queue's quota or for a ResourceQuota, and who holds that.

use super::GangView;
use super::evidence::{Evidence, Holding, QueueId, QuotaHolder};
use crate::describe::is_queue_resource;
use podgroup_plan::{Quantity, Resources, Text};
use std::cmp::Reverse;

/// The most of one resource that the groups in a queue, and in those below it, may hold.
pub struct Limit {
    pub queue: QueueId,
    pub resource: Text,
    pub amount: Quantity,
    /// The queues whose guarantees leave only this much. It is empty for the queue's own limit.
    pub guaranteed_to: Vec<String>,
}

/// A limit that a gang does not fit under now.
pub struct FullQueue {
    pub limit: Limit,
    pub needed: Quantity,
    pub held_by_others: Quantity,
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
        view.stored.as_ref()?;
        Some(if view.awaits_admission() {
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

/// Returns the limits that the scheduler is known to enforce.
pub fn certain_limits(view: &GangView<'_>, evidence: &Evidence) -> Vec<Limit> {
    let mut queues = evidence.queue_and_ancestors(view.queue_id());
    if queues
        .first()
        .is_some_and(|own| evidence.may_ignore_tree(own))
    {
        queues.truncate(1);
    }
    queues
        .iter()
        .flat_map(|queue| own_limits(queue, evidence))
        .collect()
}

/// Returns the limits that depend on the scheduler's settings. They explain only a gang that it has turned down.
pub fn possible_limits(view: &GangView<'_>, evidence: &Evidence) -> Vec<Limit> {
    let queues = evidence.queue_and_ancestors(view.queue_id());
    let mut limits: Vec<_> = queues
        .iter()
        .flat_map(|queue| own_limits(queue, evidence))
        .collect();
    let needed = Check::of(view).map(|check| check.needed(view));
    for resource in needed.unwrap_or_default().keys() {
        // A queue gets what the one above it has, less what the queues beside it are guaranteed.
        let mut available = evidence.cluster_total(resource);
        for queue in queues.iter().rev() {
            let (guaranteed_to, amounts): (Vec<_>, Vec<_>) =
                guarantees_beside(queue, resource, evidence).unzip();
            available =
                available.map(|total| amounts.into_iter().fold(total, Quantity::saturating_sub));
            if let Some(amount) = available.filter(|_| !guaranteed_to.is_empty()) {
                limits.push(Limit {
                    queue: queue.clone(),
                    resource: resource.clone(),
                    amount,
                    guaranteed_to,
                });
            }
            let own_limit = evidence
                .queues
                .get(queue)
                .and_then(|status| status.limits.get(resource));
            available = available.into_iter().chain(own_limit.copied()).min();
        }
    }
    limits
}

fn own_limits<'a>(queue: &'a QueueId, evidence: &'a Evidence) -> impl Iterator<Item = Limit> {
    let limits = evidence
        .queues
        .get(queue)
        .into_iter()
        .flat_map(|status| &status.limits);
    limits.map(|(resource, amount)| Limit {
        queue: queue.clone(),
        resource: resource.clone(),
        amount: *amount,
        guaranteed_to: Vec::new(),
    })
}

/// Returns the other queues with the same parent that are guaranteed some of a resource, each with that amount.
fn guarantees_beside<'a>(
    queue: &'a QueueId,
    resource: &'a str,
    evidence: &'a Evidence,
) -> impl Iterator<Item = (String, Quantity)> {
    let parent = evidence
        .queues
        .get(queue)
        .and_then(|status| status.parent.as_ref());
    evidence.queues.iter().filter_map(move |(other, status)| {
        let is_beside = other.0 == queue.0 && other != queue && status.parent.as_ref() == parent;
        let amount = status
            .guarantee
            .get(resource)
            .filter(|amount| is_beside && !amount.is_zero())?;
        Some((other.1.to_string(), *amount))
    })
}

impl FullQueue {
    /// Returns each of these limits that the gang does not fit under.
    pub fn among(limits: Vec<Limit>, view: &GangView<'_>, evidence: &Evidence) -> Vec<Self> {
        let Some((check, stored)) = Check::of(view).zip(view.stored.as_ref()) else {
            return Vec::new();
        };
        let (needed, own) = (check.needed(view), Holding::new(stored, view.held()));
        let compare = |limit: Limit| {
            let resource = &limit.resource;
            let needed = *needed
                .get(resource)
                .filter(|amount| is_queue_resource(resource) && !amount.is_zero())?;
            let amount_in = |holding: &Holding| {
                check
                    .counted(holding)
                    .get(resource)
                    .copied()
                    .unwrap_or_default()
            };
            let total = evidence
                .queue_usage
                .get(&limit.queue)
                .map(|usage| amount_in(&usage.total));
            let held_by_others = total.unwrap_or_default().saturating_sub(amount_in(&own));
            (needed + held_by_others > limit.amount).then_some(Self {
                limit,
                needed,
                held_by_others,
            })
        };
        let mut full: Vec<_> = limits.into_iter().filter_map(compare).collect();
        // Freeing one limit is of no use while another is too low even for an empty queue.
        full.sort_by_key(|full| !full.is_too_small());
        full
    }

    /// Returns whether the gang would not fit even if the queue were empty.
    pub fn is_too_small(&self) -> bool {
        self.needed > self.limit.amount
    }

    pub fn describe_excess(&self) -> String {
        let Limit {
            queue,
            resource,
            amount,
            ..
        } = &self.limit;
        let (needed, amount) = (
            self.needed.to_string_for(resource),
            amount.to_string_for(resource),
        );
        format!(
            "needs {resource} {needed}, and the queue {} allows {amount} in all",
            queue.1
        )
    }

    /// Returns the other groups that hold the resource, if the gang would fit without them.
    /// Those that do no work come first, and then the largest.
    /// The groups of the gang's own workload are left out, because they serve until this one runs.
    pub fn holders_to_free<'e>(
        &self,
        view: &GangView<'_>,
        evidence: &'e Evidence,
    ) -> Vec<&'e QuotaHolder> {
        let Some((id, check)) = view.id.zip(Check::of(view)) else {
            return Vec::new();
        };
        let amount_of = |holder: &QuotaHolder| {
            check
                .counted(&holder.holding)
                .get(&self.limit.resource)
                .copied()
        };
        let owner = view.cluster.topmost_owner(id);
        let all = evidence
            .queue_usage
            .get(&self.limit.queue)
            .into_iter()
            .flat_map(|usage| &usage.holders);
        let (kept, mut others): (Vec<_>, Vec<_>) = all
            .filter(|holder| holder.id != *id && amount_of(holder).is_some())
            .partition(|holder| {
                owner.is_some() && holder.owner == owner && holder.id.namespace == id.namespace
            });
        let with_kept = kept
            .into_iter()
            .filter_map(amount_of)
            .fold(self.needed, |total, amount| total + amount);
        others.retain(|_| with_kept <= self.limit.amount);
        others.sort_by_key(|holder| (!holder.has_no_scheduled_pod(), Reverse(amount_of(holder))));
        others
    }
}

/// Says so if the gang needs more than its queue allows, even when the queue is empty.
pub fn reservation_beyond_limit(view: &GangView<'_>, evidence: &Evidence) -> Option<String> {
    let full = FullQueue::among(certain_limits(view, evidence), view, evidence);
    Some(
        full.into_iter()
            .find(FullQueue::is_too_small)?
            .describe_excess(),
    )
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
