//! Writes an audit for a person to read.

use super::Audit;
use super::problem::Problem;
use crate::describe::{amounts, count};
use crate::output::{Page, Style};

pub(super) fn write(audit: &Audit, page: &mut Page) {
    for findings in audit.findings.chunk_by(|a, b| a.problem == b.problem) {
        let problem = findings[0].problem;
        page.styled_line(Style::Heading, heading(problem));
        for finding in findings {
            let workload = finding
                .workload
                .as_ref()
                .map(|name| format!(" ({name})"))
                .unwrap_or_default();
            page.line(format!(
                "  {}/{}{workload}",
                finding.namespace, finding.name
            ));
            page.line(format!("    {}", finding.detail));
            page.line(format!(
                "    the controller would {}",
                finding.controller_would
            ));
        }
        if problem == Problem::HoldsQuotaWithoutPods {
            for (queue, resources) in &audit.quota_held_without_pods {
                page.line(format!("  Total in queue {queue}: {}", amounts(resources)));
            }
        }
        page.line("");
    }
    match audit.findings.len() {
        0 => page.styled_line(Style::Good, format!("No problems in {}.", audit.scope)),
        found => page.styled_line(
            Style::Bad,
            format!("{} in {}.", count(found, "problem"), audit.scope),
        ),
    }
    page.footer(&audit.settings, &audit.notes);
}

fn heading(problem: Problem) -> &'static str {
    match problem {
        Problem::StrandedPods => "Stranded pods",
        Problem::HoldsQuotaWithoutPods => "Groups that hold quota with no pods",
        Problem::WrongSize => "Groups of the wrong size",
        Problem::GangCannotForm => "Gangs that cannot form",
        Problem::PartlyPlaced => "Gangs that are partly scheduled",
        Problem::RuleIsOff => "Workloads that have started in part, because their rule is off",
        Problem::QueueMissing => "Gangs whose queue does not exist",
        Problem::QueueClosed => "Gangs whose queue is closed",
        Problem::QueueNotLeaf => "Gangs whose queue is not a leaf",
        Problem::ReservationTooLarge => "Gangs that their queue can never hold",
        Problem::AdmittedButUnplaceable => "Gangs that hold quota and fit no node",
        Problem::ShortOfPods => "Gangs that hold quota and are short of pods",
        Problem::TopologyBroken => "Gangs that run outside their required topology",
        Problem::Paused => "Paused groups",
        Problem::LeftByOldFormat => "Groups of a format that is no longer served",
    }
}
