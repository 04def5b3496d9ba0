//! Branch-free arithmetic on tiles. Sums have a fixed order, so every
//! processor gives the same bits, with vector instructions or without.

use crate::{
    oblivious::{Mask, larger, masked},
    processor::widest,
};

pub const TILE_ROWS: usize = 128;
/// One column of a tile: small enough that a tile of twenty stays in the first-level cache.
pub type Strip = [f64; TILE_ROWS];
pub const ZEROS: Strip = [0.0; TILE_ROWS];

/// Adding this leaves a rounded integer in the low bits.
const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;

/// Combines `term` of each pair, along independent chains that the compiler can vectorise.
#[inline(always)]
pub fn reduce<A: Copy, B: Copy>(
    a: &[A],
    b: &[B],
    start: f64,
    combine: impl Fn(f64, f64) -> f64,
    term: impl Fn(A, B) -> f64,
) -> f64 {
    const CHAINS: usize = 16;
    let (a_chunks, a_rest) = a.as_chunks::<CHAINS>();
    let (b_chunks, b_rest) = b.as_chunks::<CHAINS>();
    let mut chains = [start; CHAINS];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for chain in 0..CHAINS {
            chains[chain] = combine(term(a[chain], b[chain]), chains[chain]);
        }
    }
    let mut four = [start; 4];
    for (index, total) in four.iter_mut().enumerate() {
        let low = combine(chains[index], chains[index + 4]);
        *total = combine(low, combine(chains[index + 8], chains[index + 12]));
    }
    let total = combine(combine(four[0], four[2]), combine(four[1], four[3]));
    a_rest.iter().zip(b_rest).fold(total, |total, (&a, &b)| combine(term(a, b), total))
}

#[inline(always)]
pub fn sum_of<A: Copy, B: Copy>(a: &[A], b: &[B], term: impl Fn(A, B) -> f64) -> f64 {
    reduce(a, b, 0.0, |x, y| x + y, term)
}

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_of(a, b, |a, b| a * b)
}

#[inline(always)]
pub fn count(masks: &[Mask]) -> f64 {
    sum_of(masks, masks, |mask, _| masked(mask, 1.0))
}

#[inline(always)]
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

/// The weighted sum of the first strips of a tile, one for each weight.
#[inline(always)]
pub fn combine(tile: &[Strip], weights: &[f64]) -> Strip {
    let mut total = ZEROS;
    for (strip, &weight) in tile.iter().zip(weights) {
        add_scaled(&mut total, weight, strip);
    }
    total
}

/// To the nearest whole number, below 2⁵¹. The system's `round` branches on its argument.
#[inline(always)]
pub fn round(x: f64) -> f64 {
    x + ROUNDER - ROUNDER
}

/// Of a positive, normal number.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const FRACTION_BITS: u64 = (1 << 52) - 1;
    // A fraction between √½ and √2 keeps the digits of a number near 1.
    const LEAST_FRACTION: u64 = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_add(1.0_f64.to_bits() - LEAST_FRACTION);
    let twos = ((shifted >> 52) as i32).wrapping_sub(1023);
    let fraction = f64::from_bits((shifted & FRACTION_BITS).wrapping_add(LEAST_FRACTION));
    f64::from(twos) * std::f64::consts::LN_2 + ln_of_one_plus(fraction - 1.0)
}

/// What logistic regression needs of one row.
#[derive(Clone, Copy)]
pub struct Logit {
    /// The label minus the probability.
    pub residual: f64,
    pub variance: f64,
    pub loss: f64,
}

/// `label` is 0 or 1. The system's `exp` and `ln` branch on their argument and look up tables.
#[inline(always)]
pub fn logit(score: f64, label: f64) -> Logit {
    let margin = score * (2.0 * label - 1.0);
    // Stopping well short of subnormal numbers keeps the time of later products constant.
    let small = exp(larger(-margin.abs(), -300.0));
    let likelier = 1.0 / (1.0 + small);
    let is_wrong = (margin.to_bits() as i64 >> 63) as Mask;
    let error = likelier * larger(small, masked(is_wrong, 1.0));
    Logit {
        residual: error * (2.0 * label - 1.0),
        variance: small * likelier * likelier,
        loss: larger(-margin, 0.0) + ln_of_one_plus(small),
    }
}

