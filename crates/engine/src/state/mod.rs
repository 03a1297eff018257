//! All that the engine remembers beside the index. A restart forgets it, as `docs/contributing/architecture.md` describes.

mod eviction;
mod key;
mod large_group;
mod pod_lists;
mod refusals;
mod round;
mod wait;

pub(crate) use eviction::{EvictionState, HeldEvidence, PodsOnNodes, Stage};
pub(crate) use key::{DryRunState, KeyState, LastWrite, MissingGroup, PodScanState};
pub(crate) use large_group::PlanPause;
pub(crate) use pod_lists::PodLists;
pub(crate) use refusals::{Refusals, Schedule};
pub(crate) use round::{Round, Target};
pub(crate) use wait::Wait;
