//! When a group without live or terminating members goes.

use super::{Hold, Look, Release, Snapshot, Step};
use crate::record::Group;
use crate::{Policy, keys};

pub(super) fn step(snapshot: &Snapshot<'_>, stored: &Group, policy: &Policy) -> Step {
    let facts = snapshot.workload.facts();
    let is_served = |scheduler: Option<&str>| scheduler.is_some_and(|name| policy.serves(name));
    // Admission may change a pod's scheduler, so a template counts only once its owner wants no pods.
    let known_served = snapshot.had_members
        || is_served(stored.annotation(keys::SCHEDULER))
        || facts.is_some_and(|facts| facts.idle && is_served(facts.scheduler.as_deref()));
    // An owner that is gone or going leaves the group to the garbage collector, with the TTL as a backstop.
    let unwanted = snapshot.members.is_empty()
        && match &stored.owner {
            Some(_) => {
                facts.is_some_and(|facts| facts.idle || facts.several_gangs)
                    && !snapshot.workload.is_doomed()
            }
            None => known_served && stored.annotation(keys::GANG).is_none(),
        };
    if !unwanted && snapshot.idle_for < policy.idle_group_ttl {
        return Step::Expire(policy.idle_group_ttl - snapshot.idle_for);
    }
    match snapshot.look {
        None if !known_served => Step::Look,
        Some(Look::Named) if !known_served => Step::Hold(Hold::UsedByOthers),
        _ => Step::Delete(if unwanted {
            Release::Unwanted
        } else {
            Release::Expired
        }),
    }
}
