//! Finds the built-in rule that a pod's workload needs, and that the settings have not switched on.

use podgroup_config::{Origin, RulesThatAreOff};
use podgroup_plan::FormatInfo;
use podgroup_plan::record::Reference;
use podgroup_watchers::Grouping;
use podgroup_wire::ObjectMeta;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct MissingRule {
    /// The entry of `workloads` that switches the rule on.
    pub entry: &'static str,
    /// The workload that the rule would find.
    pub workload: Reference,
    /// The rule would make the workload's pods start together.
    pub makes_gangs: bool,
}

impl MissingRule {
    /// `gang` is how the pod is grouped now.
    pub fn of(
        off: &RulesThatAreOff,
        pod: &ObjectMeta,
        gang: &Grouping<'_>,
        format: &FormatInfo,
    ) -> Option<Self> {
        let under_rule = Grouping::of(&off.settings, pod, format);
        let rule = under_rule.rule?;
        // A rule that is on keeps its pods. Only the built-in rule for a kind gives way, where that kind is a part.
        let would_apply = gang
            .rule
            .is_none_or(|on| on.origin != Origin::User && rule.parts.is_some());
        Some(Self {
            entry: off.set_of(rule).filter(|_| would_apply)?,
            makes_gangs: rule.roles.is_some(),
            workload: under_rule.workload?,
        })
    }

    pub fn describe(&self) -> String {
        describe(&self.workload.kind, self.entry)
    }
}

pub fn describe(kind: &str, entry: &str) -> String {
    format!(
        "the built-in rule for {kind} is off, so its pods are not grouped as it needs; add {entry} to the setting workloads"
    )
}
