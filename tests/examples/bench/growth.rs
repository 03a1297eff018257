//! Measures how costs grow, by running each case at one size and at ten times that size.

use crate::compare::{PODS_PER_OWNER, add_workload};
use crate::trial::{Trial, account, clear, launch, settle};
use crate::{Bench, Case, Figures, odd, percentile, rules};
use podgroup_e2e::objects::*;
use podgroup_e2e::{Action, Proxy, Space, in_parallel, until};
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Runs one case. `must_clear` says that another case follows, so this one's objects have to be deleted.
pub fn measure(bench: &mut Bench, case: Case, must_clear: bool) {
    let small = match case {
        Case::Idle => 5000,
        Case::Failover => 2000,
        Case::Job | Case::Flood | Case::Roles => 1000,
        Case::Odd => 500,
        Case::Rules => 200,
        Case::Leaves => 150,
        Case::Relist => 10,
        _ => 100,
    };
    let standing = Space::volcano();
    if case == Case::Relist {
        in_parallel(200, |number| {
            add_workload(&standing, number, "volcano", true)
        });
    }
    for (before, size) in [(0, small), (small, small * 10)] {
        if matches!(case, Case::Idle | Case::Fat | Case::Refused) {
            eprintln!("adding {} objects", size - before);
            add_standing(&standing, case, before, size - before);
        }
        if case == Case::Failover {
            in_parallel((size - before) / PODS_PER_OWNER, |number| {
                add_workload(&standing, before + number, "volcano", true)
            });
        }
        let run = |command: &str| match case {
            Case::Job => job(command, size),
            Case::Rules => rules::many_gangs(command, size),
            Case::Roles => rules::one_large_gang(command, size),
            Case::Leaves => rules::one_gang_of_leaves(command, size),
            Case::Odd => odd::odd_objects(command, size),
            Case::Failover => failover(command),
            Case::Relist => relist(command, size),
            Case::Flood => flood(command, size),
            Case::Refused => lone_pods_beside(command),
            Case::Overload => overload(command, size),
            _ => start(command),
        };
        bench.measure(&format!("{case:?} {size}").to_lowercase(), run, None);
    }
    if must_clear {
        clear(&standing);
    }
}

/// Creates the objects that all runs of a case share, because no run changes them.
fn add_standing(space: &Space, case: Case, first: usize, count: usize) {
    let owners: Vec<_> = (0..count.div_ceil(100))
        .map(|n| space.submit(JOB, &format!("job-{first}-{n}"), 100, json!({})))
        .collect();
    in_parallel(count, |number| {
        let name = format!("object-{}", first + number);
        let owner = &owners[number / 100];
        let member = with(owned_by(owner), space.marked(&group_of(owner)));
        match case {
            Case::Idle => {
                space.submit(REPLICA_SET, &name, 0, json!({}));
                space.set_phase(&space.create(space.pod(&name, member)), "Succeeded");
            }
            Case::Fat => {
                let large = format!("{name} ").repeat(20_000)[..100 << 10].to_owned();
                let container = json!({"name": "main", "image": "idle", "env": [{"name": "LARGE", "value": large}]});
                space.create(space.pod(
                    &name,
                    with(
                        with(member, annotations(json!({"large": large}))),
                        json!({"spec": {"containers": [container]}}),
                    ),
                ));
            }
            _ => drop(space.create(space.pod(
                &name,
                annotations(json!({podgroup_plan::keys::QUEUE: "Not A Queue"})),
            ))),
        }
    });
}

fn start(command: &str) -> Figures {
    let trial = Trial::new();
    let (controller, first) = trial.start(command, account(), &[]);
    settle();
    vec![
        ("start, s", first),
        ("CPU, s", controller.cpu_seconds()),
        ("peak memory, MiB", controller.memory_mib("VmHWM")),
    ]
}

/// Times the first new pod after the leader has stopped, and after the next one has been killed.
fn failover(command: &str) -> Figures {
    let trial = Trial::new();
    let flags = [
        "--leader-elect=true".into(),
        format!("--leader-elect-resource-namespace={}", trial.space.name),
    ];
    let (mut first, _) = trial.start(command, account(), &flags);
    let mut second = launch(command, account(), &flags).ready();
    // The standby starts to watch the Lease a moment after it is ready.
    std::thread::sleep(Duration::from_secs(2));
    let stopped = Instant::now();
    first.terminate();
    trial.lone_pod();
    let after_stop = stopped.elapsed().as_secs_f64() * 1000.0;

    let _third = launch(command, account(), &flags).ready();
    std::thread::sleep(Duration::from_secs(2));
    second.kill();
    vec![
        ("wait after a stop, ms", after_stop),
        ("wait after a kill, ms", trial.lone_pod()),
    ]
}

