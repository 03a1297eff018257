//! One reading of a cluster: the controller's own index, and beside it the groups of other writers.
//!
//! `gather.rs` fills it. Nothing here does I/O.

use crate::missing_rule::MissingRule;
use crate::observed_pod::{ObservedPod, PodDemand, PodTimes, scheduler_message};
use crate::pod_summary::PodSummary;
use crate::stored_group::{GroupId, StoredGroup};
use podgroup_config::{RulesThatAreOff, Settings};
use podgroup_formats::{Format, Instance, Parts};
use podgroup_index::{Index, SourceState};
use podgroup_plan::record::{Phase, Reference};
use podgroup_plan::{Lookup, Plan, PodScan, Snapshot, Text, keys};
use podgroup_watchers::{
    Grouping, Resource, is_scheduled, mark_of, membership, phase_of, usage_of,
};
use podgroup_wire::node::ConstrainedPod;
use podgroup_wire::{ApiError, Object, ObjectMeta, Pod, ResourceVersion, WatchEvent};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

/// Owner references can form a cycle, so a chain of owners is followed only this far.
pub const LONGEST_CHAIN: usize = 8;

/// What is known about a group that exists, or that pods name or would join.
#[derive(Default)]
pub struct ObservedGroup {
    /// The group is kept as text, which takes far less memory than parsed JSON.
    json: Option<Box<str>>,
    pub parts: Parts,
    served_pods: PodSummary,
    /// The pods of schedulers that are not served, if any of them name the group.
    unserved_pods: Option<Box<PodSummary>>,
    /// The live pods that do not name the group yet, or name it while it is missing.
    pub stranded_pods: Vec<String>,
    /// The workload of one of the pods, such as `Job/train`, if the group is another writer's.
    pub workload_of_pods: Option<String>,
    /// The name of the rule that covers the pods.
    pub rule: Option<Text>,
    /// The name that the pods give their gang, under a rule that has no kind.
    pub name_in_label: Option<Text>,
    /// The values of the pods' `gangLabels`, which tell a workload's replicas or revisions apart.
    gang_labels: Option<Text>,
    /// The rule that the live pods' workload needs, if that is off and the group is ours.
    pub missing_rule: Option<Box<MissingRule>>,
}

impl ObservedGroup {
    /// A group belongs to another scheduler if only that one's pods use it.
    pub fn pods(&self) -> &PodSummary {
        match &self.unserved_pods {
            Some(pods) if self.served_pods.counts.is_idle() => pods,
            _ => &self.served_pods,
        }
    }

    pub fn is_used_by_other_scheduler(&self) -> bool {
        self.unserved_pods.is_some() && self.served_pods.counts.is_idle()
    }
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
    /// When the reading began, in Unix seconds.
    pub read_at: i64,
    /// The pending pods' selectors, affinities and tolerations are kept.
    pub reads_node_constraints: bool,
    pub rules_that_are_off: RulesThatAreOff,
    demands: BTreeSet<Rc<PodDemand>>,
}

impl ClusterSnapshot {
    pub fn new(settings: Settings, read_at: i64) -> Self {
        Self {
            rules_that_are_off: RulesThatAreOff::in_settings(&settings),
            index: Index::new(Arc::new(settings)),
            groups: BTreeMap::new(),
            listed_formats: BTreeSet::new(),
            has_all_pods: true,
            notes: Vec::new(),
            read_at,
            reads_node_constraints: false,
            demands: BTreeSet::new(),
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
            Resource::Pods(_) => {
                if let Ok(pod) = object.decode() {
                    self.add_pod(&pod, &object);
                }
            }
            Resource::PodGroups(watcher) => self.add_group(watcher.format, &object),
            Resource::Workloads(_) | Resource::Namespaces(_) => {}
        }
        self.add_to_index(list, object);
    }

    /// Takes in a pod from a list that is not limited to one scheduler. [`Self::end_pod_lists`] ends such a list.
    pub fn add_pod_of_any_scheduler(&mut self, pod: &Pod, object: Object) -> ObservedPod {
        let facts = self.add_pod(pod, &object);
        let is_its_list = |list: &&SourceState| matches!(&list.source.resource, Resource::Pods(watcher) if *watcher.scheduler == pod.spec.scheduler_name);
        let list = self.index.sources().find(is_its_list).cloned();
        if let Some(list) = list {
            self.add_to_index(&list, object);
        }
        facts
    }

    pub fn end_pod_lists(&mut self, version: ResourceVersion) {
        for list in self.sources() {
            if let Resource::Pods(_) = list.source.resource {
                self.end_list(&list, version);
            }
        }
    }

    fn add_to_index(&mut self, list: &SourceState, object: Object) {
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
        let event = match error {
            _ if error.is_not_found() => WatchEvent::ResourceMissing,
            _ if error.is_forbidden() => WatchEvent::ListForbidden,
            _ => return,
        };
        // These events have no object to decode, so they cannot fail.
        let _ = self.index.observe(list.id, &event);
    }

