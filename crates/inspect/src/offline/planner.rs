//! Plans the groups of a set of manifests with the controller's own index. Nothing here does I/O.

use super::admission::{name_of, with_generated_name};
use super::expand::{Expansion, expand, scheduler_of};
use super::files::Manifest;
use super::identity::Identities;
use super::mistake;
use crate::describe;
use crate::missing_rule::MissingRule;
use podgroup_config::{Name, RulesThatAreOff, Settings};
use podgroup_formats::json::new_group;
use podgroup_index::Index;
use podgroup_plan::record::GroupSpec;
use podgroup_plan::{EventNote, EventReason, PodScan, quoted};
use podgroup_watchers::{GroupKey, NotServed, Resource, membership};
use podgroup_wire::{Object, Pod, WatchEvent};
use serde::Serialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Finding the field behind an error takes time, so it is done only for the first few.
const MAX_LOCATED_ERRORS: usize = 20;

/// The result for one manifest. It is part of the JSON output, so its fields must not be renamed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedWorkload {
    pub workload: String,
    pub namespace: String,
    pub source: String,
    pub groups: Vec<PlannedGroup>,
    pub warnings: Vec<EventNote>,
    pub notes: Vec<String>,
    /// The groups that its pods join, each with what groups them.
    #[serde(skip)]
    joined_groups: Vec<(GroupKey, String)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedGroup {
    pub group: Value,
    pub grouped_by: String,
    pub min_member_from: String,
    pub queue_from: String,
    #[serde(skip)]
    pub spec: GroupSpec,
}

/// Returns the result for each manifest about which there is something to say.
pub fn plan_all(
    settings: Settings,
    manifests: &[Manifest],
    default_namespace: &str,
) -> anyhow::Result<Vec<PlannedWorkload>> {
    let settings = Arc::new(settings);
    let rules_that_are_off = RulesThatAreOff::in_settings(&settings);
    let plan = |manifests: &[Manifest]| {
        plan_together(&settings, &rules_that_are_off, manifests, default_namespace)
    };
    let mut planned = plan(manifests)?;

    let is_unreadable = |note: &EventNote| note.reason == EventReason::WorkloadUnreadable;
    let errors = planned.iter_mut().filter_map(|(position, workload)| {
        Some((
            &manifests[*position],
            workload
                .warnings
                .iter_mut()
                .find(|note| is_unreadable(note))?,
        ))
    });
    for (manifest, error) in errors.take(MAX_LOCATED_ERRORS) {
        let is_readable = |object: &Value| {
            let alone = plan(&[manifest.with_object(object.clone())]);
            alone.is_ok_and(|planned| {
                !planned
                    .values()
                    .flat_map(|workload| &workload.warnings)
                    .any(is_unreadable)
            })
        };
        if let Some(message) = mistake::locate(manifest, &error.message, is_readable) {
            error.message = message;
        }
    }
    let has_something_to_say = |workload: &PlannedWorkload| {
        !(workload.groups.is_empty() && workload.warnings.is_empty() && workload.notes.is_empty())
    };
    Ok(planned.into_values().filter(has_something_to_say).collect())
}

