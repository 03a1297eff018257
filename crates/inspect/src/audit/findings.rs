//! Judges each group of a cluster snapshot. Nothing here does I/O.

use super::problem::Problem;
use super::{blockers, missing_rules, placement};
use crate::cluster::{ClusterSnapshot, ObservedGroup};
use crate::describe::{self, add_resources, amounts, count, some_of};
use crate::diagnosis::{Evidence, GangView};
use crate::stored_group::GroupId;
use podgroup_formats::Admission;
use podgroup_plan::{Blocker, Resources, Step, keys};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use std::collections::BTreeMap;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub problem: Problem,
    pub namespace: String,
    pub name: String,
    pub workload: Option<String>,
    pub pods: Vec<String>,
    pub detail: String,
    /// The controller may change this group.
    pub ours: bool,
    pub controller_would: String,
    pub group: Option<Box<RawValue>>,
    /// The queue and the resources of a group that holds quota without pods.
    #[serde(skip)]
    pub(super) wasted_quota: Option<(String, Resources)>,
}

pub fn find_all(cluster: &ClusterSnapshot, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    let kept_out = blockers::resources_of_groups_kept_out(cluster, evidence);
    for (id, observed) in &cluster.groups {
        let group = AuditedGroup::new(cluster, id, observed);
        if group.view.is_stopping() {
            continue;
        }
        let blocking = blockers::describe(&group.view, evidence, &kept_out);
        findings
            .extend(blocking.map(|detail| group.finding(Problem::AdmittedButUnplaceable, detail)));
        let checks = [
            AuditedGroup::stranded_pods,
            AuditedGroup::quota_without_pods,
            AuditedGroup::wrong_size,
            AuditedGroup::gang_that_cannot_form,
            AuditedGroup::paused,
        ];
        findings.extend(checks.iter().filter_map(|check| check(&group)));
        let misplacements = placement::CHECKS
            .iter()
            .filter_map(|check| check(&group.view, evidence));
        findings.extend(misplacements.map(|(problem, detail)| group.finding(problem, detail)));
    }
    for split in missing_rules::split_workloads(cluster) {
        let (id, workload) = (split.waiting_group, &split.missing_rule.workload);
        findings.push(Finding {
            workload: Some(format!("{}/{}", workload.kind, workload.name)),
            controller_would: "group its new pods by that rule once it is on".into(),
            ..AuditedGroup::new(cluster, id, &cluster.groups[id])
                .finding(Problem::RuleIsOff, split.detail)
        });
    }
    findings.sort_by_key(|finding| finding.problem);
    findings
}

pub fn wasted_quota_by_queue(findings: &[Finding]) -> BTreeMap<String, Resources> {
    let mut totals = BTreeMap::<String, Resources>::new();
    for (queue, resources) in findings
        .iter()
        .filter_map(|finding| finding.wasted_quota.as_ref())
    {
        add_resources(totals.entry(queue.clone()).or_default(), resources, 1);
    }
    totals
}

struct AuditedGroup<'a> {
    id: &'a GroupId,
    observed: &'a ObservedGroup,
    view: GangView<'a>,
}

impl<'a> AuditedGroup<'a> {
    fn new(cluster: &'a ClusterSnapshot, id: &'a GroupId, observed: &'a ObservedGroup) -> Self {
        let view = GangView::new(cluster, Some(id), observed.pods());
        Self { id, observed, view }
    }

    fn stranded_pods(&self) -> Option<Finding> {
        let pods = &self.observed.stranded_pods;
        // Without a note, the pods' owner has been deleted, and the garbage collector is about to remove them.
        let are_being_collected = self.view.plan.as_ref().is_some_and(|plan| {
            plan.step == Step::Blocked(Blocker::WorkloadGone) && plan.notes.is_empty()
        });
        if pods.is_empty() || are_being_collected {
            return None;
        }
        let lack = if self.view.stored.is_some() {
            "not in the group yet"
        } else {
            "without a group"
        };
        let detail = format!("{} {lack}: {}", count(pods.len(), "pod"), some_of(pods));
        Some(Finding {
            pods: pods.clone(),
            ..self.finding(Problem::StrandedPods, detail)
        })
    }

