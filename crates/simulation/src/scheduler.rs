//! What each real scheduler does. This is written down apart from the `formats` crate, so that it can check that crate.

pub struct Scheduler {
    /// The `schedulerName` of its pods.
    pub name: &'static str,
    /// The field of a pod's `metadata`, and the key in it, that name the pod's group.
    pub mark: (&'static str, &'static str),
    pub has_min_resources: bool,
    /// A lone pod's group has no `minResources`, which would keep the pod from preempting.
    pub spares_lone_pods: bool,
    pub has_role_minimums: bool,
    /// The scheduler can keep spare replicas and later stages whole.
    pub has_sub_group_policy: bool,
    pub counts_succeeded: bool,
    pub evicts_small_gangs: bool,
    pub has_cluster_wide_names: bool,
}

const COSCHEDULING: Scheduler = Scheduler {
    name: "scheduler-plugins-scheduler",
    mark: ("labels", "scheduling.x-k8s.io/pod-group"),
    has_min_resources: true,
    spares_lone_pods: true,
    has_role_minimums: false,
    has_sub_group_policy: false,
    counts_succeeded: false,
    evicts_small_gangs: false,
    has_cluster_wide_names: false,
};

pub static SCHEDULERS: [Scheduler; 4] = [
    Scheduler {
        name: "volcano",
        mark: ("annotations", "scheduling.k8s.io/group-name"),
        spares_lone_pods: false,
        has_role_minimums: true,
        has_sub_group_policy: true,
        counts_succeeded: true,
        ..COSCHEDULING
    },
    COSCHEDULING,
    Scheduler {
        name: "koord-scheduler",
        mark: ("labels", "pod-group.scheduling.sigs.k8s.io"),
        spares_lone_pods: false,
        ..COSCHEDULING
    },
    Scheduler {
        name: "kai-scheduler",
        mark: ("annotations", "pod-group-name"),
        has_min_resources: false,
        spares_lone_pods: false,
        has_role_minimums: true,
        has_sub_group_policy: false,
        counts_succeeded: false,
        evicts_small_gangs: true,
        has_cluster_wide_names: true,
    },
];
