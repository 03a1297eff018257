//! scheduler-plugins' coscheduling, and Koordinator, which has the same group under older names.

use crate::crd::{Amounts, Definition};
use podgroup_rules::{Contract, Format, Mark, Resources, Usage};
use schemars::JsonSchema;

pub struct Coscheduling {
    contract: &'static Contract,
    has_status_subresource: bool,
}

const CONTRACT: Contract = Contract {
    name: "coscheduling",
    usual_scheduler: "scheduler-plugins-scheduler",
    api_version: "scheduling.x-k8s.io/v1alpha1",
    mark: Mark::Label("scheduling.x-k8s.io/pod-group"),
    fields: &[],
    pod_keys: &[],
    owner_prefixes: &[],
    size_annotation: None,
    smallest_min_member: 1,
    queue_api_version: None,
    fallback_queue: None,
    reads_deployment: false,
    counts_succeeded: false,
    evicts_small_gangs: false,
    cluster_wide_names: false,
    needs_mark_at_birth: true,
};

pub static COSCHEDULING: Coscheduling = Coscheduling {
    contract: &CONTRACT,
    has_status_subresource: true,
};

pub static KOORDINATOR: Coscheduling = Coscheduling {
    contract: &Contract {
        name: "koordinator",
        usual_scheduler: "koord-scheduler",
        api_version: "scheduling.sigs.k8s.io/v1alpha1",
        mark: Mark::Label("pod-group.scheduling.sigs.k8s.io"),
        ..CONTRACT
    },
    has_status_subresource: false,
};

impl Format for Coscheduling {
    fn contract(&self) -> &'static Contract {
        self.contract
    }

    /// Each key is taken from the nodes' free capacity, so one such as `requests.cpu` could never be met.
    fn min_resources(&self, usage: &Usage) -> Resources {
        usage.node_resources()
    }
}

impl crate::Scheduler for Coscheduling {
    fn definition(&self) -> Definition {
        Definition {
            has_status_subresource: self.has_status_subresource,
            ..Definition::of::<Spec>(self.contract)
        }
    }
}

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
