//! The cluster, the Lease and two replicas, which move one step at a time.

use crate::cluster::{Cluster, GROUPS};
use crate::lag::Lag;
use crate::oracle::{self, Oracle};
use crate::pipeline::PIPELINE_RULE;
use crate::replica::{InFlight, Replica};
use crate::service::SERVICE_RULE;
use crate::serving::SERVING_RULE;
use crate::workload::{FLEET_RULE, PARTIAL_GANG_TIMEOUT, SUITE_RULE};
use crate::{Act, Checked, Fault, Scheduler, Slot, Step, Workload, ensure};
use podgroup_config::Settings;
use podgroup_engine::election::LeaseRecord;
use podgroup_engine::{Action, Options, Request};
use podgroup_watchers::GroupKey;
use podgroup_wire::ApiError;
use std::collections::{BTreeMap, BTreeSet};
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
    with_all_rules: Arc<Settings>,
    with_fewer_rules: Arc<Settings>,
}

impl Setup {
    pub fn new(scheduler: &'static Scheduler) -> Self {
        let settings = |rules: &str| {
            let text = format!(
                "schedulerNames: [{}]\nworkloadRules: [{SUITE_RULE}, {SERVING_RULE}, {SERVICE_RULE}, {rules}]",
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
            with_all_rules: settings(&format!("{FLEET_RULE}, {PIPELINE_RULE}")),
            with_fewer_rules: settings(""),
        }
    }
}

#[derive(Clone)]
pub struct World {
    setup: Setup,
    pub(crate) cluster: Cluster,
    pub(crate) replicas: [Replica; 2],
    lease: Option<LeaseRecord>,
    has_all_rules: bool,
    may_evict: bool,
    pub(crate) lag: Lag,
    pub(crate) is_scheduler_stopped: bool,
    /// The GPUs that each namespace had left after the scheduler's last cycle.
    pub(crate) room_at_last_cycle: [u64; 2],
    /// When each deleted pod began to stop, by its UID.
    pub(crate) stopping_since: BTreeMap<String, Duration>,
    /// What the oracle said of evicting each group when a replica last listed its pods, by replica and group.
    verdicts: BTreeMap<(usize, GroupKey), Checked>,
    /// The true time since the history began.
    pub(crate) time: Duration,
    /// This makes the replicas' identities and the Lease's versions unique.
    counter: u64,
    pub(crate) writes: usize,
    /// The versions that a restore can go back to. None lies within a step of the model's controllers, which are atomic.
    backups: Vec<u64>,
}

impl World {
    pub fn new(setup: &Setup) -> Self {
        let replica = |n: usize| {
            let settings = setup.with_all_rules.clone();
            Replica::new(
                format!("first-{n}"),
                settings,
                setup.options,
                setup.clock_speeds[n],
                Duration::ZERO,
            )
        };
        let mut cluster = Cluster::new(setup.scheduler);
        if setup.scheduler.needs_webhook {
            cluster.webhook = Some(setup.with_all_rules.clone());
        }
        Self {
            setup: setup.clone(),
            cluster,
            replicas: [replica(0), replica(1)],
            lease: None,
            has_all_rules: true,
            may_evict: false,
            lag: Lag::default(),
            is_scheduler_stopped: false,
            room_at_last_cycle: [0; 2],
            stopping_since: BTreeMap::new(),
            verdicts: BTreeMap::new(),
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
            Step::Others(act) => self.act(act),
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
            Step::RunScheduler { choice } => did_something = self.run_scheduler(choice)?,
            Step::Preempt(n) => self.preempt(n)?,
            Step::ToggleScheduler => self.is_scheduler_stopped = !self.is_scheduler_stopped,
            Step::Restore { changes_back } => {
                self.backups
                    .truncate(self.backups.len().saturating_sub(changes_back).max(1));
                self.cluster
                    .restore(self.backups.last().copied().unwrap_or(0));
                for replica in &mut self.replicas {
                    replica.lose_connections(self.time);
                }
                self.lag.note_new_needs();
                self.lag.note_fault(self.time);
            }
            Step::ToggleRules => {
                self.lag.note_new_needs();
                self.has_all_rules = !self.has_all_rules;
                self.apply_settings();
            }
            Step::ToggleEviction => {
                self.may_evict = !self.may_evict;
                self.apply_settings();
            }
            Step::ToggleWebhook if self.setup.scheduler.needs_webhook => {}
            Step::ToggleWebhook => {
                self.cluster.webhook = if self.cluster.webhook.is_some() {
                    None
                } else {
                    Some(self.settings())
                }
            }
            Step::Wait { millis } => self.wait(Duration::from_millis(millis))?,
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

    fn act(&mut self, act: Act) {
        self.lag.note_act(act, &self.cluster, self.time);
        match act {
            Act::Sync(workload) if !matches!(workload.slot, Slot::Bare | Slot::Unserved) => {
                self.sync(workload)
            }
            _ => self.cluster.act(act),
        }
        if let (Act::ResizeGroup(_), Some(group)) = (act, self.cluster.log.last()) {
            self.lag.note_race(group);
        }
    }

    /// Does one round of a workload's controller. The webhook is that of replica 0.
    pub(crate) fn sync(&mut self, workload: Workload) {
        let may_need_subgroups = self.cluster.webhook.is_some()
            && self.cluster.scheduler.has_role_minimums
            && matches!(
                workload.slot,
                Slot::Pipeline | Slot::Serving | Slot::Service
            )
            && self.cluster.get_workload(workload).is_some();
        self.cluster.webhook_caches =
            may_need_subgroups.then(|| self.replicas[0].engine.index().clone());
        self.cluster.sync(workload);
        self.cluster.webhook_caches = None;
    }

    pub(crate) fn oracle(&self) -> Oracle<'_> {
        Oracle {
            cluster: &self.cluster,
            lag: &self.lag,
            has_all_rules: self.has_all_rules,
            may_evict: self.may_evict,
        }
    }

    fn settings(&self) -> Arc<Settings> {
        let mut settings = if self.has_all_rules {
            self.setup.with_all_rules.clone()
        } else {
            self.setup.with_fewer_rules.clone()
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

    pub(crate) fn run_freely(&mut self, replica: usize) -> Checked {
        for _ in 0..1000 {
            for watch in 0..self.replicas[replica].watch_count() {
                while self.replicas[replica].deliver(watch, &self.cluster, self.time) {}
            }
            if !self.send(replica)? && self.replicas[replica].in_flight.is_empty() {
                let has_rivals_requests = !self.replicas[1 - replica].in_flight.is_empty();
                let has_paused_group = self
                    .cluster
                    .all(GROUPS)
                    .iter()
                    .any(|group| group.is_paused());
                if self.replicas[replica].is_leader(self.time)
                    && !has_rivals_requests
                    && !has_paused_group
                {
                    self.lag.catch_up(self.time, self.cluster.version());
                }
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
            if let Action::EvictPod { .. } = request.action {
                let verdict = self.verdicts.get(&(n, request.key.clone())).cloned();
                verdict
                    .unwrap_or_else(|| Err("it evicted a pod without a list of its gang".into()))?;
            }
            self.writes += usize::from(request.action.is_write());
            let known_running = self.oracle().running_members(
                self.replicas[n].shown.values(),
                &request.key.namespace,
                &request.key.name.to_string(),
            );
            self.replicas[n].in_flight.push(InFlight {
                known_running,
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

    pub(crate) fn serve(
        &mut self,
        replica: usize,
        request: usize,
        fault: Fault,
    ) -> Result<bool, String> {
        let in_flight = &mut self.replicas[replica].in_flight;
        let Some(position) = pick_position(in_flight, request, |flight| flight.result.is_none())
        else {
            return Ok(false);
        };
        let InFlight {
            request,
            known_running,
            ..
        } = in_flight[position].clone();
        let version_before = self.cluster.version();
        let lost = || ApiError::NoResponse("the connection broke".into());
        let result = match fault {
            Fault::None => self.cluster.serve(&request),
            Fault::Rejected(status) => Err(ApiError::with_status(status, "injected")),
            Fault::RequestLost => Err(lost()),
            Fault::ResponseLost => {
                let _lost_response = self.cluster.serve(&request);
                Err(lost())
            }
        };
        if result.is_err() {
            self.lag.note_fault(self.time);
        }
        self.replicas[replica].in_flight[position].result = Some(result);
        self.judge_served(replica, &request, &known_running, version_before)?;
        Ok(true)
    }

    fn judge_served(
        &mut self,
        replica: usize,
        request: &Request,
        known_running: &BTreeSet<String>,
        version_before: u64,
    ) -> Checked {
        let shown = &self.replicas[replica].shown;
        // The list is the controller's last look at the cluster, so an eviction is judged by what was true then.
        if let Action::ListMembers { groups } = &request.action {
            let position = usize::from(*request.key.namespace != *crate::NAMESPACES[0]);
            for key in groups {
                let verdict =
                    self.oracle()
                        .check_eviction(key, self.room_at_last_cycle[position], shown);
                self.verdicts.insert((replica, key.clone()), verdict);
            }
        }
        if self.cluster.version() > version_before {
            oracle::check_written(request, &self.cluster)?;
            if let Some(raced) = self
                .oracle()
                .check_running_pods_after_write(known_running)?
            {
                self.lag.note_race(&raced);
            }
            if let Action::EvictPod { .. } = request.action {
                self.lag.note_change();
            }
            self.take_backup();
        }
        Ok(())
    }

    pub(crate) fn respond(&mut self, replica: usize, request: usize) -> bool {
        let replica = &mut self.replicas[replica];
        let position = pick_position(&replica.in_flight, request, |flight| {
            flight.result.is_some()
        });
        let Some(InFlight {
            request,
            result: Some(result),
            ..
        }) = position.map(|position| replica.in_flight.remove(position))
        else {
            return false;
        };
        // The back-off begins only now.
        if result.is_err() {
            self.lag.note_fault(self.time);
        }
        replica
            .engine
            .complete(request, result, replica.clock(self.time));
        true
    }

    pub(crate) fn elect(&mut self, replica: usize, fault: Fault, is_slow: bool) {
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
    pub(crate) fn restart(&mut self, n: usize, gracefully: bool) {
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
