//! Finds the settings that a command should judge by.

use anyhow::Context;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use podgroup_client::{Client, suggested_fix, with_deadline};
use podgroup_config::{CONFIG_MAP_KEY, ConfigFile, Settings, SettingsSource, read_file};
use podgroup_plan::Text;
use podgroup_wire::ApiError;
use std::collections::BTreeSet;
use std::path::Path;

/// The chart puts this label on the controller's ConfigMap.
const INSTALLED_LABEL: &str = "app.kubernetes.io/name=podgroup-controller";
// The manual installs the controller under these names. They are tried for a user who may not list ConfigMaps.
const USUAL_NAMESPACE: &str = "podgroup-system";
pub(crate) const USUAL_NAME: &str = "podgroup-controller";
/// The chart repeats the controller's `--namespace` flags under this key of the ConfigMap.
const NAMESPACES_KEY: &str = "namespaces";

/// The flags that all commands take.
pub struct Flags {
    /// The settings that the flags give, before any file is applied.
    pub settings: Settings,
    pub source: SettingsSource,
    /// The values of `--namespace`, in order. For a command they say where to look, not what the controller serves.
    pub namespaces: Vec<Text>,
}

impl Flags {
    /// Returns the namespaces that a command reads. An empty set stands for all that the controller serves.
    pub(crate) fn namespaces_to_read(
        &self,
        all_namespaces: bool,
        client: &Client,
    ) -> BTreeSet<Text> {
        if all_namespaces {
            BTreeSet::new()
        } else if self.namespaces.is_empty() {
            BTreeSet::from([client.default_namespace().into()])
        } else {
            self.namespaces.iter().cloned().collect()
        }
    }
}

pub(crate) struct ResolvedSettings {
    pub settings: Settings,
    /// Says where the settings came from, for the output's footer.
    pub origin: String,
    /// The namespace and the name of the ConfigMap that has the settings. The chart gives the Lease the same.
    pub config_map: Option<(String, String)>,
    pub notes: Vec<String>,
}

pub(crate) fn read_settings_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    read_file(path, ConfigFile::MAX_MIB).with_context(|| format!("cannot read {}", path.display()))
}

impl ResolvedSettings {
    /// Uses the file that `--config` names, or else the flags.
    pub fn without_cluster(flags: &Flags) -> anyhow::Result<Self> {
        let defaults = Settings {
            namespaces: BTreeSet::new(),
            ..flags.settings.clone()
        };
        let SettingsSource::File(path) = &flags.source else {
            let origin = format!(
                "the defaults, serving {}",
                defaults.policy.scheduler_names.join(", ")
            );
            return Ok(Self {
                settings: defaults,
                origin,
                config_map: None,
                notes: Vec::new(),
            });
        };
        let origin = path.display().to_string();
        let settings = defaults
            .with_file(&read_settings_file(path)?)
            .with_context(|| origin.clone())?;
        Ok(Self {
            settings,
            origin,
            config_map: None,
            notes: Vec::new(),
        })
    }

    /// Uses what `--config` or `--config-map` names, or else the installed controller's ConfigMap, or else the flags.
    pub async fn from_cluster(flags: &Flags, client: &Client) -> anyhow::Result<Self> {
        let mut resolved = Self::without_cluster(flags)?;
        match &flags.source {
            SettingsSource::File(_) => {}
            SettingsSource::ConfigMap(name) => {
                let config_map = get_config_map(client, &name.namespace, &name.name).await;
                let config_map =
                    config_map.with_context(|| format!("cannot read the ConfigMap {name}"))?;
                resolved
                    .apply(&config_map)
                    .with_context(|| describe(&config_map))?;
            }
            SettingsSource::FlagsOnly => {
                if let Some(config_map) = find_installed(client, &mut resolved.notes).await?
                    && let Err(mistake) = resolved.apply(&config_map)
                {
                    let name = describe(&config_map);
                    resolved.notes.push(format!(
                        "{name} is broken, so the controller may use other settings: {mistake}"
                    ));
                }
            }
        }
        Ok(resolved)
    }

    fn apply(&mut self, config_map: &ConfigMap) -> anyhow::Result<()> {
        self.settings = self.settings.with_config_map(config_map)?;
        if let Some(list) = config_map
            .data
            .as_ref()
            .and_then(|data| data.get(NAMESPACES_KEY))
        {
            self.settings.namespaces = list.split_whitespace().map(Text::from).collect();
        }
        self.origin = describe(config_map);
        self.config_map = Some((
            config_map.namespace().unwrap_or_default(),
            config_map.name_any(),
        ));
        Ok(())
    }
}

fn describe(config_map: &ConfigMap) -> String {
    format!(
        "ConfigMap {}/{}",
        config_map.namespace().unwrap_or_default(),
        config_map.name_any()
    )
}

async fn get_config_map(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<ConfigMap, ApiError> {
    with_deadline(Api::namespaced(client.kube(), namespace).get(name)).await
}

async fn find_installed(
    client: &Client,
    notes: &mut Vec<String>,
) -> anyhow::Result<Option<ConfigMap>> {
    let config_maps = Api::<ConfigMap>::all(client.kube());
    match with_deadline(config_maps.list(&ListParams::default().labels(INSTALLED_LABEL))).await {
        Ok(list) => {
            let mut found = list.items;
            // The chart's dashboard is a ConfigMap with the same label.
            found.retain(|config_map| {
                config_map
                    .data
                    .as_ref()
                    .is_some_and(|data| data.contains_key(CONFIG_MAP_KEY))
            });
            if found.len() > 1 {
                notes
                    .push("several controllers are installed; choose one with --config-map".into());
            }
            Ok(found.into_iter().next())
        }
        Err(error) if error.is_forbidden() => {
            let usual = get_config_map(client, USUAL_NAMESPACE, USUAL_NAME)
                .await
                .ok();
            if usual.is_none() {
                notes.push("you may not list configmaps, so the controller's settings are unknown; pass --config".into());
            }
            Ok(usual)
        }
        Err(error) => anyhow::bail!("cannot use the cluster: {error}; {}", suggested_fix(&error)),
    }
}
