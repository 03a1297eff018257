//! Finds the topology that a gang, its roles and its replicas ask for, in the terms of their scheduler.
//!
//! Our own annotations come first. Then come the scheduler's own keys, on an owner or on the pods.

use crate::context::Context;
use crate::event::{EventNote, EventReason};
use crate::format::TopologyFormat;
use crate::gang::{Gang, GangKind, GangRole};
use crate::hints::HintSources;
use crate::keys;
use crate::policy::LevelTerms;
use crate::record::{Fields, Role};
use crate::text::{Text, TextMap, quoted};

/// The keys of our two annotations for one scope: the required level, and the preferred one.
type LevelKeys = [&'static str; 2];
const GANG_KEYS: LevelKeys = [keys::REQUIRED_TOPOLOGY, keys::PREFERRED_TOPOLOGY];
const REPLICA_KEYS: LevelKeys = [
    keys::REPLICA_REQUIRED_TOPOLOGY,
    keys::REPLICA_PREFERRED_TOPOLOGY,
];

/// Returns the fields that keep the whole gang together.
pub(super) fn of_gang(
    context: &Context<'_>,
    gang: &Gang<'_>,
    sources: &HintSources<'_>,
    notes: &mut Vec<EventNote>,
) -> Fields {
    Reader::new(context, gang.kind).topology(&gang.roles, sources, notes)
}

/// Gives each of a rule's roles the fields that keep it, and each of its replicas, together.
pub(super) fn add_to_roles(context: &Context<'_>, gang: &mut Gang<'_>, notes: &mut Vec<EventNote>) {
    let reader = Reader::new(context, gang.kind);
    if let GangKind::Roles(_) = gang.kind {
        for role in &mut gang.roles {
            role.topology = reader.topology_of_role(&role.role, notes);
            role.replica_topology = reader.topology_of_replicas(role, notes);
        }
    }
}

struct Reader<'a> {
    context: &'a Context<'a>,
    kind: GangKind<'a>,
    /// This is `None` for a scheduler that knows no topology.
    format: Option<&'a dyn TopologyFormat>,
}

impl<'a> Reader<'a> {
    fn new(context: &'a Context<'a>, kind: GangKind<'a>) -> Self {
        let format = context.snapshot.format.topology();
        Self {
            context,
            kind,
            format,
        }
    }

