//! Sets up the log, on standard error.
//!
//! Each message is a constant. A user's text goes in a field, where it is escaped.

use crate::cli::TextOrJson;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The names of all our crates start with this. Libraries are not logged, because kube may log whole responses.
const OUR_CRATES: &str = "podgroup_";
const DEBUG_VERBOSITY: u32 = 4;

pub fn init(format: TextOrJson, verbosity: u32) {
    let level = if verbosity >= DEBUG_VERBOSITY {
        Level::DEBUG
    } else {
        Level::INFO
    };
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let layer = match format {
        TextOrJson::Text => layer.boxed(),
        TextOrJson::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(layer.with_filter(Targets::new().with_target(OUR_CRATES, level)))
        .init();
}
