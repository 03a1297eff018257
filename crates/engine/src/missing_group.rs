//! Warns the workloads whose pods name another writer's group that does not exist.

use crate::state::KeyState;
use crate::state::MissingGroup;
use crate::{Engine, Report};
use podgroup_plan::{EventReason, quoted};
use podgroup_watchers::GroupKey;
use std::time::{Duration, Instant};

/// An operator may create a group just after its pods, and one watch may lag behind the other.
const GRACE: Duration = Duration::from_secs(5);
/// Pods without an owner could otherwise cause one event each.
const MAX_WARNED_WORKLOADS: usize = 16;

impl Engine {
    /// Returns when to look at the group again, if no event comes first.
    pub(crate) fn warn_if_group_is_missing(
        &mut self,
        key: &GroupKey,
        earlier: KeyState,
        now: Instant,
    ) -> Option<Instant> {
        let group = self.index.missing_group(key)?;
        let mut missing = earlier.missing_group.unwrap_or(Box::new(MissingGroup {
            since: now,
            warned: Vec::new(),
        }));
        let due = missing.since + GRACE;
        let workloads = group.workloads.keys().take(MAX_WARNED_WORKLOADS);
        for workload in workloads.filter(|_| now >= due) {
            if missing.warned.contains(workload) || missing.warned.len() == MAX_WARNED_WORKLOADS {
                continue;
            }
            missing.warned.push(workload.clone());
            self.reports.push(Report::Event { group: key.clone(), regarding: self.with_uid(&key.namespace, workload),
                note: EventReason::GroupMissing.note(format!(
                    "pods name the PodGroup {}, which does not exist in their namespace, so they stay Pending; \
                     create it there, or remove {} from the pod template to get a group automatically",
                    quoted(&group.name),
                    key.format.info().keys.mark.key()
                )),
            });
        }
        let state = KeyState {
            missing_group: Some(missing),
            has_deferred_events: earlier.has_deferred_events,
            ..KeyState::default()
        };
        self.key_states.insert(key.clone(), state);
        (now < due).then_some(due)
    }
}
