//! The record of a stored PodGroup.

use super::common::{Metadata, Reference};
use crate::{Resources, Text, Uid, keys};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodGroup {
    pub uid: Uid,
    pub is_terminating: bool,
    /// The scheduler has yet to check the group's reservation against its queue, for the first time or again.
    pub awaits_admission: bool,
    pub writer: Writer,
    pub owner: Option<Reference>,
    pub spec: Arc<GroupSpec>,
}

/// Who manages a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Ours,
    /// The scheduler's own job controller manages the group, although its name looks like one of ours.
    SchedulersJob,
    /// The group's name is not one of ours.
    Other {
        has_subgroups: bool,
    },
}

impl PodGroup {
    pub fn is_ours(&self) -> bool {
        self.writer == Writer::Ours
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.spec.metadata.annotation(key)
    }

    pub fn is_paused(&self) -> bool {
        self.annotation(keys::PAUSED) == Some("true")
    }
}

/// The parts of a PodGroup that we write: some fields of its `spec`, and some labels and annotations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct GroupSpec {
    pub min_member: u32,
    pub min_resources: Resources,
    pub queue: Option<Text>,
    pub fields: Fields,
    pub metadata: Metadata,
}

/// The fields that only some schedulers have.
pub type Fields = BTreeMap<FieldPath, FieldValue>;

/// A field of a PodGroup's `spec`, or of an object directly under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath {
    pub parent: Option<&'static str>,
    pub name: &'static str,
}

impl FieldPath {
    pub const fn top_level(name: &'static str) -> Self {
        Self { parent: None, name }
    }

    pub const fn nested(parent: &'static str, name: &'static str) -> Self {
        Self {
            parent: Some(parent),
            name,
        }
    }

    /// Every format keeps a gang's topology in an object of its own, and nothing else.
    pub fn is_of_topology(&self) -> bool {
        self.parent.is_some()
    }
}

impl GroupSpec {
    /// Returns whether the group records that we wrote this field.
    pub fn records_as_ours(&self, path: FieldPath) -> bool {
        self.metadata.lists(keys::OWNED_FIELDS, path.name)
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parent {
            Some(parent) => write!(f, "spec.{parent}.{}", self.name),
            None => write!(f, "spec.{}", self.name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(untagged)]
pub enum FieldValue {
    Text(Text),
    Number(i64),
    List(Vec<Self>),
    Map(BTreeMap<Text, Self>),
}

impl FieldValue {
    /// Returns the value of a key, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(entries) => entries.get(key),
            _ => None,
        }
    }
}
