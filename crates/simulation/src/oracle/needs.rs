//! What the user of each of the model's workloads has asked for: which pods are of use only together.

use super::gang::{Gang, Oracle};
use crate::pipeline::{FIRST_STAGE, Pipeline, SECOND_STAGE, gpus_of};
use crate::revision::Revision;
use crate::service::roles_of;
use crate::serving::PLACES;
use crate::workload::{DEPLOYMENT_REPLICAS, JOB_COMPLETIONS, Slot};
use std::rc::Rc;

/// Where the manual leaves the controller a choice, `at_least` is below `at_most`.
pub struct Needs {
    /// Fewer running pods than this do no work.
    pub at_least: u64,
    /// The gang must not wait for more pods than this.
    pub at_most: u64,
    /// Each of these roles needs this many running pods.
    pub by_role: Vec<(&'static str, u64)>,
    /// The gang may ask its queue for this many GPUs, to be sure of those that it needs later.
    pub peak_gpus: u64,
}

impl Needs {
    fn between(at_least: u64, at_most: u64) -> Self {
        Self {
            at_least,
            at_most,
            by_role: Vec::new(),
            peak_gpus: at_most,
        }
    }

    fn exactly(pods: u64) -> Self {
        Self::between(pods, pods)
    }

    /// Returns the first role that has too few of these pods.
    pub fn short_role(&self, pods: &[Rc<Revision>]) -> Option<&'static str> {
        let count = |role| {
            pods.iter()
                .filter(|pod| pod.label("role") == Some(role))
                .count() as u64
        };
        let short = self
            .by_role
            .iter()
            .find(|&&(role, minimum)| count(role) < minimum);
        short.map(|(role, _)| *role)
    }

    pub fn are_met_by(&self, pods: &[Rc<Revision>]) -> bool {
        pods.len() as u64 >= self.at_most && self.short_role(pods).is_none()
    }
}

