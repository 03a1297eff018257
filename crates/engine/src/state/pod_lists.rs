//! Spaces out the lists of each namespace's pods.

use podgroup_plan::Text;
use podgroup_queue::Backoff;
use std::collections::BTreeMap;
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
    pub in_flight_since: Option<Instant>,
    pub lists_in_a_row: u32,
    pub next_list: Instant,
    pub next_recheck: Instant,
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
