//! What everyone but our controller does: users, other controllers and kubelets.

use crate::cluster::{Cluster, GROUPS, PODS};
use crate::controllers::{owner_references, terminate};
use crate::revision::Revision;
use crate::workload::{
    DEPLOYMENT_REPLICAS, GANG, JOB_BACKOFF_LIMIT, JOB_COMPLETIONS, KEEP_PARTIAL, MIN_MEMBER,
    NAMESPACES, PAUSED, Slot, Workload,
};
use serde_json::{Value, json};
use std::rc::Rc;

/// A number picks one of the objects that exist at the time. So any act can be left out when a history is shrunk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    /// Sets a workload's replicas and gang size, and creates it if need be. For [`Slot::Runs`] it starts a run.
    Scale {
        workload: Workload,
        replicas: u64,
        gang: u64,
    },
    DeleteWorkload {
        workload: Workload,
        orphan: bool,
    },
    /// The workload's controller does one round. For pods without an owner, a user adds one.
    Sync(Workload),
    /// A user changes a StatefulSet's pod template, which starts a rollout.
    ChangeTemplate(Workload),
    /// A running pod's node fails, and no other node is free.
    LoseNode(usize),
    SucceedPod(usize),
    FailPod(usize),
    TerminatePod(usize),
    RemovePod(usize),
    /// A user copies a pod, with its mark, into the other namespace.
    CopyPod(usize),
    /// The workload's running pods all succeed.
    FinishStage(Workload),
    /// A workload that never finishes has all its running pods deleted, and they exit with 0.
    Restart(Workload),
    SetGpus(u64),
    SetQueueLimit(u64),
    CollectGarbage,
    DeleteGroup(usize),
    ResizeGroup(usize),
    WriteGroupStatus(usize),
    TogglePause(usize),
    /// A user opts a workload out of eviction.
    KeepPartial(Workload),
}

impl Cluster {
    pub fn act(&mut self, act: Act) {
        match act {
            Act::Scale { workload, gang, .. } if workload.slot == Slot::Runs => {
                self.start_run(workload, gang)
            }
            Act::Scale {
                workload,
                replicas,
                gang,
            } if workload.slot == Slot::Pipeline => self.scale_pipeline(workload, replicas, gang),
            Act::Scale {
                workload,
                replicas,
                gang,
            } if workload.slot == Slot::Service => self.scale_service(workload, replicas, gang),
            Act::Scale { workload, gang, .. } if workload.slot == Slot::Serving => {
                self.create_serving(workload, gang == 1)
            }
            Act::Scale {
                workload,
                replicas,
                gang,
            } => self.scale(workload, replicas, gang),
            Act::DeleteWorkload { workload, orphan } => self.delete_workload(workload, orphan),
            Act::Sync(workload) if matches!(workload.slot, Slot::Bare | Slot::Unserved) => {
                self.add_bare_pod(workload)
            }
            Act::Sync(workload) => self.sync(workload),
            Act::ChangeTemplate(workload) => {
                let revision = self.version().to_string();
                if let Some(set) = self
                    .get_workload(workload)
                    .filter(|_| workload.slot == Slot::Stateful)
                {
                    self.edit(&set, |set| {
                        set["status"]["updateRevision"] = revision.into()
                    });
                }
            }
            Act::LoseNode(n) => {
                let mut running = self.all(PODS);
                running.retain(|pod| pod.is_running());
                if let Some(pod) = running.get(n % running.len().max(1)) {
                    self.lose_node_of(pod);
                }
            }
            Act::SucceedPod(n) => self.finish_one(n, "Succeeded"),
            Act::FailPod(n) => self.finish_one(n, "Failed"),
            Act::TerminatePod(n) => self.edit_one(PODS, n, terminate),
            Act::RemovePod(n) => self.delete_one(PODS, n),
            Act::CopyPod(n) => self.copy_pod(n),
            Act::FinishStage(workload) => {
                for pod in self.pods_of(workload) {
                    self.finish_pod(&pod, "Succeeded");
                }
            }
            Act::Restart(workload) => {
                for pod in self.pods_of(workload) {
                    if pod.is_running() && !pod.slot.runs_to_completion() {
                        let stopping = self.edit(&pod, terminate);
                        self.finish_pod(&stopping, "Succeeded");
                    }
                }
            }
            Act::KeepPartial(workload) => {
                if let Some(object) = self.get_workload(workload) {
                    self.edit(&object, |object| {
                        object["metadata"]["annotations"][KEEP_PARTIAL] = "true".into()
                    });
                }
            }
            Act::SetGpus(gpus) => self.gpus = gpus,
            Act::SetQueueLimit(gpus) => self.queue_limit = Some(gpus),
            Act::CollectGarbage => self.collect_garbage(),
            Act::DeleteGroup(n) => self.delete_one(GROUPS, n),
            Act::ResizeGroup(n) => {
                self.tamper_with_one(GROUPS, n, |group| group["spec"]["minMember"] = 7.into())
            }
            Act::WriteGroupStatus(n) => self.edit_one(GROUPS, n, |group| {
                group["status"]["running"] = n.into();
                group["metadata"]["annotations"]["volcano.sh/job-allocated-hypernode"] =
                    "rack".into();
            }),
            Act::TogglePause(n) => self.tamper_with_one(GROUPS, n, |group| {
                let paused = &mut group["metadata"]["annotations"][PAUSED];
                *paused = (*paused != "true").to_string().into();
            }),
        }
    }

