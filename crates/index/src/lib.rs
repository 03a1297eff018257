//! The cached records of all watchers, and one entry for each group that ties together its pods, workload and PodGroup.
//!
//! Guarantees:
//! - An event that leaves its record unchanged makes no group dirty.
//! - A change to a group's pods, its workload, the owners above that, or its PodGroup makes the group dirty.
//!   The engine polls for the rest: a namespace that is not cached yet, and a name that another namespace has taken.
//! - The responses to our own requests go into the same caches as watch events, and an older event never undoes one.
//!   So no plan rests on a cache that is older than our last write.

mod assume;
mod cache;
mod entries;
mod entry;
mod foreign;
mod foreign_lookups;
mod index;
mod owners;
mod snapshot;
mod store;

pub use assume::GetResult;
pub use cache::{SourceId, SourceState};
pub use entry::{Entry, Existence};
pub use foreign::ForeignGroup;
pub use index::{Caches, Index, PodToMark};
