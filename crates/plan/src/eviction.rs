//! What `partialGangTimeout` means for one gang.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Eviction {
    /// The gang is not `Partial`, or the setting is off.
    #[default]
    NotNeeded,
    /// The gang is `Partial`, and is never evicted while this holds.
    Spared(SpareReason),
    /// The gang's scheduled pods are evicted if it stays `Partial` for this much longer.
    After(Duration),
    Due,
}

/// It prints as the end of "its pods are not evicted, because ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpareReason {
    SchedulerEvicts,
    Paused,
    OptedOut,
    GroupNotSettled,
    Finishing,
    Rolling,
    CannotStartAgain,
    PodsNotRecreated,
    JobWouldFail,
}

impl fmt::Display for SpareReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SchedulerEvicts => "the scheduler does that itself",
            Self::Paused => "its group is paused, or groupWrites lacks \"delete\"",
            Self::OptedOut => "its workload has opted out",
            Self::GroupNotSettled => "its group is not up to date, or its workload is not known",
            Self::Finishing => "it is finishing",
            Self::Rolling => "its workload is rolling",
            Self::CannotStartAgain => "it could not start again as a whole",
            Self::PodsNotRecreated => "nothing is known to create them again",
            Self::JobWouldFail => "their Job's backoffLimit or podFailurePolicy would fail it",
        })
    }
}

/// The last time that a gang was evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastEviction {
    pub age: Duration,
    pub times_in_a_row: u32,
}

impl LastEviction {
    /// The delay between two evictions of one gang grows to this, or to the timeout if that is longer.
    const LONGEST_DELAY: Duration = Duration::from_secs(3600);

    /// Returns the least time from this eviction to the next. It doubles with each.
    pub(crate) fn delay(self, timeout: Duration) -> Duration {
        let doubled = timeout.saturating_mul(2u32.saturating_pow(self.times_in_a_row));
        doubled.min(Self::LONGEST_DELAY).max(timeout)
    }

    /// Returns whether this eviction was so long ago that the next one counts as the first.
    pub fn is_forgotten(self, timeout: Duration) -> bool {
        self.age > self.delay(timeout).saturating_mul(2)
    }
}
