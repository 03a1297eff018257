//! What the engine asks the index about other writers' groups.

use crate::{ForeignGroup, Index, PodToMark};
use podgroup_plan::record::Writer;
use podgroup_watchers::GroupKey;

impl Index {
    pub fn foreign_groups(&self) -> impl Iterator<Item = &GroupKey> {
        self.entries.foreign.0.keys()
    }

    /// Returns the other writer's group of this key, if pods name it and it does not exist.
    pub fn missing_group(&self, key: &GroupKey) -> Option<&ForeignGroup> {
        let group = self.entries.foreign.0.get(key)?;
        self.group(key).is_none().then_some(group)
    }

    /// Returns the pods that a sub-group label of ours hides from their scheduler, because their group is flat.
    pub fn pods_hidden_by_our_label(&self, key: &GroupKey) -> impl Iterator<Item = PodToMark<'_>> {
        let flat = Writer::Other {
            has_subgroups: false,
        };
        let is_flat = self
            .group(key)
            .is_some_and(|(group, _)| group.writer == flat);
        let group = self.entries.foreign.0.get(key).filter(|_| is_flat);
        let labelled = group.into_iter().flat_map(|group| &group.labelled_pods);
        labelled.filter_map(|(uid, source)| self.pod_to_mark(uid, *source))
    }
}
