//! What the rules make of sizes that the tables of measured amounts do not cover, and of sizes that are no sizes.

#![cfg(test)]

use podgroup_config::{Evaluation, Settings};
use podgroup_plan::record::{DesiredPods, Role};
use serde_json::{Value, json};

const OWN_RULE: &str = "{name: own, apiVersion: a.example/v1, kind: Own, roles: '[object.spec]'}";

/// Returns the last role, and the evaluation.
fn last_role(rule: &str, spec: Value) -> (Role, Evaluation) {
    let file = format!("{{workloads: [spark, flink], workloadRules: [{OWN_RULE}]}}");
    let settings = Settings::default().with_file(file.as_bytes()).unwrap();
    let rule = settings.rules.iter().find(|each| *each.name.0 == *rule);
    let evaluation = rule
        .unwrap()
        .evaluate(&json!({"metadata": {}, "spec": spec}));
    let DesiredPods::Roles(set) = &evaluation.desired_pods else {
        panic!("{evaluation:?}");
    };
    (set.roles.last().unwrap().clone(), evaluation)
}

fn containers(evaluation: &Evaluation) -> &Value {
    &evaluation.templates.last().unwrap().pod["spec"]["containers"]
}

#[test]
fn flinks_operator_takes_its_own_sizes_and_quantities() {
    for (task_manager, expected) in [
        (
            json!({"resources": {"requests": {"memory": "1.5Gi"}}}),
            "1536Mi",
        ),
        (
            json!({"resources": {"limits": {"memory": 2_147_483_648_u64}}}),
            "2048Mi",
        ),
        (json!({"resource": {"memory": "2048m"}}), "2048Mi"),
        (json!({"resource": {"memory": "2 gibibytes"}}), "2048Mi"),
        (json!({"resource": {"memory": "2147483648"}}), "2048Mi"),
        (json!({"resource": {"memory": "1.5 gib"}}), "1536Mi"),
    ] {
        let (role, evaluation) = last_role("flinkdeployment", json!({"taskManager": task_manager}));
        assert_eq!(
            containers(&evaluation)[0]["resources"]["requests"]["memory"],
            expected
        );
        assert_eq!(role.unreadable_amount, None);
    }
}

#[test]
fn an_amount_that_cannot_be_read_is_named() {
    let in_conf = |key: &str, value: &str| json!({"sparkConf": {key: value}});
    let own = json!({"name": "a", "count": 1, "mainContainer": "main", "requests": {"cpu": "two"}});
    for (rule, spec, expected) in [
        (
            "sparkapplication",
            json!({"executor": {"memory": "1.5g"}}),
            r#"spec.executor.memory is "1.5g""#,
        ),
        (
            "sparkapplication",
            in_conf("spark.executor.instances", "-1"),
            r#"spark.executor.instances in spec.sparkConf is "-1""#,
        ),
        (
            "sparkapplication",
            in_conf("spark.executor.resource.gpu.amount", "1"),
            "spark.executor.resource.gpu.vendor in spec.sparkConf is missing",
        ),
        (
            "flinkdeployment",
            json!({}),
            "spec.taskManager.resource.memory is missing",
        ),
        (
            "flinkdeployment",
            json!({"taskManager": {"resource": {"memory": "lots"}}}),
            r#"spec.taskManager.resource.memory is "lots""#,
        ),
        ("own", own, r#"the request for "cpu" is "two""#),
    ] {
        assert_eq!(
            last_role(rule, spec).0.unreadable_amount.as_deref(),
            Some(expected)
        );
    }
}

#[test]
fn a_field_of_the_wrong_type_stops_no_rule() {
    for odd in [
        json!(1),
        json!("text"),
        json!([1]),
        json!({"spec": {"containers": [1]}, "metadata": 1}),
    ] {
        let role = json!({"template": odd, "podTemplate": odd, "resources": odd, "labels": odd, "gpu": odd});
        let spec = json!({"executor": role, "taskManager": role, "podTemplate": odd, "sparkConf": odd, "flinkConfiguration": odd});
        assert_eq!(
            &*last_role("sparkapplication", spec.clone()).0.name,
            "executor"
        );
        assert_eq!(&*last_role("flinkdeployment", spec).0.name, "taskmanager");
    }
}

#[test]
fn requests_are_the_whole_pods_unless_a_main_container_is_named() {
    let with_requests = |requests| json!({"resources": {"requests": requests}});
    let mut main = with_requests(json!({"cpu": "8", "memory": "1Gi"}));
    main["name"] = "main".into();
    let template = json!({"spec": {"containers": [with_requests(json!({"cpu": "1"})), main]}});
    let mut role = json!({"name": "a", "count": 1, "template": template, "requests": {"cpu": 2}});
    assert_eq!(
        last_role("own", role.clone()).1.templates[0].requests,
        json!({"cpu": 2})
    );

    role["mainContainer"] = "main".into();
    let (_, evaluation) = last_role("own", role);
    assert_eq!(evaluation.templates[0].requests, Value::Null);
    assert_eq!(
        containers(&evaluation)[0],
        with_requests(json!({"cpu": "1"}))
    );
    assert_eq!(
        containers(&evaluation)[1]["resources"]["requests"],
        json!({"cpu": "2", "memory": "1Gi"})
    );
}

#[test]
fn a_standalone_cluster_waits_only_for_the_task_managers_that_are_certain() {
    let slots = json!({"taskmanager.numberOfTaskSlots": "2"});
    for (configuration, minimum_and_reserved) in [(slots, (Some(4), 4)), (json!({}), (Some(1), 8))]
    {
        let spec = json!({"mode": "standalone", "job": {"parallelism": 8}, "flinkConfiguration": configuration});
        let (role, _) = last_role("flinkdeployment", spec);
        assert_eq!((role.min, role.reserve), minimum_and_reserved);
    }
}
