//! `audit` and `explain`.

use podgroup_e2e::objects::*;
use podgroup_e2e::{Action, Client, Install, Proxy, Ran, Space, cluster, eventually, run};
use podgroup_plan::keys;
use serde_json::{Value, json};

pub const QUEUE: Kind<'_> = Kind("scheduling.volcano.sh/v1beta1", "Queue");

/// Runs a command with the default settings. Otherwise it would find the controller of some other test.
pub fn ask(client: &Client, space: &Space, words: &[&str]) -> Ran {
    run(
        &[
            words,
            &[
                "--kubeconfig",
                client.kubeconfig.to_str().unwrap(),
                "-n",
                &space.name,
                "--config=/dev/null",
            ],
        ]
        .concat(),
        b"",
    )
}

fn findings(ran: &Ran) -> Vec<String> {
    let describe = |each: &Value| {
        format!(
            "{} {}",
            each["problem"].as_str().unwrap(),
            each["workload"].as_str().unwrap_or("-")
        )
    };
    let mut found: Vec<_> = ran.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    found.sort();
    found
}

fn stored(space: &Space, name: &str, rest: Value) -> Value {
    space.create(with(
        space.groups().named(
            name,
            json!({"spec": {"minMember": 2, "minResources": {"nvidia.com/gpu": "2"}}}),
        ),
        rest,
    ))
}

#[test]
fn audit_only_reads_and_finds_what_the_controller_then_repairs() {
    let space = Space::volcano();
    cluster().define(QUEUE, "Cluster", &[]);
    // The queue is left over if the tests have run on this cluster before.
    let _ = cluster().try_create(&QUEUE.named("default", json!({})));
    let stranded = space.create(space.pod("stranded", json!({})));
    space.patch(&stranded, space.marked(&group_of(&stranded)));
    let suspended = space.submit(JOB, "suspended", 2, json!({"spec": {"suspend": true}}));
    stored(&space, &group_of(&suspended), owned_by(&suspended));
    let stale = space.create(space.pod("stale", json!({})));
    stored(&space, &group_of(&stale), json!({}));
    space.patch(&stale, space.marked(&group_of(&stale)));
    let theirs = stored(&space, "ray-pg", json!({"status": {"phase": "Inqueue"}}));
    space.create(space.pod(
        "unserved",
        with(
            space.marked("in-use"),
            json!({"spec": {"schedulerName": "batch"}}),
        ),
    ));
    stored(&space, "in-use", json!({}));

    let reader = Proxy::new(cluster());
    let audit = || ask(&reader.client(), &space, &["audit", "-o", "json"]);
    let before = audit();
    let expected = [
        "HoldsQuotaWithoutPods -",
        "HoldsQuotaWithoutPods Job/suspended",
        "StrandedPods Pod/stranded",
        "WrongSize Pod/stale",
    ];
    assert_eq!(
        (before.status, findings(&before)),
        (1, expected.map(String::from).into())
    );
    assert_eq!(
        before.json()["quotaHeldWithoutPods"],
        json!({"default": {"nvidia.com/gpu": "4"}})
    );
    assert!(
        ask(cluster(), &space, &["audit"])
            .out
            .contains("not ours to change")
    );

    space.delete(&theirs);
    let _controller = Install::start(&space, json!({}));
    eventually("the audit is clean", || (audit().status == 0).then_some(()));
    let (reads, writes): (Vec<_>, Vec<_>) = reader
        .requests()
        .into_iter()
        .partition(|line| line.starts_with("GET "));
    assert!(!reads.is_empty(), "audit did not go through the proxy");
    assert!(writes.is_empty(), "audit sent {writes:?}");
}

#[test]
fn with_some_permissions_they_report_what_they_can_and_name_the_rest() {
    let space = Space::volcano();
    space.submit(REPLICA_SET, "web", 1, json!({}));
    space.await_pods(1);
    let limited = Proxy::new(cluster());
    limited.set(|request| {
        if request.contains("/replicasets") {
            Action::Fail(403)
        } else {
            Action::Pass
        }
    });
    let partial = ask(&limited.client(), &space, &["audit"]);
    assert!(
        partial.status == 1
            && partial.out.contains("Stranded")
            && partial.out.contains("cannot list replicasets.apps"),
        "{partial:?}"
    );
    limited.set(|request| {
        if request.contains("/pods") {
            Action::Fail(403)
        } else {
            Action::Pass
        }
    });
    let blind = ask(&limited.client(), &space, &["audit"]);
    assert!(
        blind.status == 2 && blind.err.contains("cannot list pods"),
        "{blind:?}"
    );
    assert_eq!(ask(cluster(), &space, &["explain", "job/absent"]).status, 2);
}

