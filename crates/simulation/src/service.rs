//! A service with revisions, and its operator. It is shaped like a DisaggregatedSet.
//!
//! The service holds only the newest spec. Each revision has one part for each role, which keeps that role's pods.

use crate::cluster::Cluster;
use crate::controllers::{is_owned_by, owner_references, terminate_as};
use crate::revision::Revision;
use crate::workload::{OWNER, Workload};
use serde_json::{Value, json};
use std::rc::Rc;

pub const SERVICE_RULE: &str = r#"{name: service, apiVersion: example.com/v1, kind: ModelService,
    parts: {apiVersion: example.com/v1, kind: Part},
    pods: {nameLabel: service, gangLabels: [revision], roleLabel: role, replicaLabel: replica,
      areRecreated: true, needSubGroups: true},
    roles: "object.spec.roles.map(role, {'name': role.name, 'count': role.replicas * role.hosts,
      'min': role.hosts, 'replicaSize': role.hosts, 'requests': {'cpu': 1}})"}"#;

pub const PARTS: &str = "parts";
/// Only some revisions have the last role.
pub const SERVICE_ROLES: [&str; 3] = ["prefill", "decode", "route"];

/// One role of a service or of a part.
pub struct ServiceRole {
    pub name: &'static str,
    pub replicas: u64,
    pub hosts: u64,
}

pub fn roles_of(object: &Revision) -> Vec<ServiceRole> {
    let roles = object.value["spec"]["roles"]
        .as_array()
        .into_iter()
        .flatten();
    let read = |role: &Value| {
        Some(ServiceRole {
            name: SERVICE_ROLES
                .into_iter()
                .find(|name| role["name"] == *name)?,
            replicas: role["replicas"].as_u64()?,
            hosts: role["hosts"].as_u64()?,
        })
    };
    roles.filter_map(read).collect()
}

impl Cluster {
    /// Creates or changes the service. Another `shape` starts a new revision, with other hosts or roles.
    pub fn scale_service(&mut self, workload: Workload, replicas: u64, shape: u64) {
        let replicas = replicas.clamp(1, 2);
        let role =
            |name, replicas, hosts| json!({"name": name, "replicas": replicas, "hosts": hosts});
        let mut roles = vec![
            role("prefill", replicas, 1 + u64::from(shape > 1)),
            role("decode", replicas, 1),
        ];
        roles.extend((shape == 4).then(|| role("route", 1, 1)));
        let existing = self.get_workload(workload);
        let revision = match existing
            .as_ref()
            .filter(|service| service.value["spec"]["shape"] == shape)
        {
            Some(service) => service.label("revision").unwrap_or_default().to_owned(),
            None => self.unique_name(),
        };
        let service = json!({
            "metadata": {"name": workload.slot.name(), "labels": {"revision": revision}},
            "spec": {"shape": shape, "roles": roles},
        });
        match existing {
            Some(existing) => {
                drop(self.edit(&existing, |object| json_patch::merge(object, &service)))
            }
            None => drop(self.create("modelservices", workload.namespace, service)),
        }
    }

    /// Does one round of the operator, and of the controller of each part.
    pub fn sync_service(&mut self, workload: Workload, batch: usize) {
        let Some(service) = self.get_workload(workload) else {
            return;
        };
        if !self.create_missing_part(&service) {
            self.scale_parts(workload, &service);
        }
        for part in self.parts_of(&service) {
            self.sync_part(workload, &service, &part, batch);
        }
    }

    pub fn parts_of(&self, service: &Revision) -> Vec<Rc<Revision>> {
        let parts = self.all_in(PARTS, service.namespace);
        parts
            .filter(|part| is_owned_by(part, service))
            .cloned()
            .collect()
    }