/// Returns the result for each manifest, by its position.
fn plan_together(
    settings: &Arc<Settings>,
    rules_that_are_off: &RulesThatAreOff,
    manifests: &[Manifest],
    default_namespace: &str,
) -> anyhow::Result<BTreeMap<usize, PlannedWorkload>> {
    let identities = Identities::new(manifests, default_namespace);
    let expand_at = |(position, manifest): (usize, &Manifest)| {
        expand(
            &with_generated_name(&manifest.object, position),
            default_namespace,
            settings,
            rules_that_are_off,
        )
    };
    let expansions: Vec<_> = manifests.iter().enumerate().map(expand_at).collect();
    let creates_pods = |position: usize| {
        manifests[position].object["kind"] != "Pod"
            && expansions[position]
                .as_ref()
                .is_ok_and(|expansion| !expansion.pods.is_empty())
    };

    // Objects of one name cannot be in one cluster. So the second of each name goes into a second index, and so on.
    let mut clusters = BTreeMap::<usize, Vec<usize>>::new();
    for position in 0..manifests.len() {
        // `kubectl get all` prints a Deployment's ReplicaSets and pods too, and the Deployment already stands for them.
        let is_created_by_other = identities
            .owners_above(position)
            .any(|owner| owner != position && creates_pods(owner));
        if !is_created_by_other {
            clusters
                .entry(identities.earlier_namesakes(position).len())
                .or_default()
                .push(position);
        }
    }

    let mut planned = BTreeMap::new();
    for positions in clusters.values() {
        let mut index = Index::new(settings.clone());
        // A Namespace can give a queue. If this cluster has its own manifest of it, that replaces this one below.
        let namespaces: BTreeSet<_> = positions
            .iter()
            .filter_map(|position| identities.namespace_manifest(*position))
            .collect();
        for expansion in namespaces
            .into_iter()
            .flat_map(|position| &expansions[position])
        {
            // A mistake is reported with the Namespace's own manifest.
            let _ = add_workloads(&mut index, expansion);
        }
        let mut workloads = Vec::new();
        for &position in positions {
            let mut workload = PlannedWorkload::new(&manifests[position], default_namespace);
            if let Err(cause) =
                workload.add_objects(&mut index, &expansions[position], rules_that_are_off)
            {
                workload
                    .warnings
                    .push(EventReason::WorkloadUnreadable.note(cause));
            }
            if let Some(first) = identities.earlier_namesakes(position).first()
                && !workload.joined_groups.is_empty()
            {
                workload.notes.push(format!(
                    "{} has the same name, so the two are planned apart",
                    manifests[*first].location
                ));
            }
            workloads.push(workload);
        }
        plan_groups(index, &mut workloads)?;
        planned.extend(positions.iter().copied().zip(workloads));
    }
    Ok(planned)
}

fn plan_groups(mut index: Index, workloads: &mut [PlannedWorkload]) -> anyhow::Result<()> {
    // The manifests are all that exists, so every cache is complete now.
    for source in index.sources().map(|state| state.id).collect::<Vec<_>>() {
        index.observe(source, &WatchEvent::ListEnded(0))?;
    }
    // A group that several manifests share is shown with the first of them.
    let mut first_workloads = BTreeMap::new();
    for workload in workloads {
        for (key, grouped_by) in std::mem::take(&mut workload.joined_groups) {
            if let Some(first) = first_workloads.get(&key) {
                workload
                    .notes
                    .push(format!("its pods join the group of {first}"));
            } else {
                workload.plan_group(&index, &key, grouped_by);
                first_workloads.insert(key, workload.workload.clone());
            }
        }
    }
    Ok(())
}

impl PlannedWorkload {
    fn new(manifest: &Manifest, default_namespace: &str) -> Self {
        let object = &manifest.object;
        let kind = object["kind"].as_str().unwrap_or_default();
        Self {
            workload: format!("{kind}/{}", name_of(object).unwrap_or_default()),
            namespace: object["metadata"]["namespace"]
                .as_str()
                .unwrap_or(default_namespace)
                .into(),
            source: manifest.location.clone(),
            groups: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            joined_groups: Vec::new(),
        }
    }

    fn add_objects(
        &mut self,
        index: &mut Index,
        expansion: &Result<Expansion, String>,
        rules_that_are_off: &RulesThatAreOff,
    ) -> Result<(), String> {
        let expansion = expansion.as_ref()?;
        self.notes.extend(expansion.note.clone());
        add_workloads(index, expansion)?;
        for pods in &expansion.pods {
            self.add_pods(index, (&pods.pod).into(), pods.count, rules_that_are_off)?;
        }
        Ok(())
    }

