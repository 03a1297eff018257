//! KAI. A group gets the queue, priority and topology that KAI's own pod-grouper would give it.

mod hints;
mod parts;
mod protection;
mod queue;
mod spares;
mod structure;
mod subgroups;
mod topology;
mod units;

use crate::crd::Crd;
use crate::sizing::raise_for_next_pods;
use crate::{
    Admission, Domains, Format, GroupStatus, LabelledNode, Level, Parts, QueueStatus, Refusal,
    json, status,
};
use podgroup_plan::record::{Fields, GroupSpec, LabelEdit, PodClass, PodGroup, Role};
use podgroup_plan::{
    Draft, EventNote, FormatInfo, GangKind, HintSources, Hints, IdleGang, MarkKey, PlanFormat,
    Queues, Rendered, Resources, SchedulerKeys, Segments, TopologyFormat, Usage,
};
use schemars::JsonSchema;
use serde_json::Value;

pub struct Kai;

impl PlanFormat for Kai {
    fn info(&self) -> &'static FormatInfo {
        &FormatInfo {
            name: "kai",
            default_scheduler: "kai-scheduler",
            api_version: "scheduling.run.ai/v2alpha2",
            keys: SchedulerKeys {
                mark: MarkKey::Annotation("pod-group-name"),
                size: Some("kai.scheduler/batch-min-member"),
                kinds_sized_in_roles: &["JobSet"],
            },
            hint_fields: &[hints::PRIORITY_FIELD, hints::PREEMPTIBILITY_FIELD],
            optional_fields: &[
                topology::TOPOLOGY_FIELD,
                topology::REQUIRED_FIELD,
                topology::PREFERRED_FIELD,
                hints::PREEMPTION_DELAY_FIELD,
                hints::GRACE_PERIOD_FIELD,
            ],
            structure_fields: &[subgroups::SUBGROUPS_FIELD],
            subgroup_keys: &[MarkKey::Label(subgroups::SUBGROUP_LABEL)],
            own_gang_keys: &[],
            pod_keys: &[
                hints::QUEUE,
                hints::RUN_AI_QUEUE,
                hints::NODE_POOL,
                hints::PREEMPTIBILITY,
                hints::PRIORITY,
                hints::PROJECT,
                hints::USER,
                hints::PREEMPTION_DELAY,
                hints::GRACE_PERIOD,
                hints::MIN_MEMBER,
                topology::SEGMENT_SIZE,
                topology::SEGMENT_REQUIRED,
                topology::SEGMENT_PREFERRED,
                topology::TOPOLOGY,
                topology::REQUIRED,
                topology::PREFERRED,
            ],
            key_prefixes: &[
                "kai.scheduler/",
                hints::RUN_AI_QUEUE,
                hints::PRIORITY,
                hints::PROJECT,
                hints::USER,
            ],
            queues: Some(Queues {
                labels: &[hints::QUEUE, hints::RUN_AI_QUEUE],
                crd_default: None,
                fallback: Some("default-queue"),
            }),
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

    fn topology(&self) -> Option<&dyn TopologyFormat> {
        Some(&topology::TopologyConstraint)
    }

    fn render(
        &self,
        draft: &Draft<'_>,
        spec: &mut GroupSpec,
        notes: &mut Vec<EventNote>,
    ) -> Rendered {
        let mut rendered = Rendered::default();
        let mut roles_to_keep_whole = Vec::new();
        if draft.gang.kind != GangKind::Outdated {
            spec.min_member = draft.gang.size.needed.max(1);
            roles_to_keep_whole = structure::render(draft, &mut spec.fields, &mut rendered);
        }
        let has_roles =
            matches!(draft.gang.kind, GangKind::Roles(_)) || !rendered.segments.is_empty();
        rendered.size_reason = protection::protect_pods(draft, has_roles, spec);
        spares::keep_whole(draft, &roles_to_keep_whole, &mut spec.fields, &mut rendered);
        notes.extend(subgroups::note_on_size(&spec.fields));
        let held_back = draft.gang.size.needed.saturating_sub(spec.min_member);
        let stage = draft.reservation.current_stage.pods;
        rendered.reserved_pods = stage.saturating_sub(held_back).max(1);
        rendered
    }

    fn render_idle(&self, idle: &IdleGang<'_>, spec: &mut GroupSpec) {
        raise_for_next_pods(idle, 0, spec);
    }

    fn may_relabel(&self, pod: &PodClass) -> bool {
        !pod.is_scheduled
    }

    fn relabel(
        &self,
        pod: &PodClass,
        role: Option<&str>,
        segments: Option<&Segments>,
        spec: &GroupSpec,
        _: Option<&PodGroup>,
    ) -> Option<LabelEdit> {
        if let Some((role, segments)) = role.zip(segments) {
            return crate::segments::relabel(
                pod,
                role,
                units::replica_in_name(pod, segments),
                segments,
            );
        }
        let leaf = subgroups::leaf_of(pod, role, &spec.fields);
        (leaf != pod.subgroup).then_some(LabelEdit::Subgroup(leaf))
    }

    fn evicts_broken_gangs(&self) -> bool {
        true
    }
}

impl Format for Kai {
    fn has_our_subgroup_label(&self, pod: &PodClass) -> bool {
        let is_removed = |role| subgroups::leaf_of(pod, role, &Fields::new()).is_none();
        pod.subgroup.is_some()
            && [pod.role(), Some(Role::REST), None]
                .into_iter()
                .any(is_removed)
    }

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

    fn read_refusal<'a>(&self, message: &'a str) -> Refusal<'a> {
        queue::read_refusal(message)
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
    /// How many of its children a parent needs. Without it, a parent needs all of them.
    #[schemars(range(min = 0))]
    min_sub_group: Option<i32>,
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
