use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Process, Space, binary, stays, until};
use podgroup_plan::keys;
use serde_json::{Value, json};

#[test]
fn an_edit_applies_to_existing_pods_and_a_broken_one_changes_nothing() {
    let space = Space::volcano();
    let install = Install::prepare(&space, json!({}));
    let controller = install.spawn(&[]).ready();
    let of_batch =
        |name: &str| space.create(space.pod(name, json!({"spec": {"schedulerName": "batch"}})));
    let waiting = of_batch("waiting");
    install.write_config("schedulerNames: [volcano, batch]");
    space.await_group(&waiting, 1);

    install.write_config("\nschedulerNmes: [volcano]");
    install.home.await_warning(
        "line 2: schedulerNmes: unknown key \"schedulerNmes\"; the nearest valid one is \"schedulerNames\"",
    );
    assert_eq!(
        (
            controller.metric("config_valid"),
            controller.probe("/readyz")
        ),
        (0.0, Some(200))
    );
    space.await_group(&of_batch("later"), 1);

    let newcomer = install.spawn(&[]);
    newcomer.await_log("stays unready");
    assert_eq!(
        (newcomer.probe("/healthz"), newcomer.probe("/readyz")),
        (Some(200), Some(503))
    );
    install.write_config("");
    assert_eq!(newcomer.ready().metric("config_valid"), 1.0);
}

#[test]
fn a_file_is_waited_for_and_followed() {
    let space = Space::volcano();
    let folder = tempfile::tempdir().unwrap();
    let install = Install::prepare(&space, json!({}));
    let path = folder.path().join("config.yaml");
    let mut command = std::process::Command::new(binary());
    command
        .args([
            "--leader-elect=false",
            "--namespace",
            &space.name,
            "--config",
        ])
        .arg(&path);
    let controller = Process::spawn(&mut command, install.account());
    let pod = space.create(space.pod("solo", json!({})));
    controller.await_log("stays unready");
    std::fs::write(&path, "groupWrites: []").unwrap();
    let _controller = controller.ready();
    stays("nothing is written", || {
        space.list(space.groups()).is_empty() && space.list(POD) == [pod.clone()]
    });
    std::fs::write(&path, "defaultQueue: team").unwrap();
    assert_eq!(space.await_group(&pod, 1)["spec"]["queue"], "team");
}

#[test]
fn the_queue_comes_from_where_queue_from_says() {
    let space = Space::volcano();
    let queue = |name: &str| annotations(json!({keys::QUEUE: name}));
    space.patch(
        &Kind("v1", "Namespace").named(&space.name, json!({})),
        queue("namespace"),
    );
    let _controller = Install::start(
        &space,
        json!({"config": {"queueFrom": ["pod", "owner", "namespace"]}}),
    );
    for (expected, rest) in [
        ("pod", with(queue("owner"), template(queue("pod")))),
        ("owner", queue("owner")),
        ("namespace", json!({})),
    ] {
        assert_eq!(
            space.await_group(&space.submit(REPLICA_SET, expected, 1, rest), 1)["spec"]["queue"],
            expected
        );
    }
}

#[test]
fn only_groups_that_no_other_schedulers_pod_names_are_released() {
    let space = Space::volcano();
    let theirs = space.create(space.pod("theirs", json!({"spec": {"schedulerName": "batch"}})));
    space.patch(&theirs, space.marked(&group_of(&theirs)));
    let group = |name: &str| {
        space.create(
            space
                .groups()
                .named(name, json!({"spec": {"minMember": 1}})),
        )
    };
    let kept = [group("hand-made"), group(&group_of(&theirs))];
    let leaked = group("podgroup-00000000-0000-0000-0000-000000000000");
    let _controller = Install::start(&space, json!({"config": {"idleGroupTTL": "1s"}}));
    space.await_release(name(&leaked));
    stays("the others stay", || space.list(space.groups()) == kept);
}

#[test]
fn a_dry_run_writes_nothing_and_lists_what_a_real_run_then_does() {
    let space = Space::volcano();
    let stored = |owner: &Value| {
        space.create(space.groups().named(
            &group_of(owner),
            with(owned_by(owner), json!({"spec": {"minMember": 5}})),
        ))
    };
    stored(&space.submit(REPLICA_SET, "idle", 0, json!({})));
    stored(&space.submit(REPLICA_SET, "stale", 1, json!({})));
    space.submit(STATEFUL_SET, "new", 2, gang(2));
    let before = (space.await_pods(2), space.list(space.groups()));
    let install = Install::prepare(&space, json!({"logFormat": "json"}));
    let writes = |process: &Process, message: &str| {
        let lines: Vec<Value> = process
            .log()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        let writes = lines.iter().filter(|line| line["message"] == message);
        let mut writes: Vec<_> = writes
            .map(|line| format!("{} {} {}", line["action"], line["group"], line["pod"]))
            .collect();
        writes.sort();
        writes
    };

    let dry = install.spawn(&["--dry-run"]).ready();
    until("it has listed five writes", || {
        writes(&dry, "dry run, would write").len() == 5
    });
    stays("nothing is written", || {
        (space.list(POD), space.list(space.groups())) == before
    });
    assert_eq!(
        dry.metric("api_requests_total"),
        dry.metric_where("api_requests_total", &[("method", "GET")])
    );
    let listed = writes(&dry, "dry run, would write");
    let real = install.spawn(&[]).ready();
    until("it has made the same", || writes(&real, "wrote") == listed);
}
