//! `--dry-run`: reports each write once, instead of sending it.
//!
//! Nothing changes in the cluster, so every later plan asks for the same writes again.

use crate::key_state::DryRunState;
use crate::{Action, Engine, Report, Request, writer};
use podgroup_plan::Plan;
use podgroup_watchers::GroupKey;
use serde_json::Value;
use std::collections::BTreeSet;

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
        let mut current = DryRunState {
            group_write: group_write.clone().map(without_version).map(Box::new),
            marked_pods: BTreeSet::new(),
        };
        let mut new_actions = Vec::new();
        if current.group_write != reported.group_write {
            new_actions.extend(group_write);
        }
        if marks_would_follow {
            for pod in self.index.pods_to_mark(key, &plan.subgroup_edits, None) {
                current.marked_pods.insert(pod.uid.clone());
                if !reported.marked_pods.contains(pod.uid) {
                    new_actions.push(writer::mark_pod(key, &pod, plan));
                }
            }
        }
        for action in new_actions {
            self.reports.push(Report::DryRun(Request {
                key: key.clone(),
                action,
            }));
        }
        *reported = current;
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