    fn topology(
        &self,
        roles: &[GangRole<'_>],
        sources: &HintSources<'_>,
        notes: &mut Vec<EventNote>,
    ) -> Fields {
        self.warn_of_misplaced_levels(sources, notes);
        let on_owners = self.annotations_of_owners();
        // Where each replica is a gang of its own, as in a LeaderWorkerSet, the two scopes are the same.
        let is_one_replica = self.has_several_gangs() && !self.has_replica_label();
        let mut level_keys =
            std::iter::once(GANG_KEYS).chain(is_one_replica.then_some(REPLICA_KEYS));
        // A named gang has no workload of its own, so its pods speak for it.
        let of_named_gang = sources
            .pod_metadata()
            .filter(|_| self.kind == GangKind::Named)
            .map(|pod| &pod.annotations);
        let with_levels: Vec<_> = on_owners.iter().copied().chain(of_named_gang).collect();
        if let Some(fields) =
            level_keys.find_map(|keys| self.topology_of_levels(keys, &with_levels, notes))
        {
            return fields;
        }

        let on_pods = self.topology_of_pods(roles, sources, notes);
        let owners = self.context.owners_of_gang().iter();
        let stated = owners.flat_map(|owner| {
            let annotations = self
                .context
                .policy
                .inherit_owner_annotations
                .then_some(&owner.metadata.annotations);
            annotations.into_iter().chain([&owner.topology])
        });
        let on_owners = stated
            .filter_map(|annotations| self.own_topology(annotations, notes))
            .next();
        if on_pods.is_some() && on_owners.is_some() && on_pods != on_owners {
            note_disagreement("the workload and its pods", notes);
        }
        let chosen = self
            .format
            .and_then(|format| format.choose(on_pods, on_owners));
        chosen.unwrap_or_default()
    }

    fn topology_of_role(&self, role: &Role, notes: &mut Vec<EventNote>) -> Fields {
        self.topology_of_levels(GANG_KEYS, &[&role.topology], notes)
            .or_else(|| self.own_topology_of_role(role, notes))
            .unwrap_or_default()
    }

    fn topology_of_replicas(&self, role: &GangRole<'_>, notes: &mut Vec<EventNote>) -> Fields {
        if !self.has_replica_label() || (role.role.replica_size == 1 && !role.has_followers()) {
            return Fields::new();
        }
        let on_role = [&role.role.replica_topology];
        let fields = self
            .topology_of_levels(REPLICA_KEYS, &on_role, notes)
            .or_else(|| self.topology_of_levels(GANG_KEYS, &on_role, notes))
            .or_else(|| self.topology_of_levels(REPLICA_KEYS, &self.annotations_of_owners(), notes))
            .or_else(|| self.own_topology(&role.role.replica_topology, notes))
            .unwrap_or_default();
        if role.role.replica_size == 1 && !fields.is_empty() {
            notes.push(EventReason::TopologyIgnored.note(format!(
                "the topology of each replica of the role {} is ignored, because a replica has only one pod when it is placed; \
                 remove it, or have the workload create all of a replica's pods at once",
                quoted(&role.role.name)
            )));
            return Fields::new();
        }
        fields
    }

    fn has_replica_label(&self) -> bool {
        matches!(self.kind, GangKind::Roles(labels) if labels.replica.is_some())
    }

    fn has_several_gangs(&self) -> bool {
        let workload = self.context.snapshot.workload.info();
        workload.is_some_and(|info| info.has_several_gangs)
    }

    /// Returns each owner's annotations and then those that its rule gave, from the nearest owner up.
    fn annotations_of_owners(&self) -> Vec<&TextMap> {
        let owners = self.context.owners_of_gang().iter();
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
        let format = self
            .format
            .filter(|_| required.is_some() || preferred.is_some())?;
        Some(format.of_levels(required, preferred))
    }

    fn terms_of_level(
        &self,
        key: &str,
        level: &str,
        is_required: bool,
        notes: &mut Vec<EventNote>,
    ) -> Option<&LevelTerms> {
        let format = self.context.snapshot.format.info();
        let cause_and_fix = match self.context.policy.topology_levels.get(level.trim()) {
            _ if self.format.is_none() && !is_required => return None,
            _ if self.format.is_none() => format!(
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
                    .context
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
        Some(self.format?.of_own_keys(annotations, notes)).filter(|fields| !fields.is_empty())
    }

    fn own_topology_of_role(&self, role: &Role, notes: &mut Vec<EventNote>) -> Option<Fields> {
        let on_its_pods = |notes| Some(self.format?.of_one_role(&role.annotations, notes));
        let fields = self
            .own_topology(&role.topology, notes)
            .or_else(|| on_its_pods(notes));
        fields.filter(|fields| !fields.is_empty())
    }

    fn topology_of_pods(
        &self,
        roles: &[GangRole<'_>],
        sources: &HintSources<'_>,
        notes: &mut Vec<EventNote>,
    ) -> Option<Fields> {
        // Keys that speak for one role alone say nothing about the gang.
        let of_roles: Vec<_> = (roles.iter())
            .filter_map(|role| self.own_topology_of_role(&role.role, notes))
            .collect();

        let all = sources
            .pods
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
        if self.kind != GangKind::Named
            && let Some(key) = all_keys.find(|key| is_on_pod(key) && !is_on_owner(key))
        {
            notes.push(EventReason::TopologyIgnored.note(format!(
                "{key} is on the pod template, where it has no effect; move it to the workload's own annotations"
            )));
        }
        let has_replicas = self.has_replica_label() || self.has_several_gangs();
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
