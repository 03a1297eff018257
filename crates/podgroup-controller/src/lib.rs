//! The `podgroup-controller` program: the controller, its webhook, and the commands that look in.

mod cli;
mod inspect;
mod logging;
mod metrics;
mod run;
mod server;
mod webhook;

use clap::{CommandFactory, FromArgMatches};
use cli::{Cli, Command, Common, Controller};
use std::process::ExitCode;

const PLUGIN_NAME: &str = "kubectl-podgroup";

/// Exits with 0 when all is well, 1 when a command found a problem, and 2 when it could not run.
pub fn main() -> ExitCode {
    let program = std::env::args_os()
        .next()
        .map(std::path::PathBuf::from)
        .unwrap_or_default();
    let definition = match program.file_stem().is_some_and(|name| name == PLUGIN_NAME) {
        // A bare `kubectl podgroup` must not start a controller.
        true => cli::for_plugin(),
        false => Cli::command(),
    };
    let cli = Cli::from_arg_matches(&definition.clone().get_matches())
        .unwrap_or_else(|error| error.exit());
    let result = match cli.command {
        None => run_controller(cli.common, cli.controller).map(|()| true),
        Some(command) => run_command(command, &cli.common, definition),
    };
    match result {
        Ok(all_is_well) => ExitCode::from(u8::from(!all_is_well)),
        Err(error) => {
            eprintln!("error: {}", inspect::printable(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

fn run_controller(common: Common, flags: Controller) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    // As a task, since waking the future of `block_on` takes a system call.
    let result = runtime.block_on(runtime.spawn(run::run(common, flags)));
    // A name lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    result?
}

fn run_command(
    command: Command,
    common: &Common,
    mut definition: clap::Command,
) -> anyhow::Result<bool> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    match command {
        Command::CheckConfig { file } => inspect::check_config(common, &file),
        Command::Explain {
            object,
            name,
            output,
        } => runtime.block_on(inspect::explain(common, &object, name, output)),
        Command::Audit {
            all_namespaces,
            output,
        } => runtime.block_on(inspect::audit(common, all_namespaces, output)),
        Command::Plan { filename, output } => inspect::plan(common, &filename, output),
        Command::Completion { shell } => {
            let (name, mut script) = (definition.get_name().to_owned(), Vec::new());
            clap_complete::generate(shell, &mut definition, name, &mut script);
            inspect::print(&String::from_utf8_lossy(&script)).map(|()| true)
        }
    }
}
