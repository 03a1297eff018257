//! Has the scheduler's format give a group its size, its structure and its topology, and learns what it could not express.

use super::topology::{self, Scope};
use super::{losses, segments};
use crate::context::Context;
use crate::event::EventNote;
use crate::format::{Draft, Rendered, Reservation};
use crate::gang::{Gang, Need};
use crate::hints::HintSources;
use crate::keys;
use crate::policy::GroupWrite;
use crate::record::{FieldPath, GroupSpec};
use crate::snapshot::{Lookup, Snapshot};
use std::collections::BTreeSet;

pub(super) struct Shaper<'a> {
    pub context: &'a Context<'a>,
    pub sources: &'a HintSources<'a>,
    pub reservation: &'a Reservation<'a>,
    pub unsupported: &'a BTreeSet<FieldPath>,
}

/// A group as its format has rendered it.
pub(super) struct Shape {
    pub spec: GroupSpec,
    pub rendered: Rendered,
    /// The gang's needs that the group does not meet.
    pub unmet: BTreeSet<Need>,
    loses_topology_of_role: bool,
    notes: Vec<EventNote>,
}

impl Shaper<'_> {
    /// `values` has the group's queue, hints and metadata.
    pub fn best_shape(
        &self,
        gang: &mut Gang<'_>,
        values: &GroupSpec,
        notes: &mut Vec<EventNote>,
    ) -> Shape {
        segments::assign(self.context, gang, notes);
        let mut shape = self.shape(gang, values, Scope::ThatRole);
        if shape.loses_topology_of_role {
            notes.extend(losses::note_on_wider_topology(gang));
            shape = self.shape(gang, values, Scope::WholeGang);
        }
        notes.append(&mut shape.notes);
        if !self.context.snapshot.has_hand_set_structure() {
            losses::warn(gang, &shape.unmet, self.unsupported, self.context, notes);
        }
        shape
    }

    fn shape(&self, gang: &mut Gang<'_>, values: &GroupSpec, scope: Scope) -> Shape {
        let mut notes = Vec::new();
        let mut spec = values.clone();
        let topology = topology::assign(self.context, gang, self.sources, scope, &mut notes);
        // Without a field that the CRD drops, the rest of a topology would mean something else.
        match (topology.of_gang.keys()).find(|path| self.unsupported.contains(path)) {
            Some(path) => notes.push(losses::note_on_dropped_topology(path)),
            None => spec.fields.extend(topology.of_gang),
        }
        let rendered = let_format_render(
            self.context,
            gang,
            self.reservation,
            self.unsupported,
            &mut spec,
            &mut notes,
        );
        let unmet = &gang.needs() - &rendered.met;
        Shape {
            spec,
            rendered,
            loses_topology_of_role: topology.binds_roles && unmet.contains(&Need::Topology),
            unmet,
            notes,
        }
    }
}

/// Every write of a group that has live members passes through here.
pub(super) fn let_format_render(
    context: &Context<'_>,
    gang: &Gang<'_>,
    reservation: &Reservation<'_>,
    unsupported_fields: &BTreeSet<FieldPath>,
    spec: &mut GroupSpec,
    notes: &mut Vec<EventNote>,
) -> Rendered {
    let snapshot = context.snapshot;
    let is_created_again =
        snapshot.stored.is_none() && (snapshot.was_lost || gang.counts.scheduled > 0);
    let belongs_elsewhere = context.all_members_belong_elsewhere();
    let is_unusable = |path: &FieldPath| {
        unsupported_fields.contains(path) || context.policy.disabled_group_fields.contains(path)
    };
    let newer_fields = snapshot.format.info().fields_of_newer_crds();
    let draft = Draft {
        gang,
        live_members: &snapshot.live_members().collect::<Vec<_>>(),
        reservation,
        stored: snapshot.stored,
        has_hand_set_structure: snapshot.has_hand_set_structure(),
        unusable_fields: &newer_fields.filter(is_unusable).collect(),
        may_have_lost_rule: belongs_elsewhere || matches!(snapshot.workload, Lookup::NotWatched),
        is_repair: is_created_again
            && !belongs_elsewhere
            && context.policy.allows(GroupWrite::Update),
        broken_for: snapshot.history.broken_for,
        partial_gang_timeout: context.policy.partial_gang_timeout,
    };
    snapshot.format.render(&draft, spec, notes)
}

/// Returns the fields that the CRD has failed to store for this group, now or under an earlier leader.
pub(super) fn unsupported_fields(snapshot: &Snapshot<'_>) -> BTreeSet<FieldPath> {
    let is_unsupported = |path: &FieldPath| {
        let stored = snapshot.stored.map(|stored| &stored.spec.metadata);
        snapshot.history.unsupported_fields.contains(path)
            || stored.is_some_and(|stored| stored.lists(keys::UNSUPPORTED_FIELDS, path.name))
    };
    let paths = snapshot.format.info().fields_of_newer_crds();
    paths.filter(is_unsupported).collect()
}
