//! The `priviot` command: parse, call, print. It is a library so that the Python package can be it too.

mod call;
mod commands;
mod context;
mod flags;
mod help;
mod output;
mod terminal;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use crate::{commands::Command, context::Context};

pub use commands::train::text as model_text;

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
    priviot_program::run(parser(), arguments, |Cli { context, command }| command.run(&context))
}
