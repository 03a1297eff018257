//! The model schedulers. They place, evict and preempt pods by what the stored objects say, as the real ones do.
//!
//! They know no kind of workload, and none of the `formats` crate, so that they can check that crate.
//! The cases of `likeness/` hold them to the real schedulers.

mod cycle;
mod group;
mod queue;

pub use group::Group;

pub const KAI_SUBGROUP: &str = "kai.scheduler/subgroup-name";
pub const VOLCANO_TASK: &str = "volcano.sh/task-spec";

/// What one real scheduler does.
pub struct Scheduler {
    /// The `schedulerName` of its pods.
    pub name: &'static str,
    /// The field of a pod's `metadata`, and the key in it, that name the pod's group.
    pub mark: (&'static str, &'static str),
    /// It schedules an unmarked pod at once, so it can only be used with the webhook.
    pub needs_webhook: bool,
    pub has_queues: bool,
    /// It tries a group only once the queue has room for the group's `minResources`.
    pub admits_by_reservation: bool,
    pub has_role_minimums: bool,
    /// The scheduler can keep spare replicas and later roles whole.
    pub has_sub_group_policy: bool,
    pub counts_succeeded: bool,
    pub evicts_small_gangs: bool,
    /// It treats a group as a gang only until its first start, unless the group has this annotation.
    pub stays_a_gang_with: Option<&'static str>,
    /// When a group is deleted, it knows none of the group's pods until each has been changed.
    pub forgets_pods: bool,
    pub has_cluster_wide_names: bool,
}

const COSCHEDULING: Scheduler = Scheduler {
    name: "scheduler-plugins-scheduler",
    mark: ("labels", "scheduling.x-k8s.io/pod-group"),
    needs_webhook: true,
    has_queues: false,
    admits_by_reservation: false,
    has_role_minimums: false,
    has_sub_group_policy: false,
    counts_succeeded: false,
    evicts_small_gangs: false,
    stays_a_gang_with: None,
    forgets_pods: false,
    has_cluster_wide_names: false,
};

pub static SCHEDULERS: [Scheduler; 4] = [
    Scheduler {
        name: "volcano",
        mark: ("annotations", "scheduling.k8s.io/group-name"),
        needs_webhook: false,
        has_queues: true,
        admits_by_reservation: true,
        has_role_minimums: true,
        has_sub_group_policy: true,
        counts_succeeded: true,
        ..COSCHEDULING
    },
    COSCHEDULING,
    Scheduler {
        name: "koord-scheduler",
        mark: ("labels", "pod-group.scheduling.sigs.k8s.io"),
        stays_a_gang_with: Some("gang.scheduling.koordinator.sh/match-policy"),
        forgets_pods: true,
        ..COSCHEDULING
    },
    Scheduler {
        name: "kai-scheduler",
        mark: ("annotations", "pod-group-name"),
        needs_webhook: false,
        has_queues: true,
        has_role_minimums: true,
        evicts_small_gangs: true,
        has_cluster_wide_names: true,
        ..COSCHEDULING
    },
];
