//! Keeps each group's entry in step with the cached records, and collects the groups that a change makes dirty.

use crate::SourceId;
use crate::entry::{Entry, Existence, WorkloadId};
use crate::foreign::ForeignGroups;
use crate::store::RecordChange;
use podgroup_formats::Format;
use podgroup_plan::record::{DesiredPods, Mark, Phase, PodGroup, Reference, Workload, Writer};
use podgroup_plan::{GroupName, Text, Uid};
use podgroup_watchers::{GroupKey, NamespaceRecord, PodRecord, WorkloadKey};
use std::collections::{BTreeMap, BTreeSet};

/// Owner references can form a cycle, so a chain is followed only this far above the workload.
pub(crate) const MAX_OWNERS: usize = 4;
/// A plan reads at most a workload and its owners, so older reads need not be remembered.
const MAX_CONFIRMED_WORKLOADS: usize = 1 + MAX_OWNERS;

#[derive(Clone, Default)]
pub(crate) struct Entries {
    pub by_key: BTreeMap<GroupKey, Entry>,
    pub foreign: ForeignGroups,
    pub dirty: Vec<GroupKey>,
    /// Each workload, paired with each group that depends on it. This takes less memory than a set per workload.
    /// The group is never `None` here. That value only serves as the start of a range.
    dependents: BTreeSet<(WorkloadId, Option<GroupKey>)>,
    /// The parts of each workload that has any, each with its group.
    pub parts: BTreeMap<WorkloadKey, BTreeMap<WorkloadId, GroupName>>,
    /// The ReplicaSets that want pods, each with its replicas, by the UID of their Deployment.
    active_replica_sets: BTreeMap<Uid, BTreeMap<WorkloadId, u32>>,
}

impl Entries {
    pub fn on_pod_change(
        &mut self,
        source: SourceId,
        format: &'static dyn Format,
        change: RecordChange<'_, Uid, PodRecord>,
    ) {
        // The new record is added before the old one is removed.
        // Otherwise a change to a group's only pod would drop the entry, and all that it remembers.
        if let Some(new) = change.new {
            self.add_pod(source, format, change.key, new);
        }
        if let Some(old) = change.old {
            let is_still_patchable_here = change.new.is_some_and(|new| {
                new.name_to_patch.is_some() && new.class.group() == old.class.group()
            });
            self.remove_pod(format, change.key, old, is_still_patchable_here);
            self.dirty
                .extend(self.foreign.remove(format, change.key, old));
        }
        if let Some(new) = change.new {
            self.dirty
                .extend(self.foreign.add(source, format, change.key, new));
        }
        self.follow_losses(format, change.old, change.new);
    }

    /// A pod that gains a node never ran beside the pods that were lost before it, so those are then forgotten.
    fn follow_losses(
        &mut self,
        format: &'static dyn Format,
        old: Option<&PodRecord>,
        new: Option<&PodRecord>,
    ) {
        let [old, new] = [old, new].map(|pod| pod.filter(|pod| pod.class.is_scheduled));
        let ((Some(pod), None) | (None, Some(pod))) = (old, new) else {
            return;
        };
        let key = pod.class.group().map(|name| pod.key_of(format, name));
        let Some(entry) = key.and_then(|key| self.by_key.get_mut(&key)) else {
            return;
        };
        if new.is_some() || entry.counts.scheduled == 0 {
            entry.recent_losses = None;
        } else {
            let losses = entry.recent_losses.get_or_insert_default();
            *losses.entry(pod.class.clone()).or_default() += 1;
        }
    }

    fn add_pod(
        &mut self,
        source: SourceId,
        format: &'static dyn Format,
        uid: &Uid,
        pod: &PodRecord,
    ) {
        let created = i64::from(pod.created);
        if let Some(name) = pod.class.group() {
            self.edit(pod.key_of(format, name), |entry| {
                *entry.members.entry(pod.class.clone()).or_default() += 1;
                entry.counts.add(pod.class.phase, pod.class.is_scheduled, 1);
                entry.had_members = true;
                if pod.class.phase == Phase::Live && !pod.class.is_scheduled {
                    let since = entry.waiting_since.get_or_insert(created);
                    *since = created.min(*since);
                }
                if !pod.class.phase.is_finished() {
                    entry.idle_since = None;
                }
                if pod.name_to_patch.is_some() {
                    entry.patchable.insert(uid.clone(), source);
                }
                let waits_marked =
                    pod.class.mark != Mark::Missing && pod.class.phase == Phase::Live;
                if waits_marked && entry.existence == Existence::Absent {
                    entry.existence = Existence::Awaited { since: created };
                }
            });
        }
        for name in pod.class.groups_missing_it() {
            self.edit(pod.key_of(format, name), |entry| {
                entry.pods_in_other_groups += 1
            });
        }
    }

