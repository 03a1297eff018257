//! The keys of the settings file. Users' files have them, so none may ever be renamed or removed.

use crate::builtin::RuleSet;
use crate::rule::Rule;
use crate::values::{
    DurationValue, FormatName, List, Name, OptionalName, QualifiedName, StructureField,
};
use crate::yaml::{self, InvalidFile};
use crate::{Origin, Settings, WorkloadKind};
use podgroup_formats::TopologyLevel;
use podgroup_plan::{GroupWrite, QueueSource, Text};
use serde::{Deserialize, Serialize};
use serde_saphyr::Spanned;
use std::collections::BTreeMap;
use std::sync::Arc;

const MAX_RULES: usize = 32;

/// A key that is absent, or has no value, keeps the flag's value or the default.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "keys with values, such as schedulerNames: [volcano]"
)]
pub struct ConfigFile {
    scheduler_names: Option<Spanned<List<Name>>>,
    pod_group_formats: Option<BTreeMap<Name, FormatName>>,
    exclude_namespaces: Option<List<Name>>,
    inherit_owner_annotations: Option<bool>,
    #[serde(rename = "idleGroupTTL")]
    idle_group_ttl: Option<DurationValue>,
    partial_gang_timeout: Option<DurationValue>,
    cap_gang_during_rollout: Option<bool>,
    queue_from: Option<List<QueueSource>>,
    default_queue: Option<OptionalName>,
    queue_label_key: Option<QualifiedName>,
    group_writes: Option<List<GroupWrite>>,
    disabled_group_fields: Option<List<StructureField>>,
    copy_label_prefixes: Option<List<QualifiedName>>,
    copy_annotation_prefixes: Option<List<QualifiedName>>,
    topology_levels: Option<BTreeMap<Name, Spanned<TopologyLevel>>>,
    set_scheduler_name: Option<BTreeMap<Name, Spanned<Name>>>,
    workloads: Option<List<RuleSet>>,
    workload_rules: Option<Vec<Spanned<Rule>>>,
}

fn set<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}

fn names<C: FromIterator<Text>>(list: List<Name>) -> C {
    list.0.into_iter().map(|name| name.0).collect()
}

fn without_location<T>(value: T) -> Spanned<T> {
    Spanned::new(
        value,
        serde_saphyr::Location::UNKNOWN,
        serde_saphyr::Location::UNKNOWN,
    )
}

impl ConfigFile {
    pub const MAX_MIB: usize = 1;

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, InvalidFile> {
        Ok(yaml::document(bytes, Self::MAX_MIB)?.unwrap_or_default())
    }

    pub(crate) fn apply_to(self, mut settings: Settings) -> Result<Settings, InvalidFile> {
        if let Some(list) = &self.scheduler_names
            && list.value.0.is_empty()
        {
            let message =
                "schedulerNames: name at least one; to stop all changes to groups, set groupWrites: []".into();
            return Err(InvalidFile {
                line: Some(list.referenced.line()),
                message,
            });
        }
        let keys = |list: List<QualifiedName>| list.0.into_iter().map(|key| key.0).collect();
        let policy = &mut settings.policy;
        set(
            &mut policy.scheduler_names,
            self.scheduler_names.map(|list| names(list.value)),
        );
        set(
            &mut policy.inherit_owner_annotations,
            self.inherit_owner_annotations,
        );
        set(
            &mut policy.idle_group_ttl,
            self.idle_group_ttl.map(|ttl| ttl.0),
        );
        set(
            &mut policy.cap_gang_during_rollout,
            self.cap_gang_during_rollout,
        );
        set(
            &mut policy.partial_gang_timeout,
            self.partial_gang_timeout
                .map(|timeout| Some(timeout.0).filter(|timeout| !timeout.is_zero())),
        );
        set(&mut policy.queue_from, self.queue_from.map(|list| list.0));
        set(
            &mut policy.default_queue,
            self.default_queue.map(|queue| queue.0.map(|name| name.0)),
        );
        set(
            &mut policy.queue_label_key,
            self.queue_label_key.map(|key| Some(key.0)),
        );
        set(
            &mut policy.group_writes,
            self.group_writes.map(|list| list.0),
        );
        set(
            &mut policy.disabled_group_fields,
            self.disabled_group_fields
                .map(|list| list.0.iter().map(|field| field.0).collect()),
        );
        set(
            &mut policy.copy_label_prefixes,
            self.copy_label_prefixes.map(keys),
        );
        set(
            &mut policy.copy_annotation_prefixes,
            self.copy_annotation_prefixes.map(keys),
        );
        set(
            &mut settings.exclude_namespaces,
            self.exclude_namespaces.map(names),
        );
        for (scheduler, format) in self.pod_group_formats.unwrap_or_default() {
            settings.formats.insert(scheduler.0, format.0);
        }

        for (name, level) in self.topology_levels.unwrap_or_default() {
            let terms = level.value.terms().map_err(|problem| InvalidFile {
                line: Some(level.referenced.line()),
                message: format!("topologyLevels.{}: {problem}", name.0),
            })?;
            settings.policy.topology_levels.insert(name.0, terms);
        }
        for (namespace, scheduler) in self.set_scheduler_name.unwrap_or_default() {
            if !settings.policy.serves(&scheduler.value.0) {
                return Err(InvalidFile {
                    line: Some(scheduler.referenced.line()),
                    message: format!(
                        "setSchedulerName.{}: {} is not served; add it to schedulerNames",
                        namespace.0, scheduler.value.0
                    ),
                });
            }
            settings
                .schedulers_to_set
                .insert(namespace.0, scheduler.value.0);
        }

        let mut built_in_rules = switch_on(self.workloads.unwrap_or_default(), &mut settings)?;
        for (position, rule) in self.workload_rules.into_iter().flatten().enumerate() {
            let invalid = |problem: String| InvalidFile {
                line: Some(rule.referenced.line()),
                message: format!("workloadRules[{position}]: {problem}"),
            };
            if position >= MAX_RULES {
                return Err(invalid(format!("there may be at most {MAX_RULES} rules")));
            }
            let other_rules = settings
                .rules
                .iter()
                .map(|rule| &**rule)
                .chain(&built_in_rules);
            rule.value.validate(other_rules).map_err(invalid)?;
            settings.rules.push(Arc::new(rule.value));
        }
        // Only an owner's rule can share its kind with a user's rule, and the user's wins.
        built_in_rules.retain(|built_in| {
            !settings
                .rules
                .iter()
                .any(|rule| rule.has_same_kind_as(built_in))
        });
        settings
            .rules
            .extend(built_in_rules.into_iter().map(Arc::new));
        settings.kinds = WorkloadKind::all(&settings.rules);
        Ok(settings)
    }
}

