//! Follows each gang's state from plan to plan, for the metrics.

use crate::state::Wait;
use crate::{Engine, Report};
use podgroup_plan::record::Phase;
use podgroup_plan::{GangState, Plan, Quantity, Text, count_accelerators};
use podgroup_watchers::GroupKey;

/// One gang of ours, as the leader last planned it.
pub struct GangSummary<'a> {
    pub queue: Option<&'a Text>,
    pub state: GangState,
    /// The creation time of a `Waiting` gang's first pod, in Unix seconds.
    pub waiting_since: Option<i64>,
    /// The accelerators that a `Partial` gang's scheduled pods hold.
    pub wasted_accelerators: Quantity,
}

impl Engine {
    pub(crate) fn follow_state(&mut self, key: &GroupKey, plan: &Plan) {
        let state = plan.progress.state();
        let earlier = self.waits.remove(key);
        let mut first_pod_created = earlier.as_ref().and_then(|wait| wait.first_pod_created);
        if !state.lacks_nodes() {
            if let (GangState::Running, Some(first_pod_created)) = (state, first_pod_created) {
                self.reports
                    .push(Report::GangScheduled { first_pod_created });
            }
            return;
        }
        if state == GangState::Waiting {
            first_pod_created = self.index.entry(key).and_then(|entry| entry.waiting_since);
        }
        let wait = Wait {
            state,
            first_pod_created,
            queue: plan
                .desired
                .as_ref()
                .and_then(|desired| desired.spec.queue.clone()),
        };
        self.waits.insert(key.clone(), wait);
    }

    /// Returns every gang of ours. A standby plans nothing, so it returns none.
    pub fn gangs(&self) -> impl Iterator<Item = GangSummary<'_>> {
        let entries = self.index.entries().filter(|_| self.is_leader);
        entries.filter_map(|(key, entry)| {
            let stored = self.index.group(key).map(|(group, _)| group);
            if stored.is_some_and(|group| !group.is_ours())
                || (stored.is_none() && entry.counts.live == 0)
            {
                return None;
            }
            let wait = self.waits.get(key);
            let state = match wait {
                _ if entry.counts.live == 0 => GangState::Idle,
                _ if entry.counts.scheduled == 0 => GangState::Waiting,
                Some(wait) if wait.state == GangState::Partial => GangState::Partial,
                _ => GangState::Running,
            };
            let members = entry.members.iter().filter(|_| state == GangState::Partial);
            let held = members
                .filter(|(pod, _)| pod.phase == Phase::Live && pod.is_scheduled)
                .map(|(pod, count)| {
                    count_accelerators(&pod.requests.usage.total.requests) * *count
                });
            Some(GangSummary {
                queue: match stored {
                    Some(group) => group.spec.queue.as_ref(),
                    None => wait.and_then(|wait| wait.queue.as_ref()),
                },
                state,
                waiting_since: entry.waiting_since.filter(|_| state == GangState::Waiting),
                wasted_accelerators: held.fold(Quantity::default(), |sum, amount| sum + amount),
            })
        })
    }
}
