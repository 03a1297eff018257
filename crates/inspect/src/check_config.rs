//! `check-config`: prints the settings that a file gives, or its first mistake.

use crate::settings::read_settings_file;
use crate::{Conclusion, Flags, print};
use podgroup_config::ConfigFile;
use podgroup_plan::printable;
use std::path::Path;

pub fn check_config(flags: &Flags, path: &Path) -> anyhow::Result<Conclusion> {
    match flags.settings.with_file(&read_settings_file(path)?) {
        Ok(settings) => {
            print(&serde_saphyr::to_string(&ConfigFile::from(&settings))?)?;
            Ok(Conclusion::AllIsWell)
        }
        Err(mistake) => {
            eprintln!("error: {}: {mistake}", printable(&path.to_string_lossy()));
            Ok(Conclusion::ProblemFound)
        }
    }
}
