//! The table of cases. Each has a hand-written group, so no controller takes part.

use serde_json::{Value, json};

/// Every pod needs one GPU.
#[derive(Clone)]
pub struct Case {
    pub name: &'static str,
    /// The group, without its name.
    pub group: Value,
    /// The GPUs in the group's `minResources`.
    pub reserved_gpus: Option<u64>,
    /// The labels of each pod.
    pub pods: Vec<Value>,
    pub gpus: u64,
    pub queue_limit: Option<u64>,
    pub event: Option<Event>,
    /// For each scheduler that the case applies to, how many of the pods run before the event, and after it.
    pub running: Vec<(&'static str, [usize; 2])>,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// All running pods succeed, and then one more pod is created.
    NextWaveBegins,
    PodIsDeleted,
    MinMemberBecomes(u64),
    /// The group is deleted, and is created again with this `minMember`.
    GroupIsReplaced(u64),
    /// A pod of a higher priority needs one GPU.
    UrgentPodArrives,
}

const VOLCANO: &str = "volcano";
const KAI: &str = "kai-scheduler";
const COSCHEDULING: &str = "scheduler-plugins-scheduler";
const KOORDINATOR: &str = "koord-scheduler";

pub fn cases() -> Vec<Case> {
    [flat_groups(), events(), structures()].concat()
}

fn flat(name: &'static str, min_member: u64, pods: usize, gpus: u64) -> Case {
    Case {
        name,
        group: json!({"spec": {"minMember": min_member}}),
        reserved_gpus: None,
        pods: vec![json!({}); pods],
        gpus,
        queue_limit: None,
        event: None,
        running: Vec::new(),
    }
}

impl Case {
    fn runs(mut self, schedulers: &[&'static str], before_and_after: [usize; 2]) -> Self {
        let outcomes = schedulers.iter().map(|name| (*name, before_and_after));
        self.running.extend(outcomes);
        self
    }

    fn then(self, event: Event) -> Self {
        Self {
            event: Some(event),
            ..self
        }
    }
}

fn flat_groups() -> Vec<Case> {
    let all = [VOLCANO, KAI, COSCHEDULING, KOORDINATOR];
    let in_queue = |limit, case| Case {
        queue_limit: Some(limit),
        ..case
    };
    let reserving = |gpus, case| Case {
        reserved_gpus: Some(gpus),
        ..case
    };
    vec![
        flat("enough pods and GPUs", 3, 3, 3).runs(&all, [3, 3]),
        flat("too few GPUs", 3, 3, 2).runs(&all, [0, 0]),
        flat("too few pods", 3, 2, 3).runs(&all, [0, 0]),
        flat("a spare pod", 2, 3, 2).runs(&all, [2, 2]),
        in_queue(2, flat("a spare pod beyond the queue", 2, 3, 3)).runs(&[VOLCANO, KAI], [2, 2]),
        in_queue(2, flat("a gang beyond the queue", 3, 3, 3)).runs(&[VOLCANO, KAI], [0, 0]),
        in_queue(
            2,
            reserving(3, flat("a reservation beyond the queue", 1, 1, 3)),
        )
        .runs(&[VOLCANO], [0, 0]),
    ]
}

fn events() -> Vec<Case> {
    let mut always_a_gang = flat("a next wave under a match policy", 2, 2, 2);
    always_a_gang.group["metadata"] = json!({"annotations": {"gang.scheduling.koordinator.sh/match-policy": "waiting-and-running"}});
    vec![
        flat("a next wave", 2, 2, 2)
            .then(Event::NextWaveBegins)
            .runs(&[VOLCANO, KOORDINATOR], [2, 1])
            .runs(&[KAI, COSCHEDULING], [2, 0]),
        always_a_gang
            .then(Event::NextWaveBegins)
            .runs(&[KOORDINATOR], [2, 0]),
        flat("a lost pod", 3, 3, 3)
            .then(Event::PodIsDeleted)
            .runs(&[VOLCANO, COSCHEDULING, KOORDINATOR], [3, 2])
            .runs(&[KAI], [3, 0]),
        flat("a size above the running pods", 2, 2, 3)
            .then(Event::MinMemberBecomes(3))
            .runs(&[VOLCANO, COSCHEDULING, KOORDINATOR], [2, 2])
            .runs(&[KAI], [2, 0]),
        flat("a group that is created again", 3, 2, 3)
            .then(Event::GroupIsReplaced(2))
            .runs(&[VOLCANO, KAI, COSCHEDULING], [0, 2])
            .runs(&[KOORDINATOR], [0, 0]),
        flat("a preemption", 2, 3, 3)
            .then(Event::UrgentPodArrives)
            .runs(&[VOLCANO, KAI], [3, 2]),
        flat("a preemption without a spare pod", 3, 3, 3)
            .then(Event::UrgentPodArrives)
            .runs(&[VOLCANO, KAI], [3, 0]),
    ]
}

fn structures() -> Vec<Case> {
    let labelled = |name, key: &str, values: &[&str], gpus, spec: Value| Case {
        group: json!({"spec": spec}),
        pods: values.iter().map(|value| json!({key: value})).collect(),
        ..flat(name, 0, 0, gpus)
    };
    let policy = |values: &[&str], size: u64| {
        let selector =
            json!({"matchExpressions": [{"key": "part", "operator": "In", "values": values}]});
        json!({"minMember": 2, "subGroupPolicy": [
            {"name": "parts", "labelSelector": selector, "matchLabelKeys": ["part"], "subGroupSize": size, "minSubGroups": 1},
        ]})
    };
    let in_parts = |name, parts: &[&str], gpus, spec| labelled(name, "part", parts, gpus, spec);
    let in_tasks = |name, tasks: &[&str], size: u64| {
        let spec = json!({"minMember": size, "minTaskMember": {"lead": 1, "work": 1}});
        labelled(name, crate::model::VOLCANO_TASK, tasks, 3, spec)
    };
    let in_leaves = |name, leaves: &[&str]| {
        let spec = json!({"minMember": 2, "subGroups": [{"name": "lead", "minMember": 1}, {"name": "work", "minMember": 1}]});
        labelled(name, crate::model::KAI_SUBGROUP, leaves, 3, spec)
    };
    let in_replicas = |name, leaves: &[&str], gpus, grace_period: Option<&str>| {
        let replica = |name| json!({"name": name, "parent": "work", "minMember": 2});
        let subgroups = json!([{"name": "work", "minSubGroup": 1}, replica("a"), replica("b")]);
        let spec =
            json!({"minMember": 2, "subGroups": subgroups, "stalenessGracePeriod": grace_period});
        labelled(name, crate::model::KAI_SUBGROUP, leaves, gpus, spec)
    };
    vec![
        in_replicas(
            "a spare leaf without room",
            &["a", "a", "b", "b"],
            3,
            Some("-1s"),
        )
        .runs(&[KAI], [2, 2]),
        in_replicas(
            "a spare leaf that lacks a pod",
            &["a", "a", "b"],
            3,
            Some("-1s"),
        )
        .runs(&[KAI], [3, 3]),
        in_replicas(
            "a lost pod of a spare leaf",
            &["a", "a", "b", "b"],
            4,
            Some("-1s"),
        )
        .then(Event::PodIsDeleted)
        .runs(&[KAI], [4, 3]),
        in_replicas(
            "the same, without a negative grace period",
            &["a", "a", "b", "b"],
            4,
            Some("10s"),
        )
        .then(Event::PodIsDeleted)
        .runs(&[KAI], [4, 0]),
        in_parts(
            "a role without pods",
            &["work", "work"],
            3,
            policy(&["lead"], 1),
        )
        .runs(&[VOLCANO], [0, 0]),
        in_parts(
            "half of a spare replica",
            &["a", "a", "b", "b"],
            3,
            policy(&["a", "b"], 2),
        )
        .runs(&[VOLCANO], [2, 2]),
        in_parts(
            "a preemption in a required sub-group",
            &["a", "a", "a"],
            3,
            policy(&["a"], 2),
        )
        .then(Event::UrgentPodArrives)
        .runs(&[VOLCANO], [3, 0]),
        in_parts(
            "a preemption of a spare sub-group",
            &["a", "b", "c"],
            3,
            policy(&["a", "b", "c"], 1),
        )
        .then(Event::UrgentPodArrives)
        .runs(&[VOLCANO], [3, 2]),
        in_tasks("a task without pods", &["work", "work"], 2).runs(&[VOLCANO], [0, 0]),
        in_tasks("tasks above the size", &["work", "work"], 1).runs(&[VOLCANO], [2, 2]),
        in_tasks("a preemption in a task", &["lead", "work", "work"], 2)
            .then(Event::UrgentPodArrives)
            .runs(&[VOLCANO], [3, 2]),
        in_leaves("a preemption in a leaf", &["lead", "work", "work"])
            .then(Event::UrgentPodArrives)
            .runs(&[KAI], [3, 2]),
        in_leaves("a leaf without pods", &["work", "work"]).runs(&[KAI], [0, 0]),
        in_leaves("a pod without a leaf", &["lead", "work", "other"]).runs(&[KAI], [2, 2]),
    ]
}
