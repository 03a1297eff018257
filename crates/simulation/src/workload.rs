//! The workloads that a history can use.

use std::time::Duration;

pub const NAMESPACES: [&str; 2] = ["blue", "green"];
pub const DEPLOYMENT_REPLICAS: u64 = 3;
pub const JOB_COMPLETIONS: u64 = 4;
/// The size of the named gang of [`Slot::Left`] and [`Slot::Right`].
pub const SHARED_GANG_SIZE: u64 = 3;
pub const UNSERVED_SCHEDULER: &str = "other";

pub const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
pub const GANG: &str = "podgroup-controller/gang";
pub const PAUSED: &str = "podgroup-controller/paused";

pub const KEEP_PARTIAL: &str = "podgroup-controller/keep-partial";
pub const PARTIAL_GANG_TIMEOUT: Duration = Duration::from_secs(2);

/// The rule for [`Slot::Fleet`].
pub const FLEET_RULE: &str = "{name: fleet, apiVersion: example.com/v1, kind: Fleet, \
    pods: {nameLabel: fleet}, size: object.spec.replicas, idle: object.spec.replicas == 0}";

/// A workload may be deleted and created again under the same name, which gives it a new UID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    pub namespace: &'static str,
    pub slot: Slot,
}

/// A workload's name within a namespace. Each name has its own kind and behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// A ReplicaSet without a Deployment.
    Plain,
    /// `Old` and `New` are the two ReplicaSets of one Deployment.
    Old,
    New,
    Stateful,
    /// A Job with [`JOB_COMPLETIONS`] completions.
    Batch,
    /// A custom resource. Its pods have two different owners, and name it in a label.
    Fleet,
    /// `Left` and `Right` are two ReplicaSets whose pods form one named gang.
    Left,
    Right,
    /// Pods without an owner that use one gang name again and again, as the runs of a CronJob do.
    Runs,
    /// Pods without an owner.
    Bare,
    /// Pods of a scheduler that is not served, in groups that Volcano's controller made.
    Unserved,
    /// A custom resource with roles and stages. Only the model scheduler schedules its pods.
    Pipeline,
}

pub struct Kind {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub resource: &'static str,
}

impl Slot {
    pub const ALL: [Self; 12] = {
        use Slot::*;
        [
            Plain, Old, New, Stateful, Batch, Fleet, Left, Right, Runs, Bare, Unserved, Pipeline,
        ]
    };

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 12] = [
            "plain", "old", "new", "stateful", "batch", "fleet", "left", "right", "runs", "bare",
            "unserved", "pipeline",
        ];
        NAMES[self as usize]
    }

    /// Returns `None` for pods that have no owner.
    pub fn kind(self) -> Option<Kind> {
        let (api_version, kind, resource) = match self {
            Self::Plain | Self::Old | Self::New | Self::Left | Self::Right => {
                ("apps/v1", "ReplicaSet", "replicasets")
            }
            Self::Stateful => ("apps/v1", "StatefulSet", "statefulsets"),
            Self::Batch => ("batch/v1", "Job", "jobs"),
            Self::Fleet => ("example.com/v1", "Fleet", "fleets"),
            Self::Pipeline => ("example.com/v1", "Pipeline", "pipelines"),
            Self::Runs | Self::Bare | Self::Unserved => return None,
        };
        Some(Kind {
            api_version,
            kind,
            resource,
        })
    }

    /// The pods of ReplicaSets and StatefulSets are always restarted, so they can fail but never succeed.
    pub fn can_succeed(self) -> bool {
        matches!(self, Self::Batch | Self::Fleet | Self::Runs | Self::Bare)
    }
}

impl Workload {
    /// Returns the other ReplicaSet of this one's Deployment.
    pub fn sibling(self) -> Option<Self> {
        let slot = match self.slot {
            Slot::Old => Slot::New,
            Slot::New => Slot::Old,
            _ => return None,
        };
        Some(Self { slot, ..self })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        NAMESPACES
            .into_iter()
            .flat_map(|namespace| Slot::ALL.map(|slot| Self { namespace, slot }))
    }
}
