//! Stands in for the programs that need real machines: the kubelets, and KAI's binder.

use http::Method;
use podgroup_e2e::cluster;
use podgroup_e2e::nodes::BIND_REQUEST;
use podgroup_e2e::objects::{POD, url};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Once;
use std::time::{Duration, Instant};

/// A deleted pod keeps running for this long, so that its operator sees it terminating.
const TIME_TO_STOP: Duration = Duration::from_millis(1500);
/// A deleted pod's containers exit with the code in this annotation, and otherwise as SIGTERM ends them.
pub const EXIT_CODE: &str = "example.com/exit-code";
const EXIT_CODE_OF_SIGTERM: u8 = 143;

/// Starts the stand-ins, unless an earlier test has. A write that loses a race is simply made again in the next round.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::thread::spawn(|| {
            let mut kubelet = Kubelet::default();
            loop {
                cluster()
                    .list(BIND_REQUEST, None)
                    .iter()
                    .flatten()
                    .for_each(bind);
                for pod in cluster().list(POD, None).iter().flatten() {
                    kubelet.sync(pod);
                }
                std::thread::sleep(Duration::from_millis(300));
            }
        });
    });
}

fn bind(request: &Value) {
    if request["status"]["phase"] == "Succeeded" {
        return;
    }
    let _ = cluster().try_create(&json!({
        "apiVersion": "v1", "kind": "Binding",
        "metadata": {"name": request["spec"]["podName"], "namespace": request["metadata"]["namespace"]},
        "target": {"kind": "Node", "name": request["spec"]["selectedNode"]},
    }));
    let done = json!({"status": {"phase": "Succeeded"}});
    let _ = cluster().send(Method::PATCH, &(url(request) + "/status"), &done);
}

#[derive(Default)]
struct Kubelet {
    /// When each deleted pod was first seen, by its UID.
    stopping_since: HashMap<String, Instant>,
}

impl Kubelet {
    /// Starts a scheduled pod. A deleted pod stops after a while, gets its last phase, and is only then removed.
    fn sync(&mut self, pod: &Value) {
        let metadata = &pod["metadata"];
        let phase = pod["status"]["phase"].as_str();
        if metadata["deletionGracePeriodSeconds"].as_u64().unwrap_or(0) == 0 {
            if pod["spec"]["nodeName"].is_string() && phase == Some("Pending") {
                report_phase(pod, "Running");
            }
        } else if matches!(phase, Some("Succeeded" | "Failed")) {
            let options =
                json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
            let _ = cluster().send(Method::DELETE, &url(pod), &options);
        } else {
            let since = self.stopping_since.entry(metadata["uid"].to_string());
            if since.or_insert_with(Instant::now).elapsed() >= TIME_TO_STOP {
                let chosen = metadata["annotations"][EXIT_CODE].as_str();
                let code = chosen.map_or(EXIT_CODE_OF_SIGTERM, |code| code.parse().unwrap());
                report(pod, if code == 0 { "Succeeded" } else { "Failed" }, code);
            }
        }
    }
}

pub fn report_phase(pod: &Value, phase: &str) {
    report(pod, phase, u8::from(phase == "Failed"));
}

/// Writes the status that a kubelet would. The operators read the containers' states too.
fn report(pod: &Value, phase: &str, exit_code: u8) {
    let is_running = phase == "Running";
    let since = &pod["metadata"]["creationTimestamp"];
    let state = if is_running {
        json!({"running": {"startedAt": since}})
    } else {
        json!({"terminated": {"exitCode": exit_code}})
    };
    let status_of = |container: &Value| json!({"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0, "ready": is_running, "state": state});
    let containers: Vec<_> = pod["spec"]["containers"]
        .as_array()
        .unwrap()
        .iter()
        .map(status_of)
        .collect();
    let ready = json!({"type": "Ready", "status": if is_running { "True" } else { "False" }, "lastTransitionTime": since});
    let mut conditions = vec![json!({"type": "PodScheduled", "status": "True"}), ready];
    let earlier = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.extend(
        earlier
            .filter(|condition| condition["type"] == "DisruptionTarget")
            .cloned(),
    );
    let patch = json!({
        "metadata": {"uid": pod["metadata"]["uid"]},
        "status": {
            "phase": phase, "podIP": "127.0.0.1", "startTime": since, "containerStatuses": containers,
            "conditions": conditions,
        },
    });
    let _ = cluster().send(Method::PATCH, &(url(pod) + "/status"), &patch);
}
