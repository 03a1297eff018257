//! An earlier release is replaced by the current code, and comes back. `hack/e2e-upgrade` and `hack/e2e-kind` run this.

#![cfg(test)]

use podgroup_e2e::objects::*;
use podgroup_e2e::operators::{all_rules, example, operate};
use podgroup_e2e::{Install, Space, binary, helm_with_chart, parse_yaml, stays, until};
use podgroup_formats::Format;
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::PathBuf;

const PODS: usize = 18;

/// Returns a file of the first release's checkout, in which `podgroup-controller` is its binary.
fn first_release(path: &str) -> PathBuf {
    let folder = std::env::var_os("PODGROUP_TEST_FIRST_RELEASE").expect("run hack/e2e-upgrade");
    PathBuf::from(folder).join(path)
}

fn values() -> Value {
    // This defines the operators' kinds.
    all_rules();
    json!({"config": {"workloads": ["kubeflow"], "copyLabelPrefixes": ["example.com/"]}})
}

/// Creates a group of every sort that the first release knows. On KAI, the gangs then run.
fn submit_every_sort(space: &Space) {
    let hints = json!({"metadata": {
        "labels": {"example.com/team": "vision"},
        "annotations": {"scheduling.volcano.sh/queue-name": "research", "volcano.sh/network-topology-mode": "soft"},
    }});
    space.create(space.pod("bare", json!({})));
    space.submit(DEPLOYMENT, "deployment", 2, with(gang(2), template(hints)));
    space.submit(
        STATEFUL_SET,
        "stateful",
        2,
        with(
            gang(2),
            json!({"spec": {"podManagementPolicy": "Parallel"}}),
        ),
    );
    space.submit(JOB, "job", 3, gang(3));
    for name in ["named-0", "named-1"] {
        space.create(space.pod(
            name,
            with(gang(2), annotations(json!({keys::GANG: "named"}))),
        ));
    }
    let by_rule = example(space, "pytorchjob");
    // The current code would give a new group of this job a structure.
    let elastic = json!({"metadata": {"name": "elastic"}, "spec": {"runPolicy": {"schedulingPolicy": {"minAvailable": 2}}}});
    for job in [by_rule.clone(), with(by_rule, elastic)] {
        operate(space, &space.create(job));
    }
    until("all pods are in full groups", || {
        space.placeable_pods().len() == PODS
    });
    if space.format.info().name == "kai" {
        space
            .live_pods()
            .iter()
            .for_each(|pod| space.set_phase(pod, "Running"));
    }
}

/// What neither an upgrade nor a way back may change, by each object's name.
fn lasting_state(space: &Space) -> BTreeMap<String, Value> {
    let is_kai = space.format.info().name == "kai";
    let mut state = BTreeMap::new();
    for pod in space.live_pods() {
        // A pending pod may get a sub-group's label, but a running one is not touched at all.
        let version = pod["metadata"].get("resourceVersion").filter(|_| is_kai);
        state.insert(
            name(&pod).into(),
            json!([pod["metadata"]["uid"], space.mark(&pod), version]),
        );
    }
    for group in space.list(space.groups()) {
        let spec = &group["spec"];
        let running_gang = is_kai.then(|| json!([spec["minMember"], spec["subGroups"]]));
        let metadata = &group["metadata"];
        state.insert(
            name(&group).into(),
            json!([
                metadata["uid"],
                metadata["ownerReferences"],
                metadata["labels"],
                spec["queue"],
                running_gang
            ]),
        );
    }
    state
}

/// Shows that whichever release runs now is at work, and that it leaves all that was there before as it is.
fn check_nothing_is_disturbed(space: &Space, before: &BTreeMap<String, Value>, new_pod: &str) {
    space.await_group(&space.create(space.pod(new_pod, json!({}))), 1);
    stays("the stored objects are the same", || {
        let mut now = lasting_state(space);
        now.retain(|name, _| before.contains_key(name));
        assert_eq!(now, *before);
        space.placeable_pods().len() == space.live_pods().len()
    });
}

