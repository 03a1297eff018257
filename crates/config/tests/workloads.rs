#![cfg(test)]

use podgroup_config::{Evaluation, Settings};
use podgroup_plan::record::{DesiredPods, RoleSet};
use serde_json::{Value, json};

fn evaluate(rule: &str, object: &Value) -> Evaluation {
    let settings = Settings::default()
        .with_file(b"workloads: [jobset, leaderworkerset, kubeflow, mpi, ray, spark, flink]");
    settings
        .unwrap()
        .rules
        .iter()
        .find(|each| *each.name.0 == *rule)
        .unwrap()
        .evaluate(object)
}

/// Such as `leader 1, workers 2-4, size 3`.
fn stage(rule: &str, annotations: Value, spec: Value, status: Value) -> String {
    let demand = evaluate(
        rule,
        &json!({"metadata": {"annotations": annotations}, "spec": spec, "status": status}),
    )
    .desired_pods;
    let DesiredPods::Roles(RoleSet { roles, size, .. }) = demand else {
        panic!("{demand:?}")
    };
    let roles = roles.iter().map(|role| {
        let count = role.count.unwrap_or(podgroup_plan::MAX_PODS);
        let mut text = match role.min {
            Some(min) => format!("{} {min}-{count}", role.name),
            None => format!("{} {count}", role.name),
        };
        let whole_replica = if role.is_divisible {
            1
        } else {
            role.replica_size
        };
        for (name, number, default) in [
            ("finished", role.finished, 0),
            ("reserve", role.reserve, 0),
            ("in replicas of", whole_replica, 1),
        ] {
            if number != default {
                text += &format!(" {name} {number}");
            }
        }
        if !role.after.is_empty() {
            text += &format!(" {:?} {:?}", role.starts, role.after);
        }
        text
    });
    roles
        .chain(size.map(|size| format!("size {size}")))
        .collect::<Vec<_>>()
        .join(", ")
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    base
}

#[test]
fn a_jobsets_roles_say_what_they_wait_for() {
    let jobs = |workers: Value| {
        let many = json!({"name": "workers", "replicas": 2, "template": {"spec": {"parallelism": 4, "completions": 3}}});
        json!({"replicatedJobs": [{"name": "leader", "template": {"spec": {}}}, merged(many, workers)]})
    };
    let in_order = merged(
        jobs(json!({})),
        json!({"startupPolicy": {"startupPolicyOrder": "InOrder"}}),
    );
    let depends = jobs(json!({"dependsOn": [{"name": "leader", "status": "Complete"}]}));
    let exclusive = json!({"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"});
    let by_selector = merged(
        exclusive.clone(),
        json!({"alpha.jobset.sigs.k8s.io/node-selector": "true"}),
    );
    let leader_done = json!({"replicatedJobsStatus": [{"name": "leader", "succeeded": 1}]});
    for (annotations, spec, status, expected) in [
        (
            Value::Null,
            jobs(json!({})),
            Value::Null,
            "leader 1, workers 6",
        ),
        (
            Value::Null,
            in_order,
            Value::Null,
            "leader 1, workers 6 OnceOthersRun [0]",
        ),
        (
            Value::Null,
            depends.clone(),
            Value::Null,
            "leader 1, workers 6 AfterOthersFinish [0]",
        ),
        (
            Value::Null,
            depends,
            leader_done,
            "leader 1 finished 1, workers 6 AfterOthersFinish [0]",
        ),
        (
            exclusive,
            jobs(json!({})),
            Value::Null,
            "leader 1 reserve 1, workers 2 reserve 6",
        ),
        (
            by_selector,
            jobs(json!({})),
            Value::Null,
            "leader 1, workers 6",
        ),
    ] {
        assert_eq!(stage("jobset", annotations, spec, status), expected);
    }
}

