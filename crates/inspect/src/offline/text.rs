//! Writes the planned groups for a person to read.

use super::OfflinePlan;
use super::planner::PlannedGroup;
use crate::describe::{amounts, count};
use crate::output::{Page, Style};

pub(super) fn write(plan: &OfflinePlan, page: &mut Page) {
    for workload in &plan.workloads {
        page.styled_line(
            Style::Heading,
            format!(
                "{} in {} ({})",
                workload.workload, workload.namespace, workload.source
            ),
        );
        for group in &workload.groups {
            write_group(group, page);
        }
        for warning in &workload.warnings {
            page.field("Warning", &warning.message);
        }
        for note in &workload.notes {
            page.field("Note", note);
        }
        page.line("");
    }
    let groups = plan
        .workloads
        .iter()
        .map(|workload| workload.groups.len())
        .sum();
    let warnings = plan
        .workloads
        .iter()
        .map(|workload| workload.warnings.len())
        .sum();
    page.styled_line(
        Style::good_if(warnings == 0),
        format!(
            "{}, {}.",
            count(groups, "group"),
            count(warnings, "warning")
        ),
    );
    page.footer(&plan.settings, &plan.notes);
}

fn write_group(planned: &PlannedGroup, page: &mut Page) {
    let api_version = planned.group["apiVersion"].as_str().unwrap_or_default();
    page.field("Group", format!("{api_version}, by {}", planned.grouped_by));
    for (field, value) in planned.group["spec"].as_object().into_iter().flatten() {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        match field.as_str() {
            "minMember" => page.field(field, format!("{text}, from {}", planned.min_member_from)),
            "minResources" => page.field(field, amounts(&planned.spec.min_resources)),
            "queue" => page.field(field, format!("{text}, from {}", planned.queue_from)),
            _ => page.field("Also", format!("{field}: {text}")),
        }
    }
}
