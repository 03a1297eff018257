//! Random churn while controllers and the API server are killed. `hack/soak` runs it.
//!
//! Two replicas that are killed serve one namespace. A third, which is left alone so that its memory can be
//! followed, serves another with the same churn.

use http::Method;
use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Space, cluster, until};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const WORKLOADS: u32 = 40;
const ALLOWED_GROWTH: f64 = 1.1;
const SETTLING: Duration = Duration::from_secs(60);

/// Any request may fail, since the API server may be down.
fn churn(space: &Space, rng: &mut fastrand::Rng) -> Option<()> {
    let client = cluster();
    let number = rng.u32(..WORKLOADS);
    let kind = [DEPLOYMENT, STATEFUL_SET, JOB, POD][number as usize % 4];
    let name = format!("work-{number}");
    let size = gang(rng.u64(1..4));
    let fresh = space.put_in(if kind == POD {
        space.pod(&name, json!({}))
    } else {
        space.workload(kind, &name, rng.u64(1..6), size.clone())
    });
    let mut any = |kind: Kind<'_>| rng.choice(client.list(kind, Some(&space.name)).ok()?);
    let pod = any(POD);
    let group = any(space.groups());
    let patch = |patch: Value| client.send(Method::PATCH, &url(&fresh), &patch);
    let delete = |object: &Value, policy: &str| {
        client.send(
            Method::DELETE,
            &url(object),
            &json!({"propagationPolicy": policy}),
        )
    };
    let result = match rng.u8(..20) {
        0..4 => client.try_create(&fresh),
        4..7 if kind == JOB => patch(json!({"spec": {"suspend": rng.bool()}})),
        4..7 => patch(replicas(rng.u64(..6))),
        7 => patch(size),
        8 => patch(template(cpu(&format!("{}m", rng.u8(1..))))),
        9..11 => delete(
            &fresh,
            ["Background", "Foreground", "Orphan"][rng.usize(..3)],
        ),
        11..13 => delete(&pod?, "Background"),
        13 => delete(&group?, "Background"),
        _ => {
            space.set_phase(
                &pod?,
                ["Running", "Running", "Running", "Succeeded", "Failed"][rng.usize(..5)],
            );
            return Some(());
        }
    };
    result.ok().map(drop)
}

fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn has_doomed_owner(space: &Space, pod: &Value) -> bool {
    let owner = &pod["metadata"]["ownerReferences"][0];
    let Some(kind) = [REPLICA_SET, STATEFUL_SET, JOB]
        .into_iter()
        .find(|kind| owner["kind"] == kind.1)
    else {
        return false;
    };
    let found = space.get(kind, owner["name"].as_str().unwrap_or_default());
    found.is_none_or(|found| found["metadata"]["uid"] != owner["uid"] || is_terminating(&found))
}

/// Live pods without a group, and groups without a live pod. Each comes with whether Kubernetes has yet to finish
/// a deletion there, which its controllers can put off for many minutes after an outage.
fn loose_ends(space: &Space) -> Vec<(bool, String)> {
    let all = space.list(POD);
    let live = space.live_pods();
    let groups = space.list(space.groups());
    let names = |pod: &Value, group: &Value| space.mark(pod) == Some(name(group));
    let stranded = live
        .iter()
        .filter(|pod| !groups.iter().any(|group| names(pod, group)));
    let idle = groups
        .iter()
        .filter(|group| !live.iter().any(|pod| names(pod, group)));
    let is_going = |group: &Value| {
        all.iter()
            .any(|pod| names(pod, group) && is_terminating(pod))
    };
    let stranded = stranded.map(|pod| (has_doomed_owner(space, pod), pod.to_string()));
    stranded
        .chain(idle.map(|group| (is_going(group), group.to_string())))
        .collect()
}

/// Shows what is left, and fails if any of it is the controller's to settle.
fn await_settled(spaces: &[Space]) {
    let deadline = Instant::now() + SETTLING;
    let look = || spaces.iter().flat_map(loose_ends).collect::<Vec<_>>();
    let mut left = look();
    while !left.is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_secs(1));
        left = look();
    }
    for (awaits_deletion, object) in &left {
        println!(
            "{}: {object}",
            if *awaits_deletion {
                "Awaits a deletion by Kubernetes"
            } else {
                "Stranded or leaked"
            }
        );
    }
    assert!(
        left.iter().all(|(awaits_deletion, _)| *awaits_deletion),
        "a pod is stranded, or a group has leaked"
    );
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |position: usize| {
        arguments.get(position).map(|text| {
            text.parse::<u64>()
                .expect("usage: hack/soak [MINUTES [SEED]]")
        })
    };
    let length = Duration::from_secs(number(1).unwrap_or(30) * 60);
    let seed = number(2).unwrap_or_else(|| fastrand::u64(..));
    println!(
        "Soaking for {} minutes with seed {seed}",
        length.as_secs() / 60
    );
    let rng = &mut fastrand::Rng::with_seed(seed);
    let spaces = [Space::volcano(), Space::volcano()];
    let installs = spaces
        .each_ref()
        .map(|space| Install::prepare(space, json!({"config": {"idleGroupTTL": "5s"}})));
    let mut mortals = [
        installs[0].spawn(&[]).ready(),
        installs[0].spawn(&[]).ready(),
    ];
    let survivor = installs[1].spawn(&[]).ready();
    let await_api_server = || {
        until("the API server is back", || {
            cluster().list(POD, Some(&spaces[0].name)).is_ok()
        })
    };

    let started = Instant::now();
    let mut memory = Vec::new();
    let mut changes = 0;
    let mut kills = 0;
    let mut outages = 0;
    while started.elapsed() < length {
        let round = Instant::now();
        while round.elapsed() < Duration::from_secs(15) {
            changes += spaces.iter().filter_map(|space| churn(space, rng)).count();
            std::thread::sleep(Duration::from_millis(100));
        }
        memory.push(survivor.memory_mib("VmRSS"));
        assert!(
            mortals.iter_mut().all(|mortal| mortal.is_running()),
            "a controller ended by itself"
        );
        await_api_server();
        if rng.u8(..8) == 0 {
            let killed = std::process::Command::new("sh")
                .args(["-c", "kill -KILL $(cat \"$0\")", &arguments[0]])
                .status();
            outages += usize::from(killed.is_ok_and(|status| status.success()));
        } else {
            let victim = &mut mortals[rng.usize(..2)];
            if rng.bool() {
                assert_eq!(victim.terminate(), Some(0));
            }
            *victim = installs[0].spawn(&[]);
            kills += 1;
        }
        eprintln!(
            "{:>5} s: {changes} changes, {kills} controller and {outages} API server kills, {:.1} MiB",
            started.elapsed().as_secs(),
            survivor.memory_mib("VmRSS")
        );
    }

    await_api_server();
    await_settled(&spaces);
    let quarter_peak = |quarter: usize| {
        memory[memory.len() * quarter / 4..memory.len() * (quarter + 1) / 4]
            .iter()
            .copied()
            .fold(0.0, f64::max)
    };
    let early = quarter_peak(1);
    let late = quarter_peak(3);
    let pods: usize = spaces.iter().map(|space| space.live_pods().len()).sum();
    println!(
        "{pods} live pods, none stranded, no group leaked. Memory: {early:.1} MiB in the second quarter, {late:.1} MiB in the last"
    );
    assert!(
        late > 0.0 && late <= early * ALLOWED_GROWTH,
        "memory is not flat"
    );
}
