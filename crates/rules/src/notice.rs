//! What a workload's user should know.

/// Becomes a Kubernetes event. The message names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Notice {
    pub reason: Reason,
    pub message: String,
}

/// An event's `reason`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Reason {
    GangCannotForm,
    GangCapped,
    GroupContested,
    GroupNameTaken,
    GroupTerminating,
    InvalidConfiguration,
    InvalidHint,
    InvalidMinMember,
    QueueIgnored,
    WorkloadMissing,
    WorkloadUnreadable,
    WriteRefused,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Notice {
        Notice {
            reason: self,
            message: message.into(),
        }
    }

    pub fn is_warning(self) -> bool {
        self != Self::GangCapped
    }
}

/// A user's text for a message: in quotes, short, and with control codes escaped.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
