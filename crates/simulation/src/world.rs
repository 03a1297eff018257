//! The cluster, the Lease and two replicas, moved one step at a time.

use crate::cluster::Cluster;
use crate::promise::Promise;
use crate::replica::{InFlight, Replica};
use crate::workloads::{Act, FLEET_RULE};
use crate::{Checked, Fault, Step, ensure};
use podgroup_config::Settings;
use podgroup_engine::Options;
use podgroup_engine::election::LeaseRecord;
use podgroup_formats::Format;
use podgroup_wire::ApiError;
use std::sync::Arc;
use std::time::Duration;

/// As far apart as the election's timing allows: 15 s on the fast clock is no shorter than 10 s on the slow one.
const CLOCK_SPEEDS: [u32; 2] = [80, 120];

/// What stays the same through a history.
#[derive(Clone)]
pub struct Setup {
    format: &'static dyn Format,
    /// With the Fleet rule on, and off.
    settings: [Arc<Settings>; 2],
    pub options: Options,
    pub clock_speeds: [u32; 2],
}

impl Setup {
    pub fn new(format: &'static dyn Format) -> Self {
        let settings = [FLEET_RULE, ""].map(|rule| {
            let text = format!(
                "schedulerNames: [{}]\n{rule}",
                format.info().default_scheduler
            );
            Arc::new(
                Settings::default()
                    .with_file(text.as_bytes())
                    .expect("the model's settings are valid"),
            )
        });
        Self {
            format,
            settings,
            options: Options::new(4),
            clock_speeds: CLOCK_SPEEDS,
        }
    }
}

#[derive(Clone)]
pub struct World {
    setup: Setup,
    cluster: Cluster,
    replicas: [Replica; 2],
    lease: Option<LeaseRecord>,
    promise: Promise,
    rule_is_off: bool,
    time: Duration,
    /// Makes identities and the Lease's versions unique.
    counter: u64,
    writes: usize,
}

impl World {
    pub fn new(setup: &Setup) -> Self {
        let replica = |n: usize| {
            Replica::new(
                format!("first-{n}"),
                setup.settings[0].clone(),
                setup.options,
                setup.clock_speeds[n],
                Duration::ZERO,
            )
        };
        Self {
            setup: setup.clone(),
            cluster: Cluster::new(setup.format),
            replicas: [replica(0), replica(1)],
            lease: None,
            promise: Promise::default(),
            rule_is_off: false,
            time: Duration::ZERO,
            counter: 0,
            writes: 0,
        }
    }

    /// Returns whether the step found anything to do.
    pub fn step(&mut self, step: Step) -> Result<bool, String> {
        let acted = match step {
            Step::Others(act) => {
                self.promise.note(act);
                self.cluster.act(act);
                true
            }
            Step::Deliver { replica, source } => {
                self.replicas[replica].deliver(source, &self.cluster, self.time)
            }
            Step::Send(replica) => self.send(replica)?,
            Step::Serve {
                replica,
                request,
                fault,
            } => self.serve(replica, request, fault)?,
            Step::Answer { replica, request } => self.answer(replica, request),
            Step::RunFreely(replica) => self.run_freely(replica)?,
            Step::BreakWatch { replica, source } => {
                self.replicas[replica].break_watch(source);
                true
            }
            Step::Elect {
                replica,
                fault,
                is_slow,
            } => self.elect(replica, fault, is_slow),
            Step::Restart {
                replica,
                gracefully,
            } => self.restart(replica, gracefully),
            Step::ToggleRule => {
                self.rule_is_off = !self.rule_is_off;
                self.promise.note_rule_change();
                let settings = self.settings();
                self.replicas
                    .iter_mut()
                    .for_each(|replica| replica.reconfigure(settings.clone(), self.time));
                true
            }
            Step::Wait { millis } => {
                self.time += Duration::from_millis(millis);
                true
            }
        };
        ensure!(
            !self.replicas.iter().all(|replica| replica.leads(self.time)),
            "two replicas lead at once"
        );
        Ok(acted)
    }

    /// Stops the faults, and checks convergence and silence.
    pub fn settle(mut self) -> Checked {
        self.cluster.catch_up();
        // Long enough for a lease, the longest backoff, a look at other pods, and the TTL.
        for seconds in [0, 30, 30, 100, 400, 100, 100] {
            self.let_pass(seconds)?;
            self.cluster.act(Act::CollectGarbage);
        }
        self.promise
            .check_converged(&self.cluster, &self.settings())?;
        let writes = self.writes;
        self.restart(0, true);
        [30, 30, 400]
            .into_iter()
            .try_for_each(|seconds| self.let_pass(seconds))?;
        ensure!(self.replicas[0].leads(self.time), "nobody took the Lease");
        ensure!(
            self.writes == writes,
            "it wrote again after it had converged"
        );
        Ok(())
    }

