//! Decides whether a `Partial` gang's scheduled pods are evicted, so that it waits again as a whole.
//!
//! An eviction ends running processes, so it needs five kinds of evidence. A gang that lacks any of them is spared.

use super::gang::Gang;
use super::roles::{RoleState, sum};
use super::size::Size;
use crate::record::{DesiredPods, PodClass, PodGroup, Reference};
use crate::{
    DesiredGroup, Eviction, GangState, GroupWrite, Progress, RoleProgress, SizeReason, SpareReason,
    keys, opts_out_of_eviction,
};
use std::collections::BTreeSet;
use std::time::Duration;

/// Each kind of evidence is either at hand, or missing for a reason.
pub(super) type Evidence = Result<(), SpareReason>;

pub(super) fn require(holds: bool, otherwise: SpareReason) -> Evidence {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Gang<'_> {
    /// `settled` is the gang's size and group, if a workload describes the gang and the stored group is up to date.
    pub fn eviction(
        &self,
        progress: &Progress,
        settled: Option<(&Size, &DesiredGroup)>,
    ) -> Eviction {
        let Some(timeout) = self.policy.partial_gang_timeout else {
            return Eviction::NotNeeded;
        };
        if progress.state() != GangState::Partial {
            return Eviction::NotNeeded;
        }
        if let Err(reason) = self.may_evict() {
            return Eviction::Spared(vec![reason]);
        }
        let evidence = [
            self.has_lost_pods(progress),
            self.lost_pods_fit_nowhere(progress),
            self.would_start_whole(progress, settled),
            self.workload_would_survive(),
            self.nobody_has_opted_out(),
        ];
        let missing: Vec<_> = evidence.into_iter().filter_map(Result::err).collect();
        if !missing.is_empty() {
            return Eviction::Spared(missing);
        }
        Eviction::Planned {
            delay: self.time_until_eviction(timeout),
            owners: self.nearest_owners(),
        }
    }

    /// Checks that evicting this gang is up to us at all.
    pub fn may_evict(&self) -> Evidence {
        let format = self.snapshot.format.info();
        require(!format.evicts_small_gangs, SpareReason::SchedulerEvicts)?;
        let may_write = self.policy.allows(GroupWrite::Update)
            && self.policy.allows(GroupWrite::Delete)
            && !self.snapshot.stored.is_some_and(PodGroup::is_paused);
        require(may_write, SpareReason::Paused)
    }

    /// The second evidence: the gang has enough pods, and cannot be whole without one that the scheduler has refused.
    fn lost_pods_fit_nowhere(&self, progress: &Progress) -> Evidence {
        let has_too_few = |role: &RoleProgress| role.live < role.minimum;
        require(
            self.counts.live >= progress.size && !progress.roles.iter().any(has_too_few),
            SpareReason::TooFewPods,
        )?;
        let needs_refused_pod = |role: &RoleProgress| {
            let mut states = self.roles.iter().flat_map(|roles| &roles.states);
            let state = states.find(|state| state.role.name == role.name);
            state.is_some_and(|state| count_not_refused(state.live_members()) < role.minimum)
        };
        require(
            count_not_refused(self.snapshot.live_members()) < progress.size
                || progress.roles.iter().any(needs_refused_pod),
            SpareReason::NotRefused,
        )
    }

    /// The third evidence: the group holds every new pod back until the whole gang fits.
    fn would_start_whole(
        &self,
        progress: &Progress,
        settled: Option<(&Size, &DesiredGroup)>,
    ) -> Evidence {
        let (size, group) = settled.ok_or(SpareReason::GroupNotSettled)?;
        let live = || self.snapshot.live_members().map(|(pod, _)| pod);

        let mut jobs = live().filter_map(|pod| self.job_of(pod)?.1);
        let has_finished_pods = self.has_successes()
            || size.has_reason(SizeReason::PodsFinished)
            || jobs.any(|job| job.has_successes);
        require(!has_finished_pods, SpareReason::Finishing)?;

        let comes_later = |state: &RoleState<'_>| !state.is_current() && state.counts.live > 0;
        let mut states = self.roles.iter().flat_map(|roles| &roles.states);
        let creates_pods_together =
            !matches!(self.desired_pods(), DesiredPods::OrderedReady { .. })
                && !states.any(comes_later)
                && progress.size <= size.needed;
        let has_all_pods = self.snapshot.pods_in_other_groups == 0
            && live().all(|pod| pod.desired_group == self.snapshot.name);
        require(
            creates_pods_together
                && has_all_pods
                && !group.may_start_in_part
                && self.stays_a_gang(),
            SpareReason::MayStartInPart,
        )
    }

    /// Some schedulers treat a group as a gang only until its first start, unless its annotations say otherwise.
    fn stays_a_gang(&self) -> bool {
        let stored = self.snapshot.stored;
        let mut needed = self.snapshot.format.info().gang_annotations.iter();
        needed.all(|&(key, value)| stored.and_then(|stored| stored.annotation(key)) == Some(value))
    }

    /// The fifth evidence, as far as the caches have it. The rest comes from reading the owners just before the eviction.
    fn nobody_has_opted_out(&self) -> Evidence {
        let of_members = self.snapshot.owners_of_members.values();
        let owners = of_members
            .filter_map(|owner| owner.info())
            .chain(self.owners.all.iter().copied())
            .chain(self.snapshot.deployment.info());
        let pods = self.snapshot.live_members();
        let has_opted_out = owners
            .map(|owner| &owner.metadata)
            .chain(pods.map(|(pod, _)| &pod.requests.metadata))
            .any(|metadata| opts_out_of_eviction(metadata.annotation(keys::KEEP_PARTIAL)));
        require(!has_opted_out, SpareReason::OptedOut)
    }

    fn nearest_owners(&self) -> BTreeSet<Reference> {
        let live = self.snapshot.live_members();
        let owners = live.flat_map(|(pod, _)| [pod.job(), pod.workload.as_ref()]);
        owners.flatten().cloned().collect()
    }

    fn time_until_eviction(&self, timeout: Duration) -> Duration {
        // A member that is shutting down will free its node. Only past its grace period is it stuck there.
        let members = self.snapshot.members.keys();
        let grace_seconds = members.map(|pod| pod.grace_seconds).max().unwrap_or(0);
        let wait = timeout + Duration::from_secs(grace_seconds.into());

        let history = &self.snapshot.history;
        let backoff = history.last_eviction.map_or(Duration::ZERO, |last| {
            last.delay(timeout).saturating_sub(last.age)
        });
        wait.saturating_sub(history.evidence_held_for).max(backoff)
    }
}

fn count_not_refused<'a>(live_pods: impl Iterator<Item = (&'a PodClass, u32)>) -> u32 {
    let not_refused = live_pods.filter(|(pod, _)| !pod.is_refused);
    sum(not_refused.map(|(_, count)| count))
}
