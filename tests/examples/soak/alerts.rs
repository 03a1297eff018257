//! Checks that no alert fires for a healthy controller, and then causes the fault of each alert in turn.

use crate::prometheus::Prometheus;
use podgroup_e2e::admission::Webhook;
use podgroup_e2e::objects::*;
use podgroup_e2e::{Action, Install, Proxy, Space, until};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::time::Duration;

const JOB_LABEL: &str = "watched";
/// This is twice the longest time that an alert waits, once its minutes are seconds.
const QUIET_SECONDS: u64 = 30;

/// Starts a Job that is a gang of `size`, and returns its pods.
fn submit(space: &Space, job: &str, pods: u64, size: u64) -> Vec<Value> {
    space.await_group(&space.submit(JOB, job, pods, gang(size)), pods as usize);
    space
        .live_pods()
        .into_iter()
        .filter(|pod| name(pod).starts_with(job))
        .collect()
}

/// Fails each request that contains one of these texts with its status code, and lets the others pass.
fn fail_requests(proxy: &Proxy, rules: &'static [(&'static str, u16)]) {
    proxy.set(
        |request| match rules.iter().find(|(part, _)| request.contains(part)) {
            Some((_, code)) => Action::Fail(*code),
            None => Action::Pass,
        },
    );
}

/// `stop_others` stops every other controller that Prometheus scrapes. Returns the number of alerts.
pub fn check(prometheus: &Prometheus, stop_others: impl FnOnce()) -> usize {
    let space = Space::volcano();
    let install = Install::prepare(&space, json!({}));
    let (proxy, webhook) = (Proxy::new(&install.account()), Webhook::default());
    webhook.renew(2100);
    let flags = webhook.flags();
    let mut controller = install
        .spawn_through(
            proxy.client(),
            &Vec::from_iter(flags.iter().map(String::as_str)),
        )
        .ready();
    prometheus.scrape(JOB_LABEL, &controller);
    until("Prometheus sees a leader", || {
        prometheus.sees_leader(JOB_LABEL)
    });

    for number in 0..QUIET_SECONDS {
        submit(&space, &format!("quiet-{number}-job"), 2, 2)
            .iter()
            .for_each(|pod| space.bind(pod));
        std::thread::sleep(Duration::from_secs(1));
    }
    assert_eq!(
        prometheus.fired(JOB_LABEL, QUIET_SECONDS),
        BTreeSet::new(),
        "in a quiet stretch"
    );

    let mut seen = BTreeSet::new();
    let mut expect = |alert: &str, keep_causing: &dyn Fn()| {
        until(&format!("{alert} fires"), || {
            keep_causing();
            prometheus.fired(JOB_LABEL, 0).contains(alert)
        });
        seen.insert(alert.to_owned());
    };
    let wait = || {};
    submit(&space, "never", 1, 2);
    space.bind(&submit(&space, "partial", 2, 2)[0]);
    fail_requests(&proxy, &[("/pods/stuck", 403), ("/daemonsets?", 500)]);
    proxy.cut_connections();
    space.create(space.pod("stuck", json!({})));
    install.write_config("no such key: 1");
    webhook.renew(2020);
    expect("PodGroupRepairsRepeat", &|| {
        for _ in 0..3 {
            let pod = space.create(space.pod(&format!("lone-{}", fastrand::u32(..)), json!({})));
            space.delete(&space.await_group(&pod, 1));
        }
    });
    for alert in [
        "GangCannotForm",
        "GangWaitsLong",
        "GangPartial",
        "PodsWaiting",
        "WatchFailing",
        "ConfigurationBroken",
        "WebhookCertificateExpires",
    ] {
        expect(&format!("PodGroup{alert}"), &wait);
    }
    // The watch's version has expired, and the list that follows fails in the same way.
    fail_requests(&proxy, &[("/pods?", 410)]);
    proxy.cut_connections();
    expect("PodGroupCachesBehind", &wait);
    fail_requests(&proxy, &[("/leases", 500)]);
    expect("PodGroupControllerNoLeader", &wait);
    controller.kill();
    stop_others();
    expect("PodGroupControllerAbsent", &wait);
    assert_eq!(
        seen,
        Prometheus::all_alerts(),
        "each alert needs a fault here"
    );
    seen.len()
}
