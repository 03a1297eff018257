//! Cuts the body of a list response into objects as its bytes arrive.

use crate::object::PROTOBUF_MAGIC;
use crate::{DecodeError, ListMeta, Object};
use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use serde::Deserialize;

#[derive(Default)]
pub struct ListFrames {
    buffer: BytesMut,
    /// This is `None` until the first bytes have shown the encoding.
    parser: Option<Parser>,
}

enum Parser {
    Json(JsonList),
    Protobuf(ProtobufList),
}

impl ListFrames {
    pub fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    /// Returns the next item, or `None` if more bytes are needed.
    pub fn next_item(&mut self) -> Result<Option<Object>, DecodeError> {
        if self.parser.is_none() && self.buffer.len() >= PROTOBUF_MAGIC.len() {
            self.parser = Some(if self.buffer.starts_with(PROTOBUF_MAGIC) {
                self.buffer.advance(PROTOBUF_MAGIC.len());
                Parser::Protobuf(ProtobufList::default())
            } else {
                Parser::Json(JsonList::default())
            });
        }
        Ok(match &mut self.parser {
            Some(Parser::Json(list)) => list.next_item(&mut self.buffer).map(Object::Json),
            Some(Parser::Protobuf(list)) => list.next_item(&mut self.buffer)?.map(Object::Protobuf),
            None => None,
        })
    }

    /// Returns the list's metadata.
    /// It fails unless the whole list has arrived, because the missing items would be taken for deleted.
    pub fn finish(self) -> Result<ListMeta, DecodeError> {
        #[derive(Deserialize)]
        struct EmptyList {
            metadata: ListMeta,
        }
        let metadata = match self.parser {
            Some(Parser::Json(list)) => {
                Some(serde_json::from_slice::<EmptyList>(&list.without_items)?.metadata)
            }
            Some(Parser::Protobuf(list)) if list.remaining_bytes == 0 => list.metadata,
            _ => None,
        };
        match metadata {
            Some(metadata) if !metadata.resource_version.is_empty() => Ok(metadata),
            _ => Err(DecodeError("the list is cut short".into())),
        }
    }
}

/// Finds the items of `{"metadata": {...}, "items": [{...}, {...}]}` by counting brackets outside strings.
#[derive(Default)]
struct JsonList {
    /// The text so far, with the items taken out.
    without_items: Vec<u8>,
    /// The number of bytes at the start of the buffer that are known to belong to the current item.
    scanned: usize,
    /// The number of open brackets: 1 inside the list object, 2 inside `items`, and more inside an item.
    depth: usize,
    in_items: bool,
    in_string: bool,
}

impl JsonList {
    fn next_item(&mut self, buffer: &mut BytesMut) -> Option<Bytes> {
        loop {
            let was_in_items = self.in_items;
            self.scanned += self.scan_token(&buffer[self.scanned..])?;
            let is_inside_item = self.in_items && self.depth > 2;
            if is_inside_item {
                continue;
            }
            // The piece is a whole item, a separator between items, or some of the text around them.
            let piece = buffer.split_to(self.scanned);
            self.scanned = 0;
            if !was_in_items || !self.in_items {
                self.without_items.extend_from_slice(&piece);
            } else if piece.starts_with(b"{") {
                return Some(piece.freeze());
            }
        }
    }

    /// Takes in the token at the start of `bytes` and returns its length, or `None` if more bytes are needed.
    fn scan_token(&mut self, bytes: &[u8]) -> Option<usize> {
        match *bytes.first()? {
            b'"' => self.in_string = !self.in_string,
            b'\\' => return (bytes.len() >= 2).then_some(2),
            _ if self.in_string => {
                return Some(memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len()));
            }
            b'[' if self.depth == 1 => {
                self.in_items = true;
                self.depth += 1;
            }
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                if self.depth <= 1 {
                    self.in_items = false;
                }
            }
            _ => {}
        }
        Some(1)
    }
}

/// The envelope's field that holds the list.
const ENVELOPE_RAW_FIELD: u8 = 2;
const LIST_METADATA_FIELD: u8 = 1;
const LIST_ITEM_FIELD: u8 = 2;
/// A field starts with a tag of one byte and a length of up to ten.
const LONGEST_HEADER: usize = 11;

/// Walks the fields of the envelope, and those of the list inside it. All of them are length-delimited.
#[derive(Default)]
struct ProtobufList {
    /// The number of the list's bytes that are still to come. It is 0 outside the list.
    remaining_bytes: usize,
    metadata: Option<ListMeta>,
}

impl ProtobufList {
    fn next_item(&mut self, buffer: &mut BytesMut) -> Result<Option<Bytes>, DecodeError> {
        loop {
            let Some((&tag, mut rest)) = buffer.split_first() else {
                return Ok(None);
            };
            let length = match prost::decode_length_delimiter(&mut rest) {
                Ok(length) => length,
                Err(_) if buffer.len() < LONGEST_HEADER => return Ok(None),
                Err(error) => return Err(error.into()),
            };
            let field = tag >> 3;
            let header_length = buffer.len() - rest.len();
            let is_in_list = self.remaining_bytes > 0;
            if !is_in_list && field == ENVELOPE_RAW_FIELD {
                buffer.advance(header_length);
                self.remaining_bytes = length;
                continue;
            }
            if rest.len() < length {
                return Ok(None);
            }
            buffer.advance(header_length);
            let value = buffer.split_to(length).freeze();
            if !is_in_list {
                continue;
            }
            self.remaining_bytes = self.remaining_bytes.saturating_sub(header_length + length);
            match field {
                LIST_METADATA_FIELD => self.metadata = Some(ListMeta::decode(value)?),
                LIST_ITEM_FIELD => return Ok(Some(value)),
                _ => {}
            }
        }
    }
}
