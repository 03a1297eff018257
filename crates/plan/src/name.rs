//! Object identities and the names of our groups.

use crate::Text;
use std::fmt;
use uuid::Uuid;

const PREFIX: &str = "podgroup-";

/// An object's UID. The API server assigns UUIDs, but an owner reference may hold any text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Uid {
    Uuid(Uuid),
    Other(Text),
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        canonical_uuid(text).map_or_else(|| Self::Other(text.into()), Self::Uuid)
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uuid(uuid) => uuid.fmt(f),
            Self::Other(text) => text.fmt(f),
        }
    }
}

/// Parses a UUID only in its usual spelling, so that printing it gives the same text again.
fn canonical_uuid(text: &str) -> Option<Uuid> {
    if text.len() != 36 || text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        return None;
    }
    Uuid::try_parse(text).ok()
}

/// The name of a group of ours: `podgroup-<uuid>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupName(Uuid);

impl GroupName {
    /// Returns `None` for the name of another writer's group.
    pub fn parse(name: &str) -> Option<Self> {
        canonical_uuid(name.strip_prefix(PREFIX)?).map(Self)
    }

    /// Returns the name of an owner's group. Volcano's controller uses the same name.
    pub fn of_owner(uid: &Uid) -> Self {
        match uid {
            Uid::Uuid(uuid) => Self(*uuid),
            Uid::Other(text) => Self::derived(["owner", text]),
        }
    }

    /// Derives a name from the parts that identify a gang. Pods store the result, so this must never change.
    pub fn derived<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let text: String = parts
            .into_iter()
            .map(|part| format!("{}:{part}", part.len()))
            .collect();
        Self(Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()))
    }
}

impl fmt::Display for GroupName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", self.0)
    }
}

/// Returns eight hexadecimal digits that depend only on the text. Pods store the result, so this must never change.
pub fn short_hash(text: &str) -> String {
    let uuid = Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes());
    format!("{:08x}", uuid.as_fields().0)
}
