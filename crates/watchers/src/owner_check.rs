//! Follows a gang's owners up to the topmost, to learn whether any has opted out of eviction.
//!
//! The caller sends the requests. The controller and `explain` both use this, so they reach the same answer.

use crate::context::reference_to;
use podgroup_config::{Settings, WorkloadKind};
use podgroup_plan::record::Reference;
use podgroup_plan::{SpareReason, Uid, keys, opts_out_of_eviction};
use podgroup_wire::{ApiError, Object};
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, PartialEq)]
pub struct OwnerCheck {
    unread: BTreeSet<Reference>,
    /// Several owners may have the same one above them, and owner references can form a cycle.
    read: BTreeSet<Reference>,
}

impl OwnerCheck {
    pub fn new(nearest_owners: BTreeSet<Reference>) -> Self {
        Self {
            unread: nearest_owners,
            read: BTreeSet::new(),
        }
    }

    /// Returns up to `limit` owners to get from the API server. There are none once all have agreed.
    pub fn next_owners(
        &self,
        settings: &Settings,
        limit: usize,
    ) -> Result<Vec<(Arc<WorkloadKind>, Reference)>, SpareReason> {
        let with_kind = |owner: &Reference| {
            let unwatched =
                || WorkloadKind::unwatched(&owner.api_version, &owner.kind).map(Arc::new);
            match settings.kind_of(owner).cloned().or_else(unwatched) {
                Some(kind) => Ok((kind, owner.clone())),
                None => Err(unread(owner, "that kind cannot be a workload")),
            }
        };
        self.unread.iter().take(limit).map(with_kind).collect()
    }

    /// Takes in the API server's answer about one owner. An error means that the gang has to be spared.
    pub fn take_answer(
        &mut self,
        owner: &Reference,
        answer: Result<&Object, &ApiError>,
    ) -> Result<(), SpareReason> {
        let object = answer.map_err(|error| unread(owner, error))?;
        let metadata = object.metadata().map_err(|error| unread(owner, error))?;
        let uid = Uid::from(metadata.uid.as_str());
        if metadata.is_deleting() || owner.uid.as_ref().is_some_and(|wanted| *wanted != uid) {
            return Err(SpareReason::PodsNotRecreated);
        }
        // An empty value opts out too, so the annotation is not looked up in the usual way.
        let mut annotations = metadata.annotations.iter();
        let annotation = annotations.find(|entry| entry.key == keys::KEEP_PARTIAL);
        if opts_out_of_eviction(annotation.map(|entry| podgroup_wire::text(&entry.value))) {
            return Err(SpareReason::OptedOut);
        }
        self.unread.remove(owner);
        self.read.insert(owner.clone());
        let above = metadata.controller().map(reference_to);
        self.unread
            .extend(above.filter(|above| !self.read.contains(above)));
        Ok(())
    }
}

fn unread(owner: &Reference, cause: impl ToString) -> SpareReason {
    SpareReason::OwnerUnread {
        owner: owner.clone(),
        cause: cause.to_string(),
    }
}
