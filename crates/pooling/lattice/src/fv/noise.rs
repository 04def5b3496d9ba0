//! Bounds on noise that hold for every key, message and draw, and not just for most.
//!
//! A ciphertext has c0 + c1 s = (q / t) m + v modulo q, and decrypts rightly while v < q / 2t.

use priviot_error::{Code, Result};

use super::Parameters;
use crate::Gaussian;

/// Covers the rounding of these doubles themselves.
const MARGIN: f64 = 1.0 + 1e-12;

pub struct Noise {
    expansion: f64,
    plain: f64,
    limit: f64,
    modulus_bits: usize,
}

impl Noise {
    pub fn new(Parameters { ring, modulus_bits, plain }: &Parameters) -> Self {
        let plain = *plain as f64;
        let modulus_bits = *modulus_bits;
        Self {
            expansion: ring.expansion(),
            plain,
            limit: 2f64.powi(modulus_bits as i32 - 1) / plain,
            modulus_bits,
        }
    }

    /// e u + e1 + e2 s, and the message's rounding.
    pub fn fresh(&self) -> Result<f64> {
        self.admit(
            "a fresh ciphertext",
            Gaussian::bound() as f64 * (2.0 * self.expansion + 1.0) + 2.0,
        )
    }

    pub fn sum(&self, a: f64, b: f64) -> Result<f64> {
        self.admit("this sum", a + b)
    }

    pub fn product(&self, a: f64, b: f64) -> Result<f64> {
        let expansion = self.expansion;
        // Each noise meets the other's c0 + c1 s, which is below q (1 + expansion), and the other's noise.
        let tensor =
            self.plain * expansion * (1.0 + expansion) * (a + b) + expansion * a.min(b) / 2.0;
        let rounding = (1.0 + expansion + expansion * expansion) / 2.0;
        let digit = 2f64.powi(self.digit_bits() as i32);
        let relinearisation = self.digits() as f64 * expansion * digit * Gaussian::bound() as f64;
        self.admit("this product", tensor + rounding + relinearisation)
    }

    /// As wide as they can be before relinearisation adds more noise than the product itself.
    pub fn digit_bits(&self) -> usize {
        ((self.plain * self.expansion * self.expansion).log2() as usize)
            .min(63)
            .min(self.modulus_bits)
    }

    pub fn digits(&self) -> usize {
        self.modulus_bits.div_ceil(self.digit_bits())
    }

    pub fn budget_bits(&self, noise: f64) -> f64 {
        (self.limit / noise).log2()
    }

    pub fn allows(&self, noise: f64) -> bool {
        noise >= 1.0 && noise < self.limit
    }

    fn admit(&self, what: &str, noise: f64) -> Result<f64> {
        if self.allows(noise * MARGIN) {
            return Ok(noise * MARGIN);
        }
        Err(Code::Limit.error(
            format!(
                "{what} would overdraw the noise budget by {:.1} bits, and might decrypt wrongly",
                -self.budget_bits(noise)
            ),
            "use a larger preset or a smaller plaintext modulus",
        ))
    }
}