    fn add_group(&mut self, format: &'static dyn Format, object: &Object) {
        let Some(group) = object
            .json()
            .ok()
            .and_then(|object| StoredGroup::new(format, object))
        else {
            return;
        };
        let id = GroupId::new(format, &group.metadata.namespace, &group.metadata.name);
        let observed = self.groups.entry(id).or_default();
        observed.json = Some(group.object.to_string().into());
        observed.parts = format.parts(&group.object["spec"]);
    }

    /// Counts a pod in its group, but does not give it to the index.
    pub fn add_pod(&mut self, pod: &Pod, object: &Object) -> ObservedPod {
        let settings = self.index.settings().clone();
        let metadata = &pod.metadata;
        let membership = membership(&settings, metadata, &pod.spec.scheduler_name);
        let role =
            (membership.as_ref().ok()).and_then(|membership| role_of(metadata, &membership.gang));
        let group = membership
            .as_ref()
            .map(|membership| GroupId::of_pod(metadata, membership));
        let mut facts = ObservedPod {
            name: metadata.name.clone(),
            scheduler: pod.spec.scheduler_name.clone(),
            group: group.map_err(|reason| *reason),
            is_marked: membership
                .as_ref()
                .is_ok_and(|membership| membership.marked_group.is_some()),
            instances: Vec::new(),
            phase: phase_of(pod),
            is_scheduled: is_scheduled(pod),
            node: Some(pod.spec.node_name.as_str())
                .filter(|name| !name.is_empty())
                .map(Text::from),
            demand: self.shape_of(pod, object, role),
            times: PodTimes::of(pod),
            gate: pod
                .spec
                .scheduling_gates
                .first()
                .map(|gate| gate.name.clone()),
            scheduler_message: (membership.as_ref().ok())
                .and_then(|membership| scheduler_message(pod, membership.format)),
        };
        let (Ok(id), Ok(membership)) = (facts.group.clone(), membership) else {
            self.add_unserved_pod(metadata, &mut facts);
            return facts;
        };
        if !facts.is_marked && facts.phase != Phase::Live {
            return facts;
        }
        let format = id.format;
        let group = self.groups.entry(id).or_default();
        facts.instances = instances_of(metadata, format, &group.parts);
        group.served_pods.add(&facts);
        let is_group_missing = group.json.is_none() && self.listed_formats.contains(&format);
        if facts.phase == Phase::Live && (!facts.is_marked || is_group_missing) {
            group.stranded_pods.push(facts.name.clone());
        }
        if group.missing_rule.is_none()
            && facts.phase == Phase::Live
            && membership.our_group().is_some()
        {
            let off = &self.rules_that_are_off;
            group.missing_rule =
                MissingRule::of(off, metadata, &membership.gang, format.info()).map(Box::new);
        }
        if let Some(rule) = membership.gang.rule {
            let name_label = rule
                .pods
                .name_label
                .as_ref()
                .filter(|_| rule.kind.is_none());
            let name = name_label.and_then(|key| metadata.label(key));
            if group.gang_labels.is_none() && !rule.pods.gang_labels.0.is_empty() {
                let values = rule
                    .pods
                    .gang_labels
                    .0
                    .iter()
                    .filter_map(|key| metadata.label(key));
                group.gang_labels = Some(Vec::from_iter(values).join("-").into());
            }
            group.rule = Some(rule.name.0.clone());
            group.name_in_label = name.map(Text::from).or(group.name_in_label.take());
        }
        if group.workload_of_pods.is_none() && membership.our_group().is_none() {
            let workload = membership.gang.workload;
            group.workload_of_pods =
                workload.map(|workload| format!("{}/{}", workload.kind, workload.name));
        }
        facts
    }

    fn add_unserved_pod(&mut self, pod: &ObjectMeta, facts: &mut ObservedPod) {
        for &format in &self.listed_formats {
            let id = mark_of(pod, format).map(|name| GroupId::new(format, &pod.namespace, name));
            if let Some(group) = id.and_then(|id| self.groups.get_mut(&id)) {
                facts.is_marked = true;
                facts.instances = instances_of(pod, format, &group.parts);
                group.unserved_pods.get_or_insert_default().add(facts);
            }
        }
    }

    fn shape_of(&mut self, pod: &Pod, object: &Object, role: Option<Text>) -> Rc<PodDemand> {
        let usage = usage_of(pod).unwrap_or_default();
        let class = pod.spec.priority_class_name.as_str();
        let mut demand = PodDemand {
            role,
            requests: usage.node_resources(),
            usage,
            priority_class: (!class.is_empty()).then(|| class.into()),
            ..PodDemand::default()
        };
        if self.reads_node_constraints
            && !is_scheduled(pod)
            && let Ok(constrained) = object.decode::<ConstrainedPod>()
        {
            demand.constraints = constrained.spec.into();
        }
        if let Some(shared) = self.demands.get(&demand) {
            return shared.clone();
        }
        let shared = Rc::new(demand);
        self.demands.insert(shared.clone());
        shared
    }

