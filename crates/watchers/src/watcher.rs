//! What all watchers have in common.

use crate::Context;
use podgroup_wire::{Collection, DecodeError, Object, ResourceVersion};

pub trait Watcher {
    type Key: Ord + Clone;
    type Record: Clone + PartialEq;

    /// Returns the objects to watch in one namespace, or in all of them.
    fn collection(&self, namespace: Option<&str>) -> Collection;

    /// Reduces an object to its record. It fails only if not even the object's metadata can be decoded.
    fn read(
        &self,
        object: &Object,
        context: &mut Context,
    ) -> Result<Observation<Self::Key, Self::Record>, DecodeError>;
}

/// What one version of an object means for the cache.
pub struct Observation<K, R> {
    /// This is `None` for an object that can never have a record, such as one in a namespace that is not served.
    pub key: Option<K>,
    pub version: ResourceVersion,
    /// This is `None` if the object is of no interest now. Any earlier record of it is then removed.
    pub record: Option<R>,
}
