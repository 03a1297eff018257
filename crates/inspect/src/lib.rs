//! The commands that only read: `list`, `explain`, `audit`, `plan` and `check-config`.
//!
//! Each command first gathers what it needs, and then judges it in code that does no I/O.
//!
//! Guarantees:
//! - They send nothing but `GET` requests.
//! - They learn what the controller would do from the controller's own index and plan.
//! - With only some permissions, they report what they can and say what they could not read.
//! - Text from a cluster or a file cannot control the terminal.

mod audit;
mod check_config;
mod cluster;
mod describe;
mod diagnosis;
mod explain;
#[cfg(test)]
mod fixture;
mod gather;
mod list;
mod missing_rule;
mod nodes;
mod observed_pod;
mod offline;
mod output;
mod pod_summary;
mod scheduler_message;
mod settings;
mod stored_group;

pub use audit::audit;
pub use check_config::check_config;
pub use explain::explain;
pub use list::{ListFormat, ListOptions, list};
pub use offline::plan;
pub use output::{OutputFormat, print};
pub use settings::Flags;

/// The result of a command that was able to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    AllIsWell,
    ProblemFound,
}

impl Conclusion {
    fn well_if(is_well: bool) -> Self {
        if is_well {
            Self::AllIsWell
        } else {
            Self::ProblemFound
        }
    }
}
