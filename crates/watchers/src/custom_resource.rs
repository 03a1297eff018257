//! Reads which pods a custom resource wants, by running its workload rule.

use crate::{Context, default_requests, stated_resources, usage_of};
use podgroup_config::{RoleTemplate, Rule};
use podgroup_plan::record::{DesiredPods, PodRequests, WorkloadInfo};
use podgroup_plan::{Requirements, Usage, keys};
use podgroup_wire::{DecodeError, Object, ObjectMeta, Pod};
use serde::Deserialize;

pub(crate) fn read(
    rule: &Rule,
    object: &Object,
    context: &Context,
) -> Result<(ObjectMeta, WorkloadInfo), DecodeError> {
    let mut evaluation = rule.evaluate(&object.json()?);
    if let DesiredPods::Roles(set) = &mut evaluation.desired_pods {
        set.min_resources = stated_resources::from_rule(&evaluation.min_resources);
        for (role, template) in set.roles.iter_mut().zip(evaluation.templates) {
            role.template = read_template(template, context);
        }
    }
    let info = WorkloadInfo {
        desired_pods: evaluation.desired_pods,
        wants_no_pods: evaluation.wants_no_pods,
        has_several_gangs: !rule.pods.gang_labels.0.is_empty(),
        ..WorkloadInfo::default()
    };
    Ok((object.metadata()?, info))
}

/// Returns what the role's pods will ask for.
///
/// What cannot be read is left out. No pod can be made from it either, and the operator reports that.
fn read_template(template: RoleTemplate, context: &Context) -> Option<PodRequests> {
    if template.pod.is_null() && template.requests.is_null() {
        return None;
    }
    let with_defaults = default_requests(template.pod.clone()).unwrap_or(template.pod);
    let pod = Pod::deserialize(with_defaults).unwrap_or_default();
    let usage = match stated_resources::read(&template.requests) {
        Ok(requests) => Usage {
            pods: 1,
            total: Requirements {
                requests,
                ..Requirements::default()
            },
        },
        Err(_) => usage_of(&pod).ok()?,
    };
    let formats = context.settings.served_formats();
    let is_read = |key: &str| {
        let mut infos = formats.iter().map(|format| format.info());
        matches!(key, keys::QUEUE | keys::SKIP | keys::GANG)
            || infos.any(|info| info.mark_key.key() == key || info.pod_keys.contains(&key))
    };
    let priority_class = pod.spec.priority_class_name.as_str();
    Some(PodRequests {
        usage,
        scheduler: pod.spec.scheduler_name.as_str().into(),
        priority_class: (!priority_class.is_empty()).then(|| priority_class.into()),
        metadata: context.metadata(&pod.metadata, is_read),
        min_resources: stated_resources::from_annotation(&pod.metadata),
    })
}
