//! The settings in effect, after the flags and the file have been combined.

use crate::{Rule, Schema, WorkloadKind};
use podgroup_formats::Format;
use podgroup_plan::record::Reference;
use podgroup_plan::{Policy, QueueSource, Text};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub policy: Policy,
    /// The namespaces that `--namespace` lists. An empty set means all of them.
    pub namespaces: BTreeSet<Text>,
    pub exclude_namespaces: BTreeSet<Text>,
    /// The `podGroupFormats` setting, by scheduler name.
    pub formats: BTreeMap<Text, &'static dyn Format>,
    /// The `setSchedulerName` setting: the scheduler for each namespace's pods that name none.
    pub schedulers_to_set: BTreeMap<Text, Text>,
    /// The names of the built-in rule sets that are on.
    pub workloads: Vec<Text>,
    /// The user's rules, and then the built-in ones. The first rule that covers a pod applies.
    pub rules: Vec<Arc<Rule>>,
    /// The kinds of workload that are watched.
    pub kinds: Vec<Arc<WorkloadKind>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            namespaces: BTreeSet::new(),
            exclude_namespaces: BTreeSet::new(),
            formats: BTreeMap::new(),
            schedulers_to_set: BTreeMap::new(),
            workloads: Vec::new(),
            rules: Vec::new(),
            kinds: WorkloadKind::all(&[]),
        }
    }
}

impl Settings {
    /// Returns the format of a scheduler's groups, or `None` if the scheduler is not served.
    pub fn format_of(&self, scheduler: &str) -> Option<&'static dyn Format> {
        if !self.policy.serves(scheduler) {
            return None;
        }
        let configured = self.formats.get(scheduler).copied();
        Some(configured.unwrap_or_else(|| podgroup_formats::default_for(scheduler)))
    }

    pub fn served_formats(&self) -> BTreeSet<&'static dyn Format> {
        self.policy
            .scheduler_names
            .iter()
            .filter_map(|name| self.format_of(name))
            .collect()
    }

    pub fn serves_namespace(&self, namespace: &str) -> bool {
        let is_listed = self.namespaces.is_empty() || self.namespaces.contains(namespace);
        is_listed && !self.exclude_namespaces.contains(namespace)
    }

    pub fn watches_namespaces(&self) -> bool {
        self.policy.queue_from.contains(&QueueSource::Namespace)
    }

    /// Returns the watched kind that a reference points to.
    /// The same API version is preferred, but any version of the API group serves the same objects.
    pub fn kind_of(&self, reference: &Reference) -> Option<&Arc<WorkloadKind>> {
        let mut candidates = self
            .kinds
            .iter()
            .filter(|kind| kind.matches(&reference.api_version, &reference.kind));
        let same_version = candidates
            .clone()
            .find(|kind| kind.api_version == reference.api_version);
        same_version.or_else(|| candidates.next())
    }

    /// Returns the watched kind under which the API server would serve an object that is written with this version.
    pub fn kind_of_manifest(&self, api_version: &str, kind: &str) -> Option<&Arc<WorkloadKind>> {
        let mut candidates =
            (self.kinds.iter()).filter(|watched| watched.matches(api_version, kind));
        let same_version = candidates
            .clone()
            .find(|watched| *watched.api_version == *api_version);
        // A CRD serves the same objects under each of its versions. But each version of MPIJob has a CRD of its own.
        same_version.or_else(|| {
            candidates.find(|watched| watched.schema == Schema::Custom && kind != "MPIJob")
        })
    }

    /// Returns whether both settings watch the same objects and keep the same parts of them.
    /// If so, the caches stay valid when one replaces the other.
    pub fn gives_same_records_as(&self, other: &Self) -> bool {
        self.policy.scheduler_names == other.policy.scheduler_names
            && self.policy.copy_label_prefixes == other.policy.copy_label_prefixes
            && self.policy.copy_annotation_prefixes == other.policy.copy_annotation_prefixes
            && self.policy.queue_label_key == other.policy.queue_label_key
            && self.watches_namespaces() == other.watches_namespaces()
            && self.namespaces == other.namespaces
            && self.exclude_namespaces == other.exclude_namespaces
            && self.formats == other.formats
            && self.schedulers_to_set == other.schedulers_to_set
            && self.rules == other.rules
    }
}
