//! The steps in which the scheduler and the kubelets act. The oracle judges each outcome as it happens.

use crate::cluster::{GROUPS, PODS};
use crate::controllers::terminate;
use crate::workload::TIME_TO_STOP;
use crate::{Checked, NAMESPACES, World};
use std::time::Duration;

/// KAI evicts a gang that has been below a minimum for this long.
const STALENESS_GRACE_PERIOD: Duration = Duration::from_secs(60);

impl World {
    /// Does one cycle of the scheduler. Returns whether it has changed anything.
    pub(crate) fn run_scheduler(&mut self, choice: usize) -> Result<bool, String> {
        if self.is_scheduler_stopped {
            return Ok(false);
        }
        let version_before = self.cluster.version();
        for group in self.cluster.all(GROUPS) {
            let (group, chosen) = self.cluster.try_group(&group, choice);
            if !chosen.is_empty() {
                self.oracle().check_placement(&group, &chosen)?;
            }
            self.cluster.bind(&chosen);
        }
        for (position, namespace) in NAMESPACES.into_iter().enumerate() {
            self.cluster.schedule_unmarked_pods(namespace);
            self.room_at_last_cycle[position] = self.cluster.room(namespace);
        }
        Ok(self.cluster.version() > version_before)
    }

    pub(crate) fn preempt(&mut self, n: usize) -> Checked {
        let groups = NAMESPACES
            .into_iter()
            .flat_map(|namespace| self.cluster.groups_in(namespace));
        let mut victims: Vec<_> = groups
            .flat_map(|group| {
                group
                    .spare_pods()
                    .into_iter()
                    .map(move |pod| (group.object.clone(), pod))
            })
            .collect();
        if victims.is_empty() || self.is_scheduler_stopped {
            return Ok(());
        }
        let (group, victim) = victims.swap_remove(n % victims.len());
        self.oracle().check_preemption(&group, &victim)?;
        self.cluster.edit(&victim, terminate);
        self.lag.note_change();
        Ok(())
    }

    pub(crate) fn wait(&mut self, time: Duration) -> Checked {
        let start = self.time;
        self.time += time;
        for pod in self
            .cluster
            .all(PODS)
            .iter()
            .filter(|pod| pod.is_terminating())
        {
            let since = *self.stopping_since.entry(pod.uid().into()).or_insert(start);
            if !pod.holds_node() || self.time >= since + TIME_TO_STOP {
                self.cluster.delete(pod);
                self.lag.note_change();
            }
        }
        while self.run_scheduler(0)? {}
        if time >= STALENESS_GRACE_PERIOD && !self.is_scheduler_stopped {
            self.evict_stale_gangs()?;
        }
        Ok(())
    }

    fn evict_stale_gangs(&mut self) -> Checked {
        for namespace in NAMESPACES {
            for group in self
                .cluster
                .groups_in(namespace)
                .iter()
                .filter(|group| group.is_stale())
            {
                self.oracle().check_stale_gang(group)?;
                for pod in group.running() {
                    self.cluster.edit(&pod, terminate);
                }
                self.lag.note_change();
            }
        }
        Ok(())
    }
}
