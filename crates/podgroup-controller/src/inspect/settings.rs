//! Finds the settings that a command should judge by.

use super::print;
use crate::cli::{Common, NamespacedName};
use crate::run::{CONFIG_KEY, read_file, settings_from};
use anyhow::Context;
use k8s_openapi::api::core::v1::ConfigMap;
use podgroup_config::{ConfigFile, Settings};
use podgroup_index::Encoding;
use podgroup_watch::{Api, Target};
use std::path::Path;

const INSTALLED_LABEL: &str = "app.kubernetes.io/name=podgroup-controller";
/// Where the docs install it, for users who may not list ConfigMaps.
const USUAL_PLACE: (&str, &str) = ("podgroup-system", "podgroup-controller");
/// The chart repeats the controller's `--namespace` flags under this key.
const NAMESPACES_KEY: &str = "namespaces";

pub struct Chosen {
    /// Its `namespaces` are the controller's, not the command's.
    pub settings: Settings,
    pub from: String,
    pub notes: Vec<String>,
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    read_file(path, ConfigFile::MAX_MIB).with_context(|| format!("cannot read {}", path.display()))
}

pub fn check_config(common: &Common, path: &Path) -> anyhow::Result<bool> {
    match common.settings().with_file(&read(path)?) {
        Ok(settings) => {
            print(&serde_saphyr::to_string(&ConfigFile::from(&settings))?).map(|()| true)
        }
        Err(problem) => {
            eprintln!(
                "error: {}: {problem}",
                super::printable(&path.to_string_lossy())
            );
            Ok(false)
        }
    }
}

pub fn without_cluster(common: &Common) -> anyhow::Result<Chosen> {
    let flags = Settings {
        namespaces: Default::default(),
        ..common.settings()
    };
    let (settings, from) = match &common.config {
        Some(path) => (
            flags
                .with_file(&read(path)?)
                .with_context(|| path.display().to_string())?,
            path.display().to_string(),
        ),
        None => {
            let from = format!(
                "the defaults, serving {}",
                flags.policy.scheduler_names.join(", ")
            );
            (flags, from)
        }
    };
    Ok(Chosen {
        settings,
        from,
        notes: Vec::new(),
    })
}

/// The flags' choice, else the installed controller's ConfigMap, else the defaults.
pub async fn from_cluster(common: &Common, api: &Api) -> anyhow::Result<Chosen> {
    let mut chosen = without_cluster(common)?;
    let config_map = match (&common.config, &common.config_map) {
        (Some(_), _) => None,
        (None, Some(name)) => Some(
            get(api, name)
                .await
                .with_context(|| format!("cannot read the ConfigMap {name}"))?,
        ),
        (None, None) => installed(api, &mut chosen.notes).await?,
    };
    let Some(config_map) = config_map else {
        return Ok(chosen);
    };
    let meta = &config_map.metadata;
    let from = format!(
        "ConfigMap {}/{}",
        meta.namespace.as_deref().unwrap_or(""),
        meta.name.as_deref().unwrap_or("")
    );
    match settings_from(&config_map, &chosen.settings) {
        Ok(settings) => {
            let scope = config_map
                .data
                .as_ref()
                .and_then(|data| data.get(NAMESPACES_KEY));
            let namespaces = scope
                .into_iter()
                .flat_map(|list| list.split_whitespace())
                .map(Into::into)
                .collect();
            (chosen.settings, chosen.from) = (
                Settings {
                    namespaces,
                    ..settings
                },
                from,
            );
        }
        Err(problem) if common.config_map.is_some() => anyhow::bail!("{from}: {problem}"),
        Err(problem) => chosen.notes.push(format!(
            "{from} is broken, so the controller may use other settings: {problem}"
        )),
    }
    Ok(chosen)
}

async fn get(api: &Api, name: &NamespacedName) -> anyhow::Result<ConfigMap> {
    let url = Target::new("v1", "configmaps", Some(&name.namespace)).object(&name.name);
    Ok(api.get(&url, Encoding::Json).await?.json()?)
}

async fn installed(api: &Api, notes: &mut Vec<String>) -> anyhow::Result<Option<ConfigMap>> {
    let mut found = Vec::new();
    let labelled = Target::new("v1", "configmaps", None).labelled(INSTALLED_LABEL);
    let listed = api
        .list(&labelled, |object| found.extend(object.json::<ConfigMap>()))
        .await;
    found.retain(|each| {
        each.data
            .as_ref()
            .is_some_and(|data| data.contains_key(CONFIG_KEY))
    });
    match listed {
        Err(failure) if failure.code != 403 => {
            anyhow::bail!(
                "cannot use the cluster: {failure}; {}",
                podgroup_watch::advice(&failure)
            )
        }
        Err(_) => {
            found.extend(
                get(
                    api,
                    &NamespacedName {
                        namespace: USUAL_PLACE.0.into(),
                        name: USUAL_PLACE.1.into(),
                    },
                )
                .await,
            );
            if found.is_empty() {
                notes.push(
                    "you may not list configmaps, so the controller's settings are unknown; pass --config".into(),
                );
            }
        }
        Ok(_) if found.len() > 1 => {
            notes.push("several controllers are installed; choose one with --config-map".into())
        }
        Ok(_) => {}
    }
    Ok(found.into_iter().next())
}
