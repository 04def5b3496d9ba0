//! `priviot-server`: `priviot serve` alone, with no owner's code and no engine.

use std::{env, process::ExitCode};

use clap::{CommandFactory, Parser};
use priviot_host::WorkerCommand;
use priviot_server::command::Serve;

/// Run the HTTPS server, which stores ciphertext and hosts workers
#[derive(Parser)]
#[command(name = "priviot-server", version)]
struct Flags {
    /// Print one JSON document, and log one JSON object on each line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    serve: Serve,
}

fn main() -> ExitCode {
    let serve = |flags: Flags| flags.serve.run(flags.json, simulator_beside_this_program());
    priviot_program::run(Flags::command(), env::args_os(), serve).into()
}

/// A simulated worker opens frames, so it is a program of its own, which an operator may leave out.
fn simulator_beside_this_program() -> Option<WorkerCommand> {
    let program = env::current_exe().ok()?.with_file_name("priviot-enclave");
    let arguments = vec!["insecure-simulator".into()];
    program.is_file().then(|| WorkerCommand { program: program.into(), arguments })
}
