//! A member's seed under an outside command, such as a KMS client or a hardware token's tool.

use std::{
    io::{Read, Write},
    process::{Command, Stdio},
};

use priviot_error::{Code, Result};
use zeroize::Zeroizing;

/// Less than a pipe holds, so writing all of the input first cannot block.
const BYTES_MAX: usize = 16 << 10;

/// What the shell command prints for `input`. The command is the member's own, and never holds data.
pub fn filter(command: &str, input: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
    let run = || -> std::io::Result<_> {
        let mut child = Command::new("sh")
            .args(["-c", command])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        // A command that fails may not read at all; its status says more than the broken pipe.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
        let mut output = Zeroizing::new(Vec::with_capacity(BYTES_MAX + 1));
        child
            .stdout
            .take()
            .map(|stdout| stdout.take(BYTES_MAX as u64).read_to_end(&mut output))
            .transpose()?;
        Ok((child.wait()?, output))
    };
    let failure = match run() {
        Ok((status, output)) if status.success() => return Ok(output),
        Ok((status, _)) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(Code::Denied.error(
        format!("the key command {command:?} failed: {failure}"),
        "check that its service or token is at hand",
    ))
}
