//! Works out what a gang asks its queue for: what the user has stated, or else what its pods add up to.

use super::{misestimates, stages};
use crate::context::Context;
use crate::counts::sum;
use crate::event::{EventNote, EventReason};
use crate::format::Reservation;
use crate::gang::{Gang, GangKind, GangRole};
use crate::keys;
use crate::record::{PodClass, PodRequests};
use crate::usage::{Resources, Usage};
use std::cmp::Reverse;

/// Returns the reservation, and the member whose priority and other hints the group takes.
pub(super) fn reserve<'a>(
    context: &Context<'a>,
    gang: &Gang<'a>,
) -> (Reservation<'a>, &'a PodClass) {
    let (mut current_stage, mut all_stages, sample) = usage_of_gang(context, gang);
    if let Some(helper) = context.helper_to_reserve_for()
        && (helper.scheduler.is_empty() || helper.scheduler == sample.requests.scheduler)
    {
        current_stage.add(&helper.usage, 1);
        all_stages.add(&helper.usage, 1);
    }
    let mut notes = Vec::new();
    let stated = stated_resources(context, gang, &mut notes);
    if all_stages.has_too_many_resources && stated.is_none() {
        notes.push(EventReason::TooManyResources.note(format!(
            "the pods ask for more than {} kinds of resource, so only their CPU, memory and storage are reserved; \
             ask for fewer, or state the reservation in {}",
            Usage::MAX_RESOURCES,
            keys::MIN_RESOURCES
        )));
    }
    if stated.is_none() {
        notes.extend(misestimates::notes(context, gang, &all_stages));
    }
    let reservation = Reservation {
        stated,
        is_made_elsewhere: context.is_helper(),
        current_stage,
        all_stages,
        notes,
    };
    (reservation, sample)
}

/// Returns the usage of the current stage, the peak of all stages, and the sample.
fn usage_of_gang<'a>(context: &Context<'a>, gang: &Gang<'a>) -> (Usage, Usage, &'a PodClass) {
    let mut count = gang.size.pods_to_reserve();
    match gang.kind {
        GangKind::Named => {
            let mut pods: Vec<_> = context.snapshot.live_members().collect();
            // `GroupedBy::GangName` sorts by creation time, so the oldest pods come first.
            pods.sort_by_key(|(pod, _)| &pod.grouped_by);
            let usage = Usage::of_first(
                pods.into_iter()
                    .map(|(pod, count)| (&pod.requests.usage, count)),
                count,
            );
            return (usage.clone(), usage, context.representative);
        }
        GangKind::Roles(_) if !context.all_members_belong_elsewhere() => {
            let largest_pod = |role: &GangRole<'a>| {
                role.live_members()
                    .map(|(pod, _)| pod)
                    .max_by_key(|pod| &pod.requests)
            };
            if let Some(sample) = gang.roles.iter().find_map(largest_pod) {
                let usages: Vec<_> = gang.roles.iter().map(usage_of_role).collect();
                let (current_stage, all_stages) = stages::current_and_peak(&gang.roles, &usages);
                return (current_stage, all_stages, sample);
            }
            // A rule does not say how many more pods there will be of a kind that it has no role for.
            count = count.min(gang.counts.live);
        }
        _ => {}
    }
    let sample = choose_sample(context, count);
    let usage = usage_of_copies(sample, count);
    (usage.clone(), usage, sample)
}

fn usage_of_role(role: &GangRole<'_>) -> Usage {
    if let Some(leader_template) = &role.role.leader_template {
        return usage_of_led_replicas(role, leader_template);
    }
    let live = role.live_members();
    let mut pods: Vec<_> = live.map(|(pod, count)| (&*pod.requests, count)).collect();
    pods.sort_by_key(|(requests, _)| Reverse(*requests));
    // Admission may have added to a pod what its template lacks, so a real pod is the better model.
    let last_pod = pods.last().map(|(requests, _)| *requests);
    let model = last_pod.or(role.role.template.as_ref());
    pods.extend(model.map(|requests| (requests, u32::MAX)));
    Usage::of_first(
        pods.into_iter().map(|(pod, count)| (&pod.usage, count)),
        role.reserved,
    )
}

