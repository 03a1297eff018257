//! The cluster, the Lease and two replicas, which move one step at a time.

use crate::cluster::Cluster;
use crate::oracle::{self, Oracle};
use crate::pipeline::PIPELINE_RULE;
use crate::replica::{InFlight, Replica};
use crate::workload::{FLEET_RULE, PARTIAL_GANG_TIMEOUT};
use crate::{Checked, Fault, Scheduler, Slot, Step, Workload, ensure};
use podgroup_config::Settings;
use podgroup_engine::Options;
use podgroup_engine::election::LeaseRecord;
use podgroup_wire::ApiError;
use std::sync::Arc;
use std::time::Duration;

/// The clocks are as far apart as the election allows: 15 s on the fast one is no shorter than 10 s on the slow one.
const CLOCK_SPEEDS: [u32; 2] = [80, 120];

/// What stays the same throughout a history.
#[derive(Clone)]
pub struct Setup {
    pub scheduler: &'static Scheduler,
    pub options: Options,
    /// The speed of each replica's clock, in percent of the true speed.
    pub clock_speeds: [u32; 2],
    with_fleet_rule: Arc<Settings>,
    without_fleet_rule: Arc<Settings>,
}

impl Setup {
    pub fn new(scheduler: &'static Scheduler) -> Self {
        let settings = |rules: &str| {
            let text = format!(
                "schedulerNames: [{}]\nworkloadRules: [{PIPELINE_RULE}, {rules}]",
                scheduler.name
            );
            Arc::new(
                Settings::default()
                    .with_file(text.as_bytes())
                    .expect("the model's settings are valid"),
            )
        };
        Self {
            scheduler,
            options: Options::new(4),
            clock_speeds: CLOCK_SPEEDS,
            with_fleet_rule: settings(FLEET_RULE),
            without_fleet_rule: settings(""),
        }
    }
}

#[derive(Clone)]
pub struct World {
    setup: Setup,
    cluster: Cluster,
    replicas: [Replica; 2],
    lease: Option<LeaseRecord>,
    has_fleet_rule: bool,
    may_evict: bool,
    /// The true time since the history began.
    time: Duration,
    /// This makes the replicas' identities and the Lease's versions unique.
    counter: u64,
    writes: usize,
    /// The versions that a restore can go back to. None lies within a step of the model's controllers, which are atomic.
    backups: Vec<u64>,
}

impl World {
    pub fn new(setup: &Setup) -> Self {
        let replica = |n: usize| {
            let settings = setup.with_fleet_rule.clone();
            Replica::new(
                format!("first-{n}"),
                settings,
                setup.options,
                setup.clock_speeds[n],
                Duration::ZERO,
            )
        };
        Self {
            setup: setup.clone(),
            cluster: Cluster::new(setup.scheduler),
            replicas: [replica(0), replica(1)],
            lease: None,
            has_fleet_rule: true,
            may_evict: false,
            time: Duration::ZERO,
            counter: 0,
            writes: 0,
            backups: Vec::new(),
        }
    }

    /// Returns whether the step found anything to do.
    pub fn step(&mut self, step: Step) -> Result<bool, String> {
        self.take_backup();
        let mut did_something = true;
        match step {
            Step::Others(act) => self.cluster.act(act),
            Step::Deliver { replica, watch } => {
                did_something = self.replicas[replica].deliver(watch, &self.cluster, self.time)
            }
            Step::BreakWatch { replica, watch } => self.replicas[replica].break_watch(watch),
            Step::Send(replica) => did_something = self.send(replica)?,
            Step::Serve {
                replica,
                request,
                fault,
            } => did_something = self.serve(replica, request, fault)?,
            Step::Respond { replica, request } => did_something = self.respond(replica, request),
            Step::RunFreely(replica) => self.run_freely(replica)?,
            Step::Elect {
                replica,
                fault,
                is_slow,
            } => self.elect(replica, fault, is_slow),
            Step::Restart {
                replica,
                gracefully,
            } => self.restart(replica, gracefully),
            Step::RunScheduler { workload, choice } => {
                did_something = self.run_scheduler(workload, choice)?
            }
            Step::Restore { changes_back } => {
                self.backups
                    .truncate(self.backups.len().saturating_sub(changes_back).max(1));
                self.cluster
                    .restore(self.backups.last().copied().unwrap_or(0));
                for replica in &mut self.replicas {
                    replica.lose_connections(self.time);
                }
            }
            Step::ToggleFleetRule => {
                self.has_fleet_rule = !self.has_fleet_rule;
                self.apply_settings();
            }
            Step::ToggleEviction => {
                self.may_evict = !self.may_evict;
                self.apply_settings();
            }
            Step::ToggleWebhook => {
                self.cluster.webhook = if self.cluster.webhook.is_some() {
                    None
                } else {
                    Some(self.settings())
                }
            }
            Step::Wait { millis } => self.time += Duration::from_millis(millis),
        }
        ensure!(
            !self
                .replicas
                .iter()
                .all(|replica| replica.is_leader(self.time)),
            "two replicas lead at once"
        );
        Ok(did_something)
    }

