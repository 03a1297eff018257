//! The pod watcher.

use crate::context::reference_to;
use crate::{
    Context, GroupKey, Observation, Watcher, membership, stated_resources, subgroup_of, usage_of,
};
use podgroup_config::Settings;
use podgroup_formats::Format;
use podgroup_plan::record::{GroupedBy, LabelEdit, Mark, Phase, PodClass, PodRequests};
use podgroup_plan::{GroupName, Text, Uid, Usage, keys};
use podgroup_wire::{Collection, DecodeError, Encoding, Object, ObjectMeta, Pod};
use std::sync::Arc;

/// Watches the pods of one scheduler.
#[derive(Clone, Debug, PartialEq)]
pub struct PodWatcher {
    pub scheduler: Text,
    pub format: &'static dyn Format,
}

/// There is one of these for every served pod, so it holds nothing that its class or its watcher could.
#[derive(Clone, PartialEq)]
pub struct PodRecord {
    pub class: Arc<PodClass>,
    /// The name is needed only to patch the pod, so it is dropped once the pod can need no more patches.
    pub name_to_patch: Option<Text>,
    /// The pod's creation time, in Unix seconds. 32 bits last until 2106, and they make this record a quarter smaller.
    pub created: u32,
    /// The pod's index, if its class says that it has one.
    pub index: u32,
}

impl PodRecord {
    /// Returns the key of a group in this pod's namespace.
    pub fn key_of(&self, format: &'static dyn Format, name: GroupName) -> GroupKey {
        GroupKey {
            name,
            format,
            namespace: self.class.namespace.clone(),
        }
    }

    /// Returns the record that the pod has once it names this group, and has had this edit.
    /// A pod that names another writer's group stays there.
    pub fn patched(
        &self,
        group: &GroupKey,
        edit: Option<LabelEdit>,
        context: &mut Context,
    ) -> Self {
        let mut class = PodClass::clone(&self.class);
        if class.mark == Mark::Missing {
            class.mark = Mark::Ours(group.name);
        }
        match edit {
            Some(LabelEdit::Rejoin(group)) => class.rejoined = Some(group),
            Some(edit) => class.subgroup = edit.subgroup(self.index).flatten(),
            None => {}
        }
        let keeps_name = may_need_patch(&class, group.format);
        Self {
            class: context.pod_classes.intern(class),
            name_to_patch: self.name_to_patch.clone().filter(|_| keeps_name),
            ..*self
        }
    }
}

fn may_need_patch(pod: &PodClass, format: &dyn Format) -> bool {
    match pod.mark {
        Mark::Missing => true,
        Mark::Ours(_) => pod.is_live() && format.may_relabel(pod),
        Mark::Foreign => format.has_our_subgroup_label(pod),
    }
}

impl Watcher for PodWatcher {
    type Key = Uid;
    type Record = PodRecord;

    /// The API server leaves out other schedulers' pods, and protobuf is several times cheaper to decode than JSON.
    fn collection(&self, namespace: Option<&str>) -> Collection {
        let pods = Collection::new("v1", "pods", namespace).encoded_as(Encoding::Protobuf);
        pods.with_field("spec.schedulerName", &self.scheduler)
    }

    fn read(
        &self,
        object: &Object,
        context: &mut Context,
    ) -> Result<Observation<Uid, PodRecord>, DecodeError> {
        let (pod, usage) = match object.decode::<Pod>() {
            Ok(pod) => {
                let usage = usage_of(&pod).ok();
                (pod, usage)
            }
            Err(_) => (
                Pod {
                    metadata: object.metadata()?,
                    ..Pod::default()
                },
                None,
            ),
        };
        Ok(Observation {
            key: Some(pod.metadata.uid.as_str().into()),
            version: pod.metadata.version(),
            record: self.record(&pod, usage, context),
        })
    }
}

impl PodWatcher {
    /// Returns `None` if the scheduler is not served.
    pub fn new(scheduler: Text, settings: &Settings) -> Option<Self> {
        Some(Self {
            format: settings.format_of(&scheduler)?,
            scheduler,
        })
    }

