#![cfg(test)]

use podgroup_plan::record::{GroupedBy, Phase, PodClass};
use podgroup_plan::{DeleteReason, Eviction, GangState, Members, Plan, Policy, Snapshot};
use podgroup_simulation::{
    Act, Fault, NAMESPACES, SCHEDULERS, Setup, Slot, Step, Workload, World, check,
    check_without_shrinking, explore,
};

// The scripted histories use these steps of replica 0, none of which fails.
const ELECT: Step = Step::Elect {
    replica: 0,
    fault: Fault::None,
    is_slow: false,
};
const SERVE_FIRST_REQUEST: Step = Step::Serve {
    replica: 0,
    request: 0,
    fault: Fault::None,
};
const RESPOND_TO_FIRST_REQUEST: Step = Step::Respond {
    replica: 0,
    request: 0,
};

fn from_environment(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

fn on_volcano() -> Setup {
    Setup::new(&SCHEDULERS[0])
}

/// Returns the report of the first history that breaks the promise in this way.
fn first_report_with(setup: &Setup, words: &str) -> Option<String> {
    let is_it = |report: String| report.contains(words);
    let seed = (0..20_000).find(|&seed| check_without_shrinking(setup, seed).is_err_and(is_it))?;
    check(setup, seed).err()
}

/// `hack/simulate` sets the variables. A seed always runs on the same scheduler.
#[test]
fn the_promise_holds_in_random_histories() {
    let first = from_environment("FIRST_SEED", 0);
    let count = from_environment("HISTORIES", 4000);
    let setups: Vec<_> = SCHEDULERS.iter().map(Setup::new).collect();
    let threads = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| {
        for thread in 0..threads {
            let setups = &setups;
            scope.spawn(move || {
                for seed in (first..first + count).skip(thread).step_by(threads) {
                    check(&setups[seed as usize % setups.len()], seed)
                        .unwrap_or_else(|report| panic!("{report}"));
                }
            });
        }
    });
}

/// A ReplicaSet is created at 0, is scaled to 1, and gets its pod. Any event or request may come in between.
fn scale_up_race(setup: &Setup) -> Result<u64, String> {
    let mut world = World::new(setup);
    world.step(ELECT)?;
    world.step(Step::RunFreely(0))?;
    let workload = Workload {
        namespace: NAMESPACES[0],
        slot: Slot::Plain,
    };
    let scale = |replicas| {
        Step::Others(Act::Scale {
            workload,
            replicas,
            gang: 1,
        })
    };
    let script = [scale(0), scale(1), Step::Others(Act::Sync(workload))];
    // The first three watches are those of pods, groups and ReplicaSets.
    let mut free: Vec<_> = (0..3)
        .map(|watch| Step::Deliver { replica: 0, watch })
        .collect();
    free.extend([Step::Send(0), SERVE_FIRST_REQUEST, RESPOND_TO_FIRST_REQUEST]);
    explore(world, &script, &free, &mut Vec::new())
}

#[test]
fn a_scale_up_from_zero_ends_well_in_every_order() {
    let orders = scale_up_race(&on_volcano()).unwrap_or_else(|report| panic!("{report}"));
    assert!(orders > 1000, "only {orders} orders were tried");
}

/// A list shows that another scheduler's pod has gone. Before the next plan, a restore of etcd brings the pod back.
#[test]
fn a_pod_list_from_before_a_restore_deletes_no_group() {
    let unserved = Workload {
        namespace: NAMESPACES[0],
        slot: Slot::Unserved,
    };
    let script = [
        ELECT,
        Step::Others(Act::Sync(unserved)),
        Step::RunFreely(0),
        Step::Others(Act::RemovePod(0)),
        Step::Wait { millis: 400_000 },
        ELECT,
        Step::Send(0),
        SERVE_FIRST_REQUEST,
        RESPOND_TO_FIRST_REQUEST,
        Step::Restore { changes_back: 1 },
    ];
    let mut world = World::new(&on_volcano());
    for step in script {
        assert_eq!(world.step(step), Ok(true), "{step:?}");
    }
    assert_eq!(world.settle(), Ok(()));
}

// The tests below put a fault into the controller, to show that the simulation can catch one of that kind.

#[test]
fn a_controller_that_deletes_on_zero_replicas_is_caught() {
    fn deletes_on_zero_replicas(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
        let mut plan = podgroup_plan::plan(snapshot, policy);
        if snapshot.stored.is_some()
            && snapshot
                .workload
                .info()
                .is_some_and(|info| info.wants_no_pods)
        {
            plan.step = podgroup_plan::Step::Delete(DeleteReason::Unwanted);
        }
        plan
    }
    let mut setup = on_volcano();
    setup.options.planner = deletes_on_zero_replicas;
    assert!(scale_up_race(&setup).unwrap_err().contains("under the pod"));
    let report = first_report_with(&setup, "under the pod").unwrap();
    assert!(
        report.starts_with("seed ") && report.lines().count() < 20,
        "{report}"
    );
}

