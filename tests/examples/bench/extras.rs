//! Measures the parts that only podgroup-controller has: the webhook, `audit` and `list`.

use crate::compare::{burst_under, typical};
use crate::trial::{Trial, account};
use crate::{Figures, percentile};
use podgroup_e2e::admission::{Webhook, register, review};
use podgroup_e2e::objects::*;
use podgroup_e2e::{Client, block_on, cluster};
use serde_json::{Value, json};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

const REQUESTS: usize = 10_000;
/// The first requests are not timed, because they include the TLS handshakes.
const WARM_UP: usize = 1000;
/// The API server keeps this many connections open to one webhook.
const CONNECTIONS: usize = 25;

/// Sends one request a millisecond, whether or not the last was answered.
/// Returns each request's duration in milliseconds, including any wait for a connection.
fn load(client: &Client, body: Value) -> Vec<f64> {
    let body = Arc::new(body);
    let connections = Arc::new(Semaphore::new(CONNECTIONS));
    let timed = block_on(async {
        let mut ticks = tokio::time::interval(Duration::from_millis(1));
        let mut calls = tokio::task::JoinSet::new();
        for sent in 0..WARM_UP + REQUESTS {
            ticks.tick().await;
            let api = client.api.clone();
            let body = body.clone();
            let connections = connections.clone();
            let started = Instant::now();
            calls.spawn(async move {
                let _connection = connections.acquire().await;
                api.write(http::Method::POST, "/mutate-pods", &body)
                    .await
                    .expect("the webhook answers");
                (sent >= WARM_UP).then(|| started.elapsed())
            });
        }
        calls.join_all().await
    });
    timed
        .iter()
        .flatten()
        .map(|time| time.as_secs_f64() * 1000.0)
        .collect()
}

pub fn webhook(command: &str, pods: usize) -> Figures {
    let trial = Trial::new();
    let webhook = Webhook::default();
    let certificate = webhook.renew(2100);
    let controller = trial.start(command, account(), &webhook.flags()).0.ready();
    let owner = REPLICA_SET.named(
        "web",
        json!({"metadata": {"uid": "00000000-0000-0000-0000-000000000001"}}),
    );
    let pod = trial
        .space
        .pod("pod", with(typical("volcano"), owned_by(&owner)));
    let times = load(
        &webhook.client(&certificate),
        review(&trial.space.name, &pod),
    );

    let registration = register(&webhook, &certificate, &trial.space.name);
    std::thread::sleep(Duration::from_secs(2));
    let counts = || {
        let patches = controller.metric_where("api_requests_total", &[("method", "PATCH")]);
        [controller.metric("groups_created_total"), patches]
    };
    let before = counts();
    let mut figures = burst_under(&trial, &controller, pods);
    cluster().delete(&registration, json!({}));
    figures.extend([
        ("creates", counts()[0] - before[0]),
        ("pod patches", counts()[1] - before[1]),
    ]);
    figures.extend([
        (
            "median at 1,000 a second, ms",
            percentile(times.clone(), 50),
        ),
        ("p99 at 1,000 a second, ms", percentile(times, 99)),
    ]);
    figures
}

/// Returns the floor of the commands, which is the time to download what they read.
pub fn download_alone() -> Figures {
    let figures = crate::compare::download_alone();
    let as_protobuf = figures.iter().take(1);
    as_protobuf
        .map(|(_, seconds)| ("time, s", *seconds))
        .collect()
}

/// `command` is `audit` or `list`.
pub fn read_cluster(program: &str, command: &str) -> Figures {
    let client = account();
    let started = Instant::now();
    let mut child = Command::new(program)
        .args([command, "-A", "--kubeconfig"])
        .arg(&client.kubeconfig)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("the program is a path");
    let mut peak = 0.0;
    while child.try_wait().is_ok_and(|status| status.is_none()) {
        peak = podgroup_e2e::memory_mib(child.id(), "VmHWM").max(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(
        child.wait().is_ok_and(|status| status.success()),
        "{command} failed on a healthy cluster"
    );
    vec![
        ("time, s", started.elapsed().as_secs_f64()),
        ("peak memory, MiB", peak),
    ]
}
