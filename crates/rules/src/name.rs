//! Object identities and the names of our groups.

use crate::Text;
use std::fmt;
use uuid::Uuid;

const PREFIX: &str = "podgroup-";

/// An object's UID. The server's are UUIDs, but an owner reference may hold any text.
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

/// Accepts only the spelling that prints back the same.
fn canonical_uuid(text: &str) -> Option<Uuid> {
    let canonical = text.len() == 36 && !text.bytes().any(|byte| byte.is_ascii_uppercase());
    canonical.then(|| Uuid::try_parse(text).ok()).flatten()
}

/// The name of a group of ours: `podgroup-<uuid>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupName(Uuid);

impl GroupName {
    /// `None` for anyone else's group.
    pub fn parse(name: &str) -> Option<Self> {
        canonical_uuid(name.strip_prefix(PREFIX)?).map(Self)
    }

    /// The group of one owner, named as Volcano names it.
    pub fn of_owner(uid: &Uid) -> Self {
        match uid {
            Uid::Uuid(uuid) => Self(*uuid),
            Uid::Other(text) => Self::derived(["owner", text]),
        }
    }

    /// The group that these parts identify. Pods store the result, so the recipe must never change.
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