/// [`logit`] of each row of a tile.
pub struct Logits {
    pub residuals: Strip,
    /// Of the variances.
    pub roots: Strip,
    pub losses: Strip,
}

pub fn logits(scores: &Strip, labels: &Strip) -> Logits {
    let mut all = Logits { residuals: ZEROS, roots: ZEROS, losses: ZEROS };
    widest!(for row in 0..TILE_ROWS {
        let Logit { residual, variance, loss } = logit(scores[row], labels[row]);
        all.residuals[row] = residual;
        all.roots[row] = variance.sqrt();
        all.losses[row] = loss;
    });
    all
}

/// For `x` from -708 to 709.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    /// ln 2 in two parts. The first has so few bits that its multiples are exact.
    const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
    const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
    const TAYLOR: [f64; 16] = {
        let mut terms = [1.0; 16];
        let mut degree = 1;
        while degree < terms.len() {
            terms[degree] = terms[degree - 1] / degree as f64;
            degree += 1;
        }
        terms
    };
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let rest = x - twos * LN_2_HIGH - twos * LN_2_LOW;
    polynomial(&TAYLOR, rest) * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// For `x` from -0.3 to 1, as 2 atanh(x / (2 + x)).
#[inline(always)]
fn ln_of_one_plus(x: f64) -> f64 {
    const SERIES: [f64; 16] = {
        let mut terms = [2.0; 16];
        let mut degree = 0;
        while degree < terms.len() {
            terms[degree] /= (2 * degree + 1) as f64;
            degree += 1;
        }
        terms
    };
    let ratio = x / (2.0 + x);
    ratio * polynomial(&SERIES, ratio * ratio)
}

/// Horner's rule along four chains, whose products do not wait for one another.
#[inline(always)]
fn polynomial(coefficients: &[f64; 16], x: f64) -> f64 {
    let square = x * x;
    let mut chains = [coefficients[12], coefficients[13], coefficients[14], coefficients[15]];
    for start in [8, 4, 0] {
        for (chain, total) in chains.iter_mut().enumerate() {
            *total = *total * (square * square) + coefficients[start + chain];
        }
    }
    chains[0] + (chains[1] * x + (chains[2] + chains[3] * x) * square)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::processor::vectorized;

    #[test]
    fn logit_agrees_with_the_system_library() {
        for step in -20_000..20_000 {
            let score = f64::from(step) * 0.0137;
            let ours = logit(score, 1.0);
            let other = logit(-score, 0.0);
            let loss = (-score).exp().ln_1p();
            let error = 1.0 / (1.0 + score.exp());
            assert!((ours.loss / loss - 1.0).abs() < 2e-15, "{score}");
            assert!((ours.residual / error - 1.0).abs() < 2e-15, "{score}");
            assert_eq!((other.loss, other.residual), (ours.loss, -ours.residual));
        }
    }

    #[test]
    fn ln_agrees_with_the_system_library() {
        for x in (-3_000..3_000).map(|step| 1.1_f64.powi(step)) {
            assert!((ln(x) - x.ln()).abs() < 4e-16 * (1.0 + x.ln().abs()), "{x}");
        }
    }

    #[test]
    fn the_vector_path_gives_the_bits_of_the_portable_one() {
        let numbers: Vec<f64> = (0..1000).map(|index| f64::from(index).sin()).collect();
        let portable = sum_of(&numbers, &numbers, |a, b| logit(a * b, 1.0).loss);
        assert_eq!(
            vectorized!(sum_of(&numbers, &numbers, |a, b| logit(a * b, 1.0).loss)),
            portable
        );
        assert_eq!(widest!(sum_of(&numbers, &numbers, |a, b| logit(a * b, 1.0).loss)), portable);
    }
}
