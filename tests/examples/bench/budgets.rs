//! The limits that the first controller must keep. A budget applies only if its figures were measured.
//!
//! Times depend on the machine, so most budgets compare figures of one run.

use crate::report::Report;

#[derive(Clone, Copy)]
enum Limit {
    Absolute(f64),
    /// A multiple of the second controller's figure.
    OfPeer(f64),
    OfFloor(f64),
    /// A multiple of the figure in this other row, which is the same case at a tenth of the size.
    OfRow(f64, &'static str),
}

use Limit::{Absolute, OfFloor, OfPeer, OfRow};

/// Ten times the job may cost this many times as much. The rest is room for noise.
const LINEAR: f64 = 15.0;

#[rustfmt::skip]
const BUDGETS: &[(&str, Limit)] = &[
    ("lone: median wait, ms", OfPeer(1.2)),
    ("burst: all grouped, s", OfPeer(0.9)),
    ("burst: p99 wait, ms", OfPeer(1.0 / 10.0)),
    ("burst: CPU, s", OfPeer(0.4)),
    ("burst: requests", OfPeer(2.0 / 3.0)),
    ("restart: waiting pod grouped, s", OfPeer(1.0 / 3.0)),
    ("restart: CPU, s", OfPeer(1.0 / 10.0)),
    ("restart: requests", Absolute(100.0)),
    ("restart: CPU for status updates, s", OfPeer(1.0 / 3.0)),
    ("restart: peak memory, MiB", OfPeer(1.0 / 25.0)),
    // This is the chart's memory request.
    ("worst: peak memory, MiB", Absolute(80.0)),
    ("worst: waiting pod grouped, s", OfFloor(2.0)),
    ("audit: time, s", OfFloor(3.0)),
    ("audit: peak memory, MiB", Absolute(100.0)),
    ("list: time, s", OfFloor(3.0)),
    ("list: peak memory, MiB", Absolute(100.0)),
    ("webhook: pod patches", Absolute(0.0)),
    ("job 10000: CPU, s", OfRow(LINEAR, "job 1000: CPU, s")),
    ("idle 50000: CPU, s", OfRow(LINEAR, "idle 5000: CPU, s")),
    ("fat 1000: peak memory, MiB", OfRow(1.5, "fat 100: peak memory, MiB")),
    ("relist 100: memory after, MiB", OfRow(1.2, "relist 10: memory after, MiB")),
    ("flood 10000: worst wait of 20 lone pods, ms", Absolute(1000.0)),
    ("refused 1000: worst wait of 20 lone pods, ms", Absolute(1000.0)),
    ("overload 1000: writes a second under 429", Absolute(40.0)),
    ("rules 2000: CPU, s", OfRow(LINEAR, "rules 200: CPU, s")),
    ("roles 10000: CPU, s", OfRow(LINEAR, "roles 1000: CPU, s")),
    ("failover 20000: wait after a stop, ms", Absolute(1000.0)),
    ("failover 20000: wait after a kill, ms", Absolute(18_000.0)),
    ("odd 5000: CPU for an event of a wide pod, ms", Absolute(100.0)),
    // The smaller JobSet is evaluated, and the larger one is refused at once.
    ("odd 500: CPU for an event of a wide JobSet, ms", Absolute(100.0)),
    ("odd 5000: CPU for an event of a wide JobSet, ms", Absolute(100.0)),
    ("odd 5000: CPU for an event of a wide group, ms", Absolute(100.0)),
    ("odd 5000: CPU for an event in a gang of unlike pods, ms", Absolute(100.0)),
];

/// Prints each budget that is exceeded, and returns whether all were kept.
pub fn check(report: &Report, controllers: &[&str]) -> bool {
    let judged: Vec<_> = BUDGETS
        .iter()
        .filter_map(|(row, limit)| {
            let ours = controllers.first()?;
            let allowed = match *limit {
                Absolute(allowed) => allowed,
                OfPeer(share) => share * report.median(row, controllers.get(1)?)?,
                OfFloor(times) => times * report.median(row, "floor")?,
                OfRow(times, smaller) => times * report.median(smaller, ours)?,
            };
            Some((row, report.median(row, ours)?, allowed))
        })
        .collect();
    let exceeded: Vec<_> = judged
        .iter()
        .filter(|(_, measured, allowed)| measured > allowed)
        .collect();
    for (row, measured, allowed) in &exceeded {
        println!("Over budget: {row} is {measured:.3}, and may be {allowed:.3}");
    }
    println!(
        "{} of {} budgets were kept.",
        judged.len() - exceeded.len(),
        judged.len()
    );
    exceeded.is_empty()
}
