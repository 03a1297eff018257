//! The bytes that the API server sends and receives: URLs, JSON, protobuf and errors. Nothing here does I/O.
//!
//! Guarantees:
//! - A list or watch is cut into objects as its bytes arrive, so only one object is in memory at a time.
//! - Only the fields that we read are decoded, and one struct serves both JSON and protobuf.
//! - A list that is cut short is an error. It never passes for a shorter list.
//! - A user's text stays one path segment or one selector value in a URL.

mod collection;
mod decode_error;
mod error;
mod json;
mod list_frames;
mod meta;
pub mod node;
mod object;
pub mod pod;
mod watch_frames;
pub mod workload;

pub use collection::{Collection, Encoding};
pub use decode_error::DecodeError;
pub use error::ApiError;
pub use list_frames::ListFrames;
pub use meta::{KeyValue, ListMeta, ObjectMeta, OwnerReference, ResourceVersion, text};
pub use object::{Object, WatchEvent};
pub use pod::Pod;
pub use watch_frames::{WatchFrame, WatchFrames};
