//! Cuts response bodies into objects as the bytes arrive, so that only one object is in memory at a time.

use bytes::{Buf, Bytes, BytesMut};
use podgroup_index::wire::{ListMeta, MAGIC, Object, Unreadable};
use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

/// A list's items. The first byte tells JSON from protobuf.
#[derive(Default)]
pub(crate) struct ListFrames {
    buffer: BytesMut,
    form: Option<Form>,
}

enum Form {
    Json(JsonList),
    Protobuf(ProtobufList),
}

impl ListFrames {
    pub fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    pub fn next(&mut self) -> Result<Option<Object>, Unreadable> {
        if self.form.is_none() && self.buffer.len() >= MAGIC.len() {
            self.form = Some(if self.buffer.starts_with(MAGIC) {
                self.buffer.advance(MAGIC.len());
                Form::Protobuf(ProtobufList::default())
            } else {
                Form::Json(JsonList::default())
            });
        }
        Ok(match &mut self.form {
            Some(Form::Json(list)) => list.next(&mut self.buffer).map(Object::Json),
            Some(Form::Protobuf(list)) => list.next(&mut self.buffer)?.map(Object::Protobuf),
            None => None,
        })
    }

    /// Fails unless the whole list has come: a part of one would pass for deletions.
    pub fn finish(self) -> Result<ListMeta, Unreadable> {
        #[derive(Deserialize)]
        struct Outline {
            metadata: ListMeta,
        }
        let meta = match self.form {
            Some(Form::Json(list)) => {
                Some(serde_json::from_slice::<Outline>(&list.outline)?.metadata)
            }
            Some(Form::Protobuf(list)) if list.left == 0 => list.meta,
            _ => None,
        };
        meta.filter(|meta| !meta.resource_version.is_empty())
            .ok_or_else(|| Unreadable("the list is cut short".into()))
    }
}

/// Takes the objects at depth 2 of the top object's array. What is left is the outline.
#[derive(Default)]
struct JsonList {
    outline: Vec<u8>,
    /// How much of the buffer has been looked at. It is all of the current item.
    scanned: usize,
    depth: usize,
    in_array: bool,
    in_string: bool,
}

impl JsonList {
    fn next(&mut self, buffer: &mut BytesMut) -> Option<Bytes> {
        while let Some(&byte) = buffer.get(self.scanned) {
            let was_in_array = self.in_array;
            let mut length = 1;
            match byte {
                b'"' => self.in_string = !self.in_string,
                b'\\' if self.scanned + 1 == buffer.len() => return None,
                b'\\' => length = 2,
                _ if self.in_string => {
                    let rest = &buffer[self.scanned..];
                    length = memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
                }
                b'{' | b'[' => {
                    self.in_array |= self.depth == 1 && byte == b'[';
                    self.depth += 1;
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.in_array &= self.depth > 1;
                }
                _ => {}
            }
            self.scanned += length;
            if self.in_array && self.depth > 2 {
                continue;
            }
            let piece = buffer.split_to(std::mem::take(&mut self.scanned));
            if !(was_in_array && self.in_array) {
                self.outline.extend_from_slice(&piece);
            } else if piece.starts_with(b"{") {
                return Some(piece.freeze());
            }
        }
        None
    }
}

/// An envelope whose field 2 is the list, in which field 1 is the metadata and each field 2 an item.
#[derive(Default)]
struct ProtobufList {
    /// The bytes of the list that are still to come.
    left: usize,
    meta: Option<ListMeta>,
}

impl ProtobufList {
    fn next(&mut self, buffer: &mut BytesMut) -> Result<Option<Bytes>, Unreadable> {
        loop {
            // Every field at these two levels has a one-byte tag and a length.
            let Some((&tag, mut rest)) = buffer.split_first() else {
                return Ok(None);
            };
            let length = match prost::decode_length_delimiter(&mut rest) {
                Ok(length) => length,
                Err(_) if buffer.len() <= 10 => return Ok(None),
                Err(error) => return Err(error.into()),
            };
            let (field, header) = (tag >> 3, buffer.len() - rest.len());
            if self.left == 0 && field == 2 {
                buffer.advance(header);
                self.left = length;
                continue;
            }
            if rest.len() < length {
                return Ok(None);
            }
            let value = buffer.split_to(header + length).freeze().slice(header..);
            if self.left > 0 {
                self.left = self.left.saturating_sub(header + length);
                match field {
                    1 => self.meta = Some(ListMeta::decode(value)?),
                    2 => return Ok(Some(value)),
                    _ => {}
                }
            }
        }
    }
}

