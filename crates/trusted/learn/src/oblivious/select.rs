//! Comparing and choosing by arithmetic on masks.

use std::hint::black_box;

/// All ones for true, all zeros for false.
pub type Mask = u64;

/// For the body of a loop that becomes vector code. Elsewhere the compiler may turn it back into a
/// branch, so use [`opaque`].
#[inline(always)]
pub fn mask(truth: bool) -> Mask {
    Mask::from(truth).wrapping_neg()
}

/// A mask whose origin the compiler cannot see.
#[inline(always)]
pub fn opaque(truth: bool) -> Mask {
    black_box(mask(truth))
}

/// Many opaque masks, at the speed of vector code.
#[inline(always)]
pub fn masks<const COUNT: usize>(truth: impl Fn(usize) -> bool) -> [Mask; COUNT] {
    let mut masks = [0; COUNT];
    for (place, slot) in masks.iter_mut().enumerate() {
        *slot = mask(truth(place));
    }
    black_box(&mut masks);
    masks
}

#[inline(always)]
pub fn select(mask: Mask, set: f64, clear: f64) -> f64 {
    f64::from_bits(set.to_bits() & mask | clear.to_bits() & !mask)
}

/// `value` where the mask is set, else zero.
#[inline(always)]
pub fn masked(mask: Mask, value: f64) -> f64 {
    f64::from_bits(value.to_bits() & mask)
}

/// Unlike `f64::max`, this is one instruction. A NaN in `a` gives `b`. Do not store the result over
/// `a` or `b` in a loop, or the compiler stores only those that change.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
