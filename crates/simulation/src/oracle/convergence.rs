//! What must hold once the faults have stopped and the controller has had time to finish.

use super::gang::{Gang, Oracle};
use crate::cluster::{GROUPS, PODS, Revision};
use crate::workload::{DEPLOYMENT_REPLICAS, GANG, Slot, Workload};
use crate::{Checked, ensure};

struct ExpectedSize {
    /// How many live pods the gang needs.
    needed: u64,
    /// Finished pods have lowered that number.
    is_lowered: bool,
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
        if !pod.is_of_pipeline() {
            self.check_size(group, &gang, pod)?;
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

    fn check_size(&self, group: &Revision, gang: &Gang<'_>, pod: &Revision) -> Checked {
        let scheduler = self.cluster.scheduler;
        let name = group.name();
        let expected = self.expected_size(gang, pod);
        let exact = self.min_member_for(expected.needed, gang);
        let scheduled = gang.scheduled_count();
        // While all pods run, the group need not follow those that finish.
        let may_lag = expected.is_lowered && !gang.has_pending_pod();
        let allowed = if scheduler.evicts_small_gangs && scheduled > 0 {
            let largest = if self.has_successes(gang, pod) {
                exact.min(scheduled)
            } else {
                exact
            };
            // A copied pod may run in the group too, but the size counts only on the pods that the workload keeps.
            let staying_pods = expected.possible_pods.unwrap_or(scheduled).max(1);
            exact.min(scheduled).min(staying_pods)..=largest
        } else if gang.has_pending_pod() {
            exact..=exact
        } else if may_lag {
            expected.needed..=exact.max(scheduled + gang.finished)
        } else {
            expected.needed..=exact
        };
        let size = group.min_member();
        ensure!(
            allowed.contains(&size),
            "{name} of {:?} has size {size}, not {allowed:?}",
            pod.workload().slot
        );

        if scheduler.has_min_resources && !may_lag {
            let reserved = group.value["spec"]["minResources"]["cpu"]
                .as_str()
                .and_then(|cpu| cpu.parse::<u64>().ok());
            let possible_pods = expected
                .possible_pods
                .map_or(u64::MAX, |possible| possible.max(gang.live_count()));
            let wanted = Some(expected.needed.min(possible_pods))
                .filter(|pods| *pods > 1 || !scheduler.spares_lone_pods);
            ensure!(
                reserved == wanted,
                "{name} reserves for {reserved:?} pods, not {wanted:?}"
            );
        }
        Ok(())
    }

    fn expected_size(&self, gang: &Gang<'_>, pod: &Revision) -> ExpectedSize {
        let less_other_groups = |size: u64| size.saturating_sub(gang.in_other_groups).max(1);
        if pod.annotation(GANG).is_some() {
            let size = self.size_of_named_gang(gang);
            return ExpectedSize {
                needed: less_other_groups(size),
                is_lowered: size < pod.declared_size(),
                possible_pods: Some(gang.live_count()),
            };
        }
        let Some(workload) = self
            .cluster
            .get_workload(pod.workload())
            .filter(|_| self.is_sized_by_workload(pod))
        else {
            return ExpectedSize {
                needed: 1,
                is_lowered: false,
                possible_pods: None,
            };
        };
        let slot = pod.workload().slot;
        let replicas = workload.replicas();
        let mut declared = workload.declared_size();
        let sibling = pod
            .workload()
            .sibling()
            .and_then(|sibling| self.cluster.get_workload(sibling));
        if let Some(sibling) = sibling
            && sibling.replicas() > 0
            && declared <= DEPLOYMENT_REPLICAS
        {
            declared = gang.during_rollout(declared, replicas, sibling.replicas());
        }
        let still_to_finish = match slot {
            Slot::Batch => gang.left_of_job(declared, &workload),
            Slot::Fleet => gang.left_of_fleet(declared),
            _ => declared,
        };
        ExpectedSize {
            needed: less_other_groups(still_to_finish),
            is_lowered: still_to_finish < declared,
            // The Fleet's rule gives no roles, so the controller cannot know how many pods it may have.
            possible_pods: (slot != Slot::Fleet)
                .then(|| replicas.saturating_sub(gang.in_other_groups)),
        }
    }
}
