//! Watches one small object with kube-runtime. It needs only the rights to list and watch that object by name.

use crate::client::{from_kube_error, timed_out};
use crate::retry::{HEALTHY_AFTER, Retries};
use futures::{Stream, StreamExt};
use kube_runtime::watcher;
use podgroup_wire::ApiError;
use serde::de::DeserializeOwned;
use std::convert::Infallible;
use std::fmt::Debug;
use std::pin::pin;

/// kube-runtime takes a watch for dead once it has been silent for 5 s more than this.
const WATCH_SECONDS: u32 = 50;

pub enum ObjectEvent<K> {
    /// This is the object now, or `None` if it does not exist. The same state may be reported again.
    Current(Option<K>),
    /// The watch works.
    Watching,
    Failing(ApiError),
}

/// Reports the object and every change to it. It never returns.
///
/// kube-runtime's watcher has no deadline for its list, and its backoff does not grow while lists fail.
/// So each error ends the watcher, and a new one is started after our own backoff.
pub async fn watch_object<K>(
    api: kube::Api<K>,
    name: &str,
    mut on_event: impl FnMut(ObjectEvent<K>),
) where
    K: kube::Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = watcher::Config::default()
        .fields(&format!("metadata.name={name}"))
        .timeout(WATCH_SECONDS);
    let mut retries = Retries::default();
    loop {
        let events = watcher(api.clone(), config.clone());
        let Err(error) = follow(events, &mut retries, &mut on_event).await;
        retries.count_failure();
        if !retries.is_routine(&error) {
            on_event(ObjectEvent::Failing(error.clone()));
        }
        retries.wait(Some(&error)).await;
    }
}

/// Follows one watcher until its first error.
async fn follow<K>(
    events: impl Stream<Item = watcher::Result<watcher::Event<K>>>,
    retries: &mut Retries,
    on_event: &mut impl FnMut(ObjectEvent<K>),
) -> Result<Infallible, ApiError> {
    let mut events = pin!(events);
    let patience = retries.list_patience();
    let listed = tokio::time::timeout(patience, next_state(&mut events)).await;
    on_event(ObjectEvent::Current(
        listed.map_err(|_| timed_out(patience))??,
    ));

    // kube-runtime does not say when its watch has opened. A short time without an error shows it.
    if let Ok(state) = tokio::time::timeout(HEALTHY_AFTER, next_state(&mut events)).await {
        on_event(ObjectEvent::Current(state?));
    }
    retries.reset();
    on_event(ObjectEvent::Watching);
    loop {
        on_event(ObjectEvent::Current(next_state(&mut events).await?));
    }
}

/// Returns the object after the next list or change, or `None` if it does not exist then.
async fn next_state<K>(
    events: &mut (impl Stream<Item = watcher::Result<watcher::Event<K>>> + Unpin),
) -> Result<Option<K>, ApiError> {
    let mut listed = None;
    while let Some(event) = events.next().await {
        match event.map_err(from_watcher_error)? {
            watcher::Event::Init => listed = None,
            watcher::Event::InitApply(object) => listed = Some(object),
            watcher::Event::InitDone => return Ok(listed),
            watcher::Event::Apply(object) => return Ok(Some(object)),
            watcher::Event::Delete(_) => return Ok(None),
        }
    }
    Err(ApiError::NoResponse("the watch ended".into()))
}

fn from_watcher_error(error: watcher::Error) -> ApiError {
    match error {
        watcher::Error::InitialListFailed(error)
        | watcher::Error::WatchStartFailed(error)
        | watcher::Error::WatchFailed(error) => from_kube_error(error),
        watcher::Error::WatchError(status) => from_kube_error(kube::Error::Api(status)),
        watcher::Error::NoResourceVersion => ApiError::InvalidResponse(error.to_string()),
    }
}
