//! One test's part of the cluster: a namespace, a controller, and nodes and queues that no other test uses.

use crate::{stand_ins, versions};
use http::Method;
use podgroup_e2e::nodes::{GPU, HYPER_NODE, RACK, add_node, hyper_node};
use podgroup_e2e::objects::{Kind, POD, annotations, containers, name, url, with};
use podgroup_e2e::{Install, Process, Ran, Space, cluster, eventually, run, until};
use podgroup_formats::Format;
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

const POOL: &str = "example.com/pool";
/// A scheduler gets this long to make a mistake, which is several of its cycles.
const TIME_FOR_MISTAKES: Duration = Duration::from_secs(4);

pub struct Site {
    pub space: Space,
    controller: RefCell<Option<(Process, Install)>>,
    cluster_scoped: RefCell<Vec<Value>>,
}

impl Site {
    pub fn new(format: &'static dyn Format) -> Self {
        stand_ins::start();
        Self {
            space: Space::new(format),
            controller: RefCell::default(),
            cluster_scoped: RefCell::default(),
        }
    }

    pub fn is_on(&self, format: &str) -> bool {
        self.space.format.info().name == format
    }

    /// Starts the controller with these built-in rules.
    pub fn serve(&self, workloads: &[&str]) {
        self.serve_config(json!({"workloads": workloads}));
    }

    /// Does the same with a queue of the test's own.
    /// A test with an urgent pod needs that, because Volcano may take victims from its whole queue, on any node.
    pub fn serve_in_own_queue(&self, workloads: &[&str]) {
        let queue = self.add_queue_with("", self.queue_spec(100));
        self.serve_config(json!({"workloads": workloads, "defaultQueue": queue}));
    }

    /// Starts the controller with these settings, and with the webhook if the scheduler needs it.
    pub fn serve_config(&self, config: Value) {
        let needs_webhook = self.space.format.info().needs_webhook;
        self.serve_with(json!({"config": config, "webhook": {"enabled": needs_webhook}}));
    }

    /// Stops the controller, and removes its webhook.
    pub fn stop_controller(&self) {
        self.controller.take();
    }

    /// Changes some of the running controller's settings.
    pub fn configure(&self, keys: Value) {
        self.controller.borrow().as_ref().unwrap().1.configure(keys);
    }

