//! The coscheduling plugin of scheduler-plugins, and Koordinator, which has the same PodGroup under older names.

use crate::crd::{Amounts, Crd};
use crate::{Admission, Format, GroupStatus, json, status};
use podgroup_plan::{FormatInfo, MarkKey, PlanFormat, Resources, Usage, keys};
use schemars::JsonSchema;
use serde_json::Value;

pub struct Coscheduling {
    info: &'static FormatInfo,
    has_status_subresource: bool,
    /// A pod may not preempt others unless its group's `minResources` are free already.
    min_resources_forbid_preemption: bool,
}

const INFO: FormatInfo = FormatInfo {
    name: "coscheduling",
    default_scheduler: "scheduler-plugins-scheduler",
    api_version: "scheduling.x-k8s.io/v1alpha1",
    mark_key: MarkKey::Label("scheduling.x-k8s.io/pod-group"),
    hint_fields: &[],
    optional_fields: &[],
    exclusive_field: None,
    structure_fields: &[],
    subgroup_label: None,
    own_gang_annotation: None,
    gang_annotations: &[],
    pod_keys: &[],
    workload_key_prefixes: &[],
    size_annotation: None,
    kinds_sized_in_roles: &[],
    smallest_min_member: 1,
    has_min_resources: true,
    admits_by_reservation: false,
    has_queues: false,
    queue_label: None,
    crd_default_queue: None,
    has_topology: false,
    prefers_topology_of_pods: false,
    fallback_queue: None,
    reads_deployment: false,
    counts_succeeded: false,
    evicts_small_gangs: false,
    forgets_pods_of_deleted_group: false,
    has_cluster_wide_names: false,
    needs_webhook: true,
};

pub static COSCHEDULING: Coscheduling = Coscheduling {
    info: &INFO,
    has_status_subresource: true,
    min_resources_forbid_preemption: true,
};

pub static KOORDINATOR: Coscheduling = Coscheduling {
    info: &FormatInfo {
        name: "koordinator",
        default_scheduler: "koord-scheduler",
        api_version: "scheduling.sigs.k8s.io/v1alpha1",
        mark_key: MarkKey::Label("pod-group.scheduling.sigs.k8s.io"),
        own_gang_annotation: Some("gang.scheduling.koordinator.sh/name"),
        forgets_pods_of_deleted_group: true,
        subgroup_label: Some(keys::REJOINED),
        // By default Koordinator treats a group as a gang only until it has started once.
        gang_annotations: &[(
            "gang.scheduling.koordinator.sh/match-policy",
            "waiting-and-running",
        )],
        ..INFO
    },
    has_status_subresource: false,
    min_resources_forbid_preemption: false,
};

impl PlanFormat for Coscheduling {
    fn info(&self) -> &'static FormatInfo {
        self.info
    }

    fn min_resources(&self, usage: &Usage) -> Resources {
        // A lone pod cannot start in part, so it would gain nothing in return.
        if self.min_resources_forbid_preemption && usage.pods <= 1 {
            return Resources::new();
        }
        // The scheduler looks for each key in the nodes' free capacity, where it would never find `requests.cpu`.
        usage.node_resources()
    }
}

impl Format for Coscheduling {
    fn crd(&self) -> Crd {
        Crd {
            has_status_subresource: self.has_status_subresource,
            ..Crd::new::<Spec>(self.info)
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
struct Spec {
    /// No pod is placed until this many can be.
    #[schemars(range(min = 1))]
    min_member: Option<i32>,
    /// What the nodes must have free before the group is tried.
    min_resources: Option<Amounts>,
    schedule_timeout_seconds: Option<i32>,
}
