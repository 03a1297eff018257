//! Object and list metadata. The tags are those of `k8s.io/apimachinery/pkg/apis/meta/v1/generated.proto`.

use crate::json;
use bytes::Bytes;
use prost::Message;
use serde::{Deserialize, Deserializer};

/// Kubernetes calls resource versions opaque, but an etcd-backed API server gives numbers that only rise.
/// We rely on that to tell which of two versions of an object is newer.
pub type ResourceVersion = u64;

/// Reads a field that is kept as bytes, which protobuf decodes without a copy. Invalid UTF-8 reads as empty.
pub fn text(bytes: &Bytes) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectMeta {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "3")]
    pub namespace: String,
    #[prost(string, tag = "5")]
    pub uid: String,
    #[prost(string, tag = "6")]
    pub resource_version: String,
    #[prost(message, optional, tag = "8")]
    pub creation_timestamp: Option<Time>,
    #[prost(message, optional, tag = "9")]
    pub deletion_timestamp: Option<Time>,
    #[prost(int64, optional, tag = "10")]
    pub deletion_grace_period_seconds: Option<i64>,
    #[prost(message, repeated, tag = "11")]
    #[serde(deserialize_with = "key_values")]
    pub labels: Vec<KeyValue>,
    #[prost(message, repeated, tag = "12")]
    #[serde(deserialize_with = "key_values")]
    pub annotations: Vec<KeyValue>,
    #[prost(message, repeated, tag = "13")]
    #[serde(deserialize_with = "json::null_as_default")]
    pub owner_references: Vec<OwnerReference>,
}

impl ObjectMeta {
    /// Returns the resource version as a number, or 0 if the object has none.
    pub fn version(&self) -> ResourceVersion {
        self.resource_version.parse().unwrap_or(0)
    }

    /// Returns the creation time in Unix seconds.
    pub fn created(&self) -> i64 {
        self.creation_timestamp
            .as_ref()
            .map_or(0, |time| time.seconds)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references
            .iter()
            .find(|owner| owner.controller == Some(true))
    }

    /// Returns a label's value. An empty value counts as absent.
    pub fn label(&self, key: &str) -> Option<&str> {
        value_of(&self.labels, key)
    }

    /// Returns an annotation's value. An empty value counts as absent.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        value_of(&self.annotations, key)
    }
}

fn value_of<'a>(entries: &'a [KeyValue], key: &str) -> Option<&'a str> {
    let entry = entries.iter().find(|entry| entry.key == key)?;
    Some(text(&entry.value)).filter(|value| !value.is_empty())
}

#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    #[prost(string, tag = "1")]
    pub kind: String,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub uid: String,
    #[prost(string, tag = "5")]
    pub api_version: String,
    #[prost(bool, optional, tag = "6")]
    pub controller: Option<bool>,
}

#[derive(Clone, Message)]
pub struct Time {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = String::deserialize(deserializer)?.parse::<jiff::Timestamp>();
        Ok(Self {
            seconds: time.map_or(0, jiff::Timestamp::as_second),
        })
    }
}

/// One label or annotation.
#[derive(Clone, Message)]
pub struct KeyValue {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

fn key_values<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<KeyValue>, D::Error> {
    json::map_entries(deserializer, |key, value: Option<String>| KeyValue {
        key,
        value: value.unwrap_or_default().into(),
    })
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    #[prost(string, tag = "2")]
    pub resource_version: String,
    /// The token for the next page. It is empty on the last page.
    #[prost(string, tag = "3")]
    pub r#continue: String,
}
