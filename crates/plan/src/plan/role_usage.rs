//! Adds up what a gang with roles has to reserve, for the pods that exist and for those that are still to come.

use super::min_resources::usage_of_first;
use super::roles::{RoleState, Roles};
use crate::Usage;
use crate::record::{PodRequests, Start};
use std::cmp::Reverse;

/// How far ahead a reservation looks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Horizon {
    /// The reservation covers the current stage, with the roles that join it once it runs.
    CurrentStage,
    /// The reservation covers the most that any stage needs of each resource.
    AllStages,
}

impl<'a> Roles<'a> {
    /// Returns what to reserve when the current roles need `size` pods.
    pub fn usage(&self, size: u32, horizon: Horizon) -> Usage {
        let states = self.states.iter().zip(self.shares(size));
        let usages: Vec<Usage> = states.map(|(state, share)| state.usage(share)).collect();
        let lifetimes = self.lifetimes();
        let last_stage = match horizon {
            Horizon::CurrentStage => 0,
            Horizon::AllStages => lifetimes.iter().map(|life| life.start).max().unwrap_or(0),
        };

        let mut peak = Usage::default();
        for stage in 0..=last_stage {
            let mut total = Usage::default();
            for (usage, lifetime) in usages.iter().zip(&lifetimes) {
                if lifetime.contains(&stage) {
                    total.add(usage, 1);
                }
            }
            peak.raise_to(&total);
        }
        peak
    }

    /// Returns the stages in which each role may have pods. The current stage is 0.
    fn lifetimes(&self) -> Vec<std::ops::Range<usize>> {
        let mut lifetimes: Vec<std::ops::Range<usize>> = Vec::new();
        for state in &self.states {
            let after = &state.role.after;
            let latest_start = after.iter().map(|&role| lifetimes[role].start).max();
            let start = match (state.role.starts, latest_start) {
                (Start::AfterOthersFinish, Some(latest)) if !state.is_current() => {
                    for &role in after {
                        lifetimes[role].end = lifetimes[role].end.min(latest + 1);
                    }
                    latest + 1
                }
                (Start::OnceOthersRun, Some(latest)) => latest,
                _ => 0,
            };
            lifetimes.push(start..usize::MAX);
        }
        lifetimes
    }

    /// Returns what the pods of each role ask for, in the rule's order.
    /// A template stands in for a role without pods, so the result does not depend on which pod was seen first.
    pub fn requests(&self) -> Vec<&'a PodRequests> {
        let joining = self.states.iter().filter(|state| !state.is_left_out());
        let requests_of = |state: &RoleState<'a>| {
            let of_pods = state.live_members().map(|(pod, _)| &*pod.requests).max();
            of_pods.or(state.role.template.as_ref())
        };
        joining.filter_map(requests_of).collect()
    }
}

impl RoleState<'_> {
    fn usage(&self, share: u32) -> Usage {
        if self.is_left_out() || self.remaining() == 0 {
            return Usage::default();
        }
        let needed = if self.is_current() {
            share
        } else {
            self.required()
        };
        let count = needed.max(self.role.reserve.saturating_sub(self.done));

        let live = self.live_members();
        let mut pods: Vec<_> = live.map(|(pod, count)| (&*pod.requests, count)).collect();
        pods.sort_by_key(|(requests, _)| Reverse(*requests));
        // Admission may have added to a pod what its template lacks, so a real pod is the better model.
        let last_pod = pods.last().map(|(requests, _)| *requests);
        let model = last_pod.or(self.role.template.as_ref());
        pods.extend(model.map(|requests| (requests, u32::MAX)));
        usage_of_first(pods, count)
    }
}
