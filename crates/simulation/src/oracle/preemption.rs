//! A preemption takes a gang's spare pods first, and never takes another pod for a spare one.

use super::gang::{Gang, Oracle};
use super::needs::Needs;
use super::placement::check_has_its_peers;
use crate::model::Group;
use crate::revision::Revision;
use crate::{Checked, ensure};

impl Oracle<'_> {
    /// Judges the scheduler's preempting a pod that its group can do without.
    pub fn check_preemption(&self, group: &Revision, victim: &Revision) -> Checked {
        let gang = self.gang(group.namespace, group.name());
        let Some(needs) = self.needs(&gang).filter(|_| self.lag.has_caught_up()) else {
            return Ok(());
        };
        let mut running = gang.running();
        let was_whole = needs.are_met_by(&running);
        running.retain(|pod| pod.uid() != victim.uid());
        let has_roles_left =
            needs.short_role(&running).is_none() || !self.cluster.scheduler.has_role_minimums;
        // While all of a gang's pods run, its group does not follow the pods that succeed or that it gains.
        let may_be_behind = !gang.succeeded.is_empty() || self.cluster.scheduler.evicts_small_gangs;
        ensure!(
            !was_whole
                || may_be_behind
                || (running.len() as u64 >= needs.at_least && has_roles_left),
            "a preemption took {}, which its gang cannot do without",
            victim.name()
        );
        Ok(())
    }

    /// A scheduler that sees no spare pod evicts the whole gang. So it has to see one if the gang has one.
    pub(super) fn check_shows_spare_pods(
        &self,
        group: &Group,
        gang: &Gang,
        needs: &Needs,
    ) -> Checked {
        let running = gang.running();
        let is_spare = |position: usize| {
            let mut others = running.clone();
            others.remove(position);
            needs.are_met_by(&others)
        };
        // The needs count pods, so they say nothing about a gang that runs only parts of replicas.
        let has_whole_replicas = running
            .iter()
            .all(|pod| check_has_its_peers(pod, &running).is_ok());
        let has_spare_pod = has_whole_replicas && (0..running.len()).any(is_spare);
        // While all of a gang's pods run, its group does not follow the pods that succeed.
        let is_promised = self.cluster.scheduler.has_role_minimums && gang.succeeded.is_empty();
        ensure!(
            !is_promised || !has_spare_pod || !group.spare_pods().is_empty(),
            "a preemption would evict a whole gang ({:?}), although it has a spare pod",
            running[0].slot
        );
        Ok(())
    }
}
