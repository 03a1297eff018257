//! Checks the cached pods of the gangs that are due for eviction against a list from the API server.
//!
//! A failed rack breaks many gangs at once, so one list serves all of a namespace's gangs that are due.

use crate::ListedMembers;
use crate::listed_members::Members;
use crate::state::Stage;
use crate::{Action, Engine};
use podgroup_plan::Text;
use podgroup_watchers::GroupKey;
use std::time::Instant;

impl Engine {
    /// Returns the list for this gang and all others of its namespace that wait for one, if it may be sent now.
    pub(super) fn request_members(&mut self, key: &GroupKey, now: Instant) -> Option<Action> {
        if !self.member_lists.try_start(&key.namespace, now) {
            return None;
        }
        let mut groups = self.gangs_awaiting_list(&key.namespace);
        groups.push(key.clone());
        Some(Action::ListMembers { groups })
    }

    /// Gives each waiting gang its part of the list, and queues it. `listed` is `None` if the list failed.
    pub(crate) fn end_member_list(
        &mut self,
        namespace: &Text,
        listed: Option<ListedMembers>,
        now: Instant,
    ) {
        let Some(sent) = self.member_lists.finish(namespace, now) else {
            return;
        };
        let mut by_group = listed.map(|listed| listed.by_group).unwrap_or_default();
        for key in self.gangs_awaiting_list(namespace) {
            self.plan_again(&key, now);
            let Some(members) = by_group.remove(&key) else {
                continue;
            };
            let is_cache_current = self.agrees_with_cache(&key, &members);
            if let Some(eviction) = self.eviction_state(&key)
                && matches!(eviction.stage, Stage::AwaitingList { since } if since <= sent)
            {
                if is_cache_current {
                    eviction.stage = Stage::Listed(members.scheduled);
                } else {
                    eviction.start_over();
                }
            }
        }
    }

    fn gangs_awaiting_list(&self, namespace: &Text) -> Vec<GroupKey> {
        let waiting = self.key_states.iter().filter(|(key, state)| {
            key.namespace == *namespace
                && state
                    .eviction
                    .as_ref()
                    .is_some_and(|eviction| eviction.awaits_list())
        });
        waiting.map(|(key, _)| key.clone()).collect()
    }

    fn agrees_with_cache(&self, key: &GroupKey, members: &Members) -> bool {
        let mut scheduled = members.scheduled.iter();
        self.index.entry(key).map(|entry| entry.counts) == Some(members.counts)
            && self.index.refused_members(key) == members.refused
            && scheduled.all(|(_, uid)| self.index.has_scheduled_member(key, uid))
    }
}
