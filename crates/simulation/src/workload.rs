//! The workloads that a history can use.

use std::time::Duration;

pub const NAMESPACES: [&str; 2] = ["blue", "green"];
pub const DEPLOYMENT_REPLICAS: u64 = 3;
pub const JOB_COMPLETIONS: u64 = 4;
pub const JOB_BACKOFF_LIMIT: u64 = 4;
/// The size of the named gang of [`Slot::Left`] and [`Slot::Right`].
pub const SHARED_GANG_SIZE: u64 = 3;
pub const UNSERVED_SCHEDULER: &str = "other";

pub const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
pub const GANG: &str = "podgroup-controller/gang";
pub const PAUSED: &str = "podgroup-controller/paused";

pub const KEEP_PARTIAL: &str = "podgroup-controller/keep-partial";
pub const PARTIAL_GANG_TIMEOUT: Duration = Duration::from_secs(2);
/// The grace period of a deleted pod. Its kubelet stops it within [`TIME_TO_STOP`].
pub const GRACE_SECONDS: u64 = 30;
pub const TIME_TO_STOP: Duration = Duration::from_secs(20);

/// Only the oracle reads this label. It says who has deleted a pod, unless that was a user or a lost node.
pub const ENDED_BY: &str = "ended-by";
pub const OWNER: &str = "owner";
pub const CONTROLLER: &str = "controller";

/// The rule for [`Slot::Suite`].
pub const SUITE_RULE: &str = r#"{name: suite, apiVersion: example.com/v1, kind: Suite, pods: {nameLabel: suite},
    roles: "[{'name': '*', 'count': object.spec.replicas}]", idle: object.spec.replicas == 0}"#;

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
    /// Such a Job whose pods are a named gang.
    Waves,
    /// Such a Job below a custom resource, whose rule makes a gang of the Job's pods.
    Suite,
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
    /// A custom resource with roles and stages.
    Pipeline,
    /// A custom resource with a leader and workers, whose operator replaces every pod that ends.
    Serving,
    /// A custom resource with roles of replicas, each revision of which is a gang.
    Service,
}

pub struct Kind {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub resource: &'static str,
}

impl Slot {
    pub const ALL: [Self; 16] = {
        use Slot::*;
        [
            Plain, Old, New, Stateful, Batch, Waves, Suite, Fleet, Left, Right, Runs, Bare,
            Unserved, Pipeline, Serving, Service,
        ]
    };

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 16] = [
            "plain", "old", "new", "stateful", "batch", "waves", "suite", "fleet", "left", "right",
            "runs", "bare", "unserved", "pipeline", "serving", "service",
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
            Self::Batch | Self::Waves | Self::Suite => ("batch/v1", "Job", "jobs"),
            Self::Fleet => ("example.com/v1", "Fleet", "fleets"),
            Self::Pipeline => ("example.com/v1", "Pipeline", "pipelines"),
            Self::Serving => ("example.com/v1", "Serving", "servings"),
            Self::Service => ("example.com/v1", "ModelService", "modelservices"),
            Self::Runs | Self::Bare | Self::Unserved => return None,
        };
        Some(Kind {
            api_version,
            kind,
            resource,
        })
    }

    pub fn is_job(self) -> bool {
        matches!(self, Self::Batch | Self::Waves | Self::Suite)
    }

    /// The other pods are always restarted. They succeed only by exiting with 0 once they have been deleted.
    pub fn runs_to_completion(self) -> bool {
        self.is_job() || matches!(self, Self::Fleet | Self::Runs | Self::Bare | Self::Pipeline)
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
