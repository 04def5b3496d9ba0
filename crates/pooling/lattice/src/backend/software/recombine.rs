//! Out of the RNS and straight to the product's modulus, without forming the integer.
//!
//! With M the product of the primes, the integer is the sum of y * M / p over the channels, less a
//! small multiple of M. Each term's constant is reduced beforehand.

use num_bigint::BigUint;
use pulp::Simd;
use zeroize::Zeroizing;

use super::field::{Field, PRIME_BITS, to_residue};
use crate::{Modulus, Poly, backend::Basis, words};

/// 2^110 over a channel's prime fits a word.
const POINT: u32 = 110;

pub struct Recombination {
    modulus: Modulus,
    primes: Vec<u64>,
    reciprocals: Vec<u64>,
    /// Each term's constant over the modulus, times 2^64.
    fractions: Vec<u64>,
    /// For each word, and one above: that word of each term's constant, then of the negated modulus.
    columns: Vec<u64>,
}

impl Recombination {
    pub fn new(basis: &Basis, modulus: &Modulus) -> Self {
        let range = basis.product();
        let value = modulus.value();
        let width = modulus.words() + 1;
        let mut constants: Vec<_> =
            basis.primes.iter().map(|prime| &range / prime % value).collect();
        constants.push((value - &range % value) % value);
        let fractions =
            constants.iter().map(|constant| words::of(&((constant << 64) / value), 1)[0]).collect();
        constants.push((BigUint::from(1u8) << (64 * width)) - value);
        let rows: Vec<_> = constants.iter().map(|constant| words::of(constant, width)).collect();
        Self {
            modulus: modulus.clone(),
            primes: basis.primes.clone(),
            reciprocals: basis
                .primes
                .iter()
                .map(|&prime| ((1 << POINT) / u128::from(prime)) as u64)
                .collect(),
            fractions,
            columns: (0..width).flat_map(|word| rows.iter().map(move |row| row[word])).collect(),
        }
    }

    /// `residues` holds each channel's values in turn, `stride` apart, already divided by M / p.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, residues: &mut [f64], stride: usize, product: &mut Poly) {
        match self.modulus.as_word().filter(|modulus| modulus >> PRIME_BITS == 0) {
            Some(modulus) => self.in_doubles(simd, modulus, residues, stride, product),
            None => self.in_words(residues, stride, product),
        }
    }

    /// A field's arithmetic never divides, so it serves for any modulus that is narrow enough.
    #[inline(always)]
    fn in_doubles<S: Simd>(
        &self,
        simd: S,
        modulus: u64,
        residues: &mut [f64],
        stride: usize,
        product: &mut Poly,
    ) {
        let field = Field::new(simd, modulus);
        let reciprocals: Vec<_> = self.primes.iter().map(|&prime| 1.0 / prime as f64).collect();
        let constants: Vec<_> =
            self.columns[..=self.primes.len()].iter().map(|&constant| constant as f64).collect();
        let vectors = S::as_mut_simd_f64s(residues).0;
        let stride = stride / S::F64_LANES;
        for index in 0..product.len() / S::F64_LANES {
            let mut sum = field.splat(0.0);
            let mut ranges = field.splat(0.0);
            for (channel, (&reciprocal, &constant)) in
                reciprocals.iter().zip(&constants).enumerate()
            {
                let term = vectors[channel * stride + index];
                ranges = simd.mul_add_f64s(term, field.splat(reciprocal), ranges);
                sum = field.add(sum, field.multiply(term, field.splat(constant)));
            }
            let less_range = field.splat(constants[reciprocals.len()]);
            vectors[index] = field.reduce(simd.mul_add_f64s(field.round(ranges), less_range, sum));
        }
        for (word, &value) in product.data.iter_mut().zip(&*residues) {
            *word = to_residue(value, modulus);
        }
    }

    fn in_words(&self, residues: &[f64], stride: usize, product: &mut Poly) {
        // The commonest case gets loops of known length.
        match (self.primes.len(), product.words) {
            (3, 1) => self.sized(3, 1, residues, stride, product),
            (channels, words) => self.sized(channels, words, residues, stride, product),
        }
    }

    #[inline(always)]
    fn sized(
        &self,
        channels: usize,
        words: usize,
        residues: &[f64],
        stride: usize,
        product: &mut Poly,
    ) {
        let mut terms = Zeroizing::new(vec![0; channels + 2]);
        let terms = &mut terms[..channels + 2];
        let primes = &self.primes[..channels];
        let column = |word: usize| &self.columns[word * (channels + 2)..][..channels + 2];
        for (index, coefficient) in product.data.chunks_exact_mut(words).enumerate() {
            for (channel, (term, &prime)) in terms.iter_mut().zip(primes).enumerate() {
                *term = to_residue(residues[channel * stride + index], prime);
            }
            terms[channels] =
                ((dot(terms, &self.reciprocals[..channels]) + (1 << (POINT - 1))) >> POINT) as u64;
            // This quotient is at most one short.
            terms[channels + 1] = (dot(terms, &self.fractions[..=channels]) >> 64) as u64;
            let mut carry = 0;
            for (word, value) in coefficient.iter_mut().enumerate() {
                let sum = dot(terms, column(word)) + carry;
                *value = sum as u64;
                carry = sum >> 64;
            }
            self.modulus.settle(coefficient, (dot(terms, column(words)) + carry) & 1 == 1);
        }
    }
}

#[inline(always)]
fn dot(terms: &[u64], constants: &[u64]) -> u128 {
    terms
        .iter()
        .zip(constants)
        .map(|(&term, &constant)| u128::from(term) * u128::from(constant))
        .sum()
}
