//! Holds the tables of `docs/reference/compatibility.md` to the cases that are run.

use crate::ROWS;
use crate::versions::{KNOWN_FAILURES, VERSIONS, is_run_on, newest_version};

const FORMATS: [&str; 4] = ["volcano", "kai", "coscheduling", "koordinator"];

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| {
        let cells = cells.iter().map(|cell| {
            if cell.is_empty() {
                " |".into()
            } else {
                format!(" {cell} |")
            }
        });
        format!("|{}\n", cells.collect::<String>())
    };
    let header: Vec<String> = header.iter().map(|cell| cell.to_string()).collect();
    let rule = vec!["---".to_owned(); header.len()];
    [header, rule]
        .into_iter()
        .chain(rows)
        .map(|cells| line(&cells))
        .collect()
}

fn is_known_to_fail(case: &str, format: &str, version: Option<&str>) -> bool {
    let mut known = KNOWN_FAILURES.iter();
    known.any(|failure| failure.applies_to(case, format, version))
}

fn table_of_cases() -> String {
    let rows = ROWS.iter().map(|(case, text, formats)| {
        let cells = FORMATS.map(|format| match formats.contains(&format) {
            false => "",
            true if is_known_to_fail(case, format, newest_version(format)) => "✗",
            true => "✓",
        });
        [*text].into_iter().chain(cells).map(String::from).collect()
    });
    table(&[&["Case"], &FORMATS[..]].concat(), rows)
}

fn table_of_versions() -> String {
    let rows = VERSIONS.iter().flat_map(|(format, scheduler, versions)| {
        versions.iter().map(move |version| {
            let cases = ROWS.iter().filter(|(case, _, formats)| {
                formats.contains(format) && is_run_on(case, format, Some(version))
            });
            let (failing, passing): (Vec<&str>, Vec<&str>) = cases
                .map(|(case, ..)| *case)
                .partition(|case| is_known_to_fail(case, format, Some(version)));
            vec![
                format!("{scheduler} {version}"),
                passing.len().to_string(),
                failing.len().to_string(),
            ]
        })
    });
    table(&["Scheduler", "Cases that pass", "Known failures"], rows)
}

fn table_of_failures() -> String {
    let rows = KNOWN_FAILURES.iter().map(|failure| {
        let text_of = |case: &&str| {
            let row = ROWS
                .iter()
                .find(|(name, _, formats)| name == case && formats.contains(&failure.format));
            row.unwrap_or_else(|| panic!("{case} is not run on {}", failure.format))
                .1
        };
        let versions = match failure.versions {
            [] => "every version".into(),
            versions => versions.join(", "),
        };
        let cases: Vec<_> = failure.cases.iter().map(text_of).collect();
        vec![
            format!("{}: {versions}", failure.format),
            failure.cause.into(),
            if failure.is_certain {
                "Always"
            } else {
                "Sometimes"
            }
            .into(),
            cases.join("<br>"),
        ]
    });
    table(&["On", "Cause", "They fail", "Cases"], rows)
}

#[test]
fn the_manual_lists_exactly_these_cases() {
    let manual = std::fs::read_to_string(podgroup_e2e::in_repository(
        "docs/reference/compatibility.md",
    ))
    .unwrap();
    let mut missing = vec![table_of_cases(), table_of_versions(), table_of_failures()];
    missing.retain(|table| !manual.contains(&format!("\n{table}\n")));
    assert!(
        missing.is_empty(),
        "docs/reference/compatibility.md needs these tables:\n{}",
        missing.join("\n")
    );
}
