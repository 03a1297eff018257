//! A workload with one `lead` and two `work` pods, and its operator. It is shaped like a LeaderWorkerSet's replica.

use crate::cluster::Cluster;
use crate::controllers::{is_owned_by, terminate};
use crate::pipeline::gpus_of;
use crate::workload::Workload;
use serde_json::json;

pub const SERVING_RULE: &str = r#"{name: serving, apiVersion: example.com/v1, kind: Serving,
    pods: {roleLabel: role, areRecreated: true}, roles: "[
      {'name': 'lead', 'count': 1, 'template': object.spec.lead},
      {'name': 'work', 'count': 2, 'template': object.spec.work,
        'starts': object.spec.leaderFirst ? 'onceOthersRun' : 'now'}]"}"#;

pub const PLACES: [(&str, u64); 3] = [("lead", 0), ("work", 0), ("work", 1)];

impl Cluster {
    pub fn create_serving(&mut self, workload: Workload, is_leader_first: bool) {
        let template = |role| json!({"spec": {"containers": [{"resources": {"requests": {"cpu": gpus_of(role)}}}]}});
        let spec = json!({"leaderFirst": is_leader_first, "lead": template("lead"), "work": template("work")});
        let serving = json!({"metadata": {"name": workload.slot.name()}, "spec": spec});
        self.create("servings", workload.namespace, serving);
    }

    /// Does one round of the operator: it deletes the pods that have ended, and creates up to `batch` missing ones.
    pub fn sync_serving(&mut self, workload: Workload, batch: usize) {
        let Some(serving) = self.get_workload(workload) else {
            return;
        };
        let mut pods = self.pods_of(workload);
        pods.retain(|pod| is_owned_by(pod, &serving));
        for pod in pods.iter().filter(|pod| pod.has_finished()) {
            self.edit(pod, terminate);
        }
        let live_in = |role, index: u64| {
            let mut live = pods.iter().filter(|pod| pod.is_live());
            live.find(|pod| {
                pod.label("role") == Some(role) && pod.label("index") == Some(&index.to_string())
            })
        };
        let may_have_workers = serving.value["spec"]["leaderFirst"] == false
            || live_in("lead", 0).is_some_and(|lead| lead.is_running());
        let missing = PLACES.into_iter().filter(|&(role, index)| {
            live_in(role, index).is_none() && (role == "lead" || may_have_workers)
        });
        for (role, index) in missing.take(batch) {
            let pod = self.new_pod_in_role(workload, &serving, role, index);
            self.create_pod(workload.namespace, pod);
        }
    }
}
