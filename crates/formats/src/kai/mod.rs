//! KAI. A group gets the queue, priority and topology that KAI's own pod-grouper would give it.

mod structure;

use crate::crd::Crd;
use crate::{Admission, Format, GroupStatus, json, status};
use podgroup_plan::record::{FieldPath, FieldValue, Fields};
use podgroup_plan::{
    EventNote, EventReason, FormatInfo, HintSources, Hints, MarkKey, Place, PlanFormat,
    QueueReason, Rendered, Resources, Structure, Text, Usage, quoted,
};
use schemars::JsonSchema;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const QUEUE_LABEL: &str = "kai.scheduler/queue";
const NODE_POOL_LABEL: &str = "kai.scheduler/node-pool";
const PREEMPTIBILITY_LABEL: &str = "kai.scheduler/preemptibility";
const PRIORITY_LABEL: &str = "priorityClassName";

const PRIORITY_FIELD: FieldPath = FieldPath::top_level("priorityClassName");
const PREEMPTIBILITY_FIELD: FieldPath = FieldPath::top_level("preemptibility");
const TOPOLOGY_FIELD: FieldPath = FieldPath::nested("topologyConstraint", "topology");
const REQUIRED_LEVEL_FIELD: FieldPath =
    FieldPath::nested("topologyConstraint", "requiredTopologyLevel");
const PREFERRED_LEVEL_FIELD: FieldPath =
    FieldPath::nested("topologyConstraint", "preferredTopologyLevel");

/// Each of these annotations on a workload sets the field beside it.
const TOPOLOGY_ANNOTATIONS: [(&str, FieldPath); 3] = [
    ("kai.scheduler/topology", TOPOLOGY_FIELD),
    (
        "kai.scheduler/topology-required-placement",
        REQUIRED_LEVEL_FIELD,
    ),
    (
        "kai.scheduler/topology-preferred-placement",
        PREFERRED_LEVEL_FIELD,
    ),
];

pub struct Kai;

impl PlanFormat for Kai {
    fn info(&self) -> &'static FormatInfo {
        &FormatInfo {
            name: "kai",
            default_scheduler: "kai-scheduler",
            api_version: "scheduling.run.ai/v2alpha2",
            mark_key: MarkKey::Annotation("pod-group-name"),
            hint_fields: &[
                PRIORITY_FIELD,
                PREEMPTIBILITY_FIELD,
                TOPOLOGY_FIELD,
                REQUIRED_LEVEL_FIELD,
                PREFERRED_LEVEL_FIELD,
            ],
            structure_fields: &[structure::SUBGROUPS_FIELD],
            subgroup_label: Some(structure::SUBGROUP_LABEL),
            own_gang_annotation: None,
            gang_annotations: &[],
            pod_keys: &[
                QUEUE_LABEL,
                NODE_POOL_LABEL,
                PREEMPTIBILITY_LABEL,
                PRIORITY_LABEL,
            ],
            workload_key_prefixes: &["kai.scheduler/", PRIORITY_LABEL],
            size_annotation: Some("kai.scheduler/batch-min-member"),
            kinds_sized_in_roles: &["JobSet"],
            smallest_min_member: 1,
            has_min_resources: false,
            admits_by_reservation: false,
            has_queues: true,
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
        let mut hints = Hints::default();
        hints
            .fields
            .insert(PRIORITY_FIELD, FieldValue::Text(priority_class(sources)));
        if let Some(value) = preemptibility(sources, notes) {
            hints
                .fields
                .insert(PREEMPTIBILITY_FIELD, FieldValue::Text(value));
        }
        for (key, field) in TOPOLOGY_ANNOTATIONS {
            if sources.inherit_annotations
                && let Some(value) = sources.workload.annotations.get(key)
                && !value.is_empty()
            {
                hints.fields.insert(field, FieldValue::Text(value.clone()));
            }
        }
        if let Some(pool) = topmost_label(sources, NODE_POOL_LABEL) {
            hints.copied.labels.insert(NODE_POOL_LABEL.into(), pool);
        }
        hints.queue = topmost_label(sources, QUEUE_LABEL)
            .map(|queue| (queue, QueueReason::Label(QUEUE_LABEL)));
        hints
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
}

/// Looks for a label on the Deployment, then on the workload, and then on the pods.
fn topmost_label(sources: &HintSources<'_>, key: &str) -> Option<Text> {
    let owners = sources.deployment.into_iter().chain([sources.workload]);
    let mut values = owners
        .chain(sources.pod_metadata())
        .filter_map(|metadata| metadata.labels.get(key));
    values.find(|value| !value.is_empty()).cloned()
}

fn priority_class(sources: &HintSources<'_>) -> Text {
    let default = if sources.deployment.is_some() {
        "inference"
    } else {
        "train"
    };
    let requested =
        topmost_label(sources, PRIORITY_LABEL).or_else(|| sources.pod.priority_class.clone());
    requested.unwrap_or_else(|| default.into())
}

fn preemptibility(sources: &HintSources<'_>, notes: &mut Vec<EventNote>) -> Option<Text> {
    let value = topmost_label(sources, PREEMPTIBILITY_LABEL)?;
    if matches!(&*value, "preemptible" | "non-preemptible") {
        return Some(value);
    }
    notes.push(EventReason::InvalidHint.note(format!(
        "{PREEMPTIBILITY_LABEL} is {}, which is ignored; set it to preemptible or non-preemptible",
        quoted(&value)
    )));
    None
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
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct TopologyConstraint {
    topology: Option<String>,
    required_topology_level: Option<String>,
    preferred_topology_level: Option<String>,
}
