//! The flags of `list`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use podgroup_inspect::{ListFormat, ListOptions};
use podgroup_plan::GangState;

#[derive(Args)]
pub struct ListFlags {
    /// List the whole cluster, not only the current namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show only the gangs in this queue; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    queue: Vec<String>,
    /// Show only the gangs in this state; repeatable
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = state_parser())]
    state: Vec<GangState>,
    /// Keep running, and print each gang again when it changes
    #[arg(short, long)]
    watch: bool,
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
    /// Print neither the header nor the totals
    #[arg(long)]
    no_headers: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Wide,
    Json,
}

fn state_parser() -> impl TypedValueParser<Value = GangState> {
    PossibleValuesParser::new(GangState::ALL.map(GangState::as_str)).try_map(|name| {
        let mut states = GangState::ALL.into_iter();
        states
            .find(|state| state.as_str().eq_ignore_ascii_case(&name))
            .ok_or("it is no state")
    })
}

impl From<ListFlags> for ListOptions {
    fn from(flags: ListFlags) -> Self {
        Self {
            all_namespaces: flags.all_namespaces,
            queues: flags.queue,
            states: flags.state,
            format: match flags.output {
                Output::Text => ListFormat::Table,
                Output::Wide => ListFormat::Wide,
                Output::Json => ListFormat::Json,
            },
            no_headers: flags.no_headers,
            watch: flags.watch,
        }
    }
}
