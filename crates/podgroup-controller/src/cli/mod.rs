//! The command line. The doc comments in this folder are the text of `--help`.
//!
//! A flag that Volcano's `vc-controller-manager` has too keeps its spelling and its Go syntax.

mod common;
mod controller;
mod list;
#[cfg(test)]
mod tests;
mod values;

pub use common::CommonFlags;
pub use controller::{ControllerFlags, ElectionFlags};
pub use values::TextOrJson;

use clap::{CommandFactory, Parser, Subcommand};
use std::path::PathBuf;

/// kubectl runs a program of this name for `kubectl podgroup`.
pub const PLUGIN_NAME: &str = "kubectl-podgroup";

/// Gives every workload the right PodGroup, keeps it right, and removes it when it is no longer needed.
///
/// Without a command, it runs the controller.
#[derive(Parser)]
#[command(name = "podgroup-controller", version, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub common: CommonFlags,
    #[command(flatten)]
    pub controller: ControllerFlags,
}

/// Returns the command line of `kubectl podgroup`. It needs a command, so that it can never start a controller.
pub fn for_plugin() -> clap::Command {
    Cli::command()
        .name(PLUGIN_NAME)
        .bin_name("kubectl podgroup")
        .about("Says why a pod is Pending, and who holds a queue's quota")
        .long_about(None)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .mut_args(|flag| {
            let is_only_for_controller = !flag.is_global_set();
            flag.hide(is_only_for_controller)
        })
}

#[derive(Subcommand)]
pub enum Command {
    /// List the gangs: which of them wait, since when, and which hold accelerators
    #[command(visible_alias = "ls")]
    List(list::ListFlags),
    /// Say why a pod, workload or PodGroup is waiting, and what to do
    Explain {
        /// Such as pod/web-0, deploy/web, job/train or pg/NAME
        #[arg(value_name = "KIND/NAME")]
        object: String,
        /// The name, when it is given as a second word
        name: Option<String>,
        #[arg(short, long, value_enum, default_value = "text")]
        output: TextOrJson,
    },
    /// Find stranded pods, wasted quota, and gangs that are broken or can never start
    Audit {
        /// Audit the whole cluster, not only the current namespace
        #[arg(short = 'A', long)]
        all_namespaces: bool,
        #[arg(short, long, value_enum, default_value = "text")]
        output: TextOrJson,
    },
    /// Print the groups that manifests would get, and the warnings, without a cluster
    Plan {
        /// A file, a folder, or - for standard input; repeatable
        #[arg(short, long, required = true, value_name = "PATH")]
        filename: Vec<PathBuf>,
        #[arg(short, long, value_enum, default_value = "text")]
        output: TextOrJson,
    },
    /// Check a configuration file, and print the settings in effect
    CheckConfig {
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Print a shell's completion script
    Completion { shell: clap_complete::Shell },
}
