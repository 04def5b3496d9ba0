//! The `priviot` command: parse, call, print. It is a library so that the Python package can be it too.

pub mod calls;
mod commands;
mod context;
mod flags;
mod help;
mod output;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, error::ErrorKind};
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

/// Every command, with its help.
pub fn parser() -> clap::Command {
    help::with_examples(help::grouped(Cli::command()), "priviot")
}

/// Returns the exit status. `launcher` starts this command again, and is empty if the running program is it.
pub fn main(arguments: Vec<OsString>, launcher: Vec<OsString>) -> u8 {
    context::LAUNCHER.get_or_init(|| launcher);
    let parsed = parser()
        .try_get_matches_from(arguments)
        .and_then(|matches| Cli::from_arg_matches(&matches));
    match parsed {
        Ok(Cli { context, command }) => command.run(&context).map_or_else(fail, |()| 0),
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
            2
        }
    }
}

fn fail(error: Error) -> u8 {
    if error.code == Code::OutputClosed {
        return 0;
    }
    output::note(&format!("error: {}\nhint: {}", printable(&error.cause), printable(&error.hint)));
    match error.code {
        Code::Usage => 2,
        Code::TrustRefused => 3,
        _ => 1,
    }
}
