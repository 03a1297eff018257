//! Cuts the body of a watch response into events as its bytes arrive.

use crate::{ApiError, DecodeError, Object, WatchEvent};
use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

/// A protobuf event follows a big-endian length of this many bytes.
const LENGTH_BYTES: usize = 4;
/// No object is 128 MiB long, so the first byte of a length is below this. JSON never starts with such a byte.
const LOWEST_JSON_BYTE: u8 = 8;

/// One message of a watch.
pub enum WatchFrame {
    Event(WatchEvent),
    /// The object has only a resource version, from which the watch can be resumed.
    Bookmark(Object),
    Error(ApiError),
}

impl WatchFrame {
    fn new(event_type: &str, object: Object) -> Self {
        match event_type {
            "ADDED" | "MODIFIED" => Self::Event(WatchEvent::Applied(object)),
            "DELETED" => Self::Event(WatchEvent::Deleted(object)),
            "BOOKMARK" => Self::Bookmark(object),
            _ => Self::Error(ApiError::from_watch_error(&object)),
        }
    }
}

#[derive(Default)]
pub struct WatchFrames {
    buffer: BytesMut,
    /// The number of bytes at the start of the buffer that are known to have no line break.
    scanned: usize,
}

impl WatchFrames {
    pub fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    /// Returns the next frame, or `None` if more bytes are needed. After an error, the next frame can still be read.
    pub fn next_frame(&mut self) -> Option<Result<WatchFrame, DecodeError>> {
        if *self.buffer.first()? < LOWEST_JSON_BYTE {
            self.take_length_prefixed().map(decode_protobuf)
        } else {
            self.take_line().map(|line| decode_json(&line))
        }
    }

    fn take_length_prefixed(&mut self) -> Option<Bytes> {
        let length = u32::from_be_bytes(*self.buffer.first_chunk()?) as usize;
        if self.buffer.len() < LENGTH_BYTES + length {
            return None;
        }
        self.buffer.advance(LENGTH_BYTES);
        Some(self.buffer.split_to(length).freeze())
    }

    fn take_line(&mut self) -> Option<Bytes> {
        let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.scanned..]) else {
            self.scanned = self.buffer.len();
            return None;
        };
        let line = self.buffer.split_to(self.scanned + offset + 1);
        self.scanned = 0;
        Some(line.freeze())
    }
}

#[derive(Message)]
struct ProtobufEvent {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(message, required, tag = "2")]
    object: RawExtension,
}

#[derive(Message)]
struct RawExtension {
    #[prost(bytes = "bytes", tag = "1")]
    raw: Bytes,
}

fn decode_protobuf(frame: Bytes) -> Result<WatchFrame, DecodeError> {
    let event = ProtobufEvent::decode(frame)?;
    Ok(WatchFrame::new(
        &event.r#type,
        Object::from_response(event.object.raw)?,
    ))
}

#[derive(Deserialize)]
struct JsonEvent<'a> {
    r#type: String,
    #[serde(borrow)]
    object: &'a RawValue,
}

fn decode_json(line: &Bytes) -> Result<WatchFrame, DecodeError> {
    let event: JsonEvent<'_> = serde_json::from_slice(line)?;
    let object = line.slice_ref(event.object.get().as_bytes());
    Ok(WatchFrame::new(&event.r#type, Object::Json(object)))
}
