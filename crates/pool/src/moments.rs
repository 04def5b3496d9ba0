//! Counts, sums and cross-products, and their form as limbs that can be added one by one.

use num_bigint::{BigInt, BigUint};

/// Plain counts that are pooled along with the sums.
pub const COUNTERS: usize = 11;
/// A value's bits after the point. A product has twice as many.
pub const POINT: usize = 64;
/// Of one owner.
pub const ROWS_MAX: u64 = 1 << 40;
/// 254 bits for a product, 40 for rows, 16 for owners and a sign.
const LIMBS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    pub counters: [u64; COUNTERS],
    /// For each field, whether every owner has it as a bool.
    pub bools: Vec<bool>,
    /// The lower triangle of the cross-products by rows. Column 0 is the constant 1.
    pub(crate) sums: Vec<BigInt>,
}

pub const fn pairs(fields: usize) -> usize {
    (fields + 1) * (fields + 2) / 2
}

pub const fn limb_count(fields: usize) -> usize {
    fields + (COUNTERS + pairs(fields)) * LIMBS
}

/// Limbs of 32 bits, lowest first.
pub fn split(value: &BigUint, count: usize) -> Vec<u64> {
    value.iter_u32_digits().map(u64::from).chain(std::iter::repeat(0)).take(count).collect()
}

/// Of limbs that may have outgrown 32 bits.
pub fn join(limbs: &[u64]) -> BigUint {
    limbs.iter().rev().fold(BigUint::ZERO, |value, &limb| (value << 32) + limb)
}

/// For a value with `point` bits after the point.
pub fn to_double(value: &BigInt, point: usize) -> f64 {
    let dropped = value.bits().saturating_sub(100);
    let leading = i128::try_from(value >> dropped).expect("100 bits fit");
    leading as f64 * 2f64.powi(dropped as i32 - point as i32)
}

impl Moments {
    pub fn rows(&self) -> u64 {
        u64::try_from(&self.sums[0] >> (2 * POINT)).unwrap_or(0)
    }

    pub fn sum(&self, field: usize) -> f64 {
        to_double(self.product(field + 1, 0), 2 * POINT)
    }

    pub fn mean(&self, field: usize) -> f64 {
        self.sum(field) / self.rows() as f64
    }

    /// Of the sample, over one less than the rows.
    pub fn covariance(&self, a: usize, b: usize) -> f64 {
        let centred = &self.sums[0] * self.product(a + 1, b + 1)
            - self.product(a + 1, 0) * self.product(b + 1, 0);
        let rows = self.rows() as f64;
        to_double(&centred, 4 * POINT) / (rows * (rows - 1.0))
    }

    pub(crate) fn product(&self, a: usize, b: usize) -> &BigInt {
        let (row, column) = (a.max(b), a.min(b));
        &self.sums[row * (row + 1) / 2 + column]
    }

    /// In two's complement, so that signs add up too.
    pub(crate) fn to_limbs(&self) -> Vec<u64> {
        let range = BigInt::from(1) << (32 * LIMBS);
        let values =
            self.counters.iter().map(|&count| count.into()).chain(self.sums.iter().cloned());
        let limbs = values.flat_map(|value: BigInt| split((value + &range).magnitude(), LIMBS));
        self.bools.iter().map(|&is_bool| u64::from(!is_bool)).chain(limbs).collect()
    }

    pub(crate) fn from_limbs(fields: usize, limbs: &[u64]) -> Self {
        let (owners_with_numbers, limbs) = limbs.split_at(fields);
        let bools = owners_with_numbers.iter().map(|&owners| owners == 0).collect();
        let (range, half) = (BigInt::from(1) << (32 * LIMBS), BigInt::from(1) << (32 * LIMBS - 1));
        let mut values =
            limbs.chunks(LIMBS).map(|limbs| (BigInt::from(join(limbs)) + &half) % &range - &half);
        let counters = [(); COUNTERS]
            .map(|()| values.next().and_then(|count| count.try_into().ok()).unwrap_or(0));
        Self { counters, bools, sums: values.collect() }
    }
}
