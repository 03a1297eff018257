//! The few fields that we read of each object. One struct serves both JSON and Kubernetes' protobuf.
//!
//! Every field has a default. Text is kept as bytes, which protobuf decodes without copying or refusing.

mod meta;
mod pod;

pub use meta::{Meta, MetaOnly, OwnerReference, Pair, Pairs, text};
pub use pod::{Condition, Pod};

use bytes::Bytes;
use prost::Message;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// What every protobuf reply starts with.
pub const MAGIC: &[u8] = b"k8s\0";

/// One object, as the server sent it.
#[derive(Clone, Debug)]
pub enum Object {
    Json(Bytes),
    Protobuf(Bytes),
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

impl From<serde_json::Error> for Unreadable {
    fn from(error: serde_json::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<prost::DecodeError> for Unreadable {
    fn from(error: prost::DecodeError) -> Self {
        Self(error.to_string())
    }
}

impl From<&serde_json::Value> for Object {
    fn from(value: &serde_json::Value) -> Self {
        Self::Json(value.to_string().into())
    }
}

#[derive(Message)]
struct Envelope {
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

impl Object {
    /// A whole reply, in either encoding.
    pub fn from_reply(body: Bytes) -> Result<Self, Unreadable> {
        Ok(match body.starts_with(MAGIC) {
            true => Self::Protobuf(Envelope::decode(body.slice(MAGIC.len()..))?.raw),
            false => Self::Json(body),
        })
    }

    pub fn decode<T: Message + Default + DeserializeOwned>(&self) -> Result<T, Unreadable> {
        match self {
            Self::Json(_) => self.json(),
            Self::Protobuf(bytes) => Ok(T::decode(bytes.clone())?),
        }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Unreadable> {
        match self {
            Self::Json(bytes) => Ok(serde_json::from_slice(bytes)?),
            Self::Protobuf(_) => Err(Unreadable(
                "the server sent protobuf where JSON was asked for".into(),
            )),
        }
    }

    pub fn metadata(&self) -> Result<Meta, Unreadable> {
        Ok(self.decode::<MetaOnly>()?.metadata)
    }
}

/// The server's account of an error.
#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Status {
    #[prost(bytes = "bytes", tag = "3")]
    #[serde(deserialize_with = "meta::bytes")]
    pub message: Bytes,
    #[prost(int32, tag = "6")]
    pub code: i32,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    #[prost(string, tag = "2")]
    pub resource_version: String,
    #[prost(string, tag = "3")]
    pub r#continue: String,
}