impl Oracle<'_> {
    /// Returns `None` for a group that no pod would join any more, of which the manual promises nothing.
    pub fn needs(&self, gang: &Gang) -> Option<Needs> {
        let pod = gang.sample.as_ref()?;
        let needs = match self.owner_of(pod) {
            Some(workload) => self.needs_of_workload(gang, pod, &workload),
            None if pod.slot == Slot::Runs => {
                let in_same_run = |other: &&Rc<Revision>| other.label("run") == pod.label("run");
                let done = gang.succeeded.iter().filter(in_same_run).count() as u64;
                Needs::exactly(pod.declared_size().saturating_sub(done))
            }
            None => Needs::exactly(pod.declared_size()),
        };
        // The pods of a named gang may disagree about its size.
        let sizes = gang.live.iter().map(|pod| pod.declared_size());
        let largest = sizes.clone().max().unwrap_or(0);
        if !gang.is_mixed_up && sizes.min() == Some(largest) {
            return Some(needs);
        }
        // The pods of other gangs may count towards the size, and may make the gang wait for as many pods as it has.
        let at_most = needs.at_most.max(gang.live.len() as u64).max(largest);
        Some(Needs {
            peak_gpus: needs.peak_gpus.max(at_most),
            ..Needs::between(1, at_most)
        })
    }

    fn needs_of_workload(&self, gang: &Gang, pod: &Revision, workload: &Revision) -> Needs {
        let size = workload.declared_size();
        let wanted = self.cluster.wanted_pods(pod.workload(), workload);
        let all_pods = gang.live.len() as u64;
        match pod.slot {
            Slot::Left | Slot::Right => Needs::exactly(pod.declared_size()),
            Slot::Old | Slot::New if self.is_rolling(pod) && size <= DEPLOYMENT_REPLICAS => {
                Needs::between(1, size.min(wanted))
            }
            Slot::Batch => of_job(size, workload, wanted),
            Slot::Waves => of_job(pod.declared_size(), workload, wanted),
            Slot::Suite => of_job(workload.replicas(), workload, wanted),
            Slot::Fleet | Slot::Pipeline if !self.has_all_rules => {
                let at_most = if pod.slot == Slot::Fleet { 1 } else { all_pods };
                Needs {
                    peak_gpus: at_most + 1,
                    ..Needs::between(1, at_most)
                }
            }
            // The rule does not say how many pods there are, so the gang may be in its first wave or in a later one.
            Slot::Fleet => {
                let own_successes = gang.succeeded.iter().filter(|pod| pod.slot == Slot::Fleet);
                let unfinished = size.saturating_sub(own_successes.count() as u64);
                Needs::between(unfinished, unfinished.max(size.min(all_pods)))
            }
            Slot::Pipeline => of_pipeline(gang, pod, &Pipeline(workload)),
            Slot::Serving => {
                let is_leader_first = workload.value["spec"]["leaderFirst"] == true;
                let at_once = if is_leader_first {
                    1
                } else {
                    PLACES.len() as u64
                };
                Needs {
                    // Only a policy can make the workers of a lost leader wait for the next one.
                    by_role: Vec::from_iter(
                        (self.cluster.scheduler.has_sub_group_policy).then_some(("lead", 1)),
                    ),
                    peak_gpus: PLACES.iter().map(|(role, _)| gpus_of(role)).sum(),
                    ..Needs::between(at_once, at_once.max(all_pods))
                }
            }
            Slot::Service if !self.cluster.scheduler.has_role_minimums => Needs::exactly(1),
            Slot::Service => self.needs_of_revision(gang, pod, workload),
            _ => Needs::exactly(size),
        }
    }

    /// A revision needs one replica of each role that has any, and of each role whose part is still to come.
    fn needs_of_revision(&self, gang: &Gang, pod: &Revision, service: &Revision) -> Needs {
        let mut parts = self.cluster.parts_of(service);
        parts.retain(|part| part.label("revision") == pod.label("revision"));
        let mut roles: Vec<_> = parts.iter().flat_map(|part| roles_of(part)).collect();
        if service.label("revision") == pod.label("revision") {
            let mut to_come = roles_of(service);
            to_come.retain(|stated| roles.iter().all(|role| role.name != stated.name));
            roles.extend(to_come);
        }
        roles.retain(|role| role.replicas > 0);
        let by_role: Vec<_> = roles.iter().map(|role| (role.name, role.hosts)).collect();
        if by_role.is_empty() {
            return Needs::between(0, gang.live.len() as u64);
        }
        let size = by_role.iter().map(|(_, minimum)| minimum).sum();
        Needs {
            by_role,
            ..Needs::exactly(size)
        }
    }

    /// Returns whether the other ReplicaSet of the pod's Deployment wants pods too.
    pub fn is_rolling(&self, pod: &Revision) -> bool {
        let sibling = pod.workload().sibling();
        let sibling = sibling.and_then(|sibling| self.cluster.get_workload(sibling));
        sibling.is_some_and(|sibling| sibling.replicas() > 0)
    }
}

/// A Job's last wave has only the completions that are left. A size above its parallelism can never be met.
fn of_job(size: u64, job: &Revision, wanted: u64) -> Needs {
    if size <= job.replicas().min(JOB_COMPLETIONS) {
        Needs::exactly(size.min(wanted))
    } else {
        Needs::between(wanted, size)
    }
}

fn of_pipeline(gang: &Gang, pod: &Revision, pipeline: &Pipeline<&Revision>) -> Needs {
    let stage: &[&'static str] = if pod.label("role") == Some("train") {
        &SECOND_STAGE
    } else {
        &FIRST_STAGE
    };
    let gpus = |stage: &[&str]| {
        stage
            .iter()
            .map(|role| pipeline.minimum(role) * gpus_of(role))
            .sum::<u64>()
    };
    let peak_gpus = gpus(stage).max(gpus(&SECOND_STAGE));
    let has_successes = stage.iter().any(|&role| {
        !pipeline.done(role).is_empty()
            || gang
                .succeeded
                .iter()
                .any(|pod| pod.label("role") == Some(role))
    });
    if has_successes {
        return Needs {
            peak_gpus,
            ..Needs::between(1, gang.live.len() as u64)
        };
    }
    let by_role: Vec<_> = stage
        .iter()
        .map(|&role| (role, pipeline.minimum(role)))
        .collect();
    let size = by_role.iter().map(|(_, minimum)| minimum).sum();
    Needs {
        by_role,
        peak_gpus,
        ..Needs::exactly(size)
    }
}
