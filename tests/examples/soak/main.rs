//! Random churn while controllers and the API server are killed, and etcd is restored. `hack/soak` runs it.
//!
//! Two replicas that are killed serve a Volcano and a KAI namespace.
//! A third serves a Volcano and a coscheduling namespace, and is left alone so that its memory can be followed.
//! Both installations have the webhook. Prometheus scrapes the third replica, and at the end the alerts are tried.

mod alerts;
mod check;
mod churn;
mod prometheus;

use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Process, Space, cluster, free_address, until};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

const ALLOWED_GROWTH: f64 = 1.1;
const ROUND: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Disruption {
    StopController,
    KillController,
    KillApiServer,
    BackUpEtcd,
    RestoreEtcd,
}

/// One disruption follows each round of churn. After each cycle the churn pauses, and the cluster is checked.
const CYCLE: [Disruption; 8] = {
    use Disruption::*;
    [
        KillController,
        StopController,
        KillApiServer,
        KillController,
        BackUpEtcd,
        StopController,
        RestoreEtcd,
        KillController,
    ]
};

fn install_for(spaces: &[Space]) -> Install {
    let names: Vec<_> = spaces.iter().map(|space| &space.name).collect();
    let schedulers: Vec<_> = spaces
        .iter()
        .map(|space| space.format.info().default_scheduler)
        .collect();
    let config = json!({"idleGroupTTL": "5s", "schedulerNames": schedulers});
    Install::prepare(
        &spaces[0],
        json!({"namespaces": names, "webhook": {"enabled": true}, "config": config}),
    )
}

/// The API server calls only the first replica's webhook. So while that one is down, pods are born unmarked.
fn start_replica(install: &Install, number: usize) -> Process {
    let unused_webhook = format!("--webhook-address={}", free_address());
    let flags = if number == 0 {
        vec![]
    } else {
        vec![unused_webhook.as_str()]
    };
    install.spawn(&flags)
}

/// `hack/control-plane` does what the file `order` says, and starts the control plane again.
fn kill_api_server(folder: &Path, order: &str) {
    std::fs::write(folder.join(order), "").expect("the control plane's folder can be written");
    let mut kill = std::process::Command::new("sh");
    kill.args(["-c", "kill -KILL $(cat kube-apiserver.pid)"])
        .current_dir(folder);
    assert!(kill.status().is_ok_and(|status| status.success()));
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |position: usize| {
        let text = arguments.get(position)?;
        Some(
            text.parse::<u64>()
                .expect("usage: hack/soak [MINUTES [SEED]]"),
        )
    };
    let folder = Path::new(&arguments[0]);
    let length = Duration::from_secs(number(1).unwrap_or(30) * 60);
    let seed = number(2).unwrap_or_else(|| fastrand::u64(..));
    println!(
        "Soaking for {} minutes with seed {seed}",
        length.as_secs() / 60
    );
    let rng = &mut fastrand::Rng::with_seed(seed);
    let spaces = [
        Space::volcano(),
        Space::new(&podgroup_formats::Kai),
        Space::volcano(),
        Space::new(&podgroup_formats::Coscheduling),
    ];
    let disrupted = install_for(&spaces[..2]);
    let undisturbed = install_for(&spaces[2..]);
    let mut replicas = [0, 1].map(|number| start_replica(&disrupted, number).ready());
    let mut survivor = undisturbed.spawn(&[]).ready();
    let prometheus = prometheus::Prometheus::start(folder);
    prometheus.scrape("churn", &survivor);
    disrupted.await_webhook(&spaces[0]);
    undisturbed.await_webhook(&spaces[2]);

    let started = Instant::now();
    let mut memory = Vec::new();
    let mut changes = BTreeMap::<&str, usize>::new();
    let mut cycles = 0;
    let mut sizes_checked = 0;
    while started.elapsed() < length {
        for disruption in CYCLE {
            let round = Instant::now();
            while round.elapsed() < ROUND {
                for change in spaces.iter().filter_map(|space| churn::churn(space, rng)) {
                    *changes.entry(change).or_default() += 1;
                }
                std::thread::sleep(Duration::from_millis(100));
            }
            memory.push(survivor.memory_mib("VmRSS"));
            assert!(
                replicas.iter_mut().all(Process::is_running),
                "a controller ended by itself"
            );
            until("the API server is back", || {
                cluster().list(POD, Some(&spaces[0].name)).is_ok()
            });
            match disruption {
                Disruption::KillApiServer => kill_api_server(folder, "restart"),
                Disruption::BackUpEtcd => kill_api_server(folder, "back-up"),
                Disruption::RestoreEtcd => kill_api_server(folder, "restore"),
                Disruption::StopController | Disruption::KillController => {
                    let victim = rng.usize(..2);
                    match disruption {
                        Disruption::StopController => {
                            assert_eq!(replicas[victim].terminate(), Some(0))
                        }
                        _ => replicas[victim].kill(),
                    }
                    replicas[victim] = start_replica(&disrupted, victim);
                }
            }
        }
        sizes_checked += check::await_settled(&spaces);
        cycles += 1;
        eprintln!(
            "{:>5} s: cycle {cycles} has settled, {:.1} MiB",
            started.elapsed().as_secs(),
            survivor.memory_mib("VmRSS")
        );
    }

    let restores = std::fs::read_to_string(folder.join("restores"))
        .unwrap_or_default()
        .lines()
        .count();
    let marked_at_birth = survivor.metric_where("webhook_requests_total", &[("result", "marked")]);
    let repairs = survivor.metric("groups_repaired_total");
    let alerts = alerts::check(&prometheus, || survivor.kill());
    let queries = prometheus.check_dashboard();
    println!(
        "All {alerts} alerts have fired for their faults, and all {queries} queries of the dashboard have data."
    );
    println!("Changes: {changes:?}");
    println!(
        "{cycles} cycles, {restores} restores and {sizes_checked} sizes checked. The undisturbed replica marked {marked_at_birth} pods at birth, and repaired {repairs} groups."
    );
    for change in churn::CHANGES {
        assert!(
            changes.get(change) >= Some(&cycles),
            "too little churn of the kind {change}"
        );
    }
    assert!(
        restores == cycles
            && sizes_checked >= 10 * cycles
            && marked_at_birth > 0.0
            && repairs > 0.0,
        "the soak did not exercise all that it should"
    );

    let quarter_peak = |quarter: usize| {
        let samples = &memory[memory.len() * quarter / 4..memory.len() * (quarter + 1) / 4];
        samples.iter().copied().fold(0.0, f64::max)
    };
    let early = quarter_peak(1);
    let late = quarter_peak(3);
    println!("Memory: {early:.1} MiB in the second quarter, {late:.1} MiB in the last");
    assert!(
        late > 0.0 && late <= early * ALLOWED_GROWTH,
        "memory is not flat"
    );
}
