//! Carries the election's reads and writes. They bypass the throttle and the limit on requests in flight.

use super::Shared;
use crate::cli;
use crate::logging::Waiting;
use futures::StreamExt;
use http::Method;
use k8s_openapi::api::coordination::v1 as wire;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube_runtime::{WatchStreamExt, watcher};
use podgroup_engine::Failure;
use podgroup_engine::election::{Election, Lease, Timing};
use podgroup_index::Encoding;
use podgroup_watch::{Target, advice};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

const RELEASE_DEADLINE: Duration = Duration::from_secs(1);

pub struct Candidate {
    shared: Arc<Shared>,
    election: Election,
    timing: Timing,
    identity: String,
    namespace: String,
    name: String,
    /// As last read, so that a write keeps the fields that are not the election's.
    stored: wire::Lease,
}

fn summary(lease: &wire::Lease) -> Lease {
    let spec = lease.spec.clone().unwrap_or_default();
    Lease {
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

impl Candidate {
    pub fn new(shared: Arc<Shared>, flags: &cli::Election, timing: Timing) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "podgroup-controller".into());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let namespace = flags
            .leader_elect_resource_namespace
            .as_ref()
            .map(|name| &*name.0);
        Self {
            namespace: namespace
                .unwrap_or(shared.api.client().default_namespace())
                .into(),
            name: flags.leader_elect_resource_name.0.to_string(),
            election: Election::new(identity.clone(), timing),
            stored: wire::Lease::default(),
            shared,
            timing,
            identity,
        }
    }

    /// Never returns. A replica that could do no work does not take the Lease from one that can.
    pub async fn campaign(&mut self) {
        let _ = self
            .shared
            .synced
            .subscribe()
            .wait_for(|synced| *synced)
            .await;
        // The watch only says when to look, so a dead one costs at most a retry period.
        let leases =
            kube::Api::<wire::Lease>::namespaced(self.shared.api.client().clone(), &self.namespace);
        let only_ours = watcher::Config::default()
            .fields(&format!("metadata.name={}", self.name))
            .timeout(50);
        let changes = watcher(leases, only_ours)
            .default_backoff()
            .touched_objects();
        let mut changes =
            std::pin::pin!(changes.filter_map(|change| std::future::ready(change.ok())));
        let mut waiting = Waiting::new(format!("the Lease {}/{}", self.namespace, self.name));
        let (mut was_leading, mut is_current) = (false, false);
        loop {
            let started = self.shared.now();
            let attempt =
                tokio::time::timeout(self.timing.renew_deadline / 2, self.attempt(is_current))
                    .await;
            let result = attempt.unwrap_or_else(|_| Err(Failure::new(0, "no answer in time")));
            is_current = result.is_ok() && self.shared.now() < self.election.leads_until();
            self.shared
                .leads_until
                .send_replace(self.election.leads_until());
            match result {
                Err(failure) if failure.code == 403 => {
                    waiting.because(&failure, "grant get, list, watch, create and update on it")
                }
                Err(failure) if failure.code == 404 => {
                    waiting.because(&failure, "create its namespace")
                }
                Err(failure) if failure.code != 409 => waiting.because(&failure, advice(&failure)),
                _ => waiting.over(),
            }
            match (
                std::mem::replace(&mut was_leading, self.shared.is_leading()),
                was_leading,
            ) {
                (false, true) => tracing::info!(identity = self.identity, "leading"),
                (true, false) => {
                    tracing::warn!(identity = self.identity, "lost the Lease; standing by")
                }
                _ => {}
            }
            let by_another = |lease: &wire::Lease| {
                lease.metadata.resource_version != self.stored.metadata.resource_version
                    && summary(lease).holder != self.identity
            };
            tokio::select! {
                () = self.shared.sleep_until(self.election.next_attempt(started)) => {}
                () = async { while changes.next().await.is_some_and(|lease| !by_another(&lease)) {} } => is_current = false,
            }
        }
    }

    /// Hands over at once, if the server answers soon.
    pub async fn release(&mut self) {
        self.shared.leads_until.send_replace(Duration::ZERO);
        if !*self.shared.synced.borrow() {
            return;
        }
        let release = async {
            // A renewal may have been cut off between its effect and its answer.
            self.read().await.ok()?;
            let free = self.election.release()?;
            self.write(free).await.ok()
        };
        if let Ok(Some(_)) = tokio::time::timeout(RELEASE_DEADLINE, release).await {
            tracing::info!("released the Lease");
        }
    }

    /// A leader whose last renewal succeeded knows the Lease without reading it.
    async fn attempt(&mut self, is_current: bool) -> Result<(), Failure> {
        if !is_current {
            self.read().await?;
        }
        let sent = self.shared.now();
        if let Some(claim) = self.election.claim(sent) {
            let stored = self.write(claim).await?;
            self.election.claimed(stored, sent);
        }
        Ok(())
    }

    fn leases(&self) -> Target {
        Target::new("coordination.k8s.io/v1", "leases", Some(&self.namespace))
    }

    async fn read(&mut self) -> Result<(), Failure> {
        let found = match self
            .shared
            .api
            .get(&self.leases().object(&self.name), Encoding::Json)
            .await
        {
            Err(Failure { code: 404, .. }) => None,
            reply => Some(
                reply?
                    .json::<wire::Lease>()
                    .map_err(|cause| Failure::new(0, cause))?,
            ),
        };
        self.election
            .observe(found.as_ref().map(summary), self.shared.now());
        self.stored = found.unwrap_or_default();
        Ok(())
    }

    async fn write(&mut self, lease: Lease) -> Result<Lease, Failure> {
        let (mut object, now) = (self.stored.clone(), MicroTime(jiff::Timestamp::now()));
        let spec = object.spec.get_or_insert_default();
        if spec.holder_identity.replace(lease.holder.clone()) != Some(lease.holder) {
            spec.acquire_time = Some(now.clone());
        }
        spec.renew_time = Some(now);
        // Rounded up, so that others wait no less than we count on.
        spec.lease_duration_seconds = Some(lease.duration.as_secs_f64().ceil() as i32);
        spec.lease_transitions = Some(lease.transitions);
        object.metadata.name = Some(self.name.clone());
        let (method, url) = match lease.version {
            Some(_) => (Method::PUT, self.leases().object(&self.name)),
            None => (Method::POST, self.leases().path),
        };
        object.metadata.resource_version = lease.version;
        let reply = self.shared.api.write(method, &url, &json!(object)).await?;
        self.stored = reply.json().map_err(|cause| Failure::new(0, cause))?;
        Ok(summary(&self.stored))
    }
}
