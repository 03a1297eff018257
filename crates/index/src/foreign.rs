//! Tracks the pods that name another writer's group, and that may still need something of us.
//!
//! A pending pod has to be told if its group does not exist.
//! A pod that has left a group of ours may have to lose our sub-group label.

use crate::SourceId;
use podgroup_formats::Format;
use podgroup_plan::record::Reference;
use podgroup_plan::{Text, Uid};
use podgroup_watchers::{GroupKey, PodRecord};
use std::collections::BTreeMap;

/// Another writer's group that such pods name.
#[derive(Clone, Default)]
pub struct ForeignGroup {
    pub name: Text,
    /// The number of its pending pods, by their workload.
    pub workloads: BTreeMap<Reference, u32>,
    /// Its pods that have a sub-group label of ours, each with the watch whose cache has it.
    pub(crate) labelled_pods: BTreeMap<Uid, SourceId>,
}

/// The keys are those of [`GroupKey::of_other_writer`].
#[derive(Clone, Default)]
pub(crate) struct ForeignGroups(pub BTreeMap<GroupKey, ForeignGroup>);

impl ForeignGroups {
    /// Returns the key of the pod's group, if the pod is tracked.
    pub fn add(
        &mut self,
        source: SourceId,
        format: &'static dyn Format,
        uid: &Uid,
        pod: &PodRecord,
    ) -> Option<GroupKey> {
        let (key, name) = group_of(format, pod)?;
        let group = self.0.entry(key.clone()).or_default();
        group.name = name.clone();
        if let Some(workload) = workload_if_pending(pod) {
            *group.workloads.entry(workload.clone()).or_default() += 1;
        }
        if pod.name_to_patch.is_some() {
            group.labelled_pods.insert(uid.clone(), source);
        }
        Some(key)
    }

    /// Undoes [`ForeignGroups::add`].
    pub fn remove(
        &mut self,
        format: &'static dyn Format,
        uid: &Uid,
        pod: &PodRecord,
    ) -> Option<GroupKey> {
        let (key, _) = group_of(format, pod)?;
        let group = self.0.get_mut(&key)?;
        if let Some(workload) = workload_if_pending(pod) {
            match group.workloads.get_mut(workload) {
                Some(count) if *count > 1 => *count -= 1,
                _ => {
                    group.workloads.remove(workload);
                }
            }
        }
        group.labelled_pods.remove(uid);
        if group.workloads.is_empty() && group.labelled_pods.is_empty() {
            self.0.remove(&key);
        }
        Some(key)
    }

    pub fn contains(&self, key: &GroupKey) -> bool {
        self.0.contains_key(key)
    }

    pub fn source_of_labelled_pod(&self, key: &GroupKey, uid: &Uid) -> Option<SourceId> {
        self.0.get(key)?.labelled_pods.get(uid).copied()
    }
}

fn group_of<'a>(format: &'static dyn Format, pod: &'a PodRecord) -> Option<(GroupKey, &'a Text)> {
    let name = pod.class.foreign_group.as_ref()?;
    let key = GroupKey::of_other_writer(format, pod.class.namespace.clone(), name);
    (workload_if_pending(pod).is_some() || pod.name_to_patch.is_some()).then_some((key, name))
}

fn workload_if_pending(pod: &PodRecord) -> Option<&Reference> {
    let workload = pod.class.workload.as_ref();
    workload.filter(|_| !pod.class.is_scheduled)
}
