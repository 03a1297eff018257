//! The workload controllers and the garbage collector.

use crate::cluster::{Cluster, GROUPS, PODS, Revision};
use crate::workload::{
    GANG, JOB_COMPLETIONS, Kind, MIN_MEMBER, SHARED_GANG_SIZE, Slot, UNSERVED_SCHEDULER, Workload,
};
use podgroup_wire::Object;
use serde_json::{Value, json};
use std::rc::Rc;

pub fn owner_references(api_version: &str, kind: &str, owner: &Revision) -> Value {
    json!([{"apiVersion": api_version, "kind": kind, "name": owner.name(), "uid": owner.uid(), "controller": true}])
}

pub fn terminate(object: &mut Value) {
    object["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
}

/// A Fleet's pods are owned by its two shards. A shard's UID is the Fleet's own, with another first digit.
pub fn is_owned_by(object: &Revision, owner: &Revision) -> bool {
    object
        .owner_uid()
        .is_some_and(|uid| uid.get(1..) == owner.uid().get(1..))
}

impl Cluster {
    /// Does one round of a workload's controller: it adopts orphans, and then creates or deletes one pod.
    pub fn sync(&mut self, workload: Workload) {
        if workload.slot == Slot::Pipeline {
            // The batch varies, so that a gang's pods appear sometimes singly and sometimes together.
            return self.sync_pipeline(workload, 1 + self.log.len() % 4);
        }
        let (Some(kind), Some(mut owner)) = (workload.slot.kind(), self.get_workload(workload))
        else {
            return;
        };
        let mut pods = self.pods_of(workload);
        for pod in pods
            .iter_mut()
            .filter(|pod| pod.is_live() && pod.owner_uid().is_none())
        {
            *pod = self.edit(pod, |pod| {
                pod["metadata"]["ownerReferences"] =
                    owner_references(kind.api_version, kind.kind, &owner)
            });
        }
        pods.retain(|pod| is_owned_by(pod, &owner));
        let wanted = match workload.slot {
            Slot::Batch => {
                owner = self.count_completions(owner, &pods);
                owner
                    .replicas()
                    .min(JOB_COMPLETIONS.saturating_sub(owner.succeeded_count()))
            }
            // A pod that has succeeded is not replaced while it exists.
            _ => owner
                .replicas()
                .saturating_sub(pods.iter().filter(|pod| pod.has_succeeded()).count() as u64),
        };
        pods.retain(|pod| pod.is_live());
        if let Some(surplus) = pods.get(wanted as usize) {
            self.edit(surplus, terminate);
        } else if pods.len() < wanted as usize {
            self.add_owned_pod(workload, &kind, &owner, pods.len());
        }
    }

    /// Adds each Succeeded pod to the Job's status once. The status keeps the count when the pod is removed.
    fn count_completions(&mut self, mut job: Rc<Revision>, pods: &[Rc<Revision>]) -> Rc<Revision> {
        for pod in pods
            .iter()
            .filter(|pod| pod.has_succeeded() && pod.label("counted").is_none())
        {
            self.edit(pod, |pod| {
                pod["metadata"]["labels"]["counted"] = "true".into()
            });
            let succeeded = job.succeeded_count() + 1;
            job = self.edit(&job, |job| {
                job["status"]["succeeded"] = succeeded.into();
                if succeeded >= JOB_COMPLETIONS {
                    job["status"]["conditions"] = json!([{"type": "Complete", "status": "True"}]);
                }
            });
        }
        job
    }

    fn add_owned_pod(
        &mut self,
        workload: Workload,
        kind: &Kind,
        owner: &Revision,
        position: usize,
    ) {
        let mut pod = self.new_pod(workload);
        let mut references = owner_references(kind.api_version, kind.kind, owner);
        match workload.slot {
            Slot::Fleet => {
                references[0]["kind"] = "Shard".into();
                references[0]["uid"] = format!("{}{}", 1 + position % 2, &owner.uid()[1..]).into();
                pod["metadata"]["labels"]["fleet"] = owner.name().into();
            }
            Slot::Left | Slot::Right => {
                pod["metadata"]["annotations"] =
                    json!({GANG: "shared", MIN_MEMBER: SHARED_GANG_SIZE.to_string()});
            }
            _ => {}
        }
        pod["metadata"]["ownerReferences"] = references;
        self.create_pod(workload.namespace, pod);
    }

    /// Returns a pod with the first free name, so that names are used again.
    pub fn new_pod(&self, workload: Workload) -> Value {
        let mut names = (0..).map(|number| format!("{}-{number}", workload.slot.name()));
        let name = names.find(|name| self.get(PODS, workload.namespace, name).is_none());
        let scheduler = if workload.slot == Slot::Unserved {
            UNSERVED_SCHEDULER
        } else {
            self.scheduler.name
        };
        json!({
            "metadata": {"name": name, "namespace": workload.namespace, "labels": {"slot": workload.slot.name()}},
            "spec": {"schedulerName": scheduler, "containers": [{"resources": {"requests": {"cpu": "1"}}}]},
        })
    }

    /// Creates a pod. If the webhook is on, the product's own code marks the pod first.
    pub fn create_pod(&mut self, namespace: &str, mut pod: Value) -> Option<Rc<Revision>> {
        if let Some(settings) = &self.webhook {
            let metadata = Object::from(&pod).metadata().ok()?;
            let scheduler = pod["spec"]["schedulerName"].as_str()?;
            if let Ok(membership) = podgroup_watchers::membership(settings, &metadata, scheduler)
                && membership.gang.is_known_at_admission
            {
                self.set_mark(&mut pod, &membership.group_name());
            }
        }
        self.create(PODS, namespace, pod)
    }

    pub fn collect_garbage(&mut self) {
        for object in [self.all(PODS), self.all(GROUPS)].concat() {
            let has_lost_owner = object.owner_uid().is_some()
                && !self.everything().any(|owner| is_owned_by(&object, owner));
            if !has_lost_owner {
                continue;
            }
            if object.resource == PODS && !object.has_finished() {
                self.edit(&object, terminate);
            } else {
                self.delete(&object);
            }
        }
    }
}
