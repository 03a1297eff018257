//! Leader election on a Lease, by client-go's algorithm, as a state machine.
//!
//! No clock is compared with another's. A candidate waits a whole lease duration from when it last *saw* the
//! record change, and a leader stops at its renew deadline from when it last *sent* a renewal that succeeded.
//! So two never lead at once while no clock runs faster than another by `lease_duration / renew_deadline`.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

/// What the election reads and writes of a Lease.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lease {
    /// Empty when it is free.
    pub holder: String,
    pub duration: Duration,
    pub transitions: i32,
    /// The resource version, which every write must match. `None` creates the Lease.
    pub version: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Election {
    identity: String,
    timing: Timing,
    seen: Option<Lease>,
    /// Until then, someone else may believe that they lead.
    taken_until: Duration,
    leads_until: Duration,
}

impl Election {
    /// `identity` must be unique to this process.
    pub fn new(identity: String, timing: Timing) -> Self {
        Self {
            identity,
            timing,
            seen: None,
            taken_until: Duration::ZERO,
            leads_until: Duration::ZERO,
        }
    }

    /// Takes in the Lease as the server has just returned it. `None` means that it does not exist.
    pub fn observe(&mut self, lease: Option<Lease>, now: Duration) {
        if lease == self.seen {
            return;
        }
        match (&lease, &self.seen) {
            (Some(lease), _) if lease.holder.is_empty() || lease.holder == self.identity => {
                self.taken_until = now
            }
            (Some(lease), _) => {
                (self.taken_until, self.leads_until) = (now + lease.duration, Duration::ZERO)
            }
            // Its holder may have renewed it just before it was deleted.
            (None, Some(last)) if last.holder != self.identity => {
                self.taken_until = now + self.timing.lease_duration
            }
            (None, _) => {}
        }
        self.seen = lease;
    }

    /// The Lease to write now, to take it or to keep it.
    pub fn claim(&self, now: Duration) -> Option<Lease> {
        let seen = self.seen.clone().unwrap_or_default();
        let is_takeover = seen.version.is_some() && seen.holder != self.identity;
        (now >= self.taken_until).then(|| Lease {
            holder: self.identity.clone(),
            duration: self.timing.lease_duration,
            transitions: seen.transitions.saturating_add(is_takeover.into()),
            version: seen.version,
        })
    }

    /// Takes in the reply to a claim that was sent at `sent`.
    pub fn claimed(&mut self, stored: Lease, sent: Duration) {
        self.leads_until = sent + self.timing.renew_deadline;
        self.seen = Some(stored);
    }

    /// Stops leading, and gives the Lease to write so that a standby need not wait. No write may be in flight.
    pub fn release(&mut self) -> Option<Lease> {
        self.leads_until = Duration::ZERO;
        let held = self
            .seen
            .clone()
            .filter(|lease| lease.holder == self.identity)?;
        Some(Lease {
            holder: String::new(),
            duration: Duration::from_secs(1),
            ..held
        })
    }

    /// Writing is allowed before this time only.
    pub fn leads_until(&self) -> Duration {
        self.leads_until
    }

    /// When to read or renew the Lease next.
    pub fn next_attempt(&self, now: Duration) -> Duration {
        let regular = now + self.timing.retry_period;
        if self.taken_until > now {
            regular.min(self.taken_until)
        } else {
            regular
        }
    }
}
