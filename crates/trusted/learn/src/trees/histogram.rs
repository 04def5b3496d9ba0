//! The derivatives of some rows, added up for each bin of each input.

use std::ops::{Add, AddAssign, Sub};

use super::bins::{Binned, SEGMENT_ROWS, Segment};

/// A row's gradient and Hessian are at most this many units, so that a segment's fit in 31 bits.
pub const UNITS_MAX: f64 = 65_536.0;

/// In whole units.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    /// Downhill.
    pub gradient: i64,
    pub hessian: i64,
}

pub type Histogram = Vec<Sums>;

/// One thread's share of a histogram. A row's two derivatives are the halves of one integer, so that
/// each of its bins takes one addition.
pub struct Tally<'a> {
    binned: &'a Binned,
    packed: Vec<[i64; 256]>,
    packed_rows: usize,
    sums: Histogram,
}

#[inline(always)]
pub fn packed(gradient: i32, hessian: i32) -> i64 {
    (i64::from(gradient) << 32).wrapping_add(hessian.into())
}

/// Several bins come in one word, since a read may wait for the address of each write before it.
#[inline(always)]
fn add_to_each(inputs: &mut [[i64; 256]], mut bins: u64, derivatives: i64) {
    for sums in inputs {
        let sum = &mut sums[usize::from(bins as u8)];
        *sum = sum.wrapping_add(derivatives);
        bins >>= 8;
    }
}

impl<'a> Tally<'a> {
    pub fn new(binned: &'a Binned) -> Self {
        let packed = vec![[0; 256]; binned.inputs.len()];
        Self { binned, packed, packed_rows: 0, sums: Vec::new() }
    }

    /// `derivatives` are of all of the segment's rows.
    pub fn add(&mut self, segment: &Segment, derivatives: &[i64], rows: &[u16]) {
        if self.packed_rows + rows.len() > SEGMENT_ROWS {
            self.unpack();
        }
        self.packed_rows += rows.len();
        let width = self.packed.len();
        let (by_eights, others) = self.packed.as_chunks_mut::<8>();
        let (by_fours, others) = others.as_chunks_mut::<4>();
        for row in rows.iter().map(|row| usize::from(*row)) {
            let both = derivatives[row];
            let (eights, rest) = segment.bins[row * width..][..width].as_chunks::<8>();
            let (fours, rest) = rest.as_chunks::<4>();
            for (sums, bins) in by_eights.iter_mut().zip(eights) {
                add_to_each(sums, u64::from_le_bytes(*bins), both);
            }
            for (sums, bins) in by_fours.iter_mut().zip(fours) {
                add_to_each(sums, u32::from_le_bytes(*bins).into(), both);
            }
            for (sums, bin) in others.chunks_mut(1).zip(rest) {
                add_to_each(sums, (*bin).into(), both);
            }
        }
    }

    fn unpack(&mut self) {
        let starts = &self.binned.starts;
        self.sums.resize(starts[starts.len() - 1], Sums::default());
        for (packed, bins) in self.packed.iter_mut().zip(starts.windows(2)) {
            for (sums, packed) in self.sums[bins[0]..bins[1]].iter_mut().zip(packed) {
                let both = std::mem::take(packed);
                *sums += Sums { gradient: both >> 32, hessian: both & 0xFFFF_FFFF };
            }
        }
        self.packed_rows = 0;
    }

    /// Leaves it empty.
    pub fn take(&mut self) -> Histogram {
        self.unpack();
        std::mem::take(&mut self.sums)
    }
}

impl Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            gradient: self.gradient.wrapping_add(other.gradient),
            hessian: self.hessian.wrapping_add(other.hessian),
        }
    }
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Sums {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            gradient: self.gradient.wrapping_sub(other.gradient),
            hessian: self.hessian.wrapping_sub(other.hessian),
        }
    }
}
