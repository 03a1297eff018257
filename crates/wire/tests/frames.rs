#![cfg(test)]

use podgroup_wire::{ListFrames, Object, WatchEvent, WatchFrame, WatchFrames};

const MAGIC: &[u8] = b"k8s\0";

fn text(object: Object) -> String {
    let (Object::Json(bytes) | Object::Protobuf(bytes)) = object;
    String::from_utf8(bytes.into()).unwrap()
}

/// Returns the items, and the resource version if the list was accepted as whole.
fn read_list(body: &[u8], chunk_size: usize) -> (Vec<String>, Option<String>) {
    let mut frames = ListFrames::default();
    let mut items = Vec::new();
    for chunk in body.chunks(chunk_size) {
        frames.push(chunk);
        while let Some(item) = frames.next_item().unwrap() {
            items.push(text(item));
        }
    }
    (
        items,
        frames.finish().ok().map(|meta| meta.resource_version),
    )
}

/// Encodes a length-delimited protobuf field.
fn field(number: u8, value: &[u8]) -> Vec<u8> {
    let mut header = vec![number << 3 | 2];
    prost::encode_length_delimiter(value.len(), &mut header).unwrap();
    [&header, value].concat()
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
    let protobuf = [MAGIC, &field(1, b"type"), &field(2, &list)].concat();
    for body in [json.into_bytes(), protobuf] {
        for size in 1..body.len() {
            assert_eq!(read_list(&body, size), (items.to_vec(), Some("7".into())));
            assert_eq!(read_list(&body[..size], 16).1, None);
        }
    }
}

#[test]
fn a_watch_goes_on_after_an_unreadable_event() {
    let pod = [MAGIC, &field(2, b"pod")].concat();
    let event = [field(1, b"DELETED"), field(2, &field(1, &pod))].concat();
    let lines = b"{\"object\":{\"a\":1},\"type\":\"ADDED\"}\n{oops\n{\"type\":\"ERROR\",\"object\":{\"code\":410,\"message\":\"old\"}}\n";
    let body = [lines, &(event.len() as u32).to_be_bytes()[..], &event].concat();
    for size in 1..body.len() {
        let mut frames = WatchFrames::default();
        let mut seen = Vec::new();
        for chunk in body.chunks(size) {
            frames.push(chunk);
            while let Some(frame) = frames.next_frame() {
                seen.push(match frame {
                    Ok(WatchFrame::Event(WatchEvent::Applied(object))) => {
                        format!("applied {}", text(object))
                    }
                    Ok(WatchFrame::Event(WatchEvent::Deleted(object))) => {
                        format!("deleted {}", text(object))
                    }
                    Ok(WatchFrame::Error(error)) => error.to_string(),
                    Ok(_) => "other".into(),
                    Err(_) => "unreadable".into(),
                });
            }
        }
        assert_eq!(
            seen,
            [
                "applied {\"a\":1}",
                "unreadable",
                "old (HTTP 410)",
                "deleted pod"
            ]
        );
    }
}
