//! A deterministic model of a cluster, against which the real index, queue, plan, writer and election run.
//!
//! A history is a list of [`Step`]s. Safety is checked at each. Then faults stop, the workload controllers catch
//! up, and the rest of the promise is checked: convergence, and silence even across a restart.

mod cluster;
mod history;
mod promise;
mod replica;
mod server;
mod workloads;
mod world;

pub use history::{Fault, Step, check, explore};
pub use workloads::{Act, Slot};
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
