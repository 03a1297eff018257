//! What a list of a namespace's pods says about the gangs that are about to be evicted.

use podgroup_plan::record::Phase;
use podgroup_plan::{GroupName, MemberCounts, Text, Uid};
use podgroup_watchers::{GroupKey, is_refused, is_scheduled, mark_of, phase_of};
use podgroup_wire::Pod;
use std::collections::BTreeMap;

/// The pods of some groups of one namespace, as the API server has just listed them.
#[derive(Clone, Debug)]
pub struct ListedMembers {
    pub(crate) namespace: Text,
    pub(crate) by_group: BTreeMap<GroupKey, Members>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Members {
    pub counts: MemberCounts,
    pub refused: u32,
    pub scheduled: Vec<(Text, Uid)>,
}

impl ListedMembers {
    /// Starts the answer to `Action::ListMembers`.
    pub fn new(namespace: &Text, groups: &[GroupKey]) -> Self {
        let without_pods = |key: &GroupKey| (key.clone(), Members::default());
        Self {
            namespace: namespace.clone(),
            by_group: groups.iter().map(without_pods).collect(),
        }
    }

    /// Takes in any pod of the namespace.
    pub fn add(&mut self, pod: &Pod) {
        let metadata = &pod.metadata;
        for format in podgroup_formats::ALL {
            let key = mark_of(metadata, format)
                .and_then(GroupName::parse)
                .map(|name| GroupKey {
                    name,
                    format,
                    namespace: self.namespace.clone(),
                });
            let Some(members) = key.and_then(|key| self.by_group.get_mut(&key)) else {
                continue;
            };
            let phase = phase_of(pod);
            members.counts.add(phase, is_scheduled(pod), 1);
            members.refused += u32::from(phase == Phase::Live && is_refused(pod));
            if phase == Phase::Live && is_scheduled(pod) {
                let (name, uid) = (metadata.name.as_str(), metadata.uid.as_str());
                members.scheduled.push((name.into(), uid.into()));
            }
        }
    }
}
