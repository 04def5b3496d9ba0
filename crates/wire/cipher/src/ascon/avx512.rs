//! Ascon compiled for x86-64 processors with AVX-512, which rotates, and joins three words, in one step.
#![expect(unsafe_code, reason = "these instructions exist only on some processors")]

use core::{arch::x86_64::*, mem::transmute};

use super::{aead128, lanes::Lanes};
use crate::Opening;

cpufeatures::new!(features, "avx512f", "bmi1", "bmi2");

/// Proof that this processor has the features.
#[derive(Clone, Copy)]
pub struct Processor(());

impl Processor {
    pub fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }

    pub fn open_many(self, openings: &mut [Opening<'_>], tag_bytes: usize) {
        // SAFETY: `self` proves the features.
        unsafe { open_many(openings, tag_bytes) }
    }
}

#[target_feature(enable = "avx512f,bmi1,bmi2")]
fn open_many(openings: &mut [Opening<'_>], tag_bytes: usize) {
    aead128::open_many::<Eight>(openings, tag_bytes);
}

/// Private, and named only by [`open_many`], so its methods run only where AVX-512 exists.
#[derive(Clone, Copy)]
struct Eight(__m512i);

impl Lanes for Eight {
    const COUNT: usize = 8;

    #[inline(always)]
    fn gather(block_of: impl Fn(usize) -> u128) -> [Self; 2] {
        let even = [block_of(0), block_of(2), block_of(4), block_of(6)];
        let odd = [block_of(1), block_of(3), block_of(5), block_of(7)];
        // SAFETY: AVX-512 exists (see `Eight`), and any 64 bytes are a valid vector.
        unsafe {
            let [even, odd] = transmute::<[[u128; 4]; 2], [__m512i; 2]>([even, odd]);
            [Self(_mm512_unpacklo_epi64(even, odd)), Self(_mm512_unpackhi_epi64(even, odd))]
        }
    }

    #[inline(always)]
    fn scatter([Self(low), Self(high)]: [Self; 2], mut take: impl FnMut(usize, u128)) {
        // SAFETY: AVX-512 exists (see `Eight`), and any 16 bytes are a valid integer.
        let [even, odd] = unsafe {
            let blocks = [_mm512_unpacklo_epi64(low, high), _mm512_unpackhi_epi64(low, high)];
            transmute::<[__m512i; 2], [[u128; 4]; 2]>(blocks)
        };
        for pair in 0..4 {
            take(2 * pair, even[pair]);
            take(2 * pair + 1, odd[pair]);
        }
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        // SAFETY: AVX-512 exists (see `Eight`).
        Self(unsafe { _mm512_set1_epi64(word.cast_signed()) })
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        // SAFETY: AVX-512 exists (see `Eight`).
        Self(unsafe { _mm512_xor_si512(self.0, other.0) })
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        // SAFETY: AVX-512 exists (see `Eight`).
        Self(unsafe { _mm512_andnot_si512(self.0, other.0) })
    }

    #[inline(always)]
    fn rotate(self, right: u32) -> Self {
        // SAFETY: AVX-512 exists (see `Eight`).
        Self(unsafe { _mm512_rorv_epi64(self.0, Self::splat(right.into()).0) })
    }
}