    pub fn remove_terminating_pods(&mut self) {
        for pod in self.all(PODS).iter().filter(|pod| pod.is_terminating()) {
            self.delete(pod);
        }
    }

    pub fn resume(&mut self, group: &Rc<Revision>) {
        self.edit(group, |group| {
            group["metadata"]["annotations"][PAUSED] = "false".into()
        });
    }

    pub fn lose_node_of(&mut self, pod: &Revision) {
        self.delete(pod);
        self.gpus = self.gpus_in_use(pod.namespace);
    }

    fn pick(&self, resource: &str, n: usize) -> Option<Rc<Revision>> {
        let all = self.all(resource);
        all.get(n % all.len().max(1)).cloned()
    }

    fn edit_one(&mut self, resource: &str, n: usize, change: impl FnOnce(&mut Value)) {
        if let Some(object) = self.pick(resource, n) {
            self.edit(&object, change);
        }
    }

    /// A group with roles is spared, because no controller could keep a gang whole against such an edit.
    fn tamper_with_one(&mut self, resource: &str, n: usize, change: impl FnOnce(&mut Value)) {
        if self
            .pick(resource, n)
            .is_some_and(|object| !object.has_roles())
        {
            self.edit_one(resource, n, change);
        }
    }

    fn delete_one(&mut self, resource: &str, n: usize) {
        if let Some(object) = self.pick(resource, n) {
            self.delete(&object);
        }
    }

    fn finish_one(&mut self, n: usize, phase: &str) {
        if let Some(pod) = self.pick(PODS, n) {
            self.finish_pod(&pod, phase);
        }
    }

    fn finish_pod(&mut self, pod: &Rc<Revision>, phase: &str) {
        let can_succeed =
            pod.is_scheduled() && (pod.slot.runs_to_completion() || pod.is_terminating());
        if !pod.has_finished() && (phase == "Failed" || can_succeed) {
            let not_ready =
                json!({"type": "Ready", "status": "False", "lastTransitionTime": self.timestamp()});
            self.edit(pod, |pod| {
                pod["status"] = json!({"phase": phase, "conditions": [not_ready]})
            });
        }
    }

