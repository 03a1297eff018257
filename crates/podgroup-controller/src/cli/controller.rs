//! The flags that only the controller takes.

use super::values::{GoBool, TextOrJson};
use clap::Args;
use podgroup_config::{DurationValue, Name, NamespacedName};
use podgroup_engine::election::Timing;
use podgroup_webhook::CertificateSource;
use std::path::PathBuf;

#[derive(Args)]
#[command(next_help_heading = "Controller")]
pub struct ControllerFlags {
    /// Log each write as a diff instead of sending it; no Lease is taken and no event is sent
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub dry_run: GoBool,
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
    pub enable_healthz: GoBool,
    /// Where to serve the probes
    #[arg(long, value_name = "ADDRESS", default_value = ":11251")]
    pub healthz_address: String,
    /// Serve /metrics
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub enable_metrics: GoBool,
    /// Where to serve the metrics
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    pub listen_address: String,
    /// Verbosity: 4 and above also logs retries and lists
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value = "0")]
    pub verbosity: u32,
    /// The form of log lines
    #[arg(long, value_name = "FORM", value_enum, default_value = "text")]
    pub log_format: TextOrJson,
    /// Accepted because Volcano's manifests pass it. Logs always go to standard error.
    #[arg(long = "logtostderr", hide = true, num_args = 0..=1, default_missing_value = "true")]
    _log_to_stderr: Option<GoBool>,
    #[command(flatten)]
    pub election: ElectionFlags,
    #[command(flatten)]
    pub webhook: WebhookFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Leader election")]
pub struct ElectionFlags {
    /// Write only while holding a Lease
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_value = "true", default_missing_value = "true")]
    pub leader_elect: GoBool,
    /// How long a standby waits for a silent leader
    #[arg(long, value_name = "DURATION", default_value = "15s")]
    leader_elect_lease_duration: DurationValue,
    /// How long a leader goes on writing without a renewal
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    leader_elect_renew_deadline: DurationValue,
    /// How often the Lease is renewed or checked
    #[arg(long, value_name = "DURATION", default_value = "2s")]
    leader_elect_retry_period: DurationValue,
    /// The Lease's name
    #[arg(long, value_name = "NAME", default_value = "podgroup-controller")]
    pub leader_elect_resource_name: Name,
    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, value_name = "NAME")]
    pub leader_elect_resource_namespace: Option<Name>,
    #[arg(long = "leader-elect-resource-lock", hide = true, value_parser = ["leases"])]
    _resource_lock: Option<String>,
}

impl ElectionFlags {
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
            "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline, \
             which must be longer than --leader-elect-retry-period, which must not be 0; \
             try 15s, 10s and 2s"
        );
        anyhow::ensure!(
            &*self.leader_elect_resource_name.0 != "vc-controller-manager",
            "the Lease vc-controller-manager guards Volcano's other controllers; choose another --leader-elect-resource-name"
        );
        Ok(timing)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Admission webhook")]
pub struct WebhookFlags {
    /// Serve /mutate-pods here, over TLS
    #[arg(long, value_name = "ADDRESS", requires = "certificate")]
    pub webhook_address: Option<String>,
    /// The certificate chain, as PEM; a renewed one is picked up
    #[arg(long, value_name = "FILE", group = "certificate", requires_all = ["tls_private_key_file", "webhook_address"])]
    tls_cert_file: Option<PathBuf>,
    /// The certificate's key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,
    /// Keep a self-signed certificate in this existing Secret instead
    #[arg(long, value_name = "NAMESPACE/NAME", group = "certificate", requires_all = ["webhook_configuration", "webhook_address"])]
    webhook_secret: Option<NamespacedName>,
    /// The MutatingWebhookConfiguration that is made to trust the self-signed certificate
    #[arg(long, value_name = "NAME", requires = "webhook_secret")]
    webhook_configuration: Option<Name>,
}

impl WebhookFlags {
    /// Returns `None` if the webhook is off. Otherwise the flags' requirements ensure that there is one source.
    pub fn certificate_source(&self) -> Option<CertificateSource> {
        if let (Some(secret), Some(configuration)) =
            (&self.webhook_secret, &self.webhook_configuration)
        {
            return Some(CertificateSource::SelfSigned {
                secret: secret.clone(),
                configuration: configuration.clone(),
            });
        }
        Some(CertificateSource::Files {
            certificate: self.tls_cert_file.clone()?,
            key: self.tls_private_key_file.clone()?,
        })
    }
}
