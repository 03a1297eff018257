//! Object metadata, and how its parts are read from JSON.

use bytes::Bytes;
use podgroup_rules::{Format, Mark};
use prost::Message;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::fmt;

/// Bytes that are not UTF-8 read as empty.
pub fn text(bytes: &Bytes) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct MetaOnly {
    #[prost(message, required, tag = "1")]
    pub metadata: Meta,
}

#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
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
    #[prost(message, repeated, tag = "11")]
    #[serde(deserialize_with = "pairs")]
    pub labels: Vec<Pair>,
    #[prost(message, repeated, tag = "12")]
    #[serde(deserialize_with = "pairs")]
    pub annotations: Vec<Pair>,
    #[prost(message, repeated, tag = "13")]
    #[serde(deserialize_with = "or_default")]
    pub owner_references: Vec<OwnerReference>,
}

impl Meta {
    pub fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    pub fn created(&self) -> i64 {
        self.creation_timestamp
            .as_ref()
            .map_or(0, |time| time.seconds)
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references
            .iter()
            .find(|owner| owner.controller == Some(true))
    }

    /// The name of the group that a pod names in this format.
    pub fn mark(&self, format: &dyn Format) -> Option<&str> {
        match format.contract().mark {
            Mark::Annotation(key) => self.annotations.value(key),
            Mark::Label(key) => self.labels.value(key),
        }
    }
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
pub struct Pair {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

pub trait Pairs {
    /// An empty value counts as none.
    fn value(&self, key: &str) -> Option<&str>;
}

impl Pairs for Vec<Pair> {
    fn value(&self, key: &str) -> Option<&str> {
        self.iter()
            .find(|pair| pair.key == key)
            .map(|pair| text(&pair.value))
            .filter(|value| !value.is_empty())
    }
}

/// Reads null as the default.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

pub(super) fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<Bytes, D::Error> {
    or_default::<_, String>(from).map(Bytes::from)
}

fn pairs<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Pair>, D::Error> {
    entries(from, |key, value: Option<String>| Pair {
        key,
        value: value.unwrap_or_default().into(),
    })
}

/// Reads a map, or null, as the list of entries that protobuf has for it.
pub(super) fn entries<'de, D: Deserializer<'de>, V: Deserialize<'de>, T>(
    from: D,
    entry: fn(Bytes, V) -> T,
) -> Result<Vec<T>, D::Error> {
    struct Entries<V, T>(fn(Bytes, V) -> T);

    impl<'de, V: Deserialize<'de>, T> Visitor<'de> for Entries<V, T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vec<T>, A::Error> {
            let mut entries = Vec::new();
            while let Some((key, value)) = map.next_entry::<String, V>()? {
                entries.push(self.0(key.into(), value));
            }
            Ok(entries)
        }
    }

    from.deserialize_any(Entries(entry))
}
