//! The kinds of problem that an audit reports.

use serde::Serialize;

/// Findings are printed in this order. Scripts read these names, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Problem {
    StrandedPods,
    HoldsQuotaWithoutPods,
    WrongSize,
    GangCannotForm,
    PartlyPlaced,
    RuleIsOff,
    QueueMissing,
    QueueClosed,
    QueueNotLeaf,
    ReservationTooLarge,
    AdmittedButUnplaceable,
    ShortOfPods,
    TopologyBroken,
    Paused,
    LeftByOldFormat,
}
