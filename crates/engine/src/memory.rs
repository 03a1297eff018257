//! What the writer remembers about a key between runs. Most keys need none of it.

use crate::{Backoff, Op};
use podgroup_rules::record::Content;
use podgroup_rules::{Change, Look, Notice, Reason, Uid};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// A write is repeated this often at once; after that someone is undoing it.
const FREE_REPEATS: u32 = 3;
const CONTESTED: Backoff = Backoff {
    first: Duration::from_millis(250),
    longest: Duration::from_secs(30),
};
/// A write that stood this long was not contested.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(120);

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Memory {
    /// The stored group may differ from our record, so it is read before the next plan.
    pub in_doubt: bool,
    /// A create is in flight.
    pub creating: bool,
    pub look: Option<LookState>,
    /// Marking goes on behind this pod, so that pods that are refused cannot starve the others.
    pub last_marked: Option<Uid>,
    pub last_write: Option<Box<LastWrite>>,
    /// The change that is in flight.
    pub sending: Option<Box<Change>>,
    /// The notices of the last plan, which are not reported again.
    pub notices: Vec<Notice>,
    pub last_failure: Option<(&'static str, u16)>,
    /// What a dry run has reported.
    pub rehearsed_op: Option<Box<Op>>,
    pub rehearsed_marks: BTreeSet<Uid>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LookState {
    /// Only a look sent at this time or later will do.
    Wanted(Duration),
    Answered(Look),
}

/// A repair, or an update.
#[derive(Clone, PartialEq)]
pub(crate) struct LastWrite {
    /// `None` for a repair.
    pub change: Option<Change>,
    /// What the server stored.
    pub result: Option<Arc<Content>>,
    at: Duration,
    repeats: u32,
}

impl Memory {
    pub fn cannot_form(&self) -> bool {
        self.notices
            .iter()
            .any(|notice| notice.reason == Reason::GangCannotForm)
    }

    fn same_write(&self, change: Option<&Change>, now: Duration) -> Option<&LastWrite> {
        self.last_write
            .as_deref()
            .filter(|last| last.change.as_ref() == change && now < last.at + FORGOTTEN_AFTER)
    }

    pub fn note_write(
        &mut self,
        change: Option<Change>,
        result: Option<Arc<Content>>,
        now: Duration,
    ) {
        let repeats = self
            .same_write(change.as_ref(), now)
            .map_or(1, |last| last.repeats.saturating_add(1));
        self.last_write = Some(Box::new(LastWrite {
            change,
            result,
            at: now,
            repeats,
        }));
    }

    /// When a write that keeps being undone may be sent again, if that is later than now.
    pub fn contested_until(&self, change: Option<&Change>, now: Duration) -> Option<Duration> {
        let last = self
            .same_write(change, now)
            .filter(|last| last.repeats >= FREE_REPEATS)?;
        Some(last.at + CONTESTED.delay(last.repeats - FREE_REPEATS + 1))
            .filter(|until| *until > now)
    }

    /// The server took this very change and stored something else, as a webhook or an older CRD makes it do.
    pub fn is_futile(&self, change: &Change, stored: &Arc<Content>) -> bool {
        let last = self.last_write.as_deref();
        last.is_some_and(|last| {
            last.change.as_ref() == Some(change) && last.result.as_ref() == Some(stored)
        })
    }
}
