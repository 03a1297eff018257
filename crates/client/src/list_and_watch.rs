//! Lists a large collection and then watches it, as client-go's reflector does.

use crate::Client;
use crate::client::{next_chunk, timed_out, within};
use crate::restore::{RestoreCheck, is_unreachable};
use crate::retry::{FIRST_SILENCE, HEALTHY_AFTER, Retries};
use http::{Method, StatusCode};
use kube::client::Body;
use podgroup_wire::{
    ApiError, Collection, DecodeError, ResourceVersion, WatchEvent, WatchFrame, WatchFrames,
};
use std::ops::Range;
use std::time::Duration;
use tokio::time::Instant;

/// The API server is asked to end each watch after this many seconds. So a watch that stays open longer is dead.
const WATCH_SECONDS: Range<u64> = 40..55;
const WATCH_GRACE: Duration = Duration::from_secs(5);

pub trait EventHandler {
    /// Takes in an event. If it has an object, this returns the object's resource version.
    /// The handler decodes the object anyway, so the watch does not decode it a second time.
    fn on_event(&mut self, event: &WatchEvent) -> Result<Option<ResourceVersion>, DecodeError>;

    fn on_health(&mut self, health: WatchHealth<'_>);
}

pub enum WatchHealth<'a> {
    Watching,
    Failing(&'a ApiError),
    /// The handler could not decode an object. The watch goes on without it.
    SkippedObject(&'a DecodeError),
}

impl Client {
    /// Reports the collection's objects and every change to them. It never returns.
    pub async fn list_and_watch(&self, collection: &Collection, handler: impl EventHandler) {
        let mut reflector = Reflector {
            client: self,
            collection,
            handler,
            resume_from: None,
            retries: Retries::default(),
            restore_check: RestoreCheck::default(),
        };
        loop {
            let result = match reflector.resume_from {
                None => reflector.list().await,
                Some(version) => reflector.watch(version).await,
            };
            if let Err(error) = &result
                && !reflector.retries.is_routine(error)
            {
                reflector.handler.on_health(WatchHealth::Failing(error));
            }
            if !matches!(result, Ok(Continue::AtOnce)) {
                reflector.retries.wait(result.as_ref().err()).await;
            }
        }
    }

    async fn open_watch(
        &self,
        collection: &Collection,
        version: ResourceVersion,
        seconds: u64,
    ) -> Result<Body, ApiError> {
        let url = collection.url_with(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &version.to_string()),
            ("timeoutSeconds", &seconds.to_string()),
        ]);
        let accept = collection.encoding.accept_object();
        within(FIRST_SILENCE, self.open(Method::GET, &url, accept, None)).await
    }
}

enum Continue {
    AtOnce,
    AfterBackoff,
}

struct Reflector<'a, H> {
    client: &'a Client,
    collection: &'a Collection,
    handler: H,
    /// The handler has seen everything up to this version. `None` means that a list is needed.
    resume_from: Option<ResourceVersion>,
    retries: Retries,
    restore_check: RestoreCheck,
}

