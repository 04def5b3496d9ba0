//! The usual functions, with no branch or look-up. Those of a maths library have both. Outside its
//! domain each gives NaN.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, LOG10_E, PI};

use crate::{
    kernel,
    oblivious::{larger, masked, opaque, select, smaller},
};

/// From here on every number is whole.
const WHOLE_MIN: f64 = (1_u64 << 52) as f64;

/// NaN for an infinity. It also drops the sign of a zero.
#[inline(always)]
#[expect(clippy::eq_op, reason = "x - x is NaN for an infinity, and 0 for any finite number")]
pub fn finite(x: f64) -> f64 {
    x + (x - x)
}

#[inline(always)]
pub fn round_to_even(x: f64) -> f64 {
    select(opaque(x.abs() < WHOLE_MIN), (x.abs() + WHOLE_MIN - WHOLE_MIN).copysign(x), x)
}

#[inline(always)]
pub fn floor(x: f64) -> f64 {
    let nearest = round_to_even(x);
    nearest - masked(opaque(nearest > x), 1.0)
}

#[inline(always)]
pub fn truncate(x: f64) -> f64 {
    floor(x.abs()).copysign(x)
}

#[inline(always)]
pub fn round(x: f64) -> f64 {
    truncate(x + 0.5_f64.next_down().copysign(x))
}

#[inline(always)]
pub fn remainder(a: f64, b: f64) -> f64 {
    a - truncate(a / b) * b
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let within = kernel::exp(smaller(larger(x, -708.0), 709.0));
    select(opaque(x <= 709.0), masked(opaque(x >= -708.0), within), f64::NAN)
}

#[inline(always)]
pub fn ln(x: f64) -> f64 {
    select(opaque(x > 0.0), kernel::ln(x), f64::NAN)
}

#[inline(always)]
pub fn log10(x: f64) -> f64 {
    snapped(ln(x) * LOG10_E)
}

#[inline(always)]
pub fn power(base: f64, exponent: f64) -> f64 {
    let size = snapped(exp(exponent * ln(base.abs())));
    let of_negative =
        select(opaque(floor(exponent) == exponent), size * parity(exponent), f64::NAN);
    let of_zero = select(opaque(exponent < 0.0), f64::NAN, masked(opaque(exponent == 0.0), 1.0));
    select(opaque(base == 0.0), of_zero, select(opaque(base < 0.0), of_negative, size))
}

#[inline(always)]
pub fn sine(x: f64) -> f64 {
    let half_turns = round_to_even(x * FRAC_1_PI);
    parity(half_turns) * sine_near(x, half_turns)
}

#[inline(always)]
pub fn cosine(x: f64) -> f64 {
    let half_turns = floor(x * FRAC_1_PI);
    -parity(half_turns) * sine_near(x, half_turns + 0.5)
}

#[inline(always)]
pub fn atan2(y: f64, x: f64) -> f64 {
    const TERMS: u32 = 13;
    let slope = smaller(x.abs(), y.abs()) / larger(larger(x.abs(), y.abs()), f64::MIN_POSITIVE);
    let halved = |slope: f64| slope / (1.0 + (1.0 + slope * slope).sqrt());
    let small = halved(halved(slope));
    let step = |sum: f64, term: u32| f64::from(2 * term + 1).recip() - sum * small * small;
    let angle = 4.0 * small * (0..TERMS).rev().fold(0.0, step);
    let angle = select(opaque(y.abs() > x.abs()), FRAC_PI_2 - angle, angle);
    select(opaque(x < 0.0), PI - angle, angle).copysign(y)
}

/// The sine of what `x` exceeds so many half turns by, which is a quarter turn at most.
#[inline(always)]
fn sine_near(x: f64, half_turns: f64) -> f64 {
    /// π in two parts. The first has so few bits that its multiples are exact.
    const PI_HIGH: f64 = 3.141_592_653_468_251_2;
    const PI_LOW: f64 = 1.215_420_101_301_238_4e-10;
    const TERMS: u32 = 11;
    let rest = smaller(larger(x - half_turns * PI_HIGH - half_turns * PI_LOW, -PI), PI) + x * 0.0;
    let step = |sum: f64, term: u32| {
        1.0 - sum * rest * rest * f64::from(2 * term * (2 * term + 1)).recip()
    };
    rest * (1..=TERMS).rev().fold(1.0, step)
}

/// 1 for an even whole number, and -1 for an odd one.
#[inline(always)]
fn parity(whole: f64) -> f64 {
    1.0 - 2.0 * (whole - 2.0 * floor(whole / 2.0))
}

/// A whole number that is within the error of a series, so that `floor(log(1000))` is 3.
#[inline(always)]
fn snapped(x: f64) -> f64 {
    let whole = round_to_even(x);
    select(opaque((x - whole).abs() <= 4e-15 * x.abs()), whole, x)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(ours: f64, theirs: f64, what: &str, x: f64) {
        let is_close = (ours - theirs).abs() <= 1e-13 * theirs.abs() + 1e-300;
        assert!(is_close || ours.is_nan() && !theirs.is_finite(), "{what} of {x}: {ours} {theirs}");
    }

    #[test]
    fn each_agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = || (random.f64() - 0.5) * 10_f64.powi(random.i32(-3..4));
        let edges = [0.0, 0.5, -0.5, 1.0, -1.0, 2.5, -3.0, 0.999_999, 1000.0];
        let pairs = edges.iter().flat_map(|x| edges.map(|y| (*x, y)));
        for (x, y) in pairs.chain((0..20_000).map(|_| (draw(), draw()))) {
            let rounded = [floor(x), truncate(x), round(x), round_to_even(x)];
            assert_eq!(rounded, [x.floor(), x.trunc(), x.round(), x.round_ties_even()], "{x}");
            assert_close(exp(x.clamp(-700.0, 700.0)), x.clamp(-700.0, 700.0).exp(), "exp", x);
            assert_close(ln(x), x.ln(), "ln", x);
            assert_close(log10(x), x.log10(), "log", x);
            assert_close(sine(x), x.sin(), "sine", x);
            assert_close(cosine(x), x.cos(), "cosine", x);
            assert_close(atan2(y, x), y.atan2(x), "atan2", x);
            assert_close(power(x, y % 9.0), x.powf(y % 9.0), "power", x);
        }
    }

    #[test]
    fn whole_results_are_exact_and_a_missing_value_stays_missing() {
        assert_eq!([log10(1000.0), power(2.0, 10.0), power(-3.0, 3.0)], [3.0, 1024.0, -27.0]);
        assert_eq!([exp(0.0), ln(1.0), sine(0.0), floor(1e300)], [1.0, 0.0, 0.0, 1e300]);
        for function in [floor, truncate, round, exp, ln, log10, sine, cosine] {
            assert!(function(f64::NAN).is_nan());
        }
    }
}
