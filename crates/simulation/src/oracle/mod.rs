//! Checks the promise in `docs/contributing/architecture.md`, from the model's own objects.
//!
//! The oracle judges outcomes: which pods the model scheduler places, which pods end, and what a queue is charged.
//! It knows what each workload needs, but not how a PodGroup says so. Nothing here calls the code under test.

mod convergence;
mod eviction;
mod gang;
mod needs;
mod placement;
mod preemption;
mod safety;

pub use gang::Oracle;
pub use safety::check_written;
