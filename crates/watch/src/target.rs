//! URLs of collections and objects. Names are escaped, so a user's text stays one path segment or value.

use podgroup_config::Settings;
use podgroup_index::{Encoding, Resource, Source};

/// A collection, or the part of it that selectors leave.
#[derive(Clone, Debug)]
pub struct Target {
    pub path: String,
    pub encoding: Encoding,
    fields: Vec<String>,
    labels: String,
}

fn escaped(segment: &str) -> String {
    form_urlencoded::byte_serialize(segment.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}

impl Target {
    pub fn new(api_version: &str, plural: &str, namespace: Option<&str>) -> Self {
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        let scope = namespace
            .map(|name| format!("/namespaces/{}", escaped(name)))
            .unwrap_or_default();
        let path = format!("/{root}/{api_version}{scope}/{plural}");
        Self {
            path,
            encoding: Encoding::Json,
            fields: Vec::new(),
            labels: String::new(),
        }
    }

    /// Leaves it to the server to drop other schedulers' pods, and excluded namespaces.
    pub fn of(source: &Source, settings: &Settings) -> Self {
        let ((api_version, plural), namespace) =
            (source.resource.api(), source.namespace.as_deref());
        let target = match (&source.resource, namespace) {
            (Resource::Namespaces, Some(name)) => {
                Self::new(api_version, plural, None).field("metadata.name=", name)
            }
            (Resource::Namespaces, None) => Self::new(api_version, plural, None),
            _ => (settings
                .exclude_namespaces
                .iter()
                .filter(|_| namespace.is_none()))
            .fold(Self::new(api_version, plural, namespace), |all, name| {
                all.field("metadata.namespace!=", name)
            }),
        };
        let target = target.encoded_as(source.resource.encoding());
        match &source.resource {
            Resource::Pods(scheduler) => target.field("spec.schedulerName=", scheduler),
            _ => target,
        }
    }

    pub fn encoded_as(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// `test` is a field and its operator, such as `metadata.name=`.
    pub fn field(mut self, test: &str, value: &str) -> Self {
        self.fields.push(format!(
            "{test}{}",
            value
                .replace('\\', r"\\")
                .replace(',', r"\,")
                .replace('=', r"\=")
        ));
        self
    }

    pub fn labelled(self, selector: &'static str) -> Self {
        Self {
            labels: selector.into(),
            ..self
        }
    }

    pub fn object(&self, name: &str) -> String {
        format!("{}/{}", self.path, escaped(name))
    }

    /// Empty parameters are left out.
    pub(crate) fn query(&self, parameters: &[(&str, &str)]) -> String {
        let selectors = [
            ("fieldSelector", &*self.fields.join(",")),
            ("labelSelector", &self.labels),
        ];
        let pairs = selectors
            .iter()
            .chain(parameters)
            .filter(|(_, value)| !value.is_empty());
        format!(
            "{}?{}",
            self.path,
            form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs)
                .finish()
        )
    }
}
