//! Talks to the API server: the client, the list-and-watch loop, and the engine's requests.
//!
//! kube-runtime's `watcher` is not used for the large collections. It has no list deadline, holds a whole page
//! in memory, speaks no protobuf, hides the list's resource version, and fails a list on one bad object.

mod client;
mod execute;
mod frames;
mod list;
mod target;
mod watch;

pub use client::{Api, Connection};
pub use target::Target;
pub use watch::{Health, Sink, advice};
