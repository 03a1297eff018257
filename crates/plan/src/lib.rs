//! The model of a gang, and the one function that decides what its PodGroup should be.
//!
//! The watchers reduce objects to the small records of [`record`].
//! The index gathers the records of one group into a [`Snapshot`], and [`plan()`] turns that into the next [`Step`].
//!
//! Guarantees:
//! - Nothing here does I/O, reads a clock or handles JSON, so the same snapshot always gives the same plan.
//! - Every decision about a group is made here. The controller and the commands therefore cannot disagree.
//! - What differs between schedulers is behind [`PlanFormat`].

mod accelerators;
mod change;
mod event;
mod eviction;
mod format;
mod history;
pub mod keys;
mod name;
mod plan;
mod policy;
mod progress;
mod quantity;
mod reasons;
pub mod record;
mod snapshot;
mod step;
mod structure;
mod text;
mod usage;

pub use accelerators::count_accelerators;
pub use change::Change;
pub use event::{EventNote, EventReason};
pub use eviction::{Eviction, LastEviction, SpareReason, opts_out_of_eviction};
pub use format::{FormatInfo, GroupInUse, HintSources, Hints, MarkKey, PlanFormat};
pub use history::{History, PodScan, Write, WriteRecord};
pub use name::{GroupName, Uid, short_hash};
pub use plan::plan;
pub use policy::{GroupWrite, LevelTerms, Policy, QueueSource};
pub use progress::{GangState, Progress, RoleProgress};
pub use quantity::{InvalidQuantity, Quantity};
pub use reasons::{CreateReason, DeleteReason, QueueReason, SizeReason, UpdateReason};
pub use snapshot::{Lookup, MemberCounts, Members, NameUse, NamespaceQueue, Snapshot, workload_of};
pub use step::{Blocker, DesiredGroup, Plan, Step, SubgroupEdits};
pub use structure::{GangRole, Need, Place, Rendered, Structure};
pub use text::{Text, TextMap, printable, quoted};
pub use usage::{Container, Requirements, Resources, Usage};
