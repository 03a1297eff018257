//! Tracks the pending pods that name another writer's group, so that they can be told if it does not exist.

use crate::Index;
use podgroup_formats::Format;
use podgroup_plan::Text;
use podgroup_plan::record::Reference;
use podgroup_watchers::{GroupKey, PodRecord};
use std::collections::BTreeMap;

/// Another writer's group that pending pods name.
#[derive(Clone)]
pub struct AwaitedGroup {
    pub name: Text,
    /// The number of those pods, by their workload.
    pub workloads: BTreeMap<Reference, u32>,
}

/// The keys are those of [`GroupKey::of_other_writer`].
#[derive(Clone, Default)]
pub(crate) struct AwaitedGroups(BTreeMap<GroupKey, AwaitedGroup>);

impl AwaitedGroups {
    /// Returns the key of the group that the pod awaits, if there is one.
    pub fn add(&mut self, format: &'static dyn Format, pod: &PodRecord) -> Option<GroupKey> {
        let (key, name, workload) = awaited_by(format, pod)?;
        let group = self.0.entry(key.clone()).or_insert_with(|| AwaitedGroup {
            name: name.clone(),
            workloads: BTreeMap::new(),
        });
        *group.workloads.entry(workload.clone()).or_default() += 1;
        Some(key)
    }

    /// Returns the key of the group that the pod awaited, if there is one.
    pub fn remove(&mut self, format: &'static dyn Format, pod: &PodRecord) -> Option<GroupKey> {
        let (key, _, workload) = awaited_by(format, pod)?;
        let workloads = &mut self.0.get_mut(&key)?.workloads;
        match workloads.get_mut(workload) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                workloads.remove(workload);
            }
        }
        if workloads.is_empty() {
            self.0.remove(&key);
        }
        Some(key)
    }

    pub fn contains(&self, key: &GroupKey) -> bool {
        self.0.contains_key(key)
    }
}

fn awaited_by<'a>(
    format: &'static dyn Format,
    pod: &'a PodRecord,
) -> Option<(GroupKey, &'a Text, &'a Reference)> {
    let name = pod.class.awaited_group.as_ref()?;
    let key = GroupKey::of_other_writer(format, pod.class.namespace.clone(), name);
    Some((key, name, pod.class.workload.as_ref()?))
}

impl Index {
    pub fn awaited_groups(&self) -> impl Iterator<Item = &GroupKey> {
        self.entries.awaited.0.keys()
    }

    /// Returns the other writer's group of this key, if pending pods name it and it does not exist.
    pub fn missing_group(&self, key: &GroupKey) -> Option<&AwaitedGroup> {
        let awaited = self.entries.awaited.0.get(key)?;
        self.group(key).is_none().then_some(awaited)
    }
}
