//! Keeps one copy of each distinct value, which all records with that value share.

use podgroup_plan::Text;
use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;

/// A reference-counted pointer that compares as its value does.
pub(crate) trait Shared:
    Clone + Eq + Hash + Deref<Target: Eq + Hash> + Borrow<Self::Target>
{
    fn has_other_users(&self) -> bool;
}

impl<T: Eq + Hash> Shared for Arc<T> {
    fn has_other_users(&self) -> bool {
        Arc::strong_count(self) > 1
    }
}

impl Shared for Text {
    fn has_other_users(&self) -> bool {
        Text::strong_count(self) > Some(1)
    }
}

#[derive(Clone)]
pub(crate) struct Interner<S>(HashSet<S>);

impl<S> Default for Interner<S> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}

impl<T: Eq + Hash> Interner<Arc<T>> {
    /// Returns the shared copy of a value. If the value is new, `compact` may first make it smaller, but not different.
    pub fn intern_with(&mut self, mut value: T, compact: impl FnOnce(&mut T)) -> Arc<T> {
        if let Some(shared) = self.0.get(&value) {
            return shared.clone();
        }
        compact(&mut value);
        self.intern(value)
    }
}

impl<S: Shared> Interner<S> {
    /// Returns the shared copy of a value.
    pub fn intern(&mut self, value: impl Borrow<S::Target> + Into<S>) -> S {
        if let Some(shared) = self.0.get::<S::Target>(value.borrow()) {
            return shared.clone();
        }
        // Pruning before the table would grow keeps its size in proportion to the values in use.
        if self.0.len() == self.0.capacity() {
            self.prune();
        }
        let shared = value.into();
        self.0.insert(shared.clone());
        shared
    }

    /// Drops the values that no record uses.
    pub fn prune(&mut self) {
        self.0.retain(S::has_other_users);
        // The table keeps room for half as many again. Otherwise the next few inserts could each cause a pass.
        let spare = self.0.len() / 2 + 16;
        self.0.shrink_to(self.0.len() + spare);
        self.0.reserve(spare);
    }
}
