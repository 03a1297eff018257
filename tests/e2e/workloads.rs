//! The workload rules, with objects and pods shaped as their operators make them.

use podgroup_e2e::objects::*;
use podgroup_e2e::operators::{KINDS, all_rules, example, operate};
use podgroup_e2e::{Install, Space, cluster, eventually, stays, until};
use podgroup_plan::keys;
use serde_json::{Value, json};

fn start(space: &Space, name: &str, rest: Value) -> Value {
    let workload = space.create(with(example(space, name), rest));
    operate(space, &workload);
    workload
}

/// Waits until the workload has a group, and all its pods are in full ones.
fn formed(space: &Space, workload: &Value, pods: usize) -> Value {
    until("its gangs are full", || {
        space
            .placeable_pods()
            .iter()
            .filter(|pod| name(pod).starts_with(name(workload)))
            .count()
            == pods
    });
    let is_its = |group: &Value| {
        group["metadata"]["ownerReferences"][0]["uid"] == workload["metadata"]["uid"]
    };
    eventually("it owns a group", || {
        space.list(space.groups()).into_iter().find(is_its)
    })
}

#[test]
fn unlike_pods_are_reserved_role_by_role_and_sizes_follow_the_spec() {
    let space = Space::volcano();
    let _controller = Install::start(
        &space,
        with(all_rules(), json!({"config": {"queueFrom": ["owner"]}})),
    );
    let custom = start(
        &space,
        "simulation",
        annotations(json!({keys::QUEUE: "physics"})),
    );
    let group = formed(&space, &custom, 4);
    assert_eq!(
        (&group["spec"]["minMember"], &group["spec"]["queue"]),
        (&json!(4), &json!("physics"))
    );
    space.await_field(name(&group), "/spec/minResources/cpu", json!("6500m"));
    space.patch(&custom, json!({"spec": {"solvers": 2}}));
    space.await_size(name(&group), 3);
    space.patch(&custom, gang(2));
    space.await_field(name(&group), "/spec/minResources/cpu", json!("2500m"));

    space.patch(
        &custom,
        with(
            annotations(Value::Null),
            json!({"spec": {"solvers": "many"}}),
        ),
    );
    space.await_warning("rule simulation, roles");
    stays("it keeps its size", || {
        space.get(space.groups(), name(&group)).unwrap()["spec"]["minMember"] == 2
    });
    space.patch(&custom, json!({"spec": {"solvers": 2, "paused": true}}));
    space.list(POD).iter().for_each(|pod| space.delete(pod));
    space.await_release(name(&group));
}

#[test]
fn every_kubeflow_kind_is_one_gang() {
    let space = Space::volcano();
    let _controller = Install::start(&space, all_rules());
    let roles = example(&space, "pytorchjob")["spec"]["pytorchReplicaSpecs"].take();
    let kinds = KINDS.iter().filter(|kind| kind.0 == "kubeflow.org/v1");
    for (kind, prefix) in kinds.zip(["pytorch", "tf", "xgb", "jax", "paddle", "mpi"]) {
        let workload = space.create(kind.named(
            prefix,
            json!({"spec": {format!("{prefix}ReplicaSpecs"): roles}}),
        ));
        operate(&space, &workload);
        assert_eq!(
            formed(&space, &workload, 4)["spec"]["minMember"],
            4,
            "{kind:?}"
        );
    }
}

#[test]
fn a_staged_start_gets_a_size_that_can_form_and_an_explicit_one_a_warning() {
    let space = Space::volcano();
    let _controller = Install::start(&space, all_rules());
    for (example, spec, pods, size) in [
        (
            "jobset",
            json!({"startupPolicy": {"startupPolicyOrder": "InOrder"}}),
            1,
            1,
        ),
        (
            "leaderworkerset",
            json!({"startupPolicy": "LeaderReady"}),
            2,
            1,
        ),
        (
            "mpijob",
            json!({"launcherCreationPolicy": "WaitForWorkersReady"}),
            2,
            2,
        ),
    ] {
        let workload = start(&space, example, json!({"spec": spec}));
        let group = formed(&space, &workload, pods);
        assert_eq!(group["spec"]["minMember"], size);
        space.patch(&workload, gang(9));
        space.await_size(name(&group), 9);
    }
    space.await_warning("first stage");
}

