//! Reads and writes the `subGroups` of a KAI group, and matches pods with them.

use crate::{json, subgroup_name};
use podgroup_plan::record::{FieldPath, FieldValue, Fields, PodClass, Role};
use podgroup_plan::{Draft, EventNote, EventReason, MemberCounts, Text};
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
    /// How many of its children a parent needs. Without this, it needs all of them.
    pub min_children: Option<u32>,
    pub parent: Option<Text>,
    pub topology: Option<FieldValue>,
}

impl SubGroup {
    pub fn leaf(minimum: u32, topology: &Fields) -> Self {
        Self {
            minimum: Some(minimum),
            ..Self::parent(topology)
        }
    }

    pub fn parent(topology: &Fields) -> Self {
        Self {
            topology: json::topology_object(topology),
            ..Self::default()
        }
    }

    pub fn is_child_of(&self, name: &str) -> bool {
        self.parent.as_deref() == Some(name)
    }
}

/// The sub-groups by name.
pub type SubGroups = BTreeMap<Text, SubGroup>;

pub fn read_subgroups(fields: &Fields) -> SubGroups {
    let Some(FieldValue::List(items)) = fields.get(&SUBGROUPS_FIELD) else {
        return SubGroups::new();
    };
    let read = |item: &FieldValue| {
        let text = |key| match item.get(key) {
            Some(FieldValue::Text(text)) => Some(text.clone()),
            _ => None,
        };
        let number = |key| match item.get(key) {
            Some(FieldValue::Number(number)) => u32::try_from(*number).ok(),
            _ => None,
        };
        let subgroup = SubGroup {
            minimum: number("minMember"),
            min_children: number("minSubGroup"),
            parent: text("parent"),
            topology: item.get("topologyConstraint").cloned(),
        };
        Some((text("name")?, subgroup))
    };
    items.iter().filter_map(read).collect()
}

pub fn write_subgroups(subgroups: &SubGroups) -> FieldValue {
    let write = |(name, subgroup): (&Text, &SubGroup)| {
        let number = |count: Option<u32>| count.map(|count| FieldValue::Number(count.into()));
        let entries = [
            ("name", Some(FieldValue::Text(name.clone()))),
            ("minMember", number(subgroup.minimum)),
            ("minSubGroup", number(subgroup.min_children)),
            ("parent", subgroup.parent.clone().map(FieldValue::Text)),
            ("topologyConstraint", subgroup.topology.clone()),
        ];
        let present = entries
            .into_iter()
            .filter_map(|(key, value)| Some((key.into(), value?)));
        FieldValue::Map(present.collect())
    };
    FieldValue::List(subgroups.iter().map(write).collect())
}

/// Warns of sub-groups that leave no room for the rest of the group in one request to etcd, which takes 1.5 MiB by default.
pub fn note_on_size(fields: &Fields) -> Option<EventNote> {
    const MAX_BYTES: usize = 1500 * 1024;
    /// Fewer cannot be that large, so they are not measured.
    const MANY: usize = 2000;
    let Some(FieldValue::List(items)) = fields.get(&SUBGROUPS_FIELD) else {
        return None;
    };
    let text = (items.len() >= MANY).then(|| serde_json::to_string(items).ok())??;
    (text.len() > MAX_BYTES).then(|| {
        EventReason::GroupTooLarge.note(format!(
            "the PodGroup needs {} sub-groups of {} KiB in all, which etcd cannot store unless its --max-request-bytes is raised; \
             use fewer and larger replicas or segments, or split the workload",
            items.len(),
            text.len() / 1024
        ))
    })
}

/// Returns the leaf that a pod of this role has to name in a group with these fields.
pub fn leaf_of(pod: &PodClass, role: Option<&str>, fields: &Fields) -> Option<Text> {
    let mut candidates = Vec::new();
    if let Some(role) = role {
        candidates.extend(
            pod.replica()
                .map(|replica| subgroup_name::of_replica(role, replica)),
        );
        candidates.push(subgroup_name::of_role(role));
    } else {
        candidates.push(NO_ROLE.into());
    }
    let has_key = |name: &str, key| find(fields, name).is_some_and(|item| item.get(key).is_some());
    // A spare replica gets its leaf only once all its pods name it, and a required one once the last has a pod.
    if let [of_replica, of_role] = &candidates[..]
        && (has_key(of_role, "minSubGroup")
            || has_key(&subgroup_name::of_awaited_replicas(of_role), "minMember"))
    {
        return Some(of_replica.into());
    }
    if let Some(leaf) = candidates.iter().find(|name| has_key(name, "minMember")) {
        return Some(leaf.into());
    }
    // A label of ours would hide the pod from a flat group. Any other label is the user's, and stays.
    candidates.extend(pod.is_leader.then(|| Role::LEADER.into()));
    candidates.push(NO_ROLE.into());
    let is_ours = |label: &&Text| {
        candidates.iter().any(|name| **name == ***label)
            || subgroup_name::segment_number(label).is_some()
    };
    pod.subgroup
        .as_ref()
        .filter(|label| !is_ours(label))
        .cloned()
}

/// This runs for each replica, so it must not read them all. We write the sub-groups in the order of their names.
fn find<'a>(fields: &'a Fields, name: &str) -> Option<&'a FieldValue> {
    let Some(FieldValue::List(items)) = fields.get(&SUBGROUPS_FIELD) else {
        return None;
    };
    let name_of = |item: &'a FieldValue| match item.get("name") {
        Some(FieldValue::Text(name)) => Some(name),
        _ => None,
    };
    let position =
        items.binary_search_by(|item| name_of(item).map(|name| &**name).cmp(&Some(name)));
    items.get(position.ok()?)
}

/// The live members, by the leaf that they name.
pub struct PodsByLeaf<'a>(pub BTreeMap<Option<&'a str>, MemberCounts>);

impl<'a> PodsByLeaf<'a> {
    pub fn of(draft: &Draft<'a>) -> Self {
        let mut pods: BTreeMap<_, MemberCounts> = BTreeMap::new();
        for &(pod, count) in draft.live_members {
            pods.entry(pod.subgroup.as_deref()).or_default().add(
                pod.phase,
                pod.is_scheduled,
                count,
            );
        }
        Self(pods)
    }

    pub fn naming(&self, leaf: Option<&str>) -> MemberCounts {
        let pods: &BTreeMap<Option<&str>, MemberCounts> = &self.0;
        pods.get(&leaf).copied().unwrap_or_default()
    }

    /// Returns the leaves that pods name and that begin with `prefix`, each with its live pods.
    pub fn starting_with<'p>(&'p self, prefix: &'p str) -> impl Iterator<Item = (&'p str, u32)> {
        let pods: &BTreeMap<Option<&str>, MemberCounts> = &self.0;
        let from_first = pods.range(Some(prefix)..);
        from_first.map_while(move |(leaf, pods)| {
            Some((leaf.filter(|leaf| leaf.starts_with(prefix))?, pods.live))
        })
    }

    pub fn running_in(&self, leaf: &str) -> u32 {
        self.naming(Some(leaf)).scheduled
    }

    /// Returns each leaf that running pods name, with their number.
    pub fn running(&self) -> impl Iterator<Item = (&'a str, u32)> {
        let named = self
            .0
            .iter()
            .filter_map(|(leaf, pods)| Some(((*leaf)?, pods.scheduled)));
        named.filter(|(_, running)| *running > 0)
    }
}

/// Returns `None` unless the sub-group exists and is a leaf.
pub fn minimum_of(subgroups: &SubGroups, name: &str) -> Option<u32> {
    subgroups.get(name)?.minimum
}
