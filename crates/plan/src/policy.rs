//! The settings that a plan reads. `docs/reference/configuration.md` explains each under its key.

use crate::Text;
use crate::record::{FieldPath, FieldValue};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub scheduler_names: Vec<Text>,
    pub inherit_owner_annotations: bool,
    pub idle_group_ttl: Duration,
    pub partial_gang_timeout: Option<Duration>,
    pub cap_gang_during_rollout: bool,
    pub queue_from: Vec<QueueSource>,
    pub default_queue: Option<Text>,
    /// `None` means the scheduler's own label.
    pub queue_label_key: Option<Text>,
    pub group_writes: Vec<GroupWrite>,
    pub disabled_group_fields: Vec<FieldPath>,
    pub copy_label_prefixes: Vec<Text>,
    pub copy_annotation_prefixes: Vec<Text>,
    /// The terms of each level, by the level's name and then by the format's.
    pub topology_levels: BTreeMap<Text, BTreeMap<Text, LevelTerms>>,
}

/// What one scheduler calls a topology level. Only its format knows the keys.
pub type LevelTerms = BTreeMap<Text, FieldValue>;

impl Default for Policy {
    fn default() -> Self {
        Self {
            scheduler_names: vec!["volcano".into()],
            inherit_owner_annotations: true,
            idle_group_ttl: Duration::from_secs(60),
            partial_gang_timeout: None,
            cap_gang_during_rollout: true,
            queue_from: vec![QueueSource::Pod, QueueSource::Operator],
            default_queue: None,
            queue_label_key: None,
            group_writes: vec![GroupWrite::Create, GroupWrite::Update, GroupWrite::Delete],
            disabled_group_fields: Vec::new(),
            copy_label_prefixes: Vec::new(),
            copy_annotation_prefixes: Vec::new(),
            topology_levels: BTreeMap::new(),
        }
    }
}

impl Policy {
    pub fn serves(&self, scheduler: &str) -> bool {
        self.scheduler_names.iter().any(|name| **name == *scheduler)
    }

    pub fn allows(&self, write: GroupWrite) -> bool {
        self.group_writes.contains(&write)
    }

    /// Returns whether `queueFrom` lists a place that a workload's author can write.
    pub fn lets_workloads_choose_queue(&self) -> bool {
        let mut sources = self.queue_from.iter();
        sources.any(|source| *source != QueueSource::Namespace)
    }

    pub fn copies_label(&self, key: &str) -> bool {
        is_copied(key, &self.copy_label_prefixes)
    }

    pub fn copies_annotation(&self, key: &str) -> bool {
        is_copied(key, &self.copy_annotation_prefixes)
    }
}

fn is_copied(key: &str, prefixes: &[Text]) -> bool {
    prefixes.iter().any(|prefix| key.starts_with(&**prefix))
        && !key.starts_with(crate::keys::OWN_PREFIX)
        && key != "kubectl.kubernetes.io/last-applied-configuration"
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QueueSource {
    Pod,
    /// An owner's annotation, or its operator's own field.
    Owner,
    /// Only the operator's own field, which the workload's rule reads.
    Operator,
    Namespace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GroupWrite {
    Create,
    Update,
    Delete,
}

impl std::fmt::Display for GroupWrite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        })
    }
}
