//! The Prometheus metrics. Dashboards and alerts use their names, so those must not change.
//!
//! No label holds the name of a namespace or a workload, so the number of series does not grow with the cluster.

use crate::gang_metrics::GangMetrics;
use podgroup_engine::EvictionResult;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

/// A metric with one label that has a fixed set of values.
pub type ByLabel<M> = Family<[(&'static str, &'static str); 1], M>;
pub type ByResource<M> = Family<[(&'static str, String); 1], M>;

pub struct Metrics {
    registry: Registry,
    pub queue_depth: ByLabel<Gauge>,
    pub queue_wait: Histogram,
    pub reconciles: ByLabel<Counter>,
    pub api_requests: Family<[(&'static str, String); 2], Counter>,
    pub watches_failing: ByResource<Gauge>,
    pub lists: ByResource<Counter>,
    pub unreadable_objects: Counter,
    pub leader: Gauge,
    pub ready: Gauge,
    pub caches_current: Gauge,
    pub config_valid: Gauge,
    pub pod_grouping: Histogram,
    pub pods_waiting: Gauge,
    pub gangs_unformable: Gauge,
    pub gangs: GangMetrics,
    pub gang_scheduling: Histogram,
    pub evictions: ByLabel<Counter>,
    pub groups: Gauge,
    pub groups_created: Counter,
    pub groups_repaired: Counter,
    pub groups_released: Counter,
    pub events_dropped: Counter,
    pub webhook_requests: ByLabel<Counter>,
    pub certificate_expiry: Gauge,
}

/// Creates metrics, and registers each of them.
struct Registrar(Registry);

impl Registrar {
    fn add<M: Metric + Clone + Default>(&mut self, name: &str, help: &str) -> M {
        let metric = M::default();
        self.0.register(name, help, metric.clone());
        metric
    }

    fn histogram(&mut self, name: &str, help: &str, buckets: &[f64]) -> Histogram {
        let metric = Histogram::new(buckets.iter().copied());
        self.0.register(name, help, metric.clone());
        metric
    }
}

impl Metrics {
    pub fn new() -> Self {
        const QUEUE_WAIT_BUCKETS: [f64; 7] = [0.001, 0.01, 0.1, 0.5, 1.0, 5.0, 30.0];
        const POD_GROUPING_BUCKETS: [f64; 6] = [1.0, 2.0, 5.0, 15.0, 60.0, 300.0];
        const GANG_SCHEDULING_BUCKETS: [f64; 10] = [
            1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 43_200.0, 86_400.0,
        ];
        let mut registry = Registrar(Registry::with_prefix("podgroup_controller"));
        let evictions: ByLabel<Counter> = registry.add(
            "evictions",
            "Evictions of pods under partialGangTimeout, by result",
        );
        // A series that starts at 0 lets Prometheus see its first increase.
        for result in EvictionResult::ALL.map(EvictionResult::as_str) {
            evictions.get_or_create(&[("result", result)]).inc_by(0);
        }
        Self {
            evictions,
            gangs: GangMetrics {
                gangs: registry.add("gangs", "Gangs by queue and state, as the leader sees them"),
                oldest_wait: registry.add(
                    "gang_oldest_wait_seconds",
                    "How long the queue's oldest Waiting gang has waited",
                ),
                partial_accelerators: registry.add(
                    "partial_gang_accelerators",
                    "Accelerators that the queue's Partial gangs hold",
                ),
                named_queues: Default::default(),
            },
            gang_scheduling: registry.histogram(
                "gang_placement_seconds",
                "From the creation of a gang's first pod until the gang is Running",
                &GANG_SCHEDULING_BUCKETS,
            ),
            queue_depth: registry.add("queue_depth", "Groups that are ready to be planned"),
            queue_wait: registry.histogram(
                "queue_wait_seconds",
                "How long a group was ready before it was planned",
                &QUEUE_WAIT_BUCKETS,
            ),
            reconciles: registry.add("reconciles", "Runs of the plan, by result"),
            api_requests: registry.add(
                "api_requests",
                "Requests to the API server; code 0 is no answer",
            ),
            watches_failing: registry.add("watches_failing", "Watches whose last attempt failed"),
            lists: registry.add("lists", "Lists that were completed"),
            unreadable_objects: registry.add(
                "unreadable_objects",
                "Objects that were skipped because they cannot be read",
            ),
            leader: registry.add("leader", "1 while this replica may write"),
            ready: registry.add("ready", "1 while /readyz succeeds"),
            caches_current: registry.add(
                "caches_current",
                "0 while this replica cannot plan, because it has to list the cluster first",
            ),
            config_valid: registry.add(
                "config_valid",
                "1 while the configuration as last saved is in effect",
            ),
            pod_grouping: registry.histogram(
                "pod_grouping_seconds",
                "From a pod's creation until it has its group",
                &POD_GROUPING_BUCKETS,
            ),
            pods_waiting: registry.add(
                "pods_waiting",
                "Live pods that name no group yet, or one of ours that is missing",
            ),
            gangs_unformable: registry.add(
                "gangs_unformable",
                "Gangs that can never form, as the leader sees them",
            ),
            groups: registry.add("groups", "PodGroups with a name of ours"),
            groups_created: registry.add("groups_created", "PodGroups created, repairs included"),
            groups_repaired: registry.add(
                "groups_repaired",
                "PodGroups made again after they went under their pods",
            ),
            groups_released: registry.add("groups_released", "PodGroups deleted"),
            events_dropped: registry
                .add("events_dropped", "Kubernetes events that could not be sent"),
            webhook_requests: registry.add("webhook_requests", "Admission requests, by result"),
            certificate_expiry: registry.add(
                "webhook_certificate_expiry_timestamp_seconds",
                "When it expires; 0 without one",
            ),
            registry: registry.0,
        }
    }

    /// Returns the page for `/metrics`, in the OpenMetrics text format.
    pub fn render(&self) -> String {
        let mut text = process_metrics().unwrap_or_default();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

/// Returns the process's CPU time and memory, or `None` on a system without `/proc`.
fn process_metrics() -> Option<String> {
    let cpu_seconds = cpu_seconds()?;
    let resident_bytes = resident_bytes()?;
    Some(format!(
        "# HELP process_cpu_seconds CPU time used.\n\
         # TYPE process_cpu_seconds counter\n\
         process_cpu_seconds_total {cpu_seconds}\n\
         # HELP process_resident_memory_bytes Memory in use.\n\
         # TYPE process_resident_memory_bytes gauge\n\
         process_resident_memory_bytes {resident_bytes}\n"
    ))
}

fn cpu_seconds() -> Option<f64> {
    /// `USER_HZ` is the same on every architecture that Kubernetes runs on.
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    // The program's name is in brackets, and may contain spaces. `utime` and `stime` are the 12th and 13th fields after it.
    let (_, after_name) = stat.rsplit_once(") ")?;
    let user_and_system = after_name.split(' ').skip(11).take(2);
    let ticks: f64 = user_and_system
        .filter_map(|field| field.parse::<f64>().ok())
        .sum();
    Some(ticks / TICKS_PER_SECOND)
}

fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let (_, after_key) = status.split_once("VmRSS:")?;
    let kib: u64 = after_key.split_whitespace().next()?.parse().ok()?;
    Some(kib * 1024)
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
        let gang = podgroup_engine::GangSummary {
            queue: None,
            state: podgroup_plan::GangState::Idle,
            waiting_since: None,
            wasted_accelerators: Default::default(),
        };
        metrics.gangs.update([gang].into_iter(), 0);
        let text = metrics.render();
        let samples = text.lines().filter(|line| {
            !line.starts_with('#') && !line.contains("_sum") && !line.contains("_count")
        });
        let served = named_in(&samples.collect::<Vec<_>>().join("\n"));

        assert_eq!(
            named_in(include_str!("../../../docs/reference/monitoring.md")),
            served
        );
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
