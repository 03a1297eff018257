//! An API server that is down, slow or wrong is an ordinary state.

use podgroup_e2e::objects::*;
use podgroup_e2e::{Action, Install, Process, Proxy, Space, stays, until};
use serde_json::json;
use std::time::Duration;

fn behind_proxy(
    space: &Space,
    values: serde_json::Value,
    rule: impl FnMut(&str) -> Action + Send + 'static,
) -> (Process, Proxy, Install) {
    let install = Install::prepare(space, values);
    let proxy = Proxy::new(&install.account());
    proxy.set(rule);
    (install.spawn_through(proxy.client(), &[]), proxy, install)
}

fn failing(part: &'static str, code: u16) -> impl FnMut(&str) -> Action {
    move |request| {
        if request.contains(part) {
            Action::Fail(code)
        } else {
            Action::Pass
        }
    }
}

#[test]
fn what_is_missing_is_named_once_and_waited_for() {
    for (part, code, fix) in [
        ("/podgroups", 404, "install its CRD"),
        ("/jobs", 403, "grant get, list and watch"),
    ] {
        let space = Space::volcano();
        let pod = space.create(space.pod("early", json!({})));
        let (controller, proxy, _install) = behind_proxy(&space, json!({}), failing(part, code));
        controller.await_log(fix);
        stays("it is unready, and writes nothing", || {
            controller.probe("/readyz") == Some(503) && space.list(space.groups()).is_empty()
        });
        let said = controller
            .log()
            .lines()
            .filter(|line| line.contains(fix) && line.contains(&part[1..]))
            .count();
        assert_eq!(said, 1);
        proxy.heal();
        space.await_group(&pod, 1);
    }
}

#[test]
fn sigterm_ends_a_wait_with_status_0() {
    let space = Space::volcano();
    let (mut controller, ..) = behind_proxy(&space, json!({}), |_| Action::Hang);
    until("it has started", || {
        controller.probe("/healthz") == Some(200)
    });
    assert_eq!(controller.terminate(), Some(0));
}

#[test]
fn a_hung_list_is_given_up() {
    let space = Space::volcano();
    let mut is_first = true;
    let hang_once = move |request: &str| {
        if request.contains("/pods?") && std::mem::take(&mut is_first) {
            Action::Hang
        } else {
            Action::Pass
        }
    };
    let _running = behind_proxy(&space, json!({}), hang_once);
    space.await_group(&space.create(space.pod("solo", json!({}))), 1);
}

#[test]
fn a_missing_format_or_rule_holds_up_no_other() {
    let space = Space::volcano();
    let values = json!({"config": {"schedulerNames": ["volcano", "kai-scheduler", "koord-scheduler"], "workloads": "ray"}});
    let is_missing = |request: &str| request.contains("run.ai") || request.contains("ray.io");
    let (controller, _proxy, _install) = behind_proxy(&space, values, move |request| {
        if is_missing(request) {
            Action::Fail(404)
        } else {
            Action::Pass
        }
    });
    let of_kai =
        space.create(space.pod("kai", json!({"spec": {"schedulerName": "kai-scheduler"}})));
    space.await_group(&space.create(space.pod("solo", json!({}))), 1);
    assert_eq!(space.get(POD, "kai"), Some(of_kai));
    let controller = controller.ready();
    controller.await_log("gangs will be split");
    until("both are counted", || {
        controller.metric("watches_failing") == 2.0
    });
}

#[test]
fn a_relist_finds_what_went_and_came_meanwhile() {
    let space = Space::volcano();
    let (_controller, proxy, _install) = behind_proxy(&space, json!({}), |_| Action::Pass);
    let shrinks = space.submit(REPLICA_SET, "shrinks", 2, json!({}));
    space.await_group(&shrinks, 2);
    proxy.set(failing("watch=true", 410));
    proxy.cut_connections();
    space.patch(&shrinks, replicas(0));
    space.await_group(&space.submit(REPLICA_SET, "appears", 2, json!({})), 2);
    space.await_release(&group_of(&shrinks));
}

#[test]
fn an_unreadable_object_stalls_no_watch_and_no_size_is_guessed() {
    let space = Space::volcano();
    let owner = space.submit(REPLICA_SET, "broken", 2, gang(2));
    let items =
        json!([{"metadata": 7}, with(owner.clone(), json!({"spec": {"replicas": "many"}}))]);
    let list =
        json!({"metadata": {"resourceVersion": owner["metadata"]["resourceVersion"]}, "items": items}).to_string();
    let (controller, _proxy, _install) = behind_proxy(&space, json!({}), move |request| {
        match request.contains("/replicasets?") {
            true if request.contains("watch=true") => Action::Hang,
            true => Action::Answer(list.clone()),
            false => Action::Pass,
        }
    });
    space.await_warning("cannot be read");
    space.await_group(&space.submit(REPLICA_SET, "fine", 1, json!({})), 1);
    assert_eq!(
        (
            space.get(space.groups(), &group_of(&owner)),
            controller.metric("unreadable_objects_total")
        ),
        (None, 1.0)
    );
}

