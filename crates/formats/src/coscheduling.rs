//! The coscheduling plugin of scheduler-plugins. Koordinator has the same PodGroup, and shares much of this file.

use crate::crd::{Amounts, Crd};
use crate::sizing::{raise_for_next_pods, set_size_and_reservation};
use crate::{Admission, Format, GroupStatus, json, status};
use podgroup_plan::record::GroupSpec;
use podgroup_plan::{
    Draft, EventNote, FormatInfo, GangKind, IdleGang, MAX_PODS, MarkKey, PlanFormat, Rendered,
    Resources, SchedulerKeys, Usage,
};
use schemars::JsonSchema;
use serde_json::Value;

/// No gang reaches this `minMember`, so the group lets no pod start.
pub(crate) const CLOSED: u32 = MAX_PODS;

pub(crate) const INFO: FormatInfo = FormatInfo {
    name: "coscheduling",
    default_scheduler: "scheduler-plugins-scheduler",
    api_version: "scheduling.x-k8s.io/v1alpha1",
    keys: SchedulerKeys {
        mark: MarkKey::Label("scheduling.x-k8s.io/pod-group"),
        size: None,
        kinds_sized_in_roles: &[],
    },
    hint_fields: &[],
    optional_fields: &[],
    structure_fields: &[],
    subgroup_keys: &[],
    own_gang_keys: &[],
    pod_keys: &[],
    key_prefixes: &[],
    queues: None,
    has_cluster_wide_names: false,
    needs_webhook: true,
};

pub struct Coscheduling;

impl PlanFormat for Coscheduling {
    fn info(&self) -> &'static FormatInfo {
        &INFO
    }

    fn render(
        &self,
        draft: &Draft<'_>,
        spec: &mut GroupSpec,
        notes: &mut Vec<EventNote>,
    ) -> Rendered {
        render_flat_group(self, draft, spec, notes)
    }

    fn render_idle(&self, idle: &IdleGang<'_>, spec: &mut GroupSpec) {
        // The scheduler tries a new pod within milliseconds, and nobody knows the size of a named gang's next run.
        if idle.is_named {
            spec.min_member = CLOSED;
        }
        raise_for_next_pods(idle, 0, spec);
    }

    fn min_resources(&self, usage: &Usage) -> Resources {
        // A pod may not preempt others unless its group's `minResources` are free already.
        // A lone pod cannot start in part, so it would gain nothing in return.
        if usage.pods <= 1 {
            return Resources::new();
        }
        // The scheduler looks for each key in the nodes' free capacity, where it would never find `requests.cpu`.
        usage.node_resources()
    }

    fn size_of(&self, stored: &GroupSpec) -> Option<u32> {
        Some(stored.min_member).filter(|size| *size != CLOSED)
    }
}

/// Nothing is held for such a group, so it reserves only for its current stage.
pub(crate) fn render_flat_group(
    format: &dyn PlanFormat,
    draft: &Draft<'_>,
    spec: &mut GroupSpec,
    notes: &mut Vec<EventNote>,
) -> Rendered {
    if draft.gang.kind == GangKind::Outdated {
        return Rendered::default();
    }
    // The CRD refuses a size of 0, so such a gang is written as one pod.
    let size = draft.gang.size.needed.max(1);
    let pods = draft.live_members.iter();
    let one_pod = Usage::of_first(pods.map(|(pod, count)| (&pod.requests.usage, *count)), 1);
    let usage = Some(&draft.reservation.current_stage).filter(|usage| usage.pods > 0);
    set_size_and_reservation(format, draft, size, usage.unwrap_or(&one_pod), spec, notes)
}

impl Format for Coscheduling {
    fn crd(&self) -> Crd {
        Crd {
            has_status_subresource: true,
            ..Crd::new::<Spec>(&INFO)
        }
    }

    fn group_status(&self, group: &Value) -> GroupStatus {
        let phase = status::phase(group);
        let admission = match phase.as_deref() {
            Some("Pending") => Admission::Pending,
            Some("Running") => Admission::Running,
            Some("Finished") => Admission::Finished,
            _ => Admission::Unknown,
        };
        GroupStatus {
            phase,
            admission,
            charged: json::min_resources(&group["spec"]),
            unschedulable: None,
        }
    }
}

// The doc comments below become descriptions in the generated CRD.

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
pub(crate) struct Spec {
    /// No pod is placed until this many can be.
    #[schemars(range(min = 1))]
    min_member: Option<i32>,
    /// What the nodes must have free before the group is tried.
    min_resources: Option<Amounts>,
    schedule_timeout_seconds: Option<i32>,
}
