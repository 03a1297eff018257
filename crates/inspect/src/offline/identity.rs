//! Tells the manifests of one input apart, and finds those that another of them would create.

use super::files::Manifest;
use serde_json::Value;
use std::collections::BTreeMap;

/// Owner references can form a cycle, so a chain is followed only this far.
const MAX_OWNERS: usize = 8;

/// An object's kind, namespace and name.
type Identity = (String, String, String);

pub struct Identities<'a> {
    manifests: &'a [Manifest],
    default_namespace: &'a str,
    /// The positions of the manifests that have each identity.
    positions: BTreeMap<Identity, Vec<usize>>,
}

impl<'a> Identities<'a> {
    pub fn new(manifests: &'a [Manifest], default_namespace: &'a str) -> Self {
        let mut identities = Self {
            manifests,
            default_namespace,
            positions: BTreeMap::new(),
        };
        for position in 0..manifests.len() {
            if let Some(identity) = identities.of(position) {
                identities
                    .positions
                    .entry(identity)
                    .or_default()
                    .push(position);
            }
        }
        identities
    }

    /// Returns the earlier manifests of the same kind, namespace and name, as two overlays in one folder have them.
    pub fn earlier_namesakes(&self, position: usize) -> &[usize] {
        let Some(namesakes) = self
            .of(position)
            .and_then(|identity| self.positions.get(&identity))
        else {
            return &[];
        };
        &namesakes[..namesakes.partition_point(|other| *other < position)]
    }

    /// Returns the manifests of the object's controller owner, of that one's owner, and so on.
    pub fn owners_above(&self, position: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.owner_of(position), |below| self.owner_of(*below))
            .take(MAX_OWNERS)
    }

    /// Returns the manifest of the object's Namespace.
    pub fn namespace_manifest(&self, position: usize) -> Option<usize> {
        self.first(&(
            "Namespace".into(),
            self.default_namespace.into(),
            self.namespace_of(position).into(),
        ))
    }

    fn owner_of(&self, position: usize) -> Option<usize> {
        let owners = self.object(position)["metadata"]["ownerReferences"].as_array()?;
        let owner = owners.iter().find(|owner| owner["controller"] == true)?;
        self.first(&(
            owner["kind"].as_str()?.into(),
            self.namespace_of(position).into(),
            owner["name"].as_str()?.into(),
        ))
    }

    /// Returns `None` for a manifest with `generateName`, which is a new object each time.
    fn of(&self, position: usize) -> Option<Identity> {
        let object = self.object(position);
        Some((
            object["kind"].as_str()?.into(),
            self.namespace_of(position).into(),
            object["metadata"]["name"].as_str()?.into(),
        ))
    }

    fn first(&self, identity: &Identity) -> Option<usize> {
        self.positions.get(identity)?.first().copied()
    }

    fn namespace_of(&self, position: usize) -> &str {
        let namespace = self.object(position)["metadata"]["namespace"].as_str();
        namespace
            .filter(|name| !name.is_empty())
            .unwrap_or(self.default_namespace)
    }

    fn object(&self, position: usize) -> &Value {
        &self.manifests[position].object
    }
}
