//! The end of a history: the faults stop, and the cluster has to come to rest in a good state.

use crate::cluster::{GROUPS, PODS};
use crate::{Act, Checked, Fault, NAMESPACES, Step, Workload, World, ensure};
use std::time::Duration;

/// This many GPUs hold every gang of the model at once.
const AMPLE_GPUS: u64 = 100;

impl World {
    /// Checks that the cluster comes to rest, also after the next wave and after a lost node.
    /// Then it checks that not even a restart makes the controller write again.
    pub fn settle(mut self) -> Checked {
        self.is_scheduler_stopped = false;
        for replica in 0..2 {
            while self.serve(replica, 0, Fault::None)? {}
        }
        for group in self
            .cluster
            .all(GROUPS)
            .iter()
            .filter(|group| group.is_paused())
        {
            self.cluster.resume(group);
        }
        // These waits outlast a Lease and the longest backoff.
        for seconds in [0, 30, 30, 30] {
            self.wait(Duration::from_secs(seconds))?;
            self.let_controller_work(0)?;
        }
        self.delete_groups_of_forgotten_pods()?;
        self.come_to_rest()?;

        for workload in Workload::all() {
            if workload.slot.runs_to_completion() {
                self.step(Step::Others(Act::FinishStage(workload)))?;
            }
        }
        self.come_to_rest()?;
        self.give_every_gang_room()?;
        self.take_a_node_away()?;

        // These waits outlast the recheck of other schedulers' pods, and `idleGroupTTL`.
        for seconds in [400, 100, 100] {
            self.let_controller_work(seconds)?;
        }
        self.come_to_rest()?;
        self.oracle().check_converged()?;

        let writes_before = self.writes;
        self.restart(0, true);
        for seconds in [30, 30, 400] {
            self.let_controller_work(seconds)?;
        }
        ensure!(
            self.replicas[0].is_leader(self.time),
            "nobody took the Lease"
        );
        ensure!(
            self.writes == writes_before,
            "it wrote again after it had converged"
        );
        Ok(())
    }

    /// A controller that did not see a group's deletion cannot know that the scheduler has forgotten its pods.
    /// The manual then says to delete the group once more.
    fn delete_groups_of_forgotten_pods(&mut self) -> Checked {
        for group in self.cluster.all(GROUPS) {
            if self.cluster.version_of_forgetting(&group) > 0 {
                self.cluster.delete(&group);
            }
        }
        self.let_controller_work(40)
    }

    fn give_every_gang_room(&mut self) -> Checked {
        self.cluster.gpus = AMPLE_GPUS;
        self.cluster.queue_limit = None;
        self.come_to_rest()
    }

    /// A gang that loses a node has to free its other nodes, and to come back whole once there is room.
    fn take_a_node_away(&mut self) -> Checked {
        let mut running = self.cluster.all(PODS);
        running.retain(|pod| pod.is_running());
        let Some(pod) = running.get(self.cluster.log.len() % running.len().max(1)) else {
            return Ok(());
        };
        let must_free_nodes = self.oracle().must_free_nodes_without(pod);
        let mut neighbours = running.clone();
        neighbours.retain(|other| other.namespace == pod.namespace && other.mark() == pod.mark());
        self.lag.note_change();
        self.cluster.lose_node_of(pod);
        self.come_to_rest()?;
        if must_free_nodes {
            // An earlier attempt may delay the eviction by up to an hour.
            self.let_controller_work(4000)?;
            self.come_to_rest()?;
            let now = self.cluster.all(PODS);
            let is_left = now
                .iter()
                .any(|pod| neighbours.iter().any(|old| old.uid() == pod.uid()));
            ensure!(
                !is_left,
                "a gang that has lost a node keeps its other nodes"
            );
        }
        self.give_every_gang_room()
    }

    /// Lets everyone take turns until nothing changes any more. The controller has caught up before each turn of the others.
    fn come_to_rest(&mut self) -> Checked {
        for _ in 0..100 {
            let version_before = self.cluster.version();
            self.let_controller_work(0)?;
            self.cluster.remove_terminating_pods();
            self.cluster.collect_garbage();
            self.let_controller_work(0)?;
            for workload in Workload::all() {
                self.sync(workload);
            }
            // The scheduler may be quicker than the controller to see the new pods.
            self.check_every_placement()?;
            self.let_controller_work(0)?;
            self.check_every_placement()?;
            self.run_scheduler(0)?;
            if self.cluster.version() == version_before {
                // Time passes only now, so that no gang is evicted for the slowness of this loop.
                self.let_controller_work(10)?;
                self.wait(Duration::from_secs(60))?;
            }
            if self.cluster.version() == version_before {
                return self.oracle().check_at_rest();
            }
        }
        Err("the cluster never comes to rest".into())
    }

    /// Judges every set of pods that the scheduler could place now, with any number of GPUs.
    fn check_every_placement(&self) -> Checked {
        for group in NAMESPACES
            .into_iter()
            .flat_map(|namespace| self.cluster.groups_in(namespace))
        {
            for pods in group.placements(AMPLE_GPUS) {
                self.oracle().check_placement(&group, &pods)?;
            }
        }
        Ok(())
    }

    /// Moves the clock on, and lets replica 0 lead and do all its work.
    fn let_controller_work(&mut self, seconds: u64) -> Checked {
        self.time += Duration::from_secs(seconds);
        while self.respond(1, 0) || self.serve(1, 0, Fault::None)? {}
        // A real leader would have renewed the Lease many times meanwhile, so an old response no longer matters.
        self.replicas[0].claim_response = None;
        self.elect(0, Fault::None, false);
        self.run_freely(0)
    }
}
