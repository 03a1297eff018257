//! Records Kubernetes events until they are sent.

pub mod event;
pub mod outbox;

use event::PendingEvent;
use outbox::{Added, Outbox};
use parking_lot::Mutex;
use podgroup_plan::record::Reference;
use podgroup_plan::{EventNote, Text};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::Notify;

pub struct EventRecorder {
    pub(super) outbox: Mutex<Outbox>,
    /// The namespaces in which the engine holds events back until the outbox has room.
    pub(super) overflowed: Mutex<BTreeSet<Text>>,
    pub(super) has_new_event: Notify,
    dry_run: bool,
}

/// The event was not taken, because its namespace has too many that wait.
pub struct NoRoom;

impl EventRecorder {
    pub fn new(dry_run: bool) -> Self {
        Self {
            outbox: Mutex::new(Outbox::new()),
            overflowed: Mutex::default(),
            has_new_event: Notify::new(),
            dry_run,
        }
    }

    /// Logs the note, and queues it to be sent as an event. A dry run only logs it.
    pub fn record(
        &self,
        namespace: Text,
        regarding: Reference,
        note: EventNote,
    ) -> Result<(), NoRoom> {
        let event = Arc::new(PendingEvent::new(namespace, regarding, note));
        let added = if self.dry_run {
            self.outbox.lock().remember(&event, Instant::now())
        } else {
            self.outbox.lock().add(event.clone(), Instant::now())
        };
        match added {
            Added::New => {
                event.log();
                self.has_new_event.notify_one();
            }
            Added::Duplicate => {}
            Added::NoRoom => {
                self.overflowed.lock().insert(event.namespace.clone());
                return Err(NoRoom);
            }
        }
        Ok(())
    }
}
