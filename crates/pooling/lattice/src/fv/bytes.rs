//! Public keys and ciphertexts as bytes. A coefficient is little-endian, in the fewest whole bytes.

use priviot_error::{Code, Error, Result};
use priviot_secrecy::declassified;

use super::{Ciphertext, Parameters, PublicKey, Scheme};
use crate::{Poly, words};

impl Scheme {
    pub fn write_public_key(&self, key: &PublicKey) -> Vec<u8> {
        self.write_parts(&key.parts)
    }

    pub fn read_public_key(&self, bytes: &[u8]) -> Result<PublicKey> {
        Ok(self.public_key(self.read_parts(bytes).ok_or_else(|| malformed("public key"))?))
    }

    /// The key's id, the bound on the noise, and the two parts.
    pub fn write_ciphertext(&self, ciphertext: &Ciphertext) -> Vec<u8> {
        [&ciphertext.id[..], &ciphertext.noise.to_le_bytes(), &self.write_parts(&ciphertext.parts)]
            .concat()
    }

    pub fn read_ciphertext(&self, bytes: &[u8]) -> Result<Ciphertext> {
        let read = || {
            let (&id, rest) = bytes.split_first_chunk()?;
            let (&noise, parts) = rest.split_first_chunk()?;
            let noise =
                Some(f64::from_le_bytes(noise)).filter(|&noise| self.noise.allows(noise))?;
            Some(Ciphertext { id, parts: self.read_parts(parts)?, noise })
        };
        read().ok_or_else(|| malformed("ciphertext"))
    }

    pub(super) fn public_key(&self, parts: [Poly; 2]) -> PublicKey {
        let Parameters { ring, modulus_bits, plain } = &self.parameters;
        let mut hasher = blake3::Hasher::new_derive_key("priviot 1 FV public key");
        for number in [ring.index() as u64, *modulus_bits as u64, *plain] {
            hasher.update(&number.to_le_bytes());
        }
        PublicKey {
            id: declassified(hasher.update(&self.write_parts(&parts)).finalize().into()),
            parts,
        }
    }

    fn write_parts(&self, parts: &[Poly; 2]) -> Vec<u8> {
        let starts = (0..self.parameters.modulus_bits).step_by(8);
        let coefficients = parts.iter().flat_map(Poly::iter);
        coefficients
            .flat_map(|value| starts.clone().map(|from| words::bits(value, from, 8) as u8))
            .collect()
    }

    fn read_parts(&self, bytes: &[u8]) -> Option<[Poly; 2]> {
        let width = self.parameters.modulus_bits.div_ceil(8);
        if bytes.len() != 2 * self.degree() * width {
            return None;
        }
        let mut parts = [(); 2].map(|()| self.modulus.zero(self.degree()));
        for (coefficient, bytes) in
            parts.iter_mut().flat_map(Poly::iter_mut).zip(bytes.chunks(width))
        {
            for (place, &byte) in bytes.iter().enumerate() {
                coefficient[place / 8] |= u64::from(byte) << (place % 8 * 8);
            }
        }
        parts.iter().all(|part| self.modulus.holds(part)).then_some(parts)
    }
}

fn malformed(what: &str) -> Error {
    Code::BadInput.error(
        format!("a {what} is damaged, or has other parameters"),
        "get it again from where it was made",
    )
}
