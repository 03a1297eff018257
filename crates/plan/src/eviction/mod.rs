//! Decides whether a `Partial` gang's scheduled pods are evicted, so that it waits again as a whole.
//!
//! An eviction ends running processes, so it needs five kinds of evidence. A gang that lacks any of them is spared.

mod ran_whole;
mod survival;

use crate::context::Context;
use crate::counts::sum;
use crate::gang::{Gang, GangKind, GangRole};
use crate::keys;
use crate::policy::GroupWrite;
use crate::progress::{GangState, Progress, RoleProgress};
use crate::record::{DesiredPods, GroupSpec, PodClass, PodGroup, Reference};
use crate::snapshot::Snapshot;
use crate::step::DesiredGroup;
use crate::verdict::{Eviction, Evidence, SpareReason, opts_out_of_eviction, require};
use std::collections::BTreeSet;
use std::time::Duration;

/// `gang` is `None` if it could not be described. `settled_group` is its group, if the stored one is up to date.
pub(crate) fn judge(
    context: &Context<'_>,
    gang: Option<&Gang<'_>>,
    progress: &Progress,
    settled_group: Option<&DesiredGroup>,
) -> Eviction {
    let snapshot = context.snapshot;
    let Some(timeout) = context.policy.partial_gang_timeout else {
        return Eviction::NotNeeded;
    };
    if progress.state() != GangState::Partial {
        return Eviction::NotNeeded;
    }
    let gang = gang.filter(|gang| gang.kind != GangKind::Outdated);
    let gang = match may_evict(context).and(gang.ok_or(SpareReason::GroupNotSettled)) {
        Ok(gang) => gang,
        Err(reason) => return Eviction::Spared(vec![reason]),
    };
    let evidence = [
        ran_whole::has_lost_pods(context, progress),
        lost_pods_fit_nowhere(snapshot, gang, progress),
        would_start_whole(snapshot, gang, progress, settled_group),
        survival::workload_would_survive(snapshot),
        nobody_has_opted_out(context),
    ];
    let missing: Vec<_> = evidence.into_iter().filter_map(Result::err).collect();
    if !missing.is_empty() {
        return Eviction::Spared(missing);
    }
    Eviction::Planned {
        delay: time_until_eviction(snapshot, timeout),
        owners: nearest_owners(snapshot),
    }
}

/// Gives the group the record of its gang's last whole run, which a later eviction needs.
pub(crate) fn record_whole_run(context: &Context<'_>, gang: &Gang<'_>, spec: &mut GroupSpec) {
    let record = match may_evict(context) {
        Ok(()) => ran_whole::desired_record(context, gang),
        Err(_) => ran_whole::stored_record(context.snapshot).map(Into::into),
    };
    spec.metadata
        .annotations
        .extend(record.map(|record| (keys::RAN_WHOLE.into(), record)));
}

/// Checks that evicting this gang is up to us at all.
fn may_evict(
    Context {
        snapshot, policy, ..
    }: &Context<'_>,
) -> Evidence {
    require(
        !snapshot.format.evicts_broken_gangs(),
        SpareReason::SchedulerEvicts,
    )?;
    let may_write = policy.allows(GroupWrite::Update)
        && policy.allows(GroupWrite::Delete)
        && !snapshot.stored.is_some_and(PodGroup::is_paused);
    require(may_write, SpareReason::Paused)
}

/// The second evidence: the gang has enough pods, and cannot be whole without one that the scheduler has refused.
fn lost_pods_fit_nowhere(
    snapshot: &Snapshot<'_>,
    gang: &Gang<'_>,
    progress: &Progress,
) -> Evidence {
    let has_too_few = |role: &RoleProgress| role.live < role.minimum;
    require(
        gang.counts.live >= progress.size && !progress.roles.iter().any(has_too_few),
        SpareReason::TooFewPods,
    )?;
    let refused_in = |role: &GangRole<'_>| role.counts.live - count_not_refused(role);
    let of_any_role = snapshot.live_members().filter(|(pod, _)| pod.is_refused);
    let refused =
        sum(gang.roles.iter().map(refused_in)).max(sum(of_any_role.map(|(_, count)| count)));
    let mut roles = gang.active_roles().zip(&progress.roles);
    require(
        gang.counts.live.saturating_sub(refused) < progress.size
            || roles.any(|(role, progress)| count_not_refused(role) < progress.minimum),
        SpareReason::NotRefused,
    )
}

