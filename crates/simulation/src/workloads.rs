//! Everyone else: users, workload controllers, kubelets, the scheduler and the garbage collector.

use crate::cluster::{Cluster, GROUPS, PODS, Revision, is_finished, is_live, meta, owner_uid};
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::rc::Rc;

pub const DEPLOYMENT_REPLICAS: u64 = 3;
pub const NAMED_GANG_SIZE: u64 = 3;
pub const OTHER_SCHEDULER: &str = "other";
/// A user's own kind, whose pods have several owners and name it in a label.
pub const FLEET_RULE: &str = "workloadRules: [{name: fleet, apiVersion: example.com/v1, kind: Fleet, \
    pods: {nameLabel: fleet}, size: object.spec.replicas, idle: object.spec.replicas == 0}]";

/// A workload's name. Each has a fixed kind, and may be deleted and made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Plain,
    /// Two ReplicaSets of one Deployment.
    Old,
    New,
    Stateful,
    Batch,
    Fleet,
    /// Two ReplicaSets whose pods are one named gang.
    Left,
    Right,
    Bare,
    /// A pod of a scheduler that is not served, in a group that Volcano's controller made.
    Unserved,
}

impl Slot {
    pub const ALL: [Self; 10] = {
        use Slot::*;
        [
            Plain, Old, New, Stateful, Batch, Fleet, Left, Right, Bare, Unserved,
        ]
    };

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn of(pod: &Value) -> Self {
        Self::ALL[pod["metadata"]["labels"]["slot"]
            .as_str()
            .and_then(|text| text.parse().ok())
            .unwrap_or(0)]
    }

    /// The API version, kind and resource.
    fn kind(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Stateful => ("apps/v1", "StatefulSet", "statefulsets"),
            Self::Batch => ("batch/v1", "Job", "jobs"),
            Self::Fleet => ("example.com/v1", "Fleet", "fleets"),
            _ => ("apps/v1", "ReplicaSet", "replicasets"),
        }
    }
}

/// A number picks among the objects that exist, so any act can be left out of a history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    /// Creates the workload if need be.
    Scale {
        slot: Slot,
        replicas: u64,
        gang: u64,
    },
    DeleteWorkload {
        slot: Slot,
        orphan: bool,
    },
    /// Its controller adopts orphans, and adds or ends one pod.
    Sync(Slot),
    PlacePod(usize),
    FinishPod(usize),
    TerminatePod(usize),
    RemovePod(usize),
    CollectGarbage,
    DeleteGroup(usize),
    ResizeGroup(usize),
    WriteGroupStatus(usize),
    TogglePause(usize),
}

fn reference(api_version: &str, kind: &str, object: &Value) -> Value {
    json!([{"apiVersion": api_version, "kind": kind, "name": meta(object, "name"), "uid": meta(object, "uid"), "controller": true}])
}

fn terminate(pod: &mut Value) {
    pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
}

/// A Fleet's pods are owned by its two shards, whose UIDs are its own with another first digit.
fn is_or_is_shard_of(uid: &str, object: &Value) -> bool {
    uid.get(1..) == meta(object, "uid").get(1..)
}

impl Cluster {
    pub fn workload(&self, slot: Slot) -> Option<Rc<Revision>> {
        self.get(slot.kind().2, &slot.name())
    }

    pub fn act(&mut self, act: Act) {
        match act {
            Act::Scale {
                slot: Slot::Bare | Slot::Unserved,
                ..
            } => {}
            Act::Scale {
                slot,
                replicas,
                gang,
            } => self.scale(slot, replicas, gang),
            Act::DeleteWorkload { slot, orphan } => self.delete_workload(slot, orphan),
            Act::Sync(slot @ (Slot::Bare | Slot::Unserved)) => self.add_bare_pod(slot),
            Act::Sync(slot) => self.sync(slot),
            Act::PlacePod(n) => {
                self.edit_one(PODS, n, |pod| pod["spec"]["nodeName"] = "node".into())
            }
            Act::FinishPod(n) => {
                self.edit_one(PODS, n, |pod| pod["status"]["phase"] = "Succeeded".into())
            }
            Act::TerminatePod(n) => self.edit_one(PODS, n, terminate),
            Act::RemovePod(n) => self.pick(PODS, n).iter().for_each(|pod| self.delete(pod)),
            Act::CollectGarbage => self.collect_garbage(),
            Act::DeleteGroup(n) => self
                .pick(GROUPS, n)
                .iter()
                .for_each(|group| self.delete(group)),
            Act::ResizeGroup(n) => {
                self.edit_one(GROUPS, n, |group| group["spec"]["minMember"] = 7.into())
            }
            Act::WriteGroupStatus(n) => self.edit_one(GROUPS, n, |group| {
                group["status"]["running"] = n.into();
                group["metadata"]["annotations"]["volcano.sh/job-allocated-hypernode"] =
                    "rack".into();
            }),
            Act::TogglePause(n) => self.edit_one(GROUPS, n, |group| {
                let paused = &mut group["metadata"]["annotations"][keys::PAUSED];
                *paused = (*paused != "true").to_string().into();
            }),
        }
    }

    /// Lets everyone else finish what they were doing.
    pub fn catch_up(&mut self) {
        let mut version = None;
        while version.replace(self.version()) != Some(self.version()) {
            for pod in self
                .all(PODS)
                .iter()
                .filter(|pod| pod.value["metadata"]["deletionTimestamp"].is_string())
            {
                self.delete(pod);
            }
            for group in self
                .all(GROUPS)
                .iter()
                .filter(|group| group.value["metadata"]["annotations"][keys::PAUSED] == "true")
            {
                self.edit(group, |group| {
                    group["metadata"]["annotations"][keys::PAUSED] = "false".into()
                });
            }
            Slot::ALL.into_iter().for_each(|slot| self.sync(slot));
            self.collect_garbage();
        }
    }

