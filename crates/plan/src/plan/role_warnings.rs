//! Tells a workload about the roles that its gang does not wait for, or may wait for in vain.

use super::roles::{Exclusion, RoleState, Roles, Standing};
use crate::{EventNote, EventReason, keys, quoted};

impl Roles<'_> {
    /// Adds at most one note of each kind, so that a workload with many roles does not flood its events.
    pub fn warn(&self, notes: &mut Vec<EventNote>) {
        notes.extend(self.states.iter().find_map(note_on_exclusion));
        notes.extend(self.note_on_missing_scheduler());
    }

    /// A webhook may still set the scheduler, so a template without one is no proof that the role will not join.
    fn note_on_missing_scheduler(&self) -> Option<EventNote> {
        let scheduler_of =
            |state: &RoleState<'_>| Some(state.role.template.as_ref()?.scheduler.clone());
        let with_members = self.states.iter().filter(|state| !state.members.is_empty());
        let schedulers: Vec<_> = with_members.filter_map(scheduler_of).collect();
        if schedulers.iter().any(|name| name.is_empty()) {
            return None;
        }
        let scheduler = schedulers.first()?;
        let absent = self.current().find(|state| {
            let names_none = scheduler_of(state).is_some_and(|name| name.is_empty());
            names_none && state.members.is_empty() && state.required() > 0
        })?;
        Some(EventReason::GangCannotForm.note(format!(
            "the gang waits for the role {}, whose pod template has no schedulerName; \
             set it to {}, or to default-scheduler to leave the role out of the gang",
            quoted(&absent.role.name),
            quoted(scheduler)
        )))
    }
}

fn note_on_exclusion(state: &RoleState<'_>) -> Option<EventNote> {
    let Standing::LeftOut(exclusion) = state.standing else {
        return None;
    };
    if state.remaining() == 0 {
        return None;
    }
    let cause_and_fix = match exclusion {
        Exclusion::OtherScheduler => format!(
            "its schedulerName is {}; give all roles the same one",
            quoted(&state.role.template.as_ref()?.scheduler)
        ),
        Exclusion::OptedOut => format!("it has the annotation {}; remove that", keys::SKIP),
        Exclusion::OwnGroup => "its pod template names a group of its own; remove that".into(),
    };
    Some(EventReason::RoleLeftOut.note(format!(
        "the gang starts without the role {}, because {cause_and_fix} if the roles have to start together",
        quoted(&state.role.name)
    )))
}
