//! The annotations that mean the same for every scheduler. Those on groups are a stored format: never rename them.

/// On an owner, or on the pods of a named gang: the gang's size.
pub const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
/// On a pod, owner or namespace: the queue.
pub const QUEUE: &str = "scheduling.volcano.sh/queue-name";
/// The prefix of our own keys, which are never copied.
pub const OWN_PREFIX: &str = "podgroup-controller/";
/// On a pod: `"true"` opts out.
pub const SKIP: &str = "podgroup-controller/skip";
/// On a pod, and on its group: the name of a gang that ignores owners.
pub const GANG: &str = "podgroup-controller/gang";
/// On a group: `"true"` forbids us to change or delete it.
pub const PAUSED: &str = "podgroup-controller/paused";
/// On a group: the scheduler whose pods we wrote it for.
pub const SCHEDULER: &str = "podgroup-controller/scheduler";
/// On a group: the annotations that we copied, separated by commas.
pub const COPIED_ANNOTATIONS: &str = "podgroup-controller/copied-annotations";
/// On a group: the labels that we copied, separated by commas.
pub const COPIED_LABELS: &str = "podgroup-controller/copied-labels";
