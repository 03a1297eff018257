//! Leader election on a Lease, by client-go's algorithm, as a state machine that is told the time.
//!
//! No replica compares its clock with another's:
//! - A candidate waits for a whole lease duration from when it last *saw* the Lease change.
//! - A leader stops at its renew deadline from when it last *sent* a renewal that succeeded.
//!
//! So two replicas never lead at once, unless one clock runs `lease_duration / renew_deadline` times as fast as another.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

/// The fields of a Lease that the election reads and writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LeaseRecord {
    /// This is empty when the Lease is free.
    pub holder: String,
    pub duration: Duration,
    pub transitions: i32,
    /// The resource version that a write must match. It is `None` for a Lease that has to be created.
    pub version: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Election {
    identity: String,
    timing: Timing,
    observed: Option<LeaseRecord>,
    /// Until this time, another replica may believe that it leads.
    held_by_other_until: Option<Instant>,
    leads_until: Option<Instant>,
}

impl Election {
    /// `identity` must be unique to this process.
    pub fn new(identity: String, timing: Timing) -> Self {
        Self {
            identity,
            timing,
            observed: None,
            held_by_other_until: None,
            leads_until: None,
        }
    }

    /// Takes in the Lease as the API server has just returned it, or `None` if it does not exist.
    pub fn observe(&mut self, lease: Option<LeaseRecord>, now: Instant) {
        if lease == self.observed {
            return;
        }
        match (&lease, &self.observed) {
            (Some(lease), _) if lease.holder.is_empty() || lease.holder == self.identity => {
                self.held_by_other_until = None
            }
            (Some(lease), _) => {
                self.held_by_other_until = Some(now + lease.duration);
                self.leads_until = None;
            }
            // The Lease was deleted, and its holder may have renewed it just before that.
            (None, Some(last)) if last.holder != self.identity => {
                self.held_by_other_until = Some(now + self.timing.lease_duration)
            }
            (None, _) => {}
        }
        self.observed = lease;
    }

    /// Returns the Lease to write in order to take or renew it, or `None` while another replica holds it.
    pub fn claim(&self, now: Instant) -> Option<LeaseRecord> {
        if self.held_by_other_until.is_some_and(|until| now < until) {
            return None;
        }
        let observed = self.observed.clone().unwrap_or_default();
        let is_takeover = observed.version.is_some() && observed.holder != self.identity;
        Some(LeaseRecord {
            holder: self.identity.clone(),
            duration: self.timing.lease_duration,
            transitions: observed.transitions.saturating_add(is_takeover.into()),
            version: observed.version,
        })
    }

    /// Takes in the response to a claim that was sent at `sent`.
    pub fn claim_succeeded(&mut self, stored: LeaseRecord, sent: Instant) {
        self.leads_until = Some(sent + self.timing.renew_deadline);
        self.observed = Some(stored);
    }

    /// Stops leading, and returns the Lease to write so that a standby need not wait.
    /// The caller must have no write in flight.
    pub fn release(&mut self) -> Option<LeaseRecord> {
        self.leads_until = None;
        let held = self
            .observed
            .clone()
            .filter(|lease| lease.holder == self.identity)?;
        Some(LeaseRecord {
            holder: String::new(),
            duration: Duration::from_secs(1),
            ..held
        })
    }

    /// Returns the time before which this replica may write.
    pub fn leads_until(&self) -> Option<Instant> {
        self.leads_until
    }

    pub fn is_leader(&self, now: Instant) -> bool {
        self.leads_until.is_some_and(|until| now < until)
    }

    /// Returns when to read or renew the Lease next.
    pub fn next_attempt(&self, now: Instant) -> Instant {
        let regular = now + self.timing.retry_period;
        match self.held_by_other_until {
            Some(expiry) if expiry > now => regular.min(expiry),
            _ => regular,
        }
    }
}
