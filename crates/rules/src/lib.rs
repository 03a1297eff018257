//! What should exist, given what does. Nothing here does I/O or reads a clock.
//!
//! The watchers reduce objects to the small records of [`record`]. The index gathers those of one group into a
//! [`Snapshot`], and [`plan()`] turns that into the next [`Step`]. A scheduler's particulars are a [`Format`].

mod format;
pub mod keys;
mod name;
mod notice;
mod plan;
mod policy;
mod quantity;
pub mod record;
mod usage;

pub use format::{Contract, Format, Hints, Mark, Sources};
pub use name::{GroupName, Uid};
pub use notice::{Notice, Reason, quoted};
pub use plan::{
    Change, Desired, Hold, Look, Lookup, Members, Plan, Release, Snapshot, Step, Tally, plan,
    subject,
};
pub use policy::{GroupWrite, Policy, QueueSource};
pub use quantity::{InvalidQuantity, Quantity};
pub use usage::{Container, Requirements, Resources, Usage};

/// Shared, immutable text.
pub type Text = std::sync::Arc<str>;
/// Labels or annotations.
pub type TextMap = std::collections::BTreeMap<Text, Text>;
