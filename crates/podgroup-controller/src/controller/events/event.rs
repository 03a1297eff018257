//! One Kubernetes event, as it is logged and sent.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use podgroup_plan::record::Reference;
use podgroup_plan::{EventNote, Text};
use uuid::Uuid;

const MAX_MESSAGE_BYTES: usize = 1024;

pub struct PendingEvent {
    /// The ID is derived from the content, so other replicas and later runs give the same event the same name.
    pub id: Uuid,
    pub namespace: Text,
    regarding: Reference,
    note: EventNote,
}

impl PendingEvent {
    pub fn new(namespace: Text, regarding: Reference, note: EventNote) -> Self {
        let uid = regarding
            .uid
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        let content = [&*namespace, &regarding.name, &uid, &note.message].join("\n");
        Self {
            id: Uuid::new_v5(&Uuid::NAMESPACE_OID, content.as_bytes()),
            namespace,
            regarding,
            note,
        }
    }

    pub fn log(&self) {
        let reason = self.note.reason;
        let namespace = &*self.namespace;
        let object = format!("{}/{}", self.regarding.kind, self.regarding.name);
        let note = &self.note.message;
        if reason.is_warning() {
            tracing::warn!(?reason, namespace, object, note, "needs attention");
        } else {
            tracing::info!(?reason, namespace, object, note, "notice");
        }
    }

    pub fn to_object(&self) -> Event {
        let Self {
            id,
            namespace,
            regarding,
            note,
        } = self;
        let now = Time(jiff::Timestamp::now());
        let event_type = if note.reason.is_warning() {
            "Warning"
        } else {
            "Normal"
        };
        let message = &note.message[..note.message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        Event {
            metadata: ObjectMeta {
                name: Some(format!("podgroup-controller.{}", id.simple())),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(regarding.api_version.to_string()),
                kind: Some(regarding.kind.to_string()),
                namespace: Some(namespace.to_string()),
                name: Some(regarding.name.to_string()),
                uid: regarding.uid.as_ref().map(ToString::to_string),
                ..ObjectReference::default()
            },
            type_: Some(event_type.into()),
            reason: Some(format!("{:?}", note.reason)),
            message: Some(message.into()),
            source: Some(EventSource {
                component: Some("podgroup-controller".into()),
                host: None,
            }),
            first_timestamp: Some(now.clone()),
            last_timestamp: Some(now),
            count: Some(1),
            ..Event::default()
        }
    }
}
