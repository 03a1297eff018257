//! Spaces out the lists of all of a namespace's pods, and uses one to learn which idle groups another scheduler's pods name.
//!
//! Such a list is expensive, and no pod waits for it. So one list serves all the namespace's groups,
//! and the pause between two lists doubles for as long as more are wanted, whether they succeed or fail.

use crate::engine::QueuedGroup;
use crate::key_state::{KeyState, PodScanState};
use crate::{Action, Engine, Lane};
use podgroup_plan::{GroupName, PodScan, Text};
use podgroup_queue::Backoff;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

const PAUSE: Backoff = Backoff {
    first: Duration::from_secs(1),
    longest: Duration::from_secs(60),
};
/// The pause starts from the shortest again after this long without a list.
const QUIET_TIME: Duration = Duration::from_secs(120);
/// No event shows that another scheduler's pods have gone, so their groups are checked again this often.
const RECHECK_PERIOD: Duration = Duration::from_secs(300);

#[derive(Clone, Default)]
pub(crate) struct PodLists(BTreeMap<Text, NamespaceLists>);

#[derive(Clone)]
struct NamespaceLists {
    in_flight_since: Option<Instant>,
    lists_in_a_row: u32,
    next_list: Instant,
    next_recheck: Instant,
}

impl PodLists {
    fn of(&mut self, namespace: &Text, now: Instant) -> &mut NamespaceLists {
        self.0.entry(namespace.clone()).or_insert(NamespaceLists {
            in_flight_since: None,
            lists_in_a_row: 0,
            next_list: now,
            next_recheck: now,
        })
    }

    /// Returns whether a list may be sent now. If so, it counts as in flight until [`PodLists::finish`].
    pub fn try_start(&mut self, namespace: &Text, now: Instant) -> bool {
        let lists = self.of(namespace, now);
        if lists.in_flight_since.is_some() || now < lists.next_list {
            return false;
        }
        if now >= lists.next_list + QUIET_TIME {
            lists.lists_in_a_row = 0;
        }
        lists.in_flight_since = Some(now);
        true
    }

    /// Starts the pause after a list, and returns when that list was sent.
    pub fn finish(&mut self, namespace: &Text, now: Instant) -> Option<Instant> {
        let lists = self.of(namespace, now);
        let sent = lists.in_flight_since.take()?;
        lists.lists_in_a_row = lists.lists_in_a_row.saturating_add(1);
        lists.next_list = now + PAUSE.delay(lists.lists_in_a_row);
        Some(sent)
    }

    /// Returns when a group that got no list should ask again. The end of a list in flight queues it anyway.
    pub fn next_list(&self, namespace: &Text) -> Option<Instant> {
        let lists = self.0.get(namespace)?;
        lists.in_flight_since.is_none().then_some(lists.next_list)
    }

    /// Returns when to check a group of another scheduler again. All the namespace's groups get the same time.
    pub fn next_recheck(&mut self, namespace: &Text, now: Instant) -> Instant {
        let lists = self.of(namespace, now);
        if lists.next_recheck <= now {
            lists.next_recheck = now + RECHECK_PERIOD;
        }
        lists.next_recheck
    }

    pub fn prune(&mut self, now: Instant) {
        self.0.retain(|_, lists| {
            lists.in_flight_since.is_some()
                || now < lists.next_recheck.max(lists.next_list + QUIET_TIME)
        });
    }
}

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
