//! Reads the labels and annotations that KAI's own pod-grouper reads. `docs/reference/kai.md` lists them.

use crate::invalid_hint;
use podgroup_plan::record::{FieldPath, FieldValue, Fields};
use podgroup_plan::{EventNote, EventReason, HintSources, Hints, QueueReason, Text, keys};
use std::time::Duration;

pub const QUEUE: &str = "kai.scheduler/queue";
pub const RUN_AI_QUEUE: &str = "runai/queue";
pub const NODE_POOL: &str = "kai.scheduler/node-pool";
pub const PREEMPTIBILITY: &str = "kai.scheduler/preemptibility";
pub const PRIORITY: &str = "priorityClassName";
pub const PROJECT: &str = "project";
pub const USER: &str = "user";
pub const PREEMPTION_DELAY: &str = "kai.scheduler/preemption-delay";
pub const GRACE_PERIOD: &str = "kai.scheduler/staleness-grace-period";
/// KAI's grouper reads this after v0.17.0.
pub const MIN_MEMBER: &str = "kai.scheduler/min-member";

pub const PRIORITY_FIELD: FieldPath = FieldPath::top_level("priorityClassName");
pub const PREEMPTIBILITY_FIELD: FieldPath = FieldPath::top_level("preemptibility");
pub const PREEMPTION_DELAY_FIELD: FieldPath = FieldPath::top_level("preemptionDelay");
pub const GRACE_PERIOD_FIELD: FieldPath = FieldPath::top_level("stalenessGracePeriod");

pub fn read(sources: &HintSources<'_>, notes: &mut Vec<EventNote>) -> Hints {
    let mut hints = Hints::default();
    let values = [
        (PRIORITY_FIELD, Some(priority_class(sources))),
        (PREEMPTIBILITY_FIELD, preemptibility(sources, notes)),
        (
            PREEMPTION_DELAY_FIELD,
            duration(sources, PREEMPTION_DELAY, notes),
        ),
        (GRACE_PERIOD_FIELD, duration(sources, GRACE_PERIOD, notes)),
    ];
    for (field, value) in values {
        hints
            .fields
            .extend(value.map(|text| (field, FieldValue::Text(text))));
    }
    for key in [NODE_POOL, USER] {
        hints
            .copied
            .labels
            .extend(topmost_label(sources, key).map(|value| (key.into(), value)));
    }
    hints.derived_queue =
        queue_of_project(sources).map(|queue| (queue, QueueReason::Label(PROJECT)));

    if nearest_annotation(sources, MIN_MEMBER).is_some() {
        notes.push(EventReason::MinMemberIgnored.note(format!(
            "{MIN_MEMBER} is ignored; give the size in {} on the workload",
            keys::MIN_MEMBER
        )));
    }
    hints
}

fn topmost_label(sources: &HintSources<'_>, key: &str) -> Option<Text> {
    sources.topmost_label(key).map(Text::from)
}

/// Looks for an annotation on the nearest owner first, and on the pods last.
fn nearest_annotation<'a>(sources: &HintSources<'a>, key: &str) -> Option<&'a str> {
    let owners = sources
        .owners
        .iter()
        .copied()
        .filter(|_| sources.inherit_annotations);
    let mut objects = owners.chain(sources.pod_metadata());
    objects.find_map(|metadata| metadata.annotation(key))
}

/// A project has one queue for each node pool. KAI reads the pool from the pod alone here.
fn queue_of_project(sources: &HintSources<'_>) -> Option<Text> {
    let project = topmost_label(sources, PROJECT)?;
    Some(
        match sources.pod_metadata().find_map(|pod| pod.label(NODE_POOL)) {
            Some(pool) => format!("{project}-{pool}").into(),
            None => project,
        },
    )
}

fn priority_class(sources: &HintSources<'_>) -> Text {
    let default = if sources.is_of_deployment {
        "inference"
    } else {
        "train"
    };
    (sources.stated_priority_class.cloned())
        .or_else(|| topmost_label(sources, PRIORITY))
        .or_else(|| sources.highest_priority_class.cloned())
        .unwrap_or_else(|| default.into())
}

fn preemptibility(sources: &HintSources<'_>, notes: &mut Vec<EventNote>) -> Option<Text> {
    let value = topmost_label(sources, PREEMPTIBILITY)?;
    if matches!(&*value, "preemptible" | "non-preemptible") {
        return Some(value);
    }
    notes.push(invalid_hint(
        PREEMPTIBILITY,
        &value,
        "preemptible or non-preemptible",
    ));
    None
}

/// The CRD accepts any text, but one value that Go cannot parse would stop KAI from listing any group at all.
fn duration(sources: &HintSources<'_>, key: &str, notes: &mut Vec<EventNote>) -> Option<Text> {
    let text = nearest_annotation(sources, key)?.trim();
    // Only the grace period may be negative, which turns eviction off.
    let signs: &[char] = if key == GRACE_PERIOD {
        &['+', '-']
    } else {
        &['+']
    };
    if go_duration(text.strip_prefix(signs).unwrap_or(text)).is_some() {
        return Some(text.into());
    }
    notes.push(invalid_hint(key, text, "a duration, such as 90s or 1h30m"));
    None
}

/// Returns how long a broken gang may wait, if the user has said so. A negative value means for ever.
pub fn grace_period(fields: &Fields) -> Option<Duration> {
    let FieldValue::Text(text) = fields.get(&GRACE_PERIOD_FIELD)? else {
        return None;
    };
    if text.starts_with('-') {
        return Some(Duration::MAX);
    }
    go_duration(text.trim_start_matches('+'))
}

/// Reads a text that has no sign as Go's `time.ParseDuration` does.
/// humantime would also accept days and spaces.
fn go_duration(text: &str) -> Option<Duration> {
    /// Go counts nanoseconds in 64 bits, which last a little longer than this.
    const MAX_SECONDS: f64 = 9e9;
    let is_in_number = |character: char| character.is_ascii_digit() || character == '.';
    let mut seconds = 0.0;
    let mut rest = text;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_in_number(c)).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(is_in_number).unwrap_or(after.len()));
        let unit_seconds = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return (text == "0").then_some(Duration::ZERO),
        };
        seconds += number.parse::<f64>().ok()? * unit_seconds;
        rest = after;
    }
    (!text.is_empty() && seconds <= MAX_SECONDS).then(|| Duration::from_secs_f64(seconds))
}

#[cfg(test)]
mod tests {
    use super::go_duration;

    #[test]
    fn only_durations_that_go_parses_pass() {
        for valid in ["0", "90s", "1h30m", "1.5h", ".5s", "300ms", "2µs"] {
            assert!(go_duration(valid).is_some(), "{valid}");
        }
        for invalid in [
            "", "5", "1d", "1h 30m", "s", ".s", "1.2.3s", "1e3s", "9999999h", "-1s", "1s0",
        ] {
            assert!(go_duration(invalid).is_none(), "{invalid}");
        }
    }
}
