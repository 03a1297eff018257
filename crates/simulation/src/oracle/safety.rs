//! What must hold for every request, even while watches lag and requests fail.

use super::gang::{Gang, Oracle};
use crate::cluster::{Cluster, GROUPS, PODS, Revision};
use crate::controllers::is_owned_by;
use crate::placement::KAI_SUBGROUP;
use crate::replica::Shown;
use crate::workload::{DEPLOYMENT_REPLICAS, GANG, Slot, Workload};
use crate::{Checked, ensure};
use podgroup_engine::{Action, Request};

impl Oracle<'_> {
    /// Judges a request by what its sender's watches had shown it.
    pub fn check_sent(&self, Request { key, action }: &Request, shown: &Shown) -> Checked {
        let name = key.name.to_string();
        let (body, size_before) = match action {
            Action::DeleteGroup { uid, .. } => {
                return self.check_delete(&key.namespace, &name, &uid.to_string(), shown);
            }
            Action::EvictPod { uid, .. } => {
                return self.check_eviction(&name, &uid.to_string(), shown);
            }
            Action::CreateGroup { body, .. } => (body, 0),
            Action::UpdateGroup { body, before, .. } => {
                (body, before["spec"]["minMember"].as_u64().unwrap_or(0))
            }
            _ => return Ok(()),
        };
        let Some(size) = body["spec"]["minMember"].as_u64() else {
            return Ok(());
        };
        let gang = self.gang(shown.values(), &key.namespace, &name);
        let smallest = self.smallest_allowed_size(&gang, shown).max(1);
        ensure!(
            size >= smallest,
            "it made {name} {size}, smaller than its gang of {smallest}"
        );
        let scheduled = gang.scheduled_count();
        if self.cluster.scheduler.evicts_small_gangs && scheduled > 0 {
            ensure!(
                size <= scheduled.max(size_before),
                "it raised {name} to {size} over {scheduled} running pods"
            );
        }
        Ok(())
    }

    fn check_delete(&self, namespace: &str, name: &str, uid: &str, shown: &Shown) -> Checked {
        let pods = || {
            shown
                .values()
                .filter(|object| object.resource == PODS && !object.has_finished())
        };
        let Some(member) =
            pods().find(|pod| pod.namespace == namespace && self.cluster.mark(pod) == Some(name))
        else {
            return Ok(());
        };
        // The promise has two exceptions: the group of an earlier Fleet, and a name that belongs to another namespace.
        let group = self
            .cluster
            .log
            .iter()
            .rfind(|object| object.resource == GROUPS && object.uid() == uid);
        let is_of_deleted_fleet = group.is_some_and(|group| {
            group.value["metadata"]["ownerReferences"][0]["kind"] == "Fleet"
                && !self
                    .cluster
                    .everything()
                    .any(|owner| is_owned_by(group, owner))
        });
        let belongs_to_other_namespace = self.cluster.scheduler.has_cluster_wide_names
            && pods().any(|pod| pod.namespace != namespace && self.desired_group(pod) == name);
        ensure!(
            is_of_deleted_fleet || belongs_to_other_namespace,
            "it deleted {name} under the pod {}",
            member.name()
        );
        Ok(())
    }

    fn smallest_allowed_size(&self, gang: &Gang<'_>, shown: &Shown) -> u64 {
        let Some(pod) = gang.belonging.first() else {
            return 1;
        };
        let size = if pod.annotation(GANG).is_some() {
            self.size_of_named_gang(gang)
                .saturating_sub(gang.in_other_groups)
        } else if self.is_sized_by_workload(pod) {
            let versions = self.possible_versions(pod.workload(), shown);
            // A Fleet is found by its name. Any other workload must be the one that owns the pod.
            let versions = versions
                .filter(|version| pod.workload().slot == Slot::Fleet || is_owned_by(pod, version));
            versions
                .map(|version| self.smallest_size_under(version, pod.workload(), gang, shown))
                .min()
                .unwrap_or(1)
        } else {
            1
        };
        match gang.scheduled_count() {
            scheduled @ 1.. if self.cluster.scheduler.evicts_small_gangs => size.min(scheduled),
            _ if gang.has_pending_pod() => self.min_member_for(size, gang),
            _ => size,
        }
    }

    /// Returns the smallest size that is right if the sender planned from this version of the workload.
    fn smallest_size_under(
        &self,
        version: &Revision,
        workload: Workload,
        gang: &Gang<'_>,
        shown: &Shown,
    ) -> u64 {
        if version.is_deleted {
            return 1;
        }
        let mut size = version.declared_size();
        match (workload.slot, workload.sibling()) {
            (_, Some(sibling)) if size <= DEPLOYMENT_REPLICAS => {
                let siblings = self
                    .possible_versions(sibling, shown)
                    .filter(|sibling| sibling.replicas() > 0);
                let capped = siblings.map(|sibling| {
                    gang.during_rollout(size, version.replicas(), sibling.replicas())
                });
                size = capped.min().unwrap_or(size);
            }
            (Slot::Batch, _) => size = gang.left_of_job(size, version),
            (Slot::Fleet, _) => size = gang.left_of_fleet(size),
            _ => {}
        }
        if self.cluster.scheduler.evicts_small_gangs
            && gang.scheduled_count() > 0
            && version.replicas() > 0
        {
            size = size.min(version.replicas());
        }
        size.saturating_sub(gang.in_other_groups)
    }

    /// Returns the versions of a workload that the sender may hold.
    /// That is the one that its watch showed, or any later one, which it may have read directly.
    pub(super) fn possible_versions(
        &self,
        workload: Workload,
        shown: &Shown,
    ) -> impl Iterator<Item = &Revision> {
        let resource = workload.slot.kind().map(|kind| kind.resource);
        let is_it = move |object: &Revision| {
            Some(object.resource) == resource
                && object.namespace == workload.namespace
                && object.name() == workload.slot.name()
        };
        let oldest = shown
            .values()
            .filter(|object| is_it(object))
            .map(|object| object.version)
            .min()
            .unwrap_or(0);
        self.cluster
            .log
            .iter()
            .map(|object| &**object)
            .filter(move |object| object.version >= oldest && is_it(object))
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
            cluster.mark(old).is_none()
                || (cluster.mark(old) == cluster.mark(new) && !changes_subgroup_of_scheduled_pod),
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
        .any(|pod| cluster.mark(pod) == Some(old.name()));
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
