//! CustomResourceDefinitions, for clusters that have no scheduler installed.

use podgroup_rules::Contract;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};
use std::borrow::Cow;

const QUANTITY: &str =
    r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";

/// Quantities by resource name.
pub(crate) struct Amounts;

impl JsonSchema for Amounts {
    fn schema_name() -> Cow<'static, str> {
        "Amounts".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": true, "pattern": QUANTITY}})
    }
}

pub struct Definition {
    pub contract: &'static Contract,
    pub spec: Schema,
    pub has_status_subresource: bool,
}

impl Definition {
    pub(crate) fn of<Spec: JsonSchema>(contract: &'static Contract) -> Self {
        let settings = SchemaSettings::openapi3().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let absent_not_null =
            RecursiveTransform(|schema: &mut Schema| drop(schema.remove("nullable")));
        let mut spec = settings
            .with_transform(absent_not_null)
            .into_generator()
            .into_root_schema_for::<Spec>();
        spec.remove("title");
        // The scheduler has fields that we never write, and must not lose them.
        spec.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
        Self {
            contract,
            spec,
            has_status_subresource: false,
        }
    }

    pub fn to_object(&self) -> Value {
        let (group, version) = self
            .contract
            .api_version
            .split_once('/')
            .unwrap_or_default();
        let mut metadata = json!({"name": format!("podgroups.{group}")});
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
                "names": {"kind": "PodGroup", "plural": "podgroups", "singular": "podgroup", "shortNames": ["pg"]},
            },
        })
    }
}
