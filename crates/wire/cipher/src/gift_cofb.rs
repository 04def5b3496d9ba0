//! GIFT-COFB: combined feedback over the GIFT-128 block cipher.
//!
//! GIFT is fixsliced (Adomnicai, Najm and Peyrin, 2020). Slice 3 never moves, and the others move
//! relative to it, which takes only rotations. The bits return to their usual order every five
//! rounds, and each round key is put in the order that its round has.

use core::array;

use zeroize::ZeroizeOnDrop;

use crate::{
    block,
    mode::{Direction, Mode, Nonce, Tag},
};

const ROUNDS: usize = 40;
/// Rounds that have the same bit order.
const REPEATS: usize = ROUNDS / 5;

/// Indexed by the round's remainder and quotient by five.
type PerRound = [[u32; REPEATS]; 5];

#[derive(ZeroizeOnDrop)]
pub struct GiftCofb {
    /// For slices 1 and 2.
    round_keys: [PerRound; 2],
}

impl Mode for GiftCofb {
    type NonceSize = aead::consts::U16;
    type TagSize = aead::consts::U16;

    fn new(key: &[u8; 16]) -> Self {
        let mut words = [0; ROUNDS + 2];
        let key = u128::from_be_bytes(*key);
        for (index, word) in words[..4].iter_mut().enumerate() {
            *word = (key >> (32 * index)) as u32;
        }
        for index in 4..words.len() {
            let high = (words[index - 4] >> 16) as u16;
            let low = words[index - 4] as u16;
            words[index] = u32::from(high.rotate_right(2)) << 16 | u32::from(low.rotate_right(12));
        }
        Self { round_keys: [in_round_order(&words), in_round_order(&words[2..])] }
    }

    fn crypt(
        &self,
        direction: Direction,
        nonce: &Nonce<Self>,
        associated_data: &[u8],
        message: &mut [u8],
    ) -> aead::Result<Tag<Self>> {
        let mut output = self.encrypt(u128::from_be_bytes(nonce.0));
        let mut offset = (output >> 64) as u64;
        let empty_block = associated_data.is_empty().then_some(associated_data);
        for (bytes, last) in block::marking_last(associated_data.chunks(16).chain(empty_block)) {
            offset = next_offset(offset, bytes.len(), last);
            if last && message.is_empty() {
                offset = triple(triple(offset));
            }
            output = self.feed_back(output, offset, block::load(bytes), bytes.len());
        }
        for (bytes, last) in block::marking_last(message.chunks_mut(16)) {
            offset = next_offset(offset, bytes.len(), last);
            let plaintext = block::crypt(direction, output.swap_bytes(), bytes);
            output = self.feed_back(output, offset, plaintext, bytes.len());
        }
        Ok(output.to_be_bytes().into())
    }
}

fn next_offset(offset: u64, length: usize, last: bool) -> u64 {
    match (last, length) {
        (false, _) => double(offset),
        (true, 16) => triple(offset),
        (true, _) => triple(triple(offset)),
    }
}

/// In the field of x^64 + x^4 + x^3 + x + 1.
fn double(offset: u64) -> u64 {
    let carry = offset >> 63;
    offset << 1 ^ carry ^ carry << 1 ^ carry << 3 ^ carry << 4
}

fn triple(offset: u64) -> u64 {
    offset ^ double(offset)
}

impl GiftCofb {
    fn feed_back(&self, output: u128, offset: u64, data: u128, length: usize) -> u128 {
        let [low, high] = block::halves(output);
        let feedback = block::from_halves([high.rotate_left(1), low ^ offset]);
        self.encrypt(feedback ^ (data | block::padding(0x80, length)).swap_bytes())
    }

    fn encrypt(&self, input: u128) -> u128 {
        let mut slices = array::from_fn(|index| (input >> (96 - 32 * index)) as u32);
        for repeat in 0..REPEATS {
            slices = self.round::<0>(slices, repeat);
            slices = self.round::<1>(slices, repeat);
            slices = self.round::<2>(slices, repeat);
            slices = self.round::<3>(slices, repeat);
            slices = self.round::<4>(slices, repeat);
        }
        slices.into_iter().fold(0, |output, slice| output << 32 | u128::from(slice))
    }