    fn add_pods(
        &mut self,
        index: &mut Index,
        object: Object,
        count: u32,
        rules_that_are_off: &RulesThatAreOff,
    ) -> Result<(), String> {
        let pod: Pod = object
            .decode()
            .map_err(|cause| format!("its pod cannot be read: {cause}"))?;
        let settings = index.settings().clone();
        let scheduler = scheduler_of(&pod, &settings);
        let membership = match membership(&settings, &pod.metadata, scheduler) {
            Ok(membership) => membership,
            Err(reason) => {
                self.add_note(describe_not_served(reason, scheduler));
                return Ok(());
            }
        };
        let Some(name) = membership.our_group() else {
            self.add_note(format!(
                "it names its own group, {}",
                quoted(&membership.group_name())
            ));
            return Ok(());
        };
        let format = membership.format.info();
        if let Some(missing) =
            MissingRule::of(rules_that_are_off, &pod.metadata, &membership.gang, format)
        {
            self.add_note(missing.describe());
        }
        let key = GroupKey {
            name,
            format: membership.format,
            namespace: pod.metadata.namespace.as_str().into(),
        };
        if self.joined_groups.iter().all(|(joined, _)| *joined != key) {
            self.joined_groups
                .push((key.clone(), describe::grouped_by(&membership.gang)));
        }
        add_to_index(
            index,
            object,
            |resource| matches!(resource, Resource::Pods(watcher) if *watcher.scheduler == *scheduler),
        )?;
        index.assume_more_pods_like(&key, &pod.metadata.uid.as_str().into(), count - 1);
        Ok(())
    }

    fn add_note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn plan_group(&mut self, index: &Index, key: &GroupKey, grouped_by: String) {
        let Some(plan) = index.plan_from_lists(key, PodScan::Unreferenced) else {
            return;
        };
        self.warnings.extend(plan.notes);
        let Some(desired) = plan.desired else {
            self.notes
                .push("its group depends on an owner that is not in these files".into());
            return;
        };
        if let Some(queue) = &desired.spec.queue
            && let Err(cause) = queue.parse::<Name>()
        {
            self.warnings.push(
                EventReason::WriteRefused.note(format!("no queue can have this name: {cause}")),
            );
        }
        let size = desired.spec.min_member;
        if desired.owner.is_none() && desired.reserved_pods < size {
            self.notes.push(format!(
                "these files have only {} of its {size} pods",
                desired.reserved_pods
            ));
        }
        self.groups.push(PlannedGroup {
            group: new_group(key.format, &key.namespace, key.name, &desired),
            grouped_by,
            min_member_from: desired.describe_size(),
            queue_from: desired.queue_reason.to_string(),
            spec: desired.spec,
        });
    }
}

fn add_workloads(index: &mut Index, expansion: &Expansion) -> Result<(), String> {
    for object in &expansion.workloads {
        add_to_index(index, object.into(), |resource| match resource {
            Resource::Workloads(watcher) => {
                object["kind"] == *watcher.kind.kind
                    && object["apiVersion"] == *watcher.kind.api_version
            }
            Resource::Namespaces(_) => object["kind"] == "Namespace",
            Resource::Pods(_) | Resource::PodGroups(_) => false,
        })?;
    }
    Ok(())
}

/// Adds an object to the cache of its resource. An object of a kind that is not watched is left out.
fn add_to_index(
    index: &mut Index,
    object: Object,
    is_its_resource: impl Fn(&Resource) -> bool,
) -> Result<(), String> {
    let metadata = object.metadata().map_err(|cause| cause.0)?;
    // A Namespace is watched together with the objects in it.
    let namespace = if metadata.namespace.is_empty() {
        &metadata.name
    } else {
        &metadata.namespace
    };
    let source = index
        .sources()
        .find(|state| is_its_resource(&state.source.resource) && state.source.covers(namespace))
        .map(|state| state.id);
    if let Some(source) = source {
        index
            .observe(source, &WatchEvent::Listed(object))
            .map_err(|cause| cause.0)?;
    }
    Ok(())
}

fn describe_not_served(reason: NotServed, scheduler: &str) -> String {
    match reason {
        NotServed::Scheduler => {
            format!("no group: its scheduler, {scheduler}, is not in schedulerNames")
        }
        NotServed::Namespace => "no group: its namespace is in excludeNamespaces".into(),
        NotServed::OptedOut => "no group: it has opted out".into(),
        NotServed::OwnGang(key) => format!("no group: it declares its own gang with {key}"),
    }
}