#[test]
fn the_other_workloads_roles() {
    let lws = |more| merged(json!({"leaderWorkerTemplate": {"size": 4}}), more);
    let torch = |more| {
        merged(
            json!({"pytorchReplicaSpecs": {"Worker": {"replicas": 3}, "Master": {}}}),
            more,
        )
    };
    let mpi = |more| {
        merged(
            json!({"mpiReplicaSpecs": {"Launcher": {}, "Worker": {"replicas": 2}}}),
            more,
        )
    };
    let groups = json!({"workerGroupSpecs": [
        {"groupName": "gpu", "replicas": 9, "minReplicas": 1, "maxReplicas": 3, "numOfHosts": 2},
        {"groupName": "off", "replicas": 5, "suspend": true},
    ]});
    let stated = json!({"runPolicy": {"schedulingPolicy": {"minAvailable": 3}}, "elasticPolicy": {"minReplicas": 2}});
    for (rule, spec, expected) in [
        ("leaderworkerset", lws(json!({})), "0 1, * 3"),
        (
            "leaderworkerset",
            lws(json!({"startupPolicy": "LeaderReady"})),
            "0 1, * 3 OnceOthersRun [0]",
        ),
        ("pytorchjob", torch(json!({})), "Master 1-1, Worker 3"),
        (
            "pytorchjob",
            torch(json!({"elasticPolicy": {"minReplicas": 2}})),
            "Master 1-1, Worker 3, size 2",
        ),
        ("pytorchjob", torch(stated), "Master 1-1, Worker 3, size 3"),
        (
            "tfjob",
            json!({"tfReplicaSpecs": {"PS": {"replicas": 2}, "Chief": {}}}),
            "Chief 1-1, PS 2-2",
        ),
        ("mpijob", mpi(json!({})), "Launcher 1-1, Worker 2"),
        (
            "mpijob-v1",
            json!({"mpiReplicaSpecs": {"Launcher": {}, "Worker": {}}}),
            "Launcher 1-1, Worker 0",
        ),
        (
            "mpijob",
            mpi(json!({"launcherCreationPolicy": "WaitForWorkersReady"})),
            "Worker 2, Launcher 1-1 OnceOthersRun [0]",
        ),
        (
            "raycluster",
            groups.clone(),
            "headgroup 1-1, gpu 6 in replicas of 2",
        ),
        (
            "raycluster",
            merged(groups, json!({"enableInTreeAutoscaling": true})),
            "headgroup 1-1, gpu 2-6 in replicas of 2",
        ),
        (
            "sparkapplication",
            json!({"executor": {"instances": 5}}),
            "driver 1-1 reserve 1, executor 0-2147483647 reserve 5 OnceOthersRun [0]",
        ),
        (
            "sparkapplication",
            json!({"executor": {"instances": 5}, "dynamicAllocation": {"enabled": true, "minExecutors": 3}}),
            "driver 1-1 reserve 1, executor 0-2147483647 reserve 3 OnceOthersRun [0]",
        ),
    ] {
        assert_eq!(stage(rule, Value::Null, spec, Value::Null), expected);
    }
    let exclusive = json!({"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"});
    assert_eq!(
        stage("leaderworkerset", exclusive, lws(json!({})), Value::Null),
        "0 1, * 3 OnceOthersRun [0]"
    );
}

#[test]
fn suspended_and_finished_workloads_are_idle() {
    let ended = |kind: &str| json!({"conditions": [{"type": kind, "status": "True"}]});
    for (rule, spec, suspend, status) in [
        (
            "jobset",
            json!({"replicatedJobs": []}),
            json!({"suspend": true}),
            ended("Completed"),
        ),
        (
            "tfjob",
            json!({"tfReplicaSpecs": {}}),
            json!({"runPolicy": {"suspend": true}}),
            ended("Failed"),
        ),
        (
            "mpijob",
            json!({"mpiReplicaSpecs": {}}),
            json!({"runPolicy": {"suspend": true}}),
            ended("Succeeded"),
        ),
        (
            "sparkapplication",
            json!({}),
            json!({"suspend": true}),
            json!({"applicationState": {"state": "FAILED"}}),
        ),
    ] {
        let idle = |spec: &Value, status: &Value| {
            evaluate(
                rule,
                &json!({"metadata": {}, "spec": spec, "status": status}),
            )
            .wants_no_pods
        };
        let results = [
            idle(&spec, &json!({})),
            idle(&spec, &status),
            idle(&merged(spec, suspend), &json!({})),
        ];
        assert_eq!(results, [false, true, true], "{rule}");
    }
}

