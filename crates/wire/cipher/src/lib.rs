//! The authenticated ciphers that seal frames. [`Suite`] chooses one at run time, and
//! [`algorithms`] has each as a type with the RustCrypto [`aead`] traits.
#![no_std]

pub mod algorithms;
mod ascon;
mod bits;
mod block;
mod catalogue;
mod elephant;
mod gcm;
mod gift_cofb;
mod grain;
mod mode;
mod photon_beetle;
mod romulus;
mod sparkle;
mod stream;
mod suite;
mod tinyjambu;
mod trial;
mod xoodyak;

use core::fmt;

pub use aead;
pub use catalogue::Cipher;
use serde::{Deserialize, Serialize};
pub use suite::{NoncePrefix, Opening, Suite, TagLengthError};
pub use trial::{Operation, Trial};
use zeroize::{Zeroize, ZeroizeOnDrop};

pub const KEY_BYTES: usize = 16;

/// A 128-bit secret. It is wiped when dropped and never printed.
#[derive(Clone, Serialize, Deserialize, Zeroize, ZeroizeOnDrop)]
pub struct Key([u8; KEY_BYTES]);

impl Key {
    pub fn new(bytes: [u8; KEY_BYTES]) -> Self {
        Self(bytes)
    }

    pub fn expose(&self) -> &[u8; KEY_BYTES] {
        &self.0
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Key(..)")
    }
}
