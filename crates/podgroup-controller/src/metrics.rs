//! Prometheus metrics. No label holds a namespace's or a workload's name. The names are a stable interface.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use std::fmt::Write;

/// Metrics with one label.
pub type By<M> = Family<[(&'static str, &'static str); 1], M>;
pub type ByResource<M> = Family<[(&'static str, String); 1], M>;

pub struct Metrics {
    registry: Registry,
    pub queue_depth: By<Gauge>,
    pub queue_wait: Histogram,
    pub reconciles: By<Counter>,
    pub api_requests: Family<[(&'static str, String); 2], Counter>,
    pub watches_failing: ByResource<Gauge>,
    pub lists: ByResource<Counter>,
    pub unreadable_objects: Counter,
    pub leader: Gauge,
    pub ready: Gauge,
    pub config_valid: Gauge,
    pub pod_grouping: Histogram,
    pub pods_waiting: Gauge,
    pub gangs_unformable: Gauge,
    pub groups: Gauge,
    pub groups_created: Counter,
    pub groups_repaired: Counter,
    pub groups_released: Counter,
    pub events_dropped: Counter,
    pub webhook_requests: By<Counter>,
    pub certificate_expiry: Gauge,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn histogram(registry: &mut Registry, name: &str, help: &str, buckets: &[f64]) -> Histogram {
    let metric = Histogram::new(buckets.iter().copied());
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("podgroup_controller");
        let r = &mut registry;
        let (waits, groupings) = (
            [0.001, 0.01, 0.1, 0.5, 1.0, 5.0, 30.0],
            [1.0, 2.0, 5.0, 15.0, 60.0, 300.0],
        );
        Self {
            queue_depth: add(r, "queue_depth", "Groups that are ready to be planned"),
            queue_wait: histogram(
                r,
                "queue_wait_seconds",
                "How long a group was ready before it was planned",
                &waits,
            ),
            reconciles: add(r, "reconciles", "Runs of the plan, by result"),
            api_requests: add(
                r,
                "api_requests",
                "Requests to the API server; code 0 is no answer",
            ),
            watches_failing: add(r, "watches_failing", "Watches whose last attempt failed"),
            lists: add(r, "lists", "Lists that were completed"),
            unreadable_objects: add(
                r,
                "unreadable_objects",
                "Objects that were skipped because they cannot be read",
            ),
            leader: add(r, "leader", "1 while this replica may write"),
            ready: add(r, "ready", "1 while /readyz succeeds"),
            config_valid: add(
                r,
                "config_valid",
                "1 while the configuration as last saved is in effect",
            ),
            pod_grouping: histogram(
                r,
                "pod_grouping_seconds",
                "From a pod's creation until it has its group",
                &groupings,
            ),
            pods_waiting: add(
                r,
                "pods_waiting",
                "Live pods that name no group yet, or one of ours that is missing",
            ),
            gangs_unformable: add(
                r,
                "gangs_unformable",
                "Gangs that can never form, as the leader sees them",
            ),
            groups: add(r, "groups", "PodGroups with a name of ours"),
            groups_created: add(r, "groups_created", "PodGroups created, repairs included"),
            groups_repaired: add(
                r,
                "groups_repaired",
                "PodGroups made again after they went under their pods",
            ),
            groups_released: add(r, "groups_released", "PodGroups deleted"),
            events_dropped: add(
                r,
                "events_dropped",
                "Kubernetes events that could not be sent",
            ),
            webhook_requests: add(r, "webhook_requests", "Admission requests, by result"),
            certificate_expiry: add(
                r,
                "webhook_certificate_expiry_timestamp_seconds",
                "When it expires; 0 without one",
            ),
            registry,
        }
    }

    /// In OpenMetrics' text form.
    pub fn render(&self) -> String {
        let mut text = process_metrics().unwrap_or_default();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

/// `None` on systems without `/proc`.
fn process_metrics() -> Option<String> {
    /// `USER_HZ`, which is the same on every architecture that Kubernetes runs on.
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    let cpu = user_and_system
        .filter_map(|ticks| ticks.parse::<f64>().ok())
        .sum::<f64>()
        / TICKS_PER_SECOND;
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let resident = status
        .split_once("VmRSS:")?
        .1
        .split_whitespace()
        .next()?
        .parse::<u64>()
        .ok()?
        * 1024;
    let mut text = String::new();
    writeln!(
        text,
        "# HELP process_cpu_seconds CPU time used.\n# TYPE process_cpu_seconds counter"
    )
    .ok()?;
    writeln!(text, "process_cpu_seconds_total {cpu}").ok()?;
    writeln!(text, "# HELP process_resident_memory_bytes Memory in use.\n# TYPE process_resident_memory_bytes gauge")
        .ok()?;
    writeln!(text, "process_resident_memory_bytes {resident}").ok()?;
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn named_in(text: &str) -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names = words.filter(|word| {
            word.starts_with("podgroup_controller_") || word.starts_with("process_")
        });
        names
            .map(|name| name.strip_suffix("_bucket").unwrap_or(name).to_owned())
            .collect()
    }

    #[test]
    fn the_docs_name_every_metric_and_the_alerts_and_dashboard_no_other() {
        let metrics = Metrics::new();
        // A family is not rendered until it has a member.
        metrics
            .queue_depth
            .get_or_create(&[("lane", "live")])
            .set(0);
        metrics
            .api_requests
            .get_or_create(&[("method", "GET".into()), ("code", "200".into())])
            .inc();
        metrics
            .watches_failing
            .get_or_create(&[("resource", "pods".into())])
            .set(0);
        metrics
            .lists
            .get_or_create(&[("resource", "pods".into())])
            .inc();
        metrics
            .reconciles
            .get_or_create(&[("result", "settled")])
            .inc();
        metrics
            .webhook_requests
            .get_or_create(&[("result", "marked")])
            .inc();
        let text = metrics.render();
        let samples = text.lines().filter(|line| {
            !line.starts_with('#') && !line.contains("_sum") && !line.contains("_count")
        });
        let served = named_in(&samples.collect::<Vec<_>>().join("\n"));

        assert_eq!(named_in(include_str!("../../../docs/operating.md")), served);
        for file in [
            include_str!("../../../config/chart/files/alerts.yaml"),
            include_str!("../../../config/chart/files/dashboard.json"),
        ] {
            let used = named_in(file);
            assert!(
                !used.is_empty() && used.is_subset(&served),
                "{:?}",
                used.difference(&served)
            );
        }
    }
}
