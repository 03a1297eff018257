//! One reading of a cluster: the controller's own index, and beside it the groups of other writers.
//!
//! `gather.rs` fills it. Nothing here does I/O.

use crate::stored_group::{GroupId, StoredGroup};
use podgroup_config::Settings;
use podgroup_formats::Format;
use podgroup_index::{Index, SourceState};
use podgroup_plan::record::{Phase, Reference};
use podgroup_plan::{MemberCounts, Plan, PodScan, Text};
use podgroup_watchers::{Resource, is_scheduled, mark_of, membership, phase_of};
use podgroup_wire::{ApiError, Object, ObjectMeta, Pod, ResourceVersion, WatchEvent};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// What is known about a group that exists, or that pods name or would join.
#[derive(Default)]
pub struct ObservedGroup {
    /// The group is kept as text, which takes far less memory than parsed JSON.
    json: Option<Box<str>>,
    pub members: MemberCounts,
    /// The live pods that do not name the group yet, or name it while it is missing.
    pub stranded_pods: Vec<String>,
    /// A pod of a scheduler that is not served names the group.
    pub is_used_by_other_scheduler: bool,
}

pub struct ClusterSnapshot {
    index: Index,
    pub groups: BTreeMap<GroupId, ObservedGroup>,
    /// The formats whose groups could be listed.
    pub listed_formats: BTreeSet<&'static dyn Format>,
    /// No list of pods has failed.
    pub has_all_pods: bool,
    /// These say what could not be read.
    pub notes: Vec<String>,
}

impl ClusterSnapshot {
    pub fn new(settings: Settings) -> Self {
        Self {
            index: Index::new(Arc::new(settings)),
            groups: BTreeMap::new(),
            listed_formats: BTreeSet::new(),
            has_all_pods: true,
            notes: Vec::new(),
        }
    }

    pub fn settings(&self) -> &Settings {
        self.index.settings()
    }

    /// Returns the lists that fill the snapshot.
    pub fn sources(&self) -> Vec<SourceState> {
        self.index.sources().cloned().collect()
    }

    /// Takes in one listed object. A format's groups must all have been added before its pods.
    pub fn add(&mut self, list: &SourceState, object: Object) {
        match &list.source.resource {
            Resource::Pods(_) => self.add_pod(&object),
            Resource::PodGroups(watcher) => self.add_group(watcher.format, &object),
            Resource::Workloads(_) | Resource::Namespaces(_) => {}
        }
        if let Err(cause) = self.index.observe(list.id, &WatchEvent::Listed(object)) {
            self.notes.push(format!(
                "skipped one of {}, which cannot be read: {cause}",
                list.source.resource
            ));
        }
        // A command has no work queue, so the dirty keys would only pile up.
        self.index.take_dirty();
    }

    pub fn end_list(&mut self, list: &SourceState, version: ResourceVersion) {
        // This event has no object to decode, so it cannot fail.
        let _ = self.index.observe(list.id, &WatchEvent::ListEnded(version));
        if let Resource::PodGroups(watcher) = &list.source.resource {
            self.listed_formats.insert(watcher.format);
        }
    }

    /// An owner's kind that cannot be listed is left out of the chain, as it is for the controller.
    pub fn fail_list(&mut self, list: &SourceState, error: &ApiError) {
        if error.is_not_found() || error.is_forbidden() {
            // This event has no object to decode, so it cannot fail.
            let _ = self.index.observe(list.id, &WatchEvent::ListForbidden);
        }
    }

    fn add_group(&mut self, format: &'static dyn Format, object: &Object) {
        let Some(group) = object
            .json()
            .ok()
            .and_then(|object| StoredGroup::new(format, object))
        else {
            return;
        };
        let id = GroupId {
            namespace: group.metadata.namespace.into(),
            name: group.metadata.name.into(),
            format,
        };
        self.groups.entry(id).or_default().json = Some(group.object.to_string().into());
    }

    fn add_pod(&mut self, object: &Object) {
        let Ok(pod) = object.decode::<Pod>() else {
            return;
        };
        let Ok(membership) = membership(
            self.index.settings(),
            &pod.metadata,
            &pod.spec.scheduler_name,
        ) else {
            return;
        };
        let phase = phase_of(&pod);
        let is_unmarked = membership.marked_group.is_none();
        if is_unmarked && phase != Phase::Live {
            return;
        }
        let group = self
            .groups
            .entry(GroupId::of_pod(&pod.metadata, &membership))
            .or_default();
        group.members.add(phase, is_scheduled(&pod), 1);
        let is_group_missing =
            group.json.is_none() && self.listed_formats.contains(&membership.format);
        if phase == Phase::Live && (is_unmarked || is_group_missing) {
            group.stranded_pods.push(pod.metadata.name.clone());
        }
    }

    /// Returns the namespaces that have a group without unfinished members among the served schedulers' pods.
    pub fn namespaces_with_idle_groups(&self) -> BTreeSet<Text> {
        let idle = self
            .groups
            .iter()
            .filter(|(_, group)| group.json.is_some() && group.members.is_idle());
        idle.map(|(id, _)| id.namespace.clone()).collect()
    }

    /// Takes in a pod of a scheduler that is not served.
    pub fn add_unserved_pod(&mut self, pod: &ObjectMeta) {
        for &format in &self.listed_formats {
            let Some(name) = mark_of(pod, format) else {
                continue;
            };
            let id = GroupId {
                namespace: pod.namespace.as_str().into(),
                name: name.into(),
                format,
            };
            if let Some(group) = self.groups.get_mut(&id) {
                group.is_used_by_other_scheduler = true;
            }
        }
    }

    pub fn stored_group(&self, id: &GroupId) -> Option<StoredGroup> {
        let json = self.groups.get(id)?.json.as_ref()?;
        StoredGroup::new(id.format, serde_json::from_str(json).ok()?)
    }

    /// Returns what the controller would decide now, or `None` for another writer's group.
    pub fn plan(&self, id: &GroupId) -> Option<Plan> {
        let is_used = self
            .groups
            .get(id)
            .is_some_and(|group| group.is_used_by_other_scheduler);
        let pod_scan = if is_used {
            PodScan::Referenced
        } else {
            PodScan::Unreferenced
        };
        self.index.plan_from_lists(&id.key()?, pod_scan)
    }

    /// Returns the workload by which a user knows the group, such as `Job/train` or `Deployment/web`.
    pub fn workload_name(&self, id: &GroupId) -> Option<String> {
        let key = id.key()?;
        let workload = self.index.workload_of(&key)?;
        let cached = self.index.cached_workload(&key.namespace, workload);
        let same_object = cached.filter(|cached| workload.uid.as_ref() == Some(&cached.uid));
        let deployment = same_object.and_then(|cached| cached.deployment());
        let Reference { kind, name, .. } = deployment.unwrap_or(workload);
        Some(format!("{kind}/{name}"))
    }
}