    fn quota_without_pods(&self) -> Option<Finding> {
        let stored = self.view.stored.as_ref()?;
        let members = self.view.pods.counts;
        if !self.view.cluster.has_all_pods
            || !members.is_idle()
            || self.observed.is_used_by_other_scheduler()
        {
            return None;
        }
        let holds_quota = match stored.status.admission {
            Admission::Reserved => true,
            // An operator creates its group first, and its pods only once the group is admitted.
            Admission::Pending | Admission::Finished if !self.is_ours() => false,
            _ => members.finished == 0,
        };
        if !holds_quota || self.view.is_released() {
            return None;
        }
        let queue = stored.spec.queue.as_deref().unwrap_or("(none)");
        let detail = format!(
            "reserves {} in queue {queue}",
            amounts(&stored.status.charged)
        );
        let wasted_quota = Some((queue.into(), stored.status.charged.clone()));
        Some(Finding {
            wasted_quota,
            ..self.finding(Problem::HoldsQuotaWithoutPods, detail)
        })
    }

    fn wrong_size(&self) -> Option<Finding> {
        let stored = &self.view.stored.as_ref()?.spec;
        let desired = &self.view.plan.as_ref()?.desired.as_ref()?.spec;
        if stored.min_member == desired.min_member && stored.min_resources == desired.min_resources
        {
            return None;
        }
        let detail = format!(
            "is {} with {}, and should be {} with {}",
            stored.min_member,
            amounts(&stored.min_resources),
            desired.min_member,
            amounts(&desired.min_resources)
        );
        Some(self.finding(Problem::WrongSize, detail))
    }

    fn gang_that_cannot_form(&self) -> Option<Finding> {
        if let Some(note) = self.view.why_it_cannot_form() {
            let mut finding = self.finding(Problem::GangCannotForm, note.message.clone());
            if finding.ours {
                finding.controller_would =
                    "keep its size, and reserve only for pods that can exist".into();
            }
            return Some(finding);
        }
        // We do not know the workload of another writer's group, so it is judged by the pods that it has now.
        let (_, size) = self.view.too_few_members()?;
        let members = self.view.pods.counts;
        let waits_for_more_pods = members.live > 0 && members.scheduled == 0;
        // A scheduler that is not served may pay no heed to the size.
        if self.is_ours() || self.observed.is_used_by_other_scheduler() || !waits_for_more_pods {
            return None;
        }
        Some(self.finding(
            Problem::GangCannotForm,
            format!("needs {size} pods, and has {}", members.live),
        ))
    }

    fn paused(&self) -> Option<Finding> {
        if !self.view.stored.as_ref()?.is_paused() {
            return None;
        }
        Some(self.finding(
            Problem::Paused,
            format!(
                "remove the annotation {} when it is no longer needed",
                keys::PAUSED
            ),
        ))
    }

    fn is_ours(&self) -> bool {
        self.id.key().is_some() && !self.observed.is_used_by_other_scheduler()
    }

    fn finding(&self, problem: Problem, detail: String) -> Finding {
        let controller_would = match &self.view.plan {
            Some(plan) if self.is_ours() && problem == Problem::PartlyPlaced => {
                describe::eviction(plan)
            }
            Some(plan) if self.is_ours() => describe::next_step(plan),
            _ => "leave it: it is not ours to change".into(),
        };
        Finding {
            problem,
            namespace: self.id.namespace.to_string(),
            name: self.id.name.to_string(),
            workload: self.view.workload(),
            pods: Vec::new(),
            detail,
            ours: self.is_ours(),
            controller_would,
            group: self
                .view
                .stored
                .as_ref()
                .and_then(|stored| to_raw_value(&stored.object).ok()),
            wasted_quota: None,
        }
    }
}
