//! Loads the settings from a file or a ConfigMap.

use crate::yaml::InvalidFile;
use crate::{ConfigFile, NamespacedName, Settings};
use k8s_openapi::api::core::v1::ConfigMap;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The key of the ConfigMap that holds the settings file.
pub const CONFIG_MAP_KEY: &str = "config.yaml";

/// Where the settings file is, according to `--config` and `--config-map`.
#[derive(Clone, Debug)]
pub enum SettingsSource {
    FlagsOnly,
    File(PathBuf),
    ConfigMap(NamespacedName),
}

/// Reads a file, or standard input if the path is `-`.
///
/// It stops one byte past the limit. That is enough for the parser to refuse the file, even an endless one.
pub fn read_file(path: &Path, max_mib: usize) -> std::io::Result<Vec<u8>> {
    let file: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    let max_bytes = (max_mib as u64) << 20;
    let mut bytes = Vec::new();
    file.take(max_bytes + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Settings {
    /// Returns these settings, with each key that the file has set to the file's value.
    pub fn with_file(&self, file: &[u8]) -> Result<Self, InvalidFile> {
        ConfigFile::parse(file)?.apply_to(self.clone())
    }

    /// Does the same as [`Settings::with_file`] for the file in a ConfigMap.
    pub fn with_config_map(&self, config_map: &ConfigMap) -> Result<Self, InvalidFile> {
        if let Some(text) = config_map
            .data
            .as_ref()
            .and_then(|data| data.get(CONFIG_MAP_KEY))
        {
            return self.with_file(text.as_bytes());
        }
        // kubectl stores a file that is not UTF-8 under `binaryData`.
        match config_map
            .binary_data
            .as_ref()
            .and_then(|data| data.get(CONFIG_MAP_KEY))
        {
            Some(bytes) => self.with_file(&bytes.0),
            None => Err(InvalidFile::new(format!(
                "it has no key {CONFIG_MAP_KEY}; put the settings under that key"
            ))),
        }
    }
}
