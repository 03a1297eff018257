//! One copy of each distinct value.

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

impl<T: ?Sized + Eq + Hash> Interner<T> {
    pub fn share(&mut self, value: impl std::borrow::Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        if let Some(shared) = self.0.get(value.borrow()) {
            return shared.clone();
        }
        if self.0.len() == self.0.capacity() {
            self.tidy();
        }
        let shared = value.into();
        self.0.insert(shared.clone());
        shared
    }

    /// Drops the values that only we hold. The room that it leaves makes the next pass a while off.
    pub fn tidy(&mut self) {
        self.0.retain(|shared| Arc::strong_count(shared) > 1);
        let spare = self.0.len() / 2 + 16;
        self.0.shrink_to(self.0.len() + spare);
        self.0.reserve(spare);
    }
}
