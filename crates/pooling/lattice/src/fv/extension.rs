//! A root of the ring's polynomial, in the smallest field over the plaintext modulus that has one.

use num_bigint::BigUint;

use crate::{Random, Ring, number};

/// Polynomials modulo a prime and y^d - `wrap`.
struct Quotient {
    prime: u64,
    wrap: Vec<u64>,
}

/// The constant term of each power of a root, from 0 up to the ring's index. `order` is the field's
/// degree. The search is seeded, so that everyone finds the same root.
pub fn constant_terms(ring: &Ring, prime: u64, order: usize) -> Vec<u64> {
    let mut random = Random::from_seed(&[0; 32]);
    let mut draw = || (0..order).map(|_| random.below(prime)).collect::<Vec<_>>();
    let cofactor = (BigUint::from(prime).pow(order as u32) - 1u8) / ring.index();
    let polynomial = ring.polynomial();
    loop {
        // Only a field of this degree holds a root, so finding one proves the quotient to be a field.
        let quotient = Quotient { prime, wrap: draw() };
        let root = quotient.power(&draw(), &cofactor);
        if quotient.power(&root, &ring.index().into()) != quotient.one() {
            continue;
        }
        let mut power = quotient.one();
        let mut value = vec![0; order];
        let mut terms = Vec::new();
        for exponent in 0..ring.index() {
            let coefficient =
                polynomial.get(exponent).map_or(0, |own| own.rem_euclid(prime as i64));
            quotient.add_multiple(&mut value, &power, coefficient as u64);
            terms.push(power[0]);
            power = quotient.multiply(&power, &root);
        }
        if value.iter().all(|&term| term == 0) {
            return terms;
        }
    }
}

impl Quotient {
    fn one(&self) -> Vec<u64> {
        (0..self.wrap.len()).map(|place| u64::from(place == 0)).collect()
    }

    fn add_multiple(&self, sum: &mut [u64], value: &[u64], factor: u64) {
        if factor != 0 {
            for (sum, &value) in sum.iter_mut().zip(value) {
                *sum = (*sum + number::multiply(value, factor, self.prime)) % self.prime;
            }
        }
    }

    fn multiply(&self, a: &[u64], b: &[u64]) -> Vec<u64> {
        let mut product = vec![0; a.len()];
        for &factor in b.iter().rev() {
            product.rotate_right(1);
            let top = std::mem::take(&mut product[0]);
            self.add_multiple(&mut product, &self.wrap, top);
            self.add_multiple(&mut product, a, factor);
        }
        product
    }

    fn power(&self, base: &[u64], exponent: &BigUint) -> Vec<u64> {
        (0..exponent.bits()).rev().fold(self.one(), |result, bit| {
            let square = self.multiply(&result, &result);
            if exponent.bit(bit) { self.multiply(&square, base) } else { square }
        })
    }
}