    fn take_backup(&mut self) {
        if self.backups.last() != Some(&self.cluster.version()) {
            self.backups.push(self.cluster.version());
        }
    }

    /// Stops the faults. Then it checks that the controller converges, and that not even a restart makes it write again.
    pub fn settle(mut self) -> Checked {
        // Nobody here replaces the pods that a late eviction would remove.
        self.may_evict = false;
        self.apply_settings();
        for replica in 0..2 {
            while self.serve(replica, 0, Fault::None)? {}
        }
        self.cluster.catch_up();
        // These waits outlast a Lease, the longest backoff, the recheck of other schedulers' pods, and `idleGroupTTL`.
        for seconds in [0, 30, 30, 100, 400, 100, 100] {
            self.let_time_pass(seconds)?;
            self.cluster.collect_garbage();
        }
        for workload in Workload::all().filter(|workload| workload.slot == Slot::Pipeline) {
            while self.run_scheduler(workload, 0)? {
                self.let_time_pass(1)?;
            }
            oracle::check_nothing_waits_in_vain(&self.cluster, workload)?;
        }
        self.oracle().check_converged()?;

        let writes_before = self.writes;
        self.restart(0, true);
        for seconds in [30, 30, 400] {
            self.let_time_pass(seconds)?;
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

    /// Moves the clock on, and lets replica 0 lead and do all its work.
    fn let_time_pass(&mut self, seconds: u64) -> Checked {
        self.time += Duration::from_secs(seconds);
        while self.respond(1, 0) || self.serve(1, 0, Fault::None)? {}
        // A real leader would have renewed the Lease many times meanwhile, so an old response no longer matters.
        self.replicas[0].claim_response = None;
        self.elect(0, Fault::None, false);
        self.run_freely(0)
    }

    fn run_scheduler(&mut self, workload: Workload, choice: usize) -> Result<bool, String> {
        let versions_before = self.cluster.log.len();
        let pods = self.cluster.run_scheduler(workload, choice);
        oracle::check_scheduled(&self.cluster, &pods, &self.cluster.log[..versions_before])?;
        Ok(!pods.is_empty())
    }

    fn oracle(&self) -> Oracle<'_> {
        Oracle {
            cluster: &self.cluster,
            has_fleet_rule: self.has_fleet_rule,
            may_evict: self.may_evict,
        }
    }

    fn settings(&self) -> Arc<Settings> {
        let mut settings = if self.has_fleet_rule {
            self.setup.with_fleet_rule.clone()
        } else {
            self.setup.without_fleet_rule.clone()
        };
        if self.may_evict {
            Arc::make_mut(&mut settings).policy.partial_gang_timeout = Some(PARTIAL_GANG_TIMEOUT);
        }
        settings
    }

    fn apply_settings(&mut self) {
        let settings = self.settings();
        for replica in &mut self.replicas {
            replica.reconfigure(settings.clone(), self.time);
        }
        if let Some(webhook) = &mut self.cluster.webhook {
            *webhook = settings;
        }
    }

    fn run_freely(&mut self, replica: usize) -> Checked {
        for _ in 0..1000 {
            for watch in 0..self.replicas[replica].watch_count() {
                while self.replicas[replica].deliver(watch, &self.cluster, self.time) {}
            }
            if !self.send(replica)? && self.replicas[replica].in_flight.is_empty() {
                return Ok(());
            }
            while !self.replicas[replica].in_flight.is_empty() {
                self.serve(replica, 0, Fault::None)?;
                self.respond(replica, 0);
            }
        }
        Err("it never stops sending requests".into())
    }

    fn send(&mut self, n: usize) -> Result<bool, String> {
        let replica = &mut self.replicas[n];
        let now = replica.clock(self.time);
        let is_leader = replica.is_leader(self.time);
        replica.engine.set_leader(is_leader, now);
        let requests = replica.engine.next_requests(now);
        replica.engine.take_reports();
        for request in &requests {
            ensure!(is_leader, "a standby sent {request:?}");
            self.oracle().check_sent(request, &self.replicas[n].shown)?;
            self.writes += usize::from(request.action.is_write());
            self.replicas[n].in_flight.push(InFlight {
                request: request.clone(),
                result: None,
            });
        }
        ensure!(
            self.replicas[n].in_flight.len() <= self.setup.options.workers,
            "too many requests are in flight"
        );
        Ok(!requests.is_empty())
    }

    fn serve(&mut self, replica: usize, request: usize, fault: Fault) -> Result<bool, String> {
        let in_flight = &mut self.replicas[replica].in_flight;
        let Some(position) = pick_position(in_flight, request, |flight| flight.result.is_none())
        else {
            return Ok(false);
        };
        let flight = &mut in_flight[position];
        let version_before = self.cluster.version();
        let lost = || ApiError::NoResponse("the connection broke".into());
        flight.result = Some(match fault {
            Fault::None => self.cluster.serve(&flight.request),
            Fault::Rejected(status) => Err(ApiError::with_status(status, "injected")),
            Fault::RequestLost => Err(lost()),
            Fault::ResponseLost => {
                let _lost_response = self.cluster.serve(&flight.request);
                Err(lost())
            }
        });
        if self.cluster.version() > version_before {
            oracle::check_written(&flight.request, &self.cluster)?;
            self.take_backup();
        }
        Ok(true)
    }

    fn respond(&mut self, replica: usize, request: usize) -> bool {
        let replica = &mut self.replicas[replica];
        let position = pick_position(&replica.in_flight, request, |flight| {
            flight.result.is_some()
        });
        let Some(InFlight {
            request,
            result: Some(result),
        }) = position.map(|position| replica.in_flight.remove(position))
        else {
            return false;
        };
        replica
            .engine
            .complete(request, result, replica.clock(self.time));
        true
    }

    fn elect(&mut self, replica: usize, fault: Fault, is_slow: bool) {
        let replica = &mut self.replicas[replica];
        let now = replica.clock(self.time);
        if replica.claim_response.is_none() {
            // If the read fails, the candidate writes from what it saw before, as a leader's renewal does.
            if !matches!(fault, Fault::Rejected(_) | Fault::RequestLost) {
                replica.election.observe(self.lease.clone(), now);
            }
            let stored_version = self.lease.as_ref().and_then(|lease| lease.version.clone());
            let Some(claim) = replica
                .election
                .claim(now)
                .filter(|claim| claim.version == stored_version)
            else {
                return;
            };
            self.counter += 1;
            let stored = LeaseRecord {
                version: Some(self.counter.to_string()),
                ..claim
            };
            self.lease = Some(stored.clone());
            if fault != Fault::ResponseLost {
                replica.claim_response = Some((stored, now));
            }
        }
        if !is_slow && let Some((stored, sent)) = replica.claim_response.take() {
            replica.election.claim_succeeded(stored, sent);
        }
    }

    /// Replaces a replica by a new process. Those of its requests that have not been served are lost.
    fn restart(&mut self, n: usize, gracefully: bool) {
        self.counter += 1;
        let old = &mut self.replicas[n];
        if gracefully && old.in_flight.is_empty() {
            old.election
                .observe(self.lease.clone(), old.clock(self.time));
            if let Some(free) = old.election.release() {
                self.lease = Some(LeaseRecord {
                    version: Some(self.counter.to_string()),
                    ..free
                });
            }
        }
        let identity = format!("replica-{}", self.counter);
        self.replicas[n] = Replica::new(
            identity,
            self.settings(),
            self.setup.options,
            self.setup.clock_speeds[n],
            self.time,
        );
    }
}

/// Returns the position of the `n`th eligible request, counting round if there are fewer.
fn pick_position(
    in_flight: &[InFlight],
    n: usize,
    is_eligible: impl Fn(&InFlight) -> bool,
) -> Option<usize> {
    let eligible: Vec<_> = (0..in_flight.len())
        .filter(|position| is_eligible(&in_flight[*position]))
        .collect();
    eligible.get(n % eligible.len().max(1)).copied()
}