    /// Returns the namespaces that have a group without unfinished members among the served schedulers' pods.
    pub fn namespaces_with_idle_groups(&self) -> BTreeSet<Text> {
        let idle = self
            .groups
            .iter()
            .filter(|(_, group)| group.json.is_some() && group.served_pods.counts.is_idle());
        idle.map(|(id, _)| id.namespace.clone()).collect()
    }

    /// Returns false if the workload is known to be gone, suspended, finished or scaled to zero.
    pub fn may_want_pods(&self, namespace: &Text, workload: &Reference) -> bool {
        match self.index.cached_workload(namespace, workload) {
            Some(cached) => {
                workload.uid.as_ref() == Some(&cached.uid) && !cached.info.wants_no_pods
            }
            None => self.settings().kind_of(workload).is_none(),
        }
    }

    pub fn stored_group(&self, id: &GroupId) -> Option<StoredGroup> {
        let json = self.groups.get(id)?.json.as_ref()?;
        StoredGroup::new(id.format, serde_json::from_str(json).ok()?)
    }

    /// Returns the name of a gang that has no workload.
    pub fn gang_name<'a>(
        &'a self,
        id: &GroupId,
        stored: Option<&'a StoredGroup>,
    ) -> Option<&'a str> {
        let in_label = self.groups.get(id)?.name_in_label.as_deref();
        in_label.or_else(|| stored?.metadata.annotation(keys::GANG))
    }

    /// Returns the words that may tell a group from its workload's others, the most readable first. The last always does.
    pub fn variants_of(&self, id: &GroupId) -> Vec<String> {
        let by_labels = self
            .groups
            .get(id)
            .and_then(|group| group.gang_labels.as_deref());
        let workload = id.key().and_then(|key| self.index.workload_of(&key));
        let replica_set = workload.filter(|workload| &*workload.kind == "ReplicaSet");
        let template_hash = replica_set.and_then(|replica_set| replica_set.name.rsplit('-').next());
        let start_of_uid = id
            .name
            .strip_prefix("podgroup-")
            .and_then(|uid| uid.get(..8));
        let all = [by_labels, template_hash, start_of_uid, Some(&id.name)];
        all.into_iter().flatten().map(String::from).collect()
    }

    /// Returns whether the group's workload is gone, is being deleted, or wants no pods.
    pub fn is_unwanted(&self, id: &GroupId) -> bool {
        self.snapshot(id).is_some_and(|Snapshot { workload, .. }| {
            workload.is_gone_or_deleting() || workload.info().is_some_and(|info| info.wants_no_pods)
        })
    }

    /// Returns whether the group's plan needs a kind of workload that could not be listed.
    pub fn has_unread_workload(&self, id: &GroupId) -> bool {
        self.snapshot(id).is_some_and(|snapshot| {
            let above = snapshot.owners.iter().map(|(_, lookup)| lookup);
            let mut all = above
                .chain(snapshot.owners_of_members.values())
                .chain([&snapshot.workload]);
            all.any(|lookup| matches!(lookup, Lookup::NotSynced))
        })
    }

    fn snapshot(&self, id: &GroupId) -> Option<Snapshot<'_>> {
        self.index
            .snapshot_from_lists(&id.key()?, PodScan::Unreferenced)
    }

    /// Returns the topmost of the group's owners that is known, such as the RayService of a RayCluster.
    pub fn topmost_owner(&self, id: &GroupId) -> Option<Reference> {
        let first = self.index.workload_of(&id.key()?);
        let owner_of = |workload: &&Reference| {
            self.index
                .cached_workload(&id.namespace, workload)?
                .owner
                .as_deref()
        };
        std::iter::successors(first, owner_of)
            .take(LONGEST_CHAIN)
            .last()
            .cloned()
    }

    /// Returns what the controller would decide now, or `None` for another writer's group.
    pub fn plan(&self, id: &GroupId) -> Option<Plan> {
        let is_used = self
            .groups
            .get(id)
            .is_some_and(|group| group.is_used_by_other_scheduler());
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

fn instances_of(pod: &ObjectMeta, format: &dyn Format, parts: &Parts) -> Vec<Instance> {
    parts.instances_of(
        &|key| pod.label(key),
        podgroup_watchers::subgroup_of(pod, format),
    )
}

/// A role label that is also the pods' index says only which pod leads.
fn role_of(pod: &ObjectMeta, gang: &Grouping<'_>) -> Option<Text> {
    let role_label = gang.rule.and_then(|rule| rule.pods.role_label.as_deref());
    let is_index = role_label.is_some() && role_label == gang.index_label();
    let role = gang.grouped_by.role().cloned();
    role.filter(|_| !is_index || gang.is_leader_pod(pod))
}
