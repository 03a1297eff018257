//! Takes groups from the work queue and reconciles each: plans it, and decides which requests its run sends.

use crate::engine::{QueuedGroup, Run};
use crate::state::PlanPause;
use crate::state::{KeyState, PodScanState};
use crate::{Action, Engine, Lane, Report, Request, writer};
use podgroup_plan::record::LabelEdit;
use podgroup_plan::{Blocker, Eviction, Plan, Step, Text};
use podgroup_queue::Outcome;
use podgroup_watchers::GroupKey;
use std::time::{Duration, Instant};

/// One call plans at most this many groups, so that a resync never holds up the watches.
const GROUPS_PER_CALL: usize = 256;
/// A run marks or evicts at most this many pods, so that a large gang does not keep all the workers.
const PODS_PER_RUN: usize = 16;

// No event makes a group dirty when one of these waits is over, so they are polled.
const RECHECK_NAMESPACE: Duration = Duration::from_millis(100);
const RECHECK_NAME: Duration = Duration::from_secs(5);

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
            let is_paused = self.paused_until.is_some_and(|until| now < until);
            if !self.may_start_run() || is_paused || self.throttle.available(now) == 0 {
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
                    self.throttle.take(actions.len(), now);
                    self.runs.insert(
                        key.clone(),
                        Run {
                            started: now,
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
            self.waits.remove(key);
            return Next::Done;
        }
        let room = self
            .workers
            .free_for(&key.namespace)
            .min(self.throttle.available(now))
            .min(PODS_PER_RUN);
        state.plan_pause.take_if(|pause| pause.until <= now);
        if let Some(pause) = &mut state.plan_pause {
            let until = pause.until;
            let marks = pause.take_marks(room);
            return self.end_reconcile(key, state, marks, Some(until));
        }

        self.index.track_dependencies(key, now);
        let Some(plan) = self.plan(key, &state, now) else {
            self.waits.remove(key);
            return self.reconcile_foreign_group(key, state, room, now);
        };
        if plan.step == Step::UpToDate && !plan.awaits_pods {
            self.index.forget_losses(key);
        }
        self.follow_state(key, &plan);
        state.broken_since = plan
            .broken_gang_may_wait()
            .map(|_| state.broken_since.unwrap_or(now));
        self.follow_evidence(key, &plan, &mut state, now);
        self.report_new_notes(key, &plan, &mut state);
        if plan.step == Step::Blocked(Blocker::NameTaken) {
            self.enqueue_holders_of_name(key, now);
        }

        // The replacements of evicted pods can wait, so that they do not join pods that are about to go.
        let evictions = self.continue_round(key, &plan, &mut state, room, now);
        if !evictions.is_empty() {
            return self.end_reconcile(key, state, evictions, None);
        }

        let group_action = self.group_action(key, &plan, &mut state, now);
        let mut actions = Vec::new();
        if self.options.dry_run && group_action.as_ref().is_none_or(Action::is_write) {
            self.report_dry_run(key, group_action, &plan, &mut state.dry_run);
        } else {
            actions.extend(group_action);
        }
        // A create or a read is followed by another plan at once, because the pods wait for it.
        if actions.is_empty() || plan.may_mark_pods {
            actions.extend(self.marks(
                key,
                &plan,
                &mut state,
                room.saturating_sub(actions.len()),
                now,
            ));
        }
        if actions.is_empty() {
            actions = self.prepare_eviction(key, &plan, &mut state, room, now);
        }
        if actions.is_empty() {
            state.last_failure = None;
            state.retry_turn = None;
            state.last_marked = None;
        }
        let requeue_time = self.requeue_time(key, &plan, &state, now);
        self.end_reconcile(key, state, actions, requeue_time)
    }

    /// Looks after the pods that name another writer's group. The group itself is never written.
    fn reconcile_foreign_group(
        &mut self,
        key: &GroupKey,
        mut state: KeyState,
        room: usize,
        now: Instant,
    ) -> Next {
        let limit = if self.options.dry_run {
            usize::MAX
        } else {
            room
        };
        let hidden_pods = self.index.pods_hidden_by_our_label(key).take(limit);
        let patches =
            hidden_pods.map(|pod| writer::patch_pod(key, &pod, Some(&LabelEdit::Subgroup(None))));
        let mut patches: Vec<_> = patches.collect();
        if patches.is_empty() {
            let recheck = self.warn_if_group_is_missing(key, state, now);
            return recheck.map_or(Next::Done, Next::RequeueAt);
        }
        if self.options.dry_run {
            self.report_marks(key, std::mem::take(&mut patches), &mut state.dry_run);
        }
        self.end_reconcile(key, state, patches, None)
    }

    fn end_reconcile(
        &mut self,
        key: &GroupKey,
        mut state: KeyState,
        actions: Vec<Action>,
        requeue_time: Option<Instant>,
    ) -> Next {
        state.is_creating = matches!(actions.first(), Some(Action::CreateGroup { .. }));
        if let Some(Action::MarkPod { uid, .. }) = actions.last() {
            state.last_marked = Some(uid.clone());
        }
        if state != KeyState::default() {
            self.key_states.insert(key.clone(), state);
        }
        if actions.is_empty() {
            requeue_time.map_or(Next::Done, Next::RequeueAt)
        } else {
            Next::Send(actions)
        }
    }

    fn plan(&self, key: &GroupKey, state: &KeyState, now: Instant) -> Option<Plan> {
        let mut history = state.history(now);
        self.add_eviction_history(key, state, &mut history, now);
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
        self.request_pod_list(&key.namespace, state, now)
    }

    /// Returns up to `limit` marks. For a large group it starts the pause until the next plan, with more marks for it.
    fn marks(
        &self,
        key: &GroupKey,
        plan: &Plan,
        state: &mut KeyState,
        limit: usize,
        now: Instant,
    ) -> Vec<Action> {
        let may_mark = plan.may_mark_pods && !self.options.dry_run;
        let pods = may_mark.then(|| {
            self.index
                .pods_to_mark(key, &plan.label_edits, state.last_marked.as_ref())
        });
        let mut marks = pods
            .into_iter()
            .flatten()
            .map(|pod| writer::patch_pod(key, &pod, plan.label_edits.get(pod.class)));
        let first_marks = marks.by_ref().take(limit).collect();
        let different_pods = self.index.entry(key).map_or(0, |entry| entry.members.len());
        // An eviction has to follow its list of pods without a pause.
        if !plan.eviction.is_due() {
            state.plan_pause = PlanPause::after_plan(different_pods, marks, now).map(Box::new);
        }
        first_marks
    }

    /// Returns when to plan again, for a step that waits for something other than a watch event.
    fn requeue_time(
        &mut self,
        key: &GroupKey,
        plan: &Plan,
        state: &KeyState,
        now: Instant,
    ) -> Option<Instant> {
        match plan.step {
            Step::ListPods => self.pod_lists.next_list(&key.namespace),
            Step::Blocked(Blocker::UsedByOtherScheduler) => {
                Some(self.pod_lists.next_recheck(&key.namespace, now))
            }
            Step::Blocked(Blocker::Contested(delay)) => Some(now + delay),
            Step::Blocked(Blocker::NamespaceNotCached) => Some(now + RECHECK_NAMESPACE),
            Step::Blocked(Blocker::NameTaken) => Some(now + RECHECK_NAME),
            _ if state
                .eviction
                .as_ref()
                .is_some_and(|eviction| eviction.awaits_list()) =>
            {
                self.member_lists.next_list(&key.namespace)
            }
            _ => match plan.eviction {
                Eviction::Planned { delay, .. } if !delay.is_zero() => Some(now + delay),
                _ => {
                    let until_eviction = plan.broken_gang_may_wait().filter(|wait| !wait.is_zero());
                    now.checked_add(plan.expires_in.or(until_eviction)?)
                }
            },
        }
    }
}
