//! Carries out a plan's eviction.
//!
//! A round of evictions has two steps:
//! 1. The gang's pods are listed from the API server. Unless they are just as the cache has them, the gang's time starts again.
//! 2. Each scheduled pod of that list is evicted once, for as long as each new plan still asks for the eviction.

use crate::key_state::KeyState;
use crate::{Action, Engine, Report, Request};
use podgroup_plan::record::Phase;
use podgroup_plan::{EventReason, Eviction, LastEviction, MemberCounts, Plan, Text, Uid, keys};
use podgroup_watchers::{GroupKey, is_scheduled, mark_of, phase_of};
use podgroup_wire::{ApiError, Pod};
use serde_json::json;
use std::time::{Duration, Instant};

/// No event makes a group dirty when some of the reasons to spare it end.
const RECHECK_SPARED: Duration = Duration::from_secs(30);

/// A gang's pods, as the API server has just listed them.
#[derive(Clone, Debug, Default)]
pub struct ListedMembers {
    counts: MemberCounts,
    scheduled: Vec<(Text, Uid)>,
}

impl ListedMembers {
    /// Takes in any pod of the group's namespace.
    pub fn add(&mut self, key: &GroupKey, pod: &Pod) {
        let mark = mark_of(&pod.metadata, key.format);
        if mark.and_then(podgroup_plan::GroupName::parse) != Some(key.name) {
            return;
        }
        let phase = phase_of(pod);
        self.counts.add(phase, is_scheduled(pod), 1);
        if phase == Phase::Live && is_scheduled(pod) {
            let metadata = &pod.metadata;
            self.scheduled
                .push((metadata.name.as_str().into(), metadata.uid.as_str().into()));
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct EvictionState {
    /// The pods that the current round has still to evict.
    remaining: Vec<(Text, Uid)>,
    /// The current round has sent a request.
    has_started: bool,
    /// Why the current round evicts. The gang's numbers change as its pods go.
    cause: String,
    /// When the last round ended, and how many there have been in a row.
    last_round: Option<(Instant, u32)>,
}

impl EvictionState {
    pub fn last_eviction(&self, now: Instant) -> Option<LastEviction> {
        self.last_round.map(|(time, times_in_a_row)| LastEviction {
            age: now.saturating_duration_since(time),
            times_in_a_row,
        })
    }

    pub fn end_round(&mut self, now: Instant) {
        self.remaining = Vec::new();
        if std::mem::take(&mut self.has_started) {
            let earlier_times = self.last_round.map_or(0, |(_, times)| times);
            self.last_round = Some((now, earlier_times.saturating_add(1)));
        }
    }
}

impl Engine {
    /// Returns the next requests of the gang's eviction, of which there are at most `limit`.
    pub(crate) fn eviction_actions(
        &self,
        plan: &Plan,
        state: &mut KeyState,
        limit: usize,
        now: Instant,
    ) -> Vec<Action> {
        if plan.eviction != Eviction::Due || self.options.dry_run {
            self.end_eviction(state, now);
            return Vec::new();
        }
        let eviction = state.eviction.get_or_insert_default();
        if eviction.remaining.is_empty() {
            eviction.cause = plan.progress.describe_shortfall();
            return vec![Action::ListMembers];
        }
        eviction.has_started = true;
        let first_to_send = eviction.remaining.len().saturating_sub(limit);
        let pods = eviction.remaining.split_off(first_to_send);
        if eviction.remaining.is_empty() {
            eviction.end_round(now);
        }
        pods.into_iter().map(evict).collect()
    }

    /// Ends the current round, and forgets earlier ones that no longer delay the next.
    fn end_eviction(&self, state: &mut KeyState, now: Instant) {
        let Some(eviction) = &mut state.eviction else {
            return;
        };
        eviction.end_round(now);
        let timeout = self.index.settings().policy.partial_gang_timeout;
        let last = eviction.last_eviction(now).zip(timeout);
        if last.is_none_or(|(last, timeout)| last.is_forgotten(timeout)) {
            state.eviction = None;
        }
    }

    pub(crate) fn take_listed_members(
        &mut self,
        key: &GroupKey,
        listed: ListedMembers,
        now: Instant,
    ) {
        let cached_counts = self.index.entry(key).map(|entry| entry.counts);
        let mut scheduled = listed.scheduled.iter();
        let is_cache_current = cached_counts == Some(listed.counts)
            && scheduled.all(|(_, uid)| self.index.has_scheduled_member(key, uid));
        let state = self.key_states.get_mut(key);
        let eviction = state.and_then(|state| state.eviction.as_mut());
        match (eviction, self.waits.get_mut(key)) {
            (Some(eviction), _) if is_cache_current => eviction.remaining = listed.scheduled,
            (_, Some(wait)) => wait.since = now,
            _ => {}
        }
    }

    /// Reports the result of a request, if that is an eviction.
    pub(crate) fn report_eviction(&mut self, request: &Request, error: Option<&ApiError>) {
        let Action::EvictPod { name, uid, .. } = &request.action else {
            return;
        };
        let state = self.key_states.get(&request.key);
        let eviction = state.and_then(|state| state.eviction.as_deref());
        let cause = eviction.map_or("the gang was not whole", |eviction| &eviction.cause);
        let note = match error {
            None => EventReason::PodEvicted.note(format!(
                "evicted the pod {name} ({uid}), because for all of partialGangTimeout only {cause}; \
                 the gang now waits as a whole, and the annotation {}: \"true\" prevents this",
                keys::KEEP_PARTIAL
            )),
            Some(error) if error.is_refusal() || error.is_too_many_requests() => {
                EventReason::EvictionRefused.note(format!(
                    "cannot evict the pods of this partly scheduled gang: {error}; \
                     they keep their nodes until a later attempt"
                ))
            }
            Some(_) => return,
        };
        self.reports.push(Report::Eviction {
            was_refused: error.is_some(),
        });
        self.report_event(&request.key, note);
    }
}

/// Returns how long it takes until a plan could give another answer about eviction, if no event comes first.
pub(crate) fn recheck_delay(plan: &Plan) -> Option<Duration> {
    match plan.eviction {
        Eviction::After(delay) => Some(delay),
        Eviction::Spared(_) => Some(RECHECK_SPARED),
        Eviction::NotNeeded | Eviction::Due => None,
    }
}

/// The precondition spares a new pod of the same name, as a StatefulSet creates them.
fn evict((name, uid): (Text, Uid)) -> Action {
    let body = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name},
        "deleteOptions": {"preconditions": {"uid": uid.to_string()}},
    });
    Action::EvictPod { body, name, uid }
}