#[test]
fn with_no_watch_event_for_its_writes_a_workload_still_costs_one_create_and_a_patch_a_pod() {
    let space = Space::volcano();
    let owner = space.submit(REPLICA_SET, "web", 20, gang(20));
    space.await_pods(20);
    let (controller, proxy, _install) = behind_proxy(&space, json!({}), |request| {
        if request.contains("watch=true") {
            Action::Hang
        } else {
            Action::Pass
        }
    });
    space.await_group(&owner, 20);
    until("it has had the answers", || {
        controller.metric("pod_grouping_seconds_count") == 20.0
    });
    stays("it writes no more", || {
        controller.metric_where("api_requests_total", &[("method", "PATCH")]) == 20.0
    });
    assert_eq!(controller.metric("groups_created_total"), 1.0);
    let is_create = |line: &&String| line.starts_with("POST ") && line.contains("/podgroups");
    assert_eq!(proxy.requests().iter().filter(is_create).count(), 1);
}

#[test]
fn an_overloaded_server_costs_neither_work_nor_the_lease() {
    let space = Space::volcano();
    let mut refusals = 0..40;
    let (controller, _proxy, install) =
        behind_proxy(&space, json!({}), move |request| match request {
            _ if request.starts_with("GET") || request.contains("/leases") => Action::Pass,
            _ if refusals.next().is_some() => Action::Fail(429),
            _ => Action::Delay(Duration::from_millis(500)),
        });
    let leader = install.leader();
    (0..30).for_each(|number| drop(space.create(space.pod(&format!("pod-{number}"), json!({})))));
    until("all are grouped", || space.placeable_pods().len() == 30);
    assert!(install.leader() == leader && !controller.log().contains("lost the Lease"));
}

#[test]
fn a_watch_from_a_version_that_the_server_has_not_reached_is_listed_again() {
    let space = Space::volcano();
    // The first list shows what the controller would hold after a restore: a pod that is gone, from a later version.
    let ghost = with(
        space.put_in(space.pod("ghost", json!({}))),
        json!({"metadata": {"uid": "gone", "resourceVersion": "999999999"}}),
    );
    let mut from_the_future =
        Some(json!({"metadata": {"resourceVersion": "999999999"}, "items": [ghost]}).to_string());
    let (controller, proxy, _install) = behind_proxy(&space, json!({}), move |request| {
        let list = from_the_future.take_if(|_| request.contains("/pods?"));
        list.map_or(Action::Pass, Action::Answer)
    });
    let controller = controller.ready();
    assert_eq!(controller.metric("pods_waiting"), 1.0);
    let unseen = space.create(space.pod("unseen", json!({})));
    proxy.cut_connections();
    space.await_group(&unseen, 1);
    controller.await_log("restore of etcd");
    until("the pod that is gone is forgotten", || {
        controller.metric("pods_waiting") == 0.0
    });
}

#[test]
fn after_an_outage_everything_is_listed_again() {
    let space = Space::volcano();
    let (controller, proxy, _install) = behind_proxy(&space, json!({}), |_| Action::Pass);
    let controller = controller.ready();
    let lists_of_pods = || controller.metric_where("lists_total", &[("resource", "pods")]);
    proxy.set(failing("/pods?", 503));
    proxy.cut_connections();
    until("it shows that it cannot plan", || {
        controller.metric("caches_current") == 0.0
    });
    assert_eq!(lists_of_pods(), 1.0);
    proxy.heal();
    until("it has listed again", || {
        lists_of_pods() == 2.0 && controller.metric("caches_current") == 1.0
    });
}

/// Makes the pod watch fail to connect three times, and lets `rule` answer everything else.
fn cause_blip(proxy: &Proxy, mut rule: impl FnMut(&str) -> Action + Send + 'static) {
    let mut failures = 0..3;
    proxy.set(move |request| {
        let fails = request.contains("/pods?") && failures.next().is_some();
        if fails {
            Action::Fail(503)
        } else {
            rule(request)
        }
    });
    proxy.cut_connections();
}

