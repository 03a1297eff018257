//! KAI. A group gets the queue, priority and topology that KAI's own pod-grouper would give it.

mod hints;
mod parts;
mod protection;
mod queue;
mod structure;
mod subgroups;
mod topology;

use crate::crd::Crd;
use crate::{
    Admission, Domains, Format, GroupStatus, LabelledNode, Level, Parts, QueueStatus, json, status,
};
use podgroup_plan::record::{FieldPath, Fields, GroupSpec};
use podgroup_plan::{
    EventNote, FormatInfo, GroupInUse, HintSources, Hints, LevelTerms, MarkKey, Place, PlanFormat,
    Rendered, Resources, Structure, Text, TextMap, Usage,
};
use schemars::JsonSchema;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

pub struct Kai;

impl PlanFormat for Kai {
    fn info(&self) -> &'static FormatInfo {
        &FormatInfo {
            name: "kai",
            default_scheduler: "kai-scheduler",
            api_version: "scheduling.run.ai/v2alpha2",
            mark_key: MarkKey::Annotation("pod-group-name"),
            hint_fields: &[hints::PRIORITY_FIELD, hints::PREEMPTIBILITY_FIELD],
            optional_fields: &[
                topology::TOPOLOGY_FIELD,
                topology::REQUIRED_FIELD,
                topology::PREFERRED_FIELD,
                hints::PREEMPTION_DELAY_FIELD,
                hints::GRACE_PERIOD_FIELD,
            ],
            exclusive_field: None,
            structure_fields: &[subgroups::SUBGROUPS_FIELD],
            subgroup_label: Some(subgroups::SUBGROUP_LABEL),
            own_gang_annotation: None,
            gang_annotations: &[],
            pod_keys: &[
                hints::QUEUE,
                hints::NODE_POOL,
                hints::PREEMPTIBILITY,
                hints::PRIORITY,
                hints::PROJECT,
                hints::USER,
                hints::PREEMPTION_DELAY,
                hints::GRACE_PERIOD,
                hints::SEGMENT_SIZE,
                topology::TOPOLOGY,
                topology::REQUIRED,
                topology::PREFERRED,
            ],
            workload_key_prefixes: &[
                "kai.scheduler/",
                hints::PRIORITY,
                hints::PROJECT,
                hints::USER,
            ],
            size_annotation: Some("kai.scheduler/batch-min-member"),
            kinds_sized_in_roles: &["JobSet"],
            smallest_min_member: 1,
            has_min_resources: false,
            admits_by_reservation: false,
            has_queues: true,
            queue_label: Some(hints::QUEUE),
            crd_default_queue: None,
            has_topology: true,
            prefers_topology_of_pods: false,
            fallback_queue: Some("default-queue"),
            reads_deployment: true,
            counts_succeeded: false,
            evicts_small_gangs: true,
            forgets_pods_of_deleted_group: false,
            has_cluster_wide_names: true,
            needs_webhook: false,
        }
    }

    /// KAI's PodGroup has no `minResources`.
    fn min_resources(&self, _: &Usage) -> Resources {
        Resources::new()
    }

    fn hints(&self, sources: &HintSources<'_>, notes: &mut Vec<EventNote>) -> Hints {
        hints::read(sources, notes)
    }

    fn topology_of_levels(
        &self,
        required: Option<&LevelTerms>,
        preferred: Option<&LevelTerms>,
    ) -> Fields {
        topology::of_levels(required, preferred)
    }

    fn topology_of_own_keys(&self, annotations: &TextMap, notes: &mut Vec<EventNote>) -> Fields {
        topology::of_own_keys(annotations, notes)
    }

    fn render(
        &self,
        gang: &Structure<'_>,
        stored: Option<&Fields>,
        unsupported: &BTreeSet<FieldPath>,
    ) -> Rendered {
        structure::render(gang, stored, unsupported)
    }

    fn subgroup_of(
        &self,
        place: Place<'_>,
        current: Option<&Text>,
        fields: &Fields,
    ) -> Option<Text> {
        structure::leaf_of(place, current, fields)
    }

    fn lower_subgroups(&self, fields: &mut Fields, live_by_subgroup: &BTreeMap<&str, u32>) {
        structure::lower_leaves(fields, live_by_subgroup);
    }

    fn protect_pods(&self, desired: &mut GroupSpec, group: &GroupInUse<'_>) {
        protection::protect_pods(desired, group);
    }
}

impl Format for Kai {
    fn crd(&self) -> Crd {
        Crd {
            has_status_subresource: true,
            ..Crd::new::<Spec>(self.info())
        }
    }

    /// KAI reserves nothing in advance. A queue is charged only for the pods that have been scheduled.
    fn group_status(&self, group: &Value) -> GroupStatus {
        let reported = &group["status"];
        let charged = json::read_resources(&reported["resourcesStatus"]["allocated"]);
        let unschedulable = status::last_unschedulable_message(&reported["schedulingConditions"])
            .or_else(|| status::last_unschedulable_message(&reported["conditions"]));
        GroupStatus {
            phase: status::phase(group),
            admission: if charged.is_empty() {
                Admission::Unknown
            } else {
                Admission::Running
            },
            charged,
            unschedulable,
        }
    }

    fn queue_api_version(&self) -> Option<&'static str> {
        Some("scheduling.run.ai/v2")
    }

    fn queue_status(&self, queue: &Value) -> QueueStatus {
        queue::read(queue)
    }

    fn parts(&self, spec: &Value) -> Parts {
        parts::read(spec)
    }

    fn topology_resource(&self) -> Option<(&'static str, &'static str)> {
        Some(("kai.scheduler/v1alpha1", "topologies"))
    }

    fn domains(
        &self,
        level: &Level,
        objects: &[Value],
        nodes: &[LabelledNode<'_>],
    ) -> Option<Domains> {
        parts::domains(level, objects, nodes)
    }
}

// The doc comments below become descriptions in the generated CRD.

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct Spec {
    /// No pod is placed until this many can be, and a running gang below it is evicted.
    #[schemars(range(min = 1))]
    min_member: Option<i32>,
    /// The queue whose quota the group uses.
    queue: Option<String>,
    priority_class_name: Option<String>,
    #[schemars(extend("enum" = ["preemptible", "non-preemptible"]))]
    preemptibility: Option<String>,
    preemption_delay: Option<String>,
    staleness_grace_period: Option<String>,
    topology_constraint: Option<TopologyConstraint>,
    /// The parts of the gang, which pods name in kai.scheduler/subgroup-name. They replace minMember.
    sub_groups: Option<Vec<SubGroup>>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase", extend("x-kubernetes-preserve-unknown-fields" = true))]
#[expect(dead_code, reason = "only its schema is used")]
struct SubGroup {
    #[schemars(length(min = 1))]
    name: String,
    #[schemars(range(min = 0))]
    min_member: Option<i32>,
    parent: Option<String>,
    topology_constraint: Option<TopologyConstraint>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct TopologyConstraint {
    topology: Option<String>,
    required_topology_level: Option<String>,
    preferred_topology_level: Option<String>,
}
