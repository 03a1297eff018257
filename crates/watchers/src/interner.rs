//! Keeps one copy of each distinct value, which all records with that value share.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

pub(crate) struct Interner<T: ?Sized>(HashSet<Arc<T>>);

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}

impl<T: ?Sized> Clone for Interner<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Eq + Hash> Interner<T> {
    /// Returns the shared copy of a value. If the value is new, `compact` may first make it smaller, but not different.
    pub fn intern_with(&mut self, mut value: T, compact: impl FnOnce(&mut T)) -> Arc<T> {
        if let Some(shared) = self.0.get(&value) {
            return shared.clone();
        }
        compact(&mut value);
        self.intern(value)
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    /// Returns the shared copy of a value.
    pub fn intern(&mut self, value: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        if let Some(shared) = self.0.get(value.borrow()) {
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
        self.0.retain(|shared| Arc::strong_count(shared) > 1);
        // The table keeps room for half as many again. Otherwise the next few inserts could each cause a pass.
        let spare = self.0.len() / 2 + 16;
        self.0.shrink_to(self.0.len() + spare);
        self.0.reserve(spare);
    }
}
