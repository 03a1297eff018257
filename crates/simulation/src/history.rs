//! Draws a history from a seed, shrinks one that fails, and tries every order of a few steps.

use crate::{Act, Checked, Fault, NAMESPACES, Setup, Slot, Step, Workload, World};
use fastrand::Rng;
use http::StatusCode;

/// Runs the history of one seed. An error has the seed, the broken promise, and a shrunk history that breaks it.
pub fn check(setup: &Setup, seed: u64) -> Checked {
    let mut steps = draw_history(&mut Rng::with_seed(seed));
    let Err(mut broken) = run(setup, &steps) else {
        return Ok(());
    };
    // Shrinking tries to leave out runs of steps, from long runs down to single steps.
    for length in [64, 16, 4, 2, 1, 1] {
        let mut start = 0;
        while start < steps.len() {
            let end = (start + length).min(steps.len());
            let shorter = [&steps[..start], &steps[end..]].concat();
            match run(setup, &shorter) {
                Err(still_broken) if words(&still_broken) == words(&broken) => {
                    steps = shorter;
                    broken = still_broken;
                }
                _ => start = end,
            }
        }
    }
    let lines: Vec<_> = steps.iter().map(|step| format!("  {step:?}")).collect();
    Err(format!(
        "seed {seed} on {}: {broken}\n{}",
        setup.scheduler.name,
        lines.join("\n")
    ))
}

/// A shorter history has to break the same promise, though its numbers and names may differ.
fn words(report: &str) -> Vec<&str> {
    let is_plain = |word: &&str| !word.contains(|character: char| character.is_ascii_digit());
    report.split(' ').filter(is_plain).collect()
}

/// Runs the history of one seed. An error has only the broken promise.
pub fn check_without_shrinking(setup: &Setup, seed: u64) -> Checked {
    run(setup, &draw_history(&mut Rng::with_seed(seed)))
}

fn run(setup: &Setup, steps: &[Step]) -> Checked {
    let mut world = World::new(setup);
    for step in steps {
        world.step(*step)?;
    }
    world.settle()
}

/// Tries every way to put the `free` steps between those of `script`, each as often as it finds something to do.
/// Returns how many orders there were. `path` holds the steps so far, for the report of a failure.
pub fn explore(
    world: World,
    script: &[Step],
    free: &[Step],
    path: &mut Vec<Step>,
) -> Result<u64, String> {
    let mut orders = 0;
    let next_scripted = script.split_first().map(|(step, rest)| (*step, rest));
    for (step, rest_of_script) in next_scripted
        .into_iter()
        .chain(free.iter().map(|step| (*step, script)))
    {
        let mut next = world.clone();
        path.push(step);
        let did_something = next
            .step(step)
            .map_err(|broken| format!("{broken}, after {path:#?}"))?;
        if did_something {
            orders += explore(next, rest_of_script, free, path)?;
        }
        path.pop();
    }
    if orders == 0 {
        world
            .settle()
            .map_err(|broken| format!("{broken}, after {path:#?}"))?;
    }
    Ok(orders.max(1))
}

const CATCH_UP: [Step; 2] = [
    Step::Elect {
        replica: 0,
        fault: Fault::None,
        is_slow: false,
    },
    Step::RunFreely(0),
];

fn draw_history(rng: &mut Rng) -> Vec<Step> {
    let workloads = draw_workloads(rng);
    let has_switchable_rule = workloads
        .iter()
        .any(|workload| matches!(workload.slot, Slot::Fleet | Slot::Pipeline));
    let mut steps = Vec::from(CATCH_UP);
    if rng.bool() {
        steps.push(Step::ToggleWebhook);
    }
    if rng.u8(..4) > 0 {
        steps.push(Step::ToggleEviction);
    }
    if rng.bool() {
        steps.extend(draw_calm_steps(rng, &workloads));
    }
    // One replica gets most of the steps. Otherwise neither would get far.
    let mut busy_replica = 0;
    for _ in 0..rng.usize(..300) {
        let replica = if rng.u8(..8) == 0 {
            1 - busy_replica
        } else {
            busy_replica
        };
        // The first two watches are those of pods and groups, which have most of the events.
        let watch = if rng.bool() {
            rng.usize(..2)
        } else {
            rng.usize(2..14)
        };
        let request = rng.usize(..4);
        steps.push(match rng.u8(..200) {
            0..44 => draw_step_of_others(rng, &workloads),
            44..104 => Step::Deliver { replica, watch },
            104..126 => Step::Send(replica),
            126..148 => Step::Serve {
                replica,
                request,
                fault: draw_fault(rng),
            },
            148..168 => Step::Respond { replica, request },
            168..173 => Step::RunFreely(replica),
            173..176 => Step::BreakWatch { replica, watch },
            176..188 => Step::Elect {
                replica: rng.usize(..2),
                fault: draw_fault(rng),
                is_slow: rng.u8(..6) == 0,
            },
            188 => {
                busy_replica = rng.usize(..2);
                Step::Restart {
                    replica,
                    gracefully: rng.bool(),
                }
            }
            189 if has_switchable_rule => Step::ToggleRules,
            190 => Step::ToggleWebhook,
            191 if rng.u8(..4) == 0 => Step::ToggleEviction,
            192 if rng.u8(..4) == 0 => Step::Restore {
                changes_back: rng.usize(1..20),
            },
            _ => Step::Wait {
                millis: pick(rng, &[30, 300, 1000, 2000, 4000, 70_000]),
            },
        });
    }
    steps
}