    fn pick(&self, resource: &str, n: usize) -> Option<Rc<Revision>> {
        let all = self.all(resource);
        all.get(n % all.len().max(1)).cloned()
    }

    fn edit_one(&mut self, resource: &str, n: usize, change: impl FnOnce(&mut Value)) {
        self.pick(resource, n)
            .map(|object| self.edit(&object, change));
    }

    fn scale(&mut self, slot: Slot, replicas: u64, gang: u64) {
        let spec = json!({
            "replicas": replicas, "parallelism": replicas, "podManagementPolicy": "Parallel",
            "template": {"spec": {"schedulerName": self.format.info().default_scheduler}},
        });
        let annotations = json!({keys::MIN_MEMBER: gang.to_string(), format!("volcano.sh/note-{gang}"): "inherited"});
        if let Some(existing) = self.workload(slot) {
            self.edit(&existing, |object| {
                (object["spec"], object["metadata"]["annotations"]) = (spec, annotations)
            });
            return;
        }
        let mut object =
            json!({"metadata": {"name": slot.name(), "annotations": annotations}, "spec": spec});
        if matches!(slot, Slot::Old | Slot::New) {
            self.create(
                "deployments",
                json!({"metadata": {"name": "web"}, "spec": {"replicas": DEPLOYMENT_REPLICAS}}),
            );
            object["metadata"]["ownerReferences"] =
                reference("apps/v1", "Deployment", &self.all("deployments")[0].value);
        }
        self.create(slot.kind().2, object);
    }

    fn delete_workload(&mut self, slot: Slot, orphan: bool) {
        let Some(mut workload) = self.workload(slot) else {
            return;
        };
        if orphan && slot != Slot::Fleet {
            workload = self.edit(&workload, terminate);
            let dependents = [self.all(PODS), self.all(GROUPS)].concat();
            for each in dependents
                .iter()
                .filter(|each| owner_uid(&each.value) == Some(meta(&workload.value, "uid")))
            {
                self.edit(each, |object| {
                    object["metadata"]["ownerReferences"] = json!([])
                });
            }
        }
        self.delete(&workload);
    }

    fn sync(&mut self, slot: Slot) {
        let Some(workload) = self.workload(slot) else {
            return;
        };
        let (api_version, kind, _) = slot.kind();
        let mut owner = reference(api_version, kind, &workload.value);
        let mut pods = self.all(PODS);
        pods.retain(|pod| Slot::of(&pod.value) == slot && is_live(&pod.value));
        for pod in pods
            .iter_mut()
            .filter(|pod| owner_uid(&pod.value).is_none())
        {
            *pod = self.edit(pod, |pod| {
                pod["metadata"]["ownerReferences"] = owner.clone()
            });
        }
        pods.retain(|pod| {
            owner_uid(&pod.value).is_some_and(|uid| is_or_is_shard_of(uid, &workload.value))
        });
        let replicas = workload.value["spec"]["replicas"].as_u64().unwrap_or(0) as usize;
        if let Some(surplus) = pods.get(replicas) {
            self.edit(surplus, terminate);
        } else if pods.len() < replicas {
            let mut pod = self.new_pod(slot);
            if slot == Slot::Fleet {
                owner[0]["kind"] = "Shard".into();
                owner[0]["uid"] = format!(
                    "{}{}",
                    1 + pods.len() % 2,
                    &meta(&workload.value, "uid")[1..]
                )
                .into();
                pod["metadata"]["labels"]["fleet"] = slot.name().into();
            }
            pod["metadata"]["ownerReferences"] = owner;
            self.create(PODS, pod);
        }
    }

    /// It takes the first free name, so names are used again.
    fn new_pod(&self, slot: Slot) -> Value {
        let name = (0..)
            .map(|n| format!("{}-{n}", slot.name()))
            .find(|name| self.get(PODS, name).is_none());
        let scheduler = if slot == Slot::Unserved {
            OTHER_SCHEDULER
        } else {
            self.format.info().default_scheduler
        };
        let mut pod = json!({
            "metadata": {"name": name, "labels": {"slot": (slot as usize).to_string()}},
            "spec": {"schedulerName": scheduler, "containers": [{"resources": {"requests": {"cpu": "1"}}}]},
        });
        if matches!(slot, Slot::Left | Slot::Right) {
            pod["metadata"]["annotations"] =
                json!({keys::GANG: "both", keys::MIN_MEMBER: NAMED_GANG_SIZE.to_string()});
        }
        pod
    }

    fn add_bare_pod(&mut self, slot: Slot) {
        let Some(pod) = self
            .create(PODS, self.new_pod(slot))
            .filter(|_| slot == Slot::Unserved)
        else {
            return;
        };
        let (name, (map, key)) = (
            format!("podgroup-{}", meta(&pod.value, "uid")),
            self.mark_place(),
        );
        self.edit(&pod, |pod| pod["metadata"][map][key] = name.as_str().into());
        let metadata = json!({"name": name, "ownerReferences": reference("v1", "Pod", &pod.value)});
        self.create(
            GROUPS,
            json!({"metadata": metadata, "spec": {"minMember": 1}}),
        );
    }

    fn collect_garbage(&mut self) {
        for each in [self.all(PODS), self.all(GROUPS)].concat() {
            if owner_uid(&each.value)
                .is_some_and(|uid| !self.everything().any(|owner| is_or_is_shard_of(uid, owner)))
            {
                match each.resource == PODS && !is_finished(&each.value) {
                    true => drop(self.edit(&each, terminate)),
                    false => self.delete(&each),
                }
            }
        }
    }
}