/// Adds the rule sets to `settings.workloads`, and returns their rules. A rule that two sets have counts once.
fn switch_on(sets: List<RuleSet>, settings: &mut Settings) -> Result<Vec<Rule>, InvalidFile> {
    let mut rules: Vec<Rule> = Vec::new();
    for set in sets.0 {
        let name = Text::from(set.name);
        if !settings.workloads.contains(&name) {
            settings.workloads.push(name);
            let mut added = set.load()?;
            added.retain(|new| rules.iter().all(|rule| rule.name != new.name));
            rules.extend(added);
        }
    }
    // The pods of a gang with parts also fit the rule of the parts' own kind, which therefore has to come later.
    rules.sort_by_key(|rule| rule.parts.is_none());
    Ok(rules)
}

/// The result has every key, and reading it gives the same settings again.
impl From<&Settings> for ConfigFile {
    fn from(settings: &Settings) -> Self {
        let policy = &settings.policy;
        let schedulers = policy.scheduler_names.iter().cloned().map(Name);
        let format = |name: Name| {
            settings
                .format_of(&name.0)
                .map(|format| (name, FormatName(format)))
        };
        let own_rules = settings
            .rules
            .iter()
            .filter(|rule| rule.origin == Origin::User);
        let levels = policy.topology_levels.iter().filter_map(|(name, terms)| {
            Some((
                Name(name.clone()),
                without_location(TopologyLevel::from_terms(terms)?),
            ))
        });
        let schedulers_to_set = settings
            .schedulers_to_set
            .iter()
            .map(|(namespace, scheduler)| {
                (
                    Name(namespace.clone()),
                    without_location(Name(scheduler.clone())),
                )
            });
        Self {
            scheduler_names: Some(without_location(schedulers.clone().collect())),
            pod_group_formats: Some(schedulers.filter_map(format).collect()),
            exclude_namespaces: Some(
                settings
                    .exclude_namespaces
                    .iter()
                    .cloned()
                    .map(Name)
                    .collect(),
            ),
            inherit_owner_annotations: Some(policy.inherit_owner_annotations),
            idle_group_ttl: Some(DurationValue(policy.idle_group_ttl)),
            partial_gang_timeout: Some(DurationValue(
                policy.partial_gang_timeout.unwrap_or_default(),
            )),
            cap_gang_during_rollout: Some(policy.cap_gang_during_rollout),
            queue_from: Some(List(policy.queue_from.clone())),
            default_queue: Some(OptionalName(policy.default_queue.clone().map(Name))),
            queue_label_key: policy.queue_label_key.clone().map(QualifiedName),
            group_writes: Some(List(policy.group_writes.clone())),
            disabled_group_fields: Some(
                policy
                    .disabled_group_fields
                    .iter()
                    .copied()
                    .map(StructureField)
                    .collect(),
            ),
            copy_label_prefixes: Some(
                policy
                    .copy_label_prefixes
                    .iter()
                    .cloned()
                    .map(QualifiedName)
                    .collect(),
            ),
            copy_annotation_prefixes: Some(
                policy
                    .copy_annotation_prefixes
                    .iter()
                    .cloned()
                    .map(QualifiedName)
                    .collect(),
            ),
            topology_levels: Some(levels.collect()),
            set_scheduler_name: Some(schedulers_to_set.collect()),
            workloads: Some(
                settings
                    .workloads
                    .iter()
                    .filter_map(|name| name.parse().ok())
                    .collect(),
            ),
            workload_rules: Some(
                own_rules
                    .map(|rule| without_location(Rule::clone(rule)))
                    .collect(),
            ),
        }
    }
}
