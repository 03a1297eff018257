//! The annotations that mean the same for every scheduler.
//!
//! Users write some of them and groups store the others, so none may ever be renamed.

/// Gives the gang's size, on a workload or on the pods of a named gang.
pub const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
/// States the gang's reservation as a JSON map, on a workload or on its pods.
pub const MIN_RESOURCES: &str = "scheduling.volcano.sh/group-min-resources";
/// Names the queue, on a pod, a workload or a namespace.
pub const QUEUE: &str = "scheduling.volcano.sh/queue-name";
/// Starts each of our own keys. These are never copied from a workload to its group.
pub const OWN_PREFIX: &str = "podgroup-controller/";
/// Opts a pod out when it is `"true"`.
pub const SKIP: &str = "podgroup-controller/skip";
/// Puts a pod in a named gang. The gang's group has it too.
pub const GANG: &str = "podgroup-controller/gang";
/// Gives a pod of a named gang its role. The pod's `group-min-member` is then that role's minimum.
pub const GANG_ROLE: &str = "podgroup-controller/gang-role";
/// Lists a named gang's roles on its pods, separated by commas, so that the gang waits for a role that has no pod yet.
pub const GANG_ROLES: &str = "podgroup-controller/gang-roles";
/// Forbids us to change or delete a group when it is `"true"`.
pub const PAUSED: &str = "podgroup-controller/paused";
/// Exempts a workload from `partialGangTimeout`, on the workload, an owner above it, or its pods.
pub const KEEP_PARTIAL: &str = "podgroup-controller/keep-partial";
/// Records on a group which scheduler's pods we wrote it for.
pub const SCHEDULER: &str = "podgroup-controller/scheduler";
/// Records on a group which annotations we copied to it, separated by commas.
pub const COPIED_ANNOTATIONS: &str = "podgroup-controller/copied-annotations";
/// Records on a group which labels we copied to it, separated by commas.
pub const COPIED_LABELS: &str = "podgroup-controller/copied-labels";
/// Records on a group which fields we wrote, among those that a user may also set by hand.
pub const OWNED_FIELDS: &str = "podgroup-controller/owned-fields";
/// Records on a group which fields its CRD could not store, separated by commas, so that they are not tried again.
pub const UNSUPPORTED_FIELDS: &str = "podgroup-controller/unsupported-fields";
/// Records on a group that it was created again under its pods, for a scheduler that then forgets them.
pub const REPAIRED: &str = "podgroup-controller/repaired";
/// A label on the pods of such a group, with the group's UID. Changing a pod makes the scheduler notice it again.
pub const REJOINED: &str = "podgroup-controller/rejoined";
/// Records on a group how many pods its gang needed when it last ran whole. Only `partialGangTimeout` needs it.
pub const RAN_WHOLE: &str = "podgroup-controller/ran-whole";
/// Records on a group which queue we wrote. It is empty if we left the choice to the CRD.
pub const WRITTEN_QUEUE: &str = "podgroup-controller/written-queue";
/// Each of these four names a level of the `topologyLevels` setting, on a workload.
pub const REQUIRED_TOPOLOGY: &str = "podgroup-controller/required-topology";
pub const PREFERRED_TOPOLOGY: &str = "podgroup-controller/preferred-topology";
pub const REPLICA_REQUIRED_TOPOLOGY: &str = "podgroup-controller/replica-required-topology";
pub const REPLICA_PREFERRED_TOPOLOGY: &str = "podgroup-controller/replica-preferred-topology";
/// These three go on a role's pod template, or on the workload for its workers. The last two name a level.
pub const SEGMENT_SIZE: &str = "podgroup-controller/segment-size";
pub const SEGMENT_REQUIRED_TOPOLOGY: &str = "podgroup-controller/segment-required-topology";
pub const SEGMENT_PREFERRED_TOPOLOGY: &str = "podgroup-controller/segment-preferred-topology";

/// Kueue places the pods that have one of these two, if it has admitted them. No gang scheduler reads them.
pub const KUEUE_REQUIRED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-required-topology";
pub const KUEUE_PREFERRED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-preferred-topology";
/// Kueue puts this label on the pods that it has admitted.
pub const KUEUE_POD_SET: &str = "kueue.x-k8s.io/podset";

/// Returns whether a plan reads this key of a pod or a workload, whatever the scheduler.
pub fn is_read_by_plan(key: &str) -> bool {
    matches!(
        key,
        MIN_MEMBER
            | QUEUE
            | GANG_ROLE
            | GANG_ROLES
            | KEEP_PARTIAL
            | REQUIRED_TOPOLOGY
            | PREFERRED_TOPOLOGY
            | REPLICA_REQUIRED_TOPOLOGY
            | REPLICA_PREFERRED_TOPOLOGY
            | SEGMENT_SIZE
            | SEGMENT_REQUIRED_TOPOLOGY
            | SEGMENT_PREFERRED_TOPOLOGY
            | KUEUE_REQUIRED_TOPOLOGY
            | KUEUE_PREFERRED_TOPOLOGY
            | KUEUE_POD_SET
    )
}