    fn let_pass(&mut self, seconds: u64) -> Checked {
        self.time += Duration::from_secs(seconds);
        while self.answer(1, 0) || self.serve(1, 0, Fault::None)? {}
        // A leader renews all the time, so it does not notice that the model's time jumps.
        self.replicas[0].claim_reply = None;
        self.elect(0, Fault::None, false);
        self.run_freely(0).map(drop)
    }

    fn settings(&self) -> Arc<Settings> {
        self.setup.settings[usize::from(self.rule_is_off)].clone()
    }

    fn run_freely(&mut self, replica: usize) -> Result<bool, String> {
        for _ in 0..1000 {
            for source in 0..self.replicas[replica].watch_count() {
                while self.replicas[replica].deliver(source, &self.cluster, self.time) {}
            }
            if !self.send(replica)? && self.replicas[replica].in_flight.is_empty() {
                return Ok(true);
            }
            while self.serve(replica, 0, Fault::None)? | self.answer(replica, 0) {}
        }
        Err("it never stops sending requests".into())
    }

    fn send(&mut self, replica: usize) -> Result<bool, String> {
        let replica = &mut self.replicas[replica];
        let now = replica.clock(self.time);
        replica.engine.set_leader(replica.leads(self.time), now);
        let requests = replica.engine.next_requests(now);
        replica.engine.take_reports();
        for request in &requests {
            ensure!(replica.leads(self.time), "a standby sent {request:?}");
            self.promise.check_sent(request, replica, &self.cluster)?;
            self.writes += usize::from(request.action.is_write());
            replica.in_flight.push(InFlight {
                request: request.clone(),
                result: None,
            });
        }
        ensure!(
            replica.in_flight.len() <= self.setup.options.workers,
            "too many requests are in flight"
        );
        Ok(!requests.is_empty())
    }

    fn serve(&mut self, replica: usize, request: usize, fault: Fault) -> Result<bool, String> {
        let mut unserved: Vec<_> = self.replicas[replica]
            .in_flight
            .iter_mut()
            .filter(|each| each.result.is_none())
            .collect();
        let position = request % unserved.len().max(1);
        let Some(flight) = unserved.get_mut(position) else {
            return Ok(false);
        };
        let before = self.cluster.version();
        let served = if let Fault::Before(code) = fault {
            Err(ApiError::from_status_fields(code.into(), "fault"))
        } else {
            self.cluster.serve(&flight.request)
        };
        flight.result = Some(if fault == Fault::After {
            Err(ApiError::NoResponse("the answer was lost".into()))
        } else {
            served
        });
        if self.cluster.version() > before {
            Promise::check_written(&flight.request, &self.cluster)?;
        }
        Ok(true)
    }

    fn answer(&mut self, replica: usize, request: usize) -> bool {
        let replica = &mut self.replicas[replica];
        let served: Vec<_> = (0..replica.in_flight.len())
            .filter(|n| replica.in_flight[*n].result.is_some())
            .collect();
        let Some(InFlight {
            request,
            result: Some(result),
        }) = served
            .get(request % served.len().max(1))
            .map(|n| replica.in_flight.remove(*n))
        else {
            return false;
        };
        replica
            .engine
            .complete(request, result, replica.clock(self.time));
        true
    }

    /// One round of a candidate. A slow reply arrives only in its next round.
    fn elect(&mut self, replica: usize, fault: Fault, is_slow: bool) -> bool {
        let replica = &mut self.replicas[replica];
        let now = replica.clock(self.time);
        if replica.claim_reply.is_none() {
            // A failed read leaves the candidate to write from what it saw before.
            if !matches!(fault, Fault::Before(_)) {
                replica.election.observe(self.lease.clone(), now);
            }
            let current = self.lease.as_ref().and_then(|lease| lease.version.clone());
            let Some(claim) = replica
                .election
                .claim(now)
                .filter(|claim| claim.version == current)
            else {
                return false;
            };
            self.counter += 1;
            let stored = self.lease.insert(LeaseRecord {
                version: Some(self.counter.to_string()),
                ..claim
            });
            replica.claim_reply = (fault != Fault::After).then(|| (stored.clone(), now));
        }
        if let Some((stored, sent)) = replica.claim_reply.take_if(|_| !is_slow) {
            replica.election.claim_succeeded(stored, sent);
        }
        true
    }

    /// What a killed process had sent is lost, or took effect just before.
    fn restart(&mut self, n: usize, gracefully: bool) -> bool {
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
        true
    }
}