#[test]
fn they_say_what_is_out_of_the_controllers_scope() {
    let space = Space::volcano();
    let served = Space::volcano();
    space.submit(DEPLOYMENT, "web", 1, json!({}));
    space.await_pods(1);
    let ask_under = |name: &str, data: Value, words: &[&str]| {
        served.create(Kind("v1", "ConfigMap").named(name, json!({"data": data})));
        let kubeconfig = cluster().kubeconfig.to_str().unwrap();
        let settings = format!("{}/{name}", served.name);
        run(
            &[
                words,
                &[
                    "--kubeconfig",
                    kubeconfig,
                    "--config-map",
                    &settings,
                    "-o",
                    "json",
                ],
            ]
            .concat(),
            b"",
        )
        .json()
    };
    let limited = json!({"config.yaml": "", "namespaces": served.name});
    let excluding = json!({"config.yaml": format!("excludeNamespaces: {}", space.name)});
    let explained = ask_under(
        "a",
        limited.clone(),
        &["explain", "deploy/web", "-n", &space.name],
    );
    assert_eq!(explained["verdict"]["reason"], "NotServed");
    let scope = |name, data| ask_under(name, data, &["audit", "-A"])["scope"].take();
    assert_eq!(
        scope("b", limited),
        format!("the namespaces that the controller serves: {}", served.name)
    );
    assert_eq!(
        scope("c", excluding),
        format!("all namespaces but {}", space.name)
    );
}

#[test]
fn explain_ends_with_the_first_obstacle() {
    let space = Space::volcano();
    cluster().define(QUEUE, "Cluster", &[]);
    let queue = |suffix: &str, state: &str| {
        let rest = json!({"spec": {"capability": {"cpu": "1"}}, "status": {"state": state}});
        cluster().create(&QUEUE.named(&format!("{}-{suffix}", space.name), rest))
    };
    let open = queue("open", "Open");
    let closed = queue("closed", "Closed");
    let in_queue = |queue: &str| annotations(json!({keys::QUEUE: queue}));
    let pod = |name: &str, rest: Value| {
        space.create(with(space.pod(name, in_queue(self::name(&open))), rest))
    };
    let explains = |object: &str, reason: &str, status: i32| {
        let ran = eventually(&format!("{object} is {reason}"), || {
            Some(ask(cluster(), &space, &["explain", object, "-o", "json"]))
                .filter(|ran| ran.json()["verdict"]["reason"] == reason)
        });
        assert_eq!(ran.status, status, "{ran:?}");
        ran.json()
    };
    let early = pod("early", json!({}));
    explains("pod/early", "GroupMissing", 1);
    let _controller = Install::start(&space, json!({"config": {"idleGroupTTL": "1h"}}));
    let group = space.await_group(&early, 1);
    assert_eq!(
        explains(&format!("pg/{}", name(&group)), "Grouped", 0)["gangs"][0]["group"]["spec"],
        group["spec"]
    );

    for (name, rest, reason) in [
        (
            "other",
            json!({"spec": {"schedulerName": "other"}}),
            "NotServed",
        ),
        (
            "skipped",
            annotations(json!({keys::SKIP: "true"})),
            "OptedOut",
        ),
        (
            "gated",
            json!({"spec": {"schedulingGates": [{"name": "example.com/gate"}]}}),
            "SchedulingGate",
        ),
        ("lost", in_queue("absent"), "QueueMissing"),
        ("shut", in_queue(name(&closed)), "QueueClosed"),
        (
            "lonely",
            annotations(json!({keys::GANG: "pair", keys::MIN_MEMBER: "2"})),
            "WaitingForMembers",
        ),
    ] {
        pod(name, rest);
        explains(&format!("po/{name}"), reason, 1);
    }
    space.submit(
        DEPLOYMENT,
        "small",
        1,
        with(gang(2), template(in_queue(name(&open)))),
    );
    let chain = explains("deploy/small", "GangCannotForm", 1);
    assert_eq!(chain["gangs"][0]["workload"][0], "Deployment/small");

    space.patch(&group, json!({"status": {"phase": "Running"}}));
    pod("large", cpu("1"));
    assert!(
        explains("pod/large", "WaitingForQuota", 1)["verdict"]["fix"]
            .as_str()
            .unwrap()
            .contains("Pod/early")
    );
    let condition =
        json!({"type": "PodScheduled", "status": "False", "message": "no GPU \u{1b}[2J\u{9b}"});
    cluster()
        .send(
            http::Method::PATCH,
            &(url(&early) + "/status"),
            &json!({"status": {"conditions": [condition]}}),
        )
        .unwrap();
    explains("pod/early", "SchedulerReason", 1);
    for form in ["text", "json"] {
        let out = ask(cluster(), &space, &["explain", "pod", "early", "-o", form]).out;
        assert!(
            out.contains("no GPU") && !out.contains(['\u{1b}', '\u{9b}']),
            "{out}"
        );
    }
    space.patch(&group, annotations(json!({keys::PAUSED: "true"})));
    explains("pod/early", "GroupPaused", 1);

    let quota = json!({"hard": {"count/podgroups.scheduling.volcano.sh": "0"}});
    let full = space.create(Kind("v1", "ResourceQuota").named("full", json!({"spec": quota})));
    cluster()
        .send(
            http::Method::PATCH,
            &(url(&full) + "/status"),
            &json!({"status": with(quota.clone(), json!({"used": quota["hard"]}))}),
        )
        .unwrap();
    let dry_run = space.groups().collection(Some(&space.name)).path + "?dryRun=All";
    eventually("the quota is enforced", || {
        cluster()
            .send(
                http::Method::POST,
                &dry_run,
                &space.groups().named("probe", json!({})),
            )
            .err()
    });
    pod("refused", json!({}));
    explains("pod/refused", "GroupRefused", 1);
    [open, closed]
        .iter()
        .for_each(|queue| cluster().delete(queue, json!({})));
}

