//! What `partialGangTimeout` means for one gang.

use crate::record::Reference;
use crate::{keys, quoted};
use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Eviction {
    /// The gang is not `Partial`, or the setting is off.
    #[default]
    NotNeeded,
    /// The gang is `Partial`, and is not evicted while any of these holds.
    Spared(Vec<SpareReason>),
    /// The caches have all the evidence. The gang's scheduled pods are evicted if it holds for `delay` more.
    Planned {
        delay: Duration,
        /// These owners and all above them have yet to be read, because a cache may lag or lack their kind.
        owners: BTreeSet<Reference>,
    },
}

impl Eviction {
    pub fn is_due(&self) -> bool {
        matches!(self, Self::Planned { delay, .. } if delay.is_zero())
    }
}

/// Why a `Partial` gang is not evicted. It prints as the end of "its pods are not evicted, because ...".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SpareReason {
    // Eviction is not ours to do.
    SchedulerEvicts,
    Paused,

    // There is no evidence of a loss.
    NeverRanWhole,
    NoPodLost,
    Rolling,

    // There is no evidence that the lost pods fit nowhere.
    TooFewPods,
    NotRefused,

    // There is no evidence that it would start whole again.
    GroupNotSettled,
    Finishing,
    MayStartInPart,

    // There is no evidence that its workload would survive.
    PodsNotRecreated,
    WorkloadWouldFail,
    JobWouldFail,

    // There is no evidence that its owners agree.
    OptedOut,
    OwnerUnread { owner: Reference, cause: String },
}

impl fmt::Display for SpareReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SchedulerEvicts => "the scheduler does that itself",
            Self::Paused => "its group is paused, or groupWrites lacks \"update\" or \"delete\"",
            Self::NeverRanWhole => "it is not known to have run whole since it last started",
            Self::NoPodLost => "it still has all the scheduled pods that it needed when it last ran whole",
            Self::Rolling => "its pods are being replaced by those of another template",
            Self::TooFewPods => "its workload has not created all the pods that it needs",
            Self::NotRefused => "the scheduler has not refused the pods that it lacks",
            Self::GroupNotSettled => "its group is not up to date, or its workload is not known",
            Self::Finishing => "some of its pods have succeeded, so it could not start whole again",
            Self::MayStartInPart => "its group would not make the scheduler start it whole again",
            Self::PodsNotRecreated => "nothing is known to create its pods again",
            Self::WorkloadWouldFail => "pods.areRecreated of its rule says that this workload would not survive",
            Self::JobWouldFail => "its Job's backoff limits or podFailurePolicy could fail the Job",
            Self::OptedOut => {
                return write!(f, "one of its pods or owners has opted out with {}", keys::KEEP_PARTIAL);
            }
            Self::OwnerUnread { owner, cause } => {
                let (kind, name) = (quoted(&owner.kind), quoted(&owner.name));
                return write!(f, "its owner {name} of the kind {kind} may have opted out, and cannot be read: {cause}");
            }
        })
    }
}

/// Each kind of evidence is either at hand, or missing for a reason.
pub(crate) type Evidence = Result<(), SpareReason>;

pub(crate) fn require(holds: bool, otherwise: SpareReason) -> Evidence {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Takes the value of `keep-partial`. Any value but `false` opts out, so that a misspelt one does no harm.
pub fn opts_out_of_eviction(value: Option<&str>) -> bool {
    value.is_some_and(|value| !value.trim().eq_ignore_ascii_case("false"))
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
