//! The flags that both the controller and the commands take.

use super::values::GoBool;
use clap::Args;
use podgroup_client::Connection;
use podgroup_config::{Name, NamespacedName, Settings, SettingsSource};
use std::path::PathBuf;

#[derive(Args)]
#[command(next_help_heading = "Cluster and settings")]
pub struct CommonFlags {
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
    namespace: Vec<Name>,
    /// Serve this scheduler's pods; repeatable
    #[arg(long, global = true, value_name = "NAME", default_value = "volcano")]
    scheduler_name: Vec<Name>,
    /// Read group-min-member and volcano.sh/ annotations from a pod's owner
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, default_value = "true", default_missing_value = "true")]
    inherit_owner_annotations: GoBool,
    /// Take the settings from this ConfigMap's config.yaml, and follow its edits
    #[arg(
        long,
        global = true,
        value_name = "NAMESPACE/NAME",
        conflicts_with = "config"
    )]
    config_map: Option<NamespacedName>,
    /// Take the settings from this file, and follow its edits
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl CommonFlags {
    /// As in Go, a flag with an empty value counts as not given.
    pub fn connection(&self) -> anyhow::Result<Connection> {
        let given = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
        let master = match given(&self.master).map(|text| text.parse::<http::Uri>()) {
            None => None,
            Some(Ok(url)) if url.scheme().is_some() => Some(url),
            Some(_) => anyhow::bail!("--master must be a URL, such as https://example.com:6443"),
        };
        Ok(Connection {
            kubeconfig: given(&self.kubeconfig).map(PathBuf::from),
            context: given(&self.context),
            master,
        })
    }

    /// Returns the settings that the flags give, before any file is applied.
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

    pub fn settings_source(&self) -> SettingsSource {
        match (&self.config, &self.config_map) {
            (Some(path), _) => SettingsSource::File(path.clone()),
            (None, Some(name)) => SettingsSource::ConfigMap(name.clone()),
            (None, None) => SettingsSource::FlagsOnly,
        }
    }

    pub fn for_command(&self) -> podgroup_inspect::Flags {
        podgroup_inspect::Flags {
            settings: self.settings(),
            source: self.settings_source(),
            namespaces: self.namespace.iter().map(|name| name.0.clone()).collect(),
        }
    }
}