fn replace_and_go_back(format: &'static dyn Format) {
    let space = Space::new(format);
    // The permissions, the flags and the settings stay those of the first release throughout.
    let install = Install::prepare_from(&first_release("config/chart"), &space, values());
    let mut controller = install
        .spawn_binary(&first_release("podgroup-controller"))
        .ready();
    submit_every_sort(&space);
    let before = lasting_state(&space);

    for (step, program) in [
        ("upgraded", binary()),
        ("back", first_release("podgroup-controller")),
    ] {
        let next = install.spawn_binary(&program).ready();
        assert_eq!(next.metric("leader"), 0.0, "both releases use one Lease");
        assert_eq!(controller.terminate(), Some(0));
        controller = next;
        check_nothing_is_disturbed(&space, &before, step);
        assert_eq!(controller.metric("groups_created_total"), 1.0);
    }
}

#[test]
#[ignore = "needs the first release: run hack/e2e-upgrade"]
fn the_binary_is_replaced_and_comes_back_in_every_format() {
    podgroup_formats::ALL
        .into_iter()
        .for_each(replace_and_go_back);
}

/// Returns each group and each pod, with its resource version.
fn stored_objects(space: &Space) -> Vec<Value> {
    let pods = space.list(POD);
    let has_spare_pods = |pod: &&Value| {
        ["elastic", "raycluster", "spark"]
            .iter()
            .any(|part| name(pod).contains(part))
    };
    let with_tasks: Vec<_> = pods
        .iter()
        .filter(has_spare_pods)
        .filter_map(|pod| space.mark(pod))
        .collect();
    let as_compared = |object: &Value| {
        let group = space.mark(object).unwrap_or(name(object));
        if space.format.info().name == "volcano" && with_tasks.contains(&group) {
            without_tasks(object)
        } else {
            object.clone()
        }
    };
    space
        .list(space.groups())
        .iter()
        .chain(&pods)
        .map(as_compared)
        .collect()
}

/// The second release hid spare pods from Volcano's preemption. Such a gang gets its tasks, and no other change.
fn without_tasks(object: &Value) -> Value {
    let mut object = with(
        object.clone(),
        json!({
            "metadata": {
                "resourceVersion": null, "generation": null, "managedFields": null,
                "labels": {"volcano.sh/task-spec": null},
                "annotations": {"volcano.sh/task-spec": null, keys::OWNED_FIELDS: null},
            },
            "spec": {"minTaskMember": null},
        }),
    );
    object["metadata"]
        .as_object_mut()
        .unwrap()
        .retain(|_, value| *value != json!({}));
    object
}

fn replace_second_release_and_go_back(format: &'static dyn Format) {
    let release = std::env::var_os("PODGROUP_TEST_SECOND_RELEASE").expect("run hack/e2e-upgrade");
    let release = PathBuf::from(release);
    let old_binary = release.join("podgroup-controller");
    let space = Space::new(format);
    let its_rules =
        parse_yaml(&std::fs::read(release.join("config/workloads.yaml")).unwrap())[0]["workloads"]
            .take();
    let values = with(
        all_rules(),
        json!({"config": {"workloads": its_rules, "copyLabelPrefixes": ["example.com/"]}}),
    );
    let install = Install::prepare_from(&release.join("config/chart"), &space, values);
    let mut controller = install.spawn_binary(&old_binary).ready();
    submit_every_sort(&space);
    for kind in [
        "jobset",
        "leaderworkerset",
        "mpijob",
        "raycluster",
        "simulation",
        "spark",
    ] {
        let renamed = json!({"metadata": {"name": kind}});
        operate(&space, &space.create(with(example(&space, kind), renamed)));
    }
    let mut before = Vec::new();
    until("the old release has done all its work", || {
        std::thread::sleep(std::time::Duration::from_secs(2));
        let earlier = std::mem::replace(&mut before, stored_objects(&space));
        earlier == before && space.placeable_pods().len() == space.live_pods().len()
    });

    for (step, program) in [("upgraded", binary()), ("back", old_binary.clone())] {
        let next = install.spawn_binary(&program).ready();
        assert_eq!(controller.terminate(), Some(0));
        controller = next;
        space.await_group(&space.create(space.pod(step, json!({}))), 1);
        stays("nothing that was stored is written to", || {
            let now = stored_objects(&space);
            assert_eq!(before.iter().find(|old| !now.contains(old)), None);
            true
        });
    }
}

/// Returns the minimums that a scheduler evicts for.
fn minimums(group: &Value) -> Value {
    json!([group["spec"]["minMember"], group["spec"]["subGroups"]])
}

