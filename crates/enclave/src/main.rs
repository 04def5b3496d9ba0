//! `priviot-enclave`: the worker alone, to be measured.

use std::{env, panic, path::Path, process::ExitCode};

use priviot_attest::{Gramine, InsecureSimulator};
use priviot_enclave::{run_insecure_simulator, serve_standard_streams};

const USAGE: &str = "usage: priviot-enclave gramine | insecure-simulator [--no-sandbox]
`priviot serve` starts it, and talks to it on standard input and output.
As /init of an image from enclave/vm/pack, it takes no arguments.";

fn main() -> ExitCode {
    // The host reads standard error, and a panic's message may quote a reading.
    panic::set_hook(Box::new(|_| eprintln!("error: the worker panicked")));

    let words: Vec<_> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let ending = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        #[cfg(target_os = "linux")]
        ["/init", ..] if std::process::id() == 1 => priviot_enclave::guest::run_as_init(),
        [_, "gramine"] => serve_standard_streams(Gramine::open(Path::new(Gramine::ROOT)), &[]),
        [_, "insecure-simulator"] => run_insecure_simulator(&InsecureSimulator::default()),
        [_, "insecure-simulator", "--no-sandbox"] => serve_standard_streams(
            Ok(InsecureSimulator::default()),
            &["the simulator was started with --no-sandbox".into()],
        ),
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
