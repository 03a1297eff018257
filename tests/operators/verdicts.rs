//! Each test makes a real scheduler turn a gang down, applies the fix that `explain` prints, and sees the gang start.

use crate::site::Site;
use crate::workloads::*;
use http::Method;
use podgroup_e2e::nodes::GPU;
use podgroup_e2e::objects::*;
use podgroup_e2e::{cluster, eventually, until};
use podgroup_plan::keys;
use serde_json::{Value, json};

/// Waits until the fix for a workload has these words. Returns the verdict, and what follows the words.
#[track_caller]
fn await_fix(site: &Site, workload: &str, words: &str) -> (String, String) {
    eventually(&format!("the fix says {words}"), || {
        let ran = site.ask(&["explain", workload, "-o", "json"]);
        let verdict = serde_json::from_str::<Value>(&ran.out).ok()?["verdict"].take();
        eprintln!("{verdict}");
        let (_, rest) = verdict["fix"].as_str()?.split_once(words)?;
        assert_eq!(ran.status, 1);
        Some((verdict["message"].as_str()?.into(), rest.into()))
    })
}

fn first_word(text: &str) -> &str {
    text.split([' ', ',']).next().unwrap()
}

fn patch_queue(site: &Site, name: &str, spec: Value) {
    site.space
        .patch(&site.queues().named(name, json!({})), json!({"spec": spec}));
}

/// Adds two nodes with one device each, of a kind that no other test's nodes have. Returns the resource's name.
fn add_two_devices(site: &Site) -> String {
    let device = format!("example.com/{}", site.space.name);
    for _ in 0..2 {
        let status =
            url(&Kind("v1", "Node").named(&site.add_node("node", 0), json!({}))) + "/status";
        let patch = json!({"status": {"capacity": {&device: "1"}, "allocatable": {&device: "1"}}});
        cluster().send(Method::PATCH, &status, &patch).unwrap();
    }
    device
}

fn job_with_devices(site: &Site, name: &str, pods: u64, device: &str, amount: u64) -> Value {
    with(
        gang_job(site, name, pods),
        template(containers(json!({"limits": {device: amount}}))),
    )
}

pub fn explain_names_an_admitted_gang_that_fits_no_node(site: &Site) {
    site.serve(&[]);
    let device = add_two_devices(site);
    site.submit(job_with_devices(site, "oversized", 1, &device, 2));
    let (_, rest) = await_fix(site, "job/oversized", "add nodes that these pods may use");
    assert_eq!(rest, "", "a gang of one cannot be smaller");
    until("it is admitted", || {
        site.only_group()["status"]["phase"] == "Inqueue"
    });
    assert_eq!(site.ask(&["audit"]).status, 0, "it harms nobody yet");

    site.submit(job_with_devices(site, "small", 1, &device, 1));
    let (_, blocker) = await_fix(site, "job/small", " of Job/");
    let audit = site.ask(&["audit", "-o", "json"]).json();
    let finding = &audit["findings"][0];
    assert_eq!(
        [&finding["problem"], &finding["workload"]],
        ["AdmittedButUnplaceable", "Job/oversized"]
    );
    site.space
        .delete(&site.space.get(JOB, first_word(&blocker)).unwrap());
    site.await_running("small", 1);
}

pub fn explain_names_another_queues_guarantee(site: &Site) {
    site.serve(&[]);
    let device = add_two_devices(site);
    let one = json!({&device: 1});
    site.add_queue_with(
        "-sure",
        json!({"weight": 1, "guarantee": {"resource": one}, "deserved": one}),
    );
    site.wait_for_mistakes();
    site.submit(job_with_devices(site, "train", 2, &device, 1));
    let (_, queue) = await_fix(site, "job/train", "lower the guarantee of ");
    assert_eq!(site.scheduled_of("train", 2), 0);
    patch_queue(site, first_word(&queue), json!({"guarantee": null}));
    site.await_running("train", 2);
}

pub fn explain_names_the_full_parent_in_a_queue_tree(site: &Site) {
    site.serve(&[]);
    site.add_nodes(4, 1);
    let division = site.add_queue_with("-division", site.queue_spec(2));
    site.wait_for_mistakes();
    let [first, second] = ["-a", "-b"].map(|team| annotations(json!({keys::QUEUE: site.add_queue_with(team, json!({"weight": 1, "parent": division}))})));
    site.submit(with(gang_job(site, "first", 2), first));
    site.await_running("first", 2);
    site.submit(with(gang_job(site, "second", 2), second));
    let (_, fix) = await_fix(site, "job/second", "raise the limit of the queue ");
    assert!(fix.contains("Job/first"), "{fix}");
    patch_queue(site, first_word(&fix), site.queue_spec(4));
    site.await_running("second", 2);
}

