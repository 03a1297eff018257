//! The configuration file's keys. They are a stored format: never rename or remove one.

use crate::rule::{BuiltIn, Rule};
use crate::values::{FormatName, Key, List, Name, OptionalName, Span};
use crate::yaml::{self, Invalid};
use crate::{Kind, Settings};
use podgroup_rules::{GroupWrite, QueueSource, Text};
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
    idle_group_ttl: Option<Span>,
    cap_gang_during_rollout: Option<bool>,
    queue_from: Option<List<QueueSource>>,
    default_queue: Option<OptionalName>,
    group_writes: Option<List<GroupWrite>>,
    copy_label_prefixes: Option<List<Key>>,
    copy_annotation_prefixes: Option<List<Key>>,
    workloads: Option<List<BuiltIn>>,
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

fn unplaced<T>(value: T) -> Spanned<T> {
    Spanned::new(
        value,
        serde_saphyr::Location::UNKNOWN,
        serde_saphyr::Location::UNKNOWN,
    )
}

impl ConfigFile {
    pub const MAX_MIB: usize = 1;

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        Ok(yaml::document(bytes, Self::MAX_MIB)?.unwrap_or_default())
    }

    pub(crate) fn apply_to(self, mut settings: Settings) -> Result<Settings, Invalid> {
        if let Some(empty) = self
            .scheduler_names
            .as_ref()
            .filter(|names| names.value.0.is_empty())
        {
            let message =
                "schedulerNames: name at least one; to stop all changes to groups, set groupWrites: []".into();
            return Err(Invalid {
                line: Some(empty.referenced.line()),
                message,
            });
        }
        let keys = |list: List<Key>| list.0.into_iter().map(|key| key.0).collect();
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
            self.idle_group_ttl.map(|span| span.0),
        );
        set(
            &mut policy.cap_gang_during_rollout,
            self.cap_gang_during_rollout,
        );
        set(&mut policy.queue_from, self.queue_from.map(|list| list.0));
        set(
            &mut policy.default_queue,
            self.default_queue.map(|queue| queue.0.map(|name| name.0)),
        );
        set(
            &mut policy.group_writes,
            self.group_writes.map(|list| list.0),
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
        settings.formats.extend(
            self.pod_group_formats
                .into_iter()
                .flatten()
                .map(|(name, format)| (name.0, format.0)),
        );

        let mut built_in = Vec::new();
        for rules in self.workloads.unwrap_or_default().0 {
            if !settings.workloads.contains(&rules.name.into()) {
                settings.workloads.push(rules.name.into());
                built_in.extend(rules.load()?);
            }
        }
        for (position, rule) in self.workload_rules.into_iter().flatten().enumerate() {
            let problem = if position < MAX_RULES {
                rule.value
                    .problem_beside(settings.rules.iter().map(|rule| &**rule).chain(&built_in))
            } else {
                Some(format!("there may be at most {MAX_RULES} rules"))
            };
            if let Some(problem) = problem {
                let message = format!("workloadRules[{position}]: {problem}");
                return Err(Invalid {
                    line: Some(rule.referenced.line()),
                    message,
                });
            }
            settings.rules.push(Arc::new(rule.value));
        }
        settings.rules.extend(built_in.into_iter().map(|rule| {
            Arc::new(Rule {
                built_in: true,
                ..rule
            })
        }));
        settings.kinds = Kind::built_in()
            .chain(settings.rules.iter().filter_map(Rule::watched_kind))
            .collect();
        Ok(settings)
    }
}

/// A file with every key, which gives these settings again.
impl From<&Settings> for ConfigFile {
    fn from(settings: &Settings) -> Self {
        let policy = &settings.policy;
        let schedulers = policy.scheduler_names.iter().cloned().map(Name);
        let format = |name: Name| {
            settings
                .format_of(&name.0)
                .map(|format| (name, FormatName(format)))
        };
        let own_rules = settings.rules.iter().filter(|rule| !rule.built_in);
        Self {
            scheduler_names: Some(unplaced(schedulers.clone().collect())),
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
            idle_group_ttl: Some(Span(policy.idle_group_ttl)),
            cap_gang_during_rollout: Some(policy.cap_gang_during_rollout),
            queue_from: Some(List(policy.queue_from.clone())),
            default_queue: Some(OptionalName(policy.default_queue.clone().map(Name))),
            group_writes: Some(List(policy.group_writes.clone())),
            copy_label_prefixes: Some(
                policy
                    .copy_label_prefixes
                    .iter()
                    .cloned()
                    .map(Key)
                    .collect(),
            ),
            copy_annotation_prefixes: Some(
                policy
                    .copy_annotation_prefixes
                    .iter()
                    .cloned()
                    .map(Key)
                    .collect(),
            ),
            workloads: Some(
                settings
                    .workloads
                    .iter()
                    .filter_map(|name| name.parse().ok())
                    .collect(),
            ),
            workload_rules: Some(own_rules.map(|rule| unplaced(Rule::clone(rule))).collect()),
        }
    }
}