    fn scale(&mut self, workload: Workload, replicas: u64, gang: u64) {
        let Some(kind) = workload.slot.kind() else {
            return;
        };
        // Each kind ignores the fields that belong to the others.
        let spec = json!({
            "replicas": replicas,
            "parallelism": replicas,
            "completions": JOB_COMPLETIONS,
            "backoffLimit": JOB_BACKOFF_LIMIT,
            "podReplacementPolicy": "TerminatingOrFailed",
            "sizeOnPods": gang.to_string(),
            "podManagementPolicy": "Parallel",
            "template": {"spec": {"schedulerName": self.scheduler.name}},
        });
        let annotations =
            json!({MIN_MEMBER: gang.to_string(), format!("volcano.sh/note-{gang}"): "inherited"});
        let suite = self.get("suites", workload.namespace, workload.slot.name());
        if let Some(existing) = self.get_workload(workload) {
            if let Some(suite) = suite {
                self.edit(&suite, |suite| suite["spec"]["replicas"] = replicas.into());
            }
            self.edit(&existing, |object| {
                // A Job's pod template cannot be changed.
                let size_on_pods = object["spec"]["sizeOnPods"].take();
                object["spec"] = spec;
                object["spec"]["sizeOnPods"] = size_on_pods;
                object["metadata"]["annotations"] = annotations;
            });
            return;
        }
        let mut object = json!({"metadata": {"name": workload.slot.name(), "annotations": annotations}, "spec": spec});
        if workload.slot == Slot::Stateful {
            object["status"]["updateRevision"] = "first".into();
        }
        if workload.slot == Slot::Suite {
            let suite =
                json!({"metadata": {"name": workload.slot.name()}, "spec": {"replicas": replicas}});
            if let Some(suite) = self.create("suites", workload.namespace, suite) {
                object["metadata"]["ownerReferences"] =
                    owner_references("example.com/v1", "Suite", &suite);
            }
        }
        if matches!(workload.slot, Slot::Old | Slot::New) {
            let deployment =
                json!({"metadata": {"name": "web"}, "spec": {"replicas": DEPLOYMENT_REPLICAS}});
            self.create("deployments", workload.namespace, deployment);
            if let Some(deployment) = self.get("deployments", workload.namespace, "web") {
                object["metadata"]["ownerReferences"] =
                    owner_references("apps/v1", "Deployment", &deployment);
            }
        }
        self.create(kind.resource, workload.namespace, object);
    }

    /// Starts a run if the one before has finished. The finished pods stay.
    fn start_run(&mut self, workload: Workload, size: u64) {
        if self.pods_of(workload).iter().any(|pod| !pod.has_finished()) {
            return;
        }
        // Only the oracle reads this label. The controller has to tell the runs apart without it.
        let run = format!("{:06}", self.version());
        for _ in 0..size {
            let mut pod = self.new_pod(workload);
            pod["metadata"]["labels"]["run"] = run.as_str().into();
            pod["metadata"]["annotations"] = json!({GANG: "runs", MIN_MEMBER: size.to_string()});
            self.create_pod(workload.namespace, pod);
        }
    }

    fn delete_workload(&mut self, workload: Workload, orphan: bool) {
        let Some(mut owner) = self.get_workload(workload) else {
            return;
        };
        if orphan
            && !matches!(
                workload.slot,
                Slot::Fleet | Slot::Suite | Slot::Pipeline | Slot::Serving | Slot::Service
            )
        {
            owner = self.edit(&owner, terminate);
            for dependent in [self.all(PODS), self.all(GROUPS)].concat() {
                if dependent.owner_uid() == Some(owner.uid()) {
                    self.edit(&dependent, |object| {
                        object["metadata"]["ownerReferences"] = json!([])
                    });
                }
            }
        }
        self.delete(&owner);
        if let Some(suite) = self.get("suites", workload.namespace, workload.slot.name()) {
            self.delete(&suite);
        }
    }

    fn add_bare_pod(&mut self, workload: Workload) {
        let Some(pod) = self.create_pod(workload.namespace, self.new_pod(workload)) else {
            return;
        };
        if workload.slot == Slot::Unserved {
            let name = format!("podgroup-{}", pod.uid());
            let mut marked = pod.value.clone();
            self.set_mark(&mut marked, &name);
            self.edit(&pod, |pod| *pod = marked);
            let metadata =
                json!({"name": name, "ownerReferences": owner_references("v1", "Pod", &pod)});
            self.create(
                GROUPS,
                workload.namespace,
                json!({"metadata": metadata, "spec": {"minMember": 1}}),
            );
        }
    }

    fn copy_pod(&mut self, n: usize) {
        let Some(original) = self
            .pick(PODS, n)
            .filter(|pod| pod.slot != Slot::Unserved && !pod.has_roles())
        else {
            return;
        };
        let other_namespace = NAMESPACES
            .into_iter()
            .find(|namespace| *namespace != original.namespace);
        if let (Some(group), Some(namespace)) = (original.mark(), other_namespace) {
            let mut copy = self.new_pod(Workload {
                namespace,
                slot: Slot::Bare,
            });
            self.set_mark(&mut copy, group);
            self.create_pod(namespace, copy);
        }
    }
}
