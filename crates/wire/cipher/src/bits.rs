//! Bit permutations for the bitsliced ciphers.

/// Exchanges the bits under `mask` with those `distance` places higher.
#[inline(always)]
pub const fn swap(word: u64, (mask, distance): (u64, u32)) -> u64 {
    let differing = (word ^ word >> distance) & mask;
    word ^ differing ^ differing << distance
}

/// Together they rotate the six bits of each bit's position by two.
const UNZIP: [(u64, u32); 4] = [
    (0x0a0a_0a0a_0a0a_0a0a, 3),
    (0x0000_f0f0_0000_f0f0, 12),
    (0x00cc_00cc_00cc_00cc, 6),
    (0x0000_0000_ff00_ff00, 24),
];

/// Moves bit `b` of nibble `n` to bit `n` of the 16-bit field `b`.
#[inline(always)]
pub fn unzip_nibbles(word: u64) -> u64 {
    UNZIP.into_iter().fold(word, swap)
}

/// The reverse of [`unzip_nibbles`].
#[inline(always)]
pub fn zip_nibbles(word: u64) -> u64 {
    UNZIP.into_iter().rfold(word, swap)
}

/// Field `c` of word `b` becomes field `b` of word `c`. Fields start every 16 bits in `words`,
/// and every `width` bits in the result.
#[inline(always)]
pub fn transpose_fields(words: [u64; 4], width: usize) -> [u64; 4] {
    core::array::from_fn(|c| {
        (0..4).fold(0, |word, b| word | (words[b] >> (16 * c) & 0xffff) << (width * b))
    })
}

/// The states of the 6-bit shift register from which GIFT and SKINNY take their round constants.
pub const ROUND_COUNTER: [u8; 40] = {
    let mut states = [0; 40];
    let mut state = 0;
    let mut round = 0;
    while round < states.len() {
        state = (state << 1 & 0x3f) | (!(state >> 5 ^ state >> 4) & 1);
        states[round] = state;
        round += 1;
    }
    states
};
