//! The `podgroup-controller` program. It parses the flags, and runs either the controller or one command.
//!
//! This crate holds only wiring: it connects the other crates to the API server, the clock, the log and the metrics.
//!
//! It exits with 0 if all is well, with 1 if a command found a problem, and with 2 if it could not run.

mod cli;
mod controller;
mod gang_metrics;
mod logging;
mod metrics;

use clap::{CommandFactory, FromArgMatches};
use cli::{Cli, Command, CommonFlags, ControllerFlags};
use podgroup_inspect::{self as inspect, Conclusion};
use podgroup_plan::printable;
use std::path::PathBuf;
use std::process::ExitCode;

pub fn main() -> ExitCode {
    let program = std::env::args_os()
        .next()
        .map(PathBuf::from)
        .unwrap_or_default();
    let is_kubectl_plugin = program
        .file_stem()
        .is_some_and(|name| name == cli::PLUGIN_NAME);
    let definition = if is_kubectl_plugin {
        cli::for_plugin()
    } else {
        Cli::command()
    };
    let cli = Cli::from_arg_matches(&definition.clone().get_matches())
        .unwrap_or_else(|error| error.exit());
    let result = match cli.command {
        None => run_controller(cli.common, cli.controller).map(|()| Conclusion::AllIsWell),
        Some(command) => run_command(command, &cli.common, definition),
    };
    match result {
        Ok(Conclusion::AllIsWell) => ExitCode::SUCCESS,
        Ok(Conclusion::ProblemFound) => ExitCode::from(1),
        Err(error) => {
            eprintln!("error: {}", printable(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

/// Nearly all the work is waiting for the API server, so more threads would only add wake-ups.
fn single_thread_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

fn run_controller(common: CommonFlags, flags: ControllerFlags) -> anyhow::Result<()> {
    let runtime = single_thread_runtime()?;
    // The controller runs as a task, because each wake-up of `block_on`'s own future costs a system call.
    let result = runtime.block_on(runtime.spawn(controller::run(common, flags)));
    // A DNS lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    result?
}

fn run_command(
    command: Command,
    common: &CommonFlags,
    mut definition: clap::Command,
) -> anyhow::Result<Conclusion> {
    let flags = common.for_command();
    let runtime = single_thread_runtime()?;
    match command {
        Command::List(options) => runtime.block_on(inspect::list(
            &common.connection()?,
            &flags,
            &options.into(),
        )),
        Command::Explain {
            object,
            name,
            output,
        } => runtime.block_on(inspect::explain(
            &common.connection()?,
            &flags,
            &object,
            name.as_deref(),
            output.into(),
        )),
        Command::Audit {
            all_namespaces,
            output,
        } => runtime.block_on(inspect::audit(
            &common.connection()?,
            &flags,
            all_namespaces,
            output.into(),
        )),
        Command::Plan { filename, output } => inspect::plan(&flags, &filename, output.into()),
        Command::CheckConfig { file } => inspect::check_config(&flags, &file),
        Command::Completion { shell } => {
            let name = definition.get_name().to_owned();
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut definition, name, &mut script);
            inspect::print(&String::from_utf8_lossy(&script))?;
            Ok(Conclusion::AllIsWell)
        }
    }
}
