//! Takes in the result of each request: updates the index from a response, and decides how a failure is retried.

use crate::state::LastWrite;
use crate::{Action, Engine, Report, Request, Response};
use podgroup_index::GetResult;
use podgroup_plan::{CreateReason, EventReason, Write};
use podgroup_queue::Outcome;
use podgroup_watchers::GroupKey;
use podgroup_wire::{ApiError, DecodeError, Object};
use std::time::{Duration, Instant};

/// After a 429 without a `Retry-After` header, requests pause for this long.
const DEFAULT_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Engine {
    /// Takes in the result of a request that [`Engine::next_requests`] returned.
    pub fn complete(&mut self, request: Request, result: Result<Response, ApiError>, now: Instant) {
        let key = request.key.clone();
        self.workers.finish_one(&key.namespace);
        if request.action.is_write()
            && let Some(run) = self.runs.get(&key)
        {
            self.workers.record_write(&key.namespace, run.started, now);
        }
        if let Some(state) = self.key_states.get_mut(&key) {
            state.is_creating = false;
        }
        if result.is_ok() {
            // The API server has room for some requests, so fewer workers are answer enough to its 429.
            self.paused_until = None;
            self.workers.record_success(now);
        }
        let has_fallback = self.learn_unsupported_fields(&request, &result);
        let is_pod_settled = self.take_eviction(&request, result.as_ref().err());
        let outcome = match self.apply_result(&request, result, now) {
            Ok(()) => {
                if request.action.is_write() {
                    self.release_refused_groups(&key, now);
                    self.reports.push(Report::Wrote(request));
                }
                Outcome::Again
            }
            Err(_) if has_fallback || is_pod_settled => Outcome::Again,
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
            (_, Ok(Response::Members(listed))) => {
                self.end_member_list(&key.namespace, Some(listed), now)
            }
            (Action::ListMembers { .. }, Err(error)) => {
                self.end_member_list(&key.namespace, None, now);
                return Err(error);
            }
            (Action::GetOwner { reference, .. }, Err(error))
                if error.is_refusal() || error.is_not_found() =>
            {
                self.take_owner(key, reference, Err(&error), now)
            }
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
            ) if error.says_is_missing(&reference.name) => {
                self.index.assume_workload(
                    key,
                    reference,
                    GetResult::NotFound {
                        cached_uid: cached_uid.as_ref(),
                    },
                )?;
            }
            (Action::GetGroup { cached_uid }, Err(error))
                if error.says_is_missing(&key.name.to_string()) =>
            {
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
            Action::GetOwner { reference, .. } => {
                self.take_owner(key, reference, Ok(object), now);
                // The next plan then judges a Job by its present failures, however far its watch lags.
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
                    self.record_write(key, Write::Repair, object, now)?;
                }
            }
            Action::UpdateGroup { change, .. } => {
                self.index.assume_group(key, object)?;
                self.record_write(key, Write::Update(*change.clone()), object, now)?;
            }
            Action::DeleteGroup { uid, .. } => self.index.assume_group_deleted(key, uid),
            Action::MarkPod {
                uid,
                edit,
                unmarked_since,
                ..
            } => {
                let version = object.metadata()?.version();
                self.index.assume_marked(key, uid, edit.clone(), version);
                self.reports
                    .extend(unmarked_since.map(|created| Report::PodGrouped { created }));
            }
            Action::ListPods | Action::ListMembers { .. } | Action::EvictPod { .. } => {}
        }
        Ok(())
    }

    fn record_write(
        &mut self,
        key: &GroupKey,
        write: Write,
        result: &Object,
        now: Instant,
    ) -> Result<(), DecodeError> {
        // The cached group shows the result of this write only if nobody has changed it since.
        let version = result.metadata()?.version();
        let cached = self
            .index
            .group(key)
            .filter(|(_, cached_version)| *cached_version == version);
        let stored = cached.map(|(group, _)| group.spec.clone());
        let state = self.key_states.entry(key.clone()).or_default();
        let record = state.history(now).record(write, stored);
        state.last_write = Some(Box::new(LastWrite { record, time: now }));
        Ok(())
    }

    fn handle_failure(&mut self, request: Request, error: ApiError, now: Instant) -> Outcome {
        if error.is_overload() {
            let pause = error
                .retry_after()
                .unwrap_or(DEFAULT_PAUSE)
                .min(LONGEST_PAUSE);
            self.paused_until = self.paused_until.max(Some(now + pause));
            self.workers.record_overload(now);
            let state = self.key_states.entry(request.key.clone()).or_default();
            state.retry_turn = state.retry_turn.max(Some(now + pause));
        }
        let action = &request.action;
        if action.is_write() && (error.is_refusal() || error.is_from_admission_webhook()) {
            let requested_wait = error.retry_after().unwrap_or_default().min(LONGEST_PAUSE);
            self.book_retry(&request.key, now + requested_wait, now);
        }
        let state = self.key_states.entry(request.key.clone()).or_default();
        // A write may have taken effect without a response, and a 404 or 409 shows that the cache is behind.
        let cache_is_still_right = error.is_refusal() || error.is_too_many_requests();
        if action.writes_group() && !cache_is_still_right {
            state.needs_reread = true;
            state.plan_pause = None;
        }

        let lost_a_race = error.is_not_found() || error.is_conflict();
        // A refused mark or update must not delay the marks of pods that arrive meanwhile.
        let other_pods_can_go_on = error.is_refusal()
            && matches!(action, Action::MarkPod { .. } | Action::UpdateGroup { .. });
        let outcome = if lost_a_race || other_pods_can_go_on {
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
        if (error.is_refusal() || error.is_from_admission_webhook()) && request.action.is_write() {
            let note = EventReason::WriteRefused.note(format!(
                "the server refused to {} for {}: {error}; fix what it names, and the write is tried again",
                request.action.kind().as_str(),
                request.key.name
            ));
            self.report_event(&request.key, note);
        }
        self.reports.push(Report::Failed(request, error));
    }
}
