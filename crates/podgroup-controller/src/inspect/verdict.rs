//! Why a gang waits: the first obstacle on the way from a pod to a node.

use super::audit::intention;
use super::output::{amounts, is_queue_resource, some_of};
use super::survey::{GroupId, Survey, held_by};
use podgroup_formats::object::read_resources;
use podgroup_index::Encoding;
use podgroup_index::read::{Unserved, format_for};
use podgroup_index::wire::{Pod, text};
use podgroup_rules::record::Phase;
use podgroup_rules::{Hold, Plan, Reason, Step, Tally, keys, quoted};
use podgroup_watch::{Api, Target};
use serde::Serialize;
use serde_json::Value;
use std::ops::ControlFlow::{self, Break, Continue};

#[derive(Clone, Serialize)]
pub struct Verdict {
    /// A stable name for scripts.
    pub reason: &'static str,
    pub ok: bool,
    pub message: String,
    pub fix: String,
}

fn problem(reason: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Verdict {
    Verdict {
        reason,
        ok: false,
        message: message.into(),
        fix: fix.into(),
    }
}

fn fine(reason: &'static str, message: &str) -> Verdict {
    Verdict {
        ok: true,
        ..problem(reason, message, "")
    }
}

pub fn no_pods() -> Verdict {
    fine("NoPods", "it has no pods, and so needs no group")
}

pub struct Case<'a> {
    pub api: &'a Api,
    pub survey: &'a mut Survey,
    pub id: Option<&'a GroupId>,
    /// The pods that were asked about, which may be only some of the members.
    pub pods: &'a [Pod],
    pub group: Option<&'a Value>,
    pub planned: Option<&'a Value>,
    pub plan: Option<&'a Plan>,
    pub members: Tally,
    /// Filled in once it has been read.
    pub queue: Option<Value>,
}

type Check = ControlFlow<Verdict>;

impl<'a> Case<'a> {
    pub async fn judge(&mut self) -> Verdict {
        let in_order = "its group is in order, and the scheduler has given no reason to wait";
        self.first_obstacle()
            .await
            .break_value()
            .unwrap_or_else(|| fine("Grouped", in_order))
    }

    async fn first_obstacle(&mut self) -> Check {
        self.check_served()?;
        let Some(id) = self.id else {
            return Continue(());
        };
        if let Some(gate) = self
            .waiting()
            .find_map(|pod| pod.spec.scheduling_gates.first())
        {
            let message = format!("held by the scheduling gate {}", gate.name);
            return Break(problem(
                "SchedulingGate",
                message,
                "ask the controller that set the gate why it has not removed it",
            ));
        }
        let queue_check = self.check_queue(id).await;
        if self.waiting().next().is_some() {
            queue_check?;
        }
        self.check_group(id).await?;
        self.check_members(id)?;
        self.check_quota(id).await?;
        match self.scheduler_s_reason() {
            Some(reason) => Break(problem(
                "SchedulerReason",
                format!("the scheduler says: {reason}"),
                "add what it lacks, or ask for less",
            )),
            None => Continue(()),
        }
    }

    fn live(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.pods.iter().filter(|pod| pod.phase() == Phase::Live)
    }

    fn waiting(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.live().filter(|pod| !pod.is_placed())
    }

