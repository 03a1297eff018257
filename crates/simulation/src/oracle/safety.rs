//! What must hold for every request, even while watches lag and requests fail.

use super::gang::Oracle;
use crate::cluster::{Cluster, GROUPS, PODS};
use crate::controllers::is_owned_by;
use crate::model::Group;
use crate::model::KAI_SUBGROUP;
use crate::replica::Shown;
use crate::revision::Revision;
use crate::workload::{Slot, Workload};
use crate::{Checked, ensure};
use podgroup_engine::{Action, Request};
use std::collections::BTreeSet;
use std::rc::Rc;

impl Oracle<'_> {
    /// Judges a request by what its sender's watches had shown it.
    pub fn check_sent(&self, Request { key, action }: &Request, shown: &Shown) -> Checked {
        match action {
            Action::DeleteGroup { uid, .. } => self.check_delete(
                &key.namespace,
                &key.name.to_string(),
                &uid.to_string(),
                shown,
            ),
            Action::EvictPod { .. } => {
                ensure!(self.may_evict, "it evicted a pod while the setting was off");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Checks that the write which has just taken effect neither hides running pods nor gets them evicted.
    /// Returns the group if it did, and its sender could not have known of those pods.
    pub fn check_running_pods_after_write(
        &self,
        known_when_sent: &BTreeSet<String>,
    ) -> Result<Option<Rc<Revision>>, String> {
        let Some((new, earlier)) = self.cluster.log.split_last() else {
            return Ok(None);
        };
        if new.resource != GROUPS || new.is_deleted || !self.cluster.scheduler.evicts_small_gangs {
            return Ok(None);
        }
        let after = self.cluster.view(new);
        let old = earlier.iter().rfind(|old| old.uid() == new.uid());
        let before = old.map(|old| self.cluster.view(old));
        let hides_pods = before
            .as_ref()
            .is_some_and(|before| after.running().len() < before.running().len());
        // A write that shows hidden pods again may also show that their gang has lost one.
        let was_broken = |before: Group| {
            before.is_stale()
                || before.is_broken()
                || before.running().len() < after.running().len()
        };
        let gets_pods_evicted = after.is_stale() && !before.is_some_and(was_broken);
        if !hides_pods && !gets_pods_evicted {
            return Ok(None);
        }
        ensure!(
            *known_when_sent
                != self.running_members(self.cluster.everything(), new.namespace, new.name()),
            "its write made the scheduler ignore or evict the running pods of {}",
            new.name()
        );
        Ok(Some(new.clone()))
    }

    /// Returns the UIDs of the running pods among these objects that name the group.
    pub fn running_members<'o>(
        &self,
        objects: impl Iterator<Item = &'o Rc<Revision>>,
        namespace: &str,
        group: &str,
    ) -> BTreeSet<String> {
        let running = objects.filter(|pod| {
            pod.resource == PODS
                && pod.namespace == namespace
                && pod.mark() == Some(group)
                && pod.is_running()
        });
        running.map(|pod| pod.uid().to_owned()).collect()
    }

    fn check_delete(&self, namespace: &str, name: &str, uid: &str, shown: &Shown) -> Checked {
        let pods = || {
            shown
                .values()
                .filter(|object| object.resource == PODS && !object.has_finished())
        };
        let Some(member) =
            pods().find(|pod| pod.namespace == namespace && pod.mark() == Some(name))
        else {
            return Ok(());
        };
        // The promise has two exceptions: the group of an earlier workload of the same name, and a name that belongs to another namespace.
        let group = self
            .cluster
            .log
            .iter()
            .rfind(|object| object.resource == GROUPS && object.uid() == uid);
        let is_of_deleted_workload = group.is_some_and(|group| {
            matches!(
                group.value["metadata"]["ownerReferences"][0]["kind"].as_str(),
                Some("Fleet" | "Suite" | "ModelService")
            ) && !self
                .cluster
                .everything()
                .any(|owner| is_owned_by(group, owner))
        });
        let belongs_to_other_namespace = self.cluster.scheduler.has_cluster_wide_names
            && pods().any(|pod| pod.namespace != namespace && self.desired_group(pod) == name);
        ensure!(
            is_of_deleted_workload || belongs_to_other_namespace,
            "it deleted {name} under the pod {}",
            member.name()
        );
        Ok(())
    }
}

/// Judges the write that has just taken effect.
pub fn check_written(Request { action, .. }: &Request, cluster: &Cluster) -> Checked {
    let Some((new, earlier)) = cluster.log.split_last() else {
        return Ok(());
    };
    let Some(old) = earlier.iter().rfind(|object| object.uid() == new.uid()) else {
        return Ok(());
    };
    if let Action::EvictPod { uid, .. } = action {
        ensure!(
            uid.to_string() == new.uid(),
            "it evicted a pod that had been replaced"
        );
        return Ok(());
    }
    if let Action::MarkPod { uid, .. } = action {
        ensure!(
            uid.to_string() == new.uid(),
            "it marked a pod that had been replaced"
        );
        let changes_subgroup_of_scheduled_pod =
            old.is_scheduled() && old.label(KAI_SUBGROUP) != new.label(KAI_SUBGROUP);
        ensure!(
            old.mark().is_none()
                || (old.mark() == new.mark() && !changes_subgroup_of_scheduled_pod),
            "it moved a pod that was marked already, or relabelled one that was scheduled"
        );
        return Ok(());
    }
    ensure!(!old.is_paused(), "it wrote to a paused group");
    let unserved_pods = cluster.pods_of(Workload {
        namespace: old.namespace,
        slot: Slot::Unserved,
    });
    let is_of_other_scheduler = unserved_pods
        .iter()
        .any(|pod| pod.mark() == Some(old.name()));
    ensure!(
        !is_of_other_scheduler,
        "it wrote to the group of another scheduler's pod"
    );
    for field in [
        "/status",
        "/spec/queue",
        "/metadata/ownerReferences",
        "/metadata/annotations/volcano.sh~1job-allocated-hypernode",
    ] {
        ensure!(
            old.value.pointer(field) == new.value.pointer(field),
            "it changed {field}, which is not ours"
        );
    }
    Ok(())
}
