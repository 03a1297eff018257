//! Measures PodGroup controllers one after another on the same control plane. `hack/bench` runs it.

mod compare;
mod extras;
mod growth;
mod trial;

use clap::{Parser, ValueEnum};
use podgroup_e2e::objects::Kind;
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Case {
    /// Bare pods, one at a time
    Lone,
    /// Workloads as fast as the server takes them
    Burst,
    /// A start in a full, grouped cluster, then status updates
    Restart,
    /// One Job of 1,000 and of 10,000 pods
    Job,
    /// 5,000 and 50,000 each of ReplicaSets at zero and finished pods
    Idle,
    /// 100 and 1,000 pods of 200 KiB
    Fat,
    /// 10 and 100 forced relists
    Relist,
    /// A lone pod beside 1,000 and 10,000 waiting ones
    Flood,
    /// A lone pod beside 100 and 1,000 groups that the server refuses
    Refused,
    /// 100 and 1,000 waiting pods while the server answers 429, then slowly
    Overload,
    /// Admission latency, and the burst with the webhook on (podgroup-controller only)
    Webhook,
    /// audit -A beside the controller's start (podgroup-controller only)
    Audit,
}

/// Compares controllers. Each gets Volcano's flags for the kubeconfig, the probes and the election.
#[derive(Parser)]
#[command(name = "hack/bench")]
struct Options {
    /// Such as 'volcano=vc-controller-manager --controllers=+pg-controller' [default: this project's release build]
    #[arg(value_name = "NAME=COMMAND", value_parser = |text: &str| text.split_once('=').map(|(name, command)| (name.to_owned(), command.to_owned())).ok_or("write NAME=COMMAND"))]
    controllers: Vec<(String, String)>,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "lone,burst,restart")]
    only: Vec<Case>,
    /// Pods in the burst
    #[arg(long, default_value = "2000")]
    burst: usize,
    /// Pods in the cluster for restart and audit
    #[arg(long, default_value = "20000")]
    pods: usize,
    /// Each figure is the median of this many
    #[arg(long, default_value = "3")]
    rounds: usize,
}

type Figures = Vec<(&'static str, f64)>;

fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent / 100).min(values.len() - 1)]
}

struct Bench {
    options: Options,
    /// Row, column and value, in the order measured.
    samples: Vec<(String, String, f64)>,
}

impl Bench {
    /// Takes turns between the controllers, and the floor if there is one.
    fn measure(&mut self, case: &str, run: impl Fn(&str) -> Figures, floor: Option<&dyn Fn() -> Figures>) {
        for round in 1..=self.options.rounds {
            let controllers = self.options.controllers.iter().map(|(name, command)| (name.as_str(), Some(command)));
            for (name, command) in controllers.chain(floor.map(|_| ("floor", None))) {
                eprintln!("{case}: {name}, round {round} of {}", self.options.rounds);
                let figures =
                    command.map_or_else(|| floor.map(|floor| floor()).unwrap_or_default(), |command| run(command));
                self.samples.extend(
                    figures.into_iter().map(|(figure, value)| (format!("{case}: {figure}"), name.into(), value)),
                );
            }
        }
    }

    fn print(&self) {
        let columns: Vec<_> = self.options.controllers.iter().map(|(name, _)| name.as_str()).chain(["floor"]).collect();
        let has_ratio = columns.len() > 2;
        println!(
            "{:52}{}{}",
            "",
            columns.iter().map(|name| format!("{name:>12}")).collect::<String>(),
            if has_ratio { "       ratio" } else { "" }
        );
        let mut printed = Vec::new();
        for (row, ..) in &self.samples {
            if printed.contains(&row) {
                continue;
            }
            printed.push(row);
            let median = |column: &str| {
                let values: Vec<_> =
                    self.samples.iter().filter(|each| each.0 == *row && each.1 == column).map(|each| each.2).collect();
                (!values.is_empty()).then(|| percentile(values, 50))
            };
            let mut cells: Vec<_> = columns.iter().map(|column| median(column)).collect();
            cells.push(cells[0].zip(cells[1]).filter(|_| has_ratio).map(|(first, second)| first / second));
            let cell = |value: &Option<f64>| value.map_or(" ".repeat(12), |value| format!("{value:12.3}"));
            println!("{row:52}{}", cells.iter().map(cell).collect::<String>().trim_end());
        }
    }
}

fn main() {
    let mut bench = Bench { options: Options::parse(), samples: Vec::new() };
    let cluster = podgroup_e2e::cluster();
    cluster.create(&Kind("v1", "ServiceAccount").named(trial::ACCOUNT, json!({"metadata": {"namespace": "default"}})));
    cluster.create(&Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding").named(
        trial::ACCOUNT,
        json!({
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": trial::ACCOUNT, "namespace": "default"}],
        }),
    ));
    let cases = bench.options.only.clone();
    let mut full_cluster = None;
    for (position, case) in cases.iter().enumerate() {
        let (pods, burst) = (bench.options.pods, bench.options.burst);
        if !matches!(case, Case::Restart | Case::Audit) {
            full_cluster.take().iter().flatten().for_each(trial::clear);
        }
        match case {
            Case::Lone => bench.measure("lone", compare::lone, None),
            Case::Burst => {
                bench.measure("burst", |command| compare::burst(command, burst), Some(&|| compare::submit_alone(burst)))
            }
            Case::Restart => {
                let teams = full_cluster.get_or_insert_with(|| compare::fill(pods));
                bench.measure(
                    "restart",
                    |command| compare::restart(command, teams, pods),
                    Some(&compare::download_alone),
                );
            }
            Case::Audit => {
                full_cluster.get_or_insert_with(|| compare::fill(pods));
                bench.measure("audit", extras::audit, None);
            }
            Case::Webhook => bench.measure(
                "webhook",
                |command| extras::webhook(command, burst),
                Some(&|| compare::submit_alone(burst)),
            ),
            &other => growth::measure(&mut bench, other, position + 1 < cases.len()),
        }
    }
    bench.print();
}
