//! From a key's plan to the requests of its run.

use crate::memory::{LookState, Memory};
use crate::{Engine, Op, Report, Request};
use podgroup_formats::object::{merge_patch, new_group};
use podgroup_index::Key;
use podgroup_queue::Outcome;
use podgroup_rules::record::Reference;
use podgroup_rules::{Change, Hold, Notice, Plan, Reason, Step, subject};
use serde_json::{Value, json};
use std::time::Duration;

const MARKS_PER_RUN: usize = 16;
/// These wait for something that does not touch their key.
const NAMESPACE_RECHECK: Duration = Duration::from_millis(100);
const NAME_RECHECK: Duration = Duration::from_secs(5);
const LOOK_RECHECK: Duration = Duration::from_secs(300);

/// A request for the group itself, or how the run ends without one.
type Decision = Result<Op, Outcome>;

impl Engine {
    /// The outcome holds if every request succeeds.
    pub(crate) fn decide(&mut self, key: &Key, now: Duration) -> (Vec<Op>, Outcome) {
        let mut memory = self.memories.remove(key).unwrap_or_default();
        if !self.index.is_synced_for(key) {
            return (Vec::new(), Outcome::Done);
        }
        self.index.follow(key, now);
        let Some(mut plan) = self.plan(key, &mut memory, now) else {
            return (Vec::new(), Outcome::Done);
        };
        let decision = if memory.in_doubt {
            plan.admit = false;
            Ok(Op::ReadGroup {
                cached: self.index.group(key).map(|(group, _)| group.uid.clone()),
            })
        } else {
            self.group_request(key, &mut plan, &mut memory, now)
        };
        if !matches!(plan.step, Step::Read(_)) {
            for notice in plan
                .notices
                .iter()
                .filter(|notice| !memory.notices.contains(notice))
            {
                self.report_notice(key, notice.clone());
            }
            memory.notices = plan.notices;
        }
        let (mut ops, outcome) = decision.map_or_else(
            |outcome| (Vec::new(), outcome),
            |op| (vec![op], Outcome::Again),
        );
        if self.options.dry_run && ops.iter().all(Op::is_write) {
            self.rehearse(key, ops.pop(), plan.admit, &mut memory);
        } else if plan.admit {
            let room = self
                .room_for(&key.namespace)
                .saturating_sub(ops.len())
                .min(MARKS_PER_RUN);
            ops.extend(self.marks(key, &memory).take(room));
        }
        memory.creating = matches!(ops.first(), Some(Op::Create { .. }));
        memory.last_marked = match ops.last() {
            Some(Op::Mark { uid, .. }) => Some(uid.clone()),
            _ => None,
        };
        if ops.is_empty() {
            memory.last_failure = None;
        }
        if memory != Memory::default() {
            self.memories.insert(key.clone(), memory);
        }
        let outcome = match outcome {
            _ if !ops.is_empty() => Outcome::Again,
            Outcome::Again => Outcome::Done,
            other => other,
        };
        (ops, outcome)
    }

    fn plan(&self, key: &Key, memory: &mut Memory, now: Duration) -> Option<Plan> {
        let mut snapshot = self.index.snapshot(key, now)?;
        if let Some(LookState::Answered(look)) = memory
            .look
            .take_if(|look| matches!(look, LookState::Answered(_)))
        {
            snapshot.look = Some(look);
        }
        if key.format.contract().cluster_wide_names {
            let may_exist = |other: &Key| {
                self.memories
                    .get(other)
                    .is_some_and(|other| other.creating || other.in_doubt)
            };
            snapshot.name_taken |= self.index.namesakes(key).any(|(other, _)| may_exist(other));
        }
        let plan = (self.options.planner)(&snapshot, &self.index.settings().policy);
        if plan.step != Step::Look {
            memory.look = None;
        }
        Some(plan)
    }

    fn group_request(
        &mut self,
        key: &Key,
        plan: &mut Plan,
        memory: &mut Memory,
        now: Duration,
    ) -> Decision {
        match &plan.step {
            Step::Hold(Hold::NameTaken) => Err(Outcome::DoneUntil(now + NAME_RECHECK)),
            Step::Hold(Hold::UsedByOthers) => Err(Outcome::DoneUntil(now + LOOK_RECHECK)),
            Step::Rest | Step::Hold(_) => Err(Outcome::Done),
            Step::Expire(left) => Err(Outcome::DoneUntil(now + *left)),
            Step::Read(reference) => Ok(Op::ReadWorkload {
                kind: self
                    .index
                    .settings()
                    .kind_of(reference)
                    .ok_or(Outcome::Done)?
                    .clone(),
                cached: self
                    .index
                    .cached_workload(key, reference)
                    .map(|workload| workload.uid.clone()),
                reference: reference.clone(),
            }),
            Step::Look => {
                memory.look.get_or_insert(LookState::Wanted(now));
                // One look serves every key of the namespace that wanted it, and its end wakes the others.
                if self.looks.contains_key(&key.namespace) {
                    return Err(Outcome::Done);
                }
                self.looks.insert(key.namespace.clone(), now);
                Ok(Op::Look)
            }
            Step::Create => self.create(key, plan, memory, now),
            Step::Update(change) => self.update(key, change.clone(), plan, memory, now),
            Step::Delete(release) => {
                let (group, version) = self.index.group(key).ok_or(Outcome::Done)?;
                let body = json!({"preconditions": {"uid": group.uid.to_string(), "resourceVersion": version.to_string()}});
                Ok(Op::Delete {
                    body,
                    uid: group.uid.clone(),
                    why: release.describe(),
                })
            }
        }
    }

