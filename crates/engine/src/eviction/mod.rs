//! Carries out a plan's eviction.
//!
//! A plan judges from the caches. Once its evidence has held for long enough, a gang goes through three stages:
//! 1. Its owners are read from the API server, up to the topmost.
//! 2. Its pods are listed from the API server, and compared with the cache. See `members.rs`.
//! 3. Each scheduled pod of that list is evicted. See `round.rs`.
//!
//! Every plan during the first two stages must still ask for the eviction.
//! The third needs no more evidence, because its own evictions would take that away.

mod members;
mod round;

use crate::state::EvictionState;
use crate::state::KeyState;
use crate::state::{HeldEvidence, PodsOnNodes, Round, Stage};
use crate::{Action, Engine};
use podgroup_plan::record::Reference;
use podgroup_plan::{EventReason, Eviction, History, Plan, SpareReason, keys};
use podgroup_watchers::{GroupKey, OwnerCheck};
use podgroup_wire::{ApiError, Object};
use std::time::Instant;

impl Engine {
    /// Tells a plan what earlier plans and requests have shown about the gang's eviction.
    pub(crate) fn add_eviction_history(
        &self,
        key: &GroupKey,
        state: &KeyState,
        history: &mut History<'_>,
        now: Instant,
    ) {
        let Some(eviction) = &state.eviction else {
            return;
        };
        if let Some(evidence) = self.unbroken_evidence(key, eviction) {
            history.evidence_held_for = now.saturating_duration_since(evidence.since);
        }
        history.was_evicted = eviction.was_evicted && self.records_whole_run(key);
        history.last_eviction = eviction.last_eviction(now);
    }

    /// Starts or stops the gang's clock after a plan, and forgets what no later plan needs.
    pub(crate) fn follow_evidence(
        &self,
        key: &GroupKey,
        plan: &Plan,
        state: &mut KeyState,
        now: Instant,
    ) {
        let has_evidence = matches!(plan.eviction, Eviction::Planned { .. });
        if !has_evidence && state.eviction.is_none() {
            return;
        }
        let eviction = state.eviction.get_or_insert_default();
        let evidence = self
            .unbroken_evidence(key, eviction)
            .unwrap_or(HeldEvidence {
                since: now,
                pods_on_nodes: self.pods_on_nodes(key),
            });
        eviction.evidence = has_evidence.then_some(evidence);
        if !plan.eviction.is_due() && !matches!(eviction.stage, Stage::Evicting(_)) {
            eviction.stage = Stage::NotDue;
        }
        eviction.was_evicted &= self.records_whole_run(key);

        let timeout = self.index.settings().policy.partial_gang_timeout;
        let last = eviction.last_eviction(now).zip(timeout);
        if last.is_none_or(|(last, timeout)| last.is_forgotten(timeout)) {
            eviction.last_attempt = None;
        }
        state
            .eviction
            .take_if(|eviction| **eviction == EvictionState::default());
    }

    /// Returns up to `limit` requests that take a due eviction one stage further.
    pub(crate) fn prepare_eviction(
        &mut self,
        key: &GroupKey,
        plan: &Plan,
        state: &mut KeyState,
        limit: usize,
        now: Instant,
    ) -> Vec<Action> {
        let (Eviction::Planned { owners, .. }, Some(eviction)) =
            (&plan.eviction, &mut state.eviction)
        else {
            return Vec::new();
        };
        // A round that has ended since this plan was made has used its evidence up.
        if !plan.eviction.is_due() || eviction.evidence.is_none() || self.options.dry_run {
            return Vec::new();
        }
        if eviction.stage == Stage::NotDue {
            eviction.stage = Stage::ReadingOwners(OwnerCheck::new(owners.clone()));
        }
        if let Stage::ReadingOwners(check) = &eviction.stage {
            match check.next_owners(self.index.settings(), limit) {
                Ok(owners) if owners.is_empty() => {
                    eviction.stage = Stage::AwaitingList { since: now }
                }
                Ok(owners) => {
                    let get = |(kind, reference)| Action::GetOwner { kind, reference };
                    return owners.into_iter().map(get).collect();
                }
                Err(reason) => {
                    eviction.end_attempt(now);
                    self.report_sparing(key, &reason);
                    self.plan_again(key, now);
                }
            }
        }
        match &mut eviction.stage {
            Stage::AwaitingList { .. } => Vec::from_iter(self.request_members(key, now)),
            Stage::Listed(pods) => {
                eviction.stage = Stage::Evicting(Round::new(std::mem::take(pods), &plan.progress));
                self.continue_round(key, plan, state, limit, now)
            }
            _ => Vec::new(),
        }
    }

    /// Takes in the answer to [`Action::GetOwner`].
    pub(crate) fn take_owner(
        &mut self,
        key: &GroupKey,
        owner: &Reference,
        answer: Result<&Object, &ApiError>,
        now: Instant,
    ) {
        if let Some(eviction) = self.eviction_state(key)
            && let Stage::ReadingOwners(check) = &mut eviction.stage
            && let Err(reason) = check.take_answer(owner, answer)
        {
            eviction.end_attempt(now);
            self.report_sparing(key, &reason);
        }
    }

    /// An owner that cannot be read is the only reason that an administrator may have to do something about.
    fn report_sparing(&mut self, key: &GroupKey, reason: &SpareReason) {
        if let SpareReason::OwnerUnread { .. } = reason {
            let note = EventReason::EvictionRefused.note(format!(
                "this partly scheduled gang is not evicted, because {reason}; \
                 add a rule with that apiVersion and kind to workloadRules, so that the controller may read it"
            ));
            self.report_event(key, note);
        }
    }

    fn eviction_state(&mut self, key: &GroupKey) -> Option<&mut EvictionState> {
        self.key_states.get_mut(key)?.eviction.as_deref_mut()
    }

    fn unbroken_evidence(&self, key: &GroupKey, eviction: &EvictionState) -> Option<HeldEvidence> {
        let is_unbroken =
            |evidence: &HeldEvidence| evidence.pods_on_nodes == self.pods_on_nodes(key);
        eviction.evidence.filter(is_unbroken)
    }

    fn pods_on_nodes(&self, key: &GroupKey) -> PodsOnNodes {
        let counts = self
            .index
            .entry(key)
            .map(|entry| entry.counts)
            .unwrap_or_default();
        PodsOnNodes {
            scheduled: counts.scheduled,
            terminating: counts.terminating,
        }
    }

    fn records_whole_run(&self, key: &GroupKey) -> bool {
        let stored = self.index.group(key);
        stored.is_some_and(|(group, _)| group.annotation(keys::RAN_WHOLE).is_some())
    }
}
