//! The `priviot` command: parse, call, print.

mod commands;
mod context;
mod flags;
mod output;

use std::process::ExitCode;

use clap::{Parser, error::ErrorKind};
use priviot_error::{Code, Error, printable};

use crate::{commands::Command, context::Context};

#[derive(Parser)]
#[command(name = "priviot", version, about = "Sensor analytics on a cloud that you need not trust")]
struct Cli {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let mut parser = commands::grouped(<Cli as clap::CommandFactory>::command());
    let parsed = parser
        .try_get_matches_from_mut(std::env::args_os())
        .and_then(|matches| clap::FromArgMatches::from_arg_matches(&matches));
    let Cli { context, command } = match parsed {
        Ok(cli) => cli,
        Err(error)
            if !error.use_stderr()
                || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            error.exit()
        }
        Err(error) => {
            let text = error.to_string().replace(
                "For more information, try '--help'.",
                "hint: --help lists the commands and flags",
            );
            output::note(text.trim_end());
            return ExitCode::from(2);
        }
    };
    command.run(&context).map_or_else(fail, |()| ExitCode::SUCCESS)
}

fn fail(error: Error) -> ExitCode {
    if error.code == Code::OutputClosed {
        return ExitCode::SUCCESS;
    }
    output::note(&format!("error: {}\nhint: {}", printable(&error.cause), printable(&error.hint)));
    ExitCode::from(match error.code {
        Code::Usage => 2,
        Code::TrustRefused => 3,
        _ => 1,
    })
}
