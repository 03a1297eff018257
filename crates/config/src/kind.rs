//! The kinds of workload that are watched.

use crate::native::{NATIVE_KINDS, Schema, api_group};
use crate::rule::validate_kind;
use crate::{Origin, Rule};
use podgroup_plan::Text;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadKind {
    pub api_version: Text,
    pub kind: Text,
    /// The plural name that URLs and RBAC rules use.
    pub resource: Text,
    pub schema: Schema,
    rule: Option<Arc<Rule>>,
    /// The rules that read objects of this kind as the parts of their gangs.
    pub rules_for_parts: Vec<Rule>,
}

impl WorkloadKind {
    pub(crate) fn always_watched() -> impl Iterator<Item = Self> {
        NATIVE_KINDS
            .into_iter()
            .map(|(api_version, kind, resource, schema)| Self {
                api_version: api_version.into(),
                kind: kind.into(),
                resource: resource.into(),
                schema,
                rule: None,
                rules_for_parts: Vec::new(),
            })
    }

    /// Returns the kinds to watch under these rules: Kubernetes' own, and then those of the rules.
    pub(crate) fn all(rules: &[Arc<Rule>]) -> Vec<Arc<Self>> {
        let mut kinds: Vec<_> = Self::always_watched().collect();
        for rule in rules {
            if let Some(kind) = Self::find_or_add(&mut kinds, rule) {
                kind.rule = Some(rule.clone());
            }
            if let Some(rule) = rule.for_parts()
                && let Some(kind) = Self::find_or_add(&mut kinds, &rule)
            {
                kind.rules_for_parts.push(rule);
            }
        }
        kinds.into_iter().map(Arc::new).collect()
    }

    /// Returns the kind that a rule reads, or `None` for a rule that groups pods by their labels alone.
    fn find_or_add<'a>(kinds: &'a mut Vec<Self>, rule: &Rule) -> Option<&'a mut Self> {
        let api_version = rule.api_version.clone()?.0;
        let kind = rule.kind.clone()?.0;
        let is_it = |known: &Self| known.kind == kind && known.api_version == api_version;
        if let Some(position) = kinds.iter().position(is_it) {
            return kinds.get_mut(position);
        }
        let resource = match &rule.resource {
            Some(name) => name.0.clone(),
            None => plural(&kind).into(),
        };
        kinds.push(Self {
            api_version,
            kind,
            resource,
            schema: Schema::Custom,
            rule: None,
            rules_for_parts: Vec::new(),
        });
        kinds.last_mut()
    }

    /// Returns a kind that is not watched, by which the metadata of one object can be read.
    /// Anyone can write an owner reference, so this fails for a kind that no rule could name either.
    pub fn unwatched(api_version: &Text, kind: &Text) -> Option<Self> {
        validate_kind(api_version, kind).ok()?;
        Some(Self {
            api_version: api_version.clone(),
            kind: kind.clone(),
            resource: plural(kind).into(),
            schema: Schema::Custom,
            rule: None,
            rules_for_parts: Vec::new(),
        })
    }

    pub fn rule(&self) -> Option<&Rule> {
        self.rule.as_deref()
    }

    /// Returns whether the kind is watched only for the values on it, so that a cluster may lack it or deny it to us.
    pub fn is_only_an_owner(&self) -> bool {
        match self.rule() {
            Some(rule) => rule.origin == Origin::OwnerOnly,
            None => self.schema == Schema::CronJob,
        }
    }

    /// Returns whether it is no fault if the kind is not installed.
    pub fn may_be_missing(&self) -> bool {
        self.is_only_an_owner()
            || self
                .rule()
                .is_some_and(|rule| rule.origin == Origin::Optional)
    }

    /// Returns whether the kind rolls ReplicaSets, as a Deployment does.
    pub fn rolls_replica_sets(&self) -> bool {
        self.schema == Schema::Deployment || self.rule().is_some_and(|rule| rule.replicas.is_some())
    }

    /// Compares the kind and the API group, but not the version.
    pub fn matches(&self, api_version: &str, kind: &str) -> bool {
        *self.kind == *kind && api_group(&self.api_version) == api_group(api_version)
    }
}

/// Guesses a kind's resource name by the rules of English. The chart's templates guess the same.
fn plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"]
            .iter()
            .any(|end| singular.ends_with(end)) =>
        {
            format!("{singular}es")
        }
        _ => format!("{singular}s"),
    }
}
