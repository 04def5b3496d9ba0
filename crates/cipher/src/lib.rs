//! The authenticated ciphers that seal frames, behind one interface chosen at run time.
#![no_std]

mod ascon;
pub mod secrecy;

use core::fmt;

use serde::{Deserialize, Serialize};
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

/// The order of the variants is part of the job protocol: add new ones at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cipher {
    #[default]
    #[serde(rename = "ascon-aead128")]
    AsconAead128,
}

impl Cipher {
    pub const ALL: &[Self] = &[Self::AsconAead128];

    pub fn name(self) -> &'static str {
        match self {
            Self::AsconAead128 => "ascon-aead128",
        }
    }

    /// The tag lengths that a sender may choose, shortest first.
    pub fn tag_lengths(self) -> &'static [u8] {
        match self {
            Self::AsconAead128 => &[8, 9, 10, 11, 12, 13, 14, 15, 16],
        }
    }
}

/// A cipher and a tag length that it allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(Cipher, u8)", into = "(Cipher, u8)")]
pub struct Suite {
    cipher: Cipher,
    tag_bytes: u8,
}

/// The start of a nonce. Each cipher pads it with zeros to its own length.
pub type NoncePrefix = [u8; 10];

/// One message for [`Suite::open_many`].
pub struct Opening<'a> {
    pub key: &'a Key,
    pub nonce: NoncePrefix,
    /// The ciphertext, then the tag.
    pub sealed: &'a [u8],
    /// As long as the ciphertext. All zeros afterwards unless the message is authentic.
    pub plaintext: &'a mut [u8],
    pub authentic: bool,
}

impl Suite {
    /// The cipher with its longest tag.
    pub fn full(cipher: Cipher) -> Self {
        let lengths = cipher.tag_lengths();
        Self { cipher, tag_bytes: lengths[lengths.len() - 1] }
    }

    pub fn cipher(self) -> Cipher {
        self.cipher
    }

    pub fn tag_bytes(self) -> usize {
        self.tag_bytes.into()
    }

    /// Encrypts `message` in place, with no associated data.
    ///
    /// # Panics
    /// If `tag` does not have this suite's length.
    pub fn seal(self, key: &Key, nonce: &NoncePrefix, message: &mut [u8], tag: &mut [u8]) {
        assert_eq!(tag.len(), self.tag_bytes());
        match self.cipher {
            Cipher::AsconAead128 => ascon::seal(key, nonce, message, tag),
        }
    }

    /// Opens independent messages, and sets `authentic` on each.
    pub fn open_many(self, openings: &mut [Opening<'_>]) {
        for opening in openings {
            opening.authentic = opening.sealed.len() == opening.plaintext.len() + self.tag_bytes()
                && match self.cipher {
                    Cipher::AsconAead128 => ascon::open(opening),
                };
            if !opening.authentic {
                opening.plaintext.fill(0);
            }
        }
    }
}

impl Default for Suite {
    fn default() -> Self {
        Self::full(Cipher::default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TagLengthError(Cipher, u8);

impl fmt::Display for TagLengthError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} does not allow a tag of {} bytes", self.0.name(), self.1)
    }
}

impl TryFrom<(Cipher, u8)> for Suite {
    type Error = TagLengthError;

    fn try_from((cipher, tag_bytes): (Cipher, u8)) -> Result<Self, TagLengthError> {
        if cipher.tag_lengths().contains(&tag_bytes) {
            Ok(Self { cipher, tag_bytes })
        } else {
            Err(TagLengthError(cipher, tag_bytes))
        }
    }
}

impl From<Suite> for (Cipher, u8) {
    fn from(suite: Suite) -> Self {
        (suite.cipher, suite.tag_bytes)
    }
}
