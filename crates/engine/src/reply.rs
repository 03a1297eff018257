//! What a reply, or its absence, teaches.

use crate::memory::LookState;
use crate::{Engine, Failure, Lane, Op, Queued, Reply, Report, Request};
use podgroup_index::Key;
use podgroup_index::wire::Unreadable;
use podgroup_queue::Outcome;
use podgroup_rules::{GroupName, Look, Reason};
use std::collections::BTreeSet;
use std::time::Duration;

const DEFAULT_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Engine {
    /// Takes in the result of a request from [`Engine::next_requests`].
    pub fn complete(&mut self, request: Request, result: Result<Reply, Failure>, now: Duration) {
        let key = request.key.clone();
        match self.in_flight.get_mut(&key.namespace) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.in_flight.remove(&key.namespace)),
        }
        if request.op == Op::Look {
            let named = if let Ok(Reply::Named(named)) = &result {
                Some(named)
            } else {
                None
            };
            self.end_look(&key, named, now);
        }
        let learned = self.learn(&request, result, now);
        if let Some(memory) = self.memories.get_mut(&key) {
            memory.creating = false;
        }
        let outcome = match learned {
            Ok(()) if request.op.is_write() => {
                self.reports.push(Report::Wrote(request));
                Outcome::Again
            }
            Ok(()) => Outcome::Again,
            Err(failure) => self.fail(request, failure, now),
        };
        self.queue_touched(now);
        let Some(run) = self.runs.get_mut(&key) else {
            return;
        };
        if run.outcome != Outcome::Failed && outcome != Outcome::Again {
            run.outcome = outcome;
        }
        run.pending -= 1;
        if run.pending == 0 {
            let outcome = run.outcome;
            self.runs.remove(&key);
            self.end_run(key, outcome, now);
        }
    }

    fn learn(
        &mut self,
        Request { key, op }: &Request,
        result: Result<Reply, Failure>,
        now: Duration,
    ) -> Result<(), Failure> {
        let unreadable =
            |cause: Unreadable| Failure::new(0, format!("the reply cannot be read: {cause}"));
        let object = match (op, result) {
            (Op::ReadWorkload { .. } | Op::ReadGroup { .. }, Err(Failure { code: 404, .. })) => {
                None
            }
            (_, Err(failure)) => return Err(failure),
            (_, Ok(Reply::Object(object))) => Some(object),
            (_, Ok(Reply::Named(_))) => None,
        };
        match (op, &object) {
            (
                Op::ReadWorkload {
                    reference, cached, ..
                },
                _,
            ) => {
                self.index
                    .learn_workload(key, reference, object.as_ref().ok_or(cached.as_ref()))
                    .map_err(unreadable)?;
            }
            (Op::Delete { uid, .. }, _) | (Op::ReadGroup { cached: Some(uid) }, None) => {
                self.index.learn_group_gone(key, uid)
            }
            (Op::Mark { uid, .. }, Some(object)) => {
                let version = object.metadata().map_err(unreadable)?.version();
                self.reports.extend(
                    self.index
                        .learn_mark(key, uid, version)
                        .map(|created| Report::PodGrouped { created }),
                );
            }
            (Op::Create { .. } | Op::Update { .. } | Op::ReadGroup { .. }, Some(object)) => {
                let waiting_since = self.index.entry(key).and_then(|entry| entry.waiting_since);
                self.reports
                    .extend(waiting_since.map(|created| Report::PodGrouped { created }));
                self.index.learn_group(key, object).map_err(unreadable)?;
            }
            _ => {}
        }
        let Some(memory) = self.memories.get_mut(key) else {
            return Ok(());
        };
        match (op, &object) {
            (Op::ReadGroup { .. }, _) => memory.in_doubt = false,
            (
                Op::Create {
                    is_repair: true, ..
                },
                _,
            ) => memory.note_write(None, None, now),
            (Op::Update { .. }, Some(object)) => {
                let version = object.metadata().map_err(unreadable)?.version();
                let stored = self
                    .index
                    .group(key)
                    .filter(|(_, current)| *current == version);
                let change = memory.sending.take().map(|change| *change);
                memory.note_write(change, stored.map(|(group, _)| group.content.clone()), now);
            }
            _ => {}
        }
        Ok(())
    }

    fn fail(&mut self, request: Request, failure: Failure, now: Duration) -> Outcome {
        let key = &request.key;
        let is_stale = matches!(failure.code, 404 | 409);
        let is_refusal = failure.is_refusal();
        if failure.code == 429 {
            let pause = failure
                .retry_after
                .unwrap_or(DEFAULT_PAUSE)
                .min(LONGEST_PAUSE);
            self.paused_until = self.paused_until.max(now + pause);
        }
        let memory = self.memories.entry(key.clone()).or_default();
        memory.sending = None;
        let is_group_write = matches!(
            request.op,
            Op::Create { .. } | Op::Update { .. } | Op::Delete { .. }
        );
        memory.in_doubt |= is_group_write && !is_refusal && failure.code != 429;
        // A refused pod or update must not delay the pods that arrive meanwhile.
        let others_can_go_on =
            is_refusal && matches!(request.op, Op::Mark { .. } | Op::Update { .. });
        let outcome = if is_stale || others_can_go_on {
            Outcome::Stale
        } else {
            Outcome::Failed
        };

        let this = Some((request.op.describe(), failure.code));
        let is_new = std::mem::replace(&mut memory.last_failure, this) != this;
        if is_new && is_refusal && request.op.is_write() {
            let notice = Reason::WriteRefused.because(format!(
                "the server refused to {} for {}: {failure}; fix what it names, and the write is tried again",
                request.op.describe(),
                key.name
            ));
            self.report_notice(key, notice);
        }
        if is_new {
            self.reports.push(Report::Failed(request, failure));
        }
        outcome
    }

    /// Answers the keys that wanted this look, and wakes those that must ask for another.
    fn end_look(&mut self, key: &Key, named: Option<&BTreeSet<GroupName>>, now: Duration) {
        let Some(sent) = self.looks.remove(&key.namespace) else {
            return;
        };
        for (other, memory) in self
            .memories
            .iter_mut()
            .filter(|(other, _)| other.namespace == key.namespace)
        {
            let Some(LookState::Wanted(since)) = memory.look else {
                continue;
            };
            if let Some(named) = named.filter(|_| since <= sent) {
                memory.look = Some(LookState::Answered(if named.contains(&other.name) {
                    Look::Named
                } else {
                    Look::Unnamed
                }));
            }
            self.queue.add(Queued(other.clone()), Lane::Sweep, now);
        }
    }
}
