//! Ascon-128 v1.2, the competition's entry. It shares only the permutation with the standard: its
//! words are big-endian, and it takes 8 bytes for every 6 rounds.

use super::permutation::permute;
use crate::{
    block,
    mode::{Direction, keyed_mode},
};

keyed_mode!(Ascon128V12, nonce: U16, tag: U16, crypt);

const INITIAL_VALUE: u64 = 0x8040_0c06_0000_0000;

fn words(bytes: &[u8]) -> [u64; 2] {
    block::halves(block::load(bytes)).map(u64::swap_bytes)
}

fn padded(bytes: u128, length: usize) -> u64 {
    ((bytes | block::padding(0x80, length)) as u64).swap_bytes()
}

fn crypt(
    key: &[u8; 16],
    direction: Direction,
    nonce: &[u8; 16],
    associated_data: &[u8],
    message: &mut [u8],
) -> [u8; 16] {
    let key = words(key);
    let nonce = words(nonce);
    let mut state = [INITIAL_VALUE, key[0], key[1], nonce[0], nonce[1]];
    permute::<12, u64>(&mut state);
    state[3] ^= key[0];
    state[4] ^= key[1];
    if !associated_data.is_empty() {
        let (blocks, tail) = associated_data.as_chunks::<8>();
        for bytes in blocks.iter().map(|bytes| &bytes[..]).chain([tail]) {
            state[0] ^= padded(block::load(bytes), bytes.len());
            permute::<6, u64>(&mut state);
        }
    }
    state[4] ^= 1;
    let (blocks, tail) = message.as_chunks_mut::<8>();
    for bytes in blocks {
        state[0] ^= padded(block::crypt(direction, state[0].swap_bytes().into(), bytes), 8);
        permute::<6, u64>(&mut state);
    }
    state[0] ^= padded(block::crypt(direction, state[0].swap_bytes().into(), tail), tail.len());
    state[1] ^= key[0];
    state[2] ^= key[1];
    permute::<12, u64>(&mut state);
    block::from_halves([state[3] ^ key[0], state[4] ^ key[1]].map(u64::swap_bytes)).to_le_bytes()
}
