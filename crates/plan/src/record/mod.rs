//! Records: the few fields that are kept of each watched object.
//!
//! Records compare by value. So equal ones can share memory, and an event that leaves one unchanged costs no work.

mod common;
mod pod;
mod podgroup;
mod role;
mod workload;

pub use common::{Metadata, Reference, StatedResources};
pub use pod::{GroupedBy, LabelEdit, Mark, Phase, PodClass, PodRequests};
pub use podgroup::{FieldPath, FieldValue, Fields, GroupSpec, PodGroup, Writer};
pub use role::{IndexOf, Role, RoleLabels, RoleSet, Start, TopologyGroup};
pub use workload::{
    DesiredPods, FailureBudget, JobProgress, Part, RuleInput, Workload, WorkloadInfo,
};
