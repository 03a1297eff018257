//! Finds the topology that a gang, its roles and its replicas ask for, in the terms of their scheduler.
//!
//! Our own annotations come first. Then come the scheduler's own keys, on an owner or on the pods.

use super::losses;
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

/// What a topology binds that some roles' pods ask for, and others' do not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    ThatRole,
    /// This is for a group that cannot hold a topology for each role. It keeps that role's pods together too.
    WholeGang,
}

/// Returns the fields that keep the whole gang together.
/// Gives each of a rule's roles the fields that keep it, and each of its replicas, together.
pub(super) fn assign(
    context: &Context<'_>,
    gang: &mut Gang<'_>,
    sources: &HintSources<'_>,
    scope: Scope,
    notes: &mut Vec<EventNote>,
) -> Assigned {
    let reader = Reader::new(context, gang.kind);
    let on_pods = reader.topology_on_pods_of_roles(&gang.roles, notes);
    let mut asked = on_pods.iter().flatten();
    let binds_roles = scope == Scope::ThatRole
        && matches!(gang.kind, GangKind::Roles(labels) if labels.tell_roles_apart())
        && !context.snapshot.has_hand_set_structure()
        && asked
            .next()
            .is_some_and(|first| asked.any(|other| other != first));
    let for_gang: Vec<_> = match gang.kind {
        GangKind::Roles(_) if binds_roles => Vec::new(),
        GangKind::Roles(_) => on_pods.iter().flatten().cloned().collect(),
        _ => (sources.pod_metadata())
            .filter_map(|pod| reader.own_topology(&pod.annotations, notes))
            .collect(),
    };
    let of_gang = reader.topology(for_gang, sources, notes);

    if matches!(gang.kind, GangKind::Roles(_)) && !context.snapshot.has_hand_set_structure() {
        for (role, on_its_pods) in gang.roles.iter_mut().zip(on_pods) {
            let by_rule = reader.topology_by_rule(&role.role, notes);
            role.topology = (by_rule.or(on_its_pods.filter(|_| binds_roles))).unwrap_or_default();
            role.replica_topology = reader.topology_of_replicas(role, notes);
            let group = role.role.topology_group.as_ref();
            role.group_topology = (group
                .and_then(|group| reader.topology_in(&group.topology, notes)))
            .unwrap_or_default();
        }
    }
    if of_gang.is_empty()
        && !gang
            .roles
            .iter()
            .any(|role| role.has_topology() || role.segments.is_some())
    {
        notes.extend(losses::note_on_kueues_topology(sources));
    }
    Assigned {
        of_gang,
        binds_roles,
    }
}

pub(super) struct Assigned {
    pub of_gang: Fields,
    /// The roles' pods ask for different topologies, and each role has been given its own.
    pub binds_roles: bool,
}

pub(super) struct Reader<'a> {
    context: &'a Context<'a>,
    kind: GangKind<'a>,
    /// This is `None` for a scheduler that knows no topology.
    format: Option<&'a dyn TopologyFormat>,
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context<'a>, kind: GangKind<'a>) -> Self {
        let format = context.snapshot.format.topology();
        Self {
            context,
            kind,
            format,
        }
    }

    /// `on_pods` has the topologies that the gang's pods ask for.
    fn topology(
        &self,
        mut on_pods: Vec<Fields>,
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

        on_pods.retain(|fields| !fields.is_empty());
        if on_pods.iter().any(|fields| *fields != on_pods[0]) {
            note_disagreement("the gang's pods", notes);
        }
        let on_pods = on_pods.into_iter().next();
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

    /// Returns the topology that the rule gives to this role alone.
    fn topology_by_rule(&self, role: &Role, notes: &mut Vec<EventNote>) -> Option<Fields> {
        let on_its_pods = |notes| Some(self.format?.of_one_role(&role.annotations, notes));
        self.topology_in(&role.topology, notes)
            .or_else(|| on_its_pods(notes))
            .filter(|fields| !fields.is_empty())
    }

    /// Returns what the pods or the template of each of a rule's roles ask for.
    /// A role has no say if nothing is known of its pods, or if its rule gives it a topology.
    fn topology_on_pods_of_roles(
        &self,
        roles: &[GangRole<'_>],
        notes: &mut Vec<EventNote>,
    ) -> Vec<Option<Fields>> {
        let of_role = |role: &GangRole<'_>| {
            let annotations = &role.requests()?.metadata.annotations;
            if role.is_left_out() || self.topology_by_rule(&role.role, notes).is_some() {
                return None;
            }
            Some(self.topology_in(annotations, notes).unwrap_or_default())
        };
        roles.iter().map(of_role).collect()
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
    pub fn annotations_of_owners(&self) -> Vec<&TextMap> {
        let owners = self.context.owners_of_gang().iter();
        owners
            .flat_map(|owner| [&owner.metadata.annotations, &owner.topology])
            .collect()
    }

    /// Returns `None` if the annotations name no level that the scheduler knows.
    pub fn topology_of_levels(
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

    /// Returns what one map asks for, in our annotations or else in the scheduler's own keys.
    fn topology_in(&self, annotations: &TextMap, notes: &mut Vec<EventNote>) -> Option<Fields> {
        self.topology_of_levels(GANG_KEYS, &[annotations], notes)
            .or_else(|| self.own_topology(annotations, notes))
    }

    fn own_topology(&self, annotations: &TextMap, notes: &mut Vec<EventNote>) -> Option<Fields> {
        Some(self.format?.of_own_keys(annotations, notes)).filter(|fields| !fields.is_empty())
    }

    fn warn_of_misplaced_levels(&self, sources: &HintSources<'_>, notes: &mut Vec<EventNote>) {
        let on_owners = self.annotations_of_owners();
        let is_on_owner = |key: &str| on_owners.iter().any(|map| non_empty(map, key).is_some());
        let is_on_pod = |key: &str| {
            sources
                .pod_metadata()
                .any(|pod| non_empty(&pod.annotations, key).is_some())
        };

        let mut unread_on_pods = match self.kind {
            GangKind::Named => Vec::new(),
            GangKind::Roles(_) => REPLICA_KEYS.to_vec(),
            _ => [GANG_KEYS, REPLICA_KEYS].concat(),
        }
        .into_iter();
        if let Some(key) = unread_on_pods.find(|key| is_on_pod(key) && !is_on_owner(key)) {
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