    fn remove_pod(
        &mut self,
        format: &'static dyn Format,
        uid: &Uid,
        pod: &PodRecord,
        is_still_patchable_here: bool,
    ) {
        if let Some(name) = pod.class.group() {
            self.edit(pod.key_of(format, name), |entry| {
                match entry.members.get_mut(&pod.class) {
                    Some(count) if *count > 1 => *count -= 1,
                    _ => {
                        entry.members.remove(&pod.class);
                    }
                }
                entry.counts.remove(pod.class.phase, pod.class.is_scheduled);
                if entry.counts.live == entry.counts.scheduled {
                    entry.waiting_since = None;
                }
                if pod.name_to_patch.is_some() && !is_still_patchable_here {
                    entry.patchable.remove(uid);
                    if entry.patchable.is_empty() {
                        // An emptied map keeps its last node allocated, and a new one has none.
                        entry.patchable = BTreeMap::new();
                    }
                }
            });
        }
        for name in pod.class.groups_missing_it() {
            self.edit(pod.key_of(format, name), |entry| {
                entry.pods_in_other_groups -= 1
            });
        }
    }

    pub fn on_group_change(&mut self, change: RecordChange<'_, GroupKey, PodGroup>) {
        if change
            .new
            .or(change.old)
            .is_some_and(|group| matches!(group.writer, Writer::Other { .. }))
        {
            if self.foreign.contains(change.key) {
                self.dirty.push(change.key.clone());
            }
            return;
        }
        let is_same_object =
            change.old.map(|group| &group.uid) == change.new.map(|group| &group.uid);
        self.edit(change.key.clone(), |entry| {
            if is_same_object {
                return;
            }
            entry.existence = match change.new {
                Some(_) => Existence::Exists,
                None if entry.is_idle() => Existence::Absent,
                None => Existence::Lost,
            };
            entry.idle_since = None;
            entry.confirmed_workloads = Vec::new();
        });
    }

    /// A waiting group follows its namespace's queue. That rarely changes, so a pass over all groups is cheap enough.
    pub fn on_namespace_change(&mut self, change: RecordChange<'_, Text, NamespaceRecord>) {
        let queue_of =
            |record: Option<&NamespaceRecord>| record.and_then(|record| record.queue.clone());
        if queue_of(change.old) != queue_of(change.new) {
            let in_namespace = self
                .by_key
                .keys()
                .filter(|key| key.namespace == *change.key);
            self.dirty.extend(in_namespace.cloned());
        }
    }

    pub fn on_workload_change(
        &mut self,
        source: SourceId,
        change: RecordChange<'_, WorkloadKey, Workload>,
    ) {
        let id = (source, change.key.clone());
        self.dirty_dependents(&id);
        self.follow_part(&id, &change);

        // During a rollout, each ReplicaSet's size depends on the replicas of its siblings.
        let old_deployment = change.old.and_then(deployment_if_active);
        let new_deployment = change.new.and_then(deployment_if_active);
        if old_deployment == new_deployment {
            return;
        }
        if let Some((deployment, _)) = old_deployment {
            let mut siblings = self.take_siblings(deployment);
            siblings.remove(&id);
            if !siblings.is_empty() {
                self.active_replica_sets
                    .insert(deployment.clone(), siblings);
            }
        }
        if let Some((deployment, replicas)) = new_deployment {
            let mut siblings = self.take_siblings(deployment);
            siblings.insert(id, replicas);
            self.active_replica_sets
                .insert(deployment.clone(), siblings);
        }
    }

