//! Measures what one event costs on objects that are as large as a tenant can make them.

use crate::Figures;
use crate::trial::{Trial, account, settle};
use podgroup_e2e::objects::*;
use podgroup_e2e::{Process, in_parallel};
use podgroup_plan::keys;
use serde_json::{Map, Value, json};
use std::time::Duration;

const EVENTS: usize = 20;
/// This keeps the larger JobSet just under the limit on roles, past which it would be refused at once.
const PARTS_PER_ROLE: usize = 20;

pub fn odd_objects(command: &str, size: usize) -> Figures {
    let trial = Trial::new();
    let space = &trial.space;
    let settings = crate::rules::Settings::new();
    let (controller, _) = trial.start(command, account(), &settings.flags());
    let numbered = |prefix: &str| -> Map<_, _> {
        (0..size)
            .map(|number| (format!("{prefix}{number}"), json!("1")))
            .collect()
    };
    let relabel = |object: &Value, event: usize| {
        space.patch(
            object,
            json!({"metadata": {"labels": {"event": event.to_string()}}}),
        )
    };

    let sidecar = json!({"name": "side", "image": "i", "restartPolicy": "Always", "resources": {"limits": numbered("a.b/r")}});
    let init_containers =
        (0..size).map(|number| json!({"name": format!("i{number}"), "image": "i"}));
    let all: Vec<_> = std::iter::once(sidecar).chain(init_containers).collect();
    let pod = space.create(space.pod("wide", json!({"spec": {"initContainers": all}})));
    let wide_pod = cost_per_event(&controller, |event| relabel(&pod, event));

    // Each edit changes a field that the rule reads, so its earlier result cannot be used again.
    let job = |number: usize| json!({"name": format!("j{number}"), "template": {"spec": {"template": space.template("wide")}}});
    let jobs =
        json!({"spec": {"replicatedJobs": Vec::from_iter((0..size / PARTS_PER_ROLE).map(job))}});
    let job_set = space.create(crate::rules::JOB_SET.named("wide", jobs));
    let of_job_set = json!({"jobset.sigs.k8s.io/jobset-name": "wide", "jobset.sigs.k8s.io/replicatedjob-name": "j0"});
    space.await_group_of_pod(
        &space.create(space.pod("served", json!({"metadata": {"labels": of_job_set}}))),
    );
    let wide_job_set = cost_per_event(&controller, |event| {
        space.patch(
            &job_set,
            json!({"status": {"replicatedJobsStatus": [{"name": "j0", "succeeded": event}]}}),
        )
    });

    let group = space.await_group_of_pod(&space.create(space.pod("labelled", json!({}))));
    let labels = numbered("label-");
    let record = labels.keys().cloned().collect::<Vec<_>>().join(",");
    // The group is paused, or the controller would remove the labels that the record calls its own.
    space.patch(&group, json!({"metadata": {"labels": labels, "annotations": {keys::COPIED_LABELS: record, keys::PAUSED: "true"}}}));
    let wide_group = cost_per_event(&controller, |event| {
        space.patch(&group, json!({"spec": {"minMember": event + 2}}))
    });

    let member = |number: usize| {
        let named = annotations(json!({keys::GANG: "unlike", keys::MIN_MEMBER: size.to_string()}));
        space.put_in(space.pod(
            &format!("member-{number}"),
            with(named, cpu(&format!("{}m", number + 1))),
        ))
    };
    in_parallel(size, |number| drop(space.create(member(number))));
    let unlike_pods = cost_per_event(&controller, |event| {
        space.set_phase(&member(event), "Running")
    });
    vec![
        ("CPU for an event of a wide pod, ms", wide_pod),
        ("CPU for an event of a wide JobSet, ms", wide_job_set),
        ("CPU for an event of a wide group, ms", wide_group),
        ("CPU for an event in a gang of unlike pods, ms", unlike_pods),
    ]
}

fn cost_per_event<T>(controller: &Process, cause_event: impl Fn(usize) -> T) -> f64 {
    settle();
    let before = controller.cpu_seconds();
    for event in 0..EVENTS {
        cause_event(event);
        std::thread::sleep(Duration::from_millis(30));
    }
    settle();
    (controller.cpu_seconds() - before) * 1000.0 / EVENTS as f64
}