impl<H: EventHandler> Reflector<'_, H> {
    async fn list(&mut self) -> Result<Continue, ApiError> {
        self.deliver(&WatchEvent::ListStarted);
        let client = self.client;
        let listed =
            client.list_with_patience(self.collection, self.retries.list_patience(), |object| {
                self.deliver(&WatchEvent::Listed(object));
            });
        match listed.await {
            Ok(version) => {
                self.deliver(&WatchEvent::ListEnded(version));
                self.resume_from = Some(version);
                self.restore_check = RestoreCheck::default();
                Ok(Continue::AtOnce)
            }
            Err(error) => {
                self.record_failure(&error);
                if error.is_not_found() {
                    self.deliver(&WatchEvent::ResourceMissing);
                } else if error.is_forbidden() {
                    self.deliver(&WatchEvent::ListForbidden);
                }
                Err(error)
            }
        }
    }

    async fn watch(&mut self, version: ResourceVersion) -> Result<Continue, ApiError> {
        let seconds = fastrand::u64(WATCH_SECONDS);
        let body = match self
            .client
            .open_watch(self.collection, version, seconds)
            .await
        {
            Ok(body) => body,
            Err(error) => {
                self.record_failure(&error);
                // After an outage, the new list normally starts once the API server accepts a watch.
                // A forbidden watch is never accepted, so the list has to start without one.
                let is_forbidden_after_outage =
                    self.restore_check.has_seen_outage() && error.is_forbidden();
                if is_forbidden_after_outage || is_version_unusable(&error) {
                    self.resume_from = None;
                }
                return Err(error);
            }
        };
        let opened = Instant::now();
        if self
            .restore_check
            .needs_list(self.client, self.collection, version)
            .await
        {
            self.deliver(&WatchEvent::MayBeRestored);
            self.resume_from = None;
            return Ok(Continue::AtOnce);
        }
        self.handler.on_health(WatchHealth::Watching);

        let deadline = Duration::from_secs(seconds) + WATCH_GRACE;
        let mut latest_version = version;
        let result =
            tokio::time::timeout(deadline, self.read_events(body, &mut latest_version)).await;
        let ran_its_time = matches!(result, Ok(Ok(())))
            && opened.elapsed() + WATCH_GRACE >= Duration::from_secs(seconds);
        if !ran_its_time || latest_version == version {
            self.restore_check.record_doubtful_watch();
        }
        if opened.elapsed() >= HEALTHY_AFTER || latest_version != version {
            self.retries.reset();
        } else {
            self.retries.count_failure();
        }
        match result.unwrap_or_else(|_| Err(WatchError::Resumable(timed_out(deadline)))) {
            Ok(()) => {
                self.resume_from = Some(latest_version);
                Ok(Continue::AfterBackoff)
            }
            Err(WatchError::Resumable(error)) => {
                self.resume_from = Some(latest_version);
                Err(error)
            }
            Err(WatchError::NeedsList(error)) => {
                self.resume_from = None;
                Err(error)
            }
        }
    }

    /// Delivers events until the API server ends the watch.
    async fn read_events(
        &mut self,
        mut body: Body,
        latest_version: &mut ResourceVersion,
    ) -> Result<(), WatchError> {
        let mut frames = WatchFrames::default();
        while let Some(chunk) = next_chunk(&mut body).await.map_err(WatchError::Resumable)? {
            frames.push(&chunk);
            while let Some(frame) = frames.next_frame() {
                let version = match frame {
                    Ok(WatchFrame::Event(event)) => {
                        let version = self.deliver(&event);
                        version.inspect(|version| self.restore_check.record_event(&event, *version))
                    }
                    Ok(WatchFrame::Bookmark(object)) => {
                        object.metadata().ok().map(|metadata| metadata.version())
                    }
                    Ok(WatchFrame::Error(error)) if error.is_too_many_requests() => {
                        return Err(WatchError::Resumable(error));
                    }
                    Ok(WatchFrame::Error(error)) => return Err(WatchError::NeedsList(error)),
                    // Nobody knows what the unreadable event said, so only a new list can be trusted.
                    Err(error) => return Err(WatchError::NeedsList(error.into())),
                };
                if let Some(version @ 1..) = version {
                    *latest_version = version;
                }
            }
        }
        Ok(())
    }

    /// Counts a failed list or watch request, and tells the handler if the API server is down.
    /// Telling it only after the outage would be too late: another watch could list the restored cluster first,
    /// and a plan would then mix that watch's new objects with this one's old objects.
    fn record_failure(&mut self, error: &ApiError) {
        self.retries.count_failure();
        self.restore_check.record_failure(error);
        if is_unreachable(error) && self.restore_check.has_seen_outage() {
            self.deliver(&WatchEvent::MayBeRestored);
        }
    }

    fn deliver(&mut self, event: &WatchEvent) -> Option<ResourceVersion> {
        self.handler.on_event(event).unwrap_or_else(|error| {
            self.handler.on_health(WatchHealth::SkippedObject(&error));
            None
        })
    }
}

enum WatchError {
    /// No event was lost, so a new watch can go on where this one stopped.
    Resumable(ApiError),
    NeedsList(ApiError),
}

/// Returns whether a watch can never start from the version that we asked for.
/// The resource may be gone (404), or the version too old (410) or newer than the server's own (504).
fn is_version_unusable(error: &ApiError) -> bool {
    matches!(
        error.status(),
        Some(StatusCode::NOT_FOUND | StatusCode::GONE | StatusCode::GATEWAY_TIMEOUT)
    )
}
