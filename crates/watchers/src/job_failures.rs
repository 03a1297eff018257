//! Works out how many of a Job's pods can be evicted before the Job fails.

use serde::Deserialize;

const DEFAULT_BACKOFF_LIMIT: u32 = 6;
/// An evicted container usually ends with one of these, from SIGKILL or SIGTERM.
const EXIT_CODES_OF_EVICTION: [i32; 2] = [137, 143];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PodFailurePolicy {
    rules: Vec<FailureRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FailureRule {
    action: String,
    on_exit_codes: Option<ExitCodes>,
    on_pod_conditions: Option<Vec<ConditionPattern>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ExitCodes {
    operator: String,
    values: Vec<i32>,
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
    /// `failed` is the number of the Job's pods that have failed so far.
    pub fn evictions_left(&self, failed: u32) -> u32 {
        // The Job controller obeys the first rule that matches a failed pod.
        for rule in self.policy.iter().flat_map(|policy| &policy.rules) {
            match rule.action.as_str() {
                "Ignore" if rule.matches_disruption() => return u32::MAX,
                "Count" if rule.matches_disruption() => break,
                "FailJob" | "FailIndex" if rule.matches_disruption() || rule.may_match_exit() => {
                    return 0;
                }
                _ => {}
            }
        }
        // The Job's status does not say which indexes have failed, so one index may have had all the failures.
        if self
            .backoff_limit_per_index
            .is_some_and(|limit| failed >= limit)
        {
            return 0;
        }
        let limit = self.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT);
        limit.saturating_sub(failed)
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

    fn may_match_exit(&self) -> bool {
        self.on_exit_codes.as_ref().is_some_and(|codes| {
            let matches = |code| codes.values.contains(code) == (codes.operator == "In");
            EXIT_CODES_OF_EVICTION.iter().any(matches)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::FailureLimits;
    use serde_json::json;

    #[test]
    fn the_first_rule_that_could_match_an_evicted_pod_decides() {
        let on_disruption =
            |action| json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]});
        let fail_on = |operator, code: i32| json!({"action": "FailJob", "onExitCodes": {"operator": operator, "values": [code]}});
        for (rules, per_index, expected) in [
            (json!([]), None, 5),
            (json!([]), Some(1), 0),
            (json!([]), Some(2), 5),
            (json!([on_disruption("Ignore")]), Some(1), u32::MAX),
            (json!([on_disruption("FailJob")]), None, 0),
            (
                json!([fail_on("In", 42), on_disruption("Ignore")]),
                None,
                u32::MAX,
            ),
            (
                json!([fail_on("NotIn", 42), on_disruption("Ignore")]),
                None,
                0,
            ),
            (json!([on_disruption("Count"), fail_on("In", 137)]), None, 5),
        ] {
            let limits = FailureLimits {
                backoff_limit: None,
                backoff_limit_per_index: per_index,
                policy: serde_json::from_value(json!({"rules": rules})).unwrap(),
            };
            assert_eq!(limits.evictions_left(1), expected, "{rules}");
        }
    }
}
