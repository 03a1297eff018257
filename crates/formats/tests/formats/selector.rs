//! Label selectors.

use podgroup_formats::Selector;
use serde_json::{Value, json};

fn matches(selector: Value) -> bool {
    let label = |key: &str| (key == "rack").then_some("7");
    Selector::from_json(&selector).unwrap().matches(&label)
}

#[test]
fn each_operator_means_what_it_does_in_kubernetes() {
    for (key, operator, value, expected) in [
        ("rack", "In", "7", true),
        ("rack", "In", "8", false),
        ("rack", "NotIn", "7", false),
        ("row", "NotIn", "7", true),
        ("rack", "Exists", "", true),
        ("row", "Exists", "", false),
        ("row", "DoesNotExist", "", true),
        ("rack", "Gt", "6", true),
        ("rack", "Gt", "7", false),
        ("rack", "Lt", "10", true),
        ("rack", "Lt", "ten", false),
        ("rack", "Near", "7", false),
    ] {
        let selector =
            json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
        assert_eq!(matches(selector), expected, "{key} {operator} {value}");
    }
}

#[test]
fn every_label_has_to_match() {
    assert!(matches(json!({"matchLabels": {"rack": "7"}})));
    assert!(!matches(json!({"matchLabels": {"rack": "7", "row": "1"}})));
    assert_eq!(Selector::from_json(&json!({"matchLabels": 7})), None);
}
