//! `list`, and what `explain` and `audit` say about gangs that wait.

use crate::inspect::{QUEUE, ask};
use podgroup_e2e::objects::*;
use podgroup_e2e::{Action, Install, Proxy, Space, binary, cluster, eventually};
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// A namespace with an open queue and a node of its own. Only pods that select the namespace's name fit that node.
struct Team {
    space: Space,
    cluster_scoped: [Value; 2],
}

impl Team {
    fn new(gpus: u32) -> Self {
        let space = Space::volcano();
        cluster().define(QUEUE, "Cluster", &[]);
        let queue =
            cluster().create(&QUEUE.named(&space.name, json!({"status": {"state": "Open"}})));
        let room = json!({"pods": "10", "nvidia.com/gpu": gpus.to_string()});
        let node = json!({
            "metadata": {"labels": {"team": space.name}},
            "spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]},
            "status": {"capacity": room, "allocatable": room},
        });
        let node = cluster().create(&Kind("v1", "Node").named(&space.name, node));
        Self {
            space,
            cluster_scoped: [queue, node],
        }
    }

    fn gpu_pod(&self) -> Value {
        let placement = json!({"spec": {"nodeSelector": {"team": self.space.name}, "tolerations": [{"operator": "Exists"}]}});
        let gpu = containers(json!({"limits": {"nvidia.com/gpu": "1"}}));
        with(
            with(gpu, placement),
            annotations(json!({keys::QUEUE: self.space.name})),
        )
    }

    fn submit(&self, name: &str, size: u64) -> Value {
        self.space
            .submit(JOB, name, size, with(gang(size), template(self.gpu_pod())))
    }

    fn verdict(&self, object: &str) -> Value {
        ask(cluster(), &self.space, &["explain", object, "-o", "json"]).json()["verdict"].take()
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        for object in &self.cluster_scoped {
            cluster().delete(object, json!({}));
        }
    }
}

#[test]
fn a_gang_that_does_not_fit_is_listed_and_explained_with_one_read_of_each_resource() {
    let team = Team::new(4);
    let neighbour = Space::volcano();
    let on_node =
        json!({"spec": {"nodeName": team.space.name, "schedulerName": "default-scheduler"}});
    neighbour.create(neighbour.pod("holder", with(team.gpu_pod(), on_node)));
    let _controller = Install::start(&team.space, json!({}));
    let job = team.submit("train", 4);
    team.space.await_group(&job, 4);

    let listed = ask(cluster(), &team.space, &["list", "-o", "json"]);
    let gang = &listed.json()["gangs"][0];
    let shown = [
        "workload",
        "state",
        "placed",
        "size",
        "acceleratorsWanted",
        "group",
    ]
    .map(|key| &gang[key]);
    assert_eq!(
        (listed.status, json!(shown)),
        (0, json!(["Job/train", "Waiting", 0, 4, 4, group_of(&job)]))
    );
    let table = |flags: &[&str]| ask(cluster(), &team.space, &[&["list"], flags].concat()).out;
    assert!(table(&[]).starts_with("WORKLOAD") && table(&[]).contains("LONGEST WAIT"));
    assert_eq!(
        table(&["--no-headers", "--state=waiting"]).lines().count(),
        1
    );
    assert_eq!(table(&["--state=Running"]) + &table(&["--queue=other"]), "");

    let reader = Proxy::new(cluster());
    let explained = ask(&reader.client(), &team.space, &["explain", "job/train"]);
    let need = "needs 4 pods of 1 nvidia.com/gpu; the nodes that they may use have room for 3";
    assert!(
        explained.status == 1 && explained.out.contains(need),
        "{explained:?}"
    );
    let mut paths: Vec<_> = reader
        .requests()
        .iter()
        .map(|line| line.split('?').next().unwrap().to_owned())
        .collect();
    paths.sort();
    assert!(paths.windows(2).all(|pair| pair[0] != pair[1]), "{paths:?}");

    reader.set(|request| {
        if request.contains("/nodes") {
            Action::Fail(403)
        } else {
            Action::Pass
        }
    });
    let blind = ask(&reader.client(), &team.space, &["explain", "job/train"]).out;
    assert!(
        blind.contains("cannot list nodes") && blind.contains("Waiting for"),
        "{blind}"
    );
}

