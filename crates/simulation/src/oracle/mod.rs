//! Checks the promise in `docs/architecture.md`, from the model's own objects.
//!
//! Nothing here calls the code under test. The groups' names and sizes are worked out again from the manual's rules.

mod convergence;
mod eviction;
mod gang;
mod placement;
mod safety;

pub use gang::Oracle;
pub use placement::{check_nothing_waits_in_vain, check_scheduled};
pub use safety::check_written;
