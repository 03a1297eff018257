//! What `plan -f` makes of the manifests that the built-in rules read.

#![cfg(test)]

use podgroup_e2e::objects::with;
use podgroup_e2e::{Ran, amounts, run};
use serde_json::{Value, json};

const KAI: &str = "kai-scheduler";

/// Returns the run, and the one group that it has planned.
fn plan(manifest: &Value, settings: Value) -> (Ran, Value) {
    let rules = json!({
        "workloads": ["jobset", "ray"],
        "schedulerNames": ["volcano", KAI, "renamed"],
        "podGroupFormats": {"renamed": "kai"},
        "topologyLevels": {"rack": {"volcano": {"tier": 1}}},
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, with(rules, settings).to_string()).unwrap();
    let config = file.path().to_str().unwrap();
    let command = ["plan", "-f", "-", "-o", "json", "--config", config];
    let ran = run(&command, manifest.to_string().as_bytes());
    let group = ran.json()["workloads"][0]["groups"][0]["group"].take();
    assert!(group.is_object(), "{ran:?}");
    (ran, group)
}

fn spec_of(manifest: &Value) -> Value {
    plan(manifest, json!({})).1["spec"].take()
}

fn template(scheduler: &str) -> Value {
    let container = json!({"name": "main", "resources": {"requests": {"cpu": 1}}});
    json!({"spec": {"schedulerName": scheduler, "containers": [container]}})
}

fn job(name: &str, scheduler: &str, pods: u64) -> Value {
    let spec = json!({"parallelism": pods, "completions": pods, "template": template(scheduler)});
    json!({"name": name, "template": {"spec": spec}})
}

fn two_jobs_with(scheduler: &str, annotations: Value) -> Value {
    let rest = json!({"replicas": 2, "template": {"metadata": {"annotations": annotations}}});
    jobset([with(job("work", scheduler, 4), rest)])
}

fn jobset<const N: usize>(jobs: [Value; N]) -> Value {
    let spec = json!({"replicatedJobs": Vec::from(jobs)});
    json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "set"}, "spec": spec})
}

fn ray_cluster(scheduler: &str, workers: Value) -> Value {
    let workers = with(
        json!({"groupName": "gpu", "template": template(scheduler)}),
        workers,
    );
    let spec =
        json!({"headGroupSpec": {"template": template(scheduler)}, "workerGroupSpecs": [workers]});
    json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "ray"}, "spec": spec})
}

#[test]
fn an_exclusive_jobset_with_its_true_size_waits_only_for_its_first_pods() {
    let annotations = json!({
        "alpha.jobset.sigs.k8s.io/exclusive-topology": "rack",
        "scheduling.volcano.sh/group-min-member": "8",
    });
    let in_racks = two_jobs_with(
        "volcano",
        json!({"podgroup-controller/replica-required-topology": "rack"}),
    );
    let (ran, group) = plan(
        &with(in_racks, json!({"metadata": {"annotations": annotations}})),
        json!({}),
    );
    assert_eq!(group["spec"]["minMember"], 2);
    assert_eq!(group["spec"]["minResources"]["cpu"], "8");
    assert!(!ran.out.contains("GangCannotForm"), "{ran:?}");
    assert!(ran.out.contains("TopologyIgnored"), "{ran:?}");
}

#[test]
fn the_role_after_one_of_another_scheduler_is_the_first() {
    let set = jobset([
        job("driver", "default-scheduler", 1),
        job("work", "volcano", 4),
    ]);
    let in_order = json!({"spec": {"startupPolicy": {"startupPolicyOrder": "InOrder"}}});
    let (ran, group) = plan(&with(set, in_order), json!({}));
    assert_eq!(group["spec"]["minMember"], 4);
    assert!(ran.out.contains("RoleLeftOut"), "{ran:?}");
}

#[test]
fn a_jobset_reserves_for_the_stages_that_can_overlap() {
    let needs = json!({"dependsOn": [{"name": "prepare", "status": "Complete"}, {"name": "store", "status": "Ready"}]});
    let train = with(job("train", "volcano", 4), needs);
    let set = jobset([
        job("prepare", "volcano", 4),
        job("store", "volcano", 1),
        train,
    ]);
    assert_eq!(spec_of(&set)["minResources"]["cpu"], "5");
}

