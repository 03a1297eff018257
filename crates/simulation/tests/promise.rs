#![cfg(test)]

use podgroup_formats::Volcano;
use podgroup_plan::{DeleteReason, Plan, Policy, Snapshot};
use podgroup_simulation::{Act, Fault, Setup, Slot, Step, World, check, explore};

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// `hack/simulate` sets the variables. A seed always has the same format.
#[test]
fn the_promise_holds_in_random_histories() {
    let (first, count) = (number("FIRST_SEED", 0), number("HISTORIES", 4000));
    let setups: Vec<_> = podgroup_formats::ALL.into_iter().map(Setup::new).collect();
    let threads = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| {
        for seeds in (0..threads).map(|thread| (first..first + count).skip(thread).step_by(threads))
        {
            scope.spawn(|| {
                for seed in seeds {
                    check(&setups[seed as usize % setups.len()], seed)
                        .unwrap_or_else(|report| panic!("{report}"));
                }
            });
        }
    });
}

/// A ReplicaSet is made at 0 and scaled to 1, and gets its pod; every watch and request may come in between.
fn founding_race(setup: &Setup) -> Result<u64, String> {
    let mut world = World::new(setup);
    world.step(Step::Elect {
        replica: 0,
        fault: Fault::None,
        is_slow: false,
    })?;
    world.step(Step::RunFreely(0))?;
    let scale = |replicas| {
        Step::Others(Act::Scale {
            slot: Slot::Plain,
            replicas,
            gang: 1,
        })
    };
    let mut free: Vec<_> = (0..3)
        .map(|source| Step::Deliver { replica: 0, source })
        .collect();
    free.extend([
        Step::Send(0),
        Step::Serve {
            replica: 0,
            request: 0,
            fault: Fault::None,
        },
        Step::Answer {
            replica: 0,
            request: 0,
        },
    ]);
    explore(
        world,
        &[scale(0), scale(1), Step::Others(Act::Sync(Slot::Plain))],
        &free,
        &mut Vec::new(),
    )
}

#[test]
fn the_founding_race_ends_well_in_every_order() {
    let orders = founding_race(&Setup::new(&Volcano)).unwrap_or_else(|report| panic!("{report}"));
    println!("{orders} orders");
    assert!(orders > 1000, "only {orders} orders were tried");
}

fn deletes_on_zero_replicas(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
    let plan = podgroup_plan::plan(snapshot, policy);
    match snapshot.stored.is_some()
        && snapshot
            .workload
            .info()
            .is_some_and(|info| info.wants_no_pods)
    {
        true => Plan {
            step: podgroup_plan::Step::Delete(DeleteReason::Unwanted),
            ..plan
        },
        false => plan,
    }
}

#[test]
fn a_controller_that_deletes_on_zero_replicas_is_caught() {
    let mut setup = Setup::new(&Volcano);
    setup.options.planner = deletes_on_zero_replicas;
    assert!(founding_race(&setup).unwrap_err().contains("under the pod"));
    let mut reports = (0..500).filter_map(|seed| check(&setup, seed).err());
    let report = reports
        .find(|report| report.contains("under the pod"))
        .unwrap();
    assert!(
        report.starts_with("seed ") && report.lines().count() < 20,
        "{report}"
    );
}

#[test]
fn clocks_too_far_apart_for_the_lease_are_caught() {
    let mut setup = Setup::new(&Volcano);
    setup.clock_speeds = [30, 300];
    assert!(
        (0..500)
            .any(|seed| check(&setup, seed)
                .is_err_and(|report| report.contains("two replicas lead")))
    );
}
