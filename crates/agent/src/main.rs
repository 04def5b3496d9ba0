//! `priviot-agent`: the security agent alone, to be measured.

use std::{env, panic, path::Path, process::ExitCode};

use priviot_agent::{run_insecure_simulator, serve_standard_streams};
use priviot_attest::{Gramine, InsecureSimulator};

const USAGE: &str = "usage: priviot-agent gramine | insecure-simulator
`priviot agent serve` starts it, and talks to it on standard input and output.
As /init of an image from enclave/vm/pack, it takes no arguments.";

fn main() -> ExitCode {
    // The host reads standard error, and a panic's message may quote a secret.
    panic::set_hook(Box::new(|_| eprintln!("error: the agent panicked")));

    let words: Vec<_> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let ending = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        #[cfg(target_os = "linux")]
        ["/init", ..] if std::process::id() == 1 => {
            priviot_enclave::guest::run_program_as_init(|port, attester| {
                priviot_agent::serve(port, port, attester, &[])
            })
        }
        [_, "gramine"] => match Gramine::open(Path::new(Gramine::ROOT)) {
            Ok(gramine) => serve_standard_streams(Ok(&gramine)),
            Err(error) => serve_standard_streams(Err(error)),
        },
        [_, "insecure-simulator"] => run_insecure_simulator(&InsecureSimulator::default()),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = ending {
        eprintln!("error: {}\nhint: {}", error.cause, error.hint);
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
