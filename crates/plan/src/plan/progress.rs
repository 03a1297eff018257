//! Works out how far a gang of ours has come, from the size and the roles that its workload gives it.

use super::gang::Gang;
use super::roles::{RoleState, Roles, sum};
use super::size::Size;
use super::structure::minimum_of;
use crate::record::Role;
use crate::{MemberCounts, Progress, RoleProgress, Snapshot};

/// Judges a group by its stored size, while no workload says what the size should be.
pub(super) fn of_stored_group(snapshot: &Snapshot<'_>) -> Progress {
    let stored_size = snapshot.stored.map(|stored| stored.spec.min_member);
    // The largest size only holds pods back for a moment, and says nothing about the gang.
    let min_member = stored_size.filter(|size| *size != Role::UNBOUNDED);
    Progress::of_stored_size(MemberCounts::of(snapshot.members), min_member.unwrap_or(1))
}

impl Gang<'_> {
    pub fn progress(&self, size: &Size) -> Progress {
        let mut progress = Progress {
            counts: self.counts,
            size: size.needed.max(1),
            size_field: self.size_field(size),
            roles: Vec::new(),
        };
        if let Some(roles) = &self.roles
            && self.may_wait_for_roles(roles, size)
        {
            add_roles(&mut progress, roles, size);
        }
        progress
    }
}

fn add_roles(progress: &mut Progress, roles: &Roles<'_>, size: &Size) {
    for (state, share) in roles.states.iter().zip(roles.shares(size.needed)) {
        if state.is_left_out() || state.remaining() == 0 {
            continue;
        }
        let has_started = state.is_current() || state.counts.live > 0;
        let mut minimum = if has_started {
            minimum_of(state, share, size)
        } else {
            0
        };
        if size.is_gang() || !size.is_stated {
            minimum = minimum.max(pods_that_follow_their_leaders(state));
        }
        // The size covers only the roles that start now, and only up to their share.
        progress.size = sum([progress.size, minimum.saturating_sub(share)]);
        progress.roles.push(RoleProgress {
            name: state.role.name.clone(),
            minimum,
            live: state.counts.live,
            scheduled: state.counts.scheduled,
        });
    }
}

/// A role may reserve for more pods than it starts with, because the rest are created once the first have nodes.
/// No group can wait for those, but the role does no work without them.
fn pods_that_follow_their_leaders(state: &RoleState<'_>) -> u32 {
    if state.role.reserve > state.role.count {
        state.role.reserve.min(state.counts.live)
    } else {
        0
    }
}
