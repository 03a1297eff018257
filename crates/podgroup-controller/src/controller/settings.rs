//! Follows the settings in the ConfigMap or the file. Broken settings leave the last valid ones in effect.

use super::shared::Shared;
use k8s_openapi::api::core::v1::ConfigMap;
use podgroup_client::{ObjectEvent, RetryLog, suggested_fix, watch_object};
use podgroup_config::yaml::InvalidFile;
use podgroup_config::{
    CONFIG_MAP_KEY, ConfigFile, NamespacedName, Settings, SettingsSource, read_file,
};
use podgroup_plan::record::Reference;
use podgroup_plan::{EventReason, Uid};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

const FILE_POLL: Duration = Duration::from_secs(1);

/// Publishes each valid version of the settings. It never returns.
pub async fn follow(shared: Arc<Shared>, from_flags: Settings, source: SettingsSource) {
    let mut follower = Follower {
        shared,
        from_flags,
        last_mistake: None,
    };
    match source {
        SettingsSource::FlagsOnly => follower.accept(follower.from_flags.clone(), "the flags"),
        SettingsSource::File(path) => follower.follow_file(&path).await,
        SettingsSource::ConfigMap(name) => follower.follow_config_map(&name).await,
    }
    std::future::pending().await
}

struct Follower {
    shared: Arc<Shared>,
    from_flags: Settings,
    /// The mistake in the settings as they are saved now. It has been reported already.
    last_mistake: Option<InvalidFile>,
}

impl Follower {
    async fn follow_config_map(&mut self, name: &NamespacedName) {
        let config_maps = kube::Api::namespaced(self.shared.client.kube(), &name.namespace);
        let mut log = RetryLog::new(format!("the ConfigMap {name}"));
        watch_object(config_maps, &name.name, |event| match event {
            ObjectEvent::Current(config_map) => self.apply_config_map(name, config_map.as_ref()),
            ObjectEvent::Watching => log.succeeded(),
            ObjectEvent::Failing(error) => log.failed(&error, suggested_fix(&error)),
        })
        .await;
    }

    fn apply_config_map(&mut self, name: &NamespacedName, config_map: Option<&ConfigMap>) {
        let origin = format!("ConfigMap {name}");
        let result = match config_map {
            Some(config_map) => self.from_flags.with_config_map(config_map),
            None => Err(InvalidFile::new(format!(
                "it does not exist; create it, with the key {CONFIG_MAP_KEY}"
            ))),
        };
        let mistake = match result {
            Ok(settings) => return self.accept(settings, &origin),
            Err(mistake) => mistake,
        };
        if self.last_mistake.as_ref() != Some(&mistake) {
            let uid = config_map
                .and_then(|config_map| config_map.metadata.uid.as_deref())
                .map(Uid::from);
            let regarding = Reference {
                api_version: "v1".into(),
                kind: "ConfigMap".into(),
                name: name.name.clone(),
                uid,
            };
            let message = format!(
                "{mistake}; until that is fixed, {}",
                self.effect_of_mistake()
            );
            self.reject(mistake, &origin);
            // The mistake is in the log and in a metric too, so the event may be left out if its namespace is flooded.
            let _ = self.shared.events.record(
                name.namespace.clone(),
                regarding,
                EventReason::InvalidConfiguration.note(message),
            );
        }
    }

    /// Polls the file. It returns after one reading if the file is a pipe, which can be read only once.
    async fn follow_file(&mut self, path: &Path) {
        let read = || {
            read_file(path, ConfigFile::MAX_MIB)
                .map_err(|error| InvalidFile::new(error.to_string()))
        };
        let mut applied = read();
        self.apply_file(path, applied.clone());
        let mut previous = applied.clone();
        while !is_pipe(path) {
            tokio::time::sleep(FILE_POLL).await;
            let current = read();
            // An editor's half-written file must not take effect, so an edit has to read the same twice.
            if current != applied && current == previous {
                applied = current.clone();
                self.apply_file(path, current.clone());
            }
            previous = current;
        }
    }

    fn apply_file(&mut self, path: &Path, contents: Result<Vec<u8>, InvalidFile>) {
        let origin = path.to_string_lossy();
        match contents.and_then(|bytes| self.from_flags.with_file(&bytes)) {
            Ok(settings) => self.accept(settings, &origin),
            Err(mistake) => self.reject(mistake, &origin),
        }
    }

    fn accept(&mut self, settings: Settings, origin: &str) {
        self.shared.metrics.config_valid.set(1);
        let was_broken = self.last_mistake.take().is_some();
        let has_changed = self.shared.settings.borrow().as_deref() != Some(&settings);
        if has_changed || was_broken {
            tracing::info!(from = origin, "settings are in effect");
            self.shared.settings.send_replace(Some(Arc::new(settings)));
        }
    }

    fn reject(&mut self, mistake: InvalidFile, origin: &str) {
        self.shared.metrics.config_valid.set(0);
        if self.last_mistake.as_ref() != Some(&mistake) {
            let effect = self.effect_of_mistake();
            tracing::error!(
                from = origin,
                cause = mistake.to_string(),
                effect,
                "the configuration cannot be used"
            );
            self.last_mistake = Some(mistake);
        }
    }

    fn effect_of_mistake(&self) -> &'static str {
        if self.shared.settings.borrow().is_some() {
            "the last good settings stay"
        } else {
            "this replica stays unready"
        }
    }
}

fn is_pipe(path: &Path) -> bool {
    path == "-" || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}
