//! What the end-to-end tests, the benchmark and the soak share. Any failure is a panic.
//!
//! `PODGROUP_TEST_KUBECONFIG` names the cluster; `KUBECONFIG` is never read. `PODGROUP_TEST_BINARY` replaces the
//! debug build. With `PODGROUP_TEST_IMAGE`, controllers that need no process handle are installed with Helm.
//! `PODGROUP_TEST_CHART` replaces the chart.

#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

pub mod admission;
pub mod amounts;
mod cluster;
mod install;
mod metrics;
pub mod nodes;
pub mod objects;
pub mod operators;
mod process;
mod proxy;
mod space;

pub use cluster::{Client, block_on, cluster, runtime};
pub use install::{Install, chart, helm, helm_with_chart, image_values, render};
pub use process::{Process, Ran, binary, fetch, free_address, memory_mib, run};
pub use proxy::{Action, Proxy};
pub use space::Space;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn parse_yaml(text: &[u8]) -> Vec<serde_json::Value> {
    podgroup_config::yaml::documents(text, 16)
        .unwrap()
        .into_iter()
        .map(|(_, document)| document)
        .collect()
}

pub fn read_yaml(path: &str) -> Vec<serde_json::Value> {
    parse_yaml(&std::fs::read(in_repository(path)).unwrap())
}

/// Waits for a result. The limit is only there to end a test that has failed.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let deadline = start + Duration::from_secs(120);
    loop {
        match check() {
            Some(result) => return result,
            None => assert!(Instant::now() < deadline, "it never happened that {what}"),
        }
        // A long wait asks less often, which leaves the CPU to the programs that it waits for.
        std::thread::sleep(
            (start.elapsed() / 4).clamp(Duration::from_millis(50), Duration::from_secs(1)),
        );
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
pub fn stays(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..15 {
        assert!(holds(), "it did not stay true that {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Calls `work` with each number below `count`, eight at a time.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        for first in 0..8 {
            let work = &work;
            scope.spawn(move || (first..count).step_by(8).for_each(work));
        }
    });
}
