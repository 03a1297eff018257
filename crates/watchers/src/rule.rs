//! Adds to a workload's record what its rule says. For a custom resource, that is all that is known of it.

use crate::{Context, default_requests, stated_resources, usage_of};
use podgroup_config::{RoleTemplate, Rule};
use podgroup_plan::record::{DesiredPods, PodRequests, WorkloadInfo};
use podgroup_plan::{Requirements, Usage, keys};
use podgroup_wire::Pod;
use serde::Deserialize;
use serde_json::Value;

/// `info` has what Kubernetes' own kinds say without a rule.
pub(crate) fn apply_rule(rule: &Rule, object: &Value, info: &mut WorkloadInfo, context: &Context) {
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    let read_template = |template| read_template(template, namespace, context);
    let evaluation = rule.evaluate(object);
    if evaluation.desired_pods != DesiredPods::Unknown {
        info.desired_pods = evaluation.desired_pods;
    }
    if let DesiredPods::Roles(set) = &mut info.desired_pods {
        for (role, template) in set.roles.iter_mut().zip(evaluation.templates) {
            role.template = read_template(template);
        }
    }
    info.wants_no_pods |= evaluation.wants_no_pods;
    info.has_several_gangs = !rule.pods.gang_labels.0.is_empty() || rule.pods.group_per_pod;
    info.size = evaluation.size;
    info.size_field = evaluation.size_field;
    info.recreates_pods = rule.pods.are_recreated;
    info.min_resources_in_spec = stated_resources::from_rule(&evaluation.min_resources);
    info.queue = evaluation.queue;
    info.priority_class = evaluation.priority_class;
    info.topology = evaluation.topology;
    let helper = RoleTemplate {
        pod: evaluation.helper,
        requests: Value::Null,
    };
    info.helper = read_template(helper).map(Box::new);
}

/// Returns what the role's pods will ask for.
///
/// What cannot be read is left out. No pod can be made from it either, and the operator reports that.
fn read_template(
    template: RoleTemplate,
    namespace: &str,
    context: &Context,
) -> Option<PodRequests> {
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
        keys::is_read_by_plan(key)
            || matches!(key, keys::SKIP | keys::GANG)
            || infos.any(|info| info.mark_key.key() == key || info.pod_keys.contains(&key))
    };
    let scheduler = crate::scheduler_to_set(
        &context.settings,
        namespace,
        &pod.metadata,
        &pod.spec.scheduler_name,
    );
    let priority_class = pod.spec.priority_class_name.as_str();
    Some(PodRequests {
        usage,
        scheduler: scheduler.unwrap_or(&pod.spec.scheduler_name).into(),
        priority_class: (!priority_class.is_empty()).then(|| priority_class.into()),
        priority: None,
        metadata: context.metadata(&pod.metadata, is_read),
        min_resources: stated_resources::from_annotation(&pod.metadata),
    })
}
