//! The first evidence for an eviction: the gang has run whole, and has lost pods since.
//!
//! No object says that a gang has run whole, and a new leader has to know it too. So the group records it.

use crate::context::Context;
use crate::counts::{Members, sum};
use crate::describe::role_position;
use crate::gang::Gang;
use crate::keys;
use crate::name::short_hash;
use crate::progress::{GangState, Progress};
use crate::snapshot::Snapshot;
use crate::text::Text;
use crate::verdict::{Evidence, SpareReason, require};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// The minimums that a gang met. It is stored as in `size=5,templates=1a2b3c4d,role/head=1,role/gpu=4`.
///
/// Spare pods are left out, so that the record needs no write when they come and go.
#[derive(Default)]
struct WholeRun<'a> {
    size: u32,
    /// A digest of the pods' templates. It is empty if the pods name no revision.
    templates: &'a str,
    minimum_by_role: BTreeMap<&'a str, u32>,
}

impl<'a> WholeRun<'a> {
    fn of(progress: &'a Progress, templates: &'a str) -> Self {
        let needed_roles = progress.roles.iter().filter(|role| role.minimum > 0);
        Self {
            size: progress.size,
            templates,
            minimum_by_role: needed_roles
                .map(|role| (&*role.name, role.minimum))
                .collect(),
        }
    }

    /// Returns `None` for a record that this release cannot read in full, which is then no evidence.
    fn parse(text: &'a str) -> Option<Self> {
        let mut run = Self::default();
        for item in text.split(',') {
            match item.split_once('=')? {
                ("size", size) => run.size = size.parse().ok()?,
                ("templates", digest) => run.templates = digest,
                (key, minimum) => {
                    let role = key.strip_prefix("role/")?;
                    run.minimum_by_role.insert(role, minimum.parse().ok()?);
                }
            }
        }
        Some(run)
    }

    /// Returns whether the gang lacks a pod that it had then, and that it still needs.
    fn has_lost_pods(&self, now: &Progress) -> bool {
        let roles: BTreeMap<_, _> = now.roles.iter().map(|role| (&*role.name, role)).collect();
        let mut given_up = 0;
        for (name, &had) in &self.minimum_by_role {
            let role = roles.get(name);
            let still_needed = had.min(role.map_or(0, |role| role.minimum));
            if role.is_some_and(|role| role.scheduled < still_needed) {
                return true;
            }
            given_up = sum([given_up, had - still_needed]);
        }
        now.counts.scheduled < self.size.saturating_sub(given_up).min(now.size)
    }
}

impl fmt::Display for WholeRun<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "size={}", self.size)?;
        if !self.templates.is_empty() {
            write!(f, ",templates={}", self.templates)?;
        }
        let mut roles = self.minimum_by_role.iter();
        roles.try_for_each(|(role, minimum)| write!(f, ",role/{role}={minimum}"))
    }
}

pub(super) fn has_lost_pods(context: &Context<'_>, progress: &Progress) -> Evidence {
    let snapshot = context.snapshot;
    let record = stored_record(snapshot).filter(|_| !snapshot.history.was_evicted);
    let run = record
        .and_then(WholeRun::parse)
        .ok_or(SpareReason::NeverRanWhole)?;
    // A pod that a rollout has given up is not lost. In a rollout's last step, only the record shows that there was one.
    let has_all_pods = progress.counts.live >= progress.size;
    let has_other_templates =
        has_all_pods && run.templates != digest_of_templates(context, &Members::new());
    require(
        !has_other_templates && !is_rolling(snapshot),
        SpareReason::Rolling,
    )?;
    require(run.has_lost_pods(progress), SpareReason::NoPodLost)
}

pub(super) fn stored_record<'a>(snapshot: &Snapshot<'a>) -> Option<&'a str> {
    snapshot.stored?.annotation(keys::RAN_WHOLE)
}

/// One record justifies one eviction, and lasts for one start.
pub(super) fn desired_record(context: &Context<'_>, gang: &Gang<'_>) -> Option<Text> {
    let snapshot = context.snapshot;
    if context.policy.partial_gang_timeout.is_none() || snapshot.history.was_evicted {
        return None;
    }
    match gang.progress().state() {
        GangState::Running => record_if_whole(context, gang, &Members::new()),
        // Pods that the workload has given up are not lost, even if it wants them back later.
        GangState::Partial if gang.size.possible_pods.is_none() => {
            // A busy controller may first get to a gang after it has both started and lost a pod.
            let before_losses = snapshot
                .recent_losses
                .and_then(|lost| record_if_whole(context, gang, lost));
            before_losses.or(stored_record(snapshot).map(Text::from))
        }
        _ => None,
    }
}

/// Returns the gang's record, if it was whole when it still had the `lost` pods.
fn record_if_whole(context: &Context<'_>, gang: &Gang<'_>, lost: &Members) -> Option<Text> {
    let mut progress = gang.progress();
    let roles: Vec<_> = gang.roles.iter().map(|role| &*role.role).collect();
    for (pod, &count) in lost {
        progress.counts.add(pod.phase, pod.is_scheduled, count);
        let name = role_position(pod, &roles).map(|position| &roles[position].name);
        if let Some(role) = progress
            .roles
            .iter_mut()
            .find(|role| Some(&role.name) == name)
        {
            role.scheduled += count;
        }
    }
    let templates = digest_of_templates(context, lost);
    let is_whole_gang = progress.state() == GangState::Running && progress.size > 1;
    is_whole_gang.then(|| WholeRun::of(&progress, &templates).to_string().into())
}

/// A StatefulSet's or DaemonSet's pods name their revision. A Deployment has another ReplicaSet for each.
fn digest_of_templates(context: &Context<'_>, lost: &Members) -> String {
    let mut templates = BTreeSet::new();
    let live = context.snapshot.live_members().map(|(pod, _)| pod);
    for pod in live.chain(lost.keys().map(|pod| &**pod)) {
        templates.extend(pod.revision.as_deref());
        let owner = pod.workload.as_ref().filter(|_| context.is_named());
        templates.extend(owner.map(|owner| &*owner.name));
    }
    if templates.is_empty() {
        return String::new();
    }
    short_hash(&Vec::from_iter(templates).join(","))
}

/// Returns whether a workload has pods of two templates in the gang, or would give a new pod another template.
fn is_rolling(snapshot: &Snapshot<'_>) -> bool {
    let mut template_by_source = BTreeMap::new();
    let differs = snapshot.live_members().any(|(pod, _)| {
        let workload = snapshot.owner(pod.workload.as_ref());
        let source = (
            workload.deployment().or(pod.workload.as_ref()),
            pod.role(),
            pod.replica(),
            pod.is_leader,
        );
        let template = (&pod.workload, &pod.revision, pod.stated_size());
        let newest = workload
            .info()
            .and_then(|info| info.newest_revision.as_ref());
        *template_by_source.entry(source).or_insert(template) != template
            || newest.is_some_and(|newest| pod.revision.as_ref() != Some(newest))
    });
    differs || snapshot.is_rolling_out()
}
