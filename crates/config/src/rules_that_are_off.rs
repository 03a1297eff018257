//! Finds the built-in rules that are off, so that a command can say which of them a workload needs.

use crate::builtin::RULE_SETS;
use crate::{Rule, Settings};
use std::sync::Arc;

/// The built-in rules that some settings have not switched on.
pub struct RulesThatAreOff {
    /// These settings have only those rules.
    pub settings: Settings,
    /// The entry of `workloads` that switches each of them on.
    set_names: Vec<&'static str>,
}

impl RulesThatAreOff {
    pub fn in_settings(settings: &Settings) -> Self {
        let mut off = Self {
            settings: Settings::default(),
            set_names: Vec::new(),
        };
        // The other sets have only rules that are in these too.
        for set in RULE_SETS.iter().filter(|set| !set.is_one_rule) {
            // A test loads every built-in set, so none fails here.
            for rule in set.load().unwrap_or_default() {
                let is_replaced =
                    (settings.rules.iter()).any(|other| other.has_same_kind_as(&rule));
                let mut known = settings.rules.iter().chain(&off.settings.rules);
                if !is_replaced && !known.any(|other| other.name == rule.name) {
                    off.settings.rules.push(Arc::new(rule));
                    off.set_names.push(set.name);
                }
            }
        }
        off
    }

    /// Returns the entry of `workloads` that switches on the rule for this kind.
    pub fn set_for_kind(&self, api_version: &str, kind: &str) -> Option<&'static str> {
        let rules = self
            .settings
            .rules
            .iter()
            .filter(|rule| rule.is_for(api_version, kind));
        // Each version of MPIJob has a rule of its own.
        let rule = rules.min_by_key(|rule| rule.api_version.as_deref() != Some(api_version))?;
        self.set_of(rule)
    }

    /// Returns the entry of `workloads` that switches this rule on.
    pub fn set_of(&self, rule: &Rule) -> Option<&'static str> {
        let position = self
            .settings
            .rules
            .iter()
            .position(|off| off.name == rule.name)?;
        self.set_names.get(position).copied()
    }
}
