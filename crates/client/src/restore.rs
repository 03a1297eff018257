//! Notices that etcd may have been restored from a backup.
//!
//! A restore takes resource versions back. The API server accepts a watch from a version that it has not reached,
//! and sends nothing. Once it has passed that version again, the watch goes on as if nothing had been lost.

use crate::Client;
use http::StatusCode;
use podgroup_wire::{ApiError, Collection, ResourceVersion};
use std::time::Duration;

/// The watch's events wait for the check, so it must end soon.
const CHECK_PATIENCE: Duration = Duration::from_secs(3);
/// One failure may be only a stale connection.
const FAILURES_OF_AN_OUTAGE: u32 = 2;

pub(crate) fn is_unreachable(error: &ApiError) -> bool {
    matches!(
        error.status(),
        None | Some(StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE)
    )
}

/// The reasons to doubt that a watch can go on from its resource version.
#[derive(Default)]
pub(crate) struct RestoreCheck {
    /// A watch has ended early, or has shown nothing, since the version was last known to be good.
    has_doubt: bool,
    /// The number of attempts since then that have not reached an API server.
    failures_to_connect: u32,
}

impl RestoreCheck {
    pub fn record_doubtful_watch(&mut self) {
        self.has_doubt = true;
    }

    pub fn record_failure(&mut self, error: &ApiError) {
        self.has_doubt = true;
        self.failures_to_connect = self
            .failures_to_connect
            .saturating_add(is_unreachable(error).into());
    }

    /// Returns whether the API server has been unreachable, which always calls for a new list.
    /// A restore during the outage may not show in the resource version, because later writes can raise it past ours.
    pub fn has_seen_outage(&self) -> bool {
        self.failures_to_connect >= FAILURES_OF_AN_OUTAGE
    }

    /// Returns whether the collection has to be listed again, now that the API server has accepted a watch.
    pub async fn needs_list(
        &mut self,
        client: &Client,
        collection: &Collection,
        version: ResourceVersion,
    ) -> bool {
        if self.has_seen_outage() {
            return true;
        }
        self.failures_to_connect = 0;
        if !self.has_doubt {
            return false;
        }
        // If this fails, the doubt stays for the next watch.
        let Ok(current) = client.current_version(collection, CHECK_PATIENCE).await else {
            return false;
        };
        self.has_doubt = false;
        if current < version {
            tracing::warn!(
                path = collection.path,
                ours = version,
                current,
                "the API server's resource version has gone back, as after a restore of etcd; listing again"
            );
        }
        current < version
    }
}
