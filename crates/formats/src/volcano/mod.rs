//! Volcano. A group is the same as the one that Volcano's own pg-controller would create.

mod hyper_nodes;
mod parts;
mod policies;
mod queue;
mod segments;
mod size;
mod structure;
mod tasks;
mod topology;

use crate::crd::{Amounts, Crd};
use crate::{
    Admission, Domains, Format, GroupStatus, LabelledNode, Level, Parts, QueueStatus, Refusal,
    json, status,
};
use podgroup_plan::record::{
    FieldPath, FieldValue, Fields, GroupSpec, GroupedBy, LabelEdit, Metadata, PodClass, PodGroup,
    Role,
};
use podgroup_plan::{
    Draft, EventNote, FormatInfo, GangKind, HintSources, Hints, IdleGang, MarkKey, MemberCounts,
    PlanFormat, Queues, Rendered, Resources, SchedulerKeys, Segments, TextMap, TopologyFormat,
    Usage,
};
use schemars::JsonSchema;
use serde_json::Value;
use std::collections::BTreeMap;

const API_VERSION: &str = "scheduling.volcano.sh/v1beta1";

const PREFIX: &str = "volcano.sh/";
const PREEMPTABLE: &str = "volcano.sh/preemptable";
const COOLDOWN: &str = "volcano.sh/cooldown-time";
const REVOCABLE_ZONE: &str = "volcano.sh/revocable-zone";
const MIN_AVAILABLE: &str = "volcano.sh/jdb-min-available";
const MAX_UNAVAILABLE: &str = "volcano.sh/jdb-max-unavailable";
/// The scheduler writes these annotations on a group, so a workload's must not replace them.
const WRITTEN_BY_SCHEDULER: [&str; 2] = [
    "volcano.sh/job-allocated-hypernode",
    "volcano.sh/forward-cluster",
];

const PRIORITY_FIELD: FieldPath = FieldPath::top_level("priorityClassName");

pub struct Volcano;

impl PlanFormat for Volcano {
    fn info(&self) -> &'static FormatInfo {
        &FormatInfo {
            name: "volcano",
            default_scheduler: "volcano",
            api_version: API_VERSION,
            keys: SchedulerKeys {
                mark: MarkKey::Annotation("scheduling.k8s.io/group-name"),
                size: None,
                kinds_sized_in_roles: &[],
            },
            hint_fields: &[PRIORITY_FIELD],
            optional_fields: &[
                topology::MODE_FIELD,
                topology::TIER_FIELD,
                topology::TIER_NAME_FIELD,
            ],
            structure_fields: &[policies::POLICY_FIELD, tasks::TASKS_FIELD],
            subgroup_keys: &tasks::TASK_KEYS,
            own_gang_keys: &[],
            pod_keys: &[
                PREEMPTABLE,
                COOLDOWN,
                REVOCABLE_ZONE,
                MIN_AVAILABLE,
                MAX_UNAVAILABLE,
                topology::MODE,
                topology::TIER,
                topology::TIER_NAME,
            ],
            key_prefixes: &[PREFIX],
            queues: Some(Queues {
                labels: &[],
                crd_default: Some("default"),
                fallback: None,
            }),
            has_cluster_wide_names: false,
            needs_webhook: false,
        }
    }

    fn min_resources(&self, usage: &Usage) -> Resources {
        usage.quota_resources()
    }

    fn hints(&self, sources: &HintSources<'_>, _: &mut Vec<EventNote>) -> Hints {
        let class = sources
            .stated_priority_class
            .or(sources.highest_priority_class);
        Hints {
            fields: Fields::from_iter(
                class.map(|class| (PRIORITY_FIELD, FieldValue::Text(class.clone()))),
            ),
            copied: copied_metadata(sources),
            ..Hints::default()
        }
    }

    fn topology(&self) -> Option<&dyn TopologyFormat> {
        Some(&topology::NetworkTopology)
    }

    fn render(
        &self,
        draft: &Draft<'_>,
        spec: &mut GroupSpec,
        notes: &mut Vec<EventNote>,
    ) -> Rendered {
        if draft.gang.kind == GangKind::Outdated {
            return Rendered::default();
        }
        topology::give_way_to_hand_set_tier(draft.stored, &mut spec.fields);
        let mut rendered = size::render(self, draft, spec, notes);
        structure::render(draft, &mut spec.fields, &mut rendered);
        rendered
    }

    fn render_idle(&self, idle: &IdleGang<'_>, spec: &mut GroupSpec) {
        size::render_idle(idle, spec);
    }

    /// Volcano's webhook checks a queue only for a new group, and its queue controller keeps a group in its first queue.
    fn notices_patched_queue(&self) -> bool {
        false
    }

    /// A running pod may need a task too, because its role can get spare pods or segments later.
    fn may_relabel(&self, pod: &PodClass) -> bool {
        let has_role = matches!(pod.grouped_by, GroupedBy::Rule { .. })
            || pod.role().is_some()
            || pod.is_leader;
        (has_role && pod.subgroup.is_none()) || pod.is_indexed
    }

    /// A task label does no harm in a group without that task, so it is never removed. Only a segment replaces one.
    fn relabel(
        &self,
        pod: &PodClass,
        role: Option<&str>,
        segments: Option<&Segments>,
        spec: &GroupSpec,
        _: Option<&PodGroup>,
    ) -> Option<LabelEdit> {
        let role = role.or(pod.is_leader.then_some(Role::LEADER))?;
        if let Some(segments) = segments {
            return crate::segments::relabel(pod, role, None, segments);
        }
        let task = tasks::task_of(role, &spec.fields).filter(|_| tasks::is_free(pod))?;
        Some(LabelEdit::Subgroup(Some(task)))
    }
}

