//! Reads one consistent list, page by page.

use crate::Client;
use crate::client::{next_chunk, within};
use crate::retry::LONGEST_SILENCE;
use http::Method;
use podgroup_wire::{
    ApiError, Collection, Encoding, ListFrames, ListMeta, Object, ObjectMeta, ResourceVersion,
};
use std::time::Duration;

/// The page size limits the API server's memory. Ours does not depend on it, because we read one object at a time.
const PAGE_SIZE: &str = "5000";

impl Client {
    /// Calls `on_item` for every object, and returns the list's resource version.
    pub async fn list(
        &self,
        collection: &Collection,
        on_item: impl FnMut(Object),
    ) -> Result<ResourceVersion, ApiError> {
        self.list_with_patience(collection, LONGEST_SILENCE, on_item)
            .await
    }

    /// Lists, and fails as soon as the API server has been silent for `patience`.
    pub(crate) async fn list_with_patience(
        &self,
        collection: &Collection,
        patience: Duration,
        mut on_item: impl FnMut(Object),
    ) -> Result<ResourceVersion, ApiError> {
        let mut next_page = String::new();
        loop {
            let url = collection.url_with(&[("limit", PAGE_SIZE), ("continue", &next_page)]);
            let metadata = self
                .read_page(&url, collection.encoding, patience, &mut on_item)
                .await?;
            if metadata.r#continue.is_empty() {
                return version_of(&metadata);
            }
            next_page = metadata.r#continue;
        }
    }

    /// Returns the resource version that a list would have now, by reading one object.
    pub(crate) async fn current_version(
        &self,
        collection: &Collection,
        patience: Duration,
    ) -> Result<ResourceVersion, ApiError> {
        let collection = collection.cheapest_to_sample();
        let url = collection.url_with(&[("limit", "1")]);
        version_of(
            &self
                .read_page(&url, collection.encoding, patience, drop)
                .await?,
        )
    }

    /// Returns the version that an object had when the cluster was at `version`, or `None` if it did not exist then.
    pub(crate) async fn version_at(
        &self,
        collection: &Collection,
        object: &ObjectMeta,
        version: ResourceVersion,
        patience: Duration,
    ) -> Result<Option<ResourceVersion>, ApiError> {
        let collection = collection.of_one_object(&object.namespace, &object.name);
        let url = collection.url_with(&[
            ("resourceVersion", &version.to_string()),
            ("resourceVersionMatch", "Exact"),
        ]);
        let mut found = None;
        let take_version =
            |item: Object| found = item.metadata().ok().map(|metadata| metadata.version());
        self.read_page(&url, collection.encoding, patience, take_version)
            .await?;
        Ok(found)
    }

    async fn read_page(
        &self,
        url: &str,
        encoding: Encoding,
        patience: Duration,
        mut on_item: impl FnMut(Object),
    ) -> Result<ListMeta, ApiError> {
        let response = self.open(Method::GET, url, encoding.accept_list(), None);
        let mut body = within(patience, response).await?;
        let mut frames = ListFrames::default();
        while let Some(chunk) = within(patience, next_chunk(&mut body)).await? {
            frames.push(&chunk);
            while let Some(object) = frames.next_item()? {
                on_item(object);
            }
        }
        Ok(frames.finish()?)
    }
}

fn version_of(list: &ListMeta) -> Result<ResourceVersion, ApiError> {
    let version = list.resource_version.parse();
    version
        .map_err(|_| ApiError::InvalidResponse("the list's resourceVersion is not a number".into()))
}