    /// Creates one part at a time, so that the first role can have pods before the next has a part.
    fn create_missing_part(&mut self, service: &Revision) -> bool {
        let revision = service.label("revision").unwrap_or_default();
        let is_rolling = self
            .parts_of(service)
            .iter()
            .any(|part| part.label("revision") != Some(revision));
        let name_of = |role: &ServiceRole| format!("{revision}-{}", role.name);
        let mut roles = roles_of(service).into_iter();
        let Some(role) =
            roles.find(|role| self.get(PARTS, service.namespace, &name_of(role)).is_none())
        else {
            return false;
        };
        let replicas = if is_rolling { 0 } else { role.replicas };
        let part = json!({
            "metadata": {
                "name": name_of(&role),
                "labels": {"service": service.name(), "revision": revision, "role": role.name},
                "ownerReferences": owner_references("example.com/v1", "ModelService", service),
            },
            "spec": {"roles": [{"name": role.name, "replicas": replicas, "hosts": role.hosts}]},
        });
        self.create(PARTS, service.namespace, part).is_some()
    }

    /// A rollout adds one replica to each role once all the new pods run, and then takes one from each old role.
    fn scale_parts(&mut self, workload: Workload, service: &Revision) {
        let is_new = |object: &Rc<Revision>| object.label("revision") == service.label("revision");
        let (new, old): (Vec<_>, Vec<_>) = self.parts_of(service).into_iter().partition(is_new);
        let wanted: u64 = new
            .iter()
            .flat_map(|part| roles_of(part))
            .map(|role| role.replicas * role.hosts)
            .sum();
        let running = self
            .pods_of(workload)
            .iter()
            .filter(|pod| is_new(pod) && pod.is_running())
            .count();
        if !old.is_empty() && running as u64 != wanted {
            return;
        }
        for (part, target) in new.iter().filter_map(|part| {
            let target = roles_of(service)
                .into_iter()
                .find(|role| part.label("role") == Some(role.name))?;
            Some((part, target.replicas))
        }) {
            self.set_replicas(part, |now| {
                if old.is_empty() {
                    target
                } else {
                    target.min(now + 1)
                }
            });
        }
        for part in old.iter().filter(|_| wanted > 0) {
            if roles_of(part).iter().all(|role| role.replicas == 0) {
                self.delete(part);
            } else {
                self.set_replicas(part, |now| now - 1);
            }
        }
    }

    fn set_replicas(&mut self, part: &Rc<Revision>, from_now: impl Fn(u64) -> u64) {
        self.edit(part, |part| {
            let replicas = &mut part["spec"]["roles"][0]["replicas"];
            *replicas = from_now(replicas.as_u64().unwrap_or(0)).into();
        });
    }

    /// Deletes the pods that have ended or are no longer wanted, and creates up to `batch` missing ones.
    fn sync_part(&mut self, workload: Workload, service: &Revision, part: &Revision, batch: usize) {
        let Some(role) = roles_of(part).pop() else {
            return;
        };
        let mut pods = self.pods_of(workload);
        pods.retain(|pod| {
            ["revision", "role"]
                .iter()
                .all(|key| pod.label(key) == part.label(key))
        });
        let index_of = |pod: &Revision| {
            pod.label("index")
                .and_then(|index| index.parse::<u64>().ok())
        };
        let count = role.replicas * role.hosts;
        for pod in pods.iter().filter(|pod| !pod.is_terminating()) {
            if pod.has_finished() || index_of(pod) >= Some(count) {
                self.edit(pod, terminate_as(OWNER));
            }
        }
        let is_missing = |index: &u64| {
            !pods
                .iter()
                .any(|pod| pod.is_live() && index_of(pod) == Some(*index))
        };
        for index in (0..count).filter(is_missing).take(batch) {
            let mut pod = self.new_pod_in_role(workload, service, role.name, index);
            let labels = &mut pod["metadata"]["labels"];
            labels["service"] = service.name().into();
            labels["revision"] = part.label("revision").into();
            labels["replica"] = (index / role.hosts).to_string().into();
            labels["hosts"] = role.hosts.to_string().into();
            self.create_pod(workload.namespace, pod);
        }
    }
}