fn copied_metadata(sources: &HintSources<'_>) -> Metadata {
    let mut annotations = TextMap::new();
    if sources.inherit_annotations {
        // The nearest owner's values are copied last, so that they win.
        for owner in sources.owners.iter().rev() {
            annotations.extend(owner.annotations.clone());
        }
        annotations
            .retain(|key, _| key.starts_with(PREFIX) && !WRITTEN_BY_SCHEDULER.contains(&&**key));
    }
    let pod = &sources.pod.metadata;
    let disruption_budget = if pod.annotations.contains_key(MIN_AVAILABLE) {
        MIN_AVAILABLE
    } else {
        MAX_UNAVAILABLE
    };
    annotations.extend(select(
        &pod.annotations,
        &[PREEMPTABLE, COOLDOWN, REVOCABLE_ZONE, disruption_budget],
    ));
    Metadata {
        labels: select(&pod.labels, &[PREEMPTABLE, COOLDOWN]),
        annotations,
    }
}

fn select(from: &TextMap, keys: &[&str]) -> TextMap {
    let found = keys.iter().filter_map(|key| from.get_key_value(*key));
    found
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

impl Format for Volcano {
    /// Volcano names its own Job's group `<name>-<uid>`, which looks like one of ours if the Job is called `podgroup`.
    fn is_of_own_job(&self, owner_api_version: &str) -> bool {
        owner_api_version.starts_with("batch.volcano.sh/")
    }

    fn admits_by_reservation(&self) -> bool {
        true
    }

    fn pods_towards_size(&self, counts: MemberCounts) -> u32 {
        counts.live + counts.succeeded
    }

    fn crd(&self) -> Crd {
        Crd::new::<Spec>(self.info())
    }

    fn group_status(&self, group: &Value) -> GroupStatus {
        let phase = status::phase(group);
        let admission = match phase.as_deref() {
            Some("Pending") => Admission::Pending,
            Some("Inqueue") => Admission::Reserved,
            // Volcano calls a group `Unknown` when only some of its pods run.
            Some("Running" | "Unknown") => Admission::Running,
            Some("Completed") => Admission::Finished,
            _ => Admission::Unknown,
        };
        GroupStatus {
            phase,
            admission,
            charged: json::min_resources(&group["spec"]),
            unschedulable: status::last_unschedulable_message(&group["status"]["conditions"]),
        }
    }

    fn queue_api_version(&self) -> Option<&'static str> {
        Some(API_VERSION)
    }

    fn queue_status(&self, queue: &Value) -> QueueStatus {
        queue::read(queue)
    }

    fn read_refusal<'a>(&self, message: &'a str) -> Refusal<'a> {
        queue::read_refusal(message)
    }

    fn parts(&self, spec: &Value) -> Parts {
        parts::read(spec)
    }

    fn topology_resource(&self) -> Option<(&'static str, &'static str)> {
        Some(("topology.volcano.sh/v1alpha1", "hypernodes"))
    }

    fn domains(
        &self,
        level: &Level,
        objects: &[Value],
        nodes: &[LabelledNode<'_>],
    ) -> Option<Domains> {
        hyper_nodes::domains(level, objects, nodes)
    }
}

// The doc comments below become descriptions in the generated CRD.

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct Spec {
    /// No pod is placed until this many can be.
    #[schemars(range(min = 0))]
    min_member: Option<i32>,
    /// What the queue must have free before the group is admitted.
    min_resources: Option<Amounts>,
    /// The queue whose quota the group uses.
    #[schemars(length(max = 253), extend("default" = "default"))]
    #[schemars(regex(
        pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
    ))]
    queue: Option<String>,
    #[schemars(length(max = 253))]
    priority_class_name: Option<String>,
    network_topology: Option<NetworkTopology>,
    /// How many pods the group needs of each task, which a pod names in volcano.sh/task-spec.
    min_task_member: Option<BTreeMap<String, i32>>,
    /// Each policy splits the pods that it selects into sub-groups, which are placed whole or not at all.
    sub_group_policy: Option<Vec<SubGroupPolicy>>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase", extend("x-kubernetes-preserve-unknown-fields" = true))]
#[expect(dead_code, reason = "only its schema is used")]
struct SubGroupPolicy {
    name: String,
    label_selector: Option<LabelSelector>,
    /// Pods that have the same values of these labels are in the same sub-group.
    match_label_keys: Option<Vec<String>>,
    /// No pod of a sub-group is placed until this many can be.
    #[schemars(range(min = 1), extend("default" = 1))]
    sub_group_size: Option<i32>,
    /// No pod of the group is placed until this many sub-groups can be.
    #[schemars(range(min = 0), extend("default" = 0))]
    min_sub_groups: Option<i32>,
    network_topology: Option<NetworkTopology>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct LabelSelector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Requirement {
    key: String,
    operator: String,
    values: Option<Vec<String>>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct NetworkTopology {
    #[schemars(extend("enum" = ["hard", "soft"], "default" = "hard"))]
    mode: Option<String>,
    #[schemars(range(min = 0))]
    highest_tier_allowed: Option<i32>,
    #[schemars(length(max = 253))]
    highest_tier_name: Option<String>,
}
