//! Notices that etcd may have been restored from a backup.
//!
//! A restore takes resource versions back. The API server accepts a watch from a version that it has not reached,
//! and sends nothing. Once it has passed that version again, the watch goes on as if nothing had been lost.
//!
//! So a watch lists again after an outage that was long enough for a restore.
//! After a shorter one, it asks the API server whether its history is still the one that the watch has seen.

use crate::Client;
use http::StatusCode;
use podgroup_wire::{ApiError, Collection, Object, ResourceVersion, WatchEvent};
use std::time::Duration;
use tokio::time::Instant;

/// The watch's events wait for the check, so it must end soon.
const CHECK_PATIENCE: Duration = Duration::from_secs(3);
/// A restore stops etcd and every API server, and starts them again. That takes longer than this.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(5);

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
    /// When the first and the latest attempt since then failed to reach an API server.
    unreachable: Option<(Instant, Instant)>,
    /// The newest version of an object that the watch has seen. It is the first thing that a restore undoes.
    newest: Option<(ResourceVersion, Object)>,
}

impl RestoreCheck {
    pub fn record_event(&mut self, event: &WatchEvent, version: ResourceVersion) {
        match event {
            WatchEvent::Applied(object) => self.newest = Some((version, object.clone())),
            _ => self.newest = None,
        }
    }

    pub fn record_doubtful_watch(&mut self) {
        self.has_doubt = true;
    }

    pub fn record_failure(&mut self, error: &ApiError) {
        self.has_doubt = true;
        if is_unreachable(error) {
            let now = Instant::now();
            self.unreachable.get_or_insert((now, now)).1 = now;
        }
    }

    /// Returns whether the API server has been unreachable for so long that a new list is needed in any case.
    /// A restore during the outage may not show in the resource version, because later writes can raise it past ours.
    pub fn has_seen_outage(&self) -> bool {
        self.unreachable
            .is_some_and(|(first, latest)| latest - first >= SHORTEST_OUTAGE)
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
        let was_unreachable = self.unreachable.take().is_some();
        if !self.has_doubt {
            return false;
        }
        // If this fails, the doubt stays for the next watch.
        let Ok(current) = client.current_version(collection, CHECK_PATIENCE).await else {
            return false;
        };
        self.has_doubt = false;
        let is_restored = current < version
            || (was_unreachable && self.has_lost_newest_object(client, collection).await);
        if is_restored {
            tracing::warn!(
                path = collection.path,
                ours = version,
                current,
                "the API server has lost changes that we have seen, as after a restore of etcd; listing again"
            );
        }
        is_restored
    }

    /// Reads the newest object as of its own version. Without an answer, as after a compaction, nothing is known to be lost.
    async fn has_lost_newest_object(&self, client: &Client, collection: &Collection) -> bool {
        let Some((version, Ok(metadata))) = self
            .newest
            .as_ref()
            .map(|(version, object)| (*version, object.metadata()))
        else {
            return false;
        };
        let then = client
            .version_at(collection, &metadata, version, CHECK_PATIENCE)
            .await;
        then.is_ok_and(|then| then != Some(version))
    }
}