#[derive(Message)]
struct ProtobufEvent {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(message, required, tag = "2")]
    object: Raw,
}

#[derive(Message)]
struct Raw {
    #[prost(bytes = "bytes", tag = "1")]
    raw: Bytes,
}

#[derive(Deserialize)]
struct JsonEvent<'a> {
    r#type: String,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// A watch's events: lines of JSON, or protobuf behind a four-byte length.
#[derive(Default)]
pub(crate) struct WatchFrames {
    buffer: BytesMut,
    /// How much of the buffer is known to have no line end.
    scanned: usize,
}

impl WatchFrames {
    pub fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    /// The next event's type and object. After an error, the following event can still be read.
    pub fn next(&mut self) -> Option<Result<(String, Object), Unreadable>> {
        // No object is 128 MiB long, so a length's first byte is below any that JSON can start with.
        if *self.buffer.first()? < 8 {
            let length = u32::from_be_bytes(*self.buffer.first_chunk()?) as usize;
            let frame = (self.buffer.len() >= 4 + length)
                .then(|| self.buffer.split_to(4 + length).freeze())?;
            let event = ProtobufEvent::decode(frame.slice(4..)).map_err(Unreadable::from);
            return Some(
                event.and_then(|event| Ok((event.r#type, Object::from_reply(event.object.raw)?))),
            );
        }
        let from = std::mem::replace(&mut self.scanned, self.buffer.len());
        let end = from + memchr::memchr(b'\n', &self.buffer[from..])?;
        self.scanned = 0;
        let line = self.buffer.split_to(end + 1).freeze();
        let event = serde_json::from_slice::<JsonEvent<'_>>(&line).map_err(Unreadable::from);
        Some(event.map(|event| {
            (
                event.r#type,
                Object::Json(line.slice_ref(event.object.get().as_bytes())),
            )
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(object: Object) -> String {
        let (Object::Json(bytes) | Object::Protobuf(bytes)) = object;
        String::from_utf8(bytes.into()).unwrap()
    }

    fn read_list(body: &[u8], chunk: usize) -> (Vec<String>, Option<String>) {
        let (mut frames, mut items) = (ListFrames::default(), Vec::new());
        for piece in body.chunks(chunk) {
            frames.push(piece);
            items.extend(std::iter::from_fn(|| frames.next().unwrap()).map(text));
        }
        (
            items,
            frames.finish().ok().map(|meta| meta.resource_version),
        )
    }

    fn field(number: u8, value: &[u8]) -> Vec<u8> {
        let mut bytes = vec![number << 3 | 2];
        prost::encode_length_delimiter(value.len(), &mut bytes).unwrap();
        [&bytes, value].concat()
    }

    #[test]
    fn a_list_reads_the_same_however_it_is_cut_and_only_when_whole() {
        let items = [
            r#"{"a":"}]\"\\","b":[{"c":[]}]}"#.to_owned(),
            format!(r#"{{"long":"{}"}}"#, "x".repeat(200)),
        ];
        let json = format!(
            r#"{{"kind":"[{{","items":[{}, {}],"metadata":{{"resourceVersion":"7"}}}}"#,
            items[0], items[1]
        );
        let list = [
            field(1, &field(2, b"7")),
            field(2, items[0].as_bytes()),
            field(2, items[1].as_bytes()),
        ]
        .concat();
        for body in [
            json.into_bytes(),
            [MAGIC, &field(1, b"type"), &field(2, &list)].concat(),
        ] {
            for size in 1..body.len() {
                assert_eq!(read_list(&body, size), (items.to_vec(), Some("7".into())));
                assert_eq!(read_list(&body[..size], 16).1, None);
            }
        }
    }

    #[test]
    fn a_watch_goes_on_after_an_unreadable_event() {
        let event = [
            field(1, b"DELETED"),
            field(2, &field(1, &[MAGIC, &field(2, b"pod")].concat())),
        ]
        .concat();
        let lines = b"{\"object\":{\"a\":1},\"type\":\"ADDED\"}\n{oops\n";
        let body = [lines, &(event.len() as u32).to_be_bytes()[..], &event].concat();
        for size in 1..body.len() {
            let (mut frames, mut events) = (WatchFrames::default(), Vec::new());
            for piece in body.chunks(size) {
                frames.push(piece);
                let read = std::iter::from_fn(|| frames.next());
                events.extend(
                    read.map(|event| {
                        event.map_or("?".into(), |(kind, object)| kind + &text(object))
                    }),
                );
            }
            assert_eq!(events, ["ADDED{\"a\":1}", "?", "DELETEDpod"]);
        }
    }
}
