//! What each real scheduler does. This is written down apart from the `formats` crate, so that it can check that crate.

pub struct Scheduler {
    /// The `schedulerName` of its pods.
    pub name: &'static str,
    /// The field of a pod's `metadata`, and the key in it, that name the pod's group.
    pub mark: (&'static str, &'static str),
    pub has_min_resources: bool,
    pub counts_succeeded: bool,
    pub evicts_small_gangs: bool,
    pub has_cluster_wide_names: bool,
}

const COSCHEDULING: Scheduler = Scheduler {
    name: "scheduler-plugins-scheduler",
    mark: ("labels", "scheduling.x-k8s.io/pod-group"),
    has_min_resources: true,
    counts_succeeded: false,
    evicts_small_gangs: false,
    has_cluster_wide_names: false,
};

pub static SCHEDULERS: [Scheduler; 4] = [
    Scheduler {
        name: "volcano",
        mark: ("annotations", "scheduling.k8s.io/group-name"),
        counts_succeeded: true,
        ..COSCHEDULING
    },
    COSCHEDULING,
    Scheduler {
        name: "koord-scheduler",
        mark: ("labels", "pod-group.scheduling.sigs.k8s.io"),
        ..COSCHEDULING
    },
    Scheduler {
        name: "kai-scheduler",
        mark: ("annotations", "pod-group-name"),
        has_min_resources: false,
        counts_succeeded: false,
        evicts_small_gangs: true,
        has_cluster_wide_names: true,
    },
];