    /// `usage` is `None` if the pod's spec cannot be read.
    fn record(&self, pod: &Pod, usage: Option<Usage>, context: &mut Context) -> Option<PodRecord> {
        let metadata = &pod.metadata;
        let settings = context.settings.clone();
        let membership = membership(&settings, metadata, &self.scheduler).ok()?;
        let format = membership.format;
        let mark = membership.mark();
        let phase = if usage.is_some() {
            phase_of(pod)
        } else {
            Phase::Unreadable
        };
        let is_live = phase == Phase::Live;
        let affects_our_groups = match mark {
            Mark::Ours(_) => true,
            Mark::Missing => is_live,
            // Such a pod lowers the size of the group that it would otherwise have joined.
            Mark::Foreign => is_live && !membership.has_opted_out,
        };
        if !affects_our_groups {
            return None;
        }
        // Only live members shape a group. All other pods share one empty value.
        let requests = match usage {
            Some(usage) if is_live && mark != Mark::Foreign => {
                self.requests(pod, usage, format, context)
            }
            _ => PodRequests::default(),
        };
        let mut gang = membership.gang;
        if let GroupedBy::GangName { finished, .. } = &mut gang.grouped_by
            && phase.is_finished()
        {
            *finished = Some(finish_time(pod));
        }
        let index = gang.index_of(metadata).and_then(|text| text.parse().ok());
        let mut class = PodClass {
            is_indexed: index.is_some(),
            desired_group: gang.group,
            mark,
            foreign_group: None,
            subgroup: subgroup_of(metadata, format).map(|name| context.texts.intern(name)),
            rejoined: metadata
                .label(keys::REJOINED)
                .map(|group| context.texts.intern(group)),
            phase,
            is_replaced: phase == Phase::Succeeded
                && is_replaced(metadata, gang.workload.is_some()),
            is_scheduled: is_live && is_scheduled(pod),
            is_leader: gang.is_leader_pod(metadata),
            grouped_by: gang.grouped_by,
            workload: gang
                .workload
                .map(|workload| context.intern_reference(workload)),
            revision: metadata.label("controller-revision-hash").map(Text::from),
            template_generation: metadata
                .label("pod-template-generation")
                .and_then(|text| text.parse().ok())
                .unwrap_or(0),
            namespace: context.texts.intern(metadata.namespace.as_str()),
            requests: context.intern_requests(requests),
            is_refused: is_live && is_refused(pod),
            grace_seconds: match (phase, metadata.deletion_grace_period_seconds) {
                (Phase::Terminating, Some(seconds)) => seconds.try_into().unwrap_or(u32::MAX),
                _ => 0,
            },
            index_failures: metadata
                .annotation("batch.kubernetes.io/job-index-failure-count")
                .and_then(|text| text.parse().ok())
                .unwrap_or(0),
        };
        if mark == Mark::Foreign && (!class.is_scheduled || format.has_our_subgroup_label(&class)) {
            class.foreign_group = membership
                .marked_group
                .map(|name| context.texts.intern(name));
        }
        Some(PodRecord {
            name_to_patch: may_need_patch(&class, format).then(|| metadata.name.as_str().into()),
            class: context.pod_classes.intern(class),
            created: metadata.created().try_into().unwrap_or(0),
            index: index.unwrap_or(0),
        })
    }

    fn requests(
        &self,
        pod: &Pod,
        usage: Usage,
        format: &dyn Format,
        context: &Context,
    ) -> PodRequests {
        let priority_class = pod.spec.priority_class_name.as_str();
        PodRequests {
            usage,
            scheduler: self.scheduler.clone(),
            priority_class: (!priority_class.is_empty()).then(|| priority_class.into()),
            priority: pod.spec.priority,
            metadata: context.metadata(&pod.metadata, |key| {
                keys::is_read_by_plan(key) || format.info().pod_keys.contains(&key)
            }),
            min_resources: stated_resources::from_annotation(&pod.metadata),
        }
    }
}

/// A finished pod counts as finished even while it is being deleted, because it holds no resources.
pub fn phase_of(pod: &Pod) -> Phase {
    match &*pod.status.phase {
        b"Succeeded" => Phase::Succeeded,
        b"Failed" => Phase::Failed,
        _ if pod.metadata.is_deleting() => Phase::Terminating,
        _ => Phase::Live,
    }
}

/// A container may exit with 0 when it is told to stop. That is no work done, and its owner creates the pod again.
/// `has_workload` also holds for a pod that names its workload only in a label.
fn is_replaced(succeeded_pod: &ObjectMeta, has_workload: bool) -> bool {
    let owner = succeeded_pod.controller().map(reference_to);
    let was_stopped = succeeded_pod.is_deleting() && (has_workload || owner.is_some());
    was_stopped || owner.is_some_and(|owner| owner.keeps_pods_running())
}

/// Returns the time of a finished pod's last change of condition, in Unix seconds.
/// That is when it stopped being ready, or else when it was scheduled or created.
fn finish_time(pod: &Pod) -> i64 {
    let transitions = pod
        .status
        .conditions
        .iter()
        .filter_map(|condition| condition.last_transition_time.as_ref());
    transitions
        .map(|time| time.seconds)
        .fold(pod.metadata.created(), i64::max)
}

pub fn is_scheduled(pod: &Pod) -> bool {
    !pod.spec.node_name.is_empty() || pod.status.phase == "Running"
}

/// A pod that has a nominated node only waits for the victims of its preemption to stop.
pub fn is_refused(pod: &Pod) -> bool {
    let says_unschedulable = pod.status.conditions.iter().any(|condition| {
        condition.r#type == "PodScheduled"
            && condition.status == "False"
            && condition.reason == "Unschedulable"
    });
    says_unschedulable && !is_scheduled(pod) && pod.status.nominated_node_name.is_empty()
}
