//! The command line. Flags that `vc-controller-manager` has keep its spelling and its Go syntax.

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use podgroup_config::{Name, Settings, Span};
use podgroup_engine::election::Timing;
use podgroup_watch::Connection;
use std::path::PathBuf;
use std::str::FromStr;

/// Gives every workload the right PodGroup, keeps it right, and removes it when it is no longer needed.
///
/// Without a command, it runs the controller.
#[derive(Parser)]
#[command(name = "podgroup-controller", version, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub controller: Controller,
}

/// The same commands, without the controller.
pub fn for_plugin() -> clap::Command {
    let command = Cli::command()
        .name(crate::PLUGIN_NAME)
        .bin_name("kubectl podgroup");
    let command = command
        .about("Says why a pod is Pending, and who holds a queue's quota")
        .long_about(None);
    command
        .subcommand_required(true)
        .arg_required_else_help(true)
        .mut_args(|arg| {
            let is_controller_s = !arg.is_global_set();
            arg.hide(is_controller_s)
        })
}

#[derive(Subcommand)]
pub enum Command {
    /// Say why a pod, workload or PodGroup is waiting, and what to do
    Explain {
        /// Such as pod/web-0, deploy/web, job/train or pg/NAME
        #[arg(value_name = "KIND/NAME")]
        object: String,
        /// The name, when it is given as a second word
        name: Option<String>,
        #[arg(short, long, value_enum, default_value = "text")]
        output: Output,
    },
    /// Find stranded pods, groups that hold quota without pods, and gangs that cannot form
    Audit {
        /// Audit the whole cluster, not only the current namespace
        #[arg(short = 'A', long)]
        all_namespaces: bool,
        #[arg(short, long, value_enum, default_value = "text")]
        output: Output,
    },
    /// Print the groups that manifests would get, and the warnings, without a cluster
    Plan {
        /// A file, a folder, or - for standard input; repeatable
        #[arg(short, long, required = true, value_name = "PATH")]
        filename: Vec<PathBuf>,
        #[arg(short, long, value_enum, default_value = "text")]
        output: Output,
    },
    /// Check a configuration file, and print the settings in effect
    CheckConfig {
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Print a shell's completion script
    Completion { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Output {
    Text,
    Json,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster and settings")]
pub struct Common {
    /// The kubeconfig file [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The API server's address, which overrides the kubeconfig's
    #[arg(long, global = true, value_name = "URL")]
    master: Option<String>,
    /// Work in this namespace only; repeatable
    #[arg(short, long, global = true, value_name = "NAME")]
    pub namespace: Vec<Name>,
    /// Serve this scheduler's pods; repeatable
    #[arg(long, global = true, value_name = "NAME", default_value = "volcano")]
    scheduler_name: Vec<Name>,
    /// Read group-min-member and volcano.sh/ annotations from a pod's owner
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, default_value = "true", default_missing_value = "true")]
    inherit_owner_annotations: Switch,
    /// Take the settings from this ConfigMap's config.yaml, and follow its edits
    #[arg(
        long,
        global = true,
        value_name = "NAMESPACE/NAME",
        conflicts_with = "config"
    )]
    pub config_map: Option<NamespacedName>,
    /// Take the settings from this file, and follow its edits
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Common {
    /// An empty value is no value, as in Go.
    pub fn connection(&self) -> anyhow::Result<Connection> {
        let given = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
        let master = given(&self.master).map(|text| match text.parse::<http::Uri>() {
            Ok(url) if url.scheme().is_some() => Ok(url),
            _ => Err(anyhow::anyhow!(
                "--master must be a URL, such as https://example.com:6443"
            )),
        });
        let kubeconfig = given(&self.kubeconfig).map(PathBuf::from);
        Ok(Connection {
            kubeconfig,
            context: given(&self.context),
            master: master.transpose()?,
        })
    }

    /// The settings before any file is laid over them.
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.policy.scheduler_names = self
            .scheduler_name
            .iter()
            .map(|name| name.0.clone())
            .collect();
        settings.policy.inherit_owner_annotations = self.inherit_owner_annotations.0;
        settings.namespaces = self.namespace.iter().map(|name| name.0.clone()).collect();
        settings
    }
}

