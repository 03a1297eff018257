//! One consistent list, in pages.

use crate::client::{accept, next_chunk, no_answer, within};
use crate::frames::ListFrames;
use crate::{Api, Target};
use http::Method;
use podgroup_engine::Failure;
use podgroup_index::Encoding;
use podgroup_index::wire::Object;
use std::time::Duration;

/// Pages bound the server's memory, not ours: we read an object at a time.
const PAGE_SIZE: &str = "5000";
/// The server gives up on a list after 60 s.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_secs(65);

impl Api {
    /// Calls `each` for every object, and returns the list's resource version.
    pub async fn list(&self, target: &Target, each: impl FnMut(Object)) -> Result<u64, Failure> {
        self.list_within(target, LONGEST_SILENCE, each).await
    }

    pub(crate) async fn list_within(
        &self,
        target: &Target,
        silence: Duration,
        mut each: impl FnMut(Object),
    ) -> Result<u64, Failure> {
        let accept = match target.encoding {
            Encoding::Metadata => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
            }
            other => accept(other),
        };
        let mut next_page = String::new();
        loop {
            let url = target.query(&[("limit", PAGE_SIZE), ("continue", &next_page)]);
            let mut body = within(silence, self.open(Method::GET, &url, accept, None)).await?;
            let mut frames = ListFrames::default();
            while let Some(chunk) = within(silence, next_chunk(&mut body)).await? {
                frames.push(&chunk);
                while let Some(object) = frames.next().map_err(no_answer)? {
                    each(object);
                }
            }
            let meta = frames.finish().map_err(no_answer)?;
            if meta.r#continue.is_empty() {
                return meta.resource_version.parse().map_err(no_answer);
            }
            next_page = meta.r#continue;
        }
    }
}
