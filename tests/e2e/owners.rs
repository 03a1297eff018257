//! Values from the owners above a workload, and the kinds that are watched only for those.

use podgroup_e2e::objects::*;
use podgroup_e2e::operators::all_rules;
use podgroup_e2e::{Install, Space, cluster, until};
use podgroup_plan::keys;
use serde_json::{Value, json};

const CRON_JOB: Kind<'_> = Kind("batch/v1", "CronJob");

/// Returns the Job of a CronJob that asks for a gang of two in the queue `nightly`.
fn run_of_cron_job(space: &Space, name: &str) -> Value {
    let job = space.workload(JOB, name, 2, json!({}));
    let cron_job = space.create(CRON_JOB.named(name, json!({
        "metadata": {"annotations": {keys::MIN_MEMBER: "2", keys::QUEUE: "nightly"}},
        "spec": {"schedule": "0 3 * * *", "suspend": true, "jobTemplate": {"spec": job["spec"]}},
    })));
    space.create(with(job, owned_by(&cron_job)))
}

#[test]
fn a_cron_job_is_read_once_it_may_be_and_is_left_out_until_then() {
    let space = Space::volcano();
    let install = Install::prepare(&space, json!({"config": {"queueFrom": ["owner"]}}));
    let role = space
        .list(Kind("rbac.authorization.k8s.io/v1", "Role"))
        .remove(0);
    let without_cron_jobs: Value =
        serde_json::from_str(&role["rules"].to_string().replace(",\"cronjobs\"", "")).unwrap();
    space.patch(&role, json!({"rules": without_cron_jobs}));
    let controller = install.spawn(&[]).ready();

    let job = run_of_cron_job(&space, "report");
    let spec = &space.await_group(&job, 2)["spec"];
    assert_eq!(
        (&spec["minMember"], &spec["queue"]),
        (&json!(1), &json!("default"))
    );
    assert_eq!(controller.metric("watches_failing"), 0.0);

    space.patch(&role, json!({"rules": role["rules"]}));
    space.await_size(&group_of(&job), 2);
    space.await_field(&group_of(&job), "/spec/queue", "nightly".into());
    assert_eq!(
        controller.log().matches("doing without this kind").count(),
        1
    );
}

#[test]
fn a_rayjobs_cluster_reserves_for_the_submitter_which_shares_its_queue() {
    let space = Space::volcano();
    let _controller = Install::start(&space, all_rules());
    let cluster_spec = json!({"headGroupSpec": {"template": space.template("head")}});
    let ray_job = space.create(Kind("ray.io/v1", "RayJob").named("tune", json!({
        "metadata": {"labels": {"volcano.sh/queue-name": "ray"}},
        "spec": {"rayClusterSpec": cluster_spec, "submitterPodTemplate": with(space.template("submitter"), cpu("2"))},
    })));
    let ray_cluster = Kind("ray.io/v1", "RayCluster").named("tune", json!({"spec": cluster_spec}));
    let ray_cluster = space.create(with(ray_cluster, owned_by(&ray_job)));
    space.create(space.pod(
        "head",
        with(
            owned_by(&ray_cluster),
            json!({"metadata": {"labels": {"ray.io/group": "headgroup"}}}),
        ),
    ));
    let submitter = space.submit(JOB, "tune", 1, owned_by(&ray_job));

    for (owner, cpu) in [(&ray_cluster, json!("2100m")), (&submitter, Value::Null)] {
        let spec = &space.await_group(owner, 1)["spec"];
        assert_eq!(
            (&spec["queue"], &spec["minResources"]["cpu"]),
            (&json!("ray"), &cpu)
        );
    }
}

#[test]
fn a_rollouts_canary_is_capped_as_a_deployments_is() {
    let space = Space::volcano();
    let _controller = Install::start(&space, all_rules());
    let rollout = space
        .create(Kind("argoproj.io/v1alpha1", "Rollout").named("web", with(replicas(3), gang(3))));
    for (name, count) in [("stable", 3), ("canary", 1)] {
        let replica_set = space.submit(REPLICA_SET, name, count, with(gang(3), owned_by(&rollout)));
        space.await_size(&group_of(&replica_set), count);
    }
}

#[test]
fn a_flink_cluster_is_one_group_with_or_without_its_operator() {
    let space = Space::volcano();
    let _controller = Install::start(&space, all_rules());
    space.create(Kind("flink.apache.org/v1beta1", "FlinkDeployment").named(
        "operated",
        json!({"spec": {
            "flinkConfiguration": {"taskmanager.numberOfTaskSlots": "2"},
            "jobManager": {"resource": {"memory": "1g"}},
            "taskManager": {"resource": {"cpu": 1.5, "memory": "2048m"}},
            "job": {"parallelism": 5},
        }}),
    ));
    for (app, reserved) in [("operated", "4600m"), ("by-hand", "100m")] {
        let pod = |component: &str| {
            let labels =
                json!({"type": "flink-native-kubernetes", "app": app, "component": component});
            space.create(space.pod(
                &format!("{app}-{component}"),
                json!({"metadata": {"labels": labels}}),
            ))
        };
        let group = space.await_group_of_pod(&pod("jobmanager"));
        assert_eq!(
            (
                &group["spec"]["minMember"],
                &group["spec"]["minResources"]["cpu"]
            ),
            (&json!(1), &json!(reserved))
        );
        assert_eq!(
            name(&space.await_group_of_pod(&pod("taskmanager"))),
            name(&group)
        );
    }
}

#[test]
fn a_missing_kind_is_a_failing_watch_only_if_it_was_asked_for_by_name() {
    let space = Space::volcano();
    let kind = Kind("example.com/v1", "Latecomer");
    let rule = json!({"name": "late", "apiVersion": kind.0, "kind": kind.1});
    let install = Install::prepare(
        &space,
        json!({"config": {"workloads": ["kubeflow"], "workloadRules": [rule]}}),
    );
    let controller = install.spawn(&[]).ready();
    until("only that watch fails", || {
        controller.metric("watches_failing") == 1.0
    });
    cluster().define(kind, "Namespaced", &[]);
    until("no watch fails", || {
        controller.metric("watches_failing") == 0.0
    });
}

#[test]
fn pods_whose_workload_may_be_absent_do_not_wait_for_its_crd() {
    let space = Space::volcano();
    let kind = Kind("example.com/v1", "Optional");
    let pods = json!({"nameLabel": "app", "workloadMayBeAbsent": true});
    let rule = json!({"name": "optional", "apiVersion": kind.0, "kind": kind.1, "pods": pods, "size": "object.spec.size"});
    let _controller = Install::start(&space, json!({"config": {"workloadRules": [rule]}}));
    let pod = space.create(space.pod("first", json!({"metadata": {"labels": {"app": "stream"}}})));
    let group = space.await_group_of_pod(&pod);
    assert_eq!(group["spec"]["minMember"], 1);

    cluster().define(kind, "Namespaced", &[]);
    space.create(kind.named("stream", json!({"spec": {"size": 2}})));
    space.await_size(name(&group), 2);
}
