//! Holds the model schedulers to the real ones.
//!
//! `hack/test` runs the table of cases against each model, and `hack/e2e-operators` against each real scheduler.
//! Where the two differ, the model is wrong.

mod cases;

pub use cases::{Case, Event, cases};

use crate::cluster::{Cluster, GROUPS, PODS, Pods};
use crate::{NAMESPACES, Scheduler, Slot, Workload};
use serde_json::{Value, json};

const NAMESPACE: &str = NAMESPACES[0];
const GROUP: &str = "gang";

impl Case {
    /// Returns how many pods run before the event and after it, if the case applies to this scheduler.
    pub fn expected_on(&self, scheduler: &str) -> Option<[usize; 2]> {
        let outcome = self.running.iter().find(|(name, _)| *name == scheduler);
        outcome.map(|(_, running)| *running)
    }

    /// Returns how many pods the model runs before the event and after it.
    pub fn run_on_model(&self, scheduler: &'static Scheduler) -> [usize; 2] {
        let mut cluster = Cluster::new(scheduler);
        (cluster.gpus, cluster.queue_limit) = (self.gpus, self.queue_limit);
        let mut group = self.group.clone();
        group["metadata"]["name"] = GROUP.into();
        if let Some(gpus) = self.reserved_gpus {
            group["spec"]["minResources"] = json!({"cpu": gpus.to_string()});
        }
        cluster.create(GROUPS, NAMESPACE, group.clone());
        for labels in &self.pods {
            add_pod(&mut cluster, labels);
        }
        let before = run_scheduler(&mut cluster);
        if let Some(event) = self.event {
            apply(&mut cluster, event, group, &before);
        }
        [before.len(), run_scheduler(&mut cluster).len()]
    }
}

fn add_pod(cluster: &mut Cluster, labels: &Value) {
    let mut pod = cluster.new_pod(Workload {
        namespace: NAMESPACE,
        slot: Slot::Bare,
    });
    pod["metadata"]["labels"] = labels.clone();
    cluster.set_mark(&mut pod, GROUP);
    cluster.create(PODS, NAMESPACE, pod);
}

/// Returns the pods that run once the scheduler has done all that it will do.
fn run_scheduler(cluster: &mut Cluster) -> Pods {
    for object in cluster.all(GROUPS) {
        let (_, chosen) = cluster.try_group(&object, 0);
        cluster.bind(&chosen);
        let group = cluster.view(&object);
        for pod in group.running().iter().filter(|_| group.is_stale()) {
            cluster.delete(pod);
        }
    }
    let mut pods = cluster.all(PODS);
    pods.retain(|pod| pod.is_running());
    pods
}

fn apply(cluster: &mut Cluster, event: Event, mut manifest: Value, running: &Pods) {
    let Some(group) = cluster.get(GROUPS, NAMESPACE, GROUP) else {
        return;
    };
    match event {
        Event::NextWaveBegins => {
            for pod in running {
                cluster.edit(pod, |pod| pod["status"]["phase"] = "Succeeded".into());
            }
            add_pod(cluster, &json!({}));
        }
        Event::PodIsDeleted => running.iter().take(1).for_each(|pod| cluster.delete(pod)),
        Event::MinMemberBecomes(size) => {
            cluster.edit(&group, |group| group["spec"]["minMember"] = size.into());
        }
        Event::GroupIsReplaced(size) => {
            cluster.delete(&group);
            manifest["spec"]["minMember"] = size.into();
            cluster.create(GROUPS, NAMESPACE, manifest);
        }
        Event::UrgentPodArrives => {
            let group = cluster.view(&group);
            let victims = group
                .spare_pods()
                .pop()
                .map_or_else(|| group.running(), |spare| vec![spare]);
            victims.iter().for_each(|pod| cluster.delete(pod));
        }
    }
}
