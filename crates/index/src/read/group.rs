//! A stored PodGroup's record.

use super::Reader;
use crate::Key;
use crate::store::{Record, Update};
use crate::wire::{Meta, Object, Pairs, Unreadable};
use podgroup_formats::object::read_content;
use podgroup_rules::record::Group;
use podgroup_rules::{Format, GroupName, Uid, keys};

/// Any `spec` can be read, so no group is ever taken for absent.
#[derive(serde::Deserialize)]
pub struct WireGroup {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: serde_json::Value,
}

impl Record for Group {
    fn hideable_uid(&self) -> Option<&Uid> {
        (!self.terminating).then_some(&self.uid)
    }
}

impl Reader {
    pub fn group(
        &mut self,
        format: &'static dyn Format,
        object: &Object,
    ) -> Result<Update<Key, Group>, Unreadable> {
        let WireGroup {
            metadata: meta,
            spec,
        } = object.json()?;
        let version = meta.version();
        let Some(name) =
            GroupName::parse(&meta.name).filter(|_| self.settings.covers(&meta.namespace))
        else {
            return Ok(Update {
                key: None,
                version,
                record: None,
            });
        };
        let lists = [keys::COPIED_LABELS, keys::COPIED_ANNOTATIONS]
            .map(|list| meta.annotations.value(list));
        let metadata = self.metadata(&meta, |key| {
            key.starts_with(keys::OWN_PREFIX)
                || format
                    .contract()
                    .owner_prefixes
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
                || lists
                    .iter()
                    .flatten()
                    .any(|list| list.split(',').any(|copied| copied == key))
        });
        let group = Group {
            uid: meta.uid.as_str().into(),
            terminating: meta.deletion_timestamp.is_some(),
            owner: meta
                .controller()
                .or(meta.owner_references.first())
                .map(|owner| self.reference(owner)),
            content: self.contents.share(read_content(format, &spec, metadata)),
        };
        let key = Key {
            name,
            format,
            namespace: self.texts.share(meta.namespace.as_str()),
        };
        Ok(Update {
            key: Some(key),
            version,
            record: Some(group),
        })
    }
}
