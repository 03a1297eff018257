#![cfg(test)]

use podgroup_config::{Rule, Settings};
use podgroup_plan::record::DesiredPods;
use serde_json::json;
use std::sync::Arc;

fn rule_with_queue(expression: &str) -> Result<Arc<Rule>, String> {
    let rule = json!({"name": "mine", "apiVersion": "example.com/v1", "kind": "Mine", "queue": expression});
    let file = json!({"workloadRules": [rule]}).to_string();
    let settings = Settings::default().with_file(file.as_bytes());
    settings
        .map(|settings| settings.rules[0].clone())
        .map_err(|error| error.to_string())
}

fn queue(expression: &str, team: &str) -> Result<String, String> {
    let object = json!({"metadata": {}, "spec": {"team": team}});
    let evaluation = rule_with_queue(expression)?.evaluate(&object);
    match evaluation.desired_pods {
        DesiredPods::Unreadable(cause) => Err(cause.to_string()),
        _ => Ok(evaluation.queue.unwrap().to_string()),
    }
}

#[test]
fn a_value_can_be_named_and_text_can_be_taken_apart() {
    for (expression, expected) in [
        (
            "cel.bind(a, 'x', cel.bind(b, a + 'y', cel.bind(a, b + a, a)))",
            "xyx",
        ),
        (
            "cel.bind(parts, object.spec.team.split('/'), parts[1].lowerAscii())",
            "vision",
        ),
        (
            "object.spec.team.lowerAscii().replace('/', '-')",
            "ml-vision",
        ),
        (
            "object.spec.team.substring(object.spec.team.indexOf('/') + 2)",
            "ision",
        ),
        (
            "['a', 'b'].map(each, each.replace('a', 'c')).reverse().join('.')",
            "b.c",
        ),
    ] {
        assert_eq!(queue(expression, "ML/Vision").as_deref(), Ok(expected));
    }
}

#[test]
fn a_name_is_known_only_in_the_result_of_its_binding() {
    for (expression, message) in [
        ("cel.bind(a, 'x', a) + a", "the name a is not defined"),
        ("cel.bind(a, a, a)", "the name a is not defined"),
        ("cel.bind('a', 'x', 'y')", "must be a name"),
    ] {
        let error = rule_with_queue(expression).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn text_that_would_fill_the_memory_is_refused_before_it_is_made() {
    for expression in [
        "object.spec.team.replace('', object.spec.team)",
        "lists.range(100000).map(each, '').join(object.spec.team)",
    ] {
        let error = queue(expression, &"x".repeat(1 << 20)).unwrap_err();
        assert!(error.contains("too much work"), "{error}");
    }
}

#[test]
fn an_unknown_function_is_found_wherever_it_stands() {
    for (expression, unknown) in [
        ("false ? nope(1) : 'a'", "nope"),
        ("[1].map(each, object.spec.team.toLower())[0]", "toLower"),
        ("cel.bind(a, math.max(1, 2), 'a')", "math.max"),
    ] {
        let found = rule_with_queue(expression).unwrap().unknown_function();
        assert_eq!(found.as_deref(), Some(unknown));
    }
    let all = b"workloads: [trainjob, leaderworkerset, kubeflow, mpi, ray, spark, flink, argo, argo-rollouts]";
    for rule in Settings::default().with_file(all).unwrap().rules {
        assert_eq!(rule.unknown_function(), None, "{}", rule.name.0);
    }
}
