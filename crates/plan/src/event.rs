//! The notes that become Kubernetes events on a workload.

/// Something that a workload's user should know. The message names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct EventNote {
    pub reason: EventReason,
    pub message: String,
}

/// An event's `reason`. Users select events by these names, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum EventReason {
    EvictionIncomplete,
    EvictionRefused,
    GangCannotForm,
    GangCapped,
    GangNotWhole,
    GroupContested,
    GroupMissing,
    GroupNameTaken,
    GroupTerminating,
    GroupTooLarge,
    InvalidConfiguration,
    InvalidHint,
    InvalidMinMember,
    InvalidMinResources,
    MembersDisagree,
    MinMemberIgnored,
    PodEvicted,
    QueueIgnored,
    ReservationWrong,
    RoleLeftOut,
    RoleUnknown,
    TooManyResources,
    TopologyIgnored,
    WorkloadMissing,
    WorkloadUnreadable,
    WriteRefused,
}

impl EventReason {
    pub fn note(self, message: impl Into<String>) -> EventNote {
        EventNote {
            reason: self,
            message: message.into(),
        }
    }

    /// Returns whether the event's type is `Warning`, and not `Normal`.
    pub fn is_warning(self) -> bool {
        self != Self::GangCapped
    }
}
