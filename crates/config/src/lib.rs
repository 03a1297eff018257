//! The settings: read from YAML, checked, and laid over the flags' values.

mod expression;
mod file;
mod kind;
mod rule;
mod values;
pub mod yaml;

pub use file::ConfigFile;
pub use kind::{Kind, Reader};
pub use rule::{Evaluation, PodSelector, Rule};
pub use values::{Name, Span};

use podgroup_rules::record::Reference;
use podgroup_rules::{Format, Policy, QueueSource, Text};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The settings in effect.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub policy: Policy,
    /// From `--namespace`. Empty means all.
    pub namespaces: BTreeSet<Text>,
    pub exclude_namespaces: BTreeSet<Text>,
    pub formats: BTreeMap<Text, &'static dyn Format>,
    /// The built-in rule sets that are on.
    pub workloads: Vec<Text>,
    /// The user's rules, then the built-in ones. The first that covers a pod applies.
    pub rules: Vec<Arc<Rule>>,
    /// The kinds of workload that are watched.
    pub kinds: Vec<Arc<Kind>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            namespaces: BTreeSet::new(),
            exclude_namespaces: BTreeSet::new(),
            formats: BTreeMap::new(),
            workloads: Vec::new(),
            rules: Vec::new(),
            kinds: Kind::built_in().collect(),
        }
    }
}

impl Settings {
    /// These settings, with every key that the file has replaced.
    pub fn with_file(&self, file: &[u8]) -> Result<Self, yaml::Invalid> {
        ConfigFile::parse(file)?.apply_to(self.clone())
    }

    /// `None` for a scheduler that is not served.
    pub fn format_of(&self, scheduler: &str) -> Option<&'static dyn Format> {
        let format = || {
            self.formats
                .get(scheduler)
                .copied()
                .unwrap_or_else(|| podgroup_formats::usual_for(scheduler))
        };
        self.policy.serves(scheduler).then(format)
    }

    pub fn served_formats(&self) -> BTreeSet<&'static dyn Format> {
        self.policy
            .scheduler_names
            .iter()
            .filter_map(|name| self.format_of(name))
            .collect()
    }

    pub fn covers(&self, namespace: &str) -> bool {
        (self.namespaces.is_empty() || self.namespaces.contains(namespace))
            && !self.exclude_namespaces.contains(namespace)
    }

    pub fn reads_namespaces(&self) -> bool {
        self.policy.queue_from.contains(&QueueSource::Namespace)
    }

    /// The watched kind that a reference points to. Another version of the same API group will do.
    pub fn kind_of(&self, reference: &Reference) -> Option<&Arc<Kind>> {
        let mut kinds = self
            .kinds
            .iter()
            .filter(|kind| kind.matches(&reference.api_version, &reference.kind));
        kinds
            .clone()
            .find(|kind| kind.api_version == reference.api_version)
            .or_else(|| kinds.next())
    }

    /// Whether records made under `other` are right under these settings too.
    pub fn reads_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.policy, &other.policy);
        ours.scheduler_names == theirs.scheduler_names
            && ours.copy_label_prefixes == theirs.copy_label_prefixes
            && ours.copy_annotation_prefixes == theirs.copy_annotation_prefixes
            && self.reads_namespaces() == other.reads_namespaces()
            && (&self.namespaces, &self.exclude_namespaces)
                == (&other.namespaces, &other.exclude_namespaces)
            && (&self.formats, &self.rules) == (&other.formats, &other.rules)
    }
}
