//! The annotations that mean the same for every scheduler.
//!
//! Users write some of them and groups store the others, so none may ever be renamed.

/// Gives the gang's size, on a workload or on the pods of a named gang.
pub const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
/// Names the queue, on a pod, a workload or a namespace.
pub const QUEUE: &str = "scheduling.volcano.sh/queue-name";
/// Starts each of our own keys. These are never copied from a workload to its group.
pub const OWN_PREFIX: &str = "podgroup-controller/";
/// Opts a pod out when it is `"true"`.
pub const SKIP: &str = "podgroup-controller/skip";
/// Puts a pod in a named gang. The gang's group has it too.
pub const GANG: &str = "podgroup-controller/gang";
/// Forbids us to change or delete a group when it is `"true"`.
pub const PAUSED: &str = "podgroup-controller/paused";
/// Records on a group which scheduler's pods we wrote it for.
pub const SCHEDULER: &str = "podgroup-controller/scheduler";
/// Records on a group which annotations we copied to it, separated by commas.
pub const COPIED_ANNOTATIONS: &str = "podgroup-controller/copied-annotations";
/// Records on a group which labels we copied to it, separated by commas.
pub const COPIED_LABELS: &str = "podgroup-controller/copied-labels";
