use podgroup_e2e::objects::*;
use podgroup_e2e::{Action, Install, Proxy, Space, until};
use serde_json::json;

const QUICK: [&str; 3] = [
    "--leader-elect-lease-duration=4s",
    "--leader-elect-renew-deadline=3s",
    "--leader-elect-retry-period=500ms",
];

#[test]
fn only_the_leader_writes_and_a_stopped_one_hands_over() {
    let space = Space::volcano();
    // These times are so long that the standby can take over only if its watch shows it the release.
    let slow = [
        "--leader-elect-lease-duration=1h",
        "--leader-elect-renew-deadline=50m",
        "--leader-elect-retry-period=10m",
    ];
    let install = Install::prepare(&space, json!({}));
    let mut leader = install.spawn(&slow).ready();
    let first = install.leader();
    let standby = install.spawn(&slow).ready();
    space.await_group(&space.submit(REPLICA_SET, "web", 10, json!({})), 10);
    assert_eq!(
        standby.metric("api_requests_total"),
        standby.metric_where("api_requests_total", &[("method", "GET")])
    );
    assert_eq!(
        (leader.metric("leader"), standby.metric("leader")),
        (1.0, 0.0)
    );

    assert_eq!(leader.terminate(), Some(0));
    space.await_group(&space.create(space.pod("next", json!({}))), 1);
    assert_ne!(install.leader(), first);
}

#[test]
fn a_cut_off_leader_stops_writing_stays_alive_and_rejoins() {
    let space = Space::volcano();
    let install = Install::prepare(&space, json!({}));
    let proxy = Proxy::new(&install.account());
    let first = install.spawn_through(proxy.client(), &QUICK).ready();
    let identity = install.leader();
    let second = install.spawn(&QUICK).ready();

    proxy.set(|request| {
        if request.contains("/leases") {
            Action::Hang
        } else {
            Action::Pass
        }
    });
    until("the other leads", || install.leader() != identity);
    space.await_group(&space.create(space.pod("during", json!({}))), 1);
    assert_eq!(first.metric("leader"), 0.0);
    assert_eq!(first.metric("groups_created_total"), 0.0);
    assert_eq!(first.probe("/readyz"), Some(200));

    proxy.heal();
    drop(second);
    space.await_group(&space.create(space.pod("after", json!({}))), 1);
    assert_eq!(install.leader(), identity);
}

#[test]
fn a_leader_that_cannot_watch_pods_leaves_the_lease_to_one_that_can() {
    let space = Space::volcano();
    let install = Install::prepare(&space, json!({}));
    let proxy = Proxy::new(&install.account());
    let blind = install.spawn_through(proxy.client(), &QUICK).ready();
    let identity = install.leader();
    let _standby = install.spawn(&QUICK).ready();

    proxy.set(|request| {
        if request.contains("/pods?") {
            Action::Fail(500)
        } else {
            Action::Pass
        }
    });
    proxy.cut_connections();
    space.await_group(&space.create(space.pod("unseen", json!({}))), 1);
    assert_ne!(install.leader(), identity);
    blind.await_log("it cannot watch pods");
}
