//! `--dry-run`: reports each write once, instead of sending it.
//!
//! Nothing changes in the cluster, so every later plan asks for the same writes again.

use crate::state::DryRunState;
use crate::{Action, Engine, Report, Request, writer};
use podgroup_plan::Plan;
use podgroup_watchers::GroupKey;
use serde_json::Value;

impl Engine {
    /// Reports the group's write, and the marks that would follow it.
    pub(crate) fn report_dry_run(
        &mut self,
        key: &GroupKey,
        group_write: Option<Action>,
        plan: &Plan,
        reported: &mut DryRunState,
    ) {
        let marks_would_follow = plan.may_mark_pods
            || matches!(
                group_write,
                Some(Action::CreateGroup { .. } | Action::UpdateGroup { .. })
            );
        let comparable_write = group_write.clone().map(without_version).map(Box::new);
        if comparable_write != reported.group_write {
            reported.group_write = comparable_write;
            self.report_writes(key, group_write);
        }
        let pods = self.index.pods_to_mark(key, &plan.label_edits, None);
        let marks = pods
            .filter(|_| marks_would_follow)
            .map(|pod| writer::patch_pod(key, &pod, plan.label_edits.get(pod.class)));
        self.report_marks(key, marks.collect(), reported);
    }

    /// Reports the marks of those pods that the last run did not report.
    pub(crate) fn report_marks(
        &mut self,
        key: &GroupKey,
        mut marks: Vec<Action>,
        reported: &mut DryRunState,
    ) {
        let earlier_pods = std::mem::take(&mut reported.marked_pods);
        marks.retain(|mark| {
            let Action::MarkPod { uid, .. } = mark else {
                return false;
            };
            reported.marked_pods.insert(uid.clone());
            !earlier_pods.contains(uid)
        });
        self.report_writes(key, marks);
    }

    fn report_writes(&mut self, key: &GroupKey, actions: impl IntoIterator<Item = Action>) {
        for action in actions {
            let key = key.clone();
            self.reports.push(Report::DryRun(Request { key, action }));
        }
    }
}

/// The scheduler's status updates keep changing a group's resource version, which must not make a write look new.
fn without_version(mut action: Action) -> Action {
    match &mut action {
        Action::UpdateGroup { body, .. } => body["metadata"]["resourceVersion"] = Value::Null,
        Action::DeleteGroup { body, .. } => *body = Value::Null,
        _ => {}
    }
    action
}