#[test]
fn audit_lists_the_groups_that_a_change_of_format_leaves_behind() {
    let space = Space::new(&podgroup_formats::Coscheduling);
    let controller = Install::start(&space, json!({}));
    let owner = space.submit(REPLICA_SET, "web", 1, json!({}));
    space.await_group(&owner, 1);
    drop(controller);
    let audit = || ask(cluster(), &space, &["audit", "-o", "json"]);
    assert_eq!(
        audit().status,
        0,
        "its pod's scheduler may be another installation's"
    );

    space.patch(&owner, replicas(0));
    let ran = eventually("the group is reported", || {
        Some(audit()).filter(|ran| ran.status == 1)
    });
    assert_eq!(findings(&ran), ["LeftByOldFormat ReplicaSet/web"]);
    assert!(ran.out.contains(&format!(
        "kubectl delete podgroups.scheduling.x-k8s.io -n {} {}",
        space.name,
        group_of(&owner)
    )));
}

#[test]
fn the_viewer_role_is_enough_for_every_command() {
    let space = Space::volcano();
    space.create(Kind("v1", "ServiceAccount").named("on-call", json!({})));
    let subject = json!({"kind": "ServiceAccount", "name": "on-call", "namespace": space.name});
    let install = Install::start(
        &space,
        json!({"viewerRole": {"enabled": true, "subjects": [subject]}}),
    );
    space.await_group(&space.submit(JOB, "train", 2, gang(2)), 2);
    let proxy = Proxy::new(&cluster().as_service_account(&space.name, "on-call"));
    let viewer = proxy.client();
    for command in [&["list"][..], &["audit"], &["explain", "job/train"]] {
        let flags = [
            "--kubeconfig",
            viewer.kubeconfig.to_str().unwrap(),
            "-n",
            &space.name,
            &install.config_flag(),
        ];
        let ran = run(&[command, &flags].concat(), b"");
        assert!(
            ran.status < 2 && !format!("{ran:?}").contains("forbidden"),
            "{ran:?}"
        );
    }
    assert!(
        proxy
            .requests()
            .iter()
            .any(|request| request.contains("/nodes"))
    );
}

#[test]
fn a_workload_that_has_started_in_part_without_its_rule_is_a_problem() {
    let space = Space::volcano();
    let labels = json!({"jobset.sigs.k8s.io/jobset-name": "train"});
    let [leader, _] = ["leader", "worker"].map(|role| {
        let pod = space.create(space.pod(role, json!({"metadata": {"labels": labels}})));
        let group = stored(&space, &group_of(&pod), owned_by(&pod));
        space.patch(&group, json!({"spec": {"minMember": 1}}));
        space.patch(&pod, space.marked(&group_of(&pod)))
    });
    let audit = || ask(cluster(), &space, &["audit", "-o", "json"]);
    let is_problem = |ran: &Ran| {
        findings(ran)
            .iter()
            .any(|finding| finding.starts_with("RuleIsOff"))
    };
    let waiting = audit();
    assert!(
        !is_problem(&waiting) && waiting.out.contains("jobset"),
        "{waiting:?}"
    );

    space.bind(&leader);
    let in_part = audit();
    assert!(is_problem(&in_part) && in_part.status == 1, "{in_part:?}");
    let explained = ask(cluster(), &space, &["explain", "pod/worker"]);
    assert!(explained.out.contains("jobset"), "{explained:?}");
}
