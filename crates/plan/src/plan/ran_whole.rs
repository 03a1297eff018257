//! The first evidence for an eviction: the gang has run whole, and has lost pods since.
//!
//! No object says that a gang has run whole, and a new leader has to know it too. So the group records it.

use super::eviction::{Evidence, require};
use super::gang::Gang;
use super::roles::{role_position, sum};
use super::size::Size;
use crate::record::{GroupSpec, GroupedBy};
use crate::{GangState, Members, Progress, SpareReason, Text, keys, short_hash};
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

impl Gang<'_> {
    pub fn has_lost_pods(&self, progress: &Progress) -> Evidence {
        let record = self
            .stored_record()
            .filter(|_| !self.snapshot.history.was_evicted);
        let run = record
            .and_then(WholeRun::parse)
            .ok_or(SpareReason::NeverRanWhole)?;
        // A pod that a rollout has given up is not lost. In a rollout's last step, only the record shows that there was one.
        let has_all_pods = self.counts.live >= progress.size;
        let has_other_templates =
            has_all_pods && run.templates != self.digest_of_templates(&Members::new());
        require(
            !has_other_templates && !self.is_rolling(),
            SpareReason::Rolling,
        )?;
        require(run.has_lost_pods(progress), SpareReason::NoPodLost)
    }

    /// Gives the group the record that it should have. One record justifies one eviction, and lasts for one start.
    pub fn record_whole_run(&self, size: &Size, spec: &mut GroupSpec) {
        let stored = self.stored_record().map(Text::from);
        let record = if self.may_evict().is_err() {
            stored
        } else if self.policy.partial_gang_timeout.is_none() || self.snapshot.history.was_evicted {
            None
        } else {
            let progress = self.progress(size);
            match progress.state() {
                GangState::Running => self.record_if_whole(progress, &Members::new()),
                // Pods that the workload has given up are not lost, even if it wants them back later.
                GangState::Partial if size.possible_pods.is_none() => {
                    // A busy controller may first get to a gang after it has both started and lost a pod.
                    let losses = self.snapshot.recent_losses;
                    losses
                        .and_then(|lost| self.record_if_whole(progress, lost))
                        .or(stored)
                }
                _ => None,
            }
        };
        if let Some(record) = record {
            spec.metadata
                .annotations
                .insert(keys::RAN_WHOLE.into(), record);
        }
    }

    /// Returns the gang's record, if it was whole when it still had the `lost` pods.
    fn record_if_whole(&self, mut progress: Progress, lost: &Members) -> Option<Text> {
        for (pod, &count) in lost {
            progress.counts.add(pod.phase, pod.is_scheduled, count);
            let roles = self
                .roles
                .as_ref()
                .map_or(&[][..], |roles| &roles.set.roles);
            let name = role_position(pod, roles).map(|position| &roles[position].name);
            if let Some(role) = progress
                .roles
                .iter_mut()
                .find(|role| Some(&role.name) == name)
            {
                role.scheduled += count;
            }
        }
        let templates = self.digest_of_templates(lost);
        let is_whole_gang = progress.state() == GangState::Running && progress.size > 1;
        is_whole_gang.then(|| WholeRun::of(&progress, &templates).to_string().into())
    }

    fn stored_record(&self) -> Option<&str> {
        self.snapshot.stored?.annotation(keys::RAN_WHOLE)
    }

    /// A StatefulSet's or DaemonSet's pods name their revision. A Deployment has another ReplicaSet for each.
    fn digest_of_templates(&self, lost: &Members) -> String {
        let mut templates = BTreeSet::new();
        let live = self.snapshot.live_members().map(|(pod, _)| pod);
        for pod in live.chain(lost.keys().map(|pod| &**pod)) {
            templates.extend(pod.revision.as_deref());
            let owner = pod.workload.as_ref().filter(|_| self.is_named());
            templates.extend(owner.map(|owner| &*owner.name));
        }
        if templates.is_empty() {
            return String::new();
        }
        short_hash(&Vec::from_iter(templates).join(","))
    }

    /// Returns whether a workload has pods of two templates in the gang, or would give a new pod another template.
    fn is_rolling(&self) -> bool {
        let mut template_by_source = BTreeMap::new();
        let differs = self.snapshot.live_members().any(|(pod, _)| {
            let workload = self.workload_of(pod);
            let role = match &pod.grouped_by {
                GroupedBy::Rule { role, .. } => role.as_deref(),
                _ => None,
            };
            let source = (
                workload.deployment().or(pod.workload.as_ref()),
                role,
                pod.replica(),
            );
            let template = (&pod.workload, &pod.revision);
            let newest = workload
                .info()
                .and_then(|info| info.newest_revision.as_ref());
            *template_by_source.entry(source).or_insert(template) != template
                || newest.is_some_and(|newest| pod.revision.as_ref() != Some(newest))
        });
        differs || self.snapshot.is_rolling_out()
    }
}
