//! Seeded fuzzing of the framing. `PROPTEST_CASES=1000000 cargo test -p podgroup-wire` runs it for longer.

#![cfg(test)]

use podgroup_wire::{ListFrames, Object, Pod, WatchEvent, WatchFrame, WatchFrames};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

const MAGIC: &[u8] = b"k8s\0";

/// Encodes a length-delimited protobuf field.
fn field(number: u8, value: &[u8]) -> Vec<u8> {
    let mut header = vec![number << 3 | 2];
    prost::encode_length_delimiter(value.len(), &mut header).unwrap();
    [&header, value].concat()
}

/// JSON objects whose strings are full of the characters that the framing looks for.
fn objects() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let text = || r#"[\[\]{}"\\,:\né a]{0,8}"#;
    let leaf = prop_oneof![
        text().prop_map(Value::from),
        any::<i32>().prop_map(Value::from)
    ];
    let value = leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(text(), inner, 0..3).prop_map(|map| json!(map))
        ]
    });
    let object = btree_map(text(), value, 0..4).prop_map(|map| json!(map).to_string().into_bytes());
    vec(object, 0..5)
}

fn lists(items: &[Vec<u8>]) -> [Vec<u8>; 2] {
    let json = [
        br#"{"items":["#,
        &items.join(&b","[..])[..],
        br#"],"metadata":{"resourceVersion":"7"}}"#,
    ]
    .concat();
    let mut list = field(1, &field(2, b"7"));
    list.extend(items.iter().flat_map(|item| field(2, item)));
    [json, [MAGIC, &field(1, b"type"), &field(2, &list)].concat()]
}

fn watches(items: &[Vec<u8>]) -> [Vec<u8>; 2] {
    let line = |item: &Vec<u8>| [br#"{"type":"ADDED","object":"#, &item[..], b"}\n"].concat();
    let frame = |item: &Vec<u8>| {
        let object = [MAGIC, &field(2, item)].concat();
        let event = [field(1, b"ADDED"), field(2, &field(1, &object))].concat();
        [&(event.len() as u32).to_be_bytes()[..], &event].concat()
    };
    [
        items.iter().flat_map(line).collect(),
        items.iter().flat_map(frame).collect(),
    ]
}

/// Decoding the object as a pod must not panic either, whatever it holds.
fn bytes_of(object: Object) -> Vec<u8> {
    let _ = object.decode::<Pod>();
    let (Object::Json(bytes) | Object::Protobuf(bytes)) = object;
    bytes.into()
}

/// Returns `None` unless the list is accepted as whole.
fn read_list(body: &[u8], chunk_size: usize) -> Option<Vec<Vec<u8>>> {
    let mut frames = ListFrames::default();
    let mut items = Vec::new();
    for chunk in body.chunks(chunk_size) {
        frames.push(chunk);
        while let Some(item) = frames.next_item().ok()? {
            items.push(bytes_of(item));
        }
    }
    frames.finish().ok().map(|_| items)
}

/// A frame that is not an added object is `None`.
fn read_watch(body: &[u8], chunk_size: usize) -> Vec<Option<Vec<u8>>> {
    let mut frames = WatchFrames::default();
    let mut items = Vec::new();
    for chunk in body.chunks(chunk_size) {
        frames.push(chunk);
        while let Some(frame) = frames.next_frame() {
            items.push(match frame {
                Ok(WatchFrame::Event(WatchEvent::Applied(object))) => Some(bytes_of(object)),
                _ => None,
            });
        }
    }
    items
}

fn damaged(mut body: Vec<u8>, damage: &[(Index, Vec<u8>)]) -> Vec<u8> {
    for (position, bytes) in damage {
        let start = position.index(body.len() + 1);
        body.splice(start..(start + 1).min(body.len()), bytes.iter().copied());
    }
    body
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_object_arrives_as_it_was_sent(items in objects(), chunk_size in 1..64usize) {
        for body in lists(&items) {
            prop_assert_eq!(read_list(&body, chunk_size), Some(items.clone()));
        }
        for body in watches(&items) {
            prop_assert_eq!(read_watch(&body, chunk_size), Vec::from_iter(items.iter().cloned().map(Some)));
        }
    }

    #[test]
    fn a_list_that_is_cut_short_is_never_accepted(items in objects(), end in any::<Index>()) {
        for body in lists(&items) {
            prop_assert_eq!(read_list(&body[..end.index(body.len())], 16), None);
        }
    }

    #[test]
    fn a_damaged_body_causes_no_panic_and_reads_the_same_in_any_chunks(
        items in objects(),
        damage in vec((any::<Index>(), vec(prop_oneof![any::<u8>(), Just(0xff), Just(b'\\')], 0..12)), 1..4),
        chunk_size in 1..64usize,
    ) {
        for body in lists(&items).map(|body| damaged(body, &damage)) {
            prop_assert_eq!(read_list(&body, chunk_size), read_list(&body, usize::MAX));
        }
        for body in watches(&items).map(|body| damaged(body, &damage)) {
            prop_assert_eq!(read_watch(&body, chunk_size), read_watch(&body, usize::MAX));
        }
    }
}
