//! Keeps a sink in step with a collection, for ever.

use crate::client::{accept, next_chunk, within};
use crate::frames::WatchFrames;
use crate::list::LONGEST_SILENCE;
use crate::{Api, Target};
use http::Method;
use podgroup_engine::{Backoff, Failure};
use podgroup_index::Event;
use podgroup_index::wire::{self, Unreadable};
use std::ops::Range;
use std::time::Duration;
use tokio::time::Instant;

const RETRY: Backoff = Backoff {
    first: Duration::from_millis(50),
    longest: Duration::from_secs(3),
};
/// A first list that is silent this long is taken to be hung. Later tries wait as long as the server would.
const FIRST_SILENCE: Duration = Duration::from_secs(15);
/// The server ends each watch after this many seconds, so one that stays open longer is dead.
const WATCH_SECONDS: Range<u64> = 40..55;
const WATCH_GRACE: Duration = Duration::from_secs(5);
/// A watch that lasted this long resets the backoff.
const HEALTHY_SPELL: Duration = Duration::from_secs(1);

pub enum Health<'a> {
    Watching,
    Failing(&'a Failure),
    Skipped(&'a Unreadable),
}

pub trait Sink {
    /// Returns the object's resource version.
    fn event(&mut self, event: &Event) -> Result<Option<u64>, Unreadable>;
    fn health(&mut self, health: Health<'_>);
}

/// What an operator can do about a failed list or watch.
pub fn advice(failure: &Failure) -> &'static str {
    match failure.code {
        0 => "check that the API server is up and can be reached",
        401 => "check the credentials",
        403 => "grant get, list and watch on it",
        404 => "install its CRD, or remove what needs it from the configuration",
        _ => "check the API server's health",
    }
}

fn deliver(sink: &mut impl Sink, event: &Event) -> Option<u64> {
    sink.event(event).unwrap_or_else(|cause| {
        sink.health(Health::Skipped(&cause));
        None
    })
}

impl Api {
    /// Never returns. Any failure is retried, with a backoff that only a working watch resets.
    pub async fn keep_in_step(&self, target: &Target, mut sink: impl Sink) {
        let (mut resume_at, mut failures) = (None, 0);
        loop {
            let mut healthy = false;
            let result = match &mut resume_at {
                Some(version) => self.watch(target, version, &mut healthy, &mut sink).await,
                None => {
                    deliver(&mut sink, &Event::ListStarted);
                    let silence = if failures == 0 {
                        FIRST_SILENCE
                    } else {
                        LONGEST_SILENCE
                    };
                    match self
                        .list_within(target, silence, |object| {
                            _ = deliver(&mut sink, &Event::Listed(object))
                        })
                        .await
                    {
                        Ok(version) => {
                            deliver(&mut sink, &Event::ListEnded(version));
                            resume_at = Some(version);
                            continue;
                        }
                        Err(failure) => Err(failure),
                    }
                }
            };
            failures = if healthy { 0 } else { failures + 1 };
            let mut delay = if healthy {
                Duration::ZERO
            } else {
                RETRY.delay(failures).mul_f64(0.5 + fastrand::f64() / 2.0)
            };
            if let Err(failure) = result {
                if failure.code == 404 && resume_at.is_none() {
                    deliver(&mut sink, &Event::Lost);
                }
                // 504 is "too large resource version", after a restore.
                if matches!(failure.code, 404 | 410 | 504) {
                    resume_at = None;
                }
                // An expired version, and one 429 while the server fills its cache, are routine.
                if !(matches!(failure.code, 410 | 429) && failures <= 2) {
                    sink.health(Health::Failing(&failure));
                }
                delay = delay.max(failure.retry_after.unwrap_or_default().min(LONGEST_SILENCE));
            }
            tokio::time::sleep(delay).await;
        }
    }

    async fn watch(
        &self,
        target: &Target,
        version: &mut u64,
        healthy: &mut bool,
        sink: &mut impl Sink,
    ) -> Result<(), Failure> {
        let seconds = fastrand::u64(WATCH_SECONDS);
        let url = target.query(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &version.to_string()),
            ("timeoutSeconds", &seconds.to_string()),
        ]);
        let mut body = within(
            FIRST_SILENCE,
            self.open(Method::GET, &url, accept(target.encoding), None),
        )
        .await?;
        sink.health(Health::Watching);
        let (opened, first_version) = (Instant::now(), *version);
        let result = within(Duration::from_secs(seconds) + WATCH_GRACE, async {
            let mut frames = WatchFrames::default();
            while let Some(chunk) = next_chunk(&mut body).await? {
                frames.push(&chunk);
                while let Some(frame) = frames.next() {
                    // What an unreadable event said is unknown, so only a new list can be trusted.
                    let (kind, object) = frame.map_err(|cause| Failure::new(410, cause))?;
                    let seen = match kind.as_str() {
                        "ADDED" | "MODIFIED" => deliver(sink, &Event::Changed(object)),
                        "DELETED" => deliver(sink, &Event::Deleted(object)),
                        "BOOKMARK" => object.metadata().ok().map(|meta| meta.version()),
                        _ => {
                            let status = object.decode::<wire::Status>().unwrap_or_default();
                            let code = if status.code == 429 { 429 } else { 410 };
                            return Err(Failure::new(code, wire::text(&status.message)));
                        }
                    };
                    *version = seen.filter(|seen| *seen > 0).unwrap_or(*version);
                }
            }
            Ok(())
        })
        .await;
        *healthy = opened.elapsed() >= HEALTHY_SPELL || *version != first_version;
        result
    }
}
