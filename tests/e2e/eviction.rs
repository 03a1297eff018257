//! `partialGangTimeout` on a real API server. The tests stand in for the scheduler.

use http::Method;
use podgroup_e2e::objects::*;
use podgroup_e2e::operators::example;
use podgroup_e2e::{Action, Install, Proxy, Space, cluster, eventually, run, stays, until};
use podgroup_plan::keys;
use serde_json::{Value, json};

fn timeout(duration: &str) -> Value {
    json!({"config": {"partialGangTimeout": duration}})
}

/// A ReplicaSet that is a gang of three.
struct Gang<'a> {
    space: &'a Space,
    workload: Value,
    /// The pods that have a node.
    running: Vec<Value>,
}

impl<'a> Gang<'a> {
    /// Submits the gang, and waits until its group records that it has run whole.
    fn run(space: &'a Space, name: &str, rest: Value) -> Self {
        let workload = space.submit(REPLICA_SET, name, 3, with(gang(3), rest));
        space.await_group(&workload, 3);
        let mut gang = Self {
            space,
            workload,
            running: Vec::new(),
        };
        gang.running = gang.pods();
        for pod in &gang.running {
            space.set_phase(pod, "Running");
        }
        gang.await_record("size=3".into());
        gang
    }

    fn await_record(&self, record: Value) {
        let pointer = "/metadata/annotations/podgroup-controller~1ran-whole";
        self.space
            .await_field(&group_of(&self.workload), pointer, record);
    }

    fn pods(&self) -> Vec<Value> {
        let mut pods = self.space.live_pods();
        pods.retain(|pod| pod["metadata"]["labels"]["app"] == name(&self.workload));
        pods
    }

    /// Deletes one pod, and waits for its replacement.
    fn lose_a_pod(&mut self) {
        self.space.delete(&self.running.pop().unwrap());
        self.space.await_group(&self.workload, 3);
    }

    fn refuse_pending_pods(&self) {
        let condition =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        let status = json!({"status": {"conditions": [condition]}});
        for pod in self
            .pods()
            .iter()
            .filter(|pod| pod["status"]["phase"] == "Pending")
        {
            cluster()
                .send(Method::PATCH, &(url(pod) + "/status"), &status)
                .unwrap();
        }
    }

    fn broken(mut self) -> Self {
        self.lose_a_pod();
        self.refuse_pending_pods();
        self
    }

    fn survivors(&self) -> usize {
        let live = self.pods();
        let is_live = |pod: &&Value| live.iter().any(|other| name(other) == name(pod));
        self.running.iter().filter(is_live).count()
    }

    fn await_eviction(&self) {
        until("the gang is evicted", || self.survivors() == 0);
    }

    fn explanation(&self, install: &Install) -> String {
        let object = format!("replicaset/{}", name(&self.workload));
        let kubeconfig = format!("--kubeconfig={}", cluster().kubeconfig.display());
        let words = [
            "explain",
            &object,
            "-n",
            &self.space.name,
            &kubeconfig,
            &install.config_flag(),
        ];
        run(&words, b"").out
    }
}

#[test]
fn a_new_leader_evicts_a_gang_once_the_scheduler_has_refused_its_lost_pod() {
    let space = Space::volcano();
    let install = Install::prepare(&space, timeout("500ms"));
    let first_leader = install.spawn(&["--leader-elect=false"]).ready();
    let mut gang = Gang::run(&space, "train", json!({}));
    drop(first_leader);

    let controller = install.spawn(&["--leader-elect=false"]).ready();
    gang.lose_a_pod();
    stays("the scheduler is waited for", || gang.survivors() == 2);
    let explanation = gang.explanation(&install);
    assert!(explanation.contains("has not refused"), "{explanation}");

    gang.refuse_pending_pods();
    gang.await_eviction();
    space.await_warning("evicted the pod");
    gang.await_record(Value::Null);
    assert_eq!(controller.metric("evictions_total"), 2.0);
}

#[test]
fn a_gang_that_grows_or_has_opted_out_is_spared() {
    let space = Space::volcano();
    let install = Install::start(&space, timeout("500ms"));
    let keep = annotations(json!({keys::KEEP_PARTIAL: "true"}));
    let kept = Gang::run(&space, "kept", keep).broken();
    let grown = Gang::run(&space, "grown", json!({}));
    space.patch(&grown.workload, with(gang(5), replicas(5)));
    space.await_group(&grown.workload, 5);
    grown.refuse_pending_pods();

    Gang::run(&space, "broken", json!({}))
        .broken()
        .await_eviction();
    stays("the others keep their pods", || {
        (kept.survivors(), grown.survivors()) == (2, 3)
    });
    assert!(kept.explanation(&install).contains("has opted out with"));
    assert!(
        grown
            .explanation(&install)
            .contains("still has all the scheduled pods")
    );
}

