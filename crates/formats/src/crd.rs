//! Generates the CustomResourceDefinitions in `crds/`, for clusters that have no scheduler installed.

use crate::{KIND, RESOURCE};
use podgroup_plan::FormatInfo;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};
use std::borrow::Cow;

const QUANTITY: &str =
    r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";

/// The schema of a map from resource names to quantities.
pub(crate) struct Amounts;

impl JsonSchema for Amounts {
    fn schema_name() -> Cow<'static, str> {
        "Amounts".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "additionalProperties": {"x-kubernetes-int-or-string": true, "pattern": QUANTITY},
        })
    }
}

pub struct Crd {
    pub info: &'static FormatInfo,
    pub spec: Schema,
    pub has_status_subresource: bool,
}

impl Crd {
    pub(crate) fn new<Spec: JsonSchema>(info: &'static FormatInfo) -> Self {
        let settings = SchemaSettings::openapi3().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        // In Kubernetes an optional field is absent, and never null.
        let absent_not_null = RecursiveTransform(|schema: &mut Schema| {
            schema.remove("nullable");
        });
        let mut spec = settings
            .with_transform(absent_not_null)
            .into_generator()
            .into_root_schema_for::<Spec>();
        spec.remove("title");
        // The schema has only the fields that we write. The API server must not prune the scheduler's other fields.
        spec.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
        Self {
            info,
            spec,
            has_status_subresource: false,
        }
    }

    pub fn to_object(&self) -> Value {
        let (group, version) = self.info.api_version.split_once('/').unwrap_or_default();
        let mut metadata = json!({"name": format!("{RESOURCE}.{group}")});
        // The API server refuses a CRD in a Kubernetes group without this annotation.
        if group.ends_with(".k8s.io") {
            metadata["annotations"] = json!({"api-approved.kubernetes.io": "unapproved, stands in for the scheduler's own"});
        }
        let mut served = json!({
            "name": version, "served": true, "storage": true,
            "additionalPrinterColumns": [
                {"name": "minMember", "type": "integer", "jsonPath": ".spec.minMember"},
                {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
            ],
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {
                "spec": self.spec,
                "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            }}},
        });
        if self.has_status_subresource {
            served["subresources"] = json!({"status": {}});
        }
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata,
            "spec": {
                "group": group, "scope": "Namespaced", "versions": [served],
                "names": {"kind": KIND, "plural": RESOURCE, "singular": "podgroup", "shortNames": ["pg"]},
            },
        })
    }
}
