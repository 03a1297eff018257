//! Does the I/O of the leader election.
//!
//! It has a thread and connections of its own, and its requests bypass the throttle and the limit on requests in flight.

use super::shared::{Leadership, Shared};
use crate::cli::ElectionFlags;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::api::PostParams;
use podgroup_client::{
    Client, ObjectEvent, Protocol, RetryLog, suggested_fix, watch_object, with_deadline,
};
use podgroup_engine::election::{Election, LeaseRecord, Timing};
use podgroup_wire::ApiError;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

const RELEASE_DEADLINE: Duration = Duration::from_secs(1);

/// The running election.
pub struct Campaign {
    release: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Campaign {
    pub fn start(
        shared: Arc<Shared>,
        flags: &ElectionFlags,
        timing: Timing,
    ) -> anyhow::Result<Self> {
        let runtime = super::thread::start_runtime("lease")?;
        let _on_its_thread = runtime.enter();
        let client = shared.client.with_own_connections(Protocol::Http1)?;
        let mut candidate = Candidate::new(shared, &client, flags, timing);
        let (release, wants_release) = oneshot::channel();
        let task = runtime.spawn(async move {
            let wants_release = tokio::select! {
                result = wants_release => result.is_ok(),
                () = candidate.campaign() => false,
            };
            if wants_release {
                candidate.release().await;
            }
        });
        Ok(Self { release, task })
    }

    /// Returns only if the election's task has panicked.
    pub async fn failed(&mut self) {
        let _ = (&mut self.task).await;
    }

    /// Ends the election and frees the Lease. If the campaign is dropped instead, the Lease is left to expire.
    pub async fn release(self) {
        if self.release.send(()).is_ok() {
            let _ = self.task.await;
        }
    }
}

struct Candidate {
    shared: Arc<Shared>,
    election: Election,
    timing: Timing,
    identity: String,
    leases: Api<Lease>,
    name: String,
    log: RetryLog,
    /// The Lease as it was last read or written. A write starts from it, so that other fields are kept.
    stored: Lease,
    /// Our last renewal succeeded and nobody has changed the Lease since, so it need not be read before the next.
    is_stored_current: bool,
}

impl Candidate {
    fn new(shared: Arc<Shared>, client: &Client, flags: &ElectionFlags, timing: Timing) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "podgroup-controller".into());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let name = flags.leader_elect_resource_name.0.to_string();
        let namespace = match &flags.leader_elect_resource_namespace {
            Some(namespace) => &namespace.0,
            None => client.default_namespace(),
        };
        Self {
            election: Election::new(identity.clone(), timing),
            leases: Api::namespaced(client.kube(), namespace),
            log: RetryLog::new(format!("the Lease {namespace}/{name}")),
            stored: Lease::default(),
            is_stored_current: false,
            shared,
            timing,
            identity,
            name,
        }
    }

    /// Takes the Lease whenever it is free, and keeps renewing it. It never returns.
    async fn campaign(&mut self) {
        // A replica that cannot do any work yet must not take the Lease from one that can.
        let _ = self
            .shared
            .has_synced
            .subscribe()
            .wait_for(|has_synced| *has_synced)
            .await;

        // The watch only makes us read the Lease early. If it fails, a takeover is late by at most a retry period.
        let (sender, changes) = watch::channel(LeaseRecord::default());
        let name = self.name.clone();
        let watch = watch_object(self.leases.clone(), &name, move |event| {
            if let ObjectEvent::Current(Some(lease)) = event {
                sender.send_replace(record_of(&lease));
            }
        });
        tokio::join!(watch, self.keep_trying(changes));
    }

    async fn keep_trying(&mut self, mut changes: watch::Receiver<LeaseRecord>) {
        let mut was_leader = false;
        loop {
            self.stand_by_while_unfit().await;
            let started = Instant::now();
            self.attempt().await;
            let is_leader = self.shared.is_leader();
            if is_leader && !was_leader {
                tracing::info!(identity = self.identity, "leading");
            } else if was_leader && !is_leader {
                tracing::warn!(identity = self.identity, "lost the Lease; standing by");
            }
            was_leader = is_leader;

            let next_attempt = self.election.next_attempt(started);
            if tokio::time::timeout_at(next_attempt.into(), self.changed_by_other(&mut changes))
                .await
                .is_ok()
            {
                self.is_stored_current = false;
            }
        }
    }

    /// Lets the Lease expire, so that a replica that can do the work takes over.
    async fn stand_by_while_unfit(&mut self) {
        let patience = self.timing.lease_duration * 2;
        let reason_not_to_lead = || {
            self.shared
                .fitness
                .reason_not_to_lead(patience, Instant::now())
        };
        let Some(cause) = reason_not_to_lead() else {
            return;
        };
        tracing::warn!(
            identity = self.identity,
            cause,
            "leaving the Lease to another replica"
        );
        self.shared.leadership.send_replace(Leadership::Standby);
        while reason_not_to_lead().is_some() {
            tokio::time::sleep(self.timing.retry_period).await;
        }
        self.is_stored_current = false;
    }

    /// Returns when the watch shows a version of the Lease that we have neither read nor written.
    async fn changed_by_other(&self, changes: &mut watch::Receiver<LeaseRecord>) {
        while changes.changed().await.is_ok() {
            let lease = changes.borrow_and_update();
            if lease.version != self.stored.metadata.resource_version
                && lease.holder != self.identity
            {
                return;
            }
        }
    }

    async fn attempt(&mut self) {
        // Half the deadline leaves time for a second attempt before leadership is lost.
        let result =
            tokio::time::timeout(self.timing.renew_deadline / 2, self.acquire_or_renew()).await;
        let result =
            result.unwrap_or_else(|_| Err(ApiError::NoResponse("no answer in time".into())));
        self.is_stored_current = result.is_ok() && self.election.is_leader(Instant::now());
        self.shared.leadership.send_replace(
            self.election
                .leads_until()
                .map_or(Leadership::Standby, Leadership::Until),
        );
        match result {
            Ok(()) => self.log.succeeded(),
            // Another candidate was quicker, which is routine.
            Err(error) if error.is_conflict() => self.log.succeeded(),
            Err(error) if error.is_forbidden() => self
                .log
                .failed(&error, "grant get, list, watch, create and update on it"),
            Err(error) if error.is_not_found() => self.log.failed(&error, "create its namespace"),
            Err(error) => self.log.failed(&error, suggested_fix(&error)),
        }
    }

    async fn acquire_or_renew(&mut self) -> Result<(), ApiError> {
        if !self.is_stored_current {
            self.read().await?;
        }
        let sent = Instant::now();
        if let Some(claim) = self.election.claim(sent) {
            self.write(claim).await?;
            self.election.claim_succeeded(record_of(&self.stored), sent);
        }
        Ok(())
    }

    /// Frees the Lease so that a standby can take over at once. It gives up if the API server is slow.
    async fn release(&mut self) {
        self.shared.leadership.send_replace(Leadership::Standby);
        if !*self.shared.has_synced.borrow() {
            return;
        }
        let release = async {
            // A renewal may have taken effect without our seeing its response, so the Lease is read first.
            self.read().await.ok()?;
            let free = self.election.release()?;
            self.write(free).await.ok()
        };
        if let Ok(Some(())) = tokio::time::timeout(RELEASE_DEADLINE, release).await {
            tracing::info!("released the Lease");
        }
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        let found = match with_deadline(self.leases.get(&self.name)).await {
            Ok(lease) => Some(lease),
            Err(error) if error.is_not_found() => None,
            Err(error) => return Err(error),
        };
        self.election
            .observe(found.as_ref().map(record_of), Instant::now());
        self.stored = found.unwrap_or_default();
        Ok(())
    }

    async fn write(&mut self, record: LeaseRecord) -> Result<(), ApiError> {
        let now = MicroTime(jiff::Timestamp::now());
        let mut lease = self.stored.clone();
        lease.metadata.name = Some(self.name.clone());
        lease.metadata.resource_version = record.version;
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() != Some(&record.holder) {
            spec.acquire_time = Some(now.clone());
        }
        spec.holder_identity = Some(record.holder);
        spec.renew_time = Some(now);
        // The duration is rounded up, so that other candidates wait at least as long as we assume.
        spec.lease_duration_seconds = Some(record.duration.as_secs_f64().ceil() as i32);
        spec.lease_transitions = Some(record.transitions);

        let parameters = PostParams::default();
        self.stored = if lease.metadata.resource_version.is_some() {
            with_deadline(self.leases.replace(&self.name, &parameters, &lease)).await?
        } else {
            with_deadline(self.leases.create(&parameters, &lease)).await?
        };
        Ok(())
    }
}

fn record_of(lease: &Lease) -> LeaseRecord {
    let spec = lease.spec.clone().unwrap_or_default();
    LeaseRecord {
        holder: spec.holder_identity.unwrap_or_default(),
        duration: Duration::from_secs(
            spec.lease_duration_seconds
                .unwrap_or(0)
                .unsigned_abs()
                .into(),
        ),
        transitions: spec.lease_transitions.unwrap_or(0),
        version: lease.metadata.resource_version.clone(),
    }
}