    #[inline(always)]
    fn round<const PHASE: usize>(&self, slices: [u32; 4], repeat: usize) -> [u32; 4] {
        let [a, b, c, fixed] = substitute(slices);
        let [a, b, c] = match PHASE {
            0 => [rotate_fields(a, 4, 1), rotate_fields(b, 4, 2), rotate_fields(c, 4, 3)],
            1 => [rotate_fields(a, 16, 4), rotate_fields(b, 16, 8), rotate_fields(c, 16, 12)],
            2 => [
                swap(a, 0x0000_5555, 1).rotate_right(16),
                rotate_fields(b, 2, 1),
                swap(c, 0x5555_0000, 1).rotate_right(16),
            ],
            3 => [rotate_fields(a, 8, 6), rotate_fields(b, 8, 4), rotate_fields(c, 8, 2)],
            _ => [a.rotate_right(24), b.rotate_right(16), c.rotate_right(8)],
        };
        let [first_key, second_key] = self.round_keys.each_ref().map(|keys| keys[PHASE][repeat]);
        [a, b ^ first_key, c ^ second_key, fixed ^ CONSTANTS[PHASE][repeat]]
    }
}

#[inline(always)]
fn substitute([mut s0, mut s1, mut s2, mut s3]: [u32; 4]) -> [u32; 4] {
    s1 ^= s0 & s2;
    s0 ^= s1 & s3;
    s2 ^= s0 | s1;
    s3 ^= s2;
    s1 ^= s3;
    s2 ^= s0 & s1;
    [!s3, s1, s2, s0]
}

/// Rotates each field of `width` bits to the right.
#[inline(always)]
fn rotate_fields(word: u32, width: u32, distance: u32) -> u32 {
    let wrapping = u32::MAX / ((1 << width) - 1) * ((1 << distance) - 1);
    (word & !wrapping) >> distance | (word & wrapping) << (width - distance)
}

/// Exchanges the bits under `mask` with those `distance` places higher.
#[inline(always)]
const fn swap(word: u32, mask: u32, distance: u32) -> u32 {
    let differing = (word ^ word >> distance) & mask;
    word ^ differing ^ differing << distance
}

/// Row `n` holds the swaps that undo `n + 1` applications of slice 3's bit permutation.
const REORDERINGS: [[(u32, u32); 4]; 4] = [
    [(0x1111_1111, 3), (0x0055_0055, 9), (0x0303_0303, 6), (0x0000_3333, 18)],
    [(0x1111_1111, 3), (0x0303_0303, 6), (0x000f_000f, 12), (0x0000_00ff, 24)],
    [(0x1111_1111, 3), (0x0a0a_0a0a, 3), (0x0055_0055, 9), (0x0000_aaaa, 15)],
    [(0x1111_1111, 3), (0x0a0a_0a0a, 3), (0x00cc_00cc, 6), (0x0000_f0f0, 12)],
];

#[inline(always)]
const fn in_round_order(words: &[u32]) -> PerRound {
    [
        reordered::<0>(words),
        reordered::<1>(words),
        reordered::<2>(words),
        reordered::<3>(words),
        reordered::<4>(words),
    ]
}

#[inline(always)]
const fn reordered<const PHASE: usize>(words: &[u32]) -> [u32; REPEATS] {
    let mut result = [0; REPEATS];
    let mut repeat = 0;
    while repeat < REPEATS {
        let mut word = words[5 * repeat + PHASE];
        let mut step = 0;
        while PHASE < 4 && step < 4 {
            let (mask, distance) = REORDERINGS[PHASE][step];
            word = swap(word, mask, distance);
            step += 1;
        }
        result[repeat] = word;
        repeat += 1;
    }
    result
}

const CONSTANTS: PerRound = {
    let mut constants = [0; ROUNDS];
    let mut round = 0;
    while round < ROUNDS {
        constants[round] = 1 << 31 | crate::bits::ROUND_COUNTER[round] as u32;
        round += 1;
    }
    in_round_order(&constants)
};
