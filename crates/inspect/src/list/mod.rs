//! `list`: prints one row for each gang, with the longest wait first.

mod rows;
mod table;
#[cfg(test)]
mod tests;

use crate::diagnosis::{EvidenceReader, GangView};
use crate::gather::{PodDetail, gather};
use crate::output::{Page, show};
use crate::settings::ResolvedSettings;
use crate::stored_group::GroupId;
use crate::{Conclusion, Flags, OutputFormat};
use podgroup_client::{Client, Connection};
use podgroup_config::Settings;
use podgroup_plan::{GangState, Text, printable};
use rows::{QueueTotals, Row};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};
use table::Table;

/// `--watch` pauses at least this long between two readings of the cluster.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// It also pauses this many times as long as the last reading took, to spare a large cluster's API server.
const PAUSE_FACTOR: u32 = 5;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ListFormat {
    #[default]
    Table,
    Wide,
    Json,
}

#[derive(Default)]
pub struct ListOptions {
    pub all_namespaces: bool,
    /// An empty list allows every queue.
    pub queues: Vec<String>,
    /// An empty list allows every state.
    pub states: Vec<GangState>,
    pub format: ListFormat,
    pub no_headers: bool,
    pub watch: bool,
}

impl ListOptions {
    fn selects(&self, row: &Row) -> bool {
        let is_in_queue = |queue: &String| row.queue.as_deref() == Some(queue);
        (self.queues.is_empty() || self.queues.iter().any(is_in_queue))
            && (self.states.is_empty() || self.states.contains(&row.state))
    }
}

/// This struct is the JSON output, so its fields must not be renamed.
#[derive(Serialize)]
struct Listing<'a> {
    gangs: Vec<&'a Row>,
    queues: Vec<QueueTotals>,
    notes: &'a [String],
}

/// The rows of all gangs in scope, and what could not be read.
struct Reading {
    rows: Vec<Row>,
    notes: Vec<String>,
}

struct Lister<'a> {
    client: Client,
    settings: Settings,
    namespaces: BTreeSet<Text>,
    options: &'a ListOptions,
    table: Table,
}

pub async fn list(
    connection: &Connection,
    flags: &Flags,
    options: &ListOptions,
) -> anyhow::Result<Conclusion> {
    let client = Client::new(connection).await?;
    let ResolvedSettings {
        settings, notes, ..
    } = ResolvedSettings::from_cluster(flags, &client).await?;
    let namespaces = flags.namespaces_to_read(options.all_namespaces, &client);
    let mut lister = Lister {
        table: Table::new(options, namespaces.len() != 1),
        client,
        settings,
        namespaces,
        options,
    };
    let started = Instant::now();
    let mut reading = lister.read().await?;
    reading.notes.splice(..0, notes);
    lister.print_all(&reading)?;
    if options.watch {
        lister.watch(reading.rows, started.elapsed()).await?;
    }
    Ok(Conclusion::AllIsWell)
}

impl Lister<'_> {
    async fn read(&self) -> anyhow::Result<Reading> {
        let cluster = gather(
            &self.client,
            self.settings.clone(),
            self.namespaces.clone(),
            PodDetail::Requests,
        )
        .await;
        let mut notes = cluster.notes.clone();
        anyhow::ensure!(
            cluster.has_all_pods && !cluster.listed_formats.is_empty(),
            "{}; if the cluster has another scheduler, name it with --scheduler-name",
            notes.join("; ")
        );
        let waiting = GangView::all(&cluster).filter(|view| view.pods.has_pending_pod());
        let queues = waiting.filter_map(|view| view.queue_id()).collect();
        let mut reader = EvidenceReader::new(&self.client, &mut notes);
        reader.read_queues(&queues).await;
        let mut evidence = reader.evidence;
        if !evidence.queues.is_empty() {
            evidence.add_holdings_in(&cluster);
        }
        Ok(Reading {
            rows: rows::of_cluster(&cluster, &evidence),
            notes,
        })
    }

    fn print_all(&mut self, reading: &Reading) -> anyhow::Result<()> {
        let gangs: Vec<_> = reading
            .rows
            .iter()
            .filter(|row| self.options.selects(row))
            .collect();
        let listing = Listing {
            queues: rows::totals_by_queue(&gangs),
            gangs,
            notes: &reading.notes,
        };
        if self.options.format == ListFormat::Json {
            return show(&listing, OutputFormat::Json, |_, _| {});
        }
        for note in listing.notes {
            eprintln!("Note: {}", printable(note));
        }
        if listing.gangs.is_empty() {
            eprintln!("No gangs found in {}.", self.settings_scope());
            return Ok(());
        }
        let mut page = Page::new();
        self.table.write_rows(&listing.gangs, &mut page);
        if !self.options.no_headers && !self.options.watch {
            table::write_totals(&listing.queues, &mut page);
        }
        page.print().map(drop)
    }

    fn settings_scope(&self) -> String {
        crate::describe::scope(&self.namespaces, &self.settings)
    }

    /// Prints each row that changes, until the reader closes the pipe.
    async fn watch(&mut self, rows: Vec<Row>, mut last_took: Duration) -> anyhow::Result<()> {
        let mut known: BTreeMap<GroupId, Row> =
            rows.into_iter().map(|row| (row.id.clone(), row)).collect();
        loop {
            tokio::time::sleep((last_took * PAUSE_FACTOR).max(SHORTEST_PAUSE)).await;
            let started = Instant::now();
            let result = self.read().await;
            last_took = started.elapsed();
            let rows = match result {
                Ok(reading) => reading.rows,
                Err(error) => {
                    eprintln!("Note: {}", printable(&format!("{error:#}")));
                    continue;
                }
            };
            let changed = rows::changes(&mut known, rows, |row| self.options.selects(row));
            if changed.is_empty() {
                continue;
            }
            let gangs: Vec<_> = changed.iter().collect();
            let mut page = Page::new();
            if self.options.format == ListFormat::Json {
                page.json(&serde_json::json!({"gangs": gangs}))?;
            } else {
                self.table.write_rows(&gangs, &mut page);
            }
            if page.print()?.is_break() {
                return Ok(());
            }
        }
    }
}
