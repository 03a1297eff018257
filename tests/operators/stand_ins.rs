//! Stands in for the programs that need real machines: the kubelets, and KAI's binder.

use http::Method;
use podgroup_e2e::cluster;
use podgroup_e2e::objects::{Kind, POD, url};
use serde_json::{Value, json};
use std::sync::Once;
use std::time::Duration;

const BIND_REQUEST: Kind<'_> = Kind("scheduling.run.ai/v1alpha2", "BindRequest");

/// Starts the stand-ins, unless an earlier test has. A write that loses a race is simply made again in the next round.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::thread::spawn(|| {
            loop {
                cluster()
                    .list(BIND_REQUEST, None)
                    .iter()
                    .flatten()
                    .for_each(bind);
                cluster()
                    .list(POD, None)
                    .iter()
                    .flatten()
                    .for_each(start_or_remove);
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

fn start_or_remove(pod: &Value) {
    if pod["metadata"]["deletionGracePeriodSeconds"].as_u64() > Some(0) {
        let options =
            json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
        let _ = cluster().send(Method::DELETE, &url(pod), &options);
    } else if pod["spec"]["nodeName"].is_string() && pod["status"]["phase"] == "Pending" {
        report_phase(pod, "Running");
    }
}

/// Writes the status that a kubelet would. The operators read the containers' states too.
pub fn report_phase(pod: &Value, phase: &str) {
    let is_running = phase == "Running";
    let since = &pod["metadata"]["creationTimestamp"];
    let state = if is_running {
        json!({"running": {"startedAt": since}})
    } else {
        json!({"terminated": {"exitCode": u8::from(phase == "Failed")}})
    };
    let status_of = |container: &Value| json!({"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0, "ready": is_running, "state": state});
    let containers: Vec<_> = pod["spec"]["containers"]
        .as_array()
        .unwrap()
        .iter()
        .map(status_of)
        .collect();
    let ready = json!({"type": "Ready", "status": if is_running { "True" } else { "False" }, "lastTransitionTime": since});
    let patch = json!({
        "metadata": {"uid": pod["metadata"]["uid"]},
        "status": {
            "phase": phase, "podIP": "127.0.0.1", "startTime": since, "containerStatuses": containers,
            "conditions": [{"type": "PodScheduled", "status": "True"}, ready],
        },
    });
    let _ = cluster().send(Method::PATCH, &(url(pod) + "/status"), &patch);
}
