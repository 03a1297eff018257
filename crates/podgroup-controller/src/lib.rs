//! The `podgroup-controller` program: the controller, its webhook, and the commands that look in.

mod cli;
mod inspect;
mod logging;
mod metrics;
mod run;
mod server;
mod webhook;

use clap::{CommandFactory, FromArgMatches};
use cli::{Cli, Command};
use std::process::ExitCode;

const PLUGIN_NAME: &str = "kubectl-podgroup";

/// Exits with 0 when all is well, 1 when a command found a problem, and 2 when it could not run.
pub fn main() -> ExitCode {
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let definition = match program.file_stem().is_some_and(|name| name == PLUGIN_NAME) {
        // A bare `kubectl podgroup` must not start a controller.
        true => cli::for_plugin(),
        false => Cli::command(),
    };
    let cli = Cli::from_arg_matches(&definition.clone().get_matches()).unwrap_or_else(|error| error.exit());
    let result =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Into::into).and_then(|runtime| {
            let result = runtime.block_on(dispatch(cli, definition));
            // A name lookup that hangs must not delay the exit.
            runtime.shutdown_background();
            result
        });
    match result {
        Ok(all_is_well) => ExitCode::from(u8::from(!all_is_well)),
        Err(error) => {
            eprintln!("error: {}", inspect::printable(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

async fn dispatch(cli: Cli, mut definition: clap::Command) -> anyhow::Result<bool> {
    match cli.command {
        None => run::run(cli.common, cli.controller).await.map(|()| true),
        Some(Command::CheckConfig { file }) => inspect::check_config(&cli.common, &file),
        Some(Command::Explain { object, name, output }) => inspect::explain(&cli.common, &object, name, output).await,
        Some(Command::Audit { all_namespaces, output }) => inspect::audit(&cli.common, all_namespaces, output).await,
        Some(Command::Plan { filename, output }) => inspect::plan(&cli.common, &filename, output),
        Some(Command::Completion { shell }) => {
            let (name, mut script) = (definition.get_name().to_owned(), Vec::new());
            clap_complete::generate(shell, &mut definition, name, &mut script);
            inspect::print(&String::from_utf8_lossy(&script)).map(|()| true)
        }
    }
}
