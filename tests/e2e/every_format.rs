//! The promise, once for each scheduler.

use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Space, cluster, eventually, operators, stays, until};
use podgroup_e2e::{in_repository, parse_yaml, run};
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::collections::BTreeSet;

macro_rules! for_every_format {
    ($($test:ident,)*) => {$(
        mod $test {
            for_every_format!($test: volcano coscheduling koordinator kai);
        }
    )*};
    ($test:ident: $($format:ident)*) => {$(
        #[test]
        fn $format() {
            super::$test(&super::Space::new(podgroup_formats::by_name(stringify!($format)).unwrap()));
        }
    )*};
}

for_every_format! {
    a_group_follows_its_workloads_life,
    a_gang_deployment_rolls,
    a_jobs_last_wave_can_form,
    a_running_gang_is_never_left_to_be_evicted,
    orphans_keep_a_group_and_count_towards_the_gang,
    gangs_span_owners,
    plan_and_the_controller_agree_on_every_example,
    the_webhook_marks_pods_at_birth,
}

fn a_group_follows_its_workloads_life(space: &Space) {
    let early = space.submit(REPLICA_SET, "early", 3, gang(2));
    let own = space.create(space.pod("own", space.marked("hand-made")));
    let skipped = space.create(space.pod("skipped", annotations(json!({keys::SKIP: "true"}))));
    let _controller = Install::start(space, json!({}));
    let group = space.await_group(&early, 3);
    let reserved = match space.format.info().name {
        "volcano" => json!({"cpu": "200m", "requests.cpu": "200m", "pods": "2", "count/pods": "2"}),
        "kai" => Value::Null,
        _ => json!({"cpu": "200m"}),
    };
    assert_eq!(
        (&group["spec"]["minMember"], &group["spec"]["minResources"]),
        (&json!(2), &reserved)
    );
    assert_eq!(
        group["metadata"]["ownerReferences"],
        owned_by(&early)["metadata"]["ownerReferences"]
    );

    space.patch(&early, gang(3));
    space.await_size(name(&group), 3);
    space.delete(&group);
    assert_ne!(
        space.await_group(&early, 3)["metadata"]["uid"],
        group["metadata"]["uid"]
    );
    space.patch(&early, replicas(0));
    space.await_release(name(&group));
    assert_eq!(
        (space.list(POD), space.list(space.groups())),
        (vec![own, skipped], vec![])
    );
}

fn a_gang_deployment_rolls(space: &Space) {
    let _controller = Install::start(space, json!({}));
    let deployment = space.submit(DEPLOYMENT, "web", 3, gang(3));
    for request in ["100m", "200m"] {
        space.patch(&deployment, template(cpu(request)));
        until("only the new revision runs", || {
            space
                .placeable_pods()
                .iter()
                .for_each(|pod| space.set_phase(pod, "Running"));
            let is_new = |pod: &Value| {
                pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] == request
            };
            let pods = space.list(POD);
            pods.len() == 3
                && pods
                    .iter()
                    .all(|pod| is_new(pod) && pod["status"]["phase"] == "Running")
        });
        until("one whole gang is left", || {
            space
                .list(space.groups())
                .iter()
                .map(|group| &group["spec"]["minMember"])
                .eq([&json!(3)])
        });
    }
}

fn a_jobs_last_wave_can_form(space: &Space) {
    let _controller = Install::start(space, json!({}));
    let job = space.submit(
        JOB,
        "waves",
        3,
        with(gang(3), json!({"spec": {"completions": 5}})),
    );
    space.await_group(&job, 3);
    space
        .live_pods()
        .iter()
        .for_each(|pod| space.set_phase(pod, "Succeeded"));
    space.await_group(&job, 2);
    let counted_successes = if space.format.info().name == "volcano" {
        3
    } else {
        0
    };
    space.await_size(&group_of(&job), 2 + counted_successes);
}

fn a_running_gang_is_never_left_to_be_evicted(space: &Space) {
    let _controller = Install::start(space, json!({}));
    let evicts = space.format.info().name == "kai";
    let owner = space.submit(REPLICA_SET, "web", 3, gang(2));
    space.await_group(&owner, 3);
    space
        .live_pods()
        .iter()
        .for_each(|pod| space.set_phase(pod, "Running"));
    // A later pod's group shows that the controller has seen them run.
    space.await_group(&space.create(space.pod("later", json!({}))), 1);
    space.patch(&owner, with(gang(5), replicas(5)));
    space.await_group(&owner, 5);
    space.await_size(&group_of(&owner), if evicts { 3 } else { 5 });
    space.patch(&owner, replicas(2));
    space.await_group(&owner, 2);
    space.await_size(&group_of(&owner), if evicts { 2 } else { 5 });
}

