//! Blocks of up to 16 bytes as little-endian integers. Only their lengths steer branches.

use crate::mode::Direction;

/// `bytes` extended with zeros.
#[inline(always)]
pub fn load(bytes: &[u8]) -> u128 {
    match bytes.first_chunk() {
        Some(whole) => u128::from_le_bytes(*whole),
        None => match bytes.split_first_chunk() {
            Some((low, high)) => {
                u128::from(u64::from_le_bytes(*low)) | u128::from(load_short(high)) << 64
            }
            None => load_short(bytes).into(),
        },
    }
}

#[inline(always)]
fn load_short(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Fills `bytes` from the low end of `block`, without a call to `memcpy`.
#[inline(always)]
pub fn store(mut block: u128, mut bytes: &mut [u8]) {
    if let Some(whole) = bytes.first_chunk_mut() {
        *whole = block.to_le_bytes();
        return;
    }
    for width in [8, 4, 2, 1] {
        if bytes.len() >= width {
            let piece;
            (piece, bytes) = bytes.split_at_mut(width);
            piece.copy_from_slice(&block.to_le_bytes()[..width]);
            block >>= 8 * width;
        }
    }
}

/// Ones in the low `length` bytes.
#[inline(always)]
pub fn mask(length: usize) -> u128 {
    !u128::MAX.unbounded_shl(8 * length as u32)
}

/// The byte `marker` just past `length` bytes, or nothing if they fill the block.
#[inline(always)]
pub fn padding(marker: u8, length: usize) -> u128 {
    u128::from(marker).unbounded_shl(8 * length as u32)
}

/// Adds `key_stream` to `bytes`, and gives whichever of the input and the output is plaintext.
#[inline(always)]
pub fn crypt(direction: Direction, key_stream: u128, bytes: &mut [u8]) -> u128 {
    let input = load(bytes);
    let output = (input ^ key_stream) & mask(bytes.len());
    store(output, bytes);
    match direction {
        Direction::Encrypt => input,
        Direction::Decrypt => output,
    }
}

/// The low and the high half.
#[inline(always)]
pub fn halves(block: u128) -> [u64; 2] {
    [block as u64, (block >> 64) as u64]
}

#[inline(always)]
pub fn from_halves([low, high]: [u64; 2]) -> u128 {
    u128::from(low) | u128::from(high) << 64
}

/// Each block, and whether it is the last.
#[inline(always)]
pub fn marking_last<T>(blocks: impl Iterator<Item = T>) -> impl Iterator<Item = (T, bool)> {
    let mut blocks = blocks.peekable();
    core::iter::from_fn(move || Some((blocks.next()?, blocks.peek().is_none())))
}
