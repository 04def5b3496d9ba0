//! The ways in which a measured program starts: as a machine's init, under Gramine, or simulated.

use std::{
    env,
    fs::File,
    io::{self, Read, Write},
    os::fd::AsFd,
    panic,
    process::ExitCode,
};

use priviot_attest::{Attester, InsecureSimulator};
use priviot_error::{Code, Result};

/// Talks to the host until its work is done. If there is no attester, it tells the host why. The
/// notes say what the platform lacks.
pub type Program =
    fn(&mut dyn Read, &mut dyn Write, Result<&dyn Attester>, &[String]) -> Result<()>;

/// `starter` is the command that starts the program called `name`.
pub fn main(name: &str, starter: &str, program: Program) -> ExitCode {
    // The host reads standard error, and a panic's message may quote a secret.
    panic::set_hook(Box::new(|_| eprintln!("error: the worker panicked")));

    let words: Vec<_> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let ending = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        #[cfg(target_os = "linux")]
        ["/init", ..] if std::process::id() == 1 => crate::guest::run_as_init(program),
        #[cfg(target_os = "linux")]
        [_, "gramine"] => under_gramine(program),
        [_, "insecure-simulator"] => simulate(program, &InsecureSimulator::default()),
        [_, "insecure-simulator", "--no-sandbox"] => {
            #[cfg(target_os = "linux")]
            crate::sandbox::start_threads(crate::sandbox::thread_count());
            let notes = || vec!["the simulator was started with --no-sandbox".into()];
            on_standard_streams(program, Ok(&InsecureSimulator::default()), notes)
        }
        _ => {
            eprintln!(
                "usage: {name} gramine | insecure-simulator [--no-sandbox]\n\
                 `{starter}` starts it, and talks to it on standard input and output.\n\
                 As /init of an image from enclave/vm/pack, it takes no arguments."
            );
            return ExitCode::from(2);
        }
    };
    if let Err(error) = ending {
        eprintln!("error: {}\nhint: {}", error.cause, error.hint);
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[cfg(target_os = "linux")]
fn under_gramine(program: Program) -> Result<()> {
    use priviot_attest::Gramine;
    // Gramine joins standard error to standard output, where the host would take the last words of
    // a worker that panics or runs out of memory for a message.
    let null = File::options().write(true).open("/dev/null");
    null.and_then(|null| Ok(rustix::stdio::dup2_stderr(null)?))
        .map_err(|error| priviot_error::Error::file("open", "/dev/null".as_ref(), &error))?;
    match Gramine::open(Gramine::ROOT.as_ref()) {
        Ok(gramine) => on_standard_streams(program, Ok(&gramine), Vec::new),
        Err(error) => on_standard_streams(program, Err(error), Vec::new),
    }
}

/// Sandboxes this process for good, and runs the program. Whoever runs the machine can read its memory.
pub fn simulate(program: Program, attester: &InsecureSimulator) -> Result<()> {
    // In a static program the getrandom crate reads /dev/urandom, which it opens on first use.
    drop(priviot_job::Identity::generate());
    on_standard_streams(program, Ok(attester), crate::sandbox::enter)
}

/// `confine` runs once the streams are open, and gives the notes.
fn on_standard_streams(
    program: Program,
    attester: Result<&dyn Attester>,
    confine: impl FnOnce() -> Vec<String>,
) -> Result<()> {
    let mut from = unbuffered(&io::stdin())?;
    let mut to = unbuffered(&io::stdout())?;
    program(&mut from, &mut to, attester, &confine())
}

/// The standard library's own handles would buffer, and copy every chunk once more.
fn unbuffered(stream: &dyn AsFd) -> Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from).map_err(|error| {
        Code::Io.error(
            format!("the worker has no stream to its host: {error}"),
            "let its host start it",
        )
    })
}
