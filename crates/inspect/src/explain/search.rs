//! Picks the pods and groups that belong to the object that the user named. Nothing here does I/O.

use super::directory::{Directory, FoundPod, Owner};
use super::object_ref::ObjectRef;
use crate::cluster::ClusterSnapshot;
use crate::pod_summary::PodSummary;
use crate::stored_group::GroupId;
use podgroup_formats::KIND as POD_GROUP;
use podgroup_plan::record::Reference;
use podgroup_plan::{MemberCounts, Text};
use std::collections::{BTreeMap, BTreeSet};

/// The pods that the user asked about in one group.
#[derive(Default)]
pub struct FoundGang<'a> {
    pub pods: Vec<&'a FoundPod>,
    pub summary: PodSummary,
}

pub struct Search<'a> {
    pub wanted: &'a ObjectRef,
    pub cluster: &'a ClusterSnapshot,
    pub directory: &'a Directory,
}

impl<'a> Search<'a> {
    /// The pods that are not served have no group.
    pub fn find_gangs(&self) -> BTreeMap<Option<&'a GroupId>, FoundGang<'a>> {
        let wanted_groups: BTreeSet<_> = self
            .cluster
            .groups
            .keys()
            .filter(|id| self.is_wanted_group(id))
            .collect();
        let mut gangs = BTreeMap::<_, FoundGang<'_>>::new();
        for pod in &self.directory.pods {
            let group = pod.facts.group.as_ref().ok();
            let is_wanted = if self.wanted.is_kind("Pod") {
                self.wanted.name == pod.facts.name
            } else {
                group.is_some_and(|id| wanted_groups.contains(id)) || self.is_owned_by_wanted(pod)
            };
            if is_wanted {
                let gang = gangs.entry(group).or_default();
                gang.pods.push(pod);
                gang.summary.add(&pod.facts);
            }
        }
        for (id, observed) in &self.cluster.groups {
            let is_left_over = observed.pods().counts == MemberCounts::default();
            if wanted_groups.contains(id) && (is_left_over || self.wanted.is_kind(POD_GROUP)) {
                gangs.entry(Some(id)).or_default();
            }
        }
        if let Some(variant) = &self.wanted.variant {
            let is_it = |id: &GroupId| {
                self.cluster.variants_of(id).contains(variant)
                    || self.is_gang_named(id, &self.wanted.whole_name())
            };
            gangs.retain(|id, _| id.is_some_and(is_it));
        }
        gangs
    }

    /// A gang's own name may have a colon too, so it is compared both with and without the variant.
    fn is_gang_named(&self, id: &GroupId, name: &str) -> bool {
        self.wanted.is_kind("Gang")
            && self
                .cluster
                .gang_name(id, self.cluster.stored_group(id).as_ref())
                == Some(name)
    }

    /// Returns whether a workload belongs to the wanted object and still wants pods, so that its failures matter.
    pub fn has_to_create_pods(&self, namespace: &Text, workload: &Reference) -> bool {
        self.leads_to_wanted(Some(workload.into()))
            && self.cluster.may_want_pods(namespace, workload)
    }

    fn is_wanted_group(&self, id: &GroupId) -> bool {
        let owner = || Owner::controller_of(&self.cluster.stored_group(id)?.metadata);
        self.wanted.is(POD_GROUP, &id.name)
            || self.is_gang_named(id, &self.wanted.name)
            || self.is_gang_named(id, &self.wanted.whole_name())
            || self.leads_to_wanted(owner())
    }

    fn is_owned_by_wanted(&self, pod: &FoundPod) -> bool {
        let by_rule_that_is_off = pod
            .missing_rule
            .as_ref()
            .map(|missing| Owner::from(&missing.workload));
        let owners = [
            pod.controller.clone(),
            pod.workload.clone(),
            by_rule_that_is_off,
        ];
        owners.into_iter().any(|owner| self.leads_to_wanted(owner))
    }

    fn leads_to_wanted(&self, first: Option<Owner>) -> bool {
        self.directory
            .chain(first)
            .any(|object| self.wanted.is(&object.kind, &object.name))
    }
}