fn orphans_keep_a_group_and_count_towards_the_gang(space: &Space) {
    let _controller = Install::start(space, json!({}));
    let workload = space.workload(
        STATEFUL_SET,
        "db",
        3,
        with(
            gang(3),
            json!({"spec": {"podManagementPolicy": "Parallel"}}),
        ),
    );
    let first = space.create(workload.clone());
    let group = space.await_group(&first, 3);
    cluster().delete(&first, json!({"propagationPolicy": "Orphan"}));
    until("the StatefulSet is gone", || {
        space.get(STATEFUL_SET, "db").is_none()
    });
    space.delete(&group);
    assert!(space.await_group(&first, 3)["metadata"]["ownerReferences"].is_null());

    let second = space.create(workload);
    until("its pods are adopted", || {
        space
            .list(POD)
            .iter()
            .all(|pod| pod["metadata"]["ownerReferences"].is_array())
    });
    space.delete(&space.get(POD, "db-2").unwrap());
    space.await_group(&second, 1);
    space.await_size(&group_of(&second), 1);
}

fn gangs_span_owners(space: &Space) {
    let _controller = Install::start(
        space,
        with(
            operators::all_rules(),
            json!({"config": {"idleGroupTTL": "1s"}}),
        ),
    );
    let member = |size: &str| {
        annotations(json!({keys::GANG: "a name/with anything", keys::MIN_MEMBER: size}))
    };
    let loose = space.create(space.pod("loose", member("2")));
    let owner = space.submit(REPLICA_SET, "more", 2, template(member("3")));
    let group = space.await_size(name(&space.await_group_of_pod(&loose)), 3);
    assert!(group["metadata"]["ownerReferences"].is_null());
    assert!(
        space
            .await_pods(3)
            .iter()
            .all(|pod| name(&space.await_group_of_pod(pod)) == name(&group))
    );
    space.delete(&loose);
    stays("it outlives one member", || {
        space.get(space.groups(), name(&group)).is_some()
    });
    space.patch(&owner, replicas(0));
    space.await_release(name(&group));

    operators::operate(space, &space.create(operators::example(space, "jobset")));
    let group = space.await_group_of_pod(&space.await_pods(5)[0]);
    assert_eq!(
        (
            &group["spec"]["minMember"],
            &group["metadata"]["ownerReferences"][0]["kind"]
        ),
        (&json!(5), &json!("JobSet"))
    );
    until("all of its pods are in it", || {
        space.placeable_pods().len() == 5
    });
}

fn the_webhook_marks_pods_at_birth(space: &Space) {
    let controller = Install::start(space, json!({"webhook": {"enabled": true}}));
    controller.await_webhook(space);
    let owner = space.submit(REPLICA_SET, "idle", 0, json!({}));
    let unmarked = space.put_in(space.pod(
        "born",
        with(owned_by(&owner), json!({"metadata": {"labels": null}})),
    ));
    let url = POD.collection(Some(&space.name)).path + "?dryRun=All";
    let born = eventually("it is admitted", || {
        cluster().send(http::Method::POST, &url, &unmarked).ok()
    });
    assert_eq!(space.mark(&born), Some(&*group_of(&owner)));
    space.patch(&owner, with(replicas(2), gang(2)));
    space.await_group(&owner, 2);
    let bare = space.create(space.pod("bare", json!({})));
    assert_eq!(space.mark(&bare), None);
    space.await_group(&bare, 1);
}

fn plan_and_the_controller_agree_on_every_example(space: &Space) {
    let _controller = Install::start(space, operators::all_rules());
    let scheduler = space.format.info().default_scheduler;
    let files = in_repository("config/examples").read_dir().unwrap();
    let examples: Vec<_> = files
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .map(|text| text.replace(": volcano\n", &format!(": {scheduler}\n")))
        .collect();
    let manifests = examples.join("---\n");
    for manifest in parse_yaml(manifests.as_bytes()) {
        operators::operate(space, &space.create(manifest));
    }
    let command = format!(
        "plan -f - --config config/workloads.yaml -o json -n {} --scheduler-name {scheduler}",
        space.name
    );
    let planned = run(&Vec::from_iter(command.split(' ')), manifests.as_bytes());
    let essence = |group: &Value| {
        let owner = &group["metadata"]["ownerReferences"][0];
        // The server adds the default queue, and a ReplicaSet's name has a hash.
        let name = owner["name"].as_str().map(|name| name.split('-').next());
        let mut spec = with(json!({"queue": "default"}), group["spec"].clone());
        // On KAI, a spare replica gets its sub-group only later, once its pods have their labels.
        if let Some(subgroups) = spec.get_mut("subGroups").and_then(Value::as_array_mut) {
            subgroups.retain(|subgroup| !subgroup["name"].as_str().unwrap().ends_with("--1"));
        }
        json!([owner["kind"], name, spec, group["metadata"]["annotations"]]).to_string()
    };
    let report = planned.json();
    let workloads = report["workloads"].as_array().unwrap().iter();
    let groups = workloads.flat_map(|each| each["groups"].as_array().unwrap());
    let expected: BTreeSet<_> = groups.map(|each| essence(&each["group"])).collect();
    assert_eq!(expected.len(), examples.len(), "{planned:?}");
    assert!(
        planned.status == 0 || planned.out.contains("GangNotWhole"),
        "{planned:?}"
    );
    until(&format!("the groups are {expected:#?}"), || {
        expected == space.list(space.groups()).iter().map(essence).collect()
    });
}
