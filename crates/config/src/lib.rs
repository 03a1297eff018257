//! The settings and the workload rules: their keys, their checks, and reading them from a file or a ConfigMap.
//!
//! Guarantees:
//! - A [`Settings`] value is always valid. A file with any mistake is refused whole, with its line and the fix.
//! - A key that the file lacks keeps the value of its flag, or its default.
//! - A rule that fails on an object gives an error, never a guessed size.

mod bind;
mod budget;
mod builtin;
mod condition;
mod evaluate;
mod excerpt;
mod expression;
mod file;
mod functions;
mod kind;
mod lines;
mod load;
mod native;
mod paths;
mod programs;
mod rule;
mod rules_that_are_off;
mod settings;
mod template;
mod unknown_function;
mod values;
pub mod yaml;

pub use evaluate::Evaluation;
pub use excerpt::Excerpt;
pub use file::ConfigFile;
pub use kind::WorkloadKind;
pub use lines::Lines;
pub use load::{CONFIG_MAP_KEY, SettingsSource, read_file};
pub use native::Schema;
pub use rule::{Origin, PodSelector, Rule};
pub use rules_that_are_off::RulesThatAreOff;
pub use settings::Settings;
pub use template::RoleTemplate;
pub use values::{DurationValue, Name, NamespacedName, QualifiedName};
