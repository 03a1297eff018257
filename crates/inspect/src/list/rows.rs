//! Turns a cluster snapshot into the rows of `list`. These structs are JSON output, so their fields must not be renamed.

use crate::cluster::ClusterSnapshot;
use crate::describe::timestamp;
use crate::diagnosis::{Evidence, GangView, Verdict, VerdictReason};
use crate::stored_group::GroupId;
use podgroup_plan::{GangState, RoleProgress, Text, count_accelerators};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: Text,
    pub workload: Option<String>,
    /// The name that `explain` takes for just this gang. It is the workload's, with a suffix if that has several.
    pub name: String,
    pub group: Text,
    pub queue: Option<Text>,
    pub priority_class: Option<Text>,
    pub state: GangState,
    pub placed: u32,
    pub size: u32,
    pub roles: Vec<RoleProgress>,
    pub accelerators_held: i64,
    pub accelerators_wanted: i64,
    /// When the gang entered its state, in RFC 3339.
    pub since: String,
    /// Why the gang waits, in a few words. It is empty if nothing is wrong.
    pub reason: String,
    pub verdict: VerdictReason,
    #[serde(skip)]
    pub id: GroupId,
    #[serde(skip)]
    pub seconds_in_state: i64,
}

impl Row {
    fn new(view: &GangView<'_>, evidence: &Evidence) -> Option<Self> {
        let id = view.id?;
        let verdict = Verdict::of(view, evidence);
        let since = view.since();
        Some(Self {
            namespace: id.namespace.clone(),
            workload: view.workload(),
            name: view
                .workload()
                .unwrap_or_else(|| format!("PodGroup/{}", id.name)),
            group: id.name.clone(),
            queue: view.queue().cloned(),
            priority_class: view.priority_class().cloned(),
            state: view.state(),
            placed: view.progress.counts.scheduled,
            size: view.progress.size,
            roles: view.progress.roles.clone(),
            accelerators_held: count_accelerators(&view.held()).rounded_up(),
            accelerators_wanted: view.accelerators_wanted(),
            since: timestamp(since),
            reason: verdict.summary,
            verdict: verdict.reason,
            id: id.clone(),
            seconds_in_state: view.cluster.read_at.saturating_sub(since),
        })
    }

    fn has_changed_from(&self, earlier: &Self) -> bool {
        let progress = |row: &Self| (row.state, row.placed, row.size, row.accelerators_held);
        progress(self) != progress(earlier)
            || self.reason != earlier.reason
            || self.queue != earlier.queue
    }

    fn once_gone(self) -> Self {
        Self {
            state: GangState::Idle,
            placed: 0,
            roles: Vec::new(),
            accelerators_held: 0,
            accelerators_wanted: 0,
            since: timestamp(jiff::Timestamp::now().as_second()),
            reason: "the group is gone".into(),
            verdict: VerdictReason::NoPods,
            seconds_in_state: 0,
            ..self
        }
    }
}

/// The gangs that lack nodes come first, then the running ones, and then the idle ones. The oldest of each lead.
pub fn of_cluster(cluster: &ClusterSnapshot, evidence: &Evidence) -> Vec<Row> {
    let is_gang = |view: &GangView<'_>| view.stored.is_some() || view.state() != GangState::Idle;
    let mut rows: Vec<_> = GangView::all(cluster)
        .filter(is_gang)
        .filter_map(|view| Row::new(&view, evidence))
        .collect();
    tell_namesakes_apart(cluster, &mut rows);
    rows.sort_by_key(|row| {
        (
            !row.state.lacks_nodes(),
            row.state == GangState::Idle,
            Reverse(row.seconds_in_state),
        )
    });
    rows
}

fn tell_namesakes_apart(cluster: &ClusterSnapshot, rows: &mut [Row]) {
    let mut by_name = BTreeMap::<_, Vec<&mut Row>>::new();
    for row in rows {
        by_name
            .entry((row.namespace.clone(), row.name.clone()))
            .or_default()
            .push(row);
    }
    for namesakes in by_name.into_values().filter(|rows| rows.len() > 1) {
        let variants: Vec<_> = namesakes
            .iter()
            .map(|row| cluster.variants_of(&row.id))
            .collect();
        let mut uses = BTreeMap::<&String, usize>::new();
        for variant in variants.iter().flatten() {
            *uses.entry(variant).or_default() += 1;
        }
        for (row, variants) in namesakes.into_iter().zip(&variants) {
            if let Some(variant) = variants.iter().find(|variant| uses[variant] == 1) {
                row.name += &format!(":{variant}");
            }
        }
    }
}

/// Replaces `known` with `rows`, and returns the rows that have changed.
/// A gang that stops being selected is returned once more, so that the reader sees it leave.
pub fn changes(
    known: &mut BTreeMap<GroupId, Row>,
    rows: Vec<Row>,
    is_selected: impl Fn(&Row) -> bool,
) -> Vec<Row> {
    let mut earlier_rows = std::mem::take(known);
    let mut changed = Vec::new();
    for row in rows {
        let is_news = match earlier_rows.remove(&row.id) {
            Some(earlier) => {
                row.has_changed_from(&earlier) && (is_selected(&row) || is_selected(&earlier))
            }
            None => is_selected(&row),
        };
        if is_news {
            changed.push(row.clone());
        }
        known.insert(row.id.clone(), row);
    }
    changed.extend(
        earlier_rows
            .into_values()
            .filter(is_selected)
            .map(Row::once_gone),
    );
    changed
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueTotals {
    pub queue: Option<Text>,
    pub waiting: u32,
    pub partial: u32,
    pub running: u32,
    pub idle: u32,
    pub accelerators_held: i64,
    pub accelerators_wanted: i64,
    /// The longest time that one of the queue's gangs has been `Waiting` or `Partial`.
    pub longest_wait_seconds: Option<i64>,
}

pub fn totals_by_queue(rows: &[&Row]) -> Vec<QueueTotals> {
    let mut by_queue = BTreeMap::<_, QueueTotals>::new();
    for row in rows {
        let totals = by_queue.entry(&row.queue).or_default();
        totals.queue.clone_from(&row.queue);
        match row.state {
            GangState::Waiting => totals.waiting += 1,
            GangState::Partial => totals.partial += 1,
            GangState::Running => totals.running += 1,
            GangState::Idle => totals.idle += 1,
        }
        totals.accelerators_held = totals
            .accelerators_held
            .saturating_add(row.accelerators_held);
        totals.accelerators_wanted = totals
            .accelerators_wanted
            .saturating_add(row.accelerators_wanted);
        if row.state.lacks_nodes() {
            totals.longest_wait_seconds =
                totals.longest_wait_seconds.max(Some(row.seconds_in_state));
        }
    }
    by_queue.into_values().collect()
}