#[derive(Args)]
#[command(next_help_heading = "Controller")]
pub struct Controller {
    /// Log each write as a diff, and send none: no Lease, event or mark either
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub dry_run: Switch,
    /// The most requests in flight
    #[arg(long, value_name = "COUNT", default_value = "32", value_parser = clap::value_parser!(u16).range(1..))]
    pub worker_threads_for_podgroup: u16,
    /// The most requests a second, apart from watches and the Lease; 0 or less is no limit
    #[arg(
        long,
        value_name = "RATE",
        default_value = "0",
        allow_negative_numbers = true
    )]
    pub kube_api_qps: f64,
    /// How many requests may go at once above --kube-api-qps
    #[arg(long, value_name = "COUNT", default_value = "100")]
    pub kube_api_burst: u32,
    /// Serve /healthz and /readyz
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub enable_healthz: Switch,
    /// Where to serve the probes
    #[arg(long, value_name = "ADDRESS", default_value = ":11251")]
    pub healthz_address: String,
    /// Serve /metrics
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub enable_metrics: Switch,
    /// Where to serve the metrics
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    pub listen_address: String,
    /// Verbosity: 4 and above also logs retries and lists
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value = "0")]
    pub verbosity: u32,
    /// The form of log lines
    #[arg(long, value_name = "FORM", value_enum, default_value = "text")]
    pub log_format: Output,
    /// Accepted because Volcano's manifests pass it. Logs always go to standard error.
    #[arg(long = "logtostderr", hide = true, num_args = 0..=1, default_missing_value = "true")]
    _log_to_stderr: Option<Switch>,
    #[command(flatten)]
    pub election: Election,
    #[command(flatten)]
    pub webhook: Webhook,
}

#[derive(Args)]
#[command(next_help_heading = "Leader election")]
pub struct Election {
    /// Write only while holding a Lease
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_value = "true", default_missing_value = "true")]
    pub leader_elect: Switch,
    /// How long a standby waits for a silent leader
    #[arg(long, value_name = "DURATION", default_value = "15s")]
    leader_elect_lease_duration: Span,
    /// How long a leader goes on writing without a renewal
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    leader_elect_renew_deadline: Span,
    /// How often the Lease is renewed or checked
    #[arg(long, value_name = "DURATION", default_value = "2s")]
    leader_elect_retry_period: Span,
    /// The Lease's name
    #[arg(long, value_name = "NAME", default_value = "podgroup-controller")]
    pub leader_elect_resource_name: Name,
    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, value_name = "NAME")]
    pub leader_elect_resource_namespace: Option<Name>,
    #[arg(long = "leader-elect-resource-lock", hide = true, value_parser = ["leases"])]
    _resource_lock: Option<String>,
}

