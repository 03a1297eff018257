//! Takes groups from the work queue and reconciles each: plans it, and decides which requests its run sends.

use crate::engine::{QueuedGroup, Run};
use crate::key_state::{KeyState, PodScanState};
use crate::{Action, Engine, Lane, Report, Request, eviction, writer};
use podgroup_plan::{Blocker, Plan, Step, Text};
use podgroup_queue::Outcome;
use podgroup_watchers::GroupKey;
use std::time::{Duration, Instant};

/// One call plans at most this many groups, so that a resync never holds up the watches or the Lease.
const GROUPS_PER_CALL: usize = 256;
/// A run marks or evicts at most this many pods, so that a large gang does not keep all the workers.
const PODS_PER_RUN: usize = 16;

// No event makes a group dirty when one of these three waits is over, so they are polled.
const RECHECK_NAMESPACE: Duration = Duration::from_millis(100);
const RECHECK_NAME: Duration = Duration::from_secs(5);
const RECHECK_OTHER_SCHEDULER: Duration = Duration::from_secs(300);

/// How a run goes on after its plan.
enum Next {
    /// The run sends these, of which there is at least one. The group is planned again when all have ended.
    Send(Vec<Action>),
    RequeueAt(Instant),
    Done,
}

impl Engine {
    /// Returns the requests to send now. The caller must call [`Engine::complete`] once for each.
    pub fn next_requests(&mut self, now: Instant) -> Vec<Request> {
        let mut requests = Vec::new();
        for _ in 0..GROUPS_PER_CALL {
            if !self.may_start_run() || self.paused_until.is_some_and(|until| now < until) {
                break;
            }
            let has_room = |namespace: &Text| self.workers.free_for(namespace) > 0;
            let Some((QueuedGroup(key), waited)) = self.queue.pop(now, has_room) else {
                break;
            };
            self.reports.push(Report::Dequeued { waited });
            match self.reconcile(&key, now) {
                Next::Send(actions) => {
                    self.workers.start(&key.namespace, actions.len());
                    self.runs.insert(
                        key.clone(),
                        Run {
                            pending_requests: actions.len(),
                            outcome: Outcome::Again,
                        },
                    );
                    requests.extend(actions.into_iter().map(|action| Request {
                        key: key.clone(),
                        action,
                    }));
                }
                Next::RequeueAt(time) => self.end_run(key, Outcome::DoneUntil(time), now),
                Next::Done => self.end_run(key, Outcome::Done, now),
            }
        }
        requests
    }

    fn reconcile(&mut self, key: &GroupKey, now: Instant) -> Next {
        let mut state = self.key_states.remove(key).unwrap_or_default();
        if !self.index.is_synced_for(key) {
            return Next::Done;
        }
        self.index.track_dependencies(key, now);
        let Some(plan) = self.plan(key, &state, now) else {
            let recheck = self.warn_if_group_is_missing(key, state.missing_group, now);
            return recheck.map_or(Next::Done, Next::RequeueAt);
        };
        self.follow_state(key, &plan, &mut state, now);
        self.report_new_notes(key, &plan, &mut state);
        if plan.step == Step::Blocked(Blocker::NameTaken) {
            self.enqueue_holders_of_name(key, now);
        }

        let group_action = self.group_action(key, &plan, &mut state, now);
        let mut actions =
            if self.options.dry_run && group_action.as_ref().is_none_or(Action::is_write) {
                self.report_dry_run(key, group_action, &plan, &mut state.dry_run);
                Vec::new()
            } else {
                self.with_marks(key, group_action, &plan, &state)
            };

        if actions.is_empty() {
            let limit = self.workers.free_for(&key.namespace).min(PODS_PER_RUN);
            actions = self.eviction_actions(&plan, &mut state, limit, now);
        }

        state.is_creating = matches!(actions.first(), Some(Action::CreateGroup { .. }));
        state.last_marked = match actions.last() {
            Some(Action::MarkPod { uid, .. }) => Some(uid.clone()),
            _ => None,
        };
        if actions.is_empty() {
            state.last_failure = None;
        }
        if state != KeyState::default() {
            self.key_states.insert(key.clone(), state);
        }
        if !actions.is_empty() {
            return Next::Send(actions);
        }
        requeue_delay(&plan).map_or(Next::Done, |delay| Next::RequeueAt(now + delay))
    }

    fn plan(&self, key: &GroupKey, state: &KeyState, now: Instant) -> Option<Plan> {
        let mut history = state.history(now);
        let same_name = self.index.entries_of_same_name(key);
        let mut states = same_name.filter_map(|(other, _)| self.key_states.get(other));
        history.name_may_be_taken = states.any(|other| other.is_creating || other.needs_reread);
        let snapshot = self.index.snapshot(key, history, now)?;
        Some((self.options.planner)(
            &snapshot,
            &self.index.settings().policy,
        ))
    }

    /// Queues the groups that have this group's name in other namespaces, because they may have to give it up.
    fn enqueue_holders_of_name(&mut self, key: &GroupKey, now: Instant) {
        for (other, entry) in self.index.entries_of_same_name(key) {
            if entry.has_group() {
                self.queue
                    .add(QueuedGroup(other.clone()), Lane::Resync, now);
            }
        }
    }

    fn report_new_notes(&mut self, key: &GroupKey, plan: &Plan, state: &mut KeyState) {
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

    /// Returns the request that carries out the plan's step, if the step needs one.
    fn group_action(
        &mut self,
        key: &GroupKey,
        plan: &Plan,
        state: &mut KeyState,
        now: Instant,
    ) -> Option<Action> {
        if plan.step != Step::ListPods {
            state.pod_scan = PodScanState::NotNeeded;
            return writer::action_for_step(&self.index, key, plan);
        }
        if state.pod_scan == PodScanState::NotNeeded {
            state.pod_scan = PodScanState::Wanted { since: now };
        }
        // One list serves all the namespace's groups. When the one in flight ends, it queues this group again.
        if self.pod_lists.contains_key(&key.namespace) {
            return None;
        }
        self.pod_lists.insert(key.namespace.clone(), now);
        Some(Action::ListPods)
    }

    /// Adds as many marks to the group's own request as there are free workers for.
    fn with_marks(
        &self,
        key: &GroupKey,
        group_action: Option<Action>,
        plan: &Plan,
        state: &KeyState,
    ) -> Vec<Action> {
        let mut actions = Vec::from_iter(group_action);
        if plan.may_mark_pods {
            let free_workers = self
                .workers
                .free_for(&key.namespace)
                .saturating_sub(actions.len());
            let pods =
                self.index
                    .pods_to_mark(key, &plan.subgroup_edits, state.last_marked.as_ref());
            actions.extend(
                pods.take(free_workers.min(PODS_PER_RUN))
                    .map(|pod| writer::mark_pod(key, &pod, plan)),
            );
        }
        actions
    }
}

/// Returns how long to wait before planning again, for a step that waits for something other than a watch event.
fn requeue_delay(plan: &Plan) -> Option<Duration> {
    match plan.step {
        Step::Blocked(Blocker::Contested(delay)) => Some(delay),
        Step::Blocked(Blocker::NamespaceNotCached) => Some(RECHECK_NAMESPACE),
        Step::Blocked(Blocker::NameTaken) => Some(RECHECK_NAME),
        Step::Blocked(Blocker::UsedByOtherScheduler) => Some(RECHECK_OTHER_SCHEDULER),
        _ => plan.expires_in.or(eviction::recheck_delay(plan)),
    }
}
