//! Remembers what each rule has said, so that it is not evaluated again while nothing that it reads changes.

use podgroup_plan::record::{RuleInput, WorkloadInfo};
use std::collections::HashMap;
use std::sync::Arc;

/// Each workload's record holds its key here. So a result is kept just as long as a workload has that input.
#[derive(Clone, Default)]
pub(crate) struct RuleResults(HashMap<Arc<RuleInput>, Arc<WorkloadInfo>>);

impl RuleResults {
    pub fn get(&self, input: &RuleInput) -> Option<(Arc<RuleInput>, Arc<WorkloadInfo>)> {
        let (input, result) = self.0.get_key_value(input)?;
        Some((input.clone(), result.clone()))
    }

    pub fn insert(&mut self, input: Arc<RuleInput>, result: Arc<WorkloadInfo>) {
        // Pruning before the table would grow keeps its size in proportion to the results in use.
        if self.0.len() == self.0.capacity() {
            self.prune();
        }
        self.0.insert(input, result);
    }

    pub fn prune(&mut self) {
        self.0.retain(|input, _| Arc::strong_count(input) > 1);
        let spare = self.0.len() / 2 + 16;
        self.0.shrink_to(self.0.len() + spare);
        self.0.reserve(spare);
    }
}