impl Election {
    pub fn timing(&self) -> anyhow::Result<Timing> {
        let timing = Timing {
            lease_duration: self.leader_elect_lease_duration.0,
            renew_deadline: self.leader_elect_renew_deadline.0,
            retry_period: self.leader_elect_retry_period.0,
        };
        anyhow::ensure!(
            timing.lease_duration > timing.renew_deadline
                && timing.renew_deadline > timing.retry_period
                && !timing.retry_period.is_zero(),
            "--leader-elect-lease-duration must exceed -renew-deadline, that -retry-period, and that 0; try 15s, 10s and 2s"
        );
        anyhow::ensure!(
            &*self.leader_elect_resource_name.0 != "vc-controller-manager",
            "the Lease vc-controller-manager guards Volcano's other controllers; choose another --leader-elect-resource-name"
        );
        Ok(timing)
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Admission webhook")]
pub struct Webhook {
    /// Serve /mutate-pods here, over TLS
    #[arg(long, value_name = "ADDRESS", requires = "certificate")]
    pub webhook_address: Option<String>,
    /// The certificate chain, as PEM; a renewed one is picked up
    #[arg(long, value_name = "FILE", group = "certificate", requires_all = ["tls_private_key_file", "webhook_address"])]
    pub tls_cert_file: Option<PathBuf>,
    /// The certificate's key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    pub tls_private_key_file: Option<PathBuf>,
    /// Keep a self-signed certificate in this existing Secret instead
    #[arg(long, value_name = "NAMESPACE/NAME", group = "certificate", requires_all = ["webhook_configuration", "webhook_address"])]
    pub webhook_secret: Option<NamespacedName>,
    /// The MutatingWebhookConfiguration that is made to trust the self-signed certificate
    #[arg(long, value_name = "NAME", requires = "webhook_secret")]
    pub webhook_configuration: Option<Name>,
}

/// A boolean as Go spells it.
#[derive(Clone, Copy)]
pub struct Switch(pub bool);

impl FromStr for Switch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "true" | "t" | "1" => Ok(Self(true)),
            "false" | "f" | "0" => Ok(Self(false)),
            _ => Err("write true or false"),
        }
    }
}

#[derive(Clone)]
pub struct NamespacedName {
    pub namespace: podgroup_rules::Text,
    pub name: podgroup_rules::Text,
}

impl FromStr for NamespacedName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (namespace, name) = text.split_once('/').ok_or("write it as NAMESPACE/NAME")?;
        Ok(Self {
            namespace: namespace.parse::<Name>()?.0,
            name: name.parse::<Name>()?.0,
        })
    }
}

impl std::fmt::Display for NamespacedName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Cli, clap::Error> {
        Cli::try_parse_from(["podgroup-controller"].into_iter().chain(line.split(' ')))
    }

    #[test]
    fn volcano_s_flags_take_every_go_form() {
        let cli = parse(
            "--logtostderr --enable-healthz --leader-elect=true --leader-elect=false --enable-metrics True \
             --scheduler-name a --scheduler-name=b --kube-api-qps -1 --master= -v=4 --leader-elect-lease-duration 1m30s",
        )
        .unwrap();
        let flags = &cli.controller;
        assert!(flags.enable_healthz.0 && flags.enable_metrics.0 && !flags.election.leader_elect.0);
        assert_eq!(
            (
                flags.verbosity,
                flags.election.timing().unwrap().lease_duration.as_secs()
            ),
            (4, 90)
        );
        assert_eq!(
            cli.common.settings().policy.scheduler_names,
            ["a".into(), "b".into()]
        );
        assert_eq!(cli.common.connection().unwrap().master, None);
    }

    #[test]
    fn flags_that_cannot_work_are_refused() {
        for line in [
            "--config=a --config-map=b/c",
            "--config-map=a",
            "--webhook-address=:1",
            "--scheduler-name=a,b",
        ] {
            assert!(parse(line).is_err(), "{line}");
        }
        for line in [
            "--leader-elect-renew-deadline=20s",
            "--leader-elect-resource-name=vc-controller-manager",
        ] {
            assert!(
                parse(line).unwrap().controller.election.timing().is_err(),
                "{line}"
            );
        }
    }

    #[test]
    fn the_docs_have_every_flag_with_its_default() {
        let docs = include_str!("../../../docs/configuration.md");
        let command = Cli::command();
        let flags: Vec<_> = command
            .get_arguments()
            .filter(|flag| !flag.is_hide_set())
            .collect();
        for flag in &flags {
            let default = flag
                .get_default_values()
                .first()
                .map(|value| format!(" `{}` |", value.display()));
            let row = format!(
                "| `--{}` |{}",
                flag.get_long().unwrap(),
                default.unwrap_or_default()
            );
            assert!(docs.contains(&row), "docs/configuration.md lacks {row}");
        }
        assert_eq!(docs.matches("\n| `--").count(), flags.len());
    }
}
