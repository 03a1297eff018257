//! What the metrics need to know of a gang that lacks nodes.

use podgroup_plan::{GangState, Text};

/// A gang that is `Waiting` or `Partial`. Nothing is kept for the others, which are most.
#[derive(Clone, PartialEq)]
pub(crate) struct Wait {
    pub state: GangState,
    /// The creation time of the gang's first pod, in Unix seconds. It is `None` for a gang that has run before.
    pub first_pod_created: Option<i64>,
    /// The queue of a group that may not exist yet.
    pub queue: Option<Text>,
}
