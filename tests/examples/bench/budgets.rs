//! The limits that the first controller must keep. A budget applies if its case was run, and fails if its figure is missing.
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
    ("restart: CPU, s", OfPeer(1.0 / 20.0)),
    ("restart: requests", OfPeer(1.0 / 30.0)),
    ("restart: CPU for status updates, s", OfPeer(1.0 / 5.0)),
    ("restart: peak memory, MiB", OfPeer(1.0 / 30.0)),
    // This is the chart's memory request.
    ("worst: peak memory, MiB", Absolute(80.0)),
    ("worst: peak memory, MiB", OfPeer(1.0 / 80.0)),
    ("worst: waiting pod grouped, s", OfFloor(1.25)),
    ("started volcano plain: by patch, s", OfFloor(1.3)),
    ("started volcano plain: with the webhook, s", OfFloor(1.1)),
    ("started volcano in segments: by patch, s", OfFloor(1.3)),
    ("started volcano in segments: with the webhook, s", OfFloor(1.1)),
    ("started kai plain: by patch, s", OfFloor(1.3)),
    ("started kai plain: with the webhook, s", OfFloor(1.1)),
    ("started kai in segments: by patch, s", OfFloor(1.3)),
    ("started kai in segments: with the webhook, s", OfFloor(1.1)),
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
    ("leaves 1500: CPU, s", OfRow(12.0, "leaves 150: CPU, s")),
    ("leaves 1500: peak memory, MiB", Absolute(80.0)),
    ("failover 20000: wait after a stop, ms", Absolute(1000.0)),
    ("failover 20000: wait after a kill, ms", Absolute(18_000.0)),
    ("odd 5000: CPU for an event of a wide pod, ms", Absolute(100.0)),
    ("odd 5000: CPU for an event of a wide JobSet, ms", Absolute(100.0)),
    ("odd 5000: CPU for an event of a wide group, ms", Absolute(100.0)),
    ("odd 5000: CPU for an event in a gang of unlike pods, ms", Absolute(100.0)),
];

/// Prints each budget that is exceeded or has no figure, and returns whether all were kept.
pub fn check(report: &Report, controllers: &[&str]) -> bool {
    let ours = controllers.first().copied().unwrap_or_default();
    let peer = controllers.get(1);
    let applies = |(row, limit): &&(&str, Limit)| {
        report.has_case_of(row) && (peer.is_some() || !matches!(limit, OfPeer(_)))
    };
    let budgets: Vec<_> = BUDGETS.iter().filter(applies).collect();
    let mut kept = 0;
    for (row, limit) in &budgets {
        let allowed = || match *limit {
            Absolute(allowed) => Some(allowed),
            OfPeer(share) => Some(share * report.median(row, peer?)?),
            OfFloor(times) => Some(times * report.median(row, "floor")?),
            OfRow(times, smaller) => Some(times * report.median(smaller, ours)?),
        };
        match report.median(row, ours).zip(allowed()) {
            Some((measured, allowed)) if measured <= allowed => kept += 1,
            Some((measured, allowed)) => {
                println!("Over budget: {row} is {measured:.3}, and may be {allowed:.3}")
            }
            None => println!("Not measured: {row}"),
        }
    }
    println!("{kept} of {} budgets were kept.", budgets.len());
    kept == budgets.len()
}
