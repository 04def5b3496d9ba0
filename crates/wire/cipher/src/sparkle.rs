//! Schwaemm256-128: a sponge on the Sparkle384 permutation, which only adds, rotates and XORs.

use crate::{
    block,
    mode::{Direction, keyed_mode},
};

keyed_mode!(Schwaemm256, nonce: U32, tag: U16, crypt);

/// The two halves of the rate, then the capacity.
type State = [u128; 3];

const RATE_BYTES: usize = 32;
const SLIM_STEPS: usize = 7;
const BIG_STEPS: usize = 11;
const ASSOCIATED_DATA: u128 = 4;
const MESSAGE: u128 = 6;
const CONSTANTS: [u32; 8] = [
    0xb7e1_5162,
    0xbf71_5880,
    0x38b4_da56,
    0x324e_7738,
    0xbb11_85eb,
    0x4f7c_7b57,
    0xcfbf_a1c8,
    0xc2b3_293d,
];

fn crypt(
    key: &[u8; 16],
    direction: Direction,
    nonce: &[u8; 32],
    associated_data: &[u8],
    message: &mut [u8],
) -> [u8; 16] {
    let key = block::load(key);
    let mut state = [block::load(&nonce[..16]), block::load(&nonce[16..]), key];
    permute(&mut state, BIG_STEPS);
    for (bytes, last) in block::marking_last(associated_data.chunks(RATE_BYTES)) {
        let (left, right) = bytes.split_at(bytes.len().min(16));
        let data = [block::load(left), block::load(right)];
        absorb(&mut state, data, bytes.len(), last.then_some(ASSOCIATED_DATA));
    }
    for (bytes, last) in block::marking_last(message.chunks_mut(RATE_BYTES)) {
        let (left, right) = bytes.split_at_mut(bytes.len().min(16));
        let plaintext =
            [block::crypt(direction, state[0], left), block::crypt(direction, state[1], right)];
        absorb(&mut state, plaintext, bytes.len(), last.then_some(MESSAGE));
    }
    (state[2] ^ key).to_le_bytes()
}

/// `ending` is the domain of the input that this block ends, if it ends one.
#[inline(always)]
fn absorb(state: &mut State, mut data: [u128; 2], length: usize, ending: Option<u128>) {
    if length < RATE_BYTES {
        data[length / 16] |= block::padding(0x80, length % 16);
    }
    let [left, right, mut capacity] = *state;
    if let Some(domain) = ending {
        capacity ^= (domain | u128::from(length == RATE_BYTES)) << 120;
    }
    *state = [right ^ data[0] ^ capacity, left ^ right ^ data[1] ^ capacity, capacity];
    permute(state, if ending.is_some() { BIG_STEPS } else { SLIM_STEPS });
}

fn permute(state: &mut State, steps: usize) {
    let word = |index: usize| (state[index / 4] >> (32 * (index % 4))) as u32;
    let mut x: [u32; 6] = core::array::from_fn(|branch| word(2 * branch));
    let mut y: [u32; 6] = core::array::from_fn(|branch| word(2 * branch + 1));
    for step in 0..steps {
        y[0] ^= CONSTANTS[step % 8];
        y[1] ^= step as u32;
        for branch in 0..6 {
            (x[branch], y[branch]) = alzette(x[branch], y[branch], CONSTANTS[branch]);
        }
        (x, y) = (feistel(x, y), feistel(y, x));
    }
    let branch = |index: usize| u64::from(x[index]) | u64::from(y[index]) << 32;
    *state = core::array::from_fn(|i| block::from_halves([branch(2 * i), branch(2 * i + 1)]));
}

#[inline(always)]
fn alzette(mut x: u32, mut y: u32, constant: u32) -> (u32, u32) {
    for (first, second) in [(31, 24), (17, 17), (0, 31), (24, 16)] {
        x = x.wrapping_add(y.rotate_right(first));
        y ^= x.rotate_right(second);
        x ^= constant;
    }
    (x, y)
}

/// The linear layer's effect on the `own` word of each branch.
#[inline(always)]
fn feistel(own: [u32; 6], other: [u32; 6]) -> [u32; 6] {
    let sum = other[0] ^ other[1] ^ other[2];
    let mixed = sum.rotate_right(16) ^ (sum & 0xffff);
    let [a, b, c, d, e, f] = own;
    [e ^ b ^ mixed, f ^ c ^ mixed, d ^ a ^ mixed, a, b, c]
}
