//! What the engine asks of the API server, and what it gets back.

use crate::ListedMembers;
use podgroup_config::WorkloadKind;
use podgroup_plan::record::{LabelEdit, Reference};
use podgroup_plan::{Change, CreateReason, DeleteReason, GroupName, Text, Uid, UpdateReason};
use podgroup_watchers::GroupKey;
use podgroup_wire::Object;
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Request {
    pub key: GroupKey,
    pub action: Action,
}

/// Each `body` is ready to send, and includes its preconditions.
/// Each `cached_uid` is the UID that the cache had under the requested name when the request was made.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    GetWorkload {
        kind: Arc<WorkloadKind>,
        reference: Reference,
        cached_uid: Option<Uid>,
    },
    /// Get an owner of a gang that is about to be evicted. Its kind need not be watched.
    GetOwner {
        kind: Arc<WorkloadKind>,
        reference: Reference,
    },
    GetGroup {
        cached_uid: Option<Uid>,
    },
    /// List the metadata of all pods in the group's namespace.
    ListPods,
    /// List the pods that name any of these groups, all of which are in one namespace.
    ListMembers {
        groups: Vec<GroupKey>,
    },
    CreateGroup {
        body: Value,
        /// The creation time of the first pod that already names the group, in Unix seconds.
        awaited_since: Option<i64>,
        reason: CreateReason,
    },
    UpdateGroup {
        body: Value,
        change: Box<Change>,
        /// The stored values of the fields that change, for the log.
        before: Value,
        reason: UpdateReason,
    },
    DeleteGroup {
        body: Value,
        uid: Uid,
        reason: DeleteReason,
    },
    MarkPod {
        body: Value,
        name: Text,
        uid: Uid,
        edit: Option<LabelEdit>,
        /// The pod's creation time in Unix seconds, if it names no group so far.
        unmarked_since: Option<i64>,
    },
    EvictPod {
        body: Value,
        name: Text,
        uid: Uid,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    GetWorkload,
    GetGroup,
    ListPods,
    ListMembers,
    CreateGroup,
    UpdateGroup,
    DeleteGroup,
    MarkPod,
    EvictPod,
}

impl Action {
    pub fn kind(&self) -> ActionKind {
        match self {
            Self::GetWorkload { .. } | Self::GetOwner { .. } => ActionKind::GetWorkload,
            Self::GetGroup { .. } => ActionKind::GetGroup,
            Self::ListPods => ActionKind::ListPods,
            Self::ListMembers { .. } => ActionKind::ListMembers,
            Self::EvictPod { .. } => ActionKind::EvictPod,
            Self::CreateGroup { .. } => ActionKind::CreateGroup,
            Self::UpdateGroup { .. } => ActionKind::UpdateGroup,
            Self::DeleteGroup { .. } => ActionKind::DeleteGroup,
            Self::MarkPod { .. } => ActionKind::MarkPod,
        }
    }

    pub fn is_write(&self) -> bool {
        self.writes_group() || matches!(self.kind(), ActionKind::MarkPod | ActionKind::EvictPod)
    }

    pub(crate) fn writes_group(&self) -> bool {
        matches!(
            self.kind(),
            ActionKind::CreateGroup | ActionKind::UpdateGroup | ActionKind::DeleteGroup
        )
    }
}

impl ActionKind {
    /// Returns the value of the log's `action` field.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::GetWorkload => "read workload",
            Self::GetGroup => "read group",
            Self::ListPods => "list pods",
            Self::ListMembers => "list members",
            Self::CreateGroup => "create group",
            Self::UpdateGroup => "update group",
            Self::DeleteGroup => "delete group",
            Self::MarkPod => "mark pod",
            Self::EvictPod => "evict pod",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Response {
    Object(Object),
    /// The answer to [`Action::ListPods`]: the groups of ours that any of the pods names.
    ReferencedGroups(BTreeSet<GroupName>),
    /// The answer to [`Action::ListMembers`].
    Members(ListedMembers),
}
