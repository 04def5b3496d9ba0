//! TinyJAMBU-128 v2: a keyed 128-bit shift register, clocked here 64 steps at a time.

use crate::{
    block,
    mode::{Direction, keyed_mode},
};

keyed_mode!(TinyJambu128, nonce: U12, tag: U8, crypt);

const SHORT_STEPS: usize = 640;
const LONG_STEPS: usize = 1024;
// The frame bits, which tell the kinds of input apart.
const NONCE: u64 = 1;
const ASSOCIATED_DATA: u64 = 3;
const MESSAGE: u64 = 5;
const TAG: u64 = 7;

struct Register {
    low: u64,
    high: u64,
    key: [u64; 2],
}

fn crypt(
    key: &[u8; 16],
    direction: Direction,
    nonce: &[u8; 12],
    associated_data: &[u8],
    message: &mut [u8],
) -> [u8; 8] {
    let mut register = Register { low: 0, high: 0, key: block::halves(block::load(key)) };
    register.clock(0, LONG_STEPS);
    for (frame_bits, input) in [(NONCE, &nonce[..]), (ASSOCIATED_DATA, associated_data)] {
        for bytes in input.chunks(4) {
            register.clock(frame_bits, SHORT_STEPS);
            register.absorb(block::load(bytes), bytes.len());
        }
    }
    for bytes in message.chunks_mut(4) {
        let key_stream = register.clock(MESSAGE, LONG_STEPS);
        register.absorb(block::crypt(direction, key_stream.into(), bytes), bytes.len());
    }
    let first = register.clock(TAG, LONG_STEPS);
    let second = register.clock(TAG, SHORT_STEPS);
    (u64::from(first) | u64::from(second) << 32).to_le_bytes()
}

impl Register {
    /// Gives bits 64 to 95, the only ones that are ever output.
    #[inline(always)]
    fn clock(&mut self, frame_bits: u64, steps: usize) -> u32 {
        self.low ^= frame_bits << 36;
        for _ in 0..steps / 128 {
            self.low = feedback(self.low, self.high, self.key[0]);
            self.high = feedback(self.high, self.low, self.key[1]);
        }
        self.high as u32
    }

    #[inline(always)]
    fn absorb(&mut self, word: u128, length: usize) {
        self.high ^= (word as u64) << 32;
        self.low ^= (length as u64 % 4) << 32;
    }
}

/// The next 64 bits of `s0 ^ s47 ^ !(s70 & s85) ^ s91 ^ key`. The last 27 of them depend on the
/// first 27, so a first pass without those taps supplies them to a second.
#[inline(always)]
fn feedback(low: u64, high: u64, key: u64) -> u64 {
    let linear = !key ^ low ^ low >> 47 ^ high << 17 ^ high >> 27;
    let early = linear ^ (high >> 6 & high >> 21);
    linear ^ early << 37 ^ ((high >> 6 | early << 58) & (high >> 21 | early << 43))
}
