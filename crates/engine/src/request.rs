//! What the engine asks of the server, what it gets back, and what it tells the operator.

use podgroup_config::Kind;
use podgroup_index::Key;
use podgroup_index::wire::Object;
use podgroup_rules::record::Reference;
use podgroup_rules::{GroupName, Notice, Text, Uid};
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Request {
    pub key: Key,
    pub op: Op,
}

/// Every body carries its preconditions. `why` is for the log.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// `cached` is the UID that the cache has under that name.
    ReadWorkload {
        kind: Arc<Kind>,
        reference: Reference,
        cached: Option<Uid>,
    },
    ReadGroup {
        cached: Option<Uid>,
    },
    /// List the metadata of all pods in the namespace.
    Look,
    Create {
        body: Value,
        why: &'static str,
        is_repair: bool,
    },
    /// A merge patch. `before` has the stored values of the same fields.
    Update {
        body: Value,
        before: Value,
        why: &'static str,
    },
    Delete {
        body: Value,
        uid: Uid,
        why: &'static str,
    },
    /// A merge patch of a pod.
    Mark {
        body: Value,
        pod: Text,
        uid: Uid,
    },
}

impl Op {
    pub fn is_write(&self) -> bool {
        !matches!(
            self,
            Self::ReadWorkload { .. } | Self::ReadGroup { .. } | Self::Look
        )
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Self::ReadWorkload { .. } => "read workload",
            Self::ReadGroup { .. } => "read group",
            Self::Look => "list pods",
            Self::Create { .. } => "create group",
            Self::Update { .. } => "update group",
            Self::Delete { .. } => "delete group",
            Self::Mark { .. } => "mark pod",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Reply {
    Object(Object),
    /// For [`Op::Look`]: the groups of ours that pods name.
    Named(BTreeSet<GroupName>),
}

/// A request that failed, or whose result is unknown.
#[derive(Clone, Debug, Default)]
pub struct Failure {
    /// The HTTP status, or 0 when there was no answer.
    pub code: u16,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(code: u16, message: impl ToString) -> Self {
        Self {
            code,
            message: message.to_string(),
            retry_after: None,
        }
    }

    /// The server understood, and said no.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, 400 | 403 | 413 | 422)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let message: String = self
            .message
            .chars()
            .take(600)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        if self.code == 0 {
            f.write_str(&message)
        } else {
            write!(f, "{message} (HTTP {})", self.code)
        }
    }
}

impl std::error::Error for Failure {}

#[derive(Clone, Debug)]
pub enum Report {
    Dequeued {
        waited: Duration,
    },
    Reconciled {
        result: &'static str,
    },
    /// A write took effect.
    Wrote(Request),
    /// A dry run would have sent this.
    Rehearsed(Request),
    /// Reported when a key's failure is new, or differs from its last.
    Failed(Request, Failure),
    /// A pod created at this Unix time now names a group that exists.
    PodGrouped {
        created: i64,
    },
    Notice {
        namespace: Text,
        about: Reference,
        notice: Notice,
    },
}
