//! The workload controllers and the garbage collector.

use crate::cluster::{Cluster, GROUPS, PODS};
use crate::revision::Revision;
use crate::service::PARTS;
use crate::workload::{
    ENDED_BY, GANG, GRACE_SECONDS, JOB_BACKOFF_LIMIT, JOB_COMPLETIONS, Kind, MIN_MEMBER, OWNER,
    SHARED_GANG_SIZE, Slot, UNSERVED_SCHEDULER, Workload,
};
use podgroup_wire::Object;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::rc::Rc;

const REVISION: &str = "controller-revision-hash";

pub fn owner_references(api_version: &str, kind: &str, owner: &Revision) -> Value {
    json!([{"apiVersion": api_version, "kind": kind, "name": owner.name(), "uid": owner.uid(), "controller": true}])
}

pub fn terminate(object: &mut Value) {
    object["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    object["metadata"]["deletionGracePeriodSeconds"] = GRACE_SECONDS.into();
}

pub fn terminate_as(who: &'static str) -> impl FnOnce(&mut Value) {
    move |pod| {
        terminate(pod);
        pod["metadata"]["labels"][ENDED_BY] = who.into();
    }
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
        // The batch varies, so that a gang's pods appear sometimes singly and sometimes together.
        let batch = 1 + self.log.len() % 4;
        match workload.slot {
            Slot::Pipeline => return self.sync_pipeline(workload, batch),
            Slot::Serving => return self.sync_serving(workload, batch),
            Slot::Service => return self.sync_service(workload, batch),
            _ => {}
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
        if workload.slot.is_job() {
            owner = self.update_job_status(owner, &pods);
        }
        let wanted = self.wanted_pods(workload, &owner) as usize;
        pods.retain(|pod| pod.is_live());
        // Pending pods go first, as they do under Kubernetes' own controllers.
        pods.sort_by_key(|pod| pod.is_pending());
        let newest = owner.value["status"]["updateRevision"].as_str();
        let outdated = pods.iter().find(|pod| pod.label(REVISION) != newest);
        if let Some(surplus) = pods.last().filter(|_| pods.len() > wanted) {
            self.edit(surplus, terminate_as(OWNER));
        } else if pods.len() < wanted {
            for position in (pods.len()..wanted).take(batch) {
                self.add_owned_pod(workload, &kind, &owner, position);
            }
        } else if let Some(outdated) = outdated.filter(|_| pods.iter().all(|pod| pod.is_running()))
        {
            self.edit(outdated, terminate_as(OWNER));
        }
    }

    /// Returns how many live pods the workload's controller keeps.
    pub fn wanted_pods(&self, workload: Workload, owner: &Revision) -> u64 {
        let mut successes = self.pods_of(workload);
        successes.retain(|pod| pod.has_succeeded() && is_owned_by(pod, owner));
        match workload.slot {
            _ if owner.value["status"]["conditions"].is_array() => 0,
            slot if slot.is_job() => {
                let uncounted = successes
                    .iter()
                    .filter(|pod| pod.label("counted").is_none());
                let completions = owner.succeeded_count() + uncounted.count() as u64;
                owner
                    .replicas()
                    .min(JOB_COMPLETIONS.saturating_sub(completions))
            }
            // A pod that has succeeded is not replaced while it exists.
            Slot::Fleet => owner.replicas().saturating_sub(successes.len() as u64),
            _ => owner.replicas(),
        }
    }

    /// Adds each Succeeded pod to the Job's status once. The status keeps the count when the pod is removed.
    fn update_job_status(&mut self, job: Rc<Revision>, pods: &[Rc<Revision>]) -> Rc<Revision> {
        let mut succeeded = job.succeeded_count();
        for pod in pods
            .iter()
            .filter(|pod| pod.has_succeeded() && pod.label("counted").is_none())
        {
            self.edit(pod, |pod| {
                pod["metadata"]["labels"]["counted"] = "true".into()
            });
            succeeded += 1;
        }
        let failed = self.failures_of(&job);
        self.edit(&job, |job| {
            job["status"]["succeeded"] = succeeded.into();
            job["status"]["failed"] = failed.into();
            if succeeded >= JOB_COMPLETIONS || failed > JOB_BACKOFF_LIMIT {
                let end = if succeeded >= JOB_COMPLETIONS {
                    "Complete"
                } else {
                    "Failed"
                };
                job["status"]["conditions"] = json!([{"type": end, "status": "True"}]);
            }
        })
    }

    /// Counts the Job's pods that have failed, or that anyone but the Job has deleted while they were live.
    pub fn failures_of(&self, job: &Revision) -> u64 {
        let mut ended = BTreeSet::new();
        let pods = self
            .log
            .iter()
            .filter(|pod| pod.resource == PODS && is_owned_by(pod, job));
        let ends = pods.filter(|pod| (pod.is_deleted || !pod.is_live()) && ended.insert(pod.uid()));
        ends.filter(|pod| !pod.has_succeeded() && pod.label(ENDED_BY) != Some(OWNER))
            .count() as u64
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
            Slot::Waves => {
                pod["metadata"]["annotations"] =
                    json!({GANG: "waves", MIN_MEMBER: owner.value["spec"]["sizeOnPods"]});
            }
            Slot::Suite => pod["metadata"]["labels"]["suite"] = owner.name().into(),
            Slot::Stateful => {
                pod["metadata"]["labels"][REVISION] =
                    owner.value["status"]["updateRevision"].clone()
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
                let asks_caches = membership.marked_group.is_none()
                    && membership.may_be_born_in_subgroup(&metadata);
                let caches = self.webhook_caches.as_mut().filter(|_| asks_caches);
                let subgroup = caches
                    .and_then(|caches| caches.subgroup_for_new_pod(scheduler, &Object::from(&pod)));
                self.set_mark(&mut pod, &membership.group_name());
                if let Some(subgroup) = subgroup {
                    for key in membership.format.info().subgroup_keys {
                        pod["metadata"][key.metadata_field()][key.key()] = json!(subgroup);
                    }
                }
            }
        }
        self.create(PODS, namespace, pod)
    }

    pub fn collect_garbage(&mut self) {
        for object in [self.all(PODS), self.all(GROUPS), self.all(PARTS)].concat() {
            let has_lost_owner = object.owner_uid().is_some()
                && !self.everything().any(|owner| is_owned_by(&object, owner));
            if !has_lost_owner {
                continue;
            }
            if object.resource == PODS && !object.has_finished() {
                self.edit(&object, terminate_as(OWNER));
            } else {
                self.delete(&object);
            }
        }
    }
}
