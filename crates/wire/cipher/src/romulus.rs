//! Romulus-N v1.3, on the tweakable block cipher SKINNY-128-384+.
//!
//! SKINNY's state is two words: the low and the high nibbles of its 16 cells, with a column in
//! each 16-bit field. So a shift lines up any bit of all the cells, and the S-box is eight gates.

use core::array;

use zeroize::ZeroizeOnDrop;

use crate::{
    bits::{self, ROUND_COUNTER},
    block,
    mode::{Direction, Mode, Nonce, Tag},
};

const ROUNDS: usize = 40;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const EACH_NIBBLE: u64 = 0x1111_1111_1111_1111;
const EACH_COLUMN: u64 = 0x0001_0001_0001_0001;
const TOP_ROWS: u64 = 0xff * EACH_COLUMN;

// Domains. The last block of an input has its own.
const ASSOCIATED_DATA: u8 = 0x08;
const MESSAGE: u8 = 0x04;
const LAST: u8 = 0x10;
const PADDED_ASSOCIATED_DATA: u8 = 0x02;
const PADDED_MESSAGE: u8 = 0x01;

/// What one part of the tweakey adds to each round, before its cells are permuted.
type Schedule = [u64; ROUNDS];

#[derive(ZeroizeOnDrop)]
pub struct RomulusN {
    key: Schedule,
}

impl Mode for RomulusN {
    type NonceSize = aead::consts::U16;
    type TagSize = aead::consts::U16;

    fn new(key: &[u8; 16]) -> Self {
        let step = |cells: u64| {
            (cells >> 1 & (0x7f * EACH_BYTE)) | ((cells << 7 ^ cells << 1) & (0x80 * EACH_BYTE))
        };
        Self { key: schedule(block::load(key), step) }
    }

    fn crypt(
        &self,
        direction: Direction,
        nonce: &Nonce<Self>,
        associated_data: &[u8],
        message: &mut [u8],
    ) -> aead::Result<Tag<Self>> {
        let nonce = tweak_schedule(block::load(nonce));
        let mut state = 0;
        let mut counter = 1;
        // Blocks of associated data enter the state and the tweak in turn.
        for (index, bytes) in associated_data.chunks(16).enumerate() {
            let data = padded(block::load(bytes), bytes.len());
            state = match index % 2 {
                0 => state ^ data,
                _ => self.encrypt(state, counter, ASSOCIATED_DATA, &tweak_schedule(data)),
            };
            counter = count(counter);
        }
        if associated_data.is_empty() {
            counter = count(counter);
        }
        let padding = PADDED_ASSOCIATED_DATA * needs_padding(associated_data.len());
        state = self.encrypt(state, counter, ASSOCIATED_DATA | LAST | padding, &nonce);

        counter = 1;
        let ending = LAST | (PADDED_MESSAGE * needs_padding(message.len()));
        let empty_block = message.is_empty().then_some(&mut [][..]);
        for (bytes, last) in block::marking_last(message.chunks_mut(16).chain(empty_block)) {
            state ^= padded(block::crypt(direction, output(state), bytes), bytes.len());
            counter = count(counter);
            state = self.encrypt(state, counter, MESSAGE | if last { ending } else { 0 }, &nonce);
        }
        Ok(output(state).to_le_bytes().into())
    }
}

fn needs_padding(length: usize) -> u8 {
    u8::from(length == 0 || !length.is_multiple_of(16))
}

fn padded(data: u128, length: usize) -> u128 {
    data | (length as u128 % 16) << 120
}

/// The block counter, in the field of x^56 + x^7 + x^4 + x^2 + 1.
fn count(counter: u64) -> u64 {
    counter << 1 ^ ((counter >> 55) * (1 << 56 | 0x95))
}

/// The specification's G.
fn output(state: u128) -> u128 {
    let half = |cells: u64| {
        (cells >> 1 & (0x7f * EACH_BYTE)) | ((cells << 7 ^ cells) & (0x80 * EACH_BYTE))
    };
    block::from_halves(block::halves(state).map(half))
}

fn tweak_schedule(tweak: u128) -> Schedule {
    schedule(tweak, |cells| {
        (cells << 1 & (0xfe * EACH_BYTE)) | ((cells >> 7 ^ cells >> 5) & EACH_BYTE)
    })
}

