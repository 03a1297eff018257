//! Works out `minMember`: the size that the user asked for, lowered wherever the gang would otherwise be stuck.

use super::gang::{Gang, Missing};
use super::min_resources::role_position;
use crate::record::{DesiredPods, GroupedBy, Phase, PodClass, Role, WorkloadInfo};
use crate::{EventNote, EventReason, SizeReason, keys, quoted};

pub(super) struct Size {
    pub min_member: u32,
    /// This is below `min_member` when the workload can never have that many pods.
    pub pods_to_reserve: u32,
    pub reasons: Vec<SizeReason>,
}

impl Size {
    fn new(min_member: u32, reason: SizeReason) -> Self {
        Self {
            min_member,
            pods_to_reserve: min_member,
            reasons: vec![reason],
        }
    }

    /// Lowers the size to `limit`, but never below 1.
    fn lower_to(&mut self, limit: u32, reason: SizeReason) {
        let limit = limit.max(1);
        if limit < self.min_member {
            self.min_member = limit;
            self.pods_to_reserve = self.pods_to_reserve.min(limit);
            self.reasons.push(reason);
        }
    }
}

impl Gang<'_> {
    pub fn size(&self, notes: &mut Vec<EventNote>) -> Result<Size, Missing> {
        let mut size = self.declared_size(notes);
        if self.all_members_belong_elsewhere() {
            size.lower_to(self.counts.live, SizeReason::NoMorePodsWillJoin);
        } else {
            self.cap_during_rollout(&mut size, notes)?;
            self.allow_for_finished_pods(&mut size);
            let pods_left_for_this_group = size
                .min_member
                .saturating_sub(self.snapshot.pods_in_other_groups);
            size.lower_to(pods_left_for_this_group, SizeReason::PodsInOtherGroups);
        }
        self.protect_running_pods(&mut size);
        self.check_that_gang_can_form(&mut size, notes);

        let smallest = self.snapshot.format.info().smallest_min_member;
        size.min_member = size.min_member.max(smallest);
        size.pods_to_reserve = size.pods_to_reserve.max(smallest);
        Ok(size)
    }

    /// Returns the size of a group that no workload describes any more.
    pub fn kept_size(&self, stored_size: u32, notes: &mut Vec<EventNote>) -> Size {
        let mut size = Size::new(stored_size, SizeReason::StoredGroup);
        if self.could_be_evicted() {
            size.lower_to(self.counts.live, SizeReason::AvoidsEviction);
        }
        let waits_for_more_pods = self.counts.scheduled == 0 && self.counts.live < size.min_member;
        if waits_for_more_pods && self.all_members_belong_elsewhere() {
            notes.push(EventReason::GangCannotForm.note(format!(
                "PodGroup {} needs {stored_size} pods, but the workload's new pods join another group; \
                 delete the pods that wait in it, or delete the PodGroup to have it created again to fit them",
                self.snapshot.name
            )));
        }
        size
    }

    fn declared_size(&self, notes: &mut Vec<EventNote>) -> Size {
        let default = Size::new(1, SizeReason::Default);
        if self.is_named() {
            // Finished pods may be from an earlier run of another size.
            let sizes = self
                .snapshot
                .live_members()
                .filter_map(|(pod, _)| match &pod.grouped_by {
                    GroupedBy::GangName {
                        size: Some(text), ..
                    } => Some(parse_min_member(text, notes)),
                    _ => None,
                });
            return sizes
                .max()
                .map_or(default, |size| Size::new(size, SizeReason::PodAnnotation));
        }
        if let Some(text) = self
            .snapshot
            .workload
            .info()
            .and_then(|info| self.size_annotation(info))
        {
            return Size::new(
                parse_min_member(text, notes),
                SizeReason::WorkloadAnnotation,
            );
        }
        let DesiredPods::Roles {
            roles,
            size: minimum,
        } = self.desired_pods()
        else {
            return default;
        };
        let mut size = match *minimum {
            Some(minimum) => Size::new(minimum.max(1), SizeReason::WorkloadMinimum),
            None => Size::new(
                sum_of_roles(roles, |role| role.min).max(1),
                SizeReason::SumOfRoles,
            ),
        };
        if let GroupedBy::Rule {
            max_size: Some(limit),
            ..
        } = self.representative.grouped_by
        {
            size.lower_to(limit, SizeReason::CreatedForSmallerGang);
        }
        size
    }

    fn size_annotation<'w>(&self, workload: &'w WorkloadInfo) -> Option<&'w str> {
        if !self.policy.inherit_owner_annotations {
            return None;
        }
        let metadata = &workload.metadata;
        let scheduler_key = self.snapshot.format.info().size_annotation;
        metadata
            .annotation(keys::MIN_MEMBER)
            .or_else(|| metadata.annotation(scheduler_key?))
    }

    /// A rolling update grows the new ReplicaSet only as its pods become ready.
    /// So the rollout would never start if the first few pods waited for a whole gang.
    fn cap_during_rollout(
        &self,
        size: &mut Size,
        notes: &mut Vec<EventNote>,
    ) -> Result<(), Missing> {
        if !self.policy.cap_gang_during_rollout || !self.snapshot.is_rolling_out {
            return Ok(());
        }
        let replicas = match *self.desired_pods() {
            // The live pods are either about to be deleted, or newer than the cached ReplicaSet.
            // Neither is a reason to resize the group.
            DesiredPods::Replicas { count: 0 } => self.stored_size().unwrap_or(size.min_member),
            DesiredPods::Replicas { count } => count,
            _ => return Ok(()),
        };
        if replicas >= size.min_member {
            return Ok(());
        }
        let Some(deployment) = self.deployment()? else {
            return Ok(());
        };
        let final_size = match self.size_annotation(deployment) {
            Some(text) => parse_min_member(text, notes),
            None => size.min_member,
        };
        let ends_with_whole_gang = matches!(deployment.desired_pods, DesiredPods::Replicas { count } if count >= final_size);
        if ends_with_whole_gang {
            notes.push(EventReason::GangCapped.note(format!(
                "while the Deployment rolls, minMember is capped at this ReplicaSet's replicas instead of {}; \
                 use the Recreate strategy to start whole gangs only, or set capGangDuringRollout: false",
                size.min_member
            )));
            size.lower_to(replicas, SizeReason::Rollout);
        }
        Ok(())
    }

    /// Pods that have succeeded are not created again, so the last pods must not wait for them.
    fn allow_for_finished_pods(&self, size: &mut Size) {
        let scheduler_counts_them = self.snapshot.format.info().counts_succeeded;
        let remaining_pods = match self.desired_pods() {
            DesiredPods::Job {
                parallelism,
                remaining,
            } if remaining < parallelism => *remaining,
            DesiredPods::Roles { roles, .. } if !scheduler_counts_them => {
                let is_in_gang =
                    |pod: &PodClass| roles.is_empty() || role_position(pod, roles).is_some();
                let successes =
                    self.count_members(|pod| pod.phase == Phase::Succeeded && is_in_gang(pod));
                size.min_member.saturating_sub(successes)
            }
            _ if self.is_named() && !scheduler_counts_them => {
                // The gang's own live pods are a floor, because an owner may run its pods in several waves.
                let own_live_pods = self.count_members(|pod| {
                    pod.phase == Phase::Live && pod.desired_group == self.snapshot.name
                });
                size.min_member
                    .saturating_sub(self.successes_of_current_run())
                    .max(own_live_pods)
            }
            _ => return,
        };
        // Lowering the size for each pod that finishes costs a write, so it waits until it makes a difference.
        let has_pending_pod = self.counts.scheduled < self.counts.live;
        let must_follow = has_pending_pod || self.could_be_evicted();
        let floor = if must_follow {
            0
        } else {
            self.stored_size().unwrap_or(0)
        };
        size.lower_to(remaining_pods.max(floor), SizeReason::PodsFinished);
    }

    /// Returns how many pods the workload keeps in this group once it runs, if that is known.
    fn steady_pod_count(&self) -> Option<u32> {
        if self
            .snapshot
            .workload
            .info()
            .is_some_and(|info| info.wants_no_pods)
        {
            return None;
        }
        let count = match self.desired_pods() {
            DesiredPods::Replicas { count } | DesiredPods::OrderedReady { count } => *count,
            DesiredPods::DaemonSet { nodes } => *nodes,
            DesiredPods::Job { parallelism, .. } => *parallelism,
            DesiredPods::Roles { roles, .. } => match sum_of_roles(roles, |role| role.count) {
                Role::UNBOUNDED => return None,
                count => count,
            },
            DesiredPods::Unknown | DesiredPods::Unreadable(_) => return None,
        };
        Some(count.saturating_sub(self.snapshot.pods_in_other_groups))
    }

    fn could_be_evicted(&self) -> bool {
        self.snapshot.format.info().evicts_small_gangs && self.counts.scheduled > 0
    }

    /// Some schedulers evict a running gang that is below `minMember`.
    /// There the size must not rise above the scheduled pods, and it must follow a scale-down.
    fn protect_running_pods(&self, size: &mut Size) {
        if !self.could_be_evicted() {
            return;
        }
        let largest_safe_size = self.stored_size().unwrap_or(0).max(self.counts.scheduled);
        let staying_pods = self.steady_pod_count().unwrap_or(self.counts.live);
        size.lower_to(
            largest_safe_size.min(staying_pods),
            SizeReason::AvoidsEviction,
        );
    }

    /// A gang that can never form keeps its size, because the user asked for all of it or nothing.
    /// It reserves only for the pods that can exist, so that it holds no more quota than it has to.
    fn check_that_gang_can_form(&self, size: &mut Size, notes: &mut Vec<EventNote>) {
        let Some(steady_count) = self.steady_pod_count() else {
            return;
        };
        let is_ordered = matches!(self.desired_pods(), DesiredPods::OrderedReady { .. });
        let created_at_once = if is_ordered { 1 } else { steady_count };
        let possible_pods = created_at_once.max(self.counts.live);
        if possible_pods >= size.min_member {
            return;
        }
        size.pods_to_reserve = possible_pods;
        let cause_and_fix = match self.desired_pods() {
            DesiredPods::OrderedReady { .. } if steady_count < size.min_member => {
                format!("spec.replicas allows {steady_count}, one at a time; raise it and set podManagementPolicy: Parallel")
            }
            DesiredPods::OrderedReady { .. } => {
                "each pod is created only when the one before is ready; set podManagementPolicy: Parallel".into()
            }
            DesiredPods::Replicas { .. } if self.snapshot.is_rolling_out => {
                format!("spec.replicas is {steady_count} during this rollout; scale up, or set capGangDuringRollout: true")
            }
            DesiredPods::Replicas { .. } => format!("spec.replicas allows only {steady_count}; raise it"),
            DesiredPods::DaemonSet { .. } => format!("the number of matching nodes allows only {steady_count}; raise it"),
            DesiredPods::Job { .. } => format!("the Job's parallelism and completions allow only {steady_count}; raise them"),
            _ => format!("the workload creates only {steady_count} before any is scheduled; add pods to its first stage"),
        };
        notes.push(EventReason::GangCannotForm.note(format!(
            "the gang needs {} pods, but {cause_and_fix}, or lower {}",
            size.min_member,
            keys::MIN_MEMBER
        )));
    }
}

/// Parses a `group-min-member` annotation. An invalid one counts as 1, as it does for Volcano's controller.
fn parse_min_member(text: &str, notes: &mut Vec<EventNote>) -> u32 {
    if let Ok(size @ 0..) = text.trim().parse::<i32>() {
        return size.unsigned_abs();
    }
    if !notes
        .iter()
        .any(|note| note.reason == EventReason::InvalidMinMember)
    {
        notes.push(EventReason::InvalidMinMember.note(format!(
            "{} is {}, so the gang's size is 1; set it to a whole number, such as \"4\"",
            keys::MIN_MEMBER,
            quoted(text)
        )));
    }
    1
}

fn sum_of_roles(roles: &[Role], pods_of: impl Fn(&Role) -> u32) -> u32 {
    roles
        .iter()
        .map(pods_of)
        .fold(0, u32::saturating_add)
        .min(Role::UNBOUNDED)
}
