//! Writes the rows of `list` as kubectl writes a table.

use super::rows::{QueueTotals, Row};
use super::{ListFormat, ListOptions};
use crate::describe::{age, roles};
use crate::output::{Page, Style};
use podgroup_plan::{GangState, printable};

/// kubectl prints this for a value that is absent, so that every row has the same number of words.
const NONE: &str = "<none>";
const COLUMN_GAP: usize = 3;
/// A longer reason is cut short, except with `-o wide`.
const MAX_REASON_CHARACTERS: usize = 60;

pub struct Table {
    has_namespaces: bool,
    is_wide: bool,
    needs_header: bool,
    /// The columns only ever grow, so that the later rows of a watch line up with the first ones.
    columns: Columns,
}

impl Table {
    pub fn new(options: &ListOptions, has_namespaces: bool) -> Self {
        Self {
            has_namespaces,
            is_wide: options.format == ListFormat::Wide,
            needs_header: !options.no_headers,
            columns: Columns::default(),
        }
    }

    pub fn write_rows(&mut self, rows: &[&Row], page: &mut Page) {
        let mut lines = Vec::new();
        for row in rows {
            let (header, cells): (Vec<_>, Vec<_>) = self.cells(row).into_iter().unzip();
            if std::mem::take(&mut self.needs_header) {
                lines.push((
                    Some(Style::Heading),
                    header.into_iter().map(Into::into).collect(),
                ));
            }
            let style = match row.state {
                GangState::Partial => Some(Style::Bad),
                GangState::Waiting => Some(Style::Warning),
                GangState::Running | GangState::Idle => None,
            };
            lines.push((style, cells));
        }
        self.columns.write(&lines, page);
    }

    /// Returns each cell with its column's name. The reason comes last, because only it may have spaces.
    fn cells(&self, row: &Row) -> Vec<(&'static str, String)> {
        let word = |value: Option<&str>| printable(value.unwrap_or(NONE));
        let mut cells = Vec::new();
        if self.has_namespaces {
            cells.push(("NAMESPACE", word(Some(&row.namespace))));
        }
        cells.extend([
            ("WORKLOAD", word(Some(&row.name))),
            ("QUEUE", word(row.queue.as_deref())),
            ("PRIORITY", word(row.priority_class.as_deref())),
            ("STATE", row.state.to_string()),
            ("PLACED", format!("{}/{}", row.placed, row.size)),
            (
                "ACCELERATORS",
                format!("{}/{}", row.accelerators_held, row.accelerators_wanted),
            ),
            ("FOR", age(row.seconds_in_state)),
        ]);
        let mut reason = row.reason.clone();
        if self.is_wide {
            cells.push(("GROUP", word(Some(&row.group))));
            cells.push(("ROLES", word(roles(&row.roles).as_deref())));
        } else if let Some((end, _)) = reason.char_indices().nth(MAX_REASON_CHARACTERS) {
            reason.replace_range(end.., "...");
        }
        cells.push(("REASON", reason));
        cells
    }
}

pub fn write_totals(queues: &[QueueTotals], page: &mut Page) {
    let header = [
        "QUEUE",
        "WAITING",
        "PARTIAL",
        "RUNNING",
        "IDLE",
        "ACCELERATORS",
        "LONGEST WAIT",
    ];
    let mut lines = vec![(Some(Style::Heading), header.map(String::from).to_vec())];
    for totals in queues {
        let mut cells = vec![printable(totals.queue.as_deref().unwrap_or(NONE))];
        cells.extend(
            [totals.waiting, totals.partial, totals.running, totals.idle]
                .map(|gangs| gangs.to_string()),
        );
        cells.push(format!(
            "{}/{}",
            totals.accelerators_held, totals.accelerators_wanted
        ));
        cells.push(totals.longest_wait_seconds.map_or(NONE.into(), age));
        lines.push((None, cells));
    }
    page.line("");
    Columns::default().write(&lines, page);
}

/// The width of each column, in characters.
#[derive(Default)]
struct Columns(Vec<usize>);

impl Columns {
    /// One very long name must not push every other row off the screen.
    const WIDEST: usize = 120;

    fn write(&mut self, lines: &[(Option<Style>, Vec<String>)], page: &mut Page) {
        for (_, cells) in lines {
            self.0.resize(cells.len(), 0);
            for (width, cell) in self.0.iter_mut().zip(cells) {
                *width = cell.chars().count().min(Self::WIDEST).max(*width);
            }
        }
        let gap = " ".repeat(COLUMN_GAP);
        for (style, cells) in lines {
            let padded: Vec<_> = cells
                .iter()
                .zip(&self.0)
                .map(|(cell, width)| format!("{cell:width$}"))
                .collect();
            let line = padded.join(&gap);
            match style {
                Some(style) => page.styled_line(*style, line.trim_end()),
                None => page.line(line),
            }
        }
    }
}
