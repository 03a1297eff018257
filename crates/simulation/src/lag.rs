//! Records what the controller cannot have answered yet.
//!
//! No controller can be ahead of the cluster, so the oracle excuses a bad outcome that only lag explains.

use crate::cluster::{Cluster, PODS};
use crate::revision::Revision;
use crate::{Act, Slot};
use std::collections::BTreeSet;
use std::time::Duration;

/// No retry of the controller waits longer than this.
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Lag {
    /// Someone has changed what a gang needs, or has tampered with a group, since the leader last caught up.
    needs_have_changed: bool,
    /// Anything but the creation of pods has happened since then.
    has_unseen_changes: bool,
    /// The cluster had this version when the leader last caught up.
    caught_up_at: u64,
    /// A retry may be waiting until this time.
    backs_off_until: Duration,
    /// The groups whose running pods have met a minimum that was not written for them.
    /// No later plan can tell that from a lost pod.
    raced_groups: BTreeSet<String>,
}

impl Lag {
    /// Takes in an act that is about to happen.
    pub fn note_act(&mut self, act: Act, cluster: &Cluster, time: Duration) {
        // An unmarked pod counts too, because its patch may be planned before the act shows in a watch.
        let has_waiting_member = || cluster.all(PODS).iter().any(|pod| pod.is_pending());
        match act {
            Act::Sync(_) | Act::SetGpus(_) | Act::SetQueueLimit(_) | Act::KeepPartial(_) => {}
            // A new workload's pods get no mark from a patch before their group is right.
            Act::Scale { workload, .. } if cluster.is_new(workload) => {
                self.has_unseen_changes = true
            }
            // Only its pods say how large a named gang's next run is.
            Act::Scale { workload, .. }
                if workload.slot == Slot::Runs && cluster.scheduler.needs_webhook => {}
            Act::Scale { .. } | Act::DeleteWorkload { .. } | Act::CopyPod(_) => {
                self.note_new_needs()
            }
            Act::DeleteGroup(_) | Act::ResizeGroup(_) | Act::TogglePause(_) => {
                self.note_new_needs();
                self.note_fault(time);
            }
            // The pod that succeeds may stand in for one of those that already wait in its group.
            Act::FinishStage(_) | Act::SucceedPod(_) | Act::Restart(_) if has_waiting_member() => {
                self.note_new_needs()
            }
            _ => self.has_unseen_changes = true,
        }
    }

    pub fn note_new_needs(&mut self) {
        self.needs_have_changed = true;
        self.has_unseen_changes = true;
    }

    pub fn note_change(&mut self) {
        self.has_unseen_changes = true;
    }

    pub fn note_fault(&mut self, time: Duration) {
        self.backs_off_until = time + LONGEST_BACKOFF;
    }

    pub fn note_race(&mut self, group: &Revision) {
        self.raced_groups.insert(group.uid().into());
    }

    /// Takes in that the leader has seen every change, and has no request to send.
    pub fn catch_up(&mut self, time: Duration, version: u64) {
        if time >= self.backs_off_until {
            self.caught_up_at = version;
            self.needs_have_changed = false;
            self.has_unseen_changes = false;
        }
    }

    /// Returns whether the controller may not have had the time to make a pod's group right.
    pub fn excuses(&self, was_born_marked: bool) -> bool {
        self.needs_have_changed || (self.has_unseen_changes && was_born_marked)
    }

    pub fn has_caught_up(&self) -> bool {
        !self.has_unseen_changes
    }

    pub fn may_be_unseen(&self, revision: &Revision) -> bool {
        revision.version > self.caught_up_at
    }

    pub fn has_raced(&self, group: &Revision) -> bool {
        self.raced_groups.contains(group.uid())
    }
}