/// The gangs run in sub-groups, and one has a spare replica. KAI would evict them if a minimum rose, or a leaf went.
#[test]
#[ignore = "needs the second release: run hack/e2e-upgrade"]
fn running_gangs_keep_the_sub_groups_of_the_second_release() {
    let release = PathBuf::from(
        std::env::var_os("PODGROUP_TEST_SECOND_RELEASE").expect("run hack/e2e-upgrade"),
    );
    let old_binary = release.join("podgroup-controller");
    for (format, field) in [
        (&podgroup_formats::Volcano as &dyn Format, "subGroupPolicy"),
        (&podgroup_formats::Kai, "subGroups"),
    ] {
        let space = Space::new(format);
        let rules = with(all_rules(), json!({"config": {"workloads": ["ray"]}}));
        let install = Install::prepare_from(&release.join("config/chart"), &space, rules);
        let mut controller = install.spawn_binary(&old_binary).ready();
        let mut ray = example(&space, "raycluster");
        let workers = &mut ray["spec"]["workerGroupSpecs"][0];
        *workers = with(
            workers.take(),
            json!({"replicas": 2, "minReplicas": 1, "numOfHosts": 2}),
        );
        let ray = space.create(ray);
        for (pod, group, replica) in [
            ("head", "headgroup", ""),
            ("a-0", "gpu", "a"),
            ("a-1", "gpu", "a"),
            ("b-0", "gpu", "b"),
            ("b-1", "gpu", "b"),
        ] {
            let labels =
                json!({"ray.io/group": group, "ray.io/worker-group-replica-name": replica});
            space.create(space.pod(
                pod,
                with(owned_by(&ray), json!({"metadata": {"labels": labels}})),
            ));
        }
        until("all pods are in the group", || {
            space.placeable_pods().len() == 5
        });
        for pod in space.live_pods() {
            space.bind(&pod);
        }
        std::thread::sleep(std::time::Duration::from_secs(2));
        let state = || {
            let group = space
                .list(space.groups())
                .into_iter()
                .find(|group| group["spec"][field].is_array())
                .unwrap();
            let pods = space
                .live_pods()
                .into_iter()
                .filter(|pod| space.mark(pod) == Some(name(&group)));
            let pods: Vec<_> = pods.map(|pod| without_tasks(&pod)).collect();
            (minimums(&group), group["metadata"]["uid"].clone(), pods)
        };
        let before = state();
        for (step, program) in [("upgraded", binary()), ("back", old_binary.clone())] {
            let next = install.spawn_binary(&program).ready();
            assert_eq!(controller.terminate(), Some(0));
            controller = next;
            space.await_group(&space.create(space.pod(step, json!({}))), 1);
            stays("the gang is as it was", || {
                assert_eq!(state(), before, "{step}");
                true
            });
        }
    }
}

#[test]
#[ignore = "needs the second release: run hack/e2e-upgrade"]
fn nothing_that_the_second_release_got_right_is_written_to() {
    podgroup_formats::ALL
        .into_iter()
        .for_each(replace_second_release_and_go_back);
}

#[test]
#[ignore = "needs kind: run hack/e2e-kind"]
fn helm_upgrades_with_the_old_values_and_rolls_back_on_kind() {
    let space = Space::new(&podgroup_formats::Kai);
    let image = json!({"image": {"repository": "podgroup-controller", "tag": "first-release"}, "webhook": {"enabled": true}});
    let install = Install::with_helm(
        &first_release("config/chart"),
        &space,
        with(values(), image),
    );
    install.await_webhook(&space);
    submit_every_sort(&space);
    let before = lasting_state(&space);

    let upgrade = ["upgrade", "--reuse-values", "--wait", "--timeout=3m"];
    let new_image = json!({"image": podgroup_e2e::image_values().expect("run hack/e2e-kind")});
    let rollback = ["rollback", "--wait", "--timeout=3m"];
    for (step, command, version) in [
        ("upgraded", &upgrade[..], env!("CARGO_PKG_VERSION")),
        ("back", &rollback[..], "0.1.0"),
    ] {
        helm_with_chart(
            &podgroup_e2e::chart(),
            command,
            &install.home.name,
            &new_image,
        )
        .unwrap();
        until("only that release runs", || {
            let pods = install.home.list(POD);
            pods.len() == 1 && install.home.log_of(&pods[0]).contains(version)
        });
        install.await_webhook(&space);
        check_nothing_is_disturbed(&space, &before, step);
    }
}
