//! The stored objects of one namespace, and the log that watches read.

use podgroup_formats::Format;
use podgroup_wire::Object;
use serde_json::Value;
use std::collections::BTreeMap;
use std::rc::Rc;

pub const NAMESPACE: &str = "team";
pub const GROUPS: &str = "podgroups";
pub const PODS: &str = "pods";

/// One version of an object.
pub struct Revision {
    pub resource: &'static str,
    pub version: u64,
    pub deleted: bool,
    pub value: Value,
    pub encoded: Object,
}

#[derive(Clone)]
pub struct Cluster {
    pub format: &'static dyn Format,
    objects: BTreeMap<(&'static str, String), Rc<Revision>>,
    /// The revision with version `n` is at `n - 1`.
    pub log: Vec<Rc<Revision>>,
}

pub fn meta<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

pub fn owner_uid(object: &Value) -> Option<&str> {
    object["metadata"]["ownerReferences"][0]["uid"].as_str()
}

pub fn is_finished(pod: &Value) -> bool {
    pod["status"]["phase"] == "Succeeded"
}

pub fn is_live(pod: &Value) -> bool {
    !is_finished(pod) && pod["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_placed(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_string()
}

impl Cluster {
    pub fn new(format: &'static dyn Format) -> Self {
        Self {
            format,
            objects: BTreeMap::new(),
            log: Vec::new(),
        }
    }

    pub fn version(&self) -> u64 {
        self.log.len() as u64
    }

    pub fn mark_place(&self) -> (&'static str, &'static str) {
        let mark = self.format.info().mark_key;
        (mark.metadata_field(), mark.key())
    }

    pub fn mark<'a>(&self, pod: &'a Value) -> Option<&'a str> {
        let (map, key) = self.mark_place();
        pod["metadata"][map][key].as_str()
    }

    pub fn get(&self, resource: &'static str, name: &str) -> Option<Rc<Revision>> {
        self.objects.get(&(resource, name.into())).cloned()
    }

    pub fn all(&self, resource: &str) -> Vec<Rc<Revision>> {
        self.objects
            .values()
            .filter(|each| each.resource == resource)
            .cloned()
            .collect()
    }

    pub fn everything(&self) -> impl Iterator<Item = &Value> {
        self.objects.values().map(|each| &each.value)
    }

    /// `None` if the name is taken.
    pub fn create(&mut self, resource: &'static str, mut value: Value) -> Option<Rc<Revision>> {
        value["metadata"]["uid"] =
            format!("00000000-0000-0000-0000-{:012}", self.version() + 1).into();
        value["metadata"]["namespace"] = NAMESPACE.into();
        self.get(resource, meta(&value, "name"))
            .is_none()
            .then(|| self.record(resource, value, false))
    }

    /// An edit that changes nothing makes no new version.
    pub fn edit(&mut self, object: &Rc<Revision>, change: impl FnOnce(&mut Value)) -> Rc<Revision> {
        let mut value = object.value.clone();
        change(&mut value);
        if value == object.value {
            object.clone()
        } else {
            self.record(object.resource, value, false)
        }
    }

    pub fn delete(&mut self, object: &Revision) {
        self.record(object.resource, object.value.clone(), true);
    }

    fn record(&mut self, resource: &'static str, mut value: Value, deleted: bool) -> Rc<Revision> {
        let (version, key) = (
            self.version() + 1,
            (resource, meta(&value, "name").to_owned()),
        );
        value["metadata"]["resourceVersion"] = version.to_string().into();
        let revision = Rc::new(Revision {
            resource,
            version,
            deleted,
            encoded: Object::from(&value),
            value,
        });
        self.log.push(revision.clone());
        match deleted {
            true => self.objects.remove(&key),
            false => self.objects.insert(key, revision.clone()),
        };
        revision
    }
}
