//! What must hold once the faults have stopped and the controller has had time to finish.

use super::gang::{Gang, Oracle};
use crate::cluster::{GROUPS, PODS, Revision};
use crate::workload::{DEPLOYMENT_REPLICAS, GANG, JOB_COMPLETIONS, Slot, Workload};
use crate::{Checked, ensure};

/// The sizes that a group should have.
struct ExpectedSize {
    /// This is the size while a pod is pending.
    exact: u64,
    /// While all pods run, the size need not follow those that finish. It may then be anything up to this.
    before_any_finished: u64,
    /// The most pods that can exist at once, if the workload says.
    possible_pods: Option<u64>,
}

impl Oracle<'_> {
    pub fn check_converged(&self) -> Checked {
        for pod in self.cluster.all(PODS) {
            if pod.is_live() && pod.workload().slot != Slot::Unserved {
                self.check_has_group(&pod)?;
            }
        }
        for group in self.cluster.all(GROUPS) {
            self.check_group(&group)?;
        }
        Ok(())
    }

    fn check_has_group(&self, pod: &Revision) -> Checked {
        let Some(name) = self.cluster.mark(pod) else {
            return Err(format!("the pod {} is stranded without a mark", pod.name()));
        };
        // Where names are cluster-wide, a pod that does not belong in its group gives way to another namespace.
        let gives_way = self.cluster.scheduler.has_cluster_wide_names
            && self.desired_group(pod) != name
            && self
                .cluster
                .all(GROUPS)
                .iter()
                .any(|group| group.name() == name);
        ensure!(
            gives_way || self.cluster.get(GROUPS, pod.namespace, name).is_some(),
            "the pod {} is stranded",
            pod.name()
        );
        Ok(())
    }

    fn check_group(&self, group: &Revision) -> Checked {
        let name = group.name();
        let gang = self.gang(self.cluster.everything(), group.namespace, name);
        if gang.live.is_empty() {
            let unserved_pods = self.cluster.pods_of(Workload {
                namespace: group.namespace,
                slot: Slot::Unserved,
            });
            ensure!(
                unserved_pods
                    .iter()
                    .any(|pod| self.cluster.mark(pod) == Some(name)),
                "{name} is left without a purpose"
            );
            return Ok(());
        }
        let could_be_evicted =
            self.cluster.scheduler.evicts_small_gangs && gang.scheduled_count() > 0;
        ensure!(
            !could_be_evicted || group.min_member() <= gang.live_count(),
            "{name} is left to be evicted"
        );

        // A group whose pods all belong elsewhere keeps whatever it had.
        let Some(pod) = gang.belonging.first() else {
            return Ok(());
        };
        let expected = self.expected_size(&gang, pod);
        let size = group.min_member();
        let has_pending_pod = gang.scheduled_count() < gang.live_count();
        let smallest = if could_be_evicted {
            expected.exact.min(gang.scheduled_count())
        } else {
            expected.exact
        };
        let largest = if has_pending_pod {
            expected.exact
        } else {
            expected.before_any_finished
        };
        ensure!(
            (smallest..=largest).contains(&size),
            "{name} of {:?} has size {size}, not {smallest} to {largest}",
            pod.workload().slot
        );

        if self.cluster.scheduler.has_min_resources {
            let reserved = group.value["spec"]["minResources"]["cpu"]
                .as_str()
                .and_then(|cpu| cpu.parse::<u64>().ok());
            let possible_pods = expected
                .possible_pods
                .map_or(size, |possible| possible.max(gang.live_count()));
            ensure!(
                reserved == Some(size.min(possible_pods)),
                "{name} reserves for {reserved:?} pods, with size {size}"
            );
        }
        let annotations = group.value["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten();
        let copied = annotations.filter(|(key, _)| key.starts_with("volcano.sh/note-"));
        ensure!(
            copied.count() <= 1,
            "{name} keeps a copied annotation whose source has gone"
        );
        Ok(())
    }

    fn expected_size(&self, gang: &Gang<'_>, pod: &Revision) -> ExpectedSize {
        let less_other_groups = |size: u64| size.saturating_sub(gang.in_other_groups).max(1);
        if pod.annotation(GANG).is_some() {
            return ExpectedSize {
                exact: less_other_groups(self.size_of_named_gang(gang)),
                before_any_finished: less_other_groups(pod.declared_size()),
                possible_pods: Some(gang.live_count()),
            };
        }
        let Some(workload) = self
            .cluster
            .get_workload(pod.workload())
            .filter(|_| self.is_sized_by_workload(pod))
        else {
            return ExpectedSize {
                exact: 1,
                before_any_finished: 1,
                possible_pods: None,
            };
        };
        let slot = pod.workload().slot;
        let replicas = workload.replicas();
        let mut declared = workload.declared_size();
        if matches!(slot, Slot::Old | Slot::New)
            && self.is_rolling_out(pod.namespace)
            && declared <= DEPLOYMENT_REPLICAS
        {
            declared = declared.min(replicas);
        }
        let remaining_completions = JOB_COMPLETIONS.saturating_sub(workload.succeeded_count());
        let still_to_finish = match slot {
            Slot::Batch if remaining_completions < replicas => declared.min(remaining_completions),
            Slot::Fleet => declared.saturating_sub(self.uncounted_successes(gang)),
            _ => declared,
        };
        ExpectedSize {
            exact: less_other_groups(still_to_finish),
            before_any_finished: less_other_groups(declared),
            // The Fleet's rule gives no roles, so the controller cannot know how many pods it may have.
            possible_pods: (slot != Slot::Fleet)
                .then(|| replicas.saturating_sub(gang.in_other_groups)),
        }
    }

    fn is_rolling_out(&self, namespace: &'static str) -> bool {
        [Slot::Old, Slot::New].into_iter().all(|slot| {
            let replica_set = self.cluster.get_workload(Workload { namespace, slot });
            replica_set.is_some_and(|replica_set| replica_set.replicas() > 0)
        })
    }
}
