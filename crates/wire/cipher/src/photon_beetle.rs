//! PHOTON-Beetle-AEAD\[128\]: a sponge on the PHOTON256 permutation.
//!
//! The permutation is bitsliced: slice `b` holds bit `b` of all 64 cells, one row in each byte.

use core::array;

use crate::{
    bits::{transpose_fields, unzip_nibbles, zip_nibbles},
    block,
    mode::{Direction, keyed_mode},
};

keyed_mode!(PhotonBeetle128, nonce: U16, tag: U16, crypt);

type Slices = [u64; 4];

struct Sponge {
    rate: u128,
    capacity: u128,
}

fn crypt(
    key: &[u8; 16],
    direction: Direction,
    nonce: &[u8; 16],
    associated_data: &[u8],
    message: &mut [u8],
) -> [u8; 16] {
    let mut sponge = Sponge { rate: block::load(nonce), capacity: block::load(key) };
    for bytes in associated_data.chunks(16) {
        sponge.permute();
        sponge.rate ^= block::load(bytes) | block::padding(1, bytes.len());
    }
    if !associated_data.is_empty() {
        sponge.separate(if message.is_empty() { 3 } else { 1 }, associated_data.len());
    }
    for bytes in message.chunks_mut(16) {
        sponge.permute();
        let [low, high] = block::halves(sponge.rate);
        let key_stream = block::from_halves([high, low.rotate_right(1)]);
        sponge.rate ^= block::crypt(direction, key_stream, bytes) | block::padding(1, bytes.len());
    }
    match (associated_data.is_empty(), message.is_empty()) {
        (true, false) => sponge.separate(5, message.len()),
        (false, false) | (true, true) => sponge.separate(1, message.len()),
        (false, true) => {}
    }
    sponge.permute();
    sponge.rate.to_le_bytes()
}

impl Sponge {
    /// Ends an input. One that needed padding has the next domain.
    fn separate(&mut self, domain: u128, length: usize) {
        self.capacity ^= (domain + u128::from(!length.is_multiple_of(16))) << 125;
    }

    fn permute(&mut self) {
        let [a, b] = block::halves(self.rate);
        let [c, d] = block::halves(self.capacity);
        let mut slices = transpose_fields([a, b, c, d].map(unzip_nibbles), 16);
        for constants in &CONSTANTS {
            slices = substitute(array::from_fn(|bit| slices[bit] ^ constants[bit]));
            slices = mix_columns(slices.map(shift_rows));
        }
        let [a, b, c, d] = transpose_fields(slices, 16).map(zip_nibbles);
        self.rate = block::from_halves([a, b]);
        self.capacity = block::from_halves([c, d]);
    }
}

/// The S-box of PRESENT.
#[inline(always)]
fn substitute([x0, x1, x2, x3]: Slices) -> Slices {
    let a = x1 ^ x2;
    let b = x3 ^ (x2 & a);
    let y0 = x0 ^ b;
    let c = x2 ^ (a & b);
    let y1 = a ^ y0 ^ (x0 | c);
    let d = c ^ !x0;
    [y0, y1, b ^ (d | (a ^ y0)), y1 ^ d]
}

/// Rotates row `i` by `i` cells, one bit of `i` at a time.
#[inline(always)]
fn shift_rows(slice: u64) -> u64 {
    let steps = [(1, 0x0100_0100_0100_0100), (2, 0x0101_0000_0101_0000), (4, 0x0101_0101 << 32)];
    steps.into_iter().fold(slice, |slice, (cells, rows): (u32, u64)| {
        let moving = rows * 0xff;
        let wrapping = rows * ((1 << cells) - 1);
        (slice & !moving)
            | (slice & moving & !wrapping) >> cells
            | (slice & wrapping) << (8 - cells)
    })
}

/// Multiplies by the matrix one diagonal at a time, with a separate sum for each power of x.
#[inline(always)]
fn mix_columns(slices: Slices) -> Slices {
    let sums = slices.map(|slice| {
        let mut sums = [0; 4];
        for (diagonal, masks) in (0..).zip(&DIAGONALS) {
            let rotated = slice.rotate_right(8 * diagonal);
            sums = array::from_fn(|power| sums[power] ^ (rotated & masks[power]));
        }
        sums
    });
    // Horner's rule in the field of x^4 + x + 1.
    (0..4).rfold([0; 4], |[a, b, c, d], power| {
        let times_x = [d, a ^ d, b, c];
        array::from_fn(|bit| times_x[bit] ^ sums[bit][power])
    })
}

/// Byte `i` of `DIAGONALS[d][k]` is all ones if the entry at row `i`, column `i + d` has x^k.
const DIAGONALS: [[u64; 4]; 8] = {
    const SERIAL: [u8; 8] = [2, 4, 2, 11, 2, 8, 5, 6];
    let mut diagonals = [[0; 4]; 8];
    let mut column = 0;
    while column < 8 {
        // A column of the matrix is what eight serial steps make of a unit vector.
        let mut cells = [0; 16];
        let mut row = 0;
        cells[column] = 1;
        while row < 8 {
            let mut tap = 0;
            while tap < 8 {
                cells[row + 8] ^= multiply(SERIAL[tap], cells[row + tap]);
                tap += 1;
            }
            deposit(&mut diagonals[(column + 8 - row) % 8], cells[row + 8], 0xff << (8 * row));
            row += 1;
        }
        column += 1;
    }
    diagonals
};

/// What each round adds to the first column.
const CONSTANTS: [Slices; 12] = {
    const BY_ROUND: [u8; 12] = [1, 3, 7, 14, 13, 11, 6, 12, 9, 2, 5, 10];
    const BY_ROW: [u8; 8] = [0, 1, 3, 7, 15, 14, 12, 8];
    let mut constants = [[0; 4]; 12];
    let mut index = 0;
    while index < 12 * 8 {
        let round = index / 8;
        let row = index % 8;
        deposit(&mut constants[round], BY_ROUND[round] ^ BY_ROW[row], 1 << (8 * row));
        index += 1;
    }
    constants
};

/// Sets `cells` to the public `value`.
const fn deposit(slices: &mut Slices, value: u8, cells: u64) {
    let mut bit = 0;
    while bit < 4 {
        slices[bit] |= cells * (value >> bit & 1) as u64;
        bit += 1;
    }
}

/// For public values only.
const fn multiply(left: u8, right: u8) -> u8 {
    match right {
        0 => 0,
        _ => (left * (right & 1)) ^ multiply(left << 1 ^ ((left >> 3) * 0x13), right >> 1),
    }
}
