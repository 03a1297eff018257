//! A workload with roles and stages, and its operator.
//!
//! A Pipeline first runs one `lead` and some replicas of `work`, of which it needs one. Then it runs its `train` pods.

use crate::cluster::Cluster;
use crate::controllers::{is_owned_by, owner_references};
use crate::revision::Revision;
use crate::workload::Workload;
use serde_json::{Value, json};
use std::ops::Deref;
use std::rc::Rc;

pub const PIPELINE_RULE: &str = r#"{name: pipeline, apiVersion: example.com/v1, kind: Pipeline,
    pods: {roleLabel: role, replicaLabel: replica, areRecreated: "!object.spec.failsOnEviction"}, roles: "[
      {'name': 'lead', 'count': 1, 'finished': size(object.status.lead), 'requests': {'cpu': 2}},
      {'name': 'work', 'count': object.spec.replicas * object.spec.hosts, 'finished': size(object.status.work),
        'min': object.spec.hosts, 'replicaSize': object.spec.hosts, 'requests': {'cpu': 1}},
      {'name': 'train', 'count': object.spec.trainers, 'finished': size(object.status.train),
        'starts': 'afterOthersFinish', 'requests': {'cpu': 1}}]"}"#;

pub const FIRST_STAGE: [&str; 2] = ["lead", "work"];
pub const SECOND_STAGE: [&str; 1] = ["train"];

/// A `lead` is larger than other pods, so that there can be room for them and not for it.
pub fn gpus_of(role: &str) -> u64 {
    if role == "lead" { 2 } else { 1 }
}

/// One version of a Pipeline.
pub struct Pipeline<R = Rc<Revision>>(pub R);

impl<R: Deref<Target = Revision>> Pipeline<R> {
    fn number(&self, field: &str) -> u64 {
        self.0.value["spec"][field].as_u64().unwrap_or(0)
    }

    /// Returns the number of pods in one replica of `work`.
    pub fn hosts(&self) -> u64 {
        self.number("hosts")
    }

    pub fn count(&self, role: &str) -> u64 {
        match role {
            "lead" => 1,
            "work" => self.0.replicas() * self.hosts(),
            _ => self.number("trainers"),
        }
    }

    pub fn minimum(&self, role: &str) -> u64 {
        if role == "work" {
            self.hosts()
        } else {
            self.count(role)
        }
    }

    /// Returns the indexes of the role's pods that have succeeded. They stay in the status when the pods are removed.
    pub fn done(&self, role: &str) -> &[Value] {
        self.0.value["status"][role]
            .as_array()
            .map_or(&[], Vec::as_slice)
    }

    fn has_finished_first_stage(&self) -> bool {
        let is_finished = |role: &&str| self.done(role).len() as u64 == self.count(role);
        FIRST_STAGE.iter().all(is_finished)
    }
}

impl Cluster {
    /// Creates a Pipeline, whose shape `shape` picks. An existing one can only get more replicas, in its first stage.
    pub fn scale_pipeline(&mut self, workload: Workload, replicas: u64, shape: u64) {
        let replicas = replicas.max(1);
        if let Some(existing) = self.get_workload(workload) {
            let has_successes = self
                .log
                .iter()
                .any(|pod| pod.has_succeeded() && is_owned_by(pod, &existing));
            if replicas > existing.replicas() && !has_successes {
                self.edit(&existing, |object| {
                    object["spec"]["replicas"] = replicas.into()
                });
            }
            return;
        }
        let pipeline = json!({
            "metadata": {"name": workload.slot.name()},
            "spec": {"replicas": replicas, "failsOnEviction": shape == 3 && replicas == 1, "hosts": 1 + shape % 2, "trainers": 2 + shape / 3},
            "status": {"lead": [], "work": [], "train": []},
        });
        self.create("pipelines", workload.namespace, pipeline);
    }

    /// Does one round of the operator: it records the successes, and creates up to `batch` of the missing pods.
    pub fn sync_pipeline(&mut self, workload: Workload, batch: usize) {
        let Some(mut pipeline) = self.get_workload(workload).map(Pipeline) else {
            return;
        };
        let mut pods = self.pods_of(workload);
        pods.retain(|pod| is_owned_by(pod, &pipeline.0));
        for pod in pods.iter().filter(|pod| pod.has_succeeded()) {
            let role = pod.label("role").unwrap_or_default();
            let index = json!(pod.label("index"));
            if !pipeline.done(role).contains(&index) {
                let done = [pipeline.done(role), &[index]].concat();
                pipeline.0 = self.edit(&pipeline.0, |object| object["status"][role] = done.into());
            }
        }

        let roles: &[&str] = if pipeline.has_finished_first_stage() {
            &SECOND_STAGE
        } else {
            &FIRST_STAGE
        };
        let places = roles
            .iter()
            .flat_map(|role| (0..pipeline.count(role)).map(move |index| (*role, index)));
        let missing = places.filter(|(role, index)| {
            let index = index.to_string();
            let is_there = |pod: &Rc<Revision>| {
                !pod.has_finished()
                    && pod.label("role") == Some(role)
                    && pod.label("index") == Some(&index)
            };
            !pipeline.done(role).contains(&json!(index)) && !pods.iter().any(is_there)
        });
        for (role, index) in missing.take(batch).collect::<Vec<_>>() {
            self.add_pipeline_pod(workload, &pipeline, role, index);
        }
    }

    fn add_pipeline_pod(
        &mut self,
        workload: Workload,
        pipeline: &Pipeline,
        role: &str,
        index: u64,
    ) {
        let mut pod = self.new_pod_in_role(workload, &pipeline.0, role, index);
        if role == "work" {
            let labels = &mut pod["metadata"]["labels"];
            labels["replica"] = (index / pipeline.hosts()).to_string().into();
            labels["hosts"] = pipeline.hosts().to_string().into();
        }
        self.create_pod(workload.namespace, pod);
    }

    pub fn new_pod_in_role(
        &self,
        workload: Workload,
        owner: &Revision,
        role: &str,
        index: u64,
    ) -> Value {
        let mut pod = self.new_pod(workload);
        if let Some(kind) = workload.slot.kind() {
            pod["metadata"]["ownerReferences"] =
                owner_references(kind.api_version, kind.kind, owner);
        }
        pod["metadata"]["labels"]["role"] = role.into();
        pod["metadata"]["labels"]["index"] = index.to_string().into();
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] =
            gpus_of(role).to_string().into();
        pod
    }
}
