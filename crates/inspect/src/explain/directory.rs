//! The pods of one namespace, and who owns each pod and workload.

use super::object_ref::ObjectRef;
use crate::cluster::{ClusterSnapshot, LONGEST_CHAIN};
use crate::describe;
use crate::diagnosis::add_pods;
use crate::missing_rule::MissingRule;
use crate::observed_pod::ObservedPod;
use anyhow::Context;
use podgroup_client::Client;
use podgroup_plan::record::Reference;
use podgroup_plan::{Resources, Text};
use podgroup_watchers::{Grouping, Watcher, WorkloadWatcher, membership};
use podgroup_wire::{Collection, Encoding, Object, ObjectMeta, Pod};
use std::collections::BTreeMap;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub kind: Text,
    pub name: Text,
}

impl Owner {
    fn new(kind: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            name: name.into(),
        }
    }

    pub fn controller_of(object: &ObjectMeta) -> Option<Self> {
        object
            .controller()
            .map(|owner| Self::new(&owner.kind, &owner.name))
    }
}

impl From<&Reference> for Owner {
    fn from(reference: &Reference) -> Self {
        Self::new(&reference.kind, &reference.name)
    }
}

pub struct FoundPod {
    pub facts: ObservedPod,
    pub controller: Option<Owner>,
    /// The pod's workload, which a rule may find by a label and not by an owner reference.
    pub workload: Option<Owner>,
    pub missing_rule: Option<MissingRule>,
    /// The end of the phrase "grouped by ...".
    pub grouped_by: Option<String>,
}

#[derive(Default)]
pub struct Directory {
    pub pods: Vec<FoundPod>,
    /// The controller owner of each workload and pod. A pod can own a workload, as a LeaderWorkerSet's leader does.
    owners: BTreeMap<Owner, Option<Owner>>,
}

impl Directory {
    pub fn add_workload(&mut self, watcher: &WorkloadWatcher, object: &Object) {
        if let Ok(metadata) = object.metadata() {
            let workload = Owner::new(&watcher.kind.kind, &metadata.name);
            self.owners
                .insert(workload, Owner::controller_of(&metadata));
        }
    }

    /// Lists the pods of every scheduler, because a wrong `schedulerName` is a common reason to wait.
    pub async fn read_pods(
        &mut self,
        client: &Client,
        cluster: &mut ClusterSnapshot,
        namespace: &str,
        wanted: &ObjectRef,
    ) -> anyhow::Result<()> {
        if !cluster.settings().serves_namespace(namespace) {
            self.list_unserved_workloads(client, cluster, namespace)
                .await;
        }
        cluster.reads_node_constraints = true;
        let pods = Collection::pods(namespace).encoded_as(Encoding::Protobuf);
        let error = match client
            .list(&pods, |object| self.add_pod(cluster, object))
            .await
        {
            Ok(version) => {
                cluster.end_pod_lists(version);
                return Ok(());
            }
            Err(error) => error,
        };
        cluster.has_all_pods = false;
        cluster.notes.push(format!("cannot list pods: {error}"));
        if wanted.is_kind("Pod") {
            let pod = client
                .get(&pods.object_url(&wanted.name), Encoding::Json)
                .await;
            self.add_pod(
                cluster,
                pod.with_context(|| format!("cannot get the pod in the namespace {namespace}"))?,
            );
            Ok(())
        } else if error.is_forbidden() && wanted.is_kind(podgroup_formats::KIND) {
            // A group can be shown without its pods.
            Ok(())
        } else {
            Err(error).context("cannot list the namespace's pods")
        }
    }

    /// The cluster snapshot has none of these, but a Deployment's pods can be found only through its ReplicaSets.
    async fn list_unserved_workloads(
        &mut self,
        client: &Client,
        cluster: &mut ClusterSnapshot,
        namespace: &str,
    ) {
        for kind in cluster.settings().kinds.clone() {
            let watcher = WorkloadWatcher { kind };
            let collection = watcher.collection(Some(namespace));
            if let Err(error) = client
                .list(&collection, |object| self.add_workload(&watcher, &object))
                .await
            {
                cluster
                    .notes
                    .push(format!("cannot list {}: {error}", watcher.kind.resource));
            }
        }
    }

    fn add_pod(&mut self, cluster: &mut ClusterSnapshot, object: Object) {
        let Ok(pod) = object.decode::<Pod>() else {
            return;
        };
        let facts = cluster.add_pod_of_any_scheduler(&pod, object);
        let metadata = &pod.metadata;
        let controller = Owner::controller_of(metadata);
        let scheduler = &pod.spec.scheduler_name;
        let format = (cluster.settings().format_of(scheduler))
            .unwrap_or_else(|| podgroup_formats::default_for(scheduler))
            .info();
        let gang = Grouping::of(cluster.settings(), metadata, format);
        let workload = gang.workload.as_ref().map(Owner::from);
        let missing_rule = MissingRule::of(&cluster.rules_that_are_off, metadata, &gang, format);
        let by_labels = match &missing_rule {
            Some(missing) => Some(Owner::from(&missing.workload)),
            None => workload.clone().filter(|_| gang.rule.is_some()),
        };
        self.owners.insert(
            Owner::new("Pod", &metadata.name),
            controller.clone().or(by_labels),
        );

        let membership = membership(cluster.settings(), metadata, &pod.spec.scheduler_name).ok();
        let grouped_by = membership.map(|membership| {
            if membership.our_group() == Some(gang.group) {
                describe::grouped_by(&gang)
            } else {
                "the name on the pod".into()
            }
        });
        self.pods.push(FoundPod {
            facts,
            controller,
            workload,
            missing_rule,
            grouped_by,
        });
    }

    /// Returns `first` and then its owners, from the nearest to the topmost.
    pub fn chain(&self, first: Option<Owner>) -> impl Iterator<Item = Owner> {
        std::iter::successors(first, |object| self.owners.get(object)?.clone()).take(LONGEST_CHAIN)
    }

    /// Returns whether the object is one of the workloads, or owns one.
    pub fn knows(&self, wanted: &ObjectRef) -> bool {
        let mut objects = self.owners.keys().chain(self.owners.values().flatten());
        objects.any(|object| wanted.is(&object.kind, &object.name))
    }

    /// Returns what the namespace's pods hold of each node.
    pub fn node_usage(&self) -> BTreeMap<Text, Resources> {
        let mut usage = BTreeMap::<Text, Resources>::new();
        for FoundPod { facts, .. } in &self.pods {
            if let Some(node) = facts.node.as_ref().filter(|_| !facts.phase.is_finished()) {
                add_pods(
                    usage.entry(node.clone()).or_default(),
                    &facts.demand.requests,
                    1,
                );
            }
        }
        usage
    }
}
