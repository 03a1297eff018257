//! Fills a [`ClusterSnapshot`] from the API server.

use crate::cluster::ClusterSnapshot;
use podgroup_client::{Client, suggested_fix};
use podgroup_config::Settings;
use podgroup_index::SourceState;
use podgroup_plan::Text;
use podgroup_watchers::{Resource, WorkloadWatcher};
use podgroup_wire::{Collection, Encoding, Object};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io::IsTerminal;

/// How much is kept of each pending pod.
#[derive(Clone, Copy, PartialEq)]
pub enum PodDetail {
    Requests,
    WithNodeConstraints,
}

/// Reads `namespaces`, or all that the controller serves if the set is empty. A list that fails becomes a note.
pub async fn gather(
    client: &Client,
    settings: Settings,
    namespaces: BTreeSet<Text>,
    detail: PodDetail,
) -> ClusterSnapshot {
    let mut cluster = new_snapshot(settings, namespaces);
    cluster.reads_node_constraints = detail == PodDetail::WithNodeConstraints;
    let lister = Lister::new(client, cluster, |_: &_, _: &_| {});
    // The groups are listed before the pods, so that each pod can be counted in its group and then forgotten.
    let groups_then_pods = async {
        lister
            .list_all(|resource| matches!(resource, Resource::PodGroups(_)))
            .await;
        lister
            .list_all(|resource| matches!(resource, Resource::Pods(_)))
            .await;
    };
    let the_rest = lister
        .list_all(|resource| matches!(resource, Resource::Workloads(_) | Resource::Namespaces(_)));
    tokio::join!(groups_then_pods, the_rest);
    let mut cluster = lister.finish();
    if cluster.has_all_pods {
        list_unserved_pods(client, &mut cluster).await;
    }
    cluster
}

/// Leaves the pods to the caller. `on_workload` sees each workload as well.
pub async fn gather_without_pods(
    client: &Client,
    settings: Settings,
    namespaces: BTreeSet<Text>,
    on_workload: impl Fn(&WorkloadWatcher, &Object),
) -> ClusterSnapshot {
    let lister = Lister::new(client, new_snapshot(settings, namespaces), on_workload);
    lister
        .list_all(|resource| !matches!(resource, Resource::Pods(_)))
        .await;
    lister.finish()
}

fn new_snapshot(mut settings: Settings, namespaces: BTreeSet<Text>) -> ClusterSnapshot {
    let unserved: Vec<_> = namespaces
        .iter()
        .filter(|name| !settings.serves_namespace(name))
        .cloned()
        .collect();
    if !namespaces.is_empty() {
        settings.namespaces = namespaces;
        settings.exclude_namespaces.extend(unserved.iter().cloned());
    }
    let mut cluster = ClusterSnapshot::new(settings, jiff::Timestamp::now().as_second());
    for namespace in unserved {
        cluster.notes.push(format!(
            "the controller does not serve the namespace {namespace}"
        ));
    }
    cluster
}

/// Runs several lists at once on one thread, which is why the snapshot is in a `RefCell`.
struct Lister<'a, F> {
    client: &'a Client,
    cluster: RefCell<ClusterSnapshot>,
    on_workload: F,
    progress: ReadCounter,
}

impl<'a, F: Fn(&WorkloadWatcher, &Object)> Lister<'a, F> {
    fn new(client: &'a Client, cluster: ClusterSnapshot, on_workload: F) -> Self {
        Self {
            client,
            cluster: RefCell::new(cluster),
            on_workload,
            progress: ReadCounter::default(),
        }
    }

    fn finish(self) -> ClusterSnapshot {
        self.progress.finish();
        self.cluster.into_inner()
    }

    async fn list_all(&self, is_wanted: fn(&Resource) -> bool) {
        let lists = self.cluster.borrow().sources();
        let wanted = lists.iter().filter(|list| is_wanted(&list.source.resource));
        futures::future::join_all(wanted.map(|list| self.list(list))).await;
    }

    async fn list(&self, list: &SourceState) {
        let resource = &list.source.resource;
        let collection = list.source.collection(self.cluster.borrow().settings());
        let listed = self.client.list(&collection, |object| {
            if let Resource::Workloads(watcher) = resource {
                (self.on_workload)(watcher, &object);
            }
            self.cluster.borrow_mut().add(list, object);
            self.progress.count_object();
        });
        let result = listed.await;
        let mut cluster = self.cluster.borrow_mut();
        match result {
            Ok(version) => cluster.end_list(list, version),
            Err(error) => {
                cluster.fail_list(list, &error);
                if error.is_not_found() && list.source.tolerates(&error) {
                    return;
                }
                if let Resource::Pods(_) = resource {
                    cluster.has_all_pods = false;
                }
                let fix = if error.is_forbidden() {
                    "ask for the right to list them"
                } else {
                    suggested_fix(&error)
                };
                cluster
                    .notes
                    .push(format!("cannot list {resource}: {error}; {fix}"));
            }
        }
    }
}

/// A group may only be called empty once the pods of the other schedulers have been seen too.
async fn list_unserved_pods(client: &Client, cluster: &mut ClusterSnapshot) {
    let namespaces = cluster.namespaces_with_idle_groups();
    for mut pods in pods_in(namespaces.iter().map(|name| &**name), cluster.settings()) {
        for scheduler in &cluster.settings().policy.scheduler_names {
            pods = pods.without_field("spec.schedulerName", scheduler);
        }
        let listed = client.list(&pods, |object| {
            if let Ok(pod) = object.decode() {
                cluster.add_pod(&pod, &object);
            }
        });
        if let Err(error) = listed.await {
            cluster.has_all_pods = false;
            cluster
                .notes
                .push(format!("cannot list the other schedulers' pods: {error}"));
        }
    }
}

/// Returns the collections that have the pods of these namespaces, and perhaps others.
/// A few small lists cost less than one of the whole cluster, but many cost more.
pub fn pods_in<'a>(
    namespaces: impl ExactSizeIterator<Item = &'a str>,
    settings: &Settings,
) -> Vec<Collection> {
    const MOST_LISTS: usize = 3;
    let may_list_all = settings.namespaces.is_empty();
    let collections = match namespaces.len() {
        lists if lists > MOST_LISTS && may_list_all => vec![Collection::new("v1", "pods", None)],
        _ => namespaces.map(Collection::pods).collect(),
    };
    collections
        .into_iter()
        .map(|pods| pods.encoded_as(Encoding::Protobuf))
        .collect()
}

/// Shows on standard error how many objects have been read.
#[derive(Default)]
struct ReadCounter {
    objects: Cell<usize>,
}

impl ReadCounter {
    /// On a terminal, one line is redrawn this often.
    const TERMINAL_STEP: usize = 2000;
    /// In a log, a new line is written this often.
    const LOG_STEP: usize = 10_000;

    fn count_object(&self) {
        let objects = self.objects.get() + 1;
        self.objects.set(objects);
        if !objects.is_multiple_of(Self::TERMINAL_STEP) {
            return;
        }
        if std::io::stderr().is_terminal() {
            eprint!("\rRead {objects} objects");
        } else if objects.is_multiple_of(Self::LOG_STEP) {
            eprintln!("Read {objects} objects");
        }
    }

    /// Erases the line on a terminal.
    fn finish(&self) {
        if self.objects.get() >= Self::TERMINAL_STEP && std::io::stderr().is_terminal() {
            eprint!("\r\x1b[K");
        }
    }
}
