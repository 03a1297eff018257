//! Random changes to the workloads, pods and groups of one namespace.

use http::Method;
use podgroup_e2e::objects::*;
use podgroup_e2e::{Space, cluster};
use serde_json::{Value, json};

const WORKLOADS: u32 = 40;

pub const CHANGES: [&str; 9] = [
    "create",
    "suspend",
    "scale",
    "resize",
    "roll",
    "delete workload",
    "delete pod",
    "delete group",
    "set phase",
];

/// Makes one change, and returns which of [`CHANGES`] it was. Any request may fail, since the API server may be down.
pub fn churn(space: &Space, rng: &mut fastrand::Rng) -> Option<&'static str> {
    let client = cluster();
    let number = rng.u32(..WORKLOADS);
    let kind = [DEPLOYMENT, STATEFUL_SET, JOB, POD][number as usize % 4];
    let name = format!("work-{number}");
    let size = gang(rng.u64(1..4));
    let workload = space.put_in(if kind == POD {
        space.pod(&name, json!({}))
    } else {
        space.workload(kind, &name, rng.u64(1..6), size.clone())
    });
    let mut any = |kind: Kind<'_>| rng.choice(client.list(kind, Some(&space.name)).ok()?);
    let pod = any(POD);
    let group = any(space.groups());
    let patch = |patch: Value| client.send(Method::PATCH, &url(&workload), &patch);
    let delete = |object: &Value, policy: &str| {
        client.send(
            Method::DELETE,
            &url(object),
            &json!({"propagationPolicy": policy}),
        )
    };
    let (change, result) = match rng.u8(..20) {
        0..4 => ("create", client.try_create(&workload)),
        4..7 if kind == JOB => ("suspend", patch(json!({"spec": {"suspend": rng.bool()}}))),
        4..9 if kind == POD => return None,
        4..7 => ("scale", patch(replicas(rng.u64(..6)))),
        7 => ("resize", patch(size)),
        8 => ("roll", patch(template(cpu(&format!("{}m", rng.u8(1..)))))),
        9..11 => (
            "delete workload",
            delete(
                &workload,
                rng.choice(["Background", "Foreground", "Orphan"])?,
            ),
        ),
        11..13 => ("delete pod", delete(&pod?, "Background")),
        13 => ("delete group", delete(&group?, "Background")),
        _ => {
            let phase = rng.choice(["Running", "Running", "Running", "Succeeded", "Failed"])?;
            let ready = json!({"type": "Ready", "status": if phase == "Running" { "True" } else { "False" }});
            // No kubelet would bring a finished pod back.
            let status_url = url(&pod.filter(is_live)?) + "/status";
            (
                "set phase",
                client.send(
                    Method::PATCH,
                    &status_url,
                    &json!({"status": {"phase": phase, "conditions": [ready]}}),
                ),
            )
        }
    };
    result.ok().map(|_| change)
}
