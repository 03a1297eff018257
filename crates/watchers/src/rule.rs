//! Adds to a workload's record what its rule says. For a custom resource, that is all that is known of it.

use crate::gang::gang_of_part;
use crate::{Context, default_requests, stated_resources, usage_of};
use podgroup_config::{Excerpt, RoleTemplate, Rule};
use podgroup_plan::record::{DesiredPods, Part, PodRequests, Role, RuleInput, WorkloadInfo};
use podgroup_plan::{Requirements, Text, Usage, keys, quoted};
use podgroup_wire::{DecodeError, Object, ObjectMeta, Pod};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::Arc;
use uuid::Uuid;

/// `info` has what Kubernetes' own kinds say without a rule. The workload's record has to keep the returned value.
pub(crate) fn apply_rule(
    rule: &Rule,
    object: &Object,
    namespace: &str,
    info: &mut WorkloadInfo,
    context: &mut Context,
) -> Result<Arc<RuleInput>, DecodeError> {
    let (input, result) = result_of(rule, object, namespace, context)?;
    let native = std::mem::replace(info, WorkloadInfo::clone(&result));
    if info.desired_pods == DesiredPods::Unknown {
        info.desired_pods = native.desired_pods;
    }
    info.wants_no_pods |= native.wants_no_pods;
    info.scheduler = native.scheduler;
    info.newest_revision = native.newest_revision;
    info.first_index = native.first_index;
    Ok(input)
}

/// Returns what an object adds to a gang, if its labels make it a part under one of these rules.
pub(crate) fn read_part(
    rules: &[Rule],
    object: &Object,
    metadata: &ObjectMeta,
    context: &mut Context,
) -> Result<Option<Part>, DecodeError> {
    let with_gang = |rule| Some((rule, gang_of_part(rule, metadata)?));
    let Some((rule, (workload, group))) = rules.iter().find_map(with_gang) else {
        return Ok(None);
    };
    let (rule_input, result) = result_of(rule, object, &metadata.namespace, context)?;
    Ok(Some(Part {
        workload,
        group,
        created: metadata.created(),
        desired_pods: result.desired_pods.clone(),
        rule_input,
    }))
}

/// Evaluates the rule, unless the result for the same input is still known.
fn result_of(
    rule: &Rule,
    object: &Object,
    namespace: &str,
    context: &mut Context,
) -> Result<(Arc<RuleInput>, Arc<WorkloadInfo>), DecodeError> {
    let excerpt = rule.excerpt(object.json()?);
    let kind = rule.kind.as_deref().unwrap_or_default();
    let scope = Uuid::new_v5(
        &Uuid::NAMESPACE_OID,
        format!("{}/{kind}/{namespace}", rule.name.0).as_bytes(),
    );
    let input = RuleInput(Uuid::new_v5(&scope, excerpt.as_bytes()).into_bytes());
    Ok(context.rule_results.get(&input).unwrap_or_else(|| {
        let input = Arc::new(input);
        let result = evaluate(rule, &excerpt, namespace, context);
        let result = context.workload_infos.intern(result);
        context.rule_results.insert(input.clone(), result.clone());
        (input, result)
    }))
}

fn evaluate(rule: &Rule, excerpt: &Excerpt, namespace: &str, context: &Context) -> WorkloadInfo {
    let evaluation = match excerpt.decode() {
        Ok(object) if rule.filters_by_template() && !has_matching_template(rule, &object) => {
            return WorkloadInfo::default();
        }
        Ok(object) => rule.evaluate(&object),
        Err(cause) => rule.failure(&cause),
    };
    let read_template = |template| read_template(template, namespace, context);
    let mut desired_pods = evaluation.desired_pods;
    if let DesiredPods::Roles(set) = &mut desired_pods {
        for (role, mut template) in set.roles.iter_mut().zip(evaluation.templates) {
            let unreadable = unreadable_amount(&template).map(Text::from);
            role.unreadable_amount = role.unreadable_amount.take().or(unreadable);
            role.leader_template = read_template(RoleTemplate::of_pod(template.leader.take()));
            role.template = read_template(template);
        }
        limit_resources(&mut set.roles);
    }
    WorkloadInfo {
        desired_pods,
        wants_no_pods: evaluation.wants_no_pods,
        has_several_gangs: !rule.pods.gang_labels.0.is_empty() || rule.pods.group_per_pod,
        size: evaluation.size,
        size_field: evaluation.size_field,
        recreates_pods: evaluation.recreates_pods,
        min_resources_in_spec: stated_resources::from_rule(&evaluation.min_resources),
        queue: evaluation.queue,
        priority_class: evaluation.priority_class,
        topology: evaluation.topology,
        helper: read_template(RoleTemplate::of_pod(evaluation.helper)).map(Box::new),
        ..WorkloadInfo::default()
    }
}

fn has_matching_template(rule: &Rule, object: &Value) -> bool {
    let spec = object
        .pointer("/spec/jobTemplate/spec")
        .unwrap_or(&object["spec"]);
    let labels = &spec["template"]["metadata"]["labels"];
    rule.pods
        .match_labels
        .iter()
        .all(|(key, value)| labels[&**key] == **value)
}

/// A reservation adds up every role's resources for each stage, so their number is limited for all roles together.
fn limit_resources(roles: &mut [Role]) {
    let templates = roles
        .iter()
        .flat_map(|role| role.template.iter().chain(&role.leader_template));
    let totals = templates.map(|template| &template.usage.total);
    let names: BTreeSet<_> = totals
        .flat_map(|total| total.requests.keys().chain(total.limits.keys()))
        .collect();
    if names.len() > Usage::MAX_RESOURCES {
        for role in roles {
            for template in role.template.iter_mut().chain(&mut role.leader_template) {
                template.usage.drop_extended_resources();
            }
        }
    }
}

/// Says why [`read_template`] will miss some of what the role's pods ask for, if it will.
fn unreadable_amount(template: &RoleTemplate) -> Option<String> {
    if !template.requests.is_null() {
        let cause = stated_resources::read(&template.requests).err()?;
        return Some(format!("in its requests, {cause}"));
    }
    template.pod["spec"].get("containers")?;
    let decode = |pod: Value| Pod::deserialize(pod).map_err(|cause| cause.to_string());
    let cause = default_requests(template.pod.clone())
        .and_then(decode)
        .err()?;
    Some(format!("its pod template has the fault {}", quoted(&cause)))
}

/// Returns what the role's pods will ask for. What cannot be read is left out.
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
            has_too_many_resources: false,
        },
        Err(_) => usage_of(&pod).ok()?,
    };
    let formats = context.settings.served_formats();
    let is_read = |key: &str| {
        let mut infos = formats.iter().map(|format| format.info());
        keys::is_read_by_plan(key)
            || matches!(key, keys::SKIP | keys::GANG)
            || infos.any(|info| info.keys.mark.key() == key || info.pod_keys.contains(&key))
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