/// The two halves of a tweakey take turns, and each cell takes a `step` before every turn but
/// the very first.
#[inline(always)]
fn schedule(tweakey: u128, step: impl Fn(u64) -> u64) -> Schedule {
    let mut schedule = [0; ROUNDS];
    let [mut top, mut bottom] = block::halves(tweakey);
    for pair in schedule.as_chunks_mut().0 {
        bottom = step(bottom);
        *pair = [top, bottom];
        top = step(top);
    }
    schedule
}

impl RomulusN {
    fn encrypt(&self, input: u128, counter: u64, domain: u8, tweak: &Schedule) -> u128 {
        let first_tweak = [counter | u64::from(domain) << 56, 0];
        let mut keys: Schedule =
            array::from_fn(|round| first_tweak[round % 2] ^ tweak[round] ^ self.key[round]);
        // Each order is spelled out, so that it compiles to a few rotations.
        macro_rules! reorder {
            ($($phase:literal)*) => {$(
                for key in keys.iter_mut().skip($phase).step_by(CELL_ORDERS.len()) {
                    *key = to_nibbles::<$phase>(*key);
                }
            )*};
        }
        reorder!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        let mut state = exchange(block::halves(input).map(to_nibbles::<0>));
        for (key, constant) in keys.into_iter().zip(ROUND_COUNTER) {
            let [low, high] = substitute(state);
            // The third row's constant is always 2.
            let low_key = (key & TOP_ROWS) ^ u64::from(constant) ^ 0x200;
            state = [diffuse(low ^ low_key), diffuse(high ^ (key >> 8 & TOP_ROWS))];
        }
        block::from_halves(exchange(state).map(from_nibbles))
    }
}

const MIDDLE_NIBBLES: (u64, u32) = (0xf0 * EACH_COLUMN, 4);

/// Two rows, as a byte of low nibbles and a byte of high nibbles for each column.
#[inline(always)]
fn to_nibbles<const PHASE: usize>(rows: u64) -> u64 {
    let ordered = (0..8).fold(0, |ordered, place| {
        let distance = (8 + u32::from(CELL_ORDERS[PHASE][place]) - place as u32) % 8;
        ordered | (rows.rotate_right(8 * distance) & 0xff << (8 * place))
    });
    bits::swap(ordered, MIDDLE_NIBBLES)
}

fn from_nibbles(nibbles: u64) -> u64 {
    let cells = bits::swap(nibbles, MIDDLE_NIBBLES).to_le_bytes();
    u64::from_le_bytes(array::from_fn(|place| cells[place % 4 * 2 + place / 4]))
}

/// Turns the top and bottom rows into the low and high nibbles, and back.
fn exchange([first, second]: [u64; 2]) -> [u64; 2] {
    let differing = (first >> 8 ^ second) & TOP_ROWS;
    [first ^ differing << 8, second ^ differing]
}

#[inline(always)]
fn substitute(state: [u64; 2]) -> [u64; 2] {
    // On complemented bits, each NOR is an AND.
    let mut x: [u64; 8] = array::from_fn(|bit| !state[bit / 4] >> (bit % 4));
    for layer in 0..4 {
        x[0] ^= x[3] & x[2];
        x[4] ^= x[7] & x[6];
        x = match layer {
            3 => [x[0], x[2], x[1], x[3], x[4], x[5], x[6], x[7]],
            _ => [x[5], x[3], x[0], x[4], x[6], x[7], x[1], x[2]],
        };
    }
    [0, 4].map(|first| !(0..4).fold(0, |word, bit| word | (x[first + bit] & EACH_NIBBLE) << bit))
}

/// ShiftRows, then MixColumns.
#[inline(always)]
fn diffuse(nibbles: u64) -> u64 {
    let shifted = |row: u32| nibbles.rotate_left(12 * row) & (0xf * EACH_COLUMN);
    let a = shifted(0);
    let b = shifted(1);
    let c = shifted(2);
    let d = shifted(3);
    (a ^ c ^ d) | a << 4 | (b ^ c) << 8 | (a ^ c) << 12
}

/// Where each round finds its key cells, column by column, in its half of the first tweakey.
const CELL_ORDERS: [[u8; 8]; 16] = {
    const PERMUTATION: [u8; 16] = [9, 15, 8, 13, 10, 14, 12, 11, 0, 1, 2, 3, 4, 5, 6, 7];
    let mut orders = [[0; 8]; 16];
    let mut place = 0;
    while place < 8 {
        let mut origin = place as u8;
        let mut round = 0;
        while round < 16 {
            orders[round][place % 4 * 2 + place / 4] = origin % 8;
            origin = PERMUTATION[origin as usize];
            round += 1;
        }
        place += 1;
    }
    orders
};
