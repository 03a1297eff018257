//! Histories: drawing one from a seed, shrinking one that fails, and trying every order of a few steps.

use crate::{Act, Checked, Setup, Slot, World};
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// The request fails with this status, and has no effect.
    Before(u16),
    /// It takes effect, and the answer is lost.
    After,
}

/// `source` and `request` pick among those that exist.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Others(Act),
    Deliver {
        replica: usize,
        source: usize,
    },
    BreakWatch {
        replica: usize,
        source: usize,
    },
    /// The replica plans, and sends its requests.
    Send(usize),
    Serve {
        replica: usize,
        request: usize,
        fault: Fault,
    },
    Answer {
        replica: usize,
        request: usize,
    },
    /// A spell without lag or faults.
    RunFreely(usize),
    Elect {
        replica: usize,
        fault: Fault,
        is_slow: bool,
    },
    Restart {
        replica: usize,
        gracefully: bool,
    },
    ToggleRule,
    Wait {
        millis: u64,
    },
}

fn draw_act(rng: &mut Rng, slots: &[Slot]) -> Act {
    let (slot, n) = (slots[rng.usize(..slots.len())], rng.usize(..12));
    match rng.u8(..40) {
        0..8 => Act::Scale {
            slot,
            replicas: rng.u64(..4),
            gang: rng.u64(1..5),
        },
        8..10 => Act::DeleteWorkload {
            slot,
            orphan: rng.bool(),
        },
        10..26 => Act::Sync(slot),
        26..28 => Act::PlacePod(n),
        28 => Act::FinishPod(n),
        29 => Act::TerminatePod(n),
        30..33 => Act::RemovePod(n),
        33 => Act::CollectGarbage,
        34..36 => Act::DeleteGroup(n),
        36 => Act::ResizeGroup(n),
        37..39 => Act::WriteGroupStatus(n),
        _ => Act::TogglePause(n),
    }
}

/// Each history has only a few workloads, so that their events collide.
fn draw(seed: u64) -> Vec<Step> {
    let rng = &mut Rng::with_seed(seed);
    let first = rng.usize(..Slot::ALL.len());
    let slots: Vec<_> = Slot::ALL
        .into_iter()
        .cycle()
        .skip(first)
        .take(rng.usize(1..4))
        .collect();
    let mut steps = vec![
        Step::Elect {
            replica: 0,
            fault: Fault::None,
            is_slow: false,
        },
        Step::RunFreely(0),
    ];
    let mut busy = 0;
    for _ in 0..rng.usize(40..400) {
        let replica = if rng.u8(..8) == 0 { 1 - busy } else { busy };
        // Pods and groups are the first two sources, and have most of the events.
        let (source, request) = (
            if rng.bool() {
                rng.usize(..2)
            } else {
                rng.usize(2..8)
            },
            rng.usize(..4),
        );
        let fault = match rng.u8(..12) {
            0 => Fault::Before([0, 403, 429, 500][rng.usize(..4)]),
            1 => Fault::After,
            _ => Fault::None,
        };
        steps.push(match rng.u8(..200) {
            0..44 => Step::Others(draw_act(rng, &slots)),
            44..104 => Step::Deliver { replica, source },
            104..126 => Step::Send(replica),
            126..148 => Step::Serve {
                replica,
                request,
                fault,
            },
            148..168 => Step::Answer { replica, request },
            168..173 => Step::RunFreely(replica),
            173..176 => Step::BreakWatch { replica, source },
            176..188 => Step::Elect {
                replica: rng.usize(..2),
                fault,
                is_slow: rng.u8(..6) == 0,
            },
            188 => {
                busy = rng.usize(..2);
                Step::Restart {
                    replica,
                    gracefully: rng.bool(),
                }
            }
            189 if slots.contains(&Slot::Fleet) => Step::ToggleRule,
            _ => Step::Wait {
                millis: [30, 300, 1000, 2000, 4000, 70_000][rng.usize(..6)],
            },
        });
    }
    steps
}

fn run(setup: &Setup, steps: &[Step]) -> Checked {
    let mut world = World::new(setup);
    steps
        .iter()
        .try_for_each(|step| world.step(*step).map(drop))?;
    world.settle()
}

/// Runs the history of one seed. An error has the seed, the broken promise and a shrunk history.
pub fn check(setup: &Setup, seed: u64) -> Checked {
    let mut steps = draw(seed);
    let Err(mut broken) = run(setup, &steps) else {
        return Ok(());
    };
    for length in [64, 16, 4, 2, 1, 1] {
        let mut start = 0;
        while start < steps.len() {
            let shorter = [&steps[..start], &steps[(start + length).min(steps.len())..]].concat();
            match run(setup, &shorter) {
                Err(still) => (steps, broken) = (shorter, still),
                Ok(()) => start += length,
            }
        }
    }
    let lines: Vec<_> = steps.iter().map(|step| format!("  {step:?}")).collect();
    Err(format!("seed {seed}: {broken}\n{}", lines.join("\n")))
}

/// Tries every way to put the steps of `free`, as often as they find work, between those of `script`.
/// Returns how many orders there were.
pub fn explore(
    world: World,
    script: &[Step],
    free: &[Step],
    path: &mut Vec<Step>,
) -> Result<u64, String> {
    let mut orders = 0;
    let scripted = script.split_first().map(|(step, rest)| (*step, rest));
    for (step, rest) in scripted
        .into_iter()
        .chain(free.iter().map(|step| (*step, script)))
    {
        let mut next = world.clone();
        path.push(step);
        if next
            .step(step)
            .map_err(|broken| format!("{broken}, after {path:#?}"))?
        {
            orders += explore(next, rest, free, path)?;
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
