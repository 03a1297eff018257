//! An undecoded object, and the events that carry one.

use crate::{DecodeError, ObjectMeta, ResourceVersion};
use bytes::Bytes;
use prost::Message;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Every protobuf response starts with these bytes.
pub(crate) const PROTOBUF_MAGIC: &[u8] = b"k8s\0";

/// One object, as the API server sent it.
#[derive(Clone, Debug)]
pub enum Object {
    Json(Bytes),
    Protobuf(Bytes),
}

/// What listing and then watching a collection reports, in order.
#[derive(Clone, Debug)]
pub enum WatchEvent {
    /// A consistent list is about to be requested. If that fails, this event comes again without a `ListEnded`.
    ListStarted,
    Listed(Object),
    /// Each object that the list did not have is gone, as of this resource version.
    ListEnded(ResourceVersion),
    /// The object was added or modified.
    Applied(Object),
    Deleted(Object),
    /// The API server does not serve the resource, usually because its CRD is not installed.
    ResourceMissing,
    /// We have no permission to list the resource.
    ListForbidden,
    /// etcd may have been restored from a backup, because the API server is down or its resource version has decreased.
    /// The objects reported so far may be stale, and a new list will follow.
    MayBeRestored,
}

/// Kubernetes' `runtime.Unknown`, which wraps every protobuf object.
#[derive(Message)]
struct Envelope {
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct PartialObjectMetadata {
    #[prost(message, required, tag = "1")]
    metadata: ObjectMeta,
}

impl Object {
    /// Takes a whole response body, in either encoding.
    pub fn from_response(body: Bytes) -> Result<Self, DecodeError> {
        if !body.starts_with(PROTOBUF_MAGIC) {
            return Ok(Self::Json(body));
        }
        let envelope = Envelope::decode(body.slice(PROTOBUF_MAGIC.len()..))?;
        Ok(Self::Protobuf(envelope.raw))
    }

    pub fn decode<T: Message + Default + DeserializeOwned>(&self) -> Result<T, DecodeError> {
        match self {
            Self::Json(_) => self.json(),
            Self::Protobuf(bytes) => Ok(T::decode(bytes.clone())?),
        }
    }

    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, DecodeError> {
        match self {
            Self::Json(bytes) => Ok(serde_json::from_slice(bytes)?),
            Self::Protobuf(_) => Err(DecodeError(
                "the server sent protobuf where JSON was asked for".into(),
            )),
        }
    }

    /// Decodes only the metadata, which works even if the rest of the object cannot be decoded.
    pub fn metadata(&self) -> Result<ObjectMeta, DecodeError> {
        Ok(self.decode::<PartialObjectMetadata>()?.metadata)
    }
}

impl From<&serde_json::Value> for Object {
    fn from(value: &serde_json::Value) -> Self {
        Self::Json(value.to_string().into())
    }
}
