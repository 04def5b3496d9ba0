//! Products modulo x^n + 1 and one prime.
//!
//! The transform stops at blocks of one vector, and those are multiplied as small polynomials. So
//! every butterfly works on whole vectors with one twiddle, and nothing is shuffled.

use pulp::Simd;

use super::field::{Field, centred};
use crate::number;

/// The most doubles in a vector.
pub const LANES_MAX: usize = 8;

pub struct Transform {
    pub prime: u64,
    twiddles: Vec<f64>,
    scale: f64,
}

impl Transform {
    /// Every product will come out multiplied by `factor`.
    pub fn new(length: usize, prime: u64, factor: u64) -> Self {
        let twiddles =
            number::twiddles(length, prime).iter().map(|&power| centred(power, prime)).collect();
        let scale = number::multiply(factor, number::inverse(length as u64, prime), prime);
        Self { prime, twiddles, scale: centred(scale, prime) }
    }

    /// Leaves the product in `a`, with magnitudes below the prime.
    #[inline(always)]
    pub fn multiply<S: Simd>(&self, field: Field<S>, a: &mut [f64], b: &mut [f64]) {
        self.forward(field, S::as_mut_simd_f64s(a).0);
        self.forward(field, S::as_mut_simd_f64s(b).0);
        self.multiply_blocks(field, a, b);
        self.inverse(field, S::as_mut_simd_f64s(a).0);
    }

    /// Two stages at a time, after a single one if their number is odd.
    #[inline(always)]
    fn forward<S: Simd>(&self, field: Field<S>, values: &mut [S::f64s]) {
        let length = values.len();
        let mut groups = 1;
        if length.ilog2() % 2 == 1 {
            let (low, high) = values.split_at_mut(length / 2);
            let twiddle = field.splat(self.twiddles[1]);
            for (a, b) in low.iter_mut().zip(high) {
                (*a, *b) = spread(field, *a, *b, twiddle);
            }
            groups = 2;
        }
        while groups < length {
            let outer = &self.twiddles[groups..2 * groups];
            let inner = self.twiddles[2 * groups..4 * groups].as_chunks::<2>().0;
            for ((group, &outer), &[left, right]) in
                values.chunks_exact_mut(length / groups).zip(outer).zip(inner)
            {
                let outer = field.splat(outer);
                let left = field.splat(left);
                let right = field.splat(right);
                for ((a, b), (c, d)) in quarters(group) {
                    let (p, r) = spread(field, *a, *c, outer);
                    let (q, s) = spread(field, *b, *d, outer);
                    (*a, *b) = spread(field, p, q, left);
                    (*c, *d) = spread(field, r, s, right);
                }
            }
            groups *= 4;
        }
    }

    /// Blocks 2i and 2i + 1 are modulo x^lanes minus and plus one twiddle.
    #[inline(always)]
    fn multiply_blocks<S: Simd>(&self, field: Field<S>, a: &mut [f64], b: &[f64]) {
        const BATCH: usize = 16;
        let lanes = S::F64_LANES;
        let blocks = a.len() / lanes;
        let b = S::as_simd_f64s(b).0;
        // The transform has only a stage for each doubling of the blocks.
        let scale = field.reduce(field.splat(self.scale * lanes as f64));
        // b times x^j is a window onto its wrapped copy and itself. A batch of those is stored before
        // any is read, as a load across two fresh stores would stall.
        let mut windows = [[0.0; 2 * LANES_MAX]; BATCH];
        for (batch, (a, b)) in a.chunks_mut(BATCH * lanes).zip(b.chunks(BATCH)).enumerate() {
            for (index, (window, &b)) in windows.iter_mut().zip(b).enumerate() {
                let twiddle = self.twiddles[(blocks + batch * BATCH + index) / 2];
                let wrap = field.splat(if index % 2 == 0 { twiddle } else { -twiddle });
                let scaled = field.multiply(b, scale);
                let window = S::as_mut_simd_f64s(window).0;
                (window[0], window[1]) = (field.multiply(scaled, wrap), scaled);
            }
            for (a, window) in a.chunks_exact_mut(lanes).zip(&windows) {
                let mut sum = field.splat(0.0);
                for (j, &coefficient) in a.iter().enumerate() {
                    let shifted = S::as_simd_f64s(&window[lanes - j..]).0[0];
                    sum = field.add(sum, field.multiply(field.splat(coefficient), shifted));
                }
                S::as_mut_simd_f64s(a).0[0] = field.reduce(sum);
            }
        }
    }

    /// A stage's inverse twiddles are its own, backwards and negated.
    #[inline(always)]
    fn inverse<S: Simd>(&self, field: Field<S>, values: &mut [S::f64s]) {
        let length = values.len();
        let mut groups = length / 4;
        while groups > 0 {
            let outer = self.twiddles[groups..2 * groups].iter().rev();
            let inner = self.twiddles[2 * groups..4 * groups].as_chunks::<2>().0.iter().rev();
            for ((group, &outer), &[right, left]) in
                values.chunks_exact_mut(length / groups).zip(outer).zip(inner)
            {
                let outer = field.splat(outer);
                let left = field.splat(left);
                let right = field.splat(right);
                for ((a, b), (c, d)) in quarters(group) {
                    let (p, q) = gather(field, *a, *b, left);
                    let (r, s) = gather(field, *c, *d, right);
                    (*a, *c) = gather(field, p, r, outer);
                    (*b, *d) = gather(field, q, s, outer);
                    *a = field.reduce(*a);
                }
            }
            groups /= 4;
        }
        if length.ilog2() % 2 == 1 {
            let (low, high) = values.split_at_mut(length / 2);
            let twiddle = field.splat(self.twiddles[1]);
            for (a, b) in low.iter_mut().zip(high) {
                (*a, *b) = gather(field, *a, *b, twiddle);
            }
        }
        for value in values {
            *value = field.reduce(*value);
        }
    }
}

#[inline(always)]
fn spread<S: Simd>(
    field: Field<S>,
    a: S::f64s,
    b: S::f64s,
    twiddle: S::f64s,
) -> (S::f64s, S::f64s) {
    let turned = field.multiply(b, twiddle);
    (field.add(a, turned), field.subtract(a, turned))
}

#[inline(always)]
fn gather<S: Simd>(
    field: Field<S>,
    a: S::f64s,
    b: S::f64s,
    twiddle: S::f64s,
) -> (S::f64s, S::f64s) {
    (field.add(a, b), field.multiply(field.subtract(b, a), twiddle))
}

#[inline(always)]
fn quarters<T>(group: &mut [T]) -> impl Iterator<Item = ((&mut T, &mut T), (&mut T, &mut T))> {
    let quarter = group.len() / 4;
    let (low, high) = group.split_at_mut(2 * quarter);
    let (a, b) = low.split_at_mut(quarter);
    let (c, d) = high.split_at_mut(quarter);
    a.iter_mut().zip(b).zip(c.iter_mut().zip(&mut d[..quarter]))
}
