//! A gang's state, as the metrics, eviction, `list`, `audit` and `explain` report it.
//!
//! It is worked out from the pods alone. A scheduler's `status.phase` says `Running` of a gang that has lost pods.

use crate::{MemberCounts, Text};
use std::fmt;

/// Scripts and dashboards read these names, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum GangState {
    /// The gang has live pods, and none of them is scheduled.
    Waiting,
    /// Some pods are scheduled, but a minimum is not met. They hold resources and do no work.
    Partial,
    /// Every minimum is met.
    Running,
    /// The gang has no live pod.
    Idle,
}

impl GangState {
    pub const ALL: [Self; 4] = [Self::Waiting, Self::Partial, Self::Running, Self::Idle];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "Waiting",
            Self::Partial => "Partial",
            Self::Running => "Running",
            Self::Idle => "Idle",
        }
    }

    /// Returns whether the gang needs the scheduler to place more pods before it can work.
    pub fn lacks_nodes(self) -> bool {
        matches!(self, Self::Waiting | Self::Partial)
    }
}

impl fmt::Display for GangState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// How far a gang has come towards its minimums.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    pub counts: MemberCounts,
    /// How many live pods have to be scheduled.
    pub size: u32,
    /// The annotation or field in which the user has set the size.
    pub size_field: Option<Text>,
    pub roles: Vec<RoleProgress>,
    /// The gang's leader runs, and the scheduler has refused the pods that it has created. `size` includes one of them.
    pub is_starved: bool,
}

/// `explain -o json` prints these fields.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct RoleProgress {
    pub name: Text,
    /// How many of the role's live pods have to be scheduled now. It is 0 for a role that has not started.
    pub minimum: u32,
    pub live: u32,
    #[serde(rename = "placed")]
    pub scheduled: u32,
}

impl Progress {
    /// Judges a group whose workload we do not know. Its pods that have succeeded are taken to need no replacement.
    pub fn of_stored_size(counts: MemberCounts, min_member: u32) -> Self {
        Self {
            counts,
            size: min_member.saturating_sub(counts.succeeded).max(1),
            ..Self::default()
        }
    }

    pub fn state(&self) -> GangState {
        if self.counts.live == 0 {
            GangState::Idle
        } else if self.counts.scheduled == 0 {
            GangState::Waiting
        } else if self.counts.scheduled < self.size || self.short_role().is_some() {
            GangState::Partial
        } else {
            GangState::Running
        }
    }

    /// Returns the first role whose minimum is not met.
    pub fn short_role(&self) -> Option<&RoleProgress> {
        self.roles.iter().find(|role| role.scheduled < role.minimum)
    }

    /// Returns a phrase such as `3 of the gang's 4 pods have a node`.
    pub fn describe_shortfall(&self) -> String {
        match self.short_role() {
            _ if self.is_starved => {
                "the pods that lead the gang have a node, and none that they created".into()
            }
            Some(role) if self.counts.scheduled >= self.size => format!(
                "{} of the {} pods that the role {} needs have a node",
                role.scheduled,
                role.minimum,
                crate::quoted(&role.name)
            ),
            _ => format!(
                "{} of the gang's {} pods have a node",
                self.counts.scheduled, self.size
            ),
        }
    }
}
