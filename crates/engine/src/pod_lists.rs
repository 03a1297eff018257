//! Spaces out the lists of all of a namespace's pods, and uses one to learn which idle groups another scheduler's pods name.
//!
//! Such a list is expensive, and no pod waits for it. So one list serves all the namespace's groups,
//! and the pause between two lists doubles for as long as more are wanted, whether they succeed or fail.

use crate::engine::QueuedGroup;
use crate::state::{KeyState, PodScanState};
use crate::{Action, Engine, Lane};
use podgroup_plan::{GroupName, PodScan, Text};
use std::collections::BTreeSet;
use std::time::Instant;

impl Engine {
    /// Notes that an idle group wants a list. Returns the request, if one may be sent now.
    pub(crate) fn request_pod_list(
        &mut self,
        namespace: &Text,
        state: &mut KeyState,
        now: Instant,
    ) -> Option<Action> {
        if state.pod_scan == PodScanState::NotNeeded {
            state.pod_scan = PodScanState::Wanted { since: now };
        }
        self.pod_lists
            .try_start(namespace, now)
            .then_some(Action::ListPods)
    }

    /// Queues every group of the namespace that waits for a pod list. `referenced` is `None` if the list failed.
    /// A group that began to wait after this list was sent gets no answer, and will ask for another list.
    pub(crate) fn end_pod_list(
        &mut self,
        namespace: &Text,
        referenced: Option<&BTreeSet<GroupName>>,
        now: Instant,
    ) {
        let Some(sent) = self.pod_lists.finish(namespace, now) else {
            return;
        };
        let states = self.key_states.iter_mut();
        for (key, state) in states.filter(|(key, _)| key.namespace == *namespace) {
            let PodScanState::Wanted { since } = state.pod_scan else {
                continue;
            };
            if let Some(referenced) = referenced
                && since <= sent
            {
                let scan = if referenced.contains(&key.name) {
                    PodScan::Referenced
                } else {
                    PodScan::Unreferenced
                };
                state.pod_scan = PodScanState::Done(scan);
            }
            self.queue.add(QueuedGroup(key.clone()), Lane::Resync, now);
        }
    }
}
