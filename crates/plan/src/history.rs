//! What the controller's earlier requests about a group have shown.

use crate::record::{FieldPath, GroupSpec};
use crate::{Change, LastEviction};
use std::sync::Arc;
use std::time::Duration;

/// A write is repeated without delay this many times. If it is needed again, another writer is undoing it.
const UNDELAYED_WRITES: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(30);
/// A write that stayed in place for this long was not contested.
const FORGET_AFTER: Duration = Duration::from_secs(120);

/// The default is the history of a group that no request has been sent for.
#[derive(Clone, Copy, Default)]
pub struct History<'a> {
    /// The result of a write is unknown, so the cached group may be out of date.
    pub needs_reread: bool,
    /// The result of [`Step::ListPods`](crate::Step::ListPods), if it has just come.
    pub pod_scan: Option<PodScan>,
    /// Our last repair or update, and how long ago it succeeded.
    pub last_write: Option<(&'a WriteRecord, Duration)>,
    /// A group of this name may have been created in another namespace, though the cache does not show it yet.
    pub name_may_be_taken: bool,
    /// The API server has dropped or refused these fields, because its CRD is too old for them.
    pub unsupported_fields: &'a [FieldPath],
    /// How long this leader has had all the evidence for an eviction, without a break.
    pub evidence_held_for: Duration,
    /// How long this leader has held off the scheduler's eviction of a broken gang.
    pub broken_for: Duration,
    /// This leader has evicted the gang since it last ran whole.
    pub was_evicted: bool,
    pub last_eviction: Option<LastEviction>,
}

/// Whether any pod of the namespace, of any scheduler, names the group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodScan {
    Referenced,
    Unreferenced,
}

/// A write that another writer could undo.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Repair,
    Update(Change),
}

/// A write that succeeded.
#[derive(Clone, PartialEq)]
pub struct WriteRecord {
    write: Write,
    /// What the API server stored as a result.
    stored: Option<Arc<GroupSpec>>,
    times_in_a_row: u32,
}

impl History<'_> {
    /// Returns the record to keep now that `write` has succeeded too.
    pub fn record(&self, write: Write, stored: Option<Arc<GroupSpec>>) -> WriteRecord {
        let earlier_times = self
            .recent(&write)
            .map_or(0, |(last, _)| last.times_in_a_row);
        WriteRecord {
            write,
            stored,
            times_in_a_row: earlier_times.saturating_add(1),
        }
    }

    /// Returns how much longer a write that keeps being undone has to wait.
    pub(crate) fn delay_for(&self, write: &Write) -> Option<Duration> {
        let (last, age) = self.recent(write)?;
        let doublings = last.times_in_a_row.checked_sub(UNDELAYED_WRITES)?;
        let delay = FIRST_DELAY
            .saturating_mul(2u32.saturating_pow(doublings))
            .min(LONGEST_DELAY);
        (age < delay).then(|| delay - age)
    }

    /// Returns whether this very write gave the group that is stored now, so that repeating it cannot help.
    /// That happens when a mutating webhook changes a field, or an older CRD prunes it.
    pub(crate) fn was_not_persisted(&self, write: &Write, stored: &GroupSpec) -> bool {
        self.last_write
            .is_some_and(|(last, _)| last.write == *write && last.stored.as_deref() == Some(stored))
    }

    /// Returns the last write, if another writer has undone it and so made this one necessary.
    fn recent(&self, write: &Write) -> Option<(&WriteRecord, Duration)> {
        self.last_write
            .filter(|(last, age)| *age < FORGET_AFTER && last.is_restored_by(write))
    }
}

impl WriteRecord {
    /// Returns whether `write` only brings back what this one had stored, whichever fields the other writer has changed.
    fn is_restored_by(&self, write: &Write) -> bool {
        match (write, &self.stored) {
            (Write::Repair, _) => true,
            (Write::Update(change), Some(stored)) if change.reverse(stored) == *change => true,
            _ => self.write == *write,
        }
    }
}