#[test]
fn an_owner_that_is_not_watched_has_to_be_read() {
    let space = Space::volcano();
    let install = Install::start(&space, timeout("500ms"));
    let below = |name, owner| Gang::run(&space, name, owned_by(&space.create(owner))).broken();
    let readable = |name, rest| {
        let spec = json!({"spec": {"replicas": 0, "template": space.template(name)}});
        Kind("v1", "ReplicationController").named(name, with(spec, rest))
    };
    let keep = annotations(json!({keys::KEEP_PARTIAL: "true"}));
    let kept = below("kept", readable("keeping", keep));
    let unread = below("unread", example(&space, "pytorchjob"));

    below("broken", readable("silent", json!({}))).await_eviction();
    space.await_warning("\"PyTorchJob\" may have opted out, and cannot be read");
    stays("the others keep their pods", || {
        (kept.survivors(), unread.survivors()) == (2, 2)
    });
    assert!(kept.explanation(&install).contains("has opted out with"));
}

#[test]
fn a_round_that_a_disruption_budget_cuts_short_says_so_and_is_finished_later() {
    let space = Space::volcano();
    let install = Install::prepare(&space, timeout("500ms"));
    let controller = install.spawn(&[]).ready();
    let gang = Gang::run(&space, "train", json!({}));
    space.patch(
        &gang.running[0],
        json!({"metadata": {"labels": {"protected": "true"}}}),
    );
    let budget =
        json!({"spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"protected": "true"}}}});
    let budget = space.create(Kind("policy/v1", "PodDisruptionBudget").named("one", budget));
    // The throwaway control plane runs no disruption controller, which would write this.
    let status = json!({"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 3, "expectedPods": 3});
    eventually("the budget has a status", || {
        let url = url(&budget) + "/status";
        cluster()
            .send(Method::PATCH, &url, &json!({"status": status}))
            .ok()
    });

    let gang = gang.broken();
    space.await_warning(
        "evicted 1 of this partly scheduled gang's 2 pods, and left 1: Cannot evict",
    );
    let count = |result| controller.metric_where("evictions_total", &[("result", result)]);
    assert_eq!((gang.survivors(), count("evicted")), (1, 1.0));
    assert!(count("refused") >= 1.0);

    space.delete(&budget);
    gang.await_eviction();
}

#[test]
fn an_eviction_that_keeps_failing_is_reported_and_one_that_fails_once_is_repeated() {
    let space = Space::volcano();
    let install = Install::prepare(&space, timeout("500ms"));
    let proxy = Proxy::new(&install.account());
    let fail_evictions = |mut times: u32| {
        proxy.set(move |request| {
            if !request.contains("/eviction") || times == 0 {
                return Action::Pass;
            }
            times -= 1;
            Action::Fail(500)
        })
    };
    let controller = install.spawn_through(proxy.client(), &[]).ready();
    let count = |result| controller.metric_where("evictions_total", &[("result", result)]);

    fail_evictions(1);
    Gang::run(&space, "first", json!({}))
        .broken()
        .await_eviction();
    until("both evictions are counted", || count("evicted") == 2.0);
    assert_eq!(count("failed"), 0.0);

    fail_evictions(u32::MAX);
    let gang = Gang::run(&space, "second", json!({})).broken();
    space.await_warning("evicted 0 of this partly scheduled gang's 2 pods, and left 2: injected");
    assert!(count("failed") >= 2.0);
    assert_eq!((gang.survivors(), count("evicted")), (2, 2.0));
    proxy.heal();
    gang.await_eviction();
}

#[test]
fn gangs_that_break_together_share_their_lists_of_pods() {
    const GANGS: usize = 12;
    let space = Space::volcano();
    let install = Install::prepare(&space, timeout("1h"));
    let proxy = Proxy::new(&install.account());
    let _controller = install.spawn_through(proxy.client(), &[]).ready();
    let broken = |number| Gang::run(&space, &format!("gang-{number}"), json!({})).broken();
    let gangs: Vec<_> = (0..GANGS).map(broken).collect();

    let earlier_requests = proxy.requests().len();
    install.configure(json!({"partialGangTimeout": "100ms"}));
    gangs.iter().for_each(Gang::await_eviction);
    let requests = proxy.requests().split_off(earlier_requests);
    let is_list = |request: &&String| request.contains("/pods?") && !request.contains("watch=");
    let lists = requests.iter().filter(is_list).count();
    assert!((1..GANGS / 2).contains(&lists), "{lists} lists");
}

#[test]
fn a_dry_run_evicts_nothing() {
    let space = Space::volcano();
    let install = Install::prepare(&space, timeout("1h"));
    let patient = install.spawn(&[]).ready();
    let gang = Gang::run(&space, "train", json!({})).broken();
    drop(patient);
    install.configure(json!({"partialGangTimeout": "100ms"}));
    let dry_run = install.spawn(&["--dry-run"]).ready();
    until("the gang is Partial", || {
        dry_run.metric_where("gangs", &[("state", "Partial")]) == 1.0
    });
    stays("the pods are kept", || gang.survivors() == 2);
    assert!(
        gang.explanation(&install)
            .contains("would evict its scheduled pods")
    );
}
