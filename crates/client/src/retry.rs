//! The timing and the logging that all retried lists and watches share.

use http::StatusCode;
use podgroup_wire::ApiError;
use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(3);
/// A first attempt that is silent for this long is taken to be hung.
pub(crate) const FIRST_SILENCE: Duration = Duration::from_secs(15);
/// The API server itself gives up on a list after 60 s.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_secs(65);
/// A watch that stays open for this long has worked, and resets the backoff.
pub(crate) const HEALTHY_AFTER: Duration = Duration::from_secs(1);
/// An expired resource version, or a 429 while the API server fills its cache, is reported only after this many.
const ROUTINE_FAILURES: u32 = 2;

/// Counts the attempts that have failed in a row.
#[derive(Default)]
pub(crate) struct Retries {
    failures: u32,
}

impl Retries {
    pub fn reset(&mut self) {
        self.failures = 0;
    }

    pub fn count_failure(&mut self) {
        self.failures = self.failures.saturating_add(1);
    }

    /// Returns how long a list may be silent. A repeated one gets longer, so that a slow server can finish it.
    pub fn list_patience(&self) -> Duration {
        if self.failures == 0 {
            FIRST_SILENCE
        } else {
            LONGEST_SILENCE
        }
    }

    /// Returns whether this error is part of normal operation, and not worth a warning.
    pub fn is_routine(&self, error: &ApiError) -> bool {
        let is_transient = error.status() == Some(StatusCode::GONE) || error.is_too_many_requests();
        is_transient && self.failures <= ROUTINE_FAILURES
    }

    /// Waits before the next attempt. The delay has jitter, so that many watches do not reconnect at once.
    pub async fn wait(&self, error: Option<&ApiError>) {
        let backoff = match self.failures.checked_sub(1) {
            Some(doublings) => FIRST_DELAY
                .saturating_mul(2u32.saturating_pow(doublings))
                .min(LONGEST_DELAY),
            None => Duration::ZERO,
        };
        let with_jitter = backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
        let requested = error
            .and_then(ApiError::retry_after)
            .unwrap_or_default()
            .min(LONGEST_SILENCE);
        tokio::time::sleep(with_jitter.max(requested)).await;
    }
}

/// Returns what an administrator can do about a failed list or watch.
pub fn suggested_fix(error: &ApiError) -> &'static str {
    match error.status() {
        None => "check that the API server is up and can be reached",
        Some(StatusCode::UNAUTHORIZED) => "check the credentials",
        Some(StatusCode::FORBIDDEN) => "grant get, list and watch on it",
        Some(StatusCode::NOT_FOUND) => {
            "install its CRD, or remove what needs it from the configuration"
        }
        Some(_) => "check the API server's health",
    }
}

/// Logs something that is retried: once when it fails, again only if the fix changes, and once when it works again.
pub struct RetryLog {
    subject: String,
    last_fix: Option<&'static str>,
}

impl RetryLog {
    /// `subject` completes "waiting for ...".
    pub fn new(subject: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            last_fix: None,
        }
    }

    pub fn failed(&mut self, cause: &dyn std::fmt::Display, fix: &'static str) {
        if self.last_fix != Some(fix) {
            tracing::warn!(
                r#for = self.subject,
                cause = cause.to_string(),
                fix,
                "waiting"
            );
        }
        self.last_fix = Some(fix);
    }

    pub fn succeeded(&mut self) {
        if self.last_fix.take().is_some() {
            tracing::info!(r#for = self.subject, "no longer waiting");
        }
    }
}
