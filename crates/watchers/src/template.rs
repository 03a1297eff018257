//! The field that is read of a workload's pod template.

use podgroup_plan::Text;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PodTemplate {
    pub spec: PodTemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodTemplateSpec {
    pub scheduler_name: Option<Text>,
}
