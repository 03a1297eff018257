//! Says whether this replica can do its work. The Lease and the probes run on other threads, and could not tell.

use parking_lot::Mutex;
use std::time::{Duration, Instant};

/// The main loop runs at least twice in this time, even when it has nothing to do.
const LONGEST_STALL: Duration = Duration::from_secs(60);

pub struct Fitness {
    last_heartbeat: Mutex<Instant>,
    pod_watches: Mutex<PodWatches>,
}

#[derive(Default)]
struct PodWatches {
    total: usize,
    failing: usize,
    all_failing_since: Option<Instant>,
}

impl Fitness {
    pub fn new(now: Instant) -> Self {
        Self {
            last_heartbeat: Mutex::new(now),
            pod_watches: Mutex::default(),
        }
    }

    pub fn record_heartbeat(&self, now: Instant) {
        *self.last_heartbeat.lock() = now;
    }

    pub fn is_stalled(&self, now: Instant) -> bool {
        now.saturating_duration_since(*self.last_heartbeat.lock()) > LONGEST_STALL
    }

    pub fn reset_pod_watches(&self, total: usize) {
        *self.pod_watches.lock() = PodWatches {
            total,
            ..PodWatches::default()
        };
    }

    /// Takes in that one pod watch has started or stopped failing.
    pub fn record_pod_watch_change(&self, is_failing: bool, now: Instant) {
        let mut watches = self.pod_watches.lock();
        watches.failing = watches
            .failing
            .saturating_add_signed(if is_failing { 1 } else { -1 });
        // A fault of one namespace's watch is usually the same for every replica, and the others must still be served.
        watches.all_failing_since = (watches.failing == watches.total).then_some(now);
    }

    /// Returns why this replica must not hold the Lease, if there is a reason.
    pub fn reason_not_to_lead(&self, patience: Duration, now: Instant) -> Option<&'static str> {
        if self.is_stalled(now) {
            return Some("its main loop is stalled");
        }
        let since = self.pod_watches.lock().all_failing_since?;
        (now.saturating_duration_since(since) >= patience).then_some("it cannot watch pods")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_stall_or_the_long_failure_of_all_pod_watches_makes_a_replica_unfit() {
        let start = Instant::now();
        let patience = Duration::from_secs(30);
        let fitness = Fitness::new(start);
        let reason_after =
            |seconds| fitness.reason_not_to_lead(patience, start + Duration::from_secs(seconds));
        fitness.reset_pod_watches(2);
        fitness.record_pod_watch_change(true, start);
        assert_eq!(reason_after(40), None);
        fitness.record_pod_watch_change(true, start);
        assert_eq!(
            (reason_after(20), reason_after(40)),
            (None, Some("it cannot watch pods"))
        );
        fitness.record_pod_watch_change(false, start);
        assert_eq!(
            (reason_after(40), reason_after(61)),
            (None, Some("its main loop is stalled"))
        );
    }
}
