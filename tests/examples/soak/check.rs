//! Checks that every live pod has a group of the right size, and that no group has leaked.

use podgroup_e2e::Space;
use podgroup_e2e::objects::*;
use podgroup_plan::keys;
use serde_json::Value;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

const TIME_FOR_CONTROLLER: Duration = Duration::from_secs(60);
/// Kubernetes may have a deletion to finish first, but that too has to end.
const TIME_FOR_KUBERNETES: Duration = Duration::from_secs(180);

#[derive(Default)]
struct Findings {
    faults: Vec<String>,
    /// These would be faults, but for a deletion that Kubernetes has not finished.
    awaiting_deletion: Vec<String>,
    sizes_checked: usize,
}

/// Waits until nothing is wrong, and returns the number of groups whose size was checked.
pub fn await_settled(spaces: &[Space]) -> usize {
    let started = Instant::now();
    let mut last_without_faults = started;
    loop {
        let mut findings = Findings::default();
        for space in spaces {
            Objects::read(space).check(&mut findings);
        }
        if findings.faults.is_empty() && findings.awaiting_deletion.is_empty() {
            return findings.sizes_checked;
        }
        if findings.faults.is_empty() {
            last_without_faults = Instant::now();
        }
        let is_in_time = last_without_faults.elapsed() < TIME_FOR_CONTROLLER
            && started.elapsed() < TIME_FOR_KUBERNETES;
        assert!(
            is_in_time,
            "it has not settled:\n{}\nAwaiting a deletion:\n{}",
            findings.faults.join("\n"),
            findings.awaiting_deletion.join("\n")
        );
        std::thread::sleep(Duration::from_secs(1));
    }
}

struct Objects<'a> {
    space: &'a Space,
    pods: Vec<Value>,
    groups: Vec<Value>,
    workloads: Vec<Value>,
}

impl<'a> Objects<'a> {
    fn read(space: &'a Space) -> Self {
        let workloads = [REPLICA_SET, STATEFUL_SET, JOB]
            .into_iter()
            .flat_map(|kind| space.list(kind));
        Self {
            space,
            pods: space.list(POD),
            groups: space.list(space.groups()),
            workloads: workloads.collect(),
        }
    }

    fn check(&self, findings: &mut Findings) {
        for pod in self.pods.iter().filter(|pod| is_live(pod)) {
            if self
                .groups
                .iter()
                .any(|group| self.space.mark(pod) == Some(name(group)))
            {
                continue;
            }
            let is_being_collected =
                !owner_uid(pod).is_null() && self.owner_of(pod).is_none_or(is_terminating);
            let list = if is_being_collected {
                &mut findings.awaiting_deletion
            } else {
                &mut findings.faults
            };
            list.push(format!("a stranded pod: {pod}"));
        }
        for group in &self.groups {
            let members: Vec<_> = self
                .pods
                .iter()
                .filter(|pod| self.space.mark(pod) == Some(name(group)))
                .collect();
            if !members.iter().any(|pod| is_live(pod)) {
                let has_terminating_pod = members.iter().any(|pod| is_terminating(pod));
                let list = if has_terminating_pod {
                    &mut findings.awaiting_deletion
                } else {
                    &mut findings.faults
                };
                list.push(format!("a leaked group: {group}"));
            } else if let Some(sizes) = self.right_sizes(group, &members) {
                findings.sizes_checked += 1;
                if !group["spec"]["minMember"]
                    .as_u64()
                    .is_some_and(|size| sizes.contains(&size))
                {
                    findings
                        .faults
                        .push(format!("a group whose size should be {sizes:?}: {group}"));
                }
            }
        }
    }

    /// Returns `None` where the size depends on more than the declared one: on finished pods, a rollout, or pods in
    /// another group. The simulation checks those.
    fn right_sizes(&self, group: &Value, members: &[&Value]) -> Option<RangeInclusive<u64>> {
        if members.iter().any(|pod| group_of(pod) == name(group)) {
            return Some(1..=1);
        }
        let owner = self
            .workloads
            .iter()
            .find(|workload| group_of(workload) == name(group))?;
        let owned: Vec<_> = self
            .pods
            .iter()
            .filter(|pod| *owner_uid(pod) == owner["metadata"]["uid"])
            .collect();
        let is_rolling = |other: &Value| {
            other != owner
                && !owner_uid(owner).is_null()
                && owner_uid(other) == owner_uid(owner)
                && other["spec"]["replicas"] != 0
        };
        let has_finished_pods = !members.iter().all(|pod| is_live(pod))
            || owner["status"]["succeeded"].as_u64() > Some(0);
        if owned != members || has_finished_pods || self.workloads.iter().any(is_rolling) {
            return None;
        }
        let declared: u64 = owner["metadata"]["annotations"][keys::MIN_MEMBER]
            .as_str()?
            .parse()
            .ok()?;
        let running = members
            .iter()
            .filter(|pod| pod["status"]["phase"] == "Running")
            .count() as u64;
        // KAI evicts a running gang that is below its size, so there the size may be as low as the running pods.
        let protects_running_pods = self.space.format.info().name == "kai" && running > 0;
        let smallest = if protects_running_pods {
            declared.min(running)
        } else {
            declared
        };
        Some(smallest..=declared)
    }

    fn owner_of(&self, pod: &Value) -> Option<&Value> {
        self.workloads
            .iter()
            .find(|workload| workload["metadata"]["uid"] == *owner_uid(pod))
    }
}

fn owner_uid(object: &Value) -> &Value {
    &object["metadata"]["ownerReferences"][0]["uid"]
}

fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}
