//! The worker as a process, with the host on its standard input and output.

use std::{fs::File, io, os::fd::AsFd};

use priviot_attest::{Attester, InsecureSimulator};
use priviot_error::{Code, Result};

/// Sandboxes this process for good, and runs one job. Whoever runs the machine can read its memory.
pub fn run_insecure_simulator(attester: &InsecureSimulator) -> Result<()> {
    let (from, to) = (unbuffered(&io::stdin())?, unbuffered(&io::stdout())?);
    // In a static program the getrandom crate reads /dev/urandom, which it opens on first use.
    drop(priviot_job::Identity::generate());
    let notes = crate::sandbox::enter();
    crate::serve(from, to, attester, &notes)
}

/// Runs one job with no sandbox. If there is no attester, the host learns why.
pub fn serve_standard_streams(attester: Result<impl Attester>, notes: &[String]) -> Result<()> {
    let (from, to) = (unbuffered(&io::stdin())?, unbuffered(&io::stdout())?);
    crate::worker::serve_if_attested(from, to, attester, notes)
}

/// The standard library's own handles would buffer, and copy every chunk once more.
fn unbuffered(stream: &dyn AsFd) -> Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from).map_err(|error| {
        Code::Io.error(
            format!("the worker has no stream to its host: {error}"),
            "let `priviot serve` start it",
        )
    })
}
