//! Each gang scheduler's PodGroup: a [`Format`], and the types that its CRD is generated from.
//!
//! To add a scheduler, write one module like these and list it in [`ALL`].

mod coscheduling;
mod crd;
mod kai;
pub mod object;
mod volcano;

use podgroup_rules::Format;

pub use coscheduling::{COSCHEDULING, KOORDINATOR};
pub use crd::Definition;
pub use kai::Kai;
pub use volcano::Volcano;

/// A format that also knows its CRD.
pub trait Scheduler: Format {
    fn definition(&self) -> Definition;
}

pub static ALL: [&dyn Scheduler; 4] = [&Volcano, &COSCHEDULING, &KOORDINATOR, &Kai];

pub fn all() -> impl Iterator<Item = &'static dyn Format> {
    ALL.into_iter().map(|scheduler| scheduler as &dyn Format)
}

pub fn by_name(name: &str) -> Option<&'static dyn Format> {
    all().find(|format| format.contract().name == name)
}

/// The format of a scheduler name that `podGroupFormats` does not list.
pub fn usual_for(scheduler: &str) -> &'static dyn Format {
    all()
        .find(|format| format.contract().usual_scheduler == scheduler)
        .unwrap_or(&Volcano)
}
