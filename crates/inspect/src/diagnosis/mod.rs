//! Works out a gang's state and why it waits, for `list`, `explain` and `audit` alike.
//!
//! 1. `view.rs` collects what the cluster snapshot says about one gang.
//! 2. `evidence.rs` holds what else is known, such as queues and nodes. `reader.rs` and `event_reader.rs` read it.
//! 3. `verdict.rs` judges the gang, and `waiting.rs` finds why the scheduler turns one down, with the help of `quota.rs` and `fit.rs`.
//!
//! Only the two readers do I/O.

mod event_reader;
mod evidence;
mod fit;
#[cfg(test)]
mod fit_tests;
mod quota;
mod reader;
mod starvation;
#[cfg(test)]
mod tests;
mod verdict;
mod view;
mod waiting;

pub use evidence::{Evidence, QueueFault};
pub use fit::{add_pods, estimate_on_empty_nodes};
pub use quota::reservation_beyond_limit;
pub use reader::EvidenceReader;
pub use starvation::fix_for_starvation;
pub use verdict::{Verdict, VerdictReason};
pub use view::GangView;
