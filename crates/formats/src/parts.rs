//! What a stored group asks for each part of its gang, whoever wrote it. Only the commands read this.

use crate::{Labels, Selector};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt;

/// Parents can form a cycle, so they are followed only this far.
const DEEPEST_NESTING: usize = 8;

/// The whole gang, or one of its sub-groups.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// The name is empty for the whole gang.
    pub name: String,
    pub members: PartMembers,
    /// How many pods one instance of the part needs. The whole gang's size is not repeated here.
    pub size: u32,
    /// How many whole instances the gang needs.
    pub min_instances: u32,
    /// The pods of each instance have to be in one domain of this level.
    pub required_level: Option<Level>,
    pub preferred_level: Option<Level>,
}

#[derive(Clone, Debug, Default)]
pub enum PartMembers {
    #[default]
    All,
    /// The selected pods form one instance for each combination of these labels' values.
    Selected {
        selector: Selector,
        split_by: Vec<String>,
    },
    /// The pods name the part, or one below it, in their scheduler's sub-group label.
    Named { parent: Option<String> },
}

/// A level of a cluster's topology, such as its racks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Tier(i64),
    TierName(String),
    OfTopology { topology: String, level: String },
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tier(tier) => write!(f, "HyperNode of tier {tier}"),
            Self::TierName(name) => f.write_str(name),
            Self::OfTopology { level, .. } => f.write_str(level),
        }
    }
}

/// One instance of a part, such as one replica.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instance {
    /// The part's position in [`Parts::all`].
    pub part: usize,
    /// The label values that tell the instance from the part's others.
    pub key: String,
}

#[derive(Clone, Debug, Default)]
pub struct Parts {
    all: Vec<Part>,
    positions_of_named: BTreeMap<String, usize>,
    positions_of_unnamed: Vec<usize>,
}

impl Parts {
    /// The whole gang is left out unless it has a topology.
    pub(crate) fn new(parts: impl IntoIterator<Item = Part>) -> Self {
        let mut indexed = Self::default();
        for part in parts {
            let has_topology = part.required_level.is_some() || part.preferred_level.is_some();
            let position = indexed.all.len();
            match part.members {
                PartMembers::All if !has_topology => continue,
                PartMembers::Named { .. } => {
                    indexed
                        .positions_of_named
                        .insert(part.name.clone(), position);
                }
                _ => indexed.positions_of_unnamed.push(position),
            }
            indexed.all.push(part);
        }
        indexed
    }

    pub fn all(&self) -> &[Part] {
        &self.all
    }

    /// Returns the instances that a pod is in. `subgroup` is the value of its sub-group label.
    pub fn instances_of(&self, labels: Labels<'_>, subgroup: Option<&str>) -> Vec<Instance> {
        let mut instances = Vec::new();
        for &part in &self.positions_of_unnamed {
            let key = match &self.all[part].members {
                PartMembers::Selected { selector, .. } if !selector.matches(labels) => continue,
                PartMembers::Selected { split_by, .. } => {
                    let values: Option<Vec<_>> = split_by.iter().map(|key| labels(key)).collect();
                    values.map(|values| values.join("/"))
                }
                _ => Some(String::new()),
            };
            instances.extend(key.map(|key| Instance { part, key }));
        }
        let position_of = |name: &str| self.positions_of_named.get(name).copied();
        let ancestors = std::iter::successors(subgroup.and_then(position_of), |&part| match &self
            .all[part]
            .members
        {
            PartMembers::Named { parent } => position_of(parent.as_ref()?),
            _ => None,
        });
        instances.extend(ancestors.take(DEEPEST_NESTING).map(|part| Instance {
            part,
            key: String::new(),
        }));
        instances
    }
}

/// A node, as a topology sees it.
pub struct LabelledNode<'a> {
    pub name: &'a str,
    pub labels: &'a BTreeMap<String, String>,
}

/// The name of each node's domain at one level, by the node's name. A node that is in no domain has no entry.
pub type Domains = BTreeMap<String, String>;

/// Returns the items of a JSON list. Anything else has none.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(Into::into)
}

pub(crate) fn count(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok()
}
