//! A workload's record: what it says about its pods.

use super::Reader;
use crate::store::{Record, Update};
use crate::wire::{Meta, Object, Unreadable};
use podgroup_config::{Kind, Reader as How, Rule};
use podgroup_rules::record::{Demand, Facts, Workload};
use podgroup_rules::{Text, Uid, keys};
use serde::Deserialize;
use serde::de::IgnoredAny;

impl Record for Workload {
    fn hideable_uid(&self) -> Option<&Uid> {
        Some(&self.uid)
    }
}

/// The fields of all the built-in kinds.
#[derive(Default, Deserialize)]
#[serde(default)]
struct BuiltIn {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    pod_management_policy: Option<String>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: Option<bool>,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: TemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec {
    scheduler_name: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
    update_revision: Option<Text>,
    desired_number_scheduled: u32,
    succeeded: u32,
    failed_indexes: String,
    uncounted_terminated_pods: Uncounted,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Uncounted {
    succeeded: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

/// How many indexes a list such as `1,3-5` has.
fn count_indexes(list: &str) -> u32 {
    let span = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        last.parse::<u32>()
            .ok()?
            .checked_sub(first.parse().ok()?)?
            .checked_add(1)
    };
    list.split(',')
        .filter_map(span)
        .fold(0, u32::saturating_add)
}

fn job(spec: &Spec, status: &Status) -> (Demand, bool) {
    let parallelism = spec.parallelism.unwrap_or(1);
    // Without completions, a Job starts no more pods once one has succeeded.
    let completions = spec.completions.unwrap_or(parallelism);
    let parallel = parallelism.min(completions);
    let done = [
        status.succeeded,
        status.uncounted_terminated_pods.succeeded.len() as u32,
        count_indexes(&status.failed_indexes),
    ];
    let remaining = done
        .into_iter()
        .fold(completions, u32::saturating_sub)
        .min(parallel);
    let has_ended = status
        .conditions
        .iter()
        .any(|each| matches!(&*each.r#type, "Complete" | "Failed") && each.status == "True");
    (
        Demand::Waves {
            parallel,
            remaining,
        },
        has_ended || parallel == 0 || spec.suspend == Some(true),
    )
}

fn built_in(how: &How, object: &Object) -> Result<(Meta, Facts), Unreadable> {
    let BuiltIn {
        metadata,
        spec,
        status,
    } = object.json()?;
    let count = spec.replicas.unwrap_or(1);
    let (demand, idle) = match how {
        How::Job => job(&spec, &status),
        // Its first pods exist before its first status does.
        How::DaemonSet if status.observed_generation.is_none() => (Demand::Unknown, false),
        How::DaemonSet => {
            let count = status.desired_number_scheduled;
            (
                Demand::Replicas {
                    count,
                    field: "the number of matching nodes",
                },
                count == 0,
            )
        }
        How::StatefulSet if spec.pod_management_policy.as_deref() != Some("Parallel") => {
            (Demand::OneAtATime { count }, count == 0)
        }
        _ => (
            Demand::Replicas {
                count,
                field: "spec.replicas",
            },
            count == 0,
        ),
    };
    let (scheduler, newest_revision) = (spec.template.spec.scheduler_name, status.update_revision);
    Ok((
        metadata,
        Facts {
            scheduler,
            idle,
            demand,
            newest_revision,
            ..Facts::default()
        },
    ))
}

fn by_rule(rule: &Rule, object: &Object) -> Result<(Meta, Facts), Unreadable> {
    let result = rule.evaluate(&object.json()?);
    let several_gangs = !rule.pods.gang_labels.0.is_empty();
    Ok((
        object.metadata()?,
        Facts {
            demand: result.demand,
            idle: result.idle,
            several_gangs,
            ..Facts::default()
        },
    ))
}

impl Reader {
    /// Without a kind, the object is a Namespace.
    pub fn workload(
        &mut self,
        kind: Option<&Kind>,
        object: &Object,
    ) -> Result<Update<(Text, Text), Workload>, Unreadable> {
        let read = match kind.map(|kind| &kind.reader) {
            Some(How::Rule(rule)) => by_rule(rule, object),
            Some(how) => built_in(how, object),
            None => Ok((object.metadata()?, Facts::default())),
        };
        let (meta, mut facts) = read.or_else(|Unreadable(cause)| {
            let demand = Demand::Unreadable(podgroup_rules::quoted(&cause).into());
            Ok::<_, Unreadable>((
                object.metadata()?,
                Facts {
                    demand,
                    ..Facts::default()
                },
            ))
        })?;
        facts.metadata = self.metadata(&meta, |key| {
            [keys::MIN_MEMBER, keys::QUEUE].contains(&key)
                || self
                    .owner_prefixes
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
        });
        let deployment = meta
            .controller()
            .filter(|owner| owner.kind == "Deployment" && owner.api_version.starts_with("apps/"));
        let deployment = deployment
            .map(|owner| self.reference(owner))
            .map(|owner| self.deployments.share(owner));
        let workload = Workload {
            uid: meta.uid.as_str().into(),
            deleting: meta.deletion_timestamp.is_some(),
            deployment,
            facts: self.facts.share(facts),
        };
        let key = (
            self.texts.share(meta.namespace.as_str()),
            meta.name.as_str().into(),
        );
        Ok(Update {
            key: Some(key),
            version: meta.version(),
            record: Some(workload),
        })
    }
}
