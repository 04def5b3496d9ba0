//! The integer that coefficients are reduced by. It need be neither prime nor odd.

use num_bigint::BigUint;
use priviot_error::{Code, Result};
use priviot_secrecy::declassified;

use crate::{Poly, Random, words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modulus {
    value: BigUint,
    words: Vec<u64>,
}

impl Modulus {
    pub const BITS_MAX: u64 = 2048;

    pub fn new(value: impl Into<BigUint>) -> Result<Self> {
        let value = value.into();
        if !(2..=Self::BITS_MAX).contains(&value.bits()) {
            let cause = format!("a modulus has 2 to {} bits, not {}", Self::BITS_MAX, value.bits());
            return Err(Code::Limit.error(cause, "choose another"));
        }
        Ok(Self { words: value.to_u64_digits(), value })
    }

    pub fn value(&self) -> &BigUint {
        &self.value
    }

    /// Of the largest coefficient.
    pub fn bits(&self) -> usize {
        (&self.value - 1u8).bits() as usize
    }

    /// Of each coefficient.
    pub fn words(&self) -> usize {
        self.words.len()
    }

    pub(crate) fn as_word(&self) -> Option<u64> {
        (self.words() == 1).then(|| self.words[0])
    }

    pub fn zero(&self, length: usize) -> Poly {
        Poly::zero(length, self.words())
    }

    pub fn reduce<'a>(&self, coefficients: impl IntoIterator<Item = &'a BigUint>) -> Poly {
        let reduced = |number| words::of(&(number % &self.value), self.words());
        Poly { data: coefficients.into_iter().flat_map(reduced).collect(), words: self.words() }
    }

    pub fn uniform(&self, length: usize, random: &mut Random) -> Poly {
        let mut poly = self.zero(length);
        let bits = self.bits();
        let mut drawn = vec![0; self.words()];
        for coefficient in poly.iter_mut() {
            loop {
                drawn.fill_with(|| random.word());
                words::extract(&drawn, 0, bits, coefficient);
                if self.exceeds(coefficient) {
                    break;
                }
            }
        }
        poly
    }

    /// No value's magnitude may reach the modulus.
    pub(crate) fn small(&self, length: usize, mut next: impl FnMut() -> i64) -> Poly {
        let mut poly = self.zero(length);
        for coefficient in poly.iter_mut() {
            let value = next();
            coefficient.fill((value >> 63) as u64);
            coefficient[0] = value as u64;
            words::add(coefficient, &self.words, words::mask(value < 0));
        }
        poly
    }

    fn exceeds(&self, coefficient: &[u64]) -> bool {
        let pairs = coefficient.iter().zip(&self.words);
        pairs.fold(false, |borrow, (word, &own)| word.borrowing_sub(own, borrow).1)
    }

    /// Whether every coefficient is reduced.
    pub(crate) fn holds(&self, poly: &Poly) -> bool {
        let exceeds = |coefficient| usize::from(self.exceeds(coefficient));
        let reduced: usize = match self.as_word() {
            Some(own) => poly.data.iter().map(|&word| usize::from(word < own)).sum(),
            None => poly.iter().map(exceeds).sum(),
        };
        poly.words == self.words() && declassified(reduced) == poly.len()
    }

    /// Reduces a value below twice the modulus. `carry` is the bit above its words.
    #[inline(always)]
    pub(crate) fn settle(&self, value: &mut [u64], carry: bool) {
        let own = &self.words[..value.len()];
        let borrow = words::subtract(value, own);
        words::add(value, own, words::mask(borrow & !carry));
    }

    /// Coefficient by coefficient, as far as the shorter one goes.
    pub(crate) fn add(&self, values: &mut [u64], others: &[u64]) {
        self.pairwise(values, others, |value, other| {
            let carry = words::add(value, other, u64::MAX);
            self.settle(value, carry);
        });
    }

    pub(crate) fn subtract(&self, values: &mut [u64], others: &[u64]) {
        self.pairwise(values, others, |value, other| {
            let borrow = words::subtract(value, other);
            words::add(value, &self.words[..value.len()], words::mask(borrow));
        });
    }

    #[inline(always)]
    fn pairwise(&self, values: &mut [u64], others: &[u64], work: impl Fn(&mut [u64], &[u64])) {
        // The usual width gets a loop of its own, with no inner ones.
        match self.words() {
            1 => (values.chunks_exact_mut(1).zip(others.chunks_exact(1)))
                .for_each(|(value, other)| work(value, other)),
            words => (values.chunks_exact_mut(words).zip(others.chunks_exact(words)))
                .for_each(|(value, other)| work(value, other)),
        }
    }
}
