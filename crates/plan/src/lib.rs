//! The model of a gang, and the one function that decides what its PodGroup should be.
//!
//! The watchers reduce objects to the small records of [`record`], and the index gathers those of one group.
//! [`plan()`] turns that [`Snapshot`] into the next [`Step`], in three stages:
//! 1. `describe/` says what the gang needs, as a [`Gang`]. It knows no scheduler.
//! 2. `render/` and the scheduler's [`PlanFormat`] turn that into the desired group.
//! 3. `compare.rs` finds what differs in the stored group.
//!
//! Guarantees:
//! - Nothing here does I/O, reads a clock or handles JSON, so the same snapshot always gives the same plan.
//! - The controller and the commands all decide by this one function, so they cannot disagree.

mod accelerators;
mod compare;
mod context;
mod counts;
mod describe;
mod event;
mod eviction;
mod format;
mod gang;
mod hints;
mod history;
pub mod keys;
mod name;
mod parts;
mod plan;
mod policy;
mod progress;
mod quantity;
mod reasons;
pub mod record;
mod render;
mod segments;
mod snapshot;
mod step;
mod text;
mod usage;
mod verdict;

pub use accelerators::count_accelerators;
pub use compare::Change;
pub use counts::{MAX_PODS, MemberCounts, Members, sum};
pub use describe::first_roles;
pub use event::{EventNote, EventReason};
pub use format::{
    Draft, FormatInfo, IdleGang, MarkKey, PlanFormat, Queues, Rendered, Reservation, SchedulerKeys,
    TopologyFormat,
};
pub use gang::{Gang, GangKind, GangRole, LeftOut, Need, Size, Turn};
pub use hints::{HintSources, Hints};
pub use history::{History, PodScan, Write, WriteRecord};
pub use name::{GroupName, Uid, short_hash};
pub use parts::pods_of_parts;
pub use plan::plan;
pub use policy::{GroupWrite, LevelTerms, Policy, QueueSource};
pub use progress::{GangState, Progress, RoleProgress};
pub use quantity::{InvalidQuantity, Quantity};
pub use reasons::{CreateReason, DeleteReason, QueueReason, SizeReason, UpdateReason};
pub use segments::Segments;
pub use snapshot::{Lookup, NameUse, NamespaceQueue, Snapshot, workload_of};
pub use step::{Blocker, DesiredGroup, LabelEdits, Plan, Step};
pub use text::{Text, TextMap, printable, quoted};
pub use usage::{Container, Requirements, Resources, Usage};
pub use verdict::{Eviction, LastEviction, SpareReason, opts_out_of_eviction};
