//! Times a gang from its Job's creation until a real scheduler has given each of its pods a node.
//!
//! The floor has the group and the marks from the start, which is what an operator's own gang option gives.
//! They are copies of those that the controller wrote in the same round, so the scheduler has the same work.

use crate::rules::Settings;
use crate::trial::{account, clear, delete_all, launch};
use crate::{Bench, Figures};
use podgroup_e2e::admission::{Webhook, register};
use podgroup_e2e::nodes::{BIND_REQUEST, GPU, RACK, add_node, hyper_node};
use podgroup_e2e::objects::*;
use podgroup_e2e::{Space, cluster, in_parallel};
use podgroup_formats::{Format, Kai, Volcano};
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

const PODS: usize = 512;
/// A node holds one segment.
const GPUS_PER_NODE: usize = 8;
const NODES_PER_RACK: usize = 8;
const SETTINGS: &str = "
schedulerNames: [volcano, kai-scheduler]
topologyLevels:
  rack: {volcano: {tier: 1}, kai: {topology: racks, level: example.com/rack}}
";
const BY_PATCH: &str = "by patch, s";
const WITH_WEBHOOK: &str = "with the webhook, s";

pub fn measure(bench: &mut Bench) {
    add_racks();
    for format in [&Volcano as &'static dyn Format, &Kai] {
        for (shape, has_segments) in [("plain", false), ("in segments", true)] {
            let gang = Gang {
                format,
                has_segments,
            };
            let written = RefCell::default();
            let with_controller = |command: &str| -> Figures {
                let by_patch = gang.run_with_controller(command, false);
                let with_webhook = gang.run_with_controller(command, true);
                written.replace(with_webhook.written);
                vec![
                    (BY_PATCH, by_patch.seconds),
                    ("CPU by patch, s", by_patch.cpu_seconds),
                    (WITH_WEBHOOK, with_webhook.seconds),
                    ("CPU with the webhook, s", with_webhook.cpu_seconds),
                    ("patches with the webhook", with_webhook.patches),
                ]
            };
            let floor = || {
                let space = Space::new(format);
                let seconds = gang.time(&space, &written.borrow());
                remove_gang(&space);
                vec![(BY_PATCH, seconds), (WITH_WEBHOOK, seconds)]
            };
            let case = format!("started {} {shape}", format.info().name);
            bench.measure(&case, with_controller, Some(&floor));
        }
    }
}

/// Adds just enough nodes for the gang.
fn add_racks() {
    for rack in 0..PODS / GPUS_PER_NODE / NODES_PER_RACK {
        let rack = format!("rack-{rack}");
        let nodes = Vec::from_iter((0..NODES_PER_RACK).map(|number| format!("{rack}-{number}")));
        for node in &nodes {
            add_node(node, json!({RACK: rack}), GPUS_PER_NODE as u64);
        }
        cluster().create(&hyper_node(&rack, &nodes));
    }
}

/// What a gang's objects held once it ran.
#[derive(Default)]
struct Written {
    groups: Vec<Value>,
    /// Each pod's labels and annotations, by its name.
    marks: HashMap<String, Value>,
}

impl Written {
    fn read(space: &Space) -> Self {
        let marks_of = |object: &Value| {
            let metadata = &object["metadata"];
            json!({"metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]}})
        };
        let copy = |group: &Value| {
            let content = with(marks_of(group), json!({"spec": group["spec"]}));
            space.groups().named(name(group), content)
        };
        let pods = space.list(POD);
        let marks = pods.iter().map(|pod| (name(pod).into(), marks_of(pod)));
        Self {
            groups: space.list(space.groups()).iter().map(copy).collect(),
            marks: marks.collect(),
        }
    }
}

fn remove_gang(space: &Space) {
    clear(space);
    delete_all(space, BIND_REQUEST);
}

/// How long a gang took to start, and what the controller spent on it.
struct Run {
    seconds: f64,
    cpu_seconds: f64,
    patches: f64,
    /// The objects that the floor copies. Only a run with the webhook reads them.
    written: Written,
}

struct Gang {
    format: &'static dyn Format,
    has_segments: bool,
}

impl Gang {
    fn run_with_controller(&self, command: &str, has_webhook: bool) -> Run {
        let space = Space::new(self.format);
        let (settings, webhook) = (Settings::from_yaml(SETTINGS), Webhook::default());
        let certificate = webhook.renew(2100);
        let mut flags = settings.flags().to_vec();
        if has_webhook {
            flags.extend(webhook.flags());
        }
        let controller = launch(command, account(), &flags).ready();
        let registration = has_webhook.then(|| register(&webhook, &certificate, &space.name));
        let earlier_cpu = controller.cpu_seconds();
        let run = Run {
            seconds: self.time(&space, &Written::default()),
            cpu_seconds: controller.cpu_seconds() - earlier_cpu,
            patches: controller.metric_where("api_requests_total", &[("method", "PATCH")]),
            written: if has_webhook {
                Written::read(&space)
            } else {
                Written::default()
            },
        };
        if let Some(registration) = registration {
            cluster().delete(&registration, json!({}));
        }
        remove_gang(&space);
        run
    }

    /// Creates an Indexed Job and its pods, as the Job controller would, and returns the seconds until all have nodes.
    fn time(&self, space: &Space, in_advance: &Written) -> f64 {
        let mut pod = with(
            containers(json!({"requests": {"cpu": "1"}, "limits": {GPU: "1"}})),
            json!({"spec": {"terminationGracePeriodSeconds": 0}}),
        );
        if self.has_segments {
            let segments = json!({keys::SEGMENT_SIZE: GPUS_PER_NODE.to_string(), keys::SEGMENT_REQUIRED_TOPOLOGY: "rack"});
            pod = with(pod, annotations(segments));
        }
        let indexed = json!({"spec": {"completionMode": "Indexed", "template": pod}});
        // The scheduler forgets the last gang meanwhile.
        // The random part keeps the start from always falling at the same point of the scheduler's cycle.
        std::thread::sleep(Duration::from_millis(fastrand::u64(3000..4000)));

        let started = Instant::now();
        for group in &in_advance.groups {
            space.create(group.clone());
        }
        let job = space.submit(JOB, "train", PODS as u64, with(indexed, gang(PODS as u64)));
        in_parallel(PODS, |index| {
            let name = format!("train-{index}");
            let index = json!({"batch.kubernetes.io/job-completion-index": index.to_string()});
            let own = json!({"metadata": {"labels": index, "annotations": index}});
            let marks = in_advance.marks.get(&name).cloned().unwrap_or(own);
            let pod = POD.named(&name, job["spec"]["template"].clone());
            space.create(with(with(pod, owned_by(&job)), marks));
        });
        while !self.is_placed(space) {
            assert!(started.elapsed().as_secs() < 300, "the gang did not start");
            std::thread::sleep(Duration::from_millis(50));
        }
        started.elapsed().as_secs_f64()
    }

    /// KAI's scheduler leaves the binding to another program, so its work ends with a BindRequest for each pod.
    fn is_placed(&self, space: &Space) -> bool {
        let first_page = |kind: Kind<'_>, filter: &str| {
            let path = kind.collection(Some(&space.name)).path;
            cluster()
                .get(&format!("{path}?limit=1{filter}"))
                .expect("the kind is served")
        };
        if self.format.info().name == "kai" {
            first_page(BIND_REQUEST, "")["metadata"]["remainingItemCount"] == PODS - 1
        } else {
            first_page(POD, "&fieldSelector=spec.nodeName%3D")["items"] == json!([])
        }
    }
}
