//! Takes in the result of each request: updates the index from a response, and decides how a failure is retried.

use crate::engine::QueuedGroup;
use crate::key_state::{LastWrite, PodScanState};
use crate::{Action, ActionKind, Engine, Lane, Report, Request, Response};
use podgroup_index::GetResult;
use podgroup_plan::record::GroupSpec;
use podgroup_plan::{CreateReason, EventReason, GroupName, PodScan, Text, Write};
use podgroup_queue::Outcome;
use podgroup_watchers::GroupKey;
use podgroup_wire::{ApiError, DecodeError, Object};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After a 429 without a `Retry-After` header, requests pause for this long.
const DEFAULT_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Engine {
    /// Takes in the result of a request that [`Engine::next_requests`] returned.
    pub fn complete(&mut self, request: Request, result: Result<Response, ApiError>, now: Instant) {
        let key = request.key.clone();
        self.workers.finish_one(&key.namespace);
        if let Some(state) = self.key_states.get_mut(&key) {
            state.is_creating = false;
        }
        let has_fallback = self.learn_unsupported_fields(&request, &result);
        self.report_eviction(&request, result.as_ref().err());
        let outcome = match self.apply_result(&request, result, now) {
            Ok(()) => {
                if request.action.is_write() {
                    self.reports.push(Report::Wrote(request));
                }
                Outcome::Again
            }
            Err(_) if has_fallback => Outcome::Again,
            Err(error) => self.handle_failure(request, error, now),
        };
        self.enqueue_dirty(now);
        self.end_request(key, outcome, now);
    }

    fn end_request(&mut self, key: GroupKey, outcome: Outcome, now: Instant) {
        let Some(run) = self.runs.get_mut(&key) else {
            return;
        };
        if run.outcome != Outcome::Failed && outcome != Outcome::Again {
            run.outcome = outcome;
        }
        run.pending_requests -= 1;
        if run.pending_requests == 0 {
            let outcome = run.outcome;
            self.runs.remove(&key);
            self.end_run(key, outcome, now);
        }
    }

    fn apply_result(
        &mut self,
        request: &Request,
        result: Result<Response, ApiError>,
        now: Instant,
    ) -> Result<(), ApiError> {
        let Request { key, action } = request;
        match (action, result) {
            (_, Ok(Response::Object(object))) => self.apply_object(key, action, &object, now)?,
            (_, Ok(Response::ReferencedGroups(groups))) => {
                self.end_pod_list(&key.namespace, Some(&groups), now)
            }
            (_, Ok(Response::Members(listed))) => self.take_listed_members(key, listed, now),
            (Action::ListPods, Err(error)) => {
                self.end_pod_list(&key.namespace, None, now);
                return Err(error);
            }
            (
                Action::GetWorkload {
                    reference,
                    cached_uid,
                    ..
                },
                Err(error),
            ) if error.is_not_found() => {
                self.index.assume_workload(
                    key,
                    reference,
                    GetResult::NotFound {
                        cached_uid: cached_uid.as_ref(),
                    },
                )?;
            }
            (Action::GetGroup { cached_uid }, Err(error)) if error.is_not_found() => {
                if let Some(uid) = cached_uid {
                    self.index.assume_group_deleted(key, uid);
                }
            }
            (_, Err(error)) => return Err(error),
        }
        if let Action::GetGroup { .. } = action
            && let Some(state) = self.key_states.get_mut(key)
        {
            state.needs_reread = false;
        }
        Ok(())
    }

    fn apply_object(
        &mut self,
        key: &GroupKey,
        action: &Action,
        object: &Object,
        now: Instant,
    ) -> Result<(), DecodeError> {
        match action {
            Action::GetWorkload { reference, .. } => {
                self.index
                    .assume_workload(key, reference, GetResult::Found(object))?
            }
            Action::GetGroup { .. } => self.index.assume_group(key, object)?,
            Action::CreateGroup {
                reason,
                awaited_since,
                ..
            } => {
                self.index.assume_group(key, object)?;
                // Pods that the webhook marked get no patch, so their wait ends when the group exists.
                self.reports
                    .extend(awaited_since.map(|created| Report::PodGrouped { created }));
                if *reason == CreateReason::Repair {
                    self.record_write(key, Write::Repair, None, now);
                }
            }
            Action::UpdateGroup { change, .. } => {
                self.index.assume_group(key, object)?;
                // The cached group shows the result of this update only if nobody has changed it since.
                let version = object.metadata()?.version();
                let result = self
                    .index
                    .group(key)
                    .filter(|(_, cached_version)| *cached_version == version);
                let stored = result.map(|(group, _)| group.spec.clone());
                self.record_write(key, Write::Update(*change.clone()), stored, now);
            }
            Action::DeleteGroup { uid, .. } => self.index.assume_group_deleted(key, uid),
            Action::MarkPod {
                uid,
                subgroup,
                unmarked_since,
                ..
            } => {
                let version = object.metadata()?.version();
                self.index
                    .assume_marked(key, uid, subgroup.clone(), version);
                self.reports
                    .extend(unmarked_since.map(|created| Report::PodGrouped { created }));
            }
            Action::ListPods | Action::ListMembers | Action::EvictPod { .. } => {}
        }
        Ok(())
    }

    fn record_write(
        &mut self,
        key: &GroupKey,
        write: Write,
        stored: Option<Arc<GroupSpec>>,
        now: Instant,
    ) {
        let state = self.key_states.entry(key.clone()).or_default();
        let record = state.history(now).record(write, stored);
        state.last_write = Some(Box::new(LastWrite { record, time: now }));
    }

    fn handle_failure(&mut self, request: Request, error: ApiError, now: Instant) -> Outcome {
        if error.is_overload() {
            let pause = error
                .retry_after()
                .unwrap_or(DEFAULT_PAUSE)
                .min(LONGEST_PAUSE);
            self.paused_until = self.paused_until.max(Some(now + pause));
        }
        let action = &request.action;
        let state = self.key_states.entry(request.key.clone()).or_default();
        // A write may have taken effect without a response, and a 404 or 409 shows that the cache is behind.
        let cache_is_still_right = error.is_refusal() || error.is_too_many_requests();
        if action.writes_group() && !cache_is_still_right {
            state.needs_reread = true;
        }

        let lost_a_race = error.is_not_found() || error.is_conflict();
        // A refused mark or update must not delay the marks of pods that arrive meanwhile.
        let other_pods_can_go_on = error.is_refusal()
            && matches!(action, Action::MarkPod { .. } | Action::UpdateGroup { .. });
        let outcome =
            if lost_a_race || other_pods_can_go_on || action.kind() == ActionKind::EvictPod {
                Outcome::Stale
            } else {
                Outcome::Failed
            };

        let failure = Some((action.kind(), error.status()));
        if state.last_failure != failure {
            state.last_failure = failure;
            self.report_failure(request, error);
        }
        outcome
    }

    fn report_failure(&mut self, request: Request, error: ApiError) {
        // A refused eviction has an event of its own.
        if error.is_refusal()
            && request.action.is_write()
            && request.action.kind() != ActionKind::EvictPod
        {
            let note = EventReason::WriteRefused.note(format!(
                "the server refused to {} for {}: {error}; fix what it names, and the write is tried again",
                request.action.kind().as_str(),
                request.key.name
            ));
            self.report_event(&request.key, note);
        }
        self.reports.push(Report::Failed(request, error));
    }

    /// Queues every group of the namespace that waits for a pod list. `referenced` is `None` if the list failed.
    /// A group that began to wait after this list was sent gets no answer, and will ask for another list.
    fn end_pod_list(
        &mut self,
        namespace: &Text,
        referenced: Option<&BTreeSet<GroupName>>,
        now: Instant,
    ) {
        let Some(sent) = self.pod_lists.remove(namespace) else {
            return;
        };
        for (key, state) in self
            .key_states
            .iter_mut()
            .filter(|(key, _)| key.namespace == *namespace)
        {
            let PodScanState::Wanted { since } = state.pod_scan else {
                continue;
            };
            if let Some(referenced) = referenced
                && since <= sent
            {
                let scan = if referenced.contains(&key.name) {
                    PodScan::Referenced
                } else {
                    PodScan::Unreferenced
                };
                state.pod_scan = PodScanState::Done(scan);
            }
            self.queue.add(QueuedGroup(key.clone()), Lane::Resync, now);
        }
    }
}