    /// A part can change what any gang of its workload waits for, so all of those become dirty.
    fn follow_part(&mut self, id: &WorkloadId, change: &RecordChange<'_, WorkloadKey, Workload>) {
        let namespace = &change.key.namespace;
        for (workload, is_present) in [(change.old, false), (change.new, true)] {
            let Some(part) = workload.and_then(|workload| workload.info.part.as_deref()) else {
                continue;
            };
            let owner = WorkloadKey {
                namespace: namespace.clone(),
                name: part.workload.clone(),
            };
            let mut parts = self.parts.remove(&owner).unwrap_or_default();
            parts.insert(id.clone(), part.group);
            for name in BTreeSet::from_iter(parts.values().copied()) {
                let keys = podgroup_formats::ALL.iter().map(|&format| GroupKey {
                    name,
                    format,
                    namespace: namespace.clone(),
                });
                self.dirty
                    .extend(keys.filter(|key| self.by_key.contains_key(key)));
            }
            if !is_present {
                parts.remove(id);
            }
            if !parts.is_empty() {
                self.parts.insert(owner, parts);
            }
        }
    }

    /// Removes and returns a Deployment's active ReplicaSets, and makes their groups dirty.
    fn take_siblings(&mut self, deployment: &Uid) -> BTreeMap<WorkloadId, u32> {
        let siblings = self
            .active_replica_sets
            .remove(deployment)
            .unwrap_or_default();
        for sibling in siblings.keys() {
            self.dirty_dependents(sibling);
        }
        siblings
    }

    /// Returns how many pods the other ReplicaSets of this one's Deployment want.
    pub fn sibling_replicas(&self, replica_set: &Workload) -> u32 {
        let deployment = replica_set
            .deployment()
            .and_then(|owner| owner.uid.as_ref());
        let active = deployment.and_then(|uid| self.active_replica_sets.get(uid));
        let replicas = active.into_iter().flat_map(BTreeMap::values).copied();
        let own_replicas = deployment_if_active(replica_set).map_or(0, |(_, replicas)| replicas);
        replicas
            .fold(0, u32::saturating_add)
            .saturating_sub(own_replicas)
    }

    pub fn confirm_workload(&mut self, key: &GroupKey, reference: &Reference) {
        if let Some(entry) = self.by_key.get_mut(key) {
            entry.confirmed_workloads.insert(0, reference.clone());
            entry.confirmed_workloads.truncate(MAX_CONFIRMED_WORKLOADS);
        }
    }

    pub fn set_dependencies(&mut self, key: &GroupKey, workloads: Vec<WorkloadId>) {
        let Some(entry) = self.by_key.get_mut(key) else {
            return;
        };
        if *entry.dependencies == *workloads {
            return;
        }
        for workload in std::mem::take(&mut entry.dependencies) {
            self.dependents.remove(&(workload, Some(key.clone())));
        }
        for workload in &workloads {
            self.dependents
                .insert((workload.clone(), Some(key.clone())));
        }
        entry.dependencies = workloads.into();
    }

    fn dirty_dependents(&mut self, workload: &WorkloadId) {
        let from_first = self.dependents.range((workload.clone(), None)..);
        let pairs = from_first.take_while(|(other, _)| other == workload);
        self.dirty.extend(pairs.filter_map(|(_, key)| key.clone()));
    }

    /// Changes an entry, which is created and removed as needed, and makes its group dirty.
    fn edit(&mut self, key: GroupKey, change: impl FnOnce(&mut Entry)) {
        let entry = self.by_key.entry(key.clone()).or_default();
        change(entry);
        if entry.members.is_empty() && entry.pods_in_other_groups == 0 && !entry.has_group() {
            self.set_dependencies(&key, Vec::new());
            self.by_key.remove(&key);
        }
        if self.dirty.last() != Some(&key) {
            self.dirty.push(key);
        }
    }
}

/// Returns the UID of a ReplicaSet's Deployment and the ReplicaSet's replicas, if it wants pods.
fn deployment_if_active(workload: &Workload) -> Option<(&Uid, u32)> {
    let deployment = workload.deployment()?.uid.as_ref()?;
    match workload.info.desired_pods {
        DesiredPods::Replicas { count: count @ 1.. } => Some((deployment, count)),
        _ => None,
    }
}