/// Draws steps in which the controller mostly keeps up, so that gangs get to run, grow, roll and break.
fn draw_calm_steps(rng: &mut Rng, workloads: &[Workload]) -> Vec<Step> {
    let mut steps = Vec::new();
    for &workload in workloads {
        let replicas = rng.u64(1..4);
        steps.push(Step::Others(Act::Scale {
            workload,
            replicas,
            gang: rng.u64(1..=replicas + 1),
        }));
    }
    for _ in 0..rng.usize(4..24) {
        // An owner that does not sync is in its back-off.
        for &workload in workloads.iter().filter(|_| rng.u8(..5) > 0) {
            steps.push(Step::Others(Act::Sync(workload)));
        }
        steps.extend(CATCH_UP);
        steps.push(Step::Wait {
            millis: pick(rng, &[300, 3000, 3000, 3000, 70_000]),
        });
        steps.extend(CATCH_UP);
        if rng.bool() {
            steps.push(draw_step_of_others(rng, workloads));
            steps.extend(CATCH_UP.into_iter().filter(|_| rng.u8(..8) > 0));
        }
    }
    steps
}

/// A history has only a few workloads, so that their events collide.
/// They are neighbours in [`Slot::ALL`], so that the slots that belong together often appear together.
fn draw_workloads(rng: &mut Rng) -> Vec<Workload> {
    // A second stage and a rollout need many steps, so these two often have a history to themselves.
    if rng.u8(..4) == 0 {
        return vec![Workload {
            namespace: NAMESPACES[0],
            slot: pick(rng, &[Slot::Pipeline, Slot::Pipeline, Slot::Service]),
        }];
    }
    let slots = Slot::ALL
        .into_iter()
        .cycle()
        .skip(rng.usize(..Slot::ALL.len()))
        .take(rng.usize(1..4));
    let namespaces = if rng.u8(..3) == 0 {
        &NAMESPACES[..]
    } else {
        &NAMESPACES[..1]
    };
    slots
        .flat_map(|slot| {
            namespaces
                .iter()
                .map(move |namespace| Workload { namespace, slot })
        })
        .collect()
}

fn draw_step_of_others(rng: &mut Rng, workloads: &[Workload]) -> Step {
    let workload = pick(rng, workloads);
    match rng.u8(..48) {
        0..6 => Step::RunScheduler {
            choice: rng.usize(..64),
        },
        6 => Step::Preempt(rng.usize(..12)),
        7 => Step::ToggleScheduler,
        8..11 => Step::Others(Act::FinishStage(workload)),
        11..13 => Step::Others(Act::SetGpus(rng.u64(2..10))),
        13 => Step::Others(Act::SetQueueLimit(rng.u64(2..10))),
        14..16 => Step::Others(Act::Restart(workload)),
        _ => Step::Others(draw_act(rng, workload)),
    }
}

fn draw_act(rng: &mut Rng, workload: Workload) -> Act {
    let n = rng.usize(..12);
    match rng.u8(..48) {
        0..8 => Act::Scale {
            workload,
            replicas: rng.u64(..4),
            gang: rng.u64(1..5),
        },
        8..10 => Act::DeleteWorkload {
            workload,
            orphan: rng.bool(),
        },
        10..22 => Act::Sync(workload),
        22 => Act::ChangeTemplate(workload),
        23..25 => Act::TerminatePod(n),
        25..29 => Act::LoseNode(n),
        29..33 => Act::SucceedPod(n),
        33..36 => Act::FailPod(n),
        36..39 => Act::RemovePod(n),
        39 => Act::CopyPod(n),
        40 => Act::CollectGarbage,
        41..43 => Act::DeleteGroup(n),
        43 => Act::ResizeGroup(n),
        44..46 => Act::WriteGroupStatus(n),
        46 => Act::KeepPartial(workload),
        _ => Act::TogglePause(n),
    }
}

fn draw_fault(rng: &mut Rng) -> Fault {
    const STATUSES: [StatusCode; 3] = [
        StatusCode::FORBIDDEN,
        StatusCode::TOO_MANY_REQUESTS,
        StatusCode::INTERNAL_SERVER_ERROR,
    ];
    match rng.u8(..48) {
        0..3 => Fault::Rejected(pick(rng, &STATUSES)),
        3 => Fault::RequestLost,
        4..8 => Fault::ResponseLost,
        _ => Fault::None,
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
