//! `check-config`: prints the settings that a file gives, or its first mistake.

use crate::settings::read_settings_file;
use crate::{Conclusion, Flags, print};
use podgroup_config::{ConfigFile, Settings};
use podgroup_plan::printable;
use std::path::Path;

pub fn check_config(flags: &Flags, path: &Path) -> anyhow::Result<Conclusion> {
    match flags.settings.with_file(&read_settings_file(path)?) {
        Ok(settings) => {
            print(&serde_saphyr::to_string(&ConfigFile::from(&settings))?)?;
            Ok(report_unknown_functions(&settings, path))
        }
        Err(mistake) => {
            eprintln!("error: {}: {mistake}", printable(&path.to_string_lossy()));
            Ok(Conclusion::ProblemFound)
        }
    }
}

fn report_unknown_functions(settings: &Settings, path: &Path) -> Conclusion {
    let mut conclusion = Conclusion::AllIsWell;
    for rule in &settings.rules {
        if let Some(function) = rule.unknown_function() {
            eprintln!(
                "error: {}: the rule {} calls the function {function}, which does not exist; \
                 the settings load, but the rule fails on every workload that leads to this call, \
                 so correct the name",
                printable(&path.to_string_lossy()),
                rule.name.0
            );
            conclusion = Conclusion::ProblemFound;
        }
    }
    conclusion
}