#[test]
fn after_a_blip_the_watch_goes_on_unless_its_newest_object_was_lost() {
    let space = Space::volcano();
    let (controller, proxy, _install) = behind_proxy(&space, json!({}), |_| Action::Pass);
    let controller = controller.ready();
    let lists_of_pods = || controller.metric_where("lists_total", &[("resource", "pods")]);
    let await_new_pod = |name| space.await_group(&space.create(space.pod(name, json!({}))), 1);
    await_new_pod("before");
    cause_blip(&proxy, |_| Action::Pass);
    await_new_pod("after");
    assert_eq!(lists_of_pods(), 1.0);

    // This is the answer after a restore, once other writes have taken the version past the old one.
    let without_it = json!({"metadata": {"resourceVersion": "1"}, "items": []}).to_string();
    cause_blip(&proxy, move |request| match request.contains("=Exact") {
        true => Action::Answer(without_it.clone()),
        false => Action::Pass,
    });
    until("it has listed again", || lists_of_pods() == 2.0);
}

#[test]
fn after_an_outage_no_group_is_written_until_the_pods_are_listed_again() {
    let space = Space::volcano();
    let (controller, proxy, _install) = behind_proxy(&space, json!({}), |_| Action::Pass);
    let controller = controller.ready();
    let pod = space.create(space.pod("kept", json!({})));
    space.await_group(&pod, 1);

    proxy.set(|_| Action::Fail(503));
    proxy.cut_connections();
    until("the outage has lasted", || {
        controller.metric("caches_current") == 0.0
    });
    let is_group_watch =
        |request: &&String| request.contains("/podgroups?") && request.contains("watch=");
    let group_watches = || proxy.requests().iter().filter(is_group_watch).count();
    let watches_before = group_watches();
    until("the groups' watch has seen that too", || {
        group_watches() > watches_before + 1
    });
    space.delete(&space.list(space.groups())[0]);

    proxy.set(failing("/pods?", 503));
    until("it has listed the groups again", || {
        controller.metric_where(
            "lists_total",
            &[("resource", "podgroups.scheduling.volcano.sh")],
        ) == 2.0
    });
    stays("it is ready, and writes nothing", || {
        controller.probe("/readyz") == Some(200) && space.list(space.groups()).is_empty()
    });
    proxy.heal();
    space.await_group(&pod, 1);
}

#[test]
fn an_outage_of_one_kind_of_workload_stops_no_other_group() {
    let space = Space::volcano();
    let (controller, proxy, _install) = behind_proxy(&space, json!({}), |_| Action::Pass);
    let controller = controller.ready();
    proxy.set(failing("/jobs?", 503));
    proxy.cut_connections();
    // With its back-off, this many attempts take longer than the shortest outage.
    until("the outage has lasted", || {
        controller.metric_where("api_requests_total", &[("code", "503")]) >= 11.0
    });
    let pod = space.create(space.pod("new", json!({})));
    space.await_group(&pod, 1);
}

#[test]
fn a_gateways_404_hides_no_group() {
    let space = Space::volcano();
    let (_controller, proxy, _install) = behind_proxy(&space, json!({}), |_| Action::Pass);
    let owner = space.submit(REPLICA_SET, "web", 1, json!({}));
    space.await_group(&owner, 1);
    proxy.set(failing("/podgroups/podgroup-", 404));
    space.patch(&owner, replicas(0));
    let is_read =
        |request: &String| request.starts_with("GET") && request.ends_with(&group_of(&owner));
    until("it has asked whether the group exists", || {
        proxy.requests().iter().any(is_read)
    });
    proxy.heal();
    space.await_release(&group_of(&owner));
}

#[test]
fn a_rejected_token_is_read_again_at_once() {
    let space = Space::volcano();
    let install = Install::prepare(&space, json!({}));
    let token_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token_file, "revoked").unwrap();
    let account = install.account();
    let kubeconfig = &podgroup_e2e::parse_yaml(&std::fs::read(&account.kubeconfig).unwrap())[0];
    let client = podgroup_e2e::Client::new(
        kubeconfig["clusters"][0]["cluster"].clone(),
        json!({"tokenFile": token_file.path()}),
    );
    let controller = install.spawn_through(client, &[]);
    controller.await_log("check the credentials");
    std::fs::write(
        &token_file,
        kubeconfig["users"][0]["user"]["token"].as_str().unwrap(),
    )
    .unwrap();
    // Without a reload, it would be rejected every 3 s for most of a minute.
    let rejections = || controller.metric_where("api_requests_total", &[("code", "401")]);
    let before = rejections();
    until("it is ready", || controller.probe("/readyz") == Some(200));
    assert!(rejections() - before < 10.0);
}
