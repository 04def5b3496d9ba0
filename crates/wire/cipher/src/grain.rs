//! Grain-128AEADv2: two shift registers, clocked here 32 steps at a time.
//!
//! The `grain-128aeadv2` crate is not used, because it branches on every bit of plaintext.

use subtle::{Choice, ConditionallySelectable};

use crate::{
    block,
    mode::{Direction, keyed_mode},
};

keyed_mode!(Grain128AeadV2, nonce: U12, tag: U8, crypt);

struct Generator {
    linear: u128,
    nonlinear: u128,
}

struct Grain {
    generator: Generator,
    /// Output for one more byte, left from the last clocking.
    spare: Option<u16>,
    accumulator: u64,
    register: u64,
}

fn crypt(
    key: &[u8; 16],
    direction: Direction,
    nonce: &[u8; 12],
    associated_data: &[u8],
    message: &mut [u8],
) -> [u8; 8] {
    let mut grain = Grain::new(block::load(key), block::load(nonce));
    for byte in der_length(associated_data.len()).chain(associated_data.iter().copied()) {
        let output = grain.next_output();
        grain.authenticate(byte, output);
    }
    for byte in message.chunks_mut(1) {
        let output = grain.next_output();
        let plaintext = block::crypt(direction, even_bits(output).into(), byte);
        grain.authenticate(plaintext as u8, output);
    }
    // The padding is a single set bit.
    (grain.accumulator ^ grain.register).to_le_bytes()
}

fn der_length(length: usize) -> impl Iterator<Item = u8> {
    let digits = if length < 128 { 0 } else { length.ilog2() / 8 + 1 };
    let first = if digits == 0 { length as u8 } else { 0x80 | digits as u8 };
    [first].into_iter().chain((0..digits).rev().map(move |digit| (length >> (8 * digit)) as u8))
}

fn even_bits(bits: u16) -> u8 {
    let steps = [(0x5555, 1), (0x3333, 2), (0x0f0f, 4)];
    steps.into_iter().fold(bits, |bits, (mask, shift)| (bits & mask) | (bits & mask) >> shift) as u8
}

impl Grain {
    fn new(key: u128, nonce: u128) -> Self {
        let mut generator = Generator { linear: nonce | 0x7fff_ffff << 96, nonlinear: key };
        for key in [0; 10].into_iter().chain([key, key >> 32]) {
            let output = generator.clock();
            generator.linear ^= u128::from(output ^ (key >> 64) as u32) << 96;
            generator.nonlinear ^= u128::from(output ^ key as u32) << 96;
        }
        let [accumulator, register] =
            [(); 2].map(|()| u64::from(generator.clock()) | u64::from(generator.clock()) << 32);
        Self { generator, spare: None, accumulator, register }
    }

    /// The even bits encrypt a byte, and the odd bits authenticate it.
    fn next_output(&mut self) -> u16 {
        self.spare.take().unwrap_or_else(|| {
            let output = self.generator.clock();
            self.spare = Some((output >> 16) as u16);
            output as u16
        })
    }

    fn authenticate(&mut self, byte: u8, output: u16) {
        for bit in 0..8 {
            let set = Choice::from(byte >> bit & 1);
            self.accumulator ^= u64::conditional_select(&0, &self.register, set);
            self.register = self.register >> 1 | u64::from(output >> (2 * bit + 1)) << 63;
        }
    }
}

impl Generator {
    fn clock(&mut self) -> u32 {
        let s = |tap: u32| (self.linear >> tap) as u32;
        let b = |tap: u32| (self.nonlinear >> tap) as u32;
        let output = (b(12) & s(8))
            ^ (s(13) & s(20))
            ^ (b(95) & s(42))
            ^ (s(60) & s(79))
            ^ (b(12) & b(95) & s(94))
            ^ (s(93) ^ b(2) ^ b(15) ^ b(36) ^ b(45) ^ b(64) ^ b(73) ^ b(89));
        let linear = s(0) ^ s(7) ^ s(38) ^ s(70) ^ s(81) ^ s(96);
        let nonlinear = (s(0) ^ b(0) ^ b(26) ^ b(56) ^ b(91) ^ b(96))
            ^ ((b(3) & b(67)) ^ (b(11) & b(13)) ^ (b(17) & b(18)) ^ (b(27) & b(59)))
            ^ ((b(40) & b(48)) ^ (b(61) & b(65)) ^ (b(68) & b(84)))
            ^ ((b(22) & b(24) & b(25)) ^ (b(70) & b(78) & b(82)))
            ^ (b(88) & b(92) & b(93) & b(95));
        self.linear = self.linear >> 32 | u128::from(linear) << 96;
        self.nonlinear = self.nonlinear >> 32 | u128::from(nonlinear) << 96;
        output
    }
}
