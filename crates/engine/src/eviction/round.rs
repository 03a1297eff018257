//! One round of evictions: it evicts each pod that a gang had on a node, and reports what came of it.

use crate::EvictionResult;
use crate::state::KeyState;
use crate::state::Stage;
use crate::state::{Round, Target};
use crate::{Action, Engine, Report, Request};
use podgroup_plan::{EventReason, Plan, keys};
use podgroup_watchers::GroupKey;
use podgroup_wire::ApiError;
use serde_json::json;
use std::time::Instant;

/// A round gives up after this many runs in a row in which every eviction failed.
const MAX_FAILED_RUNS: u32 = 5;

impl Engine {
    /// Returns up to `limit` evictions of the gang's round, if it has one. It ends a round that has none left to send.
    pub(crate) fn continue_round(
        &mut self,
        key: &GroupKey,
        plan: &Plan,
        state: &mut KeyState,
        limit: usize,
        now: Instant,
    ) -> Vec<Action> {
        let Some(eviction) = &mut state.eviction else {
            return Vec::new();
        };
        let Stage::Evicting(round) = &mut eviction.stage else {
            return Vec::new();
        };
        let is_switched_on = self.index.settings().policy.partial_gang_timeout.is_some();
        if let Some(reason) = round.reason_to_stop(plan, is_switched_on) {
            round.call_off(reason);
        }
        // An operator may have removed the other pods by itself, once the first had gone.
        let is_there =
            |pod: &Target| pod.has_failed || self.index.has_scheduled_member(key, &pod.uid);
        if !round.is_called_off && round.runs_without_answer < MAX_FAILED_RUNS {
            let targets = std::iter::from_fn(|| round.remaining.pop_front());
            let actions: Vec<_> = targets.filter(is_there).take(limit).map(evict).collect();
            if !actions.is_empty() {
                round.runs_without_answer += 1;
                return actions;
            }
        }

        round.remaining.retain(is_there);
        for _ in round.remaining.iter().filter(|pod| pod.has_failed) {
            self.reports.push(Report::Eviction(EvictionResult::Failed));
        }
        match round.note_on_pods_left() {
            Some(note) => self.report_event(key, note),
            None => eviction.was_evicted = true,
        }
        eviction.end_attempt(now);
        self.plan_again(key, now);
        Vec::new()
    }

    /// Takes in the answer to one eviction. Returns whether that settles the pod, so that it is not tried again.
    pub(crate) fn take_eviction(&mut self, request: &Request, error: Option<&ApiError>) -> bool {
        let Action::EvictPod { name, uid, .. } = &request.action else {
            return false;
        };
        // A leader that has stepped down has no round any more, but it still reports what its last requests did.
        let mut no_round = Round {
            shortfall: "some of the gang's pods have a node".into(),
            ..Round::default()
        };
        let is_replaced = !self.index.has_scheduled_member(&request.key, uid);
        let round = match self
            .eviction_state(&request.key)
            .map(|state| &mut state.stage)
        {
            Some(Stage::Evicting(round)) => round,
            _ => &mut no_round,
        };
        match error {
            None => {
                round.runs_without_answer = 0;
                round.evicted += 1;
                let note = EventReason::PodEvicted.note(format!(
                    "evicted the pod {name} ({uid}), because for all of partialGangTimeout only {}; \
                     the annotation {}: \"true\" prevents this",
                    round.shortfall,
                    keys::KEEP_PARTIAL
                ));
                self.reports.push(Report::Eviction(EvictionResult::Evicted));
                self.report_event(&request.key, note);
            }
            // The pod has gone by itself. A conflict means that another has its name now.
            Some(error) if error.says_is_missing(name) || (error.is_conflict() && is_replaced) => {
                round.runs_without_answer = 0;
            }
            Some(error)
                if error.is_refusal() || (error.is_too_many_requests() && !error.is_overload()) =>
            {
                round.runs_without_answer = 0;
                round.refused += 1;
                round.obstacle = error.to_string();
                self.reports.push(Report::Eviction(EvictionResult::Refused));
            }
            Some(error) => {
                round.obstacle = error.to_string();
                round.remaining.push_back(Target {
                    name: name.clone(),
                    uid: uid.clone(),
                    has_failed: true,
                });
                return false;
            }
        }
        true
    }
}

/// The precondition spares a new pod of the same name, as a StatefulSet creates them.
fn evict(Target { name, uid, .. }: Target) -> Action {
    let body = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name},
        "deleteOptions": {"preconditions": {"uid": uid.to_string()}},
    });
    Action::EvictPod { body, name, uid }
}
