//! Finds the segments that each role asks for, and says what is wrong with a request that cannot be met.

use super::topology::Reader;
use crate::context::Context;
use crate::event::{EventNote, EventReason};
use crate::gang::{Gang, GangKind, GangRole};
use crate::keys;
use crate::record::{DesiredPods, Fields, IndexOf, RoleLabels};
use crate::segments::Segments;
use crate::text::{TextMap, quoted};

const LEVEL_KEYS: [&str; 2] = [
    keys::SEGMENT_REQUIRED_TOPOLOGY,
    keys::SEGMENT_PREFERRED_TOPOLOGY,
];

/// Gives each role its segments, and the fields that keep each of them together.
pub(super) fn assign(context: &Context<'_>, gang: &mut Gang<'_>, notes: &mut Vec<EventNote>) {
    if context.snapshot.has_hand_set_structure() {
        return;
    }
    let (kind, labels) = (gang.kind, gang.labels());
    let reader = Reader::new(context, kind);
    for role in &mut gang.roles {
        let Some(request) = Request::of(context, &reader, role, notes) else {
            continue;
        };
        match divide(context, kind, labels, role, &request) {
            Ok(segments) => {
                if !segments.are_even() {
                    notes.push(note_on_uneven(role, &segments));
                }
                (role.segments, role.segment_topology) = (Some(segments), request.topology);
            }
            Err(cause_and_fix) => notes.push(EventReason::TopologyIgnored.note(format!(
                "the segments of {} are ignored, because {cause_and_fix}",
                role.describe()
            ))),
        }
    }
}

struct Request<'a> {
    /// The annotation that gives the size, and its value.
    size: Option<(&'static str, &'a str)>,
    topology: Fields,
}

impl<'a> Request<'a> {
    /// Returns `None` unless an annotation asks for segments. Our own keys come before the scheduler's.
    fn of(
        context: &'a Context<'_>,
        reader: &'a Reader<'_>,
        role: &'a GangRole<'_>,
        notes: &mut Vec<EventNote>,
    ) -> Option<Self> {
        if role.is_left_out() || role.is_finished() {
            return None;
        }
        let format = context.snapshot.format.topology();
        let own_keys = format.map_or(&[][..], |format| format.segment_keys());
        let on_pods = annotations_of_pods(role);
        let on_owners = reader.annotations_of_owners();
        let mut maps = on_pods.clone();
        maps.extend(on_owners.iter().filter(|_| role.role.is_worker));
        let maps_for_own_keys = if context.policy.inherit_owner_annotations {
            &maps
        } else {
            &on_pods
        };

        let ours = |key: &'static str| Some((key, value_in(&maps, key)?));
        let theirs = |key: &&'static str| Some((*key, value_in(maps_for_own_keys, key)?));
        let size = ours(keys::SEGMENT_SIZE).or_else(|| own_keys.first().and_then(theirs));
        let names_level = LEVEL_KEYS.into_iter().any(|key| ours(key).is_some());
        if size.is_none() && !names_level && !own_keys.iter().any(|key| theirs(key).is_some()) {
            return None;
        }
        let topology = reader
            .topology_of_levels(LEVEL_KEYS, &maps, notes)
            .or_else(|| Some(format?.of_own_segment_keys(maps_for_own_keys, notes)));
        Some(Self {
            size,
            topology: topology.unwrap_or_default(),
        })
    }
}

fn value_in<'a>(maps: &[&'a TextMap], key: &str) -> Option<&'a str> {
    let mut values = maps.iter().filter_map(|map| map.get(key));
    values.find(|value| !value.is_empty()).map(|value| &**value)
}

/// The pods come before the template, which may be that of a newer revision. A leader has a template of its own.
fn annotations_of_pods<'a>(role: &'a GangRole<'_>) -> Vec<&'a TextMap> {
    let has_leaders = role.role.leader_template.is_some();
    let workers = role
        .live_members()
        .filter(|(pod, _)| !(has_leaders && pod.is_leader));
    let mut pods: Vec<_> = workers.map(|(pod, _)| &*pod.requests).collect();
    pods.dedup();
    if pods.is_empty() {
        pods.extend(&role.role.template);
    }
    pods.into_iter()
        .map(|pod| &pod.metadata.annotations)
        .collect()
}

/// An error is the cause and the fix.
fn divide(
    context: &Context<'_>,
    kind: GangKind<'_>,
    labels: &RoleLabels,
    role: &GangRole<'_>,
    request: &Request<'_>,
) -> Result<Segments, String> {
    let size = match (role.role.segment_size, request.size) {
        (Some(size), _) => size,
        (None, Some((key, text))) => (text.trim().parse().ok().filter(|size| *size > 0))
            .ok_or_else(|| {
                format!(
                    "{key} is {}; set it to a whole number above 0",
                    quoted(text)
                )
            })?,
        (None, None) => return Err(format!("they have no size; add {}", keys::SEGMENT_SIZE)),
    };
    let rule_has_index =
        kind == GangKind::Owner || (labels.index_of.is_some() && role.role.is_indexed);
    if !rule_has_index || role.live_members().any(|(pod, _)| !pod.is_indexed) {
        return Err("its pods have no index; use a kind that gives them one, such as a Job with completionMode: Indexed, outside a named gang".into());
    }
    let workload = context.snapshot.workload.info();
    let is_ordered = matches!(
        context.snapshot.desired_pods(),
        Some(DesiredPods::OrderedReady { .. })
    );
    if is_ordered {
        return Err("each pod is created only when the one before is ready; set podManagementPolicy: Parallel".into());
    }
    if role.has_followers() {
        return Err("a replica has only its first pod when it is placed; have the workload create all of a replica's pods at once".into());
    }
    let replica_size = role.role.replica_size;
    let pods_per_index = if labels.index_of == Some(IndexOf::Replica) {
        replica_size
    } else {
        1
    };
    if !size.is_multiple_of(pods_per_index) {
        return Err(format!(
            "a segment of {size} pods would split its replicas of {replica_size}; make the size a multiple of that"
        ));
    }
    if role.count / size > Segments::MAX_PER_ROLE {
        return Err(format!(
            "there would be more than {}; make them larger",
            Segments::MAX_PER_ROLE
        ));
    }
    let are_per_replica = labels.replica.is_some() && labels.index_of == Some(IndexOf::Pod);
    let pods = if are_per_replica {
        replica_size
    } else {
        role.count
    };
    let first_index = role
        .role
        .first_index
        .max(workload.map_or(0, |info| info.first_index));
    let has_leader = role.role.leader_template.is_some();
    let mut segments = Segments::new(size, pods, first_index, pods_per_index, has_leader);
    segments.are_per_replica = are_per_replica;
    Ok(segments)
}

fn note_on_uneven(role: &GangRole<'_>, segments: &Segments) -> EventNote {
    let each = if segments.are_per_replica {
        "each replica of "
    } else {
        ""
    };
    EventReason::TopologyIgnored.note(format!(
        "the segment size {} does not divide the {} pods of {each}{}, so one segment is smaller; change one of the two numbers",
        segments.size,
        segments.pods(),
        role.describe()
    ))
}
