//! From objects to records. Equal records, and equal parts of them, are shared.

mod gang;
mod group;
mod pod;
mod workload;

pub use gang::{Assignment, Unserved, assign, format_for};
pub use group::WireGroup;
pub(crate) use pod::Pod;

use crate::intern::Interner;
use crate::wire::{Meta, OwnerReference, Pair, text};
use podgroup_config::Settings;
use podgroup_rules::record::{Content, Facts, Metadata, PodClass, Reference, Shape};
use podgroup_rules::{Text, TextMap, Uid};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Reader {
    pub settings: Arc<Settings>,
    /// Those of every served format.
    owner_prefixes: Vec<&'static str>,
    texts: Interner<str>,
    classes: Interner<PodClass>,
    shapes: Interner<Shape>,
    facts: Interner<Facts>,
    deployments: Interner<Reference>,
    contents: Interner<Content>,
}

impl Reader {
    pub fn new(settings: Arc<Settings>) -> Self {
        let formats = settings.served_formats().into_iter();
        Self {
            owner_prefixes: formats
                .flat_map(|format| format.contract().owner_prefixes)
                .copied()
                .collect(),
            settings,
            texts: Interner::default(),
            classes: Interner::default(),
            shapes: Interner::default(),
            facts: Interner::default(),
            deployments: Interner::default(),
            contents: Interner::default(),
        }
    }

    pub fn share_class(&mut self, class: PodClass) -> Arc<PodClass> {
        self.classes.share(class)
    }

    /// In the order in which they hold each other.
    pub fn tidy(&mut self) {
        self.classes.tidy();
        self.shapes.tidy();
        self.facts.tidy();
        self.deployments.tidy();
        self.contents.tidy();
        self.texts.tidy();
    }

    fn reference(&mut self, owner: &OwnerReference) -> Reference {
        Reference {
            api_version: self.texts.share(owner.api_version.as_str()),
            kind: self.texts.share(owner.kind.as_str()),
            name: owner.name.as_str().into(),
            uid: Some(Uid::from(owner.uid.as_str())),
        }
    }

    /// The keys that the settings copy, and those that `is_read`.
    fn metadata(&self, meta: &Meta, is_read: impl Fn(&str) -> bool) -> Metadata {
        let keep = |pairs: &[Pair], is_copied: &dyn Fn(&str) -> bool| -> TextMap {
            let kept = pairs
                .iter()
                .filter(|pair| is_read(text(&pair.key)) || is_copied(text(&pair.key)));
            kept.map(|pair| (Text::from(text(&pair.key)), Text::from(text(&pair.value))))
                .collect()
        };
        let policy = &self.settings.policy;
        Metadata {
            labels: keep(&meta.labels, &|key| policy.copies_label(key)),
            annotations: keep(&meta.annotations, &|key| policy.copies_annotation(key)),
        }
    }
}
