//! Elephant v2, member Dumbo: encrypt, then authenticate, with masked calls to Spongent-π\[160\].
//!
//! Spongent's bit permutation sends bit `b` of every nibble to quarter `b` of the state. So the
//! four bitsliced outputs of one round are the four quarters that the next round starts from.

use core::array;

use zeroize::ZeroizeOnDrop;

use crate::{
    bits::{transpose_fields, unzip_nibbles},
    mode::{Direction, Mode, Nonce, Tag},
};

const BLOCK_BYTES: usize = 20;
const QUARTER: u64 = (1 << 40) - 1;

type Block = [u8; BLOCK_BYTES];

#[derive(ZeroizeOnDrop)]
pub struct Dumbo {
    first_mask: Block,
}

impl Mode for Dumbo {
    type NonceSize = aead::consts::U12;
    type TagSize = aead::consts::U8;

    fn new(key: &[u8; 16]) -> Self {
        Self { first_mask: permute(zero_extended(key)) }
    }

    fn crypt(
        &self,
        direction: Direction,
        nonce: &Nonce<Self>,
        associated_data: &[u8],
        message: &mut [u8],
    ) -> aead::Result<Tag<Self>> {
        if direction == Direction::Encrypt {
            self.add_key_stream(nonce, message);
        }
        let tag = self.authenticate(nonce, associated_data, message);
        if direction == Direction::Decrypt {
            self.add_key_stream(nonce, message);
        }
        Ok(array::from_fn(|index| tag[index]).into())
    }
}

impl Dumbo {
    fn masks(&self) -> impl Iterator<Item = Block> {
        core::iter::successors(Some(self.first_mask), |mask| Some(next_mask(mask)))
    }

    fn add_key_stream(&self, nonce: &[u8], message: &mut [u8]) {
        for (bytes, mask) in message.chunks_mut(BLOCK_BYTES).zip(self.masks()) {
            let key_stream = masked(zero_extended(nonce), xor(mask, next_mask(&mask)));
            bytes.iter_mut().zip(key_stream).for_each(|(byte, key)| *byte ^= key);
        }
    }

    fn authenticate(&self, nonce: &[u8], associated_data: &[u8], ciphertext: &[u8]) -> Block {
        let mut sum = [0; BLOCK_BYTES];
        for (index, (block, mask)) in padded(nonce, associated_data).zip(self.masks()).enumerate() {
            sum = xor(sum, if index == 0 { block } else { masked(block, mask) });
        }
        for (block, mask) in padded(&[], ciphertext).zip(self.masks()) {
            sum = xor(sum, masked(block, xor(mask, next_mask(&next_mask(&mask)))));
        }
        masked(sum, self.first_mask)
    }
}

/// The blocks of `prefix`, `data`, a one and zeros.
fn padded<'a>(prefix: &'a [u8], data: &'a [u8]) -> impl Iterator<Item = Block> {
    let blocks = (prefix.len() + data.len()) / BLOCK_BYTES + 1;
    let mut bytes = prefix.iter().chain(data).copied().chain([1]);
    (0..blocks).map(move |_| array::from_fn(|_| bytes.next().unwrap_or(0)))
}

fn zero_extended(bytes: &[u8]) -> Block {
    array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

fn xor(left: Block, right: Block) -> Block {
    array::from_fn(|index| left[index] ^ right[index])
}

fn next_mask(mask: &Block) -> Block {
    let mut next = zero_extended(&mask[1..]);
    next[BLOCK_BYTES - 1] = mask[0].rotate_left(3) ^ mask[3] << 7 ^ mask[13] >> 7;
    next
}

fn masked(block: Block, mask: Block) -> Block {
    xor(permute(xor(block, mask)), mask)
}

fn permute(block: Block) -> Block {
    let mut quarters: [u64; 4] =
        array::from_fn(|index| crate::block::load(&block[5 * index..][..5]) as u64);
    let mut counter: u8 = 0x75;
    for _ in 0..80 {
        quarters[0] ^= u64::from(counter);
        quarters[3] ^= u64::from(counter.reverse_bits()) << 32;
        counter = (counter << 1 & 0x7f) | ((counter >> 6 ^ counter >> 5) & 1);
        quarters = substitute(transpose_fields(quarters.map(unzip_nibbles), 10));
    }
    array::from_fn(|index| (quarters[index / 5] >> (8 * (index % 5))) as u8)
}

/// The S-box E D B 0 2 1 4 F 7 A 8 5 9 C 3 6, factored from its algebraic normal form.
#[inline(always)]
fn substitute([a, b, c, d]: [u64; 4]) -> [u64; 4] {
    let ad = a & d;
    let bc = b & c;
    [
        a ^ b ^ d ^ bc,
        QUARTER ^ a ^ bc ^ ad ^ (d & (b | c)),
        QUARTER ^ b ^ c ^ ad ^ (bc & d),
        QUARTER ^ (a & b) ^ c ^ d ^ (b & d) ^ ad ^ (ad & (b ^ c)),
    ]
}