#[test]
fn rays_submitter_and_sparks_executors_are_not_waited_for() {
    let space = Space::volcano();
    let _controller = Install::start(&space, all_rules());
    let submitter = space.submit(
        JOB,
        "submitter",
        1,
        template(json!({"metadata": {"labels": {"ray.io/cluster": "tune"}}})),
    );
    assert_eq!(
        formed(&space, &start(&space, "raycluster", json!({})), 4)["spec"]["minMember"],
        3
    );
    assert_eq!(space.await_group(&submitter, 1)["spec"]["minMember"], 1);

    let application =
        space.create(KINDS[10].named("etl", json!({"spec": {"executor": {"instances": 2}}})));
    // Only a SparkApplication says how many executors to reserve for.
    for (app, by_operator, reserved) in [
        ("submitted", None, "100m"),
        ("operated", Some("etl"), "16100m"),
    ] {
        let labels = |role: &str| json!({"metadata": {"labels": {"spark-app-selector": app, "spark-role": role, "sparkoperator.k8s.io/app-name": by_operator}}});
        let owner = by_operator.map_or(json!({}), |_| owned_by(&application));
        let driver =
            space.create(space.pod(&format!("{app}-driver"), with(labels("driver"), owner)));
        let executor = space.create(space.pod(
            &format!("{app}-exec-1"),
            with(with(labels("executor"), cpu("8")), owned_by(&driver)),
        ));
        let group = space.await_group_of_pod(&executor);
        assert_eq!(name(&group), name(&space.await_group_of_pod(&driver)));
        let group = space.await_field(name(&group), "/spec/minResources/cpu", reserved.into());
        assert_eq!(group["spec"]["minMember"], 1);
    }
}

#[test]
fn a_workload_made_again_under_its_name_ends_with_a_group_of_its_own() {
    let space = Space::volcano();
    let _controller = Install::start(&space, all_rules());
    let first = start(&space, "leaderworkerset", json!({"spec": {"replicas": 1}}));
    let old = space.patch(
        &formed(&space, &first, 2),
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    );
    space.delete(&first);
    space.list(POD).iter().for_each(|pod| space.delete(pod));
    let second = start(
        &space,
        "leaderworkerset",
        json!({"spec": {"replicas": 1, "leaderWorkerTemplate": {"size": 3}}}),
    );
    space.await_warning("finalizers");
    space.patch(&old, json!({"metadata": {"finalizers": null}}));
    assert_eq!(formed(&space, &second, 3)["spec"]["minMember"], 3);
}

#[test]
fn switching_a_rule_under_a_running_workload_strands_no_later_pod() {
    let space = Space::volcano();
    let controller = Install::start(&space, all_rules());
    formed(&space, &start(&space, "jobset", json!({})), 5);
    for (workloads, queue) in [(json!([]), "off"), (json!(["jobset"]), "on")] {
        space
            .live_pods()
            .iter()
            .for_each(|pod| space.set_phase(pod, "Running"));
        controller.configure(json!({"workloads": workloads, "defaultQueue": queue}));
        until("the edit is in effect", || {
            let probe = space.create(space.pod(&format!("probe-{}", fastrand::u32(..)), json!({})));
            let group = space.await_group(&probe, 1);
            space.delete(&probe);
            group["spec"]["queue"] == queue
        });
        let running = space.await_pods(5);
        running
            .iter()
            .take(2)
            .for_each(|pod| cluster().delete(pod, json!({})));
        until("the replacements can be placed", || {
            space
                .placeable_pods()
                .iter()
                .filter(|pod| running.iter().all(|old| name(old) != name(pod)))
                .count()
                == 2
        });
    }
}

#[test]
fn any_listed_kind_can_carry_the_annotations() {
    let space = Space::volcano();
    let kind = Kind("argoproj.io/v1alpha1", "Workflow");
    cluster().define(kind, "Namespaced", &[]);
    let rule = json!({"name": "argo", "apiVersion": kind.0, "kind": kind.1});
    let _controller = Install::start(
        &space,
        json!({"config": {"workloadRules": [rule], "queueFrom": ["owner"]}}),
    );
    let workflow = space.create(kind.named("flow", annotations(json!({keys::QUEUE: "flows"}))));
    space.create(space.pod("step", owned_by(&workflow)));
    assert_eq!(space.await_group(&workflow, 1)["spec"]["queue"], "flows");
}
