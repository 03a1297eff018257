//! Measures PodGroup controllers one after another on the same control plane. `hack/bench` runs it.

mod budgets;
mod compare;
mod extras;
mod growth;
mod odd;
mod report;
mod rules;
mod started;
mod trial;

use clap::{Parser, ValueEnum};
use podgroup_e2e::objects::Kind;
use report::Report;
use serde_json::json;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Case {
    /// Bare pods, one at a time
    Lone,
    /// Workloads as fast as the server takes them
    Burst,
    /// A start in a full, grouped cluster, then status updates
    Restart,
    /// The same start when every pod is served, and no two owners are alike
    Worst,
    /// A gang of 512 until Volcano or KAI has placed it; needs SCHEDULERS and SCHEDULER_SOURCES (the first controller only)
    Started,
    /// 200 and 2,000 JobSets and RayClusters (the first controller only)
    Rules,
    /// One RayCluster of 1,000 and of 10,000 pods in replicas (the first controller only)
    Roles,
    /// One JobSet on KAI with 150 and 1,500 replicas, each in a sub-group (the first controller only)
    Leaves,
    /// Pods, JobSets, groups and gangs of 500 and 5,000 parts (the first controller only)
    Odd,
    /// The leader stops, and is killed, among 2,000 and 20,000 pods (the first controller only)
    Failover,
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
    /// Admission latency, and the burst with the webhook on (the first controller only)
    Webhook,
    /// audit -A and list -A (the first controller only)
    Audit,
}

/// Compares controllers. Each gets Volcano's flags for the kubeconfig, the probes and the election.
///
/// It exits with 1 if the first controller exceeds a budget. Some budgets expect the second to be Volcano, unthrottled.
#[derive(Parser)]
#[command(name = "hack/bench")]
struct Options {
    /// Such as 'volcano=vc-controller-manager --controllers=+pg-controller' [default: this project's release build]
    #[arg(value_name = "NAME=COMMAND", value_parser = |text: &str| text.split_once('=').map(|(name, command)| (name.to_owned(), command.to_owned())).ok_or("write NAME=COMMAND"))]
    controllers: Vec<(String, String)>,
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "lone,burst,restart"
    )]
    only: Vec<Case>,
    /// Pods in the burst
    #[arg(long, default_value = "2000")]
    burst: usize,
    /// Pods in the cluster for restart, worst and audit
    #[arg(long, default_value = "20000")]
    pods: usize,
    /// Each figure is the median of this many
    #[arg(long, default_value = "3")]
    rounds: usize,
    /// Also draw the first controller's figures as shares of the second's
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
}

type Figures = Vec<(&'static str, f64)>;

fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent / 100).min(values.len() - 1)]
}

struct Bench {
    options: Options,
    report: Report,
}

impl Bench {
    /// Takes turns between the controllers, and the floor if there is one.
    fn measure(
        &mut self,
        case: &str,
        run: impl Fn(&str) -> Figures,
        floor: Option<&dyn Fn() -> Figures>,
    ) {
        let is_only_ours = matches!(
            case.split(' ').next(),
            Some(
                "started"
                    | "webhook"
                    | "audit"
                    | "list"
                    | "rules"
                    | "roles"
                    | "leaves"
                    | "odd"
                    | "failover"
            )
        );
        let entrants = if is_only_ours { 1 } else { usize::MAX };
        for round in 1..=self.options.rounds {
            let controllers = self
                .options
                .controllers
                .iter()
                .take(entrants)
                .map(|(name, command)| (name.as_str(), Some(command)));
            for (name, command) in controllers.chain(floor.map(|_| ("floor", None))) {
                eprintln!("{case}: {name}, round {round} of {}", self.options.rounds);
                let figures = command.map_or_else(
                    || floor.map(|floor| floor()).unwrap_or_default(),
                    |command| run(command),
                );
                for (figure, value) in figures {
                    eprintln!("  {figure}: {value:.3}");
                    self.report.add(format!("{case}: {figure}"), name, value);
                }
            }
        }
    }
}

fn main() -> ExitCode {
    let mut bench = Bench {
        options: Options::parse(),
        report: Report::default(),
    };
    let cluster = podgroup_e2e::cluster();
    cluster.create(&Kind("v1", "ServiceAccount").named(
        trial::ACCOUNT,
        json!({"metadata": {"namespace": "default"}}),
    ));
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
        let pods = bench.options.pods;
        let burst = bench.options.burst;
        if !matches!(case, Case::Restart | Case::Audit) {
            full_cluster.take().iter().flatten().for_each(trial::clear);
        }
        match case {
            Case::Lone => bench.measure("lone", compare::lone, None),
            Case::Burst => bench.measure(
                "burst",
                |command| compare::burst(command, burst),
                Some(&|| compare::submit_alone(burst)),
            ),
            Case::Restart => {
                let teams = full_cluster.get_or_insert_with(|| compare::fill(pods));
                bench.measure(
                    "restart",
                    |command| compare::restart(command, teams, pods),
                    Some(&compare::download_alone),
                );
            }
            Case::Worst => {
                let teams = compare::fill_with_unlike_owners(pods);
                bench.measure(
                    "worst",
                    |command| compare::restart(command, &teams, pods),
                    Some(&compare::download_alone),
                );
                if position + 1 < cases.len() {
                    teams.iter().for_each(trial::clear);
                }
            }
            Case::Started => started::measure(&mut bench),
            Case::Audit => {
                full_cluster.get_or_insert_with(|| compare::fill(pods));
                for command in ["audit", "list"] {
                    bench.measure(
                        command,
                        |program| extras::read_cluster(program, command),
                        Some(&extras::download_alone),
                    );
                }
            }
            Case::Webhook => bench.measure(
                "webhook",
                |command| extras::webhook(command, burst),
                Some(&|| compare::submit_alone(burst)),
            ),
            &other => growth::measure(&mut bench, other, position + 1 < cases.len()),
        }
    }
    let names: Vec<_> = bench
        .options
        .controllers
        .iter()
        .map(|(name, _)| name.as_str())
        .collect();
    print!("{}", bench.report.table(&names));
    if let Some(file) = &bench.options.chart {
        std::fs::write(file, bench.report.chart(&names))
            .expect("--chart names a file that can be written");
    }
    if budgets::check(&bench.report, &names) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
