//! Arithmetic modulo a prime on vectors of doubles, which hold integers of either sign.
//!
//! A fused multiply-add recovers the low half of a product, so nothing is ever rounded away. Results
//! are only nearly reduced: below 0.85 of the prime, if one factor is below 14 primes and the other
//! below 0.85.

use pulp::Simd;
use zeroize::Zeroize;

/// This leaves room for 16 stages of a transform with no reduction between them.
pub const PRIME_BITS: u32 = 47;
/// Adding this rounds to an integer, which the low bits then hold.
const ROUNDER: f64 = (3u64 << 51) as f64;

#[derive(Clone, Copy)]
pub struct Field<S: Simd> {
    pub simd: S,
    prime: S::f64s,
    reciprocal: S::f64s,
}

impl<S: Simd> Field<S> {
    #[inline(always)]
    pub fn new(simd: S, prime: u64) -> Self {
        let prime = prime as f64;
        Self { simd, prime: simd.splat_f64s(prime), reciprocal: simd.splat_f64s(1.0 / prime) }
    }

    #[inline(always)]
    pub fn splat(self, value: f64) -> S::f64s {
        self.simd.splat_f64s(value)
    }

    #[inline(always)]
    pub fn add(self, a: S::f64s, b: S::f64s) -> S::f64s {
        self.simd.add_f64s(a, b)
    }

    #[inline(always)]
    pub fn subtract(self, a: S::f64s, b: S::f64s) -> S::f64s {
        self.simd.sub_f64s(a, b)
    }

    #[inline(always)]
    pub fn round(self, value: S::f64s) -> S::f64s {
        self.subtract(self.add(value, self.splat(ROUNDER)), self.splat(ROUNDER))
    }

    #[inline(always)]
    pub fn reduce(self, value: S::f64s) -> S::f64s {
        let rounder = self.splat(ROUNDER);
        let quotient =
            self.subtract(self.simd.mul_add_f64s(value, self.reciprocal, rounder), rounder);
        self.simd.negate_mul_add_f64s(quotient, self.prime, value)
    }

    #[inline(always)]
    pub fn multiply(self, a: S::f64s, b: S::f64s) -> S::f64s {
        let high = self.simd.mul_f64s(a, b);
        self.subtract(self.reduce(high), self.simd.negate_mul_add_f64s(a, b, high))
    }
}

/// The residue that is nearest to zero, of a public value below the prime.
pub fn centred(value: u64, prime: u64) -> f64 {
    if value > prime / 2 { -((prime - value) as f64) } else { value as f64 }
}

/// For a value below 2^51. Unlike a cast, this vectorises.
#[inline(always)]
pub fn to_double(value: u64) -> f64 {
    f64::from_bits(ROUNDER.to_bits() | value) - ROUNDER
}

/// The least residue of a value whose magnitude is below the prime.
#[inline(always)]
pub fn to_residue(value: f64, prime: u64) -> u64 {
    let signed = (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits());
    signed.wrapping_add(prime & (signed as i64 >> 63) as u64)
}

/// Doubles that start on a cache line, and are wiped when dropped.
pub struct Scratch(Vec<f64>);

impl Scratch {
    pub fn new(length: usize) -> Self {
        Self(vec![0.0; length + 8])
    }

    pub fn aligned(&mut self) -> &mut [f64] {
        let start = self.0.as_ptr().align_offset(64).min(8);
        let length = self.0.len() - 8;
        &mut self.0[start..start + length]
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.0.as_mut_slice().zeroize();
    }
}
