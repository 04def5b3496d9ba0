//! Integers as 64-bit words, lowest first. No value decides a branch or an address.

use std::hint::black_box;

use num_bigint::BigUint;

/// All ones if `condition` holds. The optimiser must not see that, or it would branch.
#[inline(always)]
pub fn mask(condition: bool) -> u64 {
    black_box(u64::from(condition).wrapping_neg())
}

/// Adds `other & mask`, and returns the carry.
#[inline(always)]
pub fn add(value: &mut [u64], other: &[u64], mask: u64) -> bool {
    let mut carry = false;
    for (word, other) in value.iter_mut().zip(other) {
        (*word, carry) = word.carrying_add(other & mask, carry);
    }
    carry
}

/// Returns the borrow.
#[inline(always)]
pub fn subtract(value: &mut [u64], other: &[u64]) -> bool {
    let mut borrow = false;
    for (word, &other) in value.iter_mut().zip(other) {
        (*word, borrow) = word.borrowing_sub(other, borrow);
    }
    borrow
}

/// `product` has one word more than `value`.
pub fn scale(value: &[u64], factor: u64, product: &mut [u64]) {
    let mut carry = 0;
    for (word, value) in product.iter_mut().zip(value) {
        (*word, carry) = value.carrying_mul(factor, carry);
    }
    product[value.len()] = carry;
}

/// `count` bits, at most 64, starting at bit `from`.
#[inline(always)]
pub fn bits(value: &[u64], from: usize, count: usize) -> u64 {
    let word = |index: usize| u128::from(value.get(index).copied().unwrap_or(0));
    let pair = word(from / 64) | word(from / 64 + 1) << 64;
    (pair >> (from % 64) & ((1 << count) - 1)) as u64
}

/// Sets `part` to `count` bits of `value`, starting at bit `from`.
pub fn extract(value: &[u64], from: usize, count: usize, part: &mut [u64]) {
    for (index, word) in part.iter_mut().enumerate() {
        *word = bits(value, from + 64 * index, count.saturating_sub(64 * index).min(64));
    }
}

/// The lowest `words` words of a public number.
pub fn of(number: &BigUint, words: usize) -> Vec<u64> {
    number.iter_u64_digits().chain(std::iter::repeat(0)).take(words).collect()
}

pub fn number(words: &[u64]) -> BigUint {
    BigUint::from_bytes_le(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
}