#[test]
fn a_watch_and_an_audit_see_a_gang_become_partial() {
    let team = Team::new(2);
    let _controller = Install::start(&team.space, json!({}));
    team.space.await_group(&team.submit("train", 2), 2);
    let mut watch = Command::new(binary())
        .args([
            "list",
            "--watch",
            "--no-headers",
            "--config=/dev/null",
            "-n",
            &team.space.name,
            "--kubeconfig",
        ])
        .arg(&cluster().kubeconfig)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut rows = BufReader::new(watch.stdout.take().unwrap()).lines();
    let first = rows.next();
    team.space.set_phase(&team.space.live_pods()[0], "Running");
    let second = rows.next();
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert!(first.unwrap().unwrap().contains("Waiting"));
    assert!(second.unwrap().unwrap().contains("Partial"));

    let audit = ask(cluster(), &team.space, &["audit", "-o", "json"]);
    assert_eq!(
        (audit.status, &audit.json()["findings"][0]["problem"]),
        (1, &json!("PartlyPlaced"))
    );
}

#[test]
fn explain_names_what_stops_pods_from_being_created() {
    let team = Team::new(4);
    let _controller = Install::start(&team.space, json!({}));
    team.space.submit(
        JOB,
        "urgent",
        1,
        template(json!({"spec": {"priorityClassName": "absent"}})),
    );
    let refused = eventually("the refusal shows", || {
        Some(team.verdict("job/urgent")).filter(|verdict| verdict["reason"] == "PodsRefused")
    });
    assert!(
        refused["message"].as_str().unwrap().contains("absent"),
        "{refused}"
    );

    let job = team.submit("train", 3);
    team.space.await_group(&job, 3);
    let pods = |count: &str| json!({"pods": count});
    let quota = team
        .space
        .create(Kind("v1", "ResourceQuota").named("small", json!({"spec": {"hard": pods("2")}})));
    let status = json!({"status": {"hard": pods("2"), "used": pods("2")}});
    cluster()
        .send(http::Method::PATCH, &(url(&quota) + "/status"), &status)
        .unwrap();
    eventually("the quota is named", || {
        if let [pod, _, _] = &team.space.live_pods()[..] {
            team.space.delete(pod);
        }
        team.verdict("job/train")["message"]
            .as_str()?
            .find("the ResourceQuota small allows pods 2")
    });
}

#[test]
fn explain_finds_pods_in_an_operators_own_group_and_says_when_a_rule_is_off() {
    let space = Space::volcano();
    let labels = json!({"metadata": {"labels": {
        "leaderworkerset.sigs.k8s.io/name": "llm",
        "leaderworkerset.sigs.k8s.io/group-index": "0",
        "leaderworkerset.sigs.k8s.io/template-revision-hash": "a",
    }}});
    let leader = space.create(space.pod("leader", with(labels.clone(), space.marked("theirs"))));
    space.create(space.groups().named(
        "theirs",
        with(owned_by(&leader), json!({"spec": {"minMember": 3}})),
    ));
    space.submit(
        REPLICA_SET,
        "workers",
        2,
        with(owned_by(&leader), template(space.marked("theirs"))),
    );
    space.await_pods(3);
    let explain = || ask(cluster(), &space, &["explain", "lws/llm", "-o", "json"]);
    assert_eq!(
        explain().json()["gangs"][0]["pods"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert!(!explain().out.contains("is off"));

    space.create(space.pod("ungrouped", labels));
    assert!(
        explain()
            .out
            .contains("add leaderworkerset to the setting workloads")
    );
}
