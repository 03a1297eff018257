//! Works out `minMember`: the size that the user asked for, lowered wherever the gang would otherwise be stuck.

use super::gang::{Gang, Missing};
use super::roles::{RoleState, sum};
use super::size::Size;
use crate::record::{DesiredPods, Phase, Role};
use crate::{EventNote, EventReason, SizeReason};

impl Gang<'_> {
    /// Returns how many live pods have to be scheduled together.
    pub fn size(&self, notes: &mut Vec<EventNote>) -> Result<Size, Missing> {
        self.require_owners(notes)?;
        let mut size = self.declared_size(notes);
        if self.all_members_belong_elsewhere() {
            size.lower_to(self.counts.live, SizeReason::NoMorePodsWillJoin);
        } else {
            self.cap_during_rollout(&mut size, notes)?;
            self.allow_for_finished_pods(&mut size);
            let pods_left_for_this_group = size.needed.saturating_sub(self.stray_pods());
            size.lower_to(pods_left_for_this_group, SizeReason::PodsInOtherGroups);
        }
        self.protect_running_pods(&mut size);
        self.check_that_gang_can_form(&mut size, notes);
        size.needed = size
            .needed
            .max(self.snapshot.format.info().smallest_min_member);
        Ok(size)
    }

    /// Returns the size of a group that no workload describes any more.
    pub fn kept_size(&self, stored_size: u32, notes: &mut Vec<EventNote>) -> Size {
        let mut size = Size::new(stored_size, SizeReason::StoredGroup);
        if self.could_be_evicted() {
            size.lower_to(self.counts.live, SizeReason::AvoidsEviction);
        }
        let waits_for_more_pods = self.counts.scheduled == 0 && self.counts.live < size.needed;
        if waits_for_more_pods && self.all_members_belong_elsewhere() {
            notes.push(EventReason::GangCannotForm.note(format!(
                "PodGroup {} needs {stored_size} pods, but the workload's new pods join another group; \
                 delete the pods that wait in it, or delete the PodGroup to have it created again to fit them",
                self.snapshot.name
            )));
        }
        size
    }

    /// Returns the `minMember` that makes the scheduler wait for `size` live pods.
    pub fn min_member(&self, size: &mut Size) -> u32 {
        let exact = self.exact_min_member(size);
        let min_member = match self.stored_size() {
            Some(stored) if self.may_keep_stored_size(stored, exact, size) => stored,
            _ => exact,
        };
        if min_member > size.needed {
            size.reasons.push(SizeReason::FinishedPodsCount);
        }
        min_member
    }

    /// Some schedulers count Succeeded pods towards `minMember`, where they would stand in for pods that must start.
    pub fn exact_min_member(&self, size: &Size) -> u32 {
        // An owner of an unknown kind may never replace a Succeeded pod, so there such a pod has to count.
        let knows_what_remains = self.is_named() || *self.desired_pods() != DesiredPods::Unknown;
        if self.snapshot.format.info().counts_succeeded && knows_what_remains && size.needed > 1 {
            sum([size.needed, self.counts.succeeded])
        } else {
            size.needed
        }
    }

    /// Following each pod that finishes would cost a write, so that waits until it makes a difference.
    fn may_keep_stored_size(&self, stored: u32, exact: u32, size: &Size) -> bool {
        if self.has_pending_pod() || self.could_be_evicted() {
            return false;
        }
        let runs_whole = self.counts.scheduled >= size.needed;
        let smallest = if runs_whole { size.needed } else { exact };
        let largest = if size.has_reason(SizeReason::PodsFinished) {
            exact.max(self.counts.scheduled + self.counts.finished)
        } else {
            exact
        };
        (smallest..=largest).contains(&stored)
    }

    /// Pods that have succeeded are not created again, so the last pods must not wait for them.
    /// A rule's roles have allowed for theirs already.
    fn allow_for_finished_pods(&self, size: &mut Size) {
        let remaining_pods = if self.is_named() {
            // The gang's own live pods are a floor, because an owner may run its pods in several waves.
            let own_live_pods = self.count_members(|pod| {
                pod.phase == Phase::Live && pod.desired_group == self.snapshot.name
            });
            size.needed
                .saturating_sub(self.successes_of_current_run())
                .max(own_live_pods)
        } else if let DesiredPods::Job(progress) = self.desired_pods() {
            let remaining = progress.remaining_after(self.counts.succeeded);
            // A size above the parallelism is a mistake, which is kept so that the user hears of it.
            if remaining == progress.parallelism {
                return;
            }
            remaining
        } else {
            return;
        };
        size.lower_to(remaining_pods, SizeReason::PodsFinished);
    }

    /// Returns how many of the pods that the size includes are marked for other groups.
    pub fn stray_pods(&self) -> u32 {
        let pods = self.snapshot.pods_in_other_groups;
        self.roles
            .as_ref()
            .map_or(pods, |roles| roles.stray_pods(pods))
    }

    /// Returns how many pods the workload keeps in this group once it runs, if that is known.
    fn steady_pod_count(&self) -> Option<u32> {
        if self.wants_no_pods() {
            return None;
        }
        let count = match self.desired_pods() {
            DesiredPods::Replicas { count } | DesiredPods::OrderedReady { count } => *count,
            DesiredPods::DaemonSet { nodes } => *nodes,
            DesiredPods::Job(progress) => progress.parallelism,
            DesiredPods::Roles(_) => {
                let current = self.roles.as_ref()?.current();
                let count = sum(current.map(RoleState::remaining));
                (count < Role::UNBOUNDED).then_some(count)?
            }
            DesiredPods::Unknown | DesiredPods::Unreadable(_) => return None,
        };
        Some(count.saturating_sub(self.stray_pods()))
    }

    /// Returns whether the gang may have more pods than it needs.
    pub fn may_have_spare_pods(&self, size: &Size) -> bool {
        let pods = self.steady_pod_count().unwrap_or(0).max(self.counts.live);
        pods > size.declared || self.snapshot.is_rolling_out()
    }

    pub fn could_be_evicted(&self) -> bool {
        self.snapshot.format.info().evicts_small_gangs && self.counts.scheduled > 0
    }

    /// Some schedulers evict a running gang that is below `minMember`.
    /// There the size must not rise above the scheduled pods, and it must follow a scale-down.
    fn protect_running_pods(&self, size: &mut Size) {
        if !self.could_be_evicted() {
            return;
        }
        // A gang that has lost a pod is broken, and may be evicted. One whose pod has succeeded is not.
        let largest_safe_size = if self.has_successes() {
            self.counts.scheduled
        } else {
            self.stored_size().unwrap_or(0).max(self.counts.scheduled)
        };
        let staying_pods = self.steady_pod_count().unwrap_or(self.counts.live);
        size.lower_to(
            largest_safe_size.min(staying_pods),
            SizeReason::AvoidsEviction,
        );
    }

    /// Returns whether a pod of the running gang has succeeded. Earlier stages and runs do not count.
    pub fn has_successes(&self) -> bool {
        if let Some(roles) = &self.roles {
            let mut unfinished = roles.current().filter(|state| state.remaining() > 0);
            return unfinished.any(|state| state.counts.succeeded > 0);
        }
        match self.desired_pods() {
            DesiredPods::Job(_) => self.counts.succeeded > 0,
            _ => self.is_named() && self.successes_of_current_run() > 0,
        }
    }

    /// A gang that can never form keeps its size, because the user asked for all of it or nothing.
    fn check_that_gang_can_form(&self, size: &mut Size, notes: &mut Vec<EventNote>) {
        let Some(steady_count) = self.steady_pod_count() else {
            return;
        };
        let is_ordered = matches!(self.desired_pods(), DesiredPods::OrderedReady { .. });
        let created_at_once = if is_ordered { 1 } else { steady_count };
        let possible_pods = created_at_once.max(self.counts.live);
        if possible_pods >= size.needed {
            return;
        }
        size.possible_pods = Some(possible_pods);
        let cause_and_fix = match self.desired_pods() {
            DesiredPods::OrderedReady { .. } if steady_count < size.needed => {
                format!("spec.replicas allows {steady_count}, one at a time; raise it and set podManagementPolicy: Parallel")
            }
            DesiredPods::OrderedReady { .. } => {
                "each pod is created only when the one before is ready; set podManagementPolicy: Parallel".into()
            }
            DesiredPods::Replicas { .. } if self.snapshot.is_rolling_out() => {
                format!("spec.replicas is {steady_count} during this rollout; scale up, or set capGangDuringRollout: true")
            }
            DesiredPods::Replicas { .. } => format!("spec.replicas allows only {steady_count}; raise it"),
            DesiredPods::DaemonSet { .. } => format!("the number of matching nodes allows only {steady_count}; raise it"),
            DesiredPods::Job(_) => format!("the Job's parallelism and completions allow only {steady_count}; raise them"),
            _ => format!("the workload creates only {steady_count} before any is scheduled; add pods to its first stage"),
        };
        let field = self.size_field(size);
        notes.push(EventReason::GangCannotForm.note(format!(
            "the gang needs {} pods, but {cause_and_fix}, or lower {}",
            size.needed,
            field.as_deref().unwrap_or("the workload's own minimum")
        )));
    }
}
