//! Reports events about groups, and reports them again if the caller had no room for them.

use crate::engine::QueuedGroup;
use crate::state::KeyState;
use crate::{Engine, Lane, Report};
use podgroup_plan::record::Reference;
use podgroup_plan::{EventNote, Plan, Step, Text};
use podgroup_watchers::GroupKey;
use std::time::Instant;

impl Engine {
    pub(crate) fn report_new_notes(&mut self, key: &GroupKey, plan: &Plan, state: &mut KeyState) {
        // A plan that first has to read something has not got as far as all its notes.
        if matches!(plan.step, Step::GetWorkload(_) | Step::GetGroup) {
            return;
        }
        for note in &plan.notes {
            if !state.notes.contains(note) {
                self.report_event(key, note.clone());
            }
        }
        state.notes.clone_from(&plan.notes);
    }

    /// Reports an event on the group's workload, which is where its user looks. Without one, it goes on the group.
    pub(crate) fn report_event(&mut self, key: &GroupKey, note: EventNote) {
        let regarding = match self.index.workload_of(key) {
            Some(workload) => self.with_uid(&key.namespace, workload),
            None => Reference {
                api_version: key.format.info().api_version.into(),
                kind: podgroup_formats::KIND.into(),
                name: key.name.to_string().into(),
                uid: self.index.group(key).map(|(group, _)| group.uid.clone()),
            },
        };
        self.reports.push(Report::Event {
            group: key.clone(),
            regarding,
            note,
        });
    }

    /// `kubectl describe` shows only the events that have the object's UID.
    pub(crate) fn with_uid(&self, namespace: &Text, workload: &Reference) -> Reference {
        let cached = self.index.cached_workload(namespace, workload);
        let cached_uid = cached.map(|cached| cached.uid.clone());
        Reference {
            uid: workload.uid.clone().or(cached_uid),
            ..workload.clone()
        }
    }

    /// Takes in that the caller had no room for one of this group's events.
    pub fn defer_events(&mut self, key: &GroupKey) {
        if let Some(state) = self.key_states.get_mut(key) {
            state.has_deferred_events = true;
        }
    }

    /// Makes up to `limit` groups with deferred events report all that is still true of them.
    /// Returns whether the namespace may have more such groups.
    pub fn report_deferred_events(&mut self, namespace: &Text, limit: usize, now: Instant) -> bool {
        let states = self.key_states.iter_mut();
        let mut deferred =
            states.filter(|(key, state)| state.has_deferred_events && key.namespace == *namespace);
        for (key, state) in deferred.by_ref().take(limit) {
            state.has_deferred_events = false;
            state.notes.clear();
            state.last_failure = None;
            state.missing_group = None;
            self.queue.add(QueuedGroup(key.clone()), Lane::Resync, now);
        }
        deferred.next().is_some()
    }
}