    fn notice(&self, reason: Reason) -> Option<&'a str> {
        self.plan?
            .notices
            .iter()
            .find(|notice| notice.reason == reason)
            .map(|notice| notice.message.as_str())
    }

    fn check_served(&self) -> Check {
        let Some(pod) = self.waiting().next().or(self.pods.first()) else {
            return Continue(());
        };
        let scheduler = &pod.spec.scheduler_name;
        let verdict = match format_for(self.survey.settings(), &pod.metadata, scheduler) {
            Err(Unserved::Scheduler) => problem(
                "NotServed",
                format!("not served: its scheduler is {scheduler}"),
                "set spec.schedulerName to a served one, or add this one to schedulerNames",
            ),
            Err(Unserved::Namespace) => problem(
                "NotServed",
                "not served: its namespace is out of the controller's scope",
                "add it to --namespace, or take it out of excludeNamespaces",
            ),
            Err(Unserved::OptedOut(format)) if pod.metadata.mark(format).is_none() => problem(
                "OptedOut",
                format!("opted out by the annotation {}", keys::SKIP),
                "remove the annotation, or put the pod in a group of your own",
            ),
            _ => return Continue(()),
        };
        Break(Verdict {
            ok: self.waiting().next().is_none(),
            ..verdict
        })
    }

    async fn check_queue(&mut self, id: &GroupId) -> Check {
        let name = self
            .group
            .or(self.planned)
            .and_then(|group| group["spec"]["queue"].as_str());
        let Some((name, api_version)) = name.zip(id.format.contract().queue_api_version) else {
            return Continue(());
        };
        match self
            .api
            .get(
                &Target::new(api_version, "queues", None).object(name),
                Encoding::Json,
            )
            .await
        {
            Ok(queue) => self.queue = queue.json().ok(),
            // Without the CRD, the message does not name the object.
            Err(failure)
                if failure.code == 404 && failure.message.contains(&format!("\"{name}\"")) =>
            {
                let fix = "create the queue; or correct its name on the pod template, and re-create the workload";
                return Break(problem(
                    "QueueMissing",
                    format!("the queue {} does not exist", quoted(name)),
                    fix,
                ));
            }
            Err(failure) if failure.code == 404 => {
                self.note(format!("the Queue CRD of {api_version} is not installed, so the queue's state is unknown"));
            }
            Err(failure) => self.note(format!(
                "cannot get queues, so the queue's state is unknown: {failure}"
            )),
        }
        match self
            .queue
            .as_ref()
            .and_then(|queue| queue["status"]["state"].as_str())
        {
            Some(state) if state != "Open" => Break(problem(
                "QueueClosed",
                format!("the queue {name} is {state}"),
                format!("open it: vcctl queue operate --action open --name {name}"),
            )),
            _ => Continue(()),
        }
    }

    async fn check_group(&mut self, id: &GroupId) -> Check {
        if !self.survey.listed_formats.contains(&id.format) || !self.survey.has_all_pods {
            return Break(problem(
                "Unknown",
                "unknown, since pods or groups cannot be listed",
                "see the notes above",
            ));
        }
        if self
            .group
            .is_some_and(|group| group["metadata"]["annotations"][keys::PAUSED] == "true")
        {
            let fix = format!(
                "kubectl annotate -n {} podgroup {} {}-",
                id.namespace,
                id.name,
                keys::PAUSED
            );
            return Break(problem(
                "GroupPaused",
                "the group is paused, so it is neither corrected nor deleted",
                fix,
            ));
        }
        let is_unmarked = self
            .live()
            .any(|pod| pod.metadata.mark(id.format).is_none());
        if self.live().next().is_none() || (self.group.is_some() && !is_unmarked) {
            return Continue(());
        }
        if let Some(refusal) = self.last_refusal(id).await {
            return Break(problem(
                "GroupRefused",
                "the API server refused the controller's write",
                refusal,
            ));
        }
        let fix = match self.plan {
            None => "create that PodGroup; or remove its name from the pod template, to get one automatically".into(),
            Some(plan) if matches!(&plan.step, Step::Hold(hold) if *hold != Hold::Unsynced) => {
                format!("the controller would {}", intention(plan))
            }
            Some(_) => "start podgroup-controller, or check its log; it repairs this at once".into(),
        };
        Break(problem(
            "GroupMissing",
            if self.group.is_some() {
                "a pod does not name its group yet"
            } else {
                "the group is missing"
            },
            fix,
        ))
    }

    async fn last_refusal(&mut self, id: &GroupId) -> Option<String> {
        let events =
            Target::new("v1", "events", Some(&id.namespace)).field("reason=", "WriteRefused");
        let mut refusals = Vec::new();
        if let Err(failure) = self
            .api
            .list(&events, |event| refusals.extend(event.json::<Value>()))
            .await
        {
            self.note(format!(
                "cannot list events, so a refusal would not show: {failure}"
            ));
        }
        let about_it = refusals.iter().filter_map(|event| {
            Some((event["lastTimestamp"].as_str(), event["message"].as_str()?))
        });
        about_it
            .filter(|(_, message)| message.contains(&*id.name))
            .max()
            .map(|(_, message)| message.into())
    }

    fn check_members(&self, id: &GroupId) -> Check {
        if let Some(fix) = self.notice(Reason::GangCannotForm) {
            return Break(problem("GangCannotForm", "the gang cannot form", fix));
        }
        if self.pods.is_empty() {
            let fix = self
                .plan
                .map_or("delete it, if its writer does not".into(), |plan| {
                    format!("podgroup-controller would {}", intention(plan))
                });
            return Break(problem(
                "GroupWithoutPods",
                "the group has no pods, and may hold quota",
                fix,
            ));
        }
        if self.live().next().is_none() {
            return Break(fine(
                "Finished",
                "no pod is waiting: they have finished or are terminating",
            ));
        }
        if self.waiting().next().is_none() {
            return Break(fine("Placed", "no pod is waiting: they have nodes"));
        }
        let size = self
            .group
            .and_then(|group| group["spec"]["minMember"].as_u64())
            .unwrap_or(0);
        let counted = self.members.live
            + if id.format.contract().counts_succeeded {
                self.members.succeeded
            } else {
                0
            };
        if u64::from(counted) >= size {
            return Continue(());
        }
        let is_stale = self
            .planned
            .is_some_and(|planned| planned["spec"]["minMember"].as_u64() < Some(size));
        let fix = match is_stale {
            true => "the stored size is too large; podgroup-controller would correct it",
            false => {
                "see the workload's events for why the rest are not created, such as a ResourceQuota"
            }
        };
        Break(problem(
            "WaitingForMembers",
            format!("waiting for members: {counted} of {size} exist"),
            fix,
        ))
    }

    async fn check_quota(&mut self, id: &GroupId) -> Check {
        let Some((group, queue)) = self
            .group
            .and_then(|group| Some((group, group["spec"]["queue"].as_str()?)))
        else {
            return Continue(());
        };
        let is_admitted = |group: &Value| {
            matches!(
                group["status"]["phase"].as_str(),
                Some("Inqueue" | "Running" | "Unknown")
            )
        };
        let mut holders = Vec::new();
        let everywhere = Target::new(id.format.contract().api_version, "podgroups", None);
        let listed = self.api.list(&everywhere, |other| {
            let Ok(other) = other.json::<Value>() else {
                return;
            };
            let has_allocation = other["status"]["resourcesStatus"]["allocated"]
                .as_object()
                .is_some_and(|all| !all.is_empty());
            if other["spec"]["queue"] == queue
                && other["metadata"]["uid"] != group["metadata"]["uid"]
                && (is_admitted(&other) || has_allocation)
            {
                holders.push((held_by(&other), holder_name(&other["metadata"])));
            }
        });
        if let Err(failure) = listed.await {
            self.note(format!("cannot list podgroups in all namespaces, so who holds the queue is unknown: {failure}"));
        }
        let (needed, capability) = (
            held_by(group),
            self.queue
                .as_ref()
                .map(|queue| read_resources(&queue["spec"]["capability"])),
        );
        let scarce = capability.iter().flatten().find(|(name, limit)| {
            let held = holders.iter().filter_map(|(held, _)| held.get(*name));
            is_queue_resource(name)
                && needed
                    .get(*name)
                    .is_some_and(|ours| held.fold(*ours, |sum, theirs| sum + *theirs) > **limit)
        });
        let scarce = scarce.filter(|_| !is_admitted(group));
        let reason = self
            .scheduler_s_reason()
            .filter(|reason| reason.to_lowercase().contains("quota"));
        let why = match (scarce, reason) {
            (Some((name, limit)), _) => format!("which allows {name} {}", limit.spelled_for(name)),
            (None, Some(reason)) => format!("as the scheduler says: {reason}"),
            (None, None) => return Continue(()),
        };
        holders.sort_by_key(|(held, _)| {
            std::cmp::Reverse(scarce.and_then(|(name, _)| held.get(name).copied()))
        });
        let names: Vec<_> = holders
            .iter()
            .map(|(held, name)| format!("{name} ({})", amounts(held)))
            .collect();
        let fix = match names.is_empty() {
            true => "raise the queue's limit, or ask for less".into(),
            false => format!(
                "raise its limit, or free what is held by {}",
                some_of(&names)
            ),
        };
        Break(problem(
            "WaitingForQuota",
            format!("waiting for quota in the queue {queue}, {why}"),
            fix,
        ))
    }

    fn scheduler_s_reason(&self) -> Option<String> {
        let conditions = self.waiting().flat_map(|pod| &pod.status.conditions);
        let of_pods = conditions
            .filter(|each| each.r#type == "PodScheduled" && each.status == "False")
            .map(|each| text(&each.message));
        let status = &self.group?["status"];
        let of_group = ["conditions", "schedulingConditions"]
            .into_iter()
            .filter_map(|list| status[list].as_array())
            .flatten();
        let unschedulable = of_group.filter(|each| {
            each["type"]
                .as_str()
                .is_some_and(|kind| kind.starts_with("Unschedulable"))
        });
        let messages = unschedulable
            .filter(|each| each["status"] != "False")
            .filter_map(|each| each["message"].as_str());
        of_pods
            .chain(messages.rev())
            .find(|message| !message.is_empty())
            .map(|message| message.trim().replace('\n', " "))
    }

    fn note(&mut self, note: String) {
        if !self.survey.notes.contains(&note) {
            self.survey.notes.push(note);
        }
    }
}

/// By its workload where it has one, since a UID says nothing to a reader.
fn holder_name(meta: &Value) -> String {
    let (owner, word) = (&meta["ownerReferences"][0], |value: &Value| {
        value.as_str().unwrap_or_default().to_owned()
    });
    let of = if owner.is_null() {
        String::new()
    } else {
        format!(" of {}/{}", word(&owner["kind"]), word(&owner["name"]))
    };
    format!("{}/{}{of}", word(&meta["namespace"]), word(&meta["name"]))
}
