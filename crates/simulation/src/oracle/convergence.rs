//! What must hold once the faults have stopped and the controller has had time to finish.

use super::gang::{Gang, Oracle};
use crate::cluster::{GROUPS, PODS};
use crate::revision::Revision;
use crate::workload::{Slot, Workload};
use crate::{Checked, ensure};
use std::rc::Rc;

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
        let Some(name) = pod.mark() else {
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

    fn check_group(&self, group: &Rc<Revision>) -> Checked {
        let name = group.name();
        let gang = self.gang(group.namespace, name);
        if gang.live.is_empty() {
            let unserved_pods = self.cluster.pods_of(Workload {
                namespace: group.namespace,
                slot: Slot::Unserved,
            });
            ensure!(
                unserved_pods.iter().any(|pod| pod.mark() == Some(name)),
                "{name} is left without a purpose"
            );
            return Ok(());
        }
        self.check_released_numbers(group, &gang)?;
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

    /// Other tools read these two fields, so the plainest gangs keep the very numbers that they have always had.
    fn check_released_numbers(&self, group: &Rc<Revision>, gang: &Gang) -> Checked {
        let is_plain = |pod: &&Rc<Revision>| matches!(pod.slot, Slot::Plain | Slot::Stateful);
        let Some(workload) = gang
            .sample
            .as_ref()
            .filter(is_plain)
            .and_then(|pod| self.owner_of(pod))
        else {
            return Ok(());
        };
        let size = workload.declared_size();
        if gang.is_mixed_up || size > workload.replicas() {
            return Ok(());
        }
        ensure!(
            group.min_member() == size,
            "a plain gang of {size} has the size {}",
            group.min_member()
        );
        let reserved = self.cluster.view(group).reservation();
        ensure!(
            reserved == size || !self.cluster.scheduler.admits_by_reservation,
            "a plain gang of {size} reserves for {reserved} pods"
        );
        Ok(())
    }
}
