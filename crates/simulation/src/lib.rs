//! A deterministic model of a cluster, against which the real watchers, index, queue, plan, writer and election run.
//!
//! A history is a list of [`Step`]s, and safety is checked at each of them.
//! Then the faults stop and the other controllers catch up. The controller must converge, and then write nothing more.
//!
//! Guarantees:
//! - A seed always gives the same history, and the same result.
//! - The checks in `oracle/` judge only the model's own objects. They call none of the code under test.

mod actors;
mod cluster;
mod controllers;
mod history;
mod lag;
pub mod likeness;
mod model;
mod oracle;
mod pipeline;
mod replica;
mod revision;
mod scheduling;
mod server;
mod service;
mod serving;
mod settle;
mod step;
mod workload;
mod world;

pub use actors::Act;
pub use history::{check, check_without_shrinking, explore};
pub use model::{SCHEDULERS, Scheduler};
pub use step::{Fault, Step};
pub use workload::{NAMESPACES, Slot, Workload};
pub use world::{Setup, World};

/// An error says which part of the promise was broken.
pub type Checked = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}
pub(crate) use ensure;