#[test]
fn a_controller_that_guesses_the_size_of_an_uncached_workload_is_caught() {
    fn guesses(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
        let mut snapshot = snapshot.clone();
        if let podgroup_plan::Lookup::NotCached = snapshot.workload {
            snapshot.workload = podgroup_plan::Lookup::NotWatched;
        }
        podgroup_plan::plan(&snapshot, policy)
    }
    let mut setup = on_volcano();
    setup.options.planner = guesses;
    assert!(first_report_with(&setup, "started in part").is_some());
}

#[test]
fn a_controller_that_waits_for_pods_that_have_succeeded_is_caught() {
    fn ignores_successes(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
        let mut members = snapshot.members.clone();
        members.retain(|class, _| class.phase != Phase::Succeeded);
        podgroup_plan::plan(
            &Snapshot {
                members: &members,
                ..snapshot.clone()
            },
            policy,
        )
    }
    let mut setup = Setup::new(&SCHEDULERS[1]);
    setup.options.planner = ignores_successes;
    assert!(first_report_with(&setup, "waits for ever").is_some());

    let mut setup = on_volcano();
    setup.options.planner = ignores_successes;
    assert!(first_report_with(&setup, "started in part").is_some());
}

#[test]
fn a_controller_that_writes_only_flat_groups_is_caught() {
    fn flattens(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
        let info = snapshot.format.info();
        let mut snapshot = snapshot.clone();
        snapshot.history.unsupported_fields = info.structure_fields;
        podgroup_plan::plan(&snapshot, policy)
    }
    for (scheduler, words) in [
        (0, "short of lead"),
        (0, "the replica"),
        (3, "short of lead"),
    ] {
        let mut setup = Setup::new(&SCHEDULERS[scheduler]);
        setup.options.planner = flattens;
        assert!(first_report_with(&setup, words).is_some(), "{words}");
    }
}

#[test]
fn a_controller_that_evicts_what_it_must_spare_is_caught() {
    fn evicts_everything(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
        let mut plan = podgroup_plan::plan(snapshot, policy);
        let is_partial = plan.eviction != Eviction::NotNeeded;
        let is_whole =
            policy.partial_gang_timeout.is_some() && plan.progress.state() == GangState::Running;
        if (is_partial || is_whole) && snapshot.history.last_eviction.is_none() {
            plan.eviction = Eviction::Planned {
                delay: Default::default(),
                owners: Default::default(),
            };
        }
        plan
    }
    let mut setup = on_volcano();
    setup.options.planner = evicts_everything;
    let mut missing = vec![
        "was whole",
        "had lost no pod",
        "had not refused",
        "create again",
        "fails for that",
        "paused gang",
        "opted out",
    ];
    for report in (0..20_000).filter_map(|seed| check_without_shrinking(&setup, seed).err()) {
        missing.retain(|words| !report.contains(words));
        if missing.is_empty() {
            break;
        }
    }
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn a_controller_that_takes_a_stopped_pod_for_a_finished_one_is_caught() {
    fn trusts_exit_codes(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
        let mut members = Members::new();
        for (pod, count) in snapshot.members {
            let finished = PodClass {
                is_replaced: false,
                ..PodClass::clone(pod)
            };
            *members.entry(finished.into()).or_default() += count;
        }
        podgroup_plan::plan(
            &Snapshot {
                members: &members,
                ..snapshot.clone()
            },
            policy,
        )
    }
    let mut setup = on_volcano();
    setup.options.planner = trusts_exit_codes;
    assert!(first_report_with(&setup, "(Serving) started in part").is_some());
}

fn is_named(snapshot: &Snapshot<'_>) -> bool {
    let mut members = snapshot.members.keys();
    members.any(|pod| matches!(pod.grouped_by, GroupedBy::GangName { .. }))
}

#[test]
fn a_controller_that_does_not_ask_the_job_in_a_named_gang_is_caught() {
    fn subtracts_all_successes(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
        let mut members = Members::new();
        for (pod, count) in snapshot.members {
            let mut pod = PodClass::clone(pod);
            for owner in pod.workload.iter_mut().filter(|_| is_named(snapshot)) {
                owner.api_version = "example.com/v1".into();
            }
            members.insert(pod.into(), *count);
        }
        let mut snapshot = snapshot.clone();
        snapshot.members = &members;
        podgroup_plan::plan(&snapshot, policy)
    }
    let mut setup = on_volcano();
    setup.options.planner = subtracts_all_successes;
    assert!(first_report_with(&setup, "(Waves) started in part").is_some());
}

#[test]
fn a_controller_that_shrinks_a_broken_named_gang_on_kai_is_caught() {
    fn expects_no_replacement(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
        let mut snapshot = snapshot.clone();
        if is_named(&snapshot) && snapshot.stored.is_some() {
            snapshot.workload = podgroup_plan::Lookup::Gone;
            snapshot.owners_of_members.clear();
        }
        podgroup_plan::plan(&snapshot, policy)
    }
    let mut setup = Setup::new(&SCHEDULERS[3]);
    setup.options.planner = expects_no_replacement;
    assert!(first_report_with(&setup, "keeps its other nodes").is_some());
}

#[test]
fn clocks_too_far_apart_for_the_lease_are_caught() {
    let mut setup = on_volcano();
    setup.clock_speeds = [30, 300];
    assert!(first_report_with(&setup, "two replicas lead").is_some());
}
