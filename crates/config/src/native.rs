//! Kubernetes' own workload kinds.

/// Says how to read from an object which pods it wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    ReplicaSet,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    /// A CronJob owns no pods, so only its metadata is read.
    CronJob,
    /// The kind is a custom resource, which only its rule can read.
    Custom,
}

/// Kubernetes' own workload kinds, which need no rule.
pub(crate) const NATIVE_KINDS: [(&str, &str, &str, Schema); 6] = [
    ("apps/v1", "ReplicaSet", "replicasets", Schema::ReplicaSet),
    ("apps/v1", "Deployment", "deployments", Schema::Deployment),
    (
        "apps/v1",
        "StatefulSet",
        "statefulsets",
        Schema::StatefulSet,
    ),
    ("apps/v1", "DaemonSet", "daemonsets", Schema::DaemonSet),
    ("batch/v1", "Job", "jobs", Schema::Job),
    ("batch/v1", "CronJob", "cronjobs", Schema::CronJob),
];

pub(crate) fn api_group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Returns the API version under which we watch this kind, if it is one of Kubernetes' own in any version.
pub(crate) fn native_version_of(api_version: &str, kind: &str) -> Option<&'static str> {
    let mut kinds = NATIVE_KINDS.into_iter();
    let native =
        kinds.find(|native| (api_group(native.0), native.1) == (api_group(api_version), kind));
    native.map(|native| native.0)
}
