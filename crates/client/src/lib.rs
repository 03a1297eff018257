//! Lists, watches and writes against the API server. It knows nothing of groups or settings.
//!
//! Guarantees:
//! - Every request has a deadline, and so does every silence in a list or a watch.
//! - A write is never repeated here. A hidden retry could replay a decision that is minutes old.
//! - A watch recovers from any failure by itself, with a backoff that only a working watch resets.
//! - A watch lists again if the API server may have gone back to a backup.

mod client;
mod connection;
mod credentials;
mod list;
mod list_and_watch;
mod observer;
mod restore;
mod retry;
mod transport;
mod watch_object;

pub use client::{Client, with_deadline};
pub use connection::Connection;
pub use list_and_watch::{EventHandler, WatchHealth};
pub use observer::RequestObserver;
pub use retry::{RetryLog, suggested_fix};
pub use transport::Protocol;
pub use watch_object::{ObjectEvent, watch_object};
