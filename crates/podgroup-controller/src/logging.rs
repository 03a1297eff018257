//! Logs, on standard error. Messages are constant; a user's text goes in fields, which are escaped.

use crate::cli::Output;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub fn init(form: Output, verbosity: u32) {
    let ours = Targets::new().with_target(
        "podgroup_controller",
        if verbosity >= 4 {
            Level::DEBUG
        } else {
            Level::INFO
        },
    );
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let lines = if form == Output::Json {
        lines.json().flatten_event(true).boxed()
    } else {
        lines.boxed()
    };
    tracing_subscriber::registry()
        .with(lines.with_filter(ours))
        .init();
}

/// Says once what is awaited, again only when the cause changes, and once when it has come.
pub struct Waiting {
    what: String,
    cause: Option<String>,
}

impl Waiting {
    pub fn new(what: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            cause: None,
        }
    }

    /// `fix` tells one kind of cause from another.
    pub fn because(&mut self, cause: &dyn std::fmt::Display, fix: &str) {
        if self.cause.replace(fix.into()).as_deref() != Some(fix) {
            tracing::warn!(r#for = self.what, cause = cause.to_string(), fix, "waiting");
        }
    }

    pub fn over(&mut self) {
        if self.cause.take().is_some() {
            tracing::info!(r#for = self.what, "no longer waiting");
        }
    }
}