    /// Runs a command in the test's namespace, with the controller's settings.
    pub fn ask(&self, words: &[&str]) -> Ran {
        let settings = self.controller.borrow().as_ref().unwrap().1.config_flag();
        let kubeconfig = cluster().kubeconfig.to_str().unwrap();
        run(
            &[
                words,
                &[
                    "--kubeconfig",
                    kubeconfig,
                    &settings,
                    "-n",
                    &self.space.name,
                ],
            ]
            .concat(),
            b"",
        )
    }

    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.controller
            .borrow()
            .as_ref()
            .unwrap()
            .0
            .metric_where(name, labels)
    }

    /// Starts the controller with these Helm values.
    pub fn serve_with(&self, values: Value) {
        let config = json!({"queueFrom": ["pod", "owner"], "disabledGroupFields": versions::disabled_group_fields()});
        let values = with(json!({"config": config}), values);
        let install = Install::prepare(&self.space, values);
        let process = install.spawn(&[]).ready();
        if install.values["webhook"]["enabled"] == true {
            install.await_webhook(&self.space);
        }
        self.controller.replace(Some((process, install)));
    }

    pub fn add_to_cluster(&self, object: Value) -> Value {
        let created = cluster().create(&object);
        self.cluster_scoped.borrow_mut().push(created.clone());
        created
    }

    pub fn add_node(&self, rack: &str, gpus: u64) -> String {
        let name = format!("{rack}-{}-{:08x}", self.space.name, fastrand::u32(..));
        let labels = json!({POOL: self.space.name, RACK: format!("{rack}-{}", self.space.name)});
        let node = add_node(&name, labels, gpus);
        self.cluster_scoped.borrow_mut().push(node);
        name
    }

    /// Adds a rack of nodes that have one GPU each.
    pub fn add_rack(&self, rack: &str, nodes: usize) {
        let nodes: Vec<_> = (0..nodes).map(|_| self.add_node(rack, 1)).collect();
        if self.is_on("volcano") {
            self.add_to_cluster(hyper_node(&format!("{rack}-{}", self.space.name), &nodes));
        }
    }

    /// Puts racks in one HyperNode of the next tier.
    pub fn add_block(&self, racks: &[&str]) {
        let member = |rack| json!({"type": "HyperNode", "selector": {"exactMatch": {"name": format!("{rack}-{}", self.space.name)}}});
        let members: Vec<_> = racks.iter().map(member).collect();
        let spec = json!({"spec": {"tier": 2, "tierName": "block", "members": members}});
        self.add_to_cluster(
            HYPER_NODE.named(&format!("block-{}-{}", racks[0], self.space.name), spec),
        );
    }

    /// Returns the racks in which the pods with `part` in their name run.
    pub fn racks_of(&self, part: &str) -> Vec<String> {
        let pods = self.running(part);
        let nodes = pods
            .iter()
            .filter_map(|pod| pod["spec"]["nodeName"].as_str());
        let racks: BTreeSet<_> = nodes.filter_map(|node| node.split('-').next()).collect();
        racks.into_iter().map(Into::into).collect()
    }

    #[track_caller]
    pub fn only_group(&self) -> Value {
        let mut groups = self.space.list(self.space.groups());
        assert_eq!(groups.len(), 1);
        groups.remove(0)
    }

    pub fn add_nodes(&self, count: usize, gpus: u64) {
        for _ in 0..count {
            self.add_node("node", gpus);
        }
        // Coscheduling retries a gang only when a pod or a group is created.
        if self.is_on("coscheduling") {
            let name = format!("nudge-{}", fastrand::u32(..));
            self.space.create(
                self.space
                    .groups()
                    .named(&name, json!({"spec": {"minMember": 1}})),
            );
        }
    }

    /// Keeps new pods off a pod's node, as if that node had failed.
    pub fn cordon_node_of(&self, pod: &Value) {
        let node = Kind("v1", "Node").named(pod["spec"]["nodeName"].as_str().unwrap(), json!({}));
        self.space
            .patch(&node, json!({"spec": {"unschedulable": true}}));
    }

    /// Takes a pod's node away, and removes the pod as the garbage collector then would.
    pub fn lose_node_of(&self, pod: &Value) {
        self.cordon_node_of(pod);
        self.space.delete(pod);
    }

    /// Returns those of these very pods that still run.
    pub fn survivors(&self, pods: &[Value]) -> Vec<Value> {
        let mut running = self.running("");
        running.retain(|now| {
            pods.iter()
                .any(|pod| pod["metadata"]["uid"] == now["metadata"]["uid"])
        });
        running
    }

    pub fn queues(&self) -> Kind<'static> {
        Kind(self.space.format.queue_api_version().unwrap(), "Queue")
    }

    pub fn queue_spec(&self, gpus: u64) -> Value {
        if self.is_on("kai") {
            let share = |limit: i64| json!({"quota": limit, "limit": limit, "overQuotaWeight": 1});
            json!({"parentQueue": "root", "resources": {"cpu": share(-1), "memory": share(-1), "gpu": share(gpus as i64)}})
        } else {
            json!({"weight": 1, "capability": {GPU: gpus.to_string()}})
        }
    }

    /// Creates the test's queue, and returns a patch that puts a workload in it.
    pub fn add_queue(&self, gpus: u64) -> Value {
        annotations(json!({keys::QUEUE: self.add_queue_with("", self.queue_spec(gpus))}))
    }

    /// Creates a queue whose name is the test's with this suffix, and returns that name.
    pub fn add_queue_with(&self, suffix: &str, spec: Value) -> String {
        let name = format!("{}{suffix}", self.space.name);
        self.add_to_cluster(self.queues().named(&name, json!({"spec": spec})));
        name
    }

    /// Returns a pod template for this test's nodes.
    pub fn template(&self, gpus: u64) -> Value {
        let resources = json!({"requests": {"cpu": "1"}, "limits": {GPU: gpus.to_string()}});
        let scheduler = self.space.format.info().default_scheduler;
        with(
            containers(resources),
            json!({"spec": {"schedulerName": scheduler, "nodeSelector": {POOL: self.space.name}}}),
        )
    }

    /// Creates a workload. It tries again while a webhook is still starting, or has yet to see a new queue open.
    pub fn submit(&self, workload: Value) -> Value {
        let workload = self.space.put_in(workload);
        eventually("the workload is accepted", || {
            match cluster().try_create(&workload) {
                Err(error) if error.message().contains("failed calling webhook") => None,
                Err(error) if error.message().contains("validatepodgroup.volcano.sh") => None,
                result => Some(result.unwrap()),
            }
        })
    }

    /// Returns the live pods that have `part` in their name.
    pub fn live(&self, part: &str) -> Vec<Value> {
        let mut pods = self.space.live_pods();
        pods.retain(|pod| name(pod).contains(part));
        pods
    }

    pub fn running(&self, part: &str) -> Vec<Value> {
        let mut pods = self.live(part);
        pods.retain(|pod| pod["status"]["phase"] == "Running");
        pods
    }

    #[track_caller]
    pub fn await_running(&self, part: &str, count: usize) {
        until(&format!("{count} pods named *{part}* run"), || {
            self.running(part).len() == count
        });
    }

    pub fn wait_for_mistakes(&self) {
        std::thread::sleep(TIME_FOR_MISTAKES);
    }

    /// Waits until `count` such pods exist and the scheduler has had its time. Returns how many it has scheduled.
    #[track_caller]
    pub fn scheduled_of(&self, part: &str, count: usize) -> usize {
        until(&format!("{count} pods named *{part}* are marked"), || {
            let pods = self.live(part);
            pods.len() == count && pods.iter().all(|pod| self.space.mark(pod).is_some())
        });
        self.wait_for_mistakes();
        let pods = self.live(part);
        pods.iter()
            .filter(|pod| pod["spec"]["nodeName"].is_string())
            .count()
    }

    /// Checks that none of the pods is scheduled, and that all of them run once there is one more GPU.
    #[track_caller]
    pub fn starts_whole_with_one_more_gpu(&self, part: &str, count: usize) {
        assert_eq!(
            self.scheduled_of(part, count),
            0,
            "the gang started in part"
        );
        self.add_nodes(1, 1);
        self.await_running(part, count);
    }

    /// Checks that these very pods still run after the time in which KAI evicts a gang that is too small.
    #[track_caller]
    pub fn keeps_running(&self, pods: &[Value]) {
        std::thread::sleep(3 * TIME_FOR_MISTAKES);
        let survivors = self.survivors(pods);
        let names: Vec<_> = survivors.iter().map(name).collect();
        assert_eq!(survivors.len(), pods.len(), "only {names:?} still run");
    }

    pub fn finish(&self, part: &str, phase: &str) {
        for pod in self.running(part) {
            stand_ins::report_phase(&pod, phase);
        }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for pod in self.space.list(POD) {
                eprintln!(
                    "{}: {} on {}",
                    name(&pod),
                    pod["status"]["phase"],
                    pod["spec"]["nodeName"]
                );
            }
            for group in self.space.list(self.space.groups()) {
                eprintln!("{}: {} {}", name(&group), group["spec"], group["status"]);
            }
            if self.controller.borrow().is_some() {
                eprintln!("{}", self.ask(&["audit"]).out);
            }
        }
        // A HyperNode goes before its members, because some versions of Volcano crash on a member that is missing.
        for object in self.cluster_scoped.take().into_iter().rev() {
            let _ = cluster().send(Method::DELETE, &url(&object), &json!({}));
        }
    }
}