/// The largest pods of such a role may all be leaders, or all be workers, so each kind is counted by itself.
fn usage_of_led_replicas(role: &GangRole<'_>, leader_template: &PodRequests) -> Usage {
    let largest = |is_leader: bool| {
        let pods = role.live_members().map(|(pod, _)| pod);
        let of_kind = pods.filter(|pod| pod.is_leader == is_leader);
        of_kind.map(|pod| &*pod.requests).max()
    };
    let leader = largest(true).unwrap_or(leader_template);
    let worker = largest(false).or(role.role.template.as_ref());
    let pods_per_replica = sum([role.role.replica_size, role.role.followers]);
    let leaders = (&leader.usage, role.reserved.div_ceil(pods_per_replica));
    let workers = (&worker.unwrap_or(leader).usage, u32::MAX);
    Usage::of_first([leaders, workers], role.reserved)
}

fn usage_of_copies(pod: &PodClass, count: u32) -> Usage {
    Usage::of_first([(&pod.requests.usage, count)], count)
}

/// Looks at the workload's annotation, then at its spec, and then at its pods. The first readable value wins.
fn stated_resources<'a>(
    context: &Context<'a>,
    gang: &Gang<'a>,
    notes: &mut Vec<EventNote>,
) -> Option<&'a Resources> {
    let owners = || {
        context
            .owners_of_gang()
            .iter()
            .filter(|_| !context.is_named())
    };
    let annotated = owners()
        .filter(|_| context.policy.inherit_owner_annotations)
        .find_map(|owner| owner.min_resources.as_ref());
    let in_spec = owners().find_map(|owner| owner.min_resources_in_spec.as_ref());

    let live = context.snapshot.live_members().map(|(pod, _)| pod);
    let stating = live.filter(|pod| pod.requests.min_resources.is_some());
    // A named gang's classes sort by age, so its oldest pod decides.
    let first_pod = stating.min_by_key(|pod| (&pod.grouped_by, Reverse(&pod.requests)));
    let on_pods = (gang.requests_of_roles())
        .chain(first_pod.map(|pod| &*pod.requests))
        .find_map(|requests| requests.min_resources.as_ref());

    for stated in [annotated, in_spec, on_pods].into_iter().flatten() {
        match stated {
            Ok(resources) => return Some(resources),
            Err(cause) => notes.push(EventReason::InvalidMinResources.note(format!(
                "{cause}, so it is ignored; write a map of quantities, such as {{\"cpu\": \"4\"}}"
            ))),
        }
    }
    None
}

/// Chooses one live member to stand for all of them, although they may differ.
fn choose_sample<'a>(context: &Context<'a>, count: u32) -> &'a PodClass {
    /// The member with the highest rank is chosen. Earlier fields matter more.
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Rank {
        belongs_here: bool,
        has_newest_revision: bool,
        template_generation: u32,
        /// Preferring such a member keeps `minResources` from flapping as pods come and go.
        matches_stored_group: bool,
    }

    let snapshot = context.snapshot;
    let newest_revision = snapshot
        .workload
        .info()
        .and_then(|info| info.newest_revision.as_ref());
    // Members are usually alike, and then no reservation has to be worked out in order to compare them.
    let members_differ = snapshot
        .live_members()
        .any(|(pod, _)| pod.requests != context.representative.requests);
    let matches_stored_group = |pod: &PodClass| {
        let min_resources = snapshot.format.min_resources(&usage_of_copies(pod, count));
        snapshot
            .stored
            .is_some_and(|stored| stored.spec.min_resources == min_resources)
    };
    let rank = |pod: &PodClass| Rank {
        belongs_here: snapshot.is_home_of(pod),
        has_newest_revision: newest_revision.is_some() && pod.revision.as_ref() == newest_revision,
        template_generation: pod.template_generation,
        matches_stored_group: members_differ && matches_stored_group(pod),
    };
    let members = snapshot.live_members().map(|(pod, _)| pod);
    // The requests break a tie, so that the choice does not depend on the order of events.
    members
        .max_by_key(|&pod| (rank(pod), &pod.requests))
        .unwrap_or(context.representative)
}