#[test]
fn kais_minimum_for_each_job_counts_under_any_name_of_that_scheduler() {
    for (scheduler, minimum, size) in [
        (KAI, "2", 4),
        ("renamed", "2", 4),
        ("volcano", "2", 8),
        (KAI, "two", 8),
    ] {
        let set = two_jobs_with(
            scheduler,
            json!({"kai.scheduler/batch-min-member": minimum}),
        );
        let (ran, group) = plan(&set, json!({}));
        assert_eq!(group["spec"]["minMember"], size, "{scheduler} {minimum}");
        assert_eq!(ran.out.contains("InvalidHint"), minimum == "two", "{ran:?}");
    }
}

#[test]
fn each_replica_of_several_hosts_gets_a_leaf_on_kai() {
    let spec = spec_of(&ray_cluster(
        KAI,
        json!({"replicas": 2, "numOfHosts": 2, "minReplicas": 2}),
    ));
    let autoscaled = with(
        ray_cluster(
            KAI,
            json!({"replicas": 3, "numOfHosts": 2, "minReplicas": 2}),
        ),
        json!({"spec": {"enableInTreeAutoscaling": true}}),
    );
    assert_eq!(spec["minMember"], 5);
    let leaves = spec_of(&autoscaled)["subGroups"].to_string();
    assert!(
        leaves.contains("gpu--1") && !leaves.contains("not--created"),
        "{leaves}"
    );
}

#[test]
fn kais_topology_on_a_ray_template_leaves_volcanos_alone() {
    let annotations = json!({"kai.scheduler/topology": "racks", "volcano.sh/network-topology-mode": "hard", "volcano.sh/network-topology-highest-tier": "1"});
    let workers = json!({"replicas": 2, "template": {"metadata": {"annotations": annotations}}});
    let spec = spec_of(&ray_cluster("volcano", workers));
    let of_workers = &spec["subGroupPolicy"][1];
    assert_eq!(of_workers["name"], "gpu");
    assert_eq!(of_workers["networkTopology"]["highestTierAllowed"], 1);
}

#[test]
fn a_deployments_own_labels_are_copied_on_every_scheduler() {
    for scheduler in ["volcano", KAI] {
        let deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": "web", "labels": {"example.com/team": "vision"}},
            "spec": {"template": template(scheduler)},
        });
        let (_, group) = plan(&deployment, json!({"copyLabelPrefixes": ["example.com/"]}));
        assert_eq!(group["metadata"]["labels"]["example.com/team"], "vision");
    }
}

#[test]
fn a_plan_reserves_what_the_real_pods_asked_for() {
    for program in ["spark", "flink", "ray"] {
        for row in amounts::rows(program) {
            let (ran, group) = plan(&row.manifest, json!({"workloads": [program]}));
            assert_eq!(amounts::reserved_by(&group), row.requests, "{}", row.name);
            assert_eq!(
                ran.json()["workloads"][0]["warnings"],
                json!([]),
                "{}",
                row.name
            );
        }
    }
}

#[test]
fn sparks_scheduler_is_found_wherever_it_is_named() {
    let both = |role: Value| json!({"driver": role, "executor": role});
    let in_conf = |keys: &[&str]| json!({"sparkConf": Value::from_iter(keys.iter().map(|key| (*key, "volcano")))});
    let application = |spec| json!({"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "metadata": {"name": "etl"}, "spec": spec});
    let scheduled = with(
        application(json!({"template": {"batchScheduler": "volcano"}})),
        json!({"kind": "ScheduledSparkApplication"}),
    );
    for manifest in [
        application(with(
            both(json!({"template": {"spec": {"hostNetwork": true}}})),
            json!({"batchScheduler": "volcano"}),
        )),
        application(both(json!({"schedulerName": "volcano"}))),
        application(both(
            json!({"template": {"spec": {"schedulerName": "volcano"}}}),
        )),
        application(in_conf(&["spark.kubernetes.scheduler.name"])),
        application(in_conf(&[
            "spark.kubernetes.driver.scheduler.name",
            "spark.kubernetes.executor.scheduler.name",
        ])),
        scheduled,
    ] {
        let (_, group) = plan(&manifest, json!({"workloads": ["spark"]}));
        assert_eq!(group["spec"]["minResources"]["pods"], "2", "{manifest}");
    }
}
