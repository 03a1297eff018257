//! Sorts pods by their relation to one group.

use crate::cluster::{Cluster, PODS, Pods};
use crate::controllers::is_owned_by;
use crate::lag::Lag;
use crate::revision::Revision;
use crate::workload::{GANG, Slot};
use std::rc::Rc;
use uuid::Uuid;

pub struct Oracle<'a> {
    pub cluster: &'a Cluster,
    pub lag: &'a Lag,
    /// The rules for Fleets and Pipelines are on.
    pub has_all_rules: bool,
    /// `partialGangTimeout` is on.
    pub may_evict: bool,
}

/// The served pods that bear on one group, whether or not the scheduler sees them.
#[derive(Default)]
pub struct Gang {
    /// The live pods that name the group, or are unmarked and belong in it.
    pub live: Pods,
    pub succeeded: Pods,
    /// A live pod that would still join the group if it were created now.
    pub sample: Option<Rc<Revision>>,
    /// Some of the gang's pods are in another group, or the group has pods of another gang.
    pub is_mixed_up: bool,
}

impl Oracle<'_> {
    /// Returns the name of the group that a pod would join if it were created now.
    pub fn desired_group(&self, pod: &Revision) -> String {
        // These are the released derivations of names, spelt out.
        let derived = |parts: &[&str]| {
            let text: String = parts
                .iter()
                .map(|part| format!("{}:{part}", part.len()))
                .collect();
            format!(
                "podgroup-{}",
                Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes())
            )
        };
        let is_under_rule =
            pod.slot == Slot::Suite || (pod.slot == Slot::Fleet && self.has_all_rules);
        match pod.annotation(GANG) {
            Some(gang) => derived(&["gang", pod.namespace, gang]),
            None if pod.slot == Slot::Service && self.cluster.scheduler.has_role_minimums => {
                let revision = pod.label("revision").unwrap_or_default();
                derived(&["rule", "service", pod.namespace, "service", revision])
            }
            None if is_under_rule => {
                derived(&["rule", pod.slot.name(), pod.namespace, pod.slot.name()])
            }
            None => format!("podgroup-{}", pod.owner_uid().unwrap_or(pod.uid())),
        }
    }

    pub fn gang(&self, namespace: &str, name: &str) -> Gang {
        let mut gang = Gang::default();
        let pods = self.cluster.all_in(PODS, namespace);
        for pod in
            pods.filter(|pod| pod.slot != Slot::Unserved && (pod.is_live() || pod.has_succeeded()))
        {
            let belongs = self.desired_group(pod) == name;
            let is_member = pod.mark().map_or(belongs, |mark| mark == name);
            if !is_member {
                gang.is_mixed_up |= belongs && pod.is_live();
                continue;
            }
            let has_lost_owner = pod.slot.kind().is_some() && self.owner_of(pod).is_none();
            gang.is_mixed_up |= !belongs || has_lost_owner;
            if pod.has_succeeded() {
                gang.succeeded.push(pod.clone());
                continue;
            }
            gang.live.push(pod.clone());
            if belongs {
                gang.sample = Some(pod.clone());
            }
        }
        gang
    }

    /// Returns the workload that owns a pod, if it still exists.
    pub fn owner_of(&self, pod: &Revision) -> Option<Rc<Revision>> {
        let workload = self.cluster.get_workload(pod.workload());
        workload.filter(|workload| is_owned_by(pod, workload))
    }
}

impl Gang {
    pub fn running(&self) -> Pods {
        self.live
            .iter()
            .filter(|pod| pod.is_running())
            .cloned()
            .collect()
    }

    pub fn pending(&self) -> Pods {
        self.live
            .iter()
            .filter(|pod| pod.is_pending())
            .cloned()
            .collect()
    }
}
