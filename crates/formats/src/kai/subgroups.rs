//! Reads and writes the `subGroups` of a KAI group.

use crate::json;
use podgroup_plan::Text;
use podgroup_plan::record::{FieldPath, FieldValue, Fields};
use std::collections::BTreeMap;

pub const SUBGROUPS_FIELD: FieldPath = FieldPath::top_level("subGroups");
pub const SUBGROUP_LABEL: &str = "kai.scheduler/subgroup-name";

/// The leaf of the pods that have none of the rule's roles. No role's name has two hyphens in a row.
pub const NO_ROLE: &str = "no--role";

/// One item of `subGroups`.
#[derive(Clone, Default, PartialEq)]
pub struct SubGroup {
    /// Only a leaf has a minimum.
    pub minimum: Option<u32>,
    pub parent: Option<FieldValue>,
    pub topology: Option<FieldValue>,
}

impl SubGroup {
    pub fn leaf(minimum: u32, topology: &Fields) -> Self {
        Self {
            minimum: Some(minimum),
            parent: None,
            topology: json::topology_object(topology),
        }
    }

    pub fn is_child_of(&self, name: &str) -> bool {
        matches!(&self.parent, Some(FieldValue::Text(parent)) if **parent == *name)
    }
}

/// The sub-groups by name.
pub type SubGroups = BTreeMap<Text, SubGroup>;

pub fn read_subgroups(fields: &Fields) -> SubGroups {
    let Some(FieldValue::List(items)) = fields.get(&SUBGROUPS_FIELD) else {
        return SubGroups::new();
    };
    let read = |item: &FieldValue| {
        let FieldValue::Text(name) = item.get("name")? else {
            return None;
        };
        let subgroup = SubGroup {
            minimum: match item.get("minMember") {
                Some(FieldValue::Number(minimum)) => u32::try_from(*minimum).ok(),
                _ => None,
            },
            parent: item.get("parent").cloned(),
            topology: item.get("topologyConstraint").cloned(),
        };
        Some((name.clone(), subgroup))
    };
    items.iter().filter_map(read).collect()
}

pub fn write_subgroups(subgroups: &SubGroups) -> FieldValue {
    let write = |(name, subgroup): (&Text, &SubGroup)| {
        let entries = [
            ("name", Some(FieldValue::Text(name.clone()))),
            (
                "minMember",
                subgroup
                    .minimum
                    .map(|minimum| FieldValue::Number(minimum.into())),
            ),
            ("parent", subgroup.parent.clone()),
            ("topologyConstraint", subgroup.topology.clone()),
        ];
        let present = entries
            .into_iter()
            .filter_map(|(key, value)| Some((key.into(), value?)));
        FieldValue::Map(present.collect())
    };
    FieldValue::List(subgroups.iter().map(write).collect())
}