#[test]
fn a_rule_that_fails_guesses_nothing() {
    for replicas in [json!("three"), json!(-1), json!(1.5), json!(i64::MAX)] {
        let object = json!({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": replicas}}}});
        assert!(
            matches!(evaluate("tfjob", &object).desired_pods, DesiredPods::Unreadable(cause) if cause.contains("tfjob, roles"))
        );
    }
}

/// A JobSet whose jobs each wait for the one before, with the status that its operator writes.
fn chained_jobset(jobs: usize) -> Value {
    let container = json!({"name": "main", "image": "trainer", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}});
    let job = |number: usize| {
        let before = Vec::from_iter(
            number
                .checked_sub(1)
                .map(|before| json!({"name": format!("job-{before}"), "status": "Ready"})),
        );
        let pod = json!({"spec": {"schedulerName": "volcano", "containers": [container]}});
        json!({"name": format!("job-{number}"), "replicas": 1, "dependsOn": before, "template": {"spec": {"template": pod}}})
    };
    let status = |number: usize| json!({"name": format!("job-{number}"), "ready": 0, "succeeded": 0, "failed": 0, "active": 1});
    json!({
        "metadata": {},
        "spec": {"replicatedJobs": Vec::from_iter((0..jobs).map(job))},
        "status": {"replicatedJobsStatus": Vec::from_iter((0..jobs).map(status))},
    })
}

#[test]
fn the_most_roles_fit_the_budget_and_more_are_refused() {
    let DesiredPods::Roles(set) = evaluate("jobset", &chained_jobset(256)).desired_pods else {
        panic!("256 roles must be read")
    };
    assert_eq!(set.roles.len(), 256);
    let too_many = evaluate("jobset", &chained_jobset(3000)).desired_pods;
    assert!(
        matches!(&too_many, DesiredPods::Unreadable(cause) if cause.contains("smaller") || cause.contains("256")),
        "{too_many:?}"
    );
}

#[test]
fn a_users_expression_cannot_do_unbounded_work_or_hide_that_it_tried() {
    let all_triples = "object.spec.items.all(a, object.spec.items.all(b, object.spec.items.all(c, a + b + c >= 0)))";
    for condition in [
        all_triples.to_owned(),
        format!("{all_triples} || true"),
        "size(object.spec.items.distinct()) > 0".into(),
    ] {
        let rule = json!({"name": "mine", "apiVersion": "example.com/v1", "kind": "Mine", "size": format!("({condition}) ? 1 : 2")});
        let settings = Settings::default()
            .with_file(json!({"workloadRules": [rule]}).to_string().as_bytes())
            .unwrap();
        let desired_pods = |items: usize| {
            settings.rules[0]
                .evaluate(&json!({"metadata": {}, "spec": {"items": Vec::from_iter(0..items)}}))
                .desired_pods
        };
        assert!(
            matches!(desired_pods(5), DesiredPods::Roles(_)),
            "{condition}"
        );
        assert!(
            matches!(desired_pods(5000), DesiredPods::Unreadable(cause) if cause.contains("too much work")),
            "{condition}"
        );
    }
}

#[test]
fn are_recreated_is_a_constant_or_an_expression() {
    let with_value = |value: &str| {
        let rule = format!(
            "workloadRules:\n- name: mine\n  apiVersion: example.com/v1\n  kind: Mine\n  pods:\n    areRecreated: {value}"
        );
        Settings::default().with_file(rule.as_bytes())
    };
    for (value, expected) in [
        ("true", true),
        ("False", false),
        ("yes", true),
        ("'off'", false),
        ("object.spec.restarts > 0", true),
        ("object.spec.restarts > 1", false),
        ("object.spec.?isSafe.orValue(null)", false),
    ] {
        let evaluation =
            with_value(value).unwrap().rules[0].evaluate(&json!({"spec": {"restarts": 1}}));
        assert_eq!(evaluation.recreates_pods, Some(expected), "{value}");
    }
    let mistake = with_value("spec.restarts > 0").unwrap_err();
    assert_eq!(mistake.line, Some(6));
    assert!(
        mistake.message.contains("start a path with object"),
        "{mistake}"
    );
}
