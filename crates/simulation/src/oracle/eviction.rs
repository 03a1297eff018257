//! What must hold for every eviction, judged by what its sender's watches had shown it.

use super::gang::{Gang, Oracle};
use crate::cluster::{GROUPS, Revision};
use crate::controllers::is_owned_by;
use crate::pipeline::{FIRST_STAGE, Pipeline, SECOND_STAGE};
use crate::replica::Shown;
use crate::workload::{GANG, KEEP_PARTIAL, Slot};
use crate::{Checked, ensure};
use std::rc::Rc;

impl Oracle<'_> {
    pub fn check_eviction(&self, group: &str, pod_uid: &str, shown: &Shown) -> Checked {
        ensure!(self.may_evict, "it evicted a pod while the setting was off");
        ensure!(
            !self.cluster.scheduler.evicts_small_gangs,
            "it evicted a pod that the scheduler would evict"
        );
        // The pod may have gone since the round began, and then the eviction does nothing.
        let Some(pod) = shown.get(pod_uid).filter(|pod| pod.is_live()) else {
            return Ok(());
        };
        ensure!(
            pod.is_scheduled() && self.may_be_known_as_member(group, pod),
            "it evicted a pod that holds no node for this gang"
        );
        // Nothing says that a Fleet's operator replaces pods.
        ensure!(
            pod.owner_uid().is_some() && pod.workload().slot != Slot::Fleet,
            "it evicted a pod that nothing would create again"
        );
        ensure!(
            !self.is_certainly_paused(pod.namespace, group, shown),
            "it evicted a paused gang"
        );

        let gang = self.gang(shown.values(), pod.namespace, group);
        let versions = self.possible_versions(pod.workload(), shown);
        let mut result = Err("it evicted a pod whose owner is gone".into());
        for workload in versions.filter(|version| !version.is_deleted && is_owned_by(pod, version))
        {
            result = result.or_else(|_: String| self.check_under(workload, pod, &gang, shown));
        }
        result
    }

    /// Returns this revision, and every later revision of any object.
    fn revisions_since(&self, seen: &Revision) -> impl Iterator<Item = &Rc<Revision>> {
        self.cluster.log[seen.version as usize - 1..].iter()
    }

    /// Returns whether the pod is marked for the group, in the version that the watch has shown or a later one.
    /// A later one counts because the response to a patch can reach the sender before the watch event does.
    fn may_be_known_as_member(&self, group: &str, seen: &Revision) -> bool {
        let mut since = self.revisions_since(seen);
        let first_mark = since.find_map(|object| {
            let is_it = object.uid() == seen.uid();
            self.cluster.mark(object).filter(|_| is_it)
        });
        first_mark == Some(group)
    }

    /// The sender may hold a later version of the group than its watch has shown, from a response.
    fn is_certainly_paused(&self, namespace: &str, name: &str, shown: &Shown) -> bool {
        let is_it = |object: &Revision| {
            object.resource == GROUPS && object.namespace == namespace && object.name() == name
        };
        shown
            .values()
            .find(|object| is_it(object))
            .is_some_and(|seen| {
                let mut since = self.revisions_since(seen);
                since.all(|object| !is_it(object) || object.is_paused())
            })
    }

    /// Judges the eviction as if its sender held this version of the pod's workload.
    fn check_under(
        &self,
        workload: &Revision,
        pod: &Revision,
        gang: &Gang<'_>,
        shown: &Shown,
    ) -> Checked {
        ensure!(
            workload.annotation(KEEP_PARTIAL).is_none(),
            "it evicted a gang that has opted out"
        );
        let is_of_same_stage = |other: &&Revision| {
            (other.label("role") == Some("train")) == (pod.label("role") == Some("train"))
        };
        let has_unfinished_role = |other: &&Revision| {
            other.label("role").is_none()
                || gang
                    .live
                    .iter()
                    .any(|live| live.label("role") == other.label("role"))
        };
        ensure!(
            !gang
                .succeeded
                .iter()
                .copied()
                .filter(is_of_same_stage)
                .any(|other| has_unfinished_role(&other) && is_owned_by(other, workload)),
            "it evicted a gang that is finishing"
        );
        if let Some(sibling) = pod.workload().sibling() {
            let is_shown = |object: &Revision| {
                object.namespace == sibling.namespace && object.name() == sibling.slot.name()
            };
            let is_rolling = shown.values().any(|object| is_shown(object))
                && self
                    .possible_versions(sibling, shown)
                    .all(|other| other.replicas() > 0 && !other.is_deleted);
            ensure!(!is_rolling, "it evicted a gang that is rolling");
        }
        ensure!(
            !meets_minimums(workload, pod, gang),
            "it evicted a gang that meets its minimums"
        );
        Ok(())
    }
}

fn meets_minimums(workload: &Revision, pod: &Revision, gang: &Gang<'_>) -> bool {
    if !pod.is_of_pipeline() {
        let sized = if pod.annotation(GANG).is_some() {
            pod
        } else {
            workload
        };
        return gang.scheduled_count() >= sized.declared_size();
    }
    let pipeline = Pipeline(workload);
    let stage: &[&str] = if pod.label("role") == Some("train") {
        &SECOND_STAGE
    } else {
        &FIRST_STAGE
    };
    stage.iter().all(|role| {
        let scheduled = gang
            .live
            .iter()
            .filter(|pod| pod.is_scheduled() && pod.label("role") == Some(role));
        scheduled.count() as u64 >= pipeline.minimum(role)
    })
}
