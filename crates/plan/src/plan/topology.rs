//! Finds the topology that a gang, its roles and its replicas ask for, in the terms of their scheduler.
//!
//! Our own annotations come first. Then come the scheduler's own keys, on an owner or on the pods.

use super::gang::Gang;
use crate::record::{Fields, Role};
use crate::{EventNote, EventReason, HintSources, LevelTerms, Text, TextMap, keys, quoted};

/// The keys of our two annotations for one scope: the required level, and the preferred one.
type LevelKeys = [&'static str; 2];
const GANG_KEYS: LevelKeys = [keys::REQUIRED_TOPOLOGY, keys::PREFERRED_TOPOLOGY];
const REPLICA_KEYS: LevelKeys = [
    keys::REPLICA_REQUIRED_TOPOLOGY,
    keys::REPLICA_PREFERRED_TOPOLOGY,
];

impl Gang<'_> {
    /// Returns the fields that keep the whole gang together.
    pub fn topology(&self, sources: &HintSources<'_>, notes: &mut Vec<EventNote>) -> Fields {
        self.warn_of_misplaced_levels(sources, notes);
        let on_owners = self.annotations_of_owners();
        // Where each replica is a gang of its own, as in a LeaderWorkerSet, the two scopes are the same.
        let is_one_replica = self
            .snapshot
            .workload
            .info()
            .is_some_and(|info| info.has_several_gangs)
            && !self.has_replica_label();
        let mut level_keys =
            std::iter::once(GANG_KEYS).chain(is_one_replica.then_some(REPLICA_KEYS));
        // A named gang has no workload of its own, so its pods speak for it.
        let of_named_gang = sources
            .pod_metadata()
            .filter(|_| self.is_named())
            .map(|pod| &pod.annotations);
        let with_levels: Vec<_> = on_owners.iter().copied().chain(of_named_gang).collect();
        if let Some(fields) =
            level_keys.find_map(|keys| self.topology_of_levels(keys, &with_levels, notes))
        {
            return fields;
        }

        let on_pods = self.topology_of_pods(sources, notes);
        let owners = self.owners.of_gang().iter();
        let stated = owners.flat_map(|owner| {
            let annotations = self
                .policy
                .inherit_owner_annotations
                .then_some(&owner.metadata.annotations);
            annotations.into_iter().chain([&owner.topology])
        });
        let on_owners = stated
            .filter_map(|annotations| self.own_topology(annotations, notes))
            .next();
        let (first, second) = if self.snapshot.format.info().prefers_topology_of_pods {
            (on_pods, on_owners)
        } else {
            (on_owners, on_pods)
        };
        if first.is_some() && second.is_some() && first != second {
            note_disagreement("the workload and its pods", notes);
        }
        first.or(second).unwrap_or_default()
    }

    /// Returns the fields that keep all of a role's pods together.
    pub fn topology_of_role(&self, role: &Role, notes: &mut Vec<EventNote>) -> Fields {
        self.topology_of_levels(GANG_KEYS, &[&role.topology], notes)
            .or_else(|| self.own_topology(&role.topology, notes))
            .unwrap_or_default()
    }

    /// Returns the fields that keep the pods of each of a role's replicas together.
    pub fn topology_of_replicas(&self, role: &Role, notes: &mut Vec<EventNote>) -> Fields {
        if role.replica_size == 1 || !self.has_replica_label() {
            return Fields::new();
        }
        let on_role = [&role.replica_topology];
        self.topology_of_levels(REPLICA_KEYS, &on_role, notes)
            .or_else(|| self.topology_of_levels(GANG_KEYS, &on_role, notes))
            .or_else(|| self.topology_of_levels(REPLICA_KEYS, &self.annotations_of_owners(), notes))
            .or_else(|| self.own_topology(&role.replica_topology, notes))
            .unwrap_or_default()
    }

    fn has_replica_label(&self) -> bool {
        self.roles
            .as_ref()
            .is_some_and(|roles| roles.set.labels.replica.is_some())
    }

    /// Returns each owner's annotations and then those that its rule gave, from the nearest owner up.
    fn annotations_of_owners(&self) -> Vec<&TextMap> {
        let owners = self.owners.of_gang().iter();
        owners
            .flat_map(|owner| [&owner.metadata.annotations, &owner.topology])
            .collect()
    }

    /// Returns `None` if the annotations name no level that the scheduler knows.
    fn topology_of_levels(
        &self,
        keys: LevelKeys,
        annotations: &[&TextMap],
        notes: &mut Vec<EventNote>,
    ) -> Option<Fields> {
        let [required, preferred] = keys.map(|key| {
            let level = annotations.iter().find_map(|map| non_empty(map, key))?;
            self.terms_of_level(key, level, key == keys[0], notes)
        });
        (required.is_some() || preferred.is_some())
            .then(|| self.snapshot.format.topology_of_levels(required, preferred))
    }

    fn terms_of_level(
        &self,
        key: &str,
        level: &str,
        is_required: bool,
        notes: &mut Vec<EventNote>,
    ) -> Option<&LevelTerms> {
        let format = self.snapshot.format.info();
        let cause_and_fix = match self.policy.topology_levels.get(level.trim()) {
            _ if !format.has_topology && !is_required => return None,
            _ if !format.has_topology => format!(
                "the {} format has no topology; use Volcano or KAI",
                format.name
            ),
            Some(terms) if terms.contains_key(format.name) => return terms.get(format.name),
            Some(_) => format!(
                "that level has no entry for {}; add one to topologyLevels",
                format.name
            ),
            None => {
                let known: Vec<_> = self
                    .policy
                    .topology_levels
                    .keys()
                    .map(|name| &**name)
                    .collect();
                format!(
                    "topologyLevels has no such level; add it there, or use one of [{}]",
                    known.join(", ")
                )
            }
        };
        notes.push(EventReason::TopologyIgnored.note(format!(
            "{key} is {}, which is ignored, because {cause_and_fix}",
            quoted(level)
        )));
        None
    }

    fn own_topology(&self, annotations: &TextMap, notes: &mut Vec<EventNote>) -> Option<Fields> {
        let fields = self
            .snapshot
            .format
            .topology_of_own_keys(annotations, notes);
        (!fields.is_empty()).then_some(fields)
    }

    fn topology_of_pods(
        &self,
        sources: &HintSources<'_>,
        notes: &mut Vec<EventNote>,
    ) -> Option<Fields> {
        // The pods of one owner differ only while its template changes, and then the sample has the newest.
        let has_unlike_pods = self.roles.is_some() || self.is_named();
        let pods = if has_unlike_pods {
            sources.pods
        } else {
            std::slice::from_ref(&sources.pod)
        };
        // Keys that the rule has read for one role alone say nothing about the gang.
        let roles = self.roles.iter().flat_map(|roles| &roles.set.roles);
        let of_roles: Vec<_> = roles
            .filter_map(|role| self.own_topology(&role.topology, notes))
            .collect();

        let all = pods
            .iter()
            .filter_map(|pod| self.own_topology(&pod.metadata.annotations, notes));
        let of_gang: Vec<_> = all.filter(|fields| !of_roles.contains(fields)).collect();
        if of_gang.iter().any(|fields| *fields != of_gang[0]) {
            note_disagreement("the gang's pods", notes);
        }
        of_gang.into_iter().next()
    }

    fn warn_of_misplaced_levels(&self, sources: &HintSources<'_>, notes: &mut Vec<EventNote>) {
        let on_owners = self.annotations_of_owners();
        let is_on_owner = |key: &str| on_owners.iter().any(|map| non_empty(map, key).is_some());
        let is_on_pod = |key: &str| {
            sources
                .pod_metadata()
                .any(|pod| non_empty(&pod.annotations, key).is_some())
        };

        let mut all_keys = GANG_KEYS.into_iter().chain(REPLICA_KEYS);
        if !self.is_named()
            && let Some(key) = all_keys.find(|key| is_on_pod(key) && !is_on_owner(key))
        {
            notes.push(EventReason::TopologyIgnored.note(format!(
                "{key} is on the pod template, where it has no effect; move it to the workload's own annotations"
            )));
        }
        let has_replicas = self.has_replica_label()
            || self
                .snapshot
                .workload
                .info()
                .is_some_and(|info| info.has_several_gangs);
        if !has_replicas && let Some(key) = REPLICA_KEYS.into_iter().find(|key| is_on_owner(key)) {
            notes.push(EventReason::TopologyIgnored.note(format!(
                "{key} is ignored, because no rule tells this workload's replicas apart; \
                 use {} for the whole gang, or give its rule a pods.replicaLabel",
                keys::REQUIRED_TOPOLOGY
            )));
        }
    }
}

fn non_empty<'a>(annotations: &'a TextMap, key: &str) -> Option<&'a Text> {
    annotations.get(key).filter(|value| !value.is_empty())
}

fn note_disagreement(who: &str, notes: &mut Vec<EventNote>) {
    notes.push(EventReason::MembersDisagree.note(format!(
        "{who} ask for different topologies, but a gang has only one; ask for it in one place"
    )));
}
