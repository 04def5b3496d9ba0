//! The agent as a process, with its host on standard input and output.

use std::{fs::File, io, os::fd::AsFd};

use priviot_attest::{Attester, InsecureSimulator};
use priviot_error::{Code, Result};

/// Sandboxes this process for good. Whoever runs the machine can still read its memory.
pub fn run_insecure_simulator(attester: &InsecureSimulator) -> Result<()> {
    let to = output()?;
    // In a static program the getrandom crate reads /dev/urandom, which it opens on first use.
    drop(priviot_abe::Secret::generate());
    let notes = priviot_enclave::sandbox::enter();
    crate::serve(io::stdin().lock(), to, Ok(attester), &notes)
}

/// With no sandbox. If there is no attester, the host learns why.
pub fn serve_standard_streams(attester: Result<&dyn Attester>) -> Result<()> {
    crate::serve(io::stdin().lock(), output()?, attester, &[])
}

/// The standard library's own handle would hold back whatever follows a newline.
fn output() -> Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from).map_err(|error| {
        let cause = format!("the agent has no stream to its host: {error}");
        Code::Io.error(cause, "let `priviot agent serve` start it")
    })
}
