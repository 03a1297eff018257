//! Serde helpers that read JSON into the structs that are laid out for protobuf.

use bytes::Bytes;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::fmt;

pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

pub(crate) fn bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    null_as_default::<_, String>(deserializer).map(Bytes::from)
}

/// Reads a JSON map, or null, as a list of entries. That is how protobuf represents a map.
pub(crate) fn map_entries<'de, D: Deserializer<'de>, V: Deserialize<'de>, T>(
    deserializer: D,
    make_entry: fn(Bytes, V) -> T,
) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_any(EntryVisitor { make_entry })
}

struct EntryVisitor<V, T> {
    make_entry: fn(Bytes, V) -> T,
}

impl<'de, V: Deserialize<'de>, T> Visitor<'de> for EntryVisitor<V, T> {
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
            entries.push((self.make_entry)(key.into(), value));
        }
        Ok(entries)
    }
}
