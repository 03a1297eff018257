//! Finds the pods and groups that belong to the object that the user named.

use super::object_ref::ObjectRef;
use crate::cluster::ClusterSnapshot;
use crate::stored_group::GroupId;
use anyhow::Context;
use podgroup_client::Client;
use podgroup_config::Settings;
use podgroup_formats::KIND as POD_GROUP;
use podgroup_plan::MemberCounts;
use podgroup_watchers::{Gang, Watcher, WorkloadWatcher, membership};
use podgroup_wire::{Collection, Encoding, Object, ObjectMeta, Pod};
use std::collections::BTreeMap;

/// Owner references can form a cycle, so a chain of owners is followed only this far.
const LONGEST_CHAIN: usize = 8;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub kind: String,
    pub name: String,
}

impl Owner {
    fn controller_of(object: &ObjectMeta) -> Option<Self> {
        object.controller().map(|owner| Self {
            kind: owner.kind.clone(),
            name: owner.name.clone(),
        })
    }

    /// Returns the pod's workload, which a rule may find by a label and not by an owner reference.
    pub fn workload_of(settings: &Settings, pod: &Pod) -> Option<Self> {
        let workload = Gang::of(settings, &pod.metadata).workload?;
        Some(Self {
            kind: workload.kind.to_string(),
            name: workload.name.to_string(),
        })
    }
}

/// The namespace's workloads, each with its controller owner.
#[derive(Default)]
pub struct OwnerGraph(BTreeMap<Owner, Option<Owner>>);

impl OwnerGraph {
    pub fn add(&mut self, watcher: &WorkloadWatcher, object: &Object) {
        if let Ok(metadata) = object.metadata() {
            let workload = Owner {
                kind: watcher.kind.kind.to_string(),
                name: metadata.name.clone(),
            };
            self.0.insert(workload, Owner::controller_of(&metadata));
        }
    }

    /// Lists the workloads of a namespace that the controller does not serve.
    /// The cluster snapshot has none of them, but a Deployment's pods can be found only through its ReplicaSets.
    pub async fn list_unserved(
        &mut self,
        client: &Client,
        settings: &Settings,
        namespace: &str,
        notes: &mut Vec<String>,
    ) {
        for kind in &settings.kinds {
            let watcher = WorkloadWatcher { kind: kind.clone() };
            let collection = watcher.collection(Some(namespace));
            if let Err(error) = client
                .list(&collection, |object| self.add(&watcher, &object))
                .await
            {
                notes.push(format!("cannot list {}: {error}", kind.resource));
            }
        }
    }

    /// Returns `first` and then its owners, from the nearest to the topmost.
    pub fn chain(&self, first: Option<Owner>) -> impl Iterator<Item = Owner> {
        std::iter::successors(first, |object| self.0.get(object)?.clone()).take(LONGEST_CHAIN)
    }

    /// Returns whether the object is one of the workloads, or owns one.
    pub fn knows(&self, wanted: &ObjectRef) -> bool {
        let mut objects = self.0.keys().chain(self.0.values().flatten());
        objects.any(|object| wanted.is(&object.kind, &object.name))
    }
}

/// Pods by their group. The pods that are not served have none.
pub type PodsByGroup = BTreeMap<Option<GroupId>, Vec<Pod>>;

pub struct Search<'a> {
    pub wanted: &'a ObjectRef,
    pub namespace: &'a str,
    pub cluster: &'a ClusterSnapshot,
    pub owners: &'a OwnerGraph,
}

impl Search<'_> {
    pub async fn find_gangs(&self, client: &Client) -> anyhow::Result<PodsByGroup> {
        let mut gangs = if self.wanted.is_kind("Pod") {
            self.get_pod(client).await?
        } else {
            self.list_pods(client).await?
        };
        for (id, observed) in &self.cluster.groups {
            let Some(stored) = self.cluster.stored_group(id) else {
                continue;
            };
            let has_no_pods = observed.members == MemberCounts::default();
            let is_left_over =
                has_no_pods && self.leads_to_wanted(Owner::controller_of(&stored.metadata));
            if is_left_over || self.wanted.is(POD_GROUP, &id.name) {
                gangs.entry(Some(id.clone())).or_default();
            }
        }
        Ok(gangs)
    }

    async fn get_pod(&self, client: &Client) -> anyhow::Result<PodsByGroup> {
        let url = Collection::pods(self.namespace).object_url(&self.wanted.name);
        let found = client.get(&url, Encoding::Json).await;
        let pod: Pod = found
            .with_context(|| format!("cannot get the pod in the namespace {}", self.namespace))?
            .decode()?;
        Ok(PodsByGroup::from([(self.group_of(&pod), vec![pod])]))
    }

    /// Lists the pods of every scheduler, because a wrong `schedulerName` is a common reason to wait.
    async fn list_pods(&self, client: &Client) -> anyhow::Result<PodsByGroup> {
        let mut gangs = PodsByGroup::new();
        let pods = Collection::pods(self.namespace).encoded_as(Encoding::Protobuf);
        let listed = client.list(&pods, |object| {
            let Ok(pod) = object.decode::<Pod>() else {
                return;
            };
            let group = self.group_of(&pod);
            let is_wanted = group
                .as_ref()
                .is_some_and(|id| self.wanted.is(POD_GROUP, &id.name))
                || self.leads_to_wanted(Owner::controller_of(&pod.metadata))
                || self.leads_to_wanted(Owner::workload_of(self.cluster.settings(), &pod));
            if is_wanted {
                gangs.entry(group).or_default().push(pod);
            }
        });
        match listed.await {
            Ok(_) => Ok(gangs),
            // A group can be shown without its pods, and the cluster snapshot already has a note about them.
            Err(error) if error.is_forbidden() && self.wanted.is_kind(POD_GROUP) => Ok(gangs),
            Err(error) => Err(error).context("cannot list the namespace's pods"),
        }
    }

    fn group_of(&self, pod: &Pod) -> Option<GroupId> {
        let membership = membership(
            self.cluster.settings(),
            &pod.metadata,
            &pod.spec.scheduler_name,
        )
        .ok()?;
        Some(GroupId::of_pod(&pod.metadata, &membership))
    }

    fn leads_to_wanted(&self, first: Option<Owner>) -> bool {
        self.owners
            .chain(first)
            .any(|object| self.wanted.is(&object.kind, &object.name))
    }
}
