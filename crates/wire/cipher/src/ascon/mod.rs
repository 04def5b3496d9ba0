//! Ascon-AEAD128 (NIST SP 800-232).
//!
//! The `ascon-aead` crate is the reference in tests. It is not used here because it takes one
//! message at a time, and its decryption branches on a verdict that cannot be declassified.

mod aead128;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod lanes;
mod permutation;
mod v12;

pub use v12::Ascon128V12;

use crate::{
    Opening,
    mode::{Direction, keyed_mode},
};

keyed_mode!(Aead128, nonce: U16, tag: U16, crypt);

fn crypt(
    key: &[u8; 16],
    direction: Direction,
    nonce: &[u8; 16],
    associated_data: &[u8],
    message: &mut [u8],
) -> [u8; 16] {
    #[cfg(target_arch = "x86_64")]
    if let Some(processor) = avx2::Processor::detect() {
        return processor.crypt(key, direction, nonce, associated_data, message);
    }
    aead128::crypt(key, direction, nonce, associated_data, message)
}

pub fn open_many(openings: &mut [Opening<'_>], tag_bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(processor) = avx512::Processor::detect() {
        return processor.open_many(openings, tag_bytes);
    }
    open_many_narrowly(openings, tag_bytes);
}

fn open_many_narrowly(openings: &mut [Opening<'_>], tag_bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(processor) = avx2::Processor::detect() {
        return processor.open_many(openings, tag_bytes);
    }
    aead128::open_many::<u64>(openings, tag_bytes);
}

#[cfg(test)]
mod tests;