    fn create(&self, key: &Key, plan: &mut Plan, memory: &Memory, now: Duration) -> Decision {
        if self.index.lacks_namespace(key) {
            return Err(Outcome::DoneUntil(now + NAMESPACE_RECHECK));
        }
        if let Some(until) = memory.contested_until(None, now) {
            plan.notices.push(contested(key, "deleted"));
            return Err(Outcome::DoneUntil(until));
        }
        let desired = plan.desired.as_ref().ok_or(Outcome::Done)?;
        let is_repair = self.index.entry(key).is_some_and(|entry| entry.lost_group);
        let why = if is_repair {
            "it went while its pods need it"
        } else {
            "its pods have no group"
        };
        Ok(Op::Create {
            body: new_group(key.format, &key.namespace, key.name, desired),
            why,
            is_repair,
        })
    }

    fn update(
        &self,
        key: &Key,
        change: Change,
        plan: &mut Plan,
        memory: &mut Memory,
        now: Duration,
    ) -> Decision {
        let ((group, version), desired) = self
            .index
            .group(key)
            .zip(plan.desired.as_ref())
            .ok_or(Outcome::Done)?;
        let mut body = merge_patch(&change, &desired.content.fields);
        if memory.is_futile(&change, &group.content) {
            plan.admit = true;
            plan.notices.push(Reason::GroupContested.because(format!(
                "the server does not keep this change to PodGroup {}, so it is not sent again; \
                 check the CRD's version and any mutating webhook: {body}",
                key.name
            )));
            return Err(Outcome::Done);
        }
        if let Some(until) = memory.contested_until(Some(&change), now) {
            plan.notices.push(contested(key, "changed back"));
            return Err(Outcome::DoneUntil(until));
        }
        let why = match (change.min_member, desired.size_from.last()) {
            (Some(_), Some(from)) => from,
            _ if !change.min_resources.is_empty() => {
                "its pods' resources differ from the stored ones"
            }
            _ => "its pods' or workload's hints differ from the stored ones",
        };
        let before = merge_patch(&change.undone_to(&group.content), &group.content.fields);
        require_version(&mut body, &group.uid, version);
        memory.sending = Some(Box::new(change));
        Ok(Op::Update { body, before, why })
    }

    fn marks<'a>(&'a self, key: &'a Key, memory: &Memory) -> impl Iterator<Item = Op> + use<'a> {
        let (map, mark) = key.format.contract().mark.place();
        self.index
            .unmarked(key, memory.last_marked.clone())
            .map(move |pod| {
                let mut body = json!({"metadata": {map: {mark: key.name.to_string()}}});
                require_version(&mut body, pod.uid, pod.version);
                Op::Mark {
                    body,
                    pod: pod.name.clone(),
                    uid: pod.uid.clone(),
                }
            })
    }

    /// Reports, once each, the group's write and the marks that would follow it.
    fn rehearse(&mut self, key: &Key, op: Option<Op>, admit: bool, memory: &mut Memory) {
        let admit = admit || matches!(op, Some(Op::Create { .. } | Op::Update { .. }));
        let marks: Vec<_> = self.marks(key, memory).filter(|_| admit).collect();
        let reported = std::mem::take(&mut memory.rehearsed_marks);
        let earlier = std::mem::replace(
            &mut memory.rehearsed_op,
            op.clone().map(without_version).map(Box::new),
        );
        let new_marks = marks.into_iter().filter(|op| match op {
            Op::Mark { uid, .. } => {
                memory.rehearsed_marks.insert(uid.clone()) && !reported.contains(uid)
            }
            _ => false,
        });
        let new_ops = op
            .filter(|_| earlier != memory.rehearsed_op)
            .into_iter()
            .chain(new_marks);
        self.reports.extend(new_ops.map(|op| {
            Report::Rehearsed(Request {
                key: key.clone(),
                op,
            })
        }));
    }

    /// It goes to the workload, which is where its user looks, or else to the group.
    pub(crate) fn report_notice(&mut self, key: &Key, notice: Notice) {
        let stored = self.index.group(key).map(|(group, _)| group);
        let workload = self
            .index
            .entry(key)
            .and_then(|entry| subject(key.name, &entry.members, stored));
        let about = match workload {
            Some(workload) => {
                let cached = || {
                    self.index
                        .cached_workload(key, workload)
                        .map(|found| found.uid.clone())
                };
                Reference {
                    uid: workload.uid.clone().or_else(cached),
                    ..workload.clone()
                }
            }
            None => Reference {
                api_version: key.format.contract().api_version.into(),
                kind: "PodGroup".into(),
                name: key.name.to_string().into(),
                uid: stored.map(|group| group.uid.clone()),
            },
        };
        self.reports.push(Report::Notice {
            namespace: key.namespace.clone(),
            about,
            notice,
        });
    }
}

/// Makes a merge patch fail if the object was replaced or changed since we saw it.
fn require_version(patch: &mut Value, uid: &podgroup_rules::Uid, version: u64) {
    patch["metadata"]["uid"] = uid.to_string().into();
    patch["metadata"]["resourceVersion"] = version.to_string().into();
}

/// The scheduler's status writes change the version all the time, and make no new write of ours.
fn without_version(mut op: Op) -> Op {
    match &mut op {
        Op::Update { body, .. } => body["metadata"]["resourceVersion"] = Value::Null,
        Op::Delete { body, .. } => *body = Value::Null,
        _ => {}
    }
    op
}

fn contested(key: &Key, what: &str) -> Notice {
    Reason::GroupContested.because(format!(
        "PodGroup {} is {what} again and again, so our repairs are slowed; \
         stop the other writer, or annotate the group with podgroup-controller/paused: \"true\"",
        key.name
    ))
}