pub fn explain_quotes_the_groups_event_beside_a_queue_tree(site: &Site) {
    site.serve(&[]);
    site.add_nodes(2, 1);
    let quota = site.space.create(
        Kind("v1", "ResourceQuota").named("team", json!({"spec": {"hard": {"requests.cpu": "2"}}})),
    );
    // No quota controller runs here.
    let set_status = |status: Value| {
        cluster()
            .send(
                Method::PATCH,
                &(url(&quota) + "/status"),
                &json!({"status": status}),
            )
            .unwrap()
    };
    set_status(json!({"hard": {"requests.cpu": "2"}, "used": {"requests.cpu": "0"}}));
    site.submit(gang_job(site, "train", 2));
    let (verdict, _) = await_fix(site, "job/train", "correct what that message names");
    assert!(verdict.contains("resource quota insufficient"), "{verdict}");
    set_status(json!({"hard": {"requests.cpu": "4"}}));
    site.await_running("train", 2);
}

pub fn explain_tells_a_quota_from_a_limit(site: &Site) {
    site.serve(&[]);
    site.add_nodes(2, 1);
    let queue = site.add_queue_with(
        "",
        with(
            site.queue_spec(10),
            json!({"resources": {"gpu": {"quota": 0}}}),
        ),
    );
    let pods = with(
        template(site.template(1)),
        annotations(json!({keys::QUEUE: queue})),
    );
    let deployment = site.submit(
        site.space
            .workload(DEPLOYMENT, "preemptible", 1, pods.clone()),
    );
    let (_, label) = await_fix(site, "deploy/preemptible", "with the label ");
    let (key, value) = first_word(&label).split_once('=').unwrap();
    site.space
        .patch(&deployment, json!({"metadata": {"labels": {key: value}}}));
    site.await_running("preemptible", 1);

    site.submit(site.space.workload(DEPLOYMENT, "assured", 1, pods));
    let (_, queue) = await_fix(site, "deploy/assured", "raise the quota of the queue ");
    patch_queue(
        site,
        first_word(&queue),
        json!({"resources": {"gpu": {"quota": 1}}}),
    );
    site.await_running("assured", 1);
}

pub fn explain_quotes_the_pod_that_found_no_node(site: &Site) {
    site.serve(&[]);
    site.add_nodes(1, 2);
    let port = json!({"containerPort": 80, "hostPort": 8080});
    let container = json!({"name": "main", "image": "example.com/main", "ports": [port], "resources": {"limits": {GPU: 1}}});
    site.submit(with(
        gang_job(site, "train", 2),
        template(json!({"spec": {"containers": [container]}})),
    ));
    let (verdict, _) = await_fix(site, "job/train", "correct what that message names");
    assert!(
        verdict.contains("says of the pod train-") && verdict.contains("ports"),
        "{verdict}"
    );
    site.add_nodes(1, 1);
    site.await_running("train", 2);
}

pub fn explain_does_not_offer_to_free_the_workloads_own_gang(site: &Site) {
    site.serve(&[]);
    site.add_nodes(2, 1);
    let surge =
        json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}});
    let pods = with(with(template(site.template(1)), surge), site.add_queue(1));
    let deployment = site.submit(site.space.workload(DEPLOYMENT, "serve", 1, pods));
    site.await_running("serve", 1);
    let old_pods = site.running("serve");
    site.space
        .patch(&deployment, template(annotations(json!({"version": "2"}))));
    let (_, queue) = await_fix(site, "deploy/serve", "raise the limit of the queue ");
    assert_eq!(queue, site.space.name, "the fix offers nothing else");

    let gangs = site.ask(&["list", "-o", "json"]).json()["gangs"].take();
    let status_of = |row: usize| {
        site.ask(&["explain", gangs[row]["name"].as_str().unwrap()])
            .status
    };
    assert_eq!(
        [status_of(0), status_of(1)],
        [1, 0],
        "each revision has a name of its own: {gangs}"
    );
    patch_queue(site, &queue, site.queue_spec(2));
    until("it has rolled", || site.survivors(&old_pods).is_empty());
}
