//! Sorts pods by their relation to one group.

use crate::cluster::{Cluster, PODS, Revision};
use crate::workload::{DEPLOYMENT_REPLICAS, GANG, JOB_COMPLETIONS, Slot};
use std::rc::Rc;
use uuid::Uuid;

pub struct Oracle<'a> {
    pub cluster: &'a Cluster,
    pub has_fleet_rule: bool,
    /// `partialGangTimeout` is on.
    pub may_evict: bool,
}

/// The served pods that bear on one group.
#[derive(Default)]
pub struct Gang<'a> {
    /// The live pods that name the group, or are unmarked and belong in it.
    pub live: Vec<&'a Revision>,
    /// Those of the live pods that would still join the group if they were created now.
    pub belonging: Vec<&'a Revision>,
    pub succeeded: Vec<&'a Revision>,
    /// The number of members that have succeeded or failed.
    pub finished: u64,
    /// The number of live pods that belong in the group, but name another.
    pub in_other_groups: u64,
}

impl Oracle<'_> {
    /// Returns the name of the group that a pod would join if it were created now.
    pub fn desired_group(&self, pod: &Revision) -> String {
        // These are the released derivations of names, spelt out.
        let derived = |parts: &[&str]| {
            let text: String = parts
                .iter()
                .map(|part| format!("{}:{part}", part.len()))
                .collect();
            format!(
                "podgroup-{}",
                Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes())
            )
        };
        match (pod.annotation(GANG), pod.label("fleet")) {
            (Some(gang), _) => derived(&["gang", pod.namespace, gang]),
            (None, Some(fleet)) if self.has_fleet_rule => {
                derived(&["rule", "fleet", pod.namespace, fleet])
            }
            _ => format!("podgroup-{}", pod.owner_uid().unwrap_or(pod.uid())),
        }
    }

    pub fn gang<'p>(
        &self,
        objects: impl Iterator<Item = &'p Rc<Revision>>,
        namespace: &str,
        name: &str,
    ) -> Gang<'p> {
        let mut gang = Gang::default();
        let pods =
            objects.filter(|object| object.resource == PODS && object.namespace == namespace);
        for pod in pods.filter(|pod| pod.workload().slot != Slot::Unserved) {
            let mark = self.cluster.mark(pod);
            if !pod.is_live() {
                gang.finished += u64::from(pod.has_finished() && mark == Some(name));
                if pod.has_succeeded() && mark == Some(name) {
                    gang.succeeded.push(pod);
                }
                continue;
            }
            let belongs = self.desired_group(pod) == name;
            if mark.map_or(belongs, |mark| mark == name) {
                gang.live.push(pod);
                if belongs {
                    gang.belonging.push(pod);
                }
            } else if belongs {
                gang.in_other_groups += 1;
            }
        }
        gang
    }

    /// Returns whether a pod's gang takes its size from the pod's workload.
    pub fn is_sized_by_workload(&self, pod: &Revision) -> bool {
        match pod.workload().slot {
            Slot::Fleet => self.has_fleet_rule,
            Slot::Plain | Slot::Old | Slot::New | Slot::Stateful | Slot::Batch => {
                pod.owner_uid().is_some()
            }
            Slot::Left | Slot::Right | Slot::Runs | Slot::Bare | Slot::Unserved => false,
            // The model scheduler judges a Pipeline's group, by the pods that it lets start.
            Slot::Pipeline => false,
        }
    }

    /// Returns a named gang's size: its live pods' annotation, less the pods of the same run that have succeeded.
    pub fn size_of_named_gang(&self, gang: &Gang<'_>) -> u64 {
        let declared = gang
            .belonging
            .iter()
            .map(|pod| pod.declared_size())
            .max()
            .unwrap_or(1);
        declared.saturating_sub(self.successes_of_current_run(gang))
    }

    pub fn successes_of_current_run(&self, gang: &Gang<'_>) -> u64 {
        let first_live_run = gang
            .belonging
            .iter()
            .filter_map(|pod| pod.label("run"))
            .min();
        let successes = gang
            .succeeded
            .iter()
            .filter(|pod| first_live_run.is_some() && pod.label("run") >= first_live_run);
        successes.count() as u64
    }

    /// Returns the `minMember` that makes the scheduler wait for this many live pods.
    pub fn min_member_for(&self, needed: u64, gang: &Gang<'_>) -> u64 {
        if self.cluster.scheduler.counts_succeeded && needed > 1 {
            needed + gang.succeeded_count()
        } else {
            needed.max(1)
        }
    }

    /// Returns whether a pod of the running gang has succeeded, after which its size must follow the running pods.
    pub fn has_successes(&self, gang: &Gang<'_>, pod: &Revision) -> bool {
        match pod.workload().slot {
            Slot::Runs => self.successes_of_current_run(gang) > 0,
            // A copied pod may succeed in a ReplicaSet's group, but it says nothing about the ReplicaSet's own pods.
            slot => {
                slot.can_succeed() && self.is_sized_by_workload(pod) && gang.succeeded_count() > 0
            }
        }
    }
}

impl Gang<'_> {
    pub fn live_count(&self) -> u64 {
        self.live.len() as u64
    }

    pub fn succeeded_count(&self) -> u64 {
        self.succeeded.len() as u64
    }

    pub fn has_pending_pod(&self) -> bool {
        self.scheduled_count() < self.live_count()
    }

    /// Returns a Fleet's size less its Succeeded pods, though no less than its live ones.
    pub fn left_of_fleet(&self, size: u64) -> u64 {
        size.saturating_sub(self.succeeded_count())
            .max(size.min(self.live_count()))
    }

    /// Returns a Job's size once it has fewer completions left than it runs at once.
    pub fn left_of_job(&self, size: u64, job: &Revision) -> u64 {
        let remaining =
            JOB_COMPLETIONS.saturating_sub(job.succeeded_count().max(self.succeeded_count()));
        if remaining < job.replicas() {
            size.min(remaining)
        } else {
            size
        }
    }

    /// Returns a ReplicaSet's size while the other ReplicaSet of its Deployment wants pods.
    pub fn during_rollout(&self, size: u64, replicas: u64, sibling_replicas: u64) -> u64 {
        match DEPLOYMENT_REPLICAS.saturating_sub(sibling_replicas) {
            room @ 1.. if self.has_pending_pod() => size.min(replicas).min(room),
            _ => size.min(replicas),
        }
    }

    pub fn scheduled_count(&self) -> u64 {
        self.live.iter().filter(|pod| pod.is_scheduled()).count() as u64
    }
}
