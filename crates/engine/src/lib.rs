//! The controller without its I/O. Watch events and responses go in, and requests and reports come out.
//!
//! The binary connects an [`Engine`] to an API server, and the simulation connects it to a model of one.
//!
//! One run of a group goes through three files:
//! 1. `reconcile.rs` takes the group's snapshot and calls the plan.
//! 2. `writer.rs` turns the plan's step into requests.
//! 3. `response.rs` puts the responses into the index, and queues the group to be planned again.
//!
//! Guarantees:
//! - A group has one run at a time, and every request rests on the plan of its own run.
//!   Only the marks of a large group may rest on an earlier plan, which is at most a second old.
//!   So may a round of evictions, which is finished once it has begun.
//! - Every patch and delete has preconditions, so it fails if the object has changed since we saw it.
//! - After a write whose result is unknown, the group is read before anything else is done about it.
//! - Nothing here reads a clock. The caller passes the time.

mod dry_run;
pub mod election;
mod engine;
mod events;
mod eviction;
mod gangs;
mod listed_members;
mod missing_group;
mod old_crd;
mod pod_lists;
mod reconcile;
mod refusals;
mod report;
mod request;
mod response;
mod state;
mod workers;
mod writer;

pub use engine::{Engine, Options};
pub use gangs::GangSummary;
pub use listed_members::ListedMembers;
pub use podgroup_queue::{Lane, Throttle};
pub use report::{EvictionResult, ReconcileResult, Report};
pub use request::{Action, ActionKind, Request, Response};
