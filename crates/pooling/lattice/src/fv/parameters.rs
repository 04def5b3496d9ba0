use priviot_error::{Code, Result};

use crate::Ring;

/// The Homomorphic Encryption Standard's table for 128 bits of classical security with a ternary
/// secret: each degree, with the most bits of its modulus.
pub const STANDARD: [(usize, usize); 6] =
    [(1024, 27), (2048, 54), (4096, 109), (8192, 218), (16_384, 438), (32_768, 881)];

const MODULUS_BITS: std::ops::RangeInclusive<usize> = 16..=900;
const PLAIN_BITS_MAX: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Security {
    /// The modulus is within the table's row for the largest degree that the ring reaches.
    Standard,
    /// Anything goes, for tests and for trying out hardware.
    Insecure,
}

/// Ciphertexts are modulo 2^`modulus_bits`, and plaintexts modulo `plain`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameters {
    pub(super) ring: Ring,
    pub(super) modulus_bits: usize,
    pub(super) plain: u64,
}

impl Parameters {
    /// A row of [`STANDARD`], modulo x^`degree` + 1.
    pub fn preset(degree: usize, plain: u64) -> Result<Self> {
        let Some(&(_, bits)) = STANDARD.iter().find(|row| row.0 == degree) else {
            let hint = "choose a power of two from 1024 to 32768";
            return Err(Code::NotFound.error(format!("no preset has degree {degree}"), hint));
        };
        Self::new(Ring::new(2 * degree)?, bits, plain, Security::Standard)
    }

    pub fn new(ring: Ring, modulus_bits: usize, plain: u64, security: Security) -> Result<Self> {
        if !MODULUS_BITS.contains(&modulus_bits) || plain < 2 || plain >> PLAIN_BITS_MAX != 0 {
            let cause = format!(
                "the modulus must have {} to {} bits, and the plaintext modulus 2 to {PLAIN_BITS_MAX}",
                MODULUS_BITS.start(),
                MODULUS_BITS.end()
            );
            return Err(Code::Limit.error(cause, "start from a preset"));
        }
        let degree = ring.degree();
        let allowed = STANDARD.iter().rfind(|row| row.0 <= degree).map_or(0, |row| row.1);
        if modulus_bits > allowed && security == Security::Standard {
            return Err(Code::TrustRefused.error(
                format!("degree {degree} with {modulus_bits} bits is insecure: the standard allows {allowed}"),
                "raise the degree or shorten the modulus; for a test, ask for Security::Insecure",
            ));
        }
        Ok(Self { ring, modulus_bits, plain })
    }

    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    pub fn plain(&self) -> u64 {
        self.plain
    }
}
