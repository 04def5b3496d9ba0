//! Ascon compiled for x86-64 processors with AVX2, BMI1 and BMI2.
#![expect(unsafe_code, reason = "these instructions exist only on some processors")]

use core::{arch::x86_64::*, mem::transmute};

use super::{aead128, lanes::Lanes};
use crate::{Opening, mode::Direction};

cpufeatures::new!(features, "avx2", "bmi1", "bmi2");

/// Proof that this processor has the features.
#[derive(Clone, Copy)]
pub struct Processor(());

impl Processor {
    pub fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }

    pub fn crypt(
        self,
        key: &[u8; 16],
        direction: Direction,
        nonce: &[u8; 16],
        associated_data: &[u8],
        message: &mut [u8],
    ) -> [u8; 16] {
        // SAFETY: `self` proves the features.
        unsafe { crypt(key, direction, nonce, associated_data, message) }
    }

    pub fn open_many(self, openings: &mut [Opening<'_>], tag_bytes: usize) {
        // SAFETY: `self` proves the features.
        unsafe { open_many(openings, tag_bytes) }
    }
}

/// One message gains from BMI's `andn` and `rorx`, which need no copy of their operand.
#[target_feature(enable = "bmi1,bmi2")]
fn crypt(
    key: &[u8; 16],
    direction: Direction,
    nonce: &[u8; 16],
    associated_data: &[u8],
    message: &mut [u8],
) -> [u8; 16] {
    aead128::crypt(key, direction, nonce, associated_data, message)
}

#[target_feature(enable = "avx2,bmi1,bmi2")]
fn open_many(openings: &mut [Opening<'_>], tag_bytes: usize) {
    // The fifth message uses the scalar units, which would idle. Two sets of four measure slower.
    aead128::open_many::<(Four, u64)>(openings, tag_bytes);
}

/// Private, and named only by [`open_many`], so its methods run only where AVX2 exists.
#[derive(Clone, Copy)]
struct Four(__m256i);

impl Lanes for Four {
    const COUNT: usize = 4;

    #[inline(always)]
    fn gather(block_of: impl Fn(usize) -> u128) -> [Self; 2] {
        let even = [block_of(0), block_of(2)];
        let odd = [block_of(1), block_of(3)];
        // SAFETY: AVX2 exists (see `Four`), and any 32 bytes are a valid vector.
        unsafe {
            let [even, odd] = transmute::<[[u128; 2]; 2], [__m256i; 2]>([even, odd]);
            [Self(_mm256_unpacklo_epi64(even, odd)), Self(_mm256_unpackhi_epi64(even, odd))]
        }
    }

    #[inline(always)]
    fn scatter([Self(low), Self(high)]: [Self; 2], mut take: impl FnMut(usize, u128)) {
        // SAFETY: AVX2 exists (see `Four`), and any 16 bytes are a valid integer.
        let [even, odd] = unsafe {
            let blocks = [_mm256_unpacklo_epi64(low, high), _mm256_unpackhi_epi64(low, high)];
            transmute::<[__m256i; 2], [[u128; 2]; 2]>(blocks)
        };
        take(0, even[0]);
        take(1, odd[0]);
        take(2, even[1]);
        take(3, odd[1]);
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        // SAFETY: AVX2 exists (see `Four`).
        Self(unsafe { _mm256_set1_epi64x(word.cast_signed()) })
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        // SAFETY: AVX2 exists (see `Four`).
        Self(unsafe { _mm256_xor_si256(self.0, other.0) })
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        // SAFETY: AVX2 exists (see `Four`).
        Self(unsafe { _mm256_andnot_si256(self.0, other.0) })
    }

    #[inline(always)]
    fn rotate(self, right: u32) -> Self {
        let left = Self::splat((64 - right).into());
        let right = Self::splat(right.into());
        // SAFETY: AVX2 exists (see `Four`).
        Self(unsafe {
            _mm256_or_si256(_mm256_srlv_epi64(self.0, right.0), _mm256_sllv_epi64(self.0, left.0))
        })
    }
}
