//! The worker as an ordinary process. Whoever runs the machine can read its memory.

use std::{fs::File, io, os::fd::AsFd};

use priviot_attest::InsecureSimulator;
use priviot_error::{Code, Result};

/// Sandboxes this process for good, and runs one job over its standard input and output.
pub fn run_insecure_simulator(attester: &InsecureSimulator) -> Result<()> {
    // The standard library's own handles would buffer, and copy every chunk once more.
    let unbuffered = |stream: &dyn AsFd| {
        stream.as_fd().try_clone_to_owned().map(File::from).map_err(|error| {
            Code::Io.error(
                format!("the worker has no stream to its host: {error}"),
                "let `priviot serve` start it",
            )
        })
    };
    let (from, to) = (unbuffered(&io::stdin())?, unbuffered(&io::stdout())?);
    let notes = crate::sandbox::enter();
    crate::serve(from, to, attester, &notes)
}