/// A pod that would fit by itself is refused all the same if another pod of its replica is.
fn count_not_refused(role: &GangRole<'_>) -> u32 {
    let refused = role
        .live_members()
        .filter(|(pod, _)| pod.is_refused && !role.role.is_divisible);
    let refused_replicas: BTreeSet<_> = refused.filter_map(|(pod, _)| pod.replica()).collect();
    let waits_with_replica = |pod: &PodClass| {
        !pod.is_scheduled
            && pod
                .replica()
                .is_some_and(|name| refused_replicas.contains(name))
    };
    let not_refused = role
        .live_members()
        .filter(|(pod, _)| !pod.is_refused && !waits_with_replica(pod));
    sum(not_refused.map(|(_, count)| count))
}

/// The third evidence: the group holds every new pod back until the whole gang fits.
fn would_start_whole(
    snapshot: &Snapshot<'_>,
    gang: &Gang<'_>,
    progress: &Progress,
    settled_group: Option<&DesiredGroup>,
) -> Evidence {
    let group = settled_group.ok_or(SpareReason::GroupNotSettled)?;
    require(
        !gang.has_successes() && !gang.size.has_shrunk,
        SpareReason::Finishing,
    )?;

    let is_ordered = |(pod, _): (&PodClass, u32)| {
        let owner = snapshot.owner(pod.workload.as_ref()).info();
        owner.is_some_and(|owner| {
            matches!(owner.desired_pods, DesiredPods::OrderedReady { count: 2.. })
        })
    };
    let comes_later = |role: &GangRole<'_>| !role.is_current() && role.counts.live > 0;
    let creates_pods_together = !snapshot.live_members().any(is_ordered)
        && !gang.roles.iter().any(comes_later)
        && progress.size <= gang.size.needed;
    let has_all_pods = snapshot.pods_in_other_groups == 0
        && snapshot
            .live_members()
            .all(|(pod, _)| snapshot.is_home_of(pod));
    require(
        creates_pods_together && has_all_pods && !group.may_start_in_part,
        SpareReason::MayStartInPart,
    )
}

/// The fifth evidence, as far as the caches have it. The rest comes from reading the owners just before the eviction.
fn nobody_has_opted_out(context: &Context<'_>) -> Evidence {
    let of_members = context.snapshot.owners_of_members.values();
    let owners = of_members
        .filter_map(|owner| owner.info())
        .chain(context.owners.iter().copied());
    let pods = context.snapshot.live_members();
    let has_opted_out = owners
        .map(|owner| &owner.metadata)
        .chain(pods.map(|(pod, _)| &pod.requests.metadata))
        .any(|metadata| opts_out_of_eviction(metadata.annotation(keys::KEEP_PARTIAL)));
    require(!has_opted_out, SpareReason::OptedOut)
}

fn nearest_owners(snapshot: &Snapshot<'_>) -> BTreeSet<Reference> {
    let owners = snapshot
        .live_members()
        .flat_map(|(pod, _)| [pod.job(), pod.workload.as_ref()]);
    owners.flatten().cloned().collect()
}

fn time_until_eviction(snapshot: &Snapshot<'_>, timeout: Duration) -> Duration {
    // A member that is shutting down will free its node. Only past its grace period is it stuck there.
    let members = snapshot.members.keys();
    let grace_seconds = members.map(|pod| pod.grace_seconds).max().unwrap_or(0);
    let wait = timeout + Duration::from_secs(grace_seconds.into());

    let history = &snapshot.history;
    let backoff = history.last_eviction.map_or(Duration::ZERO, |last| {
        last.delay(timeout).saturating_sub(last.age)
    });
    wait.saturating_sub(history.evidence_held_for).max(backoff)
}
