//! Follows the ConfigMap or the file. A broken one changes nothing.

use super::Shared;
use crate::cli::{Common, NamespacedName};
use crate::logging::Waiting;
use k8s_openapi::api::core::v1::ConfigMap;
use podgroup_config::yaml::Invalid;
use podgroup_config::{ConfigFile, Settings};
use podgroup_index::Event;
use podgroup_index::wire::Unreadable;
use podgroup_rules::Reason;
use podgroup_rules::record::Reference;
use podgroup_watch::{Health, Sink, Target, advice};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub const CONFIG_KEY: &str = "config.yaml";
const FILE_POLL: Duration = Duration::from_secs(1);

/// `-` is standard input. It stops one byte past the limit, which is enough for the parser to refuse it.
pub fn read_file(path: &Path, max_mib: usize) -> std::io::Result<Vec<u8>> {
    let file: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    let mut bytes = Vec::new();
    file.take((max_mib as u64) << 20 | 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn settings_from(config_map: &ConfigMap, flags: &Settings) -> Result<Settings, Invalid> {
    let text = config_map
        .data
        .as_ref()
        .and_then(|data| data.get(CONFIG_KEY))
        .map(String::as_bytes);
    // kubectl puts a file that is not UTF-8 here.
    let binary = config_map
        .binary_data
        .as_ref()
        .and_then(|data| data.get(CONFIG_KEY))
        .map(|bytes| &bytes.0[..]);
    let missing = || {
        Invalid::new(format!(
            "it has no key {CONFIG_KEY}; put the settings under that key"
        ))
    };
    flags.with_file(text.or(binary).ok_or_else(missing)?)
}

pub async fn follow(shared: Arc<Shared>, common: Common) {
    let mut follower = Follower {
        shared: shared.clone(),
        flags: common.settings(),
        problem: None,
    };
    match (common.config_map, common.config) {
        (Some(name), _) => {
            let target = Target::new("v1", "configmaps", Some(&name.namespace))
                .field("metadata.name=", &name.name);
            let waiting = Waiting::new(format!("the ConfigMap {name}"));
            shared
                .api
                .keep_in_step(
                    &target,
                    FromConfigMap {
                        follower,
                        name,
                        waiting,
                        listed: false,
                    },
                )
                .await;
        }
        (None, Some(path)) => follow_file(follower, &path).await,
        (None, None) => _ = follower.apply(Ok(follower.flags.clone()), "the flags"),
    }
    std::future::pending().await
}

async fn follow_file(mut follower: Follower, path: &Path) {
    let (mut applied, mut last_read) = (None, None);
    loop {
        let read = Some(
            read_file(path, ConfigFile::MAX_MIB).map_err(|error| Invalid::new(error.to_string())),
        );
        // An editor's half-written file must not apply, so an edit has to read the same twice.
        if read != applied && (applied.is_none() || read == last_read) {
            applied.clone_from(&read);
            if let Some(bytes) = read.clone() {
                follower.apply(
                    bytes.and_then(|bytes| follower.flags.with_file(&bytes)),
                    &path.to_string_lossy(),
                );
            }
        }
        // A pipe can be read only once.
        if path == "-" || path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return;
        }
        last_read = read;
        tokio::time::sleep(FILE_POLL).await;
    }
}

struct Follower {
    shared: Arc<Shared>,
    flags: Settings,
    problem: Option<Invalid>,
}

impl Follower {
    /// Returns the message for a problem that is new.
    fn apply(&mut self, result: Result<Settings, Invalid>, from: &str) -> Option<String> {
        self.shared.metrics.config_valid.set(result.is_ok().into());
        let earlier = std::mem::replace(&mut self.problem, result.as_ref().err().cloned());
        let current = self.shared.settings.borrow().clone();
        match result {
            Ok(settings) => {
                if current.as_deref() != Some(&settings) || earlier.is_some() {
                    tracing::info!(from, "settings are in effect");
                    self.shared.settings.send_replace(Some(Arc::new(settings)));
                }
                None
            }
            Err(_) if earlier == self.problem => None,
            Err(problem) => {
                let effect = if current.is_some() {
                    "the last good settings stay"
                } else {
                    "this replica stays unready"
                };
                tracing::error!(
                    from,
                    cause = problem.to_string(),
                    effect,
                    "the configuration cannot be used"
                );
                Some(format!("{problem}; until that is fixed, {effect}"))
            }
        }
    }
}

struct FromConfigMap {
    follower: Follower,
    name: NamespacedName,
    waiting: Waiting,
    /// The list under way has had it.
    listed: bool,
}

impl Sink for FromConfigMap {
    fn event(&mut self, event: &Event) -> Result<Option<u64>, Unreadable> {
        let missing = || {
            Err(Invalid::new(format!(
                "it does not exist; create it, with the key {CONFIG_KEY}"
            )))
        };
        let (result, meta) = match event {
            Event::Listed(object) | Event::Changed(object) => {
                self.listed = true;
                (
                    settings_from(&object.json()?, &self.follower.flags),
                    Some(object.metadata()?),
                )
            }
            Event::Deleted(object) => (missing(), Some(object.metadata()?)),
            Event::ListEnded(_) if !self.listed => (missing(), None),
            Event::ListStarted | Event::ListEnded(_) | Event::Lost => {
                self.listed = false;
                return Ok(None);
            }
        };
        if let Some(message) = self
            .follower
            .apply(result, &format!("ConfigMap {}", self.name))
        {
            let uid = meta.as_ref().map(|meta| meta.uid.as_str().into());
            let about = Reference {
                api_version: "v1".into(),
                kind: "ConfigMap".into(),
                name: self.name.name.clone(),
                uid,
            };
            self.follower.shared.events.publish(
                self.name.namespace.clone(),
                about,
                Reason::InvalidConfiguration.because(message),
            );
        }
        Ok(meta.map(|meta| meta.version()))
    }

    fn health(&mut self, health: Health<'_>) {
        match health {
            Health::Watching => self.waiting.over(),
            Health::Failing(failure) => self.waiting.because(failure, advice(failure)),
            Health::Skipped(cause) => self.waiting.because(cause, "save the ConfigMap again"),
        }
    }
}
