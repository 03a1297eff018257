//! Reads the [`Evidence`]. Each resource is read once for all gangs, and what cannot be read becomes a note.

use super::evidence::{QueueId, QuotaHolder, ResourceQuota};
use super::{Evidence, add_pods};
use crate::cluster::ClusterSnapshot;
use crate::describe::add_resources;
use crate::nodes::Node;
use crate::stored_group::{GroupId, StoredGroup};
use podgroup_client::Client;
use podgroup_config::Name;
use podgroup_formats::json::read_resources;
use podgroup_formats::{Format, Level};
use podgroup_plan::{Resources, Text};
use podgroup_watchers::{PodGroupWatcher, Watcher, mark_of, usage_of};
use podgroup_wire::{ApiError, Collection, Encoding, Pod, node};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

pub struct EvidenceReader<'a> {
    pub(super) client: &'a Client,
    notes: &'a mut Vec<String>,
    pub evidence: Evidence,
}

impl<'a> EvidenceReader<'a> {
    pub fn new(client: &'a Client, notes: &'a mut Vec<String>) -> Self {
        Self {
            client,
            notes,
            evidence: Evidence::default(),
        }
    }

    pub(super) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        collection: &Collection,
    ) -> Result<Vec<T>, ApiError> {
        let mut items = Vec::new();
        self.client
            .list(collection, |object| items.extend(object.json().ok()))
            .await?;
        Ok(items)
    }

    /// Returns `None` if the object does not exist.
    async fn get(&self, collection: &Collection, name: &str) -> Result<Option<Value>, ApiError> {
        // The name comes from a user's annotation. No object can have an invalid one, and it must not reach a URL.
        if name.parse::<Name>().is_err() {
            return Ok(None);
        }
        match self
            .client
            .get(&collection.object_url(name), Encoding::Json)
            .await
        {
            Ok(object) => Ok(Some(object.json()?)),
            // A 404 names the object if only that is missing, and not if the whole CRD is.
            Err(error) if error.says_is_missing(name) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn read_queues(&mut self, wanted: &BTreeSet<QueueId>) {
        for format in wanted.iter().map(|id| id.0).collect::<BTreeSet<_>>() {
            let Some(api_version) = format.queue_api_version() else {
                continue;
            };
            let of_format: Vec<_> = wanted.iter().filter(|id| id.0 == format).collect();
            let queues = Collection::new(api_version, "queues", None);
            match self.read_queues_of(format, &queues, &of_format).await {
                Ok(()) => {}
                Err(error) if error.is_not_found() => self.note(format!(
                    "the Queue CRD of {api_version} is not installed, so the queue's state is unknown"
                )),
                Err(error) => self.note(format!("cannot get queues, so the queue's state is unknown: {error}")),
            }
        }
    }

    /// A user who may get queues but not list them learns all but their hierarchy.
    async fn read_queues_of(
        &mut self,
        format: &'static dyn Format,
        queues: &Collection,
        wanted: &[&QueueId],
    ) -> Result<(), ApiError> {
        let found: Vec<Value> = match self.list(queues).await {
            Err(error) if error.is_forbidden() => {
                let mut found = Vec::new();
                for (_, name) in wanted {
                    found.extend(self.get(queues, name).await?);
                }
                found
            }
            listed => listed?,
        };
        for queue in found {
            let name = queue["metadata"]["name"].as_str().unwrap_or_default();
            self.evidence
                .add_queue((format, name.into()), format.queue_status(&queue));
        }
        for &id in wanted {
            if !self.evidence.queues.contains_key(id) {
                self.evidence.missing_queues.insert(id.clone());
            }
        }
        Ok(())
    }

    /// `loss` ends the sentence "cannot list nodes, so ...".
    pub async fn read_nodes(&mut self, loss: &str) {
        let nodes = Collection::new("v1", "nodes", None).encoded_as(Encoding::Protobuf);
        let mut found = Vec::new();
        let listed = self.client.list(&nodes, |object| {
            found.extend(object.decode::<node::Node>().ok().map(Node::from));
        });
        match listed.await {
            Ok(_) => {
                found.sort_by(|a, b| a.name.cmp(&b.name));
                self.evidence.nodes = found;
            }
            Err(error) => self.note(format!("cannot list nodes, so {loss}: {error}")),
        }
    }

    /// The nodes must have been read first.
    pub async fn read_topology(&mut self, levels: &BTreeSet<(&'static dyn Format, Level)>) {
        if self.evidence.nodes.is_empty() {
            return;
        }
        for format in levels.iter().map(|level| level.0).collect::<BTreeSet<_>>() {
            let Some((api_version, resource)) = format.topology_resource() else {
                continue;
            };
            let objects: Vec<Value> = match self
                .list(&Collection::new(api_version, resource, None))
                .await
            {
                Ok(objects) => objects,
                Err(error) => {
                    self.note(format!(
                        "cannot list {resource}, so the topology is not checked: {error}"
                    ));
                    continue;
                }
            };
            for (_, level) in levels.iter().filter(|level| level.0 == format) {
                let nodes: Vec<_> = self.evidence.nodes.iter().map(Node::labelled).collect();
                if let Some(domains) = format.domains(level, &objects, &nodes) {
                    self.evidence.domains.insert(level.clone(), domains);
                } else {
                    self.note(format!(
                        "the cluster's {resource} define no {level}, which a gang requires"
                    ));
                }
            }
        }
    }

    /// Queues and nodes are shared by all namespaces, so this reads what the others hold of them.
    /// `node_usage` is that of the snapshot's own namespace. The queues must have been read first.
    pub async fn read_other_namespaces(
        &mut self,
        cluster: &ClusterSnapshot,
        namespace: &str,
        mut node_usage: BTreeMap<Text, Resources>,
    ) {
        let formats = &cluster.listed_formats;
        let mut allocated = BTreeMap::<GroupId, Resources>::new();
        let running_pods = Collection::new("v1", "pods", None)
            .encoded_as(Encoding::Protobuf)
            .without_field("metadata.namespace", namespace)
            .without_field("spec.nodeName", "")
            .without_field("status.phase", "Succeeded")
            .without_field("status.phase", "Failed");
        let listed = self.client.list(&running_pods, |object| {
            let Ok(pod) = object.decode::<Pod>() else {
                return;
            };
            let requests = usage_of(&pod).unwrap_or_default().node_resources();
            add_pods(
                node_usage
                    .entry(pod.spec.node_name.as_str().into())
                    .or_default(),
                &requests,
                1,
            );
            for &format in formats {
                if let Some(name) = mark_of(&pod.metadata, format) {
                    let id = GroupId::new(format, &pod.metadata.namespace, name);
                    add_resources(allocated.entry(id).or_default(), &requests, 1);
                }
            }
        });
        match listed.await {
            Ok(_) => self.evidence.node_usage = Some(node_usage),
            Err(error) => self.note(format!(
                "cannot list pods in all namespaces, so the estimate takes every node to be empty: {error}"
            )),
        }
        for &format in formats
            .iter()
            .filter(|format| format.info().queues.is_some())
        {
            let groups = PodGroupWatcher { format }
                .collection(None)
                .without_field("metadata.namespace", namespace);
            let listed = self.client.list(&groups, |object| {
                if let Some(group) = object
                    .json()
                    .ok()
                    .and_then(|object| StoredGroup::new(format, object))
                {
                    let id = GroupId::new(format, &group.metadata.namespace, &group.metadata.name);
                    let allocated = allocated.remove(&id).unwrap_or_default();
                    let holder = QuotaHolder::new(&id, &group, allocated, group.owner());
                    self.evidence.add_holder(holder, &group);
                }
            });
            if let Err(error) = listed.await {
                self.note(format!("cannot list podgroups in all namespaces, so who holds the queue is unknown: {error}"));
            }
        }
    }

    pub async fn read_priority_classes(&mut self, names: &BTreeSet<Text>) {
        let classes = Collection::new("scheduling.k8s.io/v1", "priorityclasses", None);
        for name in names {
            match self.get(&classes, name).await {
                Ok(Some(_)) => {}
                Ok(None) => {
                    self.evidence.missing_priority_classes.insert(name.clone());
                }
                Err(error) => {
                    return self.note(format!(
                        "cannot get priorityclasses, so a missing one would not show: {error}"
                    ));
                }
            }
        }
    }

    /// A quota with scopes covers only some pods, so it is left to the workload's events to name it.
    pub async fn read_resource_quotas(&mut self, namespace: &str) {
        let quotas: Vec<Value> = match self
            .list(&Collection::new("v1", "resourcequotas", Some(namespace)))
            .await
        {
            Ok(quotas) => quotas,
            Err(error) => {
                return self.note(format!(
                    "cannot list resourcequotas, so a full one may not show: {error}"
                ));
            }
        };
        let covers_all_pods = |quota: &&Value| {
            quota["spec"]["scopes"].is_null() && quota["spec"]["scopeSelector"].is_null()
        };
        let read = |quota: &Value| ResourceQuota {
            name: quota["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
                .into(),
            hard: read_resources(&quota["status"]["hard"]),
            used: read_resources(&quota["status"]["used"]),
        };
        self.evidence.resource_quotas = quotas.iter().filter(covers_all_pods).map(read).collect();
    }
}
