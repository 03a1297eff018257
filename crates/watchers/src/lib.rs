//! The watchers. Each one says which objects to watch, and reduces each object to the small record that a plan needs.
//!
//! | Objects | File |
//! | --- | --- |
//! | Pods | `pod.rs` |
//! | PodGroups | `podgroup.rs` |
//! | Workloads | `workload.rs`, with one file for each kind, such as `replica_set.rs` and `job.rs` |
//! | Namespaces | `namespace.rs` |
//!
//! [`membership()`] says which group a pod belongs to. The controller, the webhook and the commands all use it.
//!
//! Guarantees:
//! - Nothing here does I/O. The `client` crate delivers the objects, and the `index` crate stores the records.
//! - A record depends only on its object and the settings.
//! - An object whose metadata can be read always gets a record, so a broken object is never taken for a deleted one.

mod context;
mod daemon_set;
mod default_requests;
mod deployment;
mod gang;
mod interner;
mod job;
mod job_failures;
mod membership;
mod namespace;
mod owner_check;
mod pod;
mod pod_usage;
mod podgroup;
mod replica_set;
mod rule;
mod rule_results;
mod source;
mod stated_resources;
mod stateful_set;
mod watcher;
mod workload;

pub use context::Context;
pub use default_requests::default_requests;
pub use gang::{Grouping, index_label_of_kind};
pub use membership::{Membership, NotServed, mark_of, membership, scheduler_to_set, subgroup_of};
pub use namespace::{NamespaceRecord, NamespaceWatcher};
pub use owner_check::OwnerCheck;
pub use pod::{PodRecord, PodWatcher, is_refused, is_scheduled, phase_of};
pub use pod_usage::usage_of;
pub use podgroup::{GroupKey, PodGroupWatcher};
pub use source::{Resource, Source};
pub use watcher::{Observation, Watcher};
pub use workload::{WorkloadKey, WorkloadWatcher};
