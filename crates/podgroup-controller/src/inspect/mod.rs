//! The commands that only read. They get their answers from the controller's own index and plan.

mod audit;
mod explain;
mod manifests;
mod offline;
mod output;
mod settings;
mod survey;
mod verdict;

pub use audit::audit;
pub use explain::explain;
pub use offline::plan;
pub use output::{print, printable};
pub use settings::check_config;
