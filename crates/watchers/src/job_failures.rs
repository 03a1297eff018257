//! Works out how many of a Job's pods can be evicted before the Job fails.

use podgroup_plan::record::FailureBudget;
use serde::Deserialize;

const DEFAULT_BACKOFF_LIMIT: u32 = 6;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PodFailurePolicy {
    rules: Vec<FailureRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FailureRule {
    action: String,
    on_pod_conditions: Option<Vec<ConditionPattern>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConditionPattern {
    r#type: String,
    status: Option<String>,
}

/// The fields of a Job that say when it fails.
pub(crate) struct FailureLimits {
    pub backoff_limit: Option<u32>,
    pub backoff_limit_per_index: Option<u32>,
    pub policy: Option<PodFailurePolicy>,
}

impl FailureLimits {
    /// `failed` is the number of the Job's pods that count as failed, or will once they have stopped.
    pub fn budget(&self, failed: u32) -> FailureBudget {
        let for_all = |limit| FailureBudget {
            pods: limit,
            per_index: limit,
        };
        // The Job controller obeys the first rule that matches a failed pod.
        // An evicted container may exit with any code, so only a rule on the disruption itself is certain to match.
        let mut may_be_counted = false;
        for rule in self.policy.iter().flat_map(|policy| &policy.rules) {
            match rule.action.as_str() {
                "Ignore" if !rule.matches_disruption() => {}
                "Ignore" if !may_be_counted => return for_all(u32::MAX),
                "Ignore" | "Count" if rule.matches_disruption() => break,
                "Count" => may_be_counted = true,
                _ => return for_all(0),
            }
        }
        let limit = self.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT);
        FailureBudget {
            pods: limit.saturating_sub(failed),
            per_index: self.backoff_limit_per_index.unwrap_or(u32::MAX),
        }
    }
}

impl FailureRule {
    fn matches_disruption(&self) -> bool {
        self.on_pod_conditions.iter().flatten().any(|pattern| {
            pattern.r#type == "DisruptionTarget"
                && pattern
                    .status
                    .as_deref()
                    .is_none_or(|status| status == "True")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::FailureLimits;
    use serde_json::json;

    #[test]
    fn every_rule_that_could_match_an_evicted_pod_counts() {
        const ANY: u32 = u32::MAX;
        let on_disruption =
            |action| json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]});
        let on_exit =
            |action| json!({"action": action, "onExitCodes": {"operator": "In", "values": [1]}});
        let ignore = on_disruption("Ignore");
        for (rules, per_index, expected) in [
            (json!([]), None, (5, ANY)),
            (json!([]), Some(2), (5, 2)),
            (json!([ignore]), Some(1), (ANY, ANY)),
            (json!([ignore, on_exit("FailJob")]), None, (ANY, ANY)),
            (json!([on_exit("Ignore"), ignore]), None, (ANY, ANY)),
            (json!([on_exit("Ignore")]), None, (5, ANY)),
            (json!([on_exit("Count"), ignore]), None, (5, ANY)),
            (
                json!([on_disruption("Count"), on_exit("FailJob")]),
                None,
                (5, ANY),
            ),
            (json!([on_disruption("FailJob")]), None, (0, 0)),
            (json!([on_exit("FailJob"), ignore]), None, (0, 0)),
            (json!([on_exit("FailIndex"), ignore]), Some(3), (0, 0)),
        ] {
            let limits = FailureLimits {
                backoff_limit: None,
                backoff_limit_per_index: per_index,
                policy: serde_json::from_value(json!({"rules": rules})).unwrap(),
            };
            let budget = limits.budget(1);
            assert_eq!((budget.pods, budget.per_index), expected, "{rules}");
        }
    }
}
