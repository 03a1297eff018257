//! Writes an explanation for a person to read.

use super::report::{Explanation, GangReport};
use crate::describe::{age, amounts, roles, some_of};
use crate::output::{Page, Style};
use podgroup_plan::MemberCounts;
use podgroup_plan::record::GroupSpec;

pub(super) fn write(explanation: &Explanation, page: &mut Page) {
    for gang in &explanation.gangs {
        page.styled_line(
            Style::Heading,
            format!("{} in {}", gang.workload.join(" > "), explanation.namespace),
        );
        page.field(
            "Pods",
            if gang.pods.is_empty() {
                "none".into()
            } else {
                some_of(&gang.pods)
            },
        );
        write_group(gang, page);
        write_spec(gang, page);
        write_placement(gang, page);
        for notice in &gang.notices {
            page.field("Notice", notice);
        }
        for note in &gang.warnings {
            if note.message != gang.verdict.fix {
                page.field("Notice", &note.message);
            }
        }
        if explanation.gangs.len() > 1 {
            page.field("Cause", &gang.verdict.message);
        }
        page.line("");
    }
    page.footer(&explanation.settings, &explanation.notes);
    let verdict = &explanation.verdict;
    page.styled_line(
        Style::good_if(verdict.ok),
        format!("Verdict: {}", verdict.message),
    );
    if !verdict.fix.is_empty() {
        page.line(format!("Fix: {}", verdict.fix));
    }
}

fn write_group(gang: &GangReport, page: &mut Page) {
    let Some(name) = &gang.group_name else {
        return;
    };
    let state = if gang.group.is_some() {
        gang.phase.as_deref()
    } else {
        Some("missing")
    };
    page.field("Group", with_state(name, state));
    if let Some(grouped_by) = &gang.grouped_by {
        page.field("Grouped by", grouped_by);
    }
    let MemberCounts {
        live,
        scheduled,
        terminating,
        finished,
        ..
    } = gang.members;
    page.field(
        "Members",
        format!(
            "{live} live ({scheduled} scheduled), {terminating} terminating, {finished} finished"
        ),
    );
}

fn write_placement(gang: &GangReport, page: &mut Page) {
    if gang.group_name.is_none() {
        return;
    }
    if let Some(class) = &gang.priority_class {
        page.field("Priority", class);
    }
    if let Some(roles) = roles(&gang.roles) {
        page.field("Roles", format!("{roles} (scheduled/minimum)"));
    }
    if !gang.topology.is_empty() {
        page.field("Topology", some_of(&gang.topology));
    }
    page.field(
        "State",
        format!("{} for {}", gang.state, age(gang.seconds_in_state)),
    );
    if let Some(message) = &gang.scheduler_message
        && !gang.verdict.message.contains(message)
    {
        page.field("Scheduler", message);
    }
}

fn write_spec(gang: &GangReport, page: &mut Page) {
    let mut write_field =
        |name: &str, value: Option<String>, source: &Option<String>| match (value, source) {
            (Some(value), Some(source)) => page.field(name, format!("{value}, from {source}")),
            (Some(value), None) => page.field(name, value),
            (None, _) => {}
        };
    let min_member = stored_and_planned(gang, |spec| Some(spec.min_member.to_string()));
    write_field("minMember", min_member, &gang.sources.min_member);

    let min_resources = stored_and_planned(gang, |spec| {
        (!spec.min_resources.is_empty()).then(|| amounts(&spec.min_resources))
    });
    write_field("minResources", min_resources, &gang.sources.min_resources);

    let queue = gang
        .stored_spec
        .iter()
        .chain(&gang.planned_spec)
        .find_map(|spec| spec.queue.as_deref());
    write_field(
        "queue",
        queue.map(|name| with_state(name, gang.queue_state.as_deref())),
        &gang.sources.queue,
    );
}

/// Returns a field's value, or both values if the stored group differs from the plan.
fn stored_and_planned(
    gang: &GangReport,
    value_of: impl Fn(&GroupSpec) -> Option<String>,
) -> Option<String> {
    let stored = gang.stored_spec.as_ref().and_then(&value_of);
    let planned = gang.planned_spec.as_ref().and_then(&value_of);
    match (stored, planned) {
        (Some(stored), Some(planned)) if stored != planned => {
            Some(format!("{stored}; should be {planned}"))
        }
        (stored, planned) => stored.or(planned),
    }
}

fn with_state(name: &str, state: Option<&str>) -> String {
    match state {
        Some(state) => format!("{name} ({state})"),
        None => name.into(),
    }
}
