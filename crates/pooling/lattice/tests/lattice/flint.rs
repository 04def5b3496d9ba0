//! Asks FLINT, through `bench/lattice/flint.c`. The benchmark uses this file too.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use priviot_lattice::{Modulus, Poly, Ring};

/// The least nanoseconds of a round, and the product's words.
pub fn multiply(
    program: &Path,
    ring: &Ring,
    modulus: &Modulus,
    [a, b]: [&Poly; 2],
    rounds: u64,
) -> (u64, Vec<u64>) {
    let header = [ring.index() as u64, modulus.words() as u64, rounds];
    let words =
        [&header[..], &modulus.value().to_u64_digits(), a.as_words(), b.as_words()].concat();
    let request: Vec<_> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let mut child =
        Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&request).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    let mut reply = output.stdout.as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes));
    (reply.next().unwrap(), reply.collect())
}
