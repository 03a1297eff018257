//! The URL of a collection of objects, and the encoding to ask for.

/// The form in which the API server is asked to send objects. It falls back to plain JSON if it has no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Protobuf,
    MetadataAsJson,
    MetadataAsProtobuf,
}

impl Encoding {
    /// Returns the `Accept` header for one object, or for a watch.
    pub fn accept_object(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/vnd.kubernetes.protobuf,application/json",
            Self::MetadataAsJson => {
                "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
            }
            Self::MetadataAsProtobuf => {
                "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
            }
        }
    }

    /// Returns the `Accept` header for a list.
    pub fn accept_list(self) -> &'static str {
        match self {
            Self::Json | Self::Protobuf => self.accept_object(),
            Self::MetadataAsJson => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
            }
            Self::MetadataAsProtobuf => {
                "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
            }
        }
    }
}

/// The objects of one resource, in one namespace or in all, perhaps narrowed by field selectors.
#[derive(Clone, Debug)]
pub struct Collection {
    pub path: String,
    pub encoding: Encoding,
    field_selectors: Vec<String>,
}

impl Collection {
    pub fn new(api_version: &str, resource: &str, namespace: Option<&str>) -> Self {
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        let path = match namespace {
            Some(namespace) => format!(
                "/{root}/{api_version}/namespaces/{}/{resource}",
                escape_segment(namespace)
            ),
            None => format!("/{root}/{api_version}/{resource}"),
        };
        Self {
            path,
            encoding: Encoding::Json,
            field_selectors: Vec::new(),
        }
    }

    pub fn pods(namespace: &str) -> Self {
        Self::new("v1", "pods", Some(namespace))
    }

    pub fn encoded_as(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// Keeps only the objects whose field has this value.
    pub fn with_field(mut self, field: &str, value: &str) -> Self {
        self.field_selectors
            .push(format!("{field}={}", escape_selector_value(value)));
        self
    }

    /// Keeps only the objects whose field does not have this value.
    pub fn without_field(mut self, field: &str, value: &str) -> Self {
        self.field_selectors
            .push(format!("{field}!={}", escape_selector_value(value)));
        self
    }

    /// Returns the collection whose first object the API server finds soonest, with the same permissions.
    /// A selector could make it read all objects, but RBAC may depend on one that has a name.
    pub fn cheapest_to_sample(&self) -> Self {
        let mut all = self.clone().encoded_as(Encoding::MetadataAsJson);
        all.field_selectors
            .retain(|selector| selector.starts_with("metadata.name="));
        all
    }

    /// Returns the collection of just one object's metadata. The API server reads only that object for it.
    pub fn of_one_object(&self, namespace: &str, name: &str) -> Self {
        let mut one = self.clone().encoded_as(Encoding::MetadataAsJson);
        if let Some((api, resource)) = self.path.rsplit_once('/')
            && !namespace.is_empty()
            && !api.contains("/namespaces/")
        {
            one.path = format!("{api}/namespaces/{}/{resource}", escape_segment(namespace));
        }
        one.field_selectors.clear();
        one.with_field("metadata.name", name)
    }

    pub fn object_url(&self, name: &str) -> String {
        format!("{}/{}", self.path, escape_segment(name))
    }

    /// Returns the URL with the selectors and these query parameters. Empty parameters are left out.
    pub fn url_with(&self, parameters: &[(&str, &str)]) -> String {
        let selector = self.field_selectors.join(",");
        let mut query = form_urlencoded::Serializer::new(String::new());
        for (name, value) in [("fieldSelector", selector.as_str())]
            .iter()
            .chain(parameters)
        {
            if !value.is_empty() {
                query.append_pair(name, value);
            }
        }
        format!("{}?{}", self.path, query.finish())
    }
}

fn escape_segment(segment: &str) -> String {
    let escaped: String = form_urlencoded::byte_serialize(segment.as_bytes()).collect();
    // A `+` stands for a space only in a query, not in a path.
    escaped.replace('+', "%20")
}

fn escape_selector_value(value: &str) -> String {
    value
        .replace('\\', r"\\")
        .replace(',', r"\,")
        .replace('=', r"\=")
}