fn add_job(space: &Space, pods: usize) {
    let owner = space.submit(JOB, "large", pods as u64, gang(pods as u64));
    in_parallel(pods, |number| {
        drop(space.create(space.pod(&format!("pod-{number}"), owned_by(&owner))))
    });
}

fn job(command: &str, pods: usize) -> Figures {
    let trial = Trial::new();
    let (controller, _) = trial.start(command, account(), &[]);
    let cpu = controller.cpu_seconds();
    let started = Instant::now();
    add_job(&trial.space, pods);
    (0..pods).for_each(|number| _ = trial.await_grouped(&format!("pod-{number}")));
    let seconds = started.elapsed().as_secs_f64();
    vec![
        ("all grouped, s", seconds),
        ("CPU, s", controller.cpu_seconds() - cpu),
        ("peak memory, MiB", controller.memory_mib("VmHWM")),
    ]
}

fn lone_pods_beside(command: &str) -> Figures {
    let trial = Trial::new();
    let _controller = trial.start(command, account(), &[]);
    vec![(
        "worst wait of 20 lone pods, ms",
        percentile((0..20).map(|_| trial.lone_pod()).collect(), 100),
    )]
}

/// Creates pods that each need a group of their own. All of them are waiting when the controller starts.
fn add_bare_pods(space: &Space, pods: usize) {
    in_parallel(pods, |number| {
        drop(space.create(space.pod(&format!("pod-{number}"), json!({}))))
    });
}

fn flood(command: &str, pods: usize) -> Figures {
    let flooded = Trial::new();
    add_bare_pods(&flooded.space, pods);
    lone_pods_beside(command)
}

fn relist(command: &str, times: usize) -> Figures {
    let trial = Trial::new();
    let proxy = Proxy::new(&account());
    let (controller, _) = trial.start(command, proxy.client(), &[]);
    let before = controller.memory_mib("VmRSS");
    let cpu = controller.cpu_seconds();
    for _ in 0..times {
        let watches = Arc::new(AtomicUsize::new(0));
        let seen = watches.clone();
        proxy.set(move |request| {
            match request.contains("/pods?")
                && request.contains("watch=true")
                && seen.fetch_add(1, Relaxed) == 0
            {
                true => Action::Fail(410),
                false => Action::Pass,
            }
        });
        proxy.cut_connections();
        until("it watches again", || watches.load(Relaxed) > 1);
        // An event on a watch resets that watch's backoff, so each relevant watch gets one.
        trial.lone_pod();
    }
    vec![
        ("memory before, MiB", before),
        ("memory after, MiB", controller.memory_mib("VmRSS")),
        ("CPU, s", controller.cpu_seconds() - cpu),
    ]
}

fn overload(command: &str, pods: usize) -> Figures {
    const SPELL: Duration = Duration::from_secs(8);
    let trial = Trial::new();
    let proxy = Proxy::new(&account());
    add_bare_pods(&trial.space, pods);
    let writes_under = |action: fn() -> Action| {
        let writes = Arc::new(AtomicUsize::new(0));
        let counted = writes.clone();
        proxy.set(move |request| {
            counted.fetch_add(usize::from(!request.starts_with("GET")), Relaxed);
            if request.starts_with("GET") {
                Action::Pass
            } else {
                action()
            }
        });
        move || {
            std::thread::sleep(SPELL);
            writes.load(Relaxed) as f64 / SPELL.as_secs_f64()
        }
    };
    let refused = writes_under(|| Action::Fail(429));
    let controller = launch(command, proxy.client(), &[]);
    let refused = refused();
    let slow = writes_under(|| Action::Delay(Duration::from_secs(2)))();
    vec![
        ("writes a second under 429", refused),
        ("writes a second at 2 s each", slow),
        ("peak memory, MiB", controller.memory_mib("VmHWM")),
    ]
}
