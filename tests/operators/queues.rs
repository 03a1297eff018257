//! Which queue a gang is charged to, when its workload names another one.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::objects::*;
use podgroup_e2e::{cluster, eventually, until};
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::process::Command;

fn in_queue(queue: &str) -> Value {
    annotations(json!({keys::QUEUE: queue}))
}

pub fn a_waiting_job_follows_a_corrected_queue(site: &Site) {
    site.serve(&[]);
    site.add_nodes(2, 1);
    let job = site.submit(with(gang_job(site, "train", 2), in_queue("misspelt")));
    site.space.await_pods(2);
    site.wait_for_mistakes();
    assert!(site.running("train").is_empty());
    site.space.patch(&job, site.add_queue(2));
    site.await_running("train", 2);
}

pub fn a_queue_that_a_waiting_job_has_left_can_close(site: &Site) {
    site.serve(&[]);
    site.add_nodes(2, 1);
    let small = site.add_queue_with("-small", site.queue_spec(1));
    let job = site.submit(with(gang_job(site, "train", 2), in_queue(&small)));
    assert_eq!(site.scheduled_of("train", 2), 0);
    site.space.patch(&job, site.add_queue(2));
    site.await_running("train", 2);

    let queue = || {
        cluster()
            .get(&url(&site.queues().named(&small, json!({}))))
            .unwrap()
    };
    let target = &owned_by(&queue())["metadata"]["ownerReferences"][0];
    let close = json!({"action": "CloseQueue", "target": target});
    site.submit(Kind("bus.volcano.sh/v1alpha1", "Command").named("close", close));
    until("the queue is closed", || {
        queue()["status"]["state"] == "Closed"
    });
}

pub fn a_rolled_stateful_set_gets_to_its_new_queue(site: &Site) {
    site.serve(&[]);
    site.add_nodes(1, 4);
    let small = site.add_queue_with("-small", site.queue_spec(2));
    let pods = template(with(site.template(1), in_queue(&small)));
    let parallel = json!({"spec": {"podManagementPolicy": "Parallel"}});
    let set = site.submit(
        site.space
            .workload(STATEFUL_SET, "db", 2, with(pods, parallel)),
    );
    site.await_running("db", 2);
    let first_pods = site.running("db");
    site.space.patch(&set, template(site.add_queue(4)));
    until("it has rolled", || {
        site.survivors(&first_pods).is_empty() && site.running("db").len() == 2
    });
    let rolled_pods = site.running("db");

    if site.is_on("volcano") {
        run_command_in_warning(site);
    }
    site.space.patch(&set, replicas(4));
    site.await_running("db", 4);
    site.keeps_running(&rolled_pods);
}

fn run_command_in_warning(site: &Site) {
    let command = eventually("a Warning has a command", || {
        let events = site.space.list(EVENT);
        let mut messages = events.iter().filter_map(|event| event["message"].as_str());
        messages.find_map(|message| Some(message.split_once("run: ")?.1.to_owned()))
    });
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &command])
        .env("KUBECONFIG", &cluster().kubeconfig);
    assert!(shell.status().unwrap().success(), "{command}");
}

pub fn a_renamed_label_names_the_queue(site: &Site) {
    site.serve_config(json!({"queueLabelKey": "example.com/queue"}));
    site.add_nodes(3, 1);
    site.add_queue(2);
    let labelled = json!({"metadata": {"labels": {"example.com/queue": site.space.name}}});
    site.submit(with(gang_job(site, "train", 3), template(labelled)));
    assert_eq!(
        site.scheduled_of("train", 3),
        0,
        "three GPUs ran in a queue of two"
    );
}

pub fn a_label_takes_no_tenant_out_of_its_queue(site: &Site) {
    let namespace = Kind("v1", "Namespace").named(&site.space.name, json!({}));
    site.space.patch(&namespace, site.add_queue(2));
    site.serve_config(json!({"queueFrom": ["namespace"]}));
    site.add_nodes(3, 1);
    let labelled = json!({"metadata": {"labels": {"kai.scheduler/queue": "default-queue"}}});
    site.submit(with(gang_job(site, "train", 3), template(labelled)));
    assert_eq!(
        site.scheduled_of("train", 3),
        0,
        "three GPUs ran in a queue of two"
    );
    site.space.await_warning("lets no workload choose");
}
