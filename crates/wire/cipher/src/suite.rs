use core::{fmt, ptr};

use serde::{Deserialize, Serialize};

use crate::{
    Cipher, Key, ascon,
    catalogue::with_mode,
    mode::{Direction, Mode, Nonce},
};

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

impl Opening<'_> {
    pub(crate) fn has_tag_of(&self, tag_bytes: usize) -> bool {
        self.sealed.len() == self.plaintext.len() + tag_bytes
    }

    #[inline]
    pub(crate) fn conclude(&mut self, authentic: bool) {
        self.authentic = authentic;
        if !authentic {
            self.plaintext.fill(0);
        }
    }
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
    /// If `tag` does not have this suite's length, or `message` is longer than a frame can be.
    pub fn seal(self, key: &Key, nonce: &NoncePrefix, message: &mut [u8], tag: &mut [u8]) {
        with_mode!(self, M => {
            assert_eq!(tag.len(), self.tag_bytes());
            let full_tag = M::new(key.expose())
                .crypt(Direction::Encrypt, &padded::<M>(nonce), &[], message)
                .expect("every cipher takes 65,535 bytes");
            tag.copy_from_slice(&full_tag[..tag.len()]);
        });
    }

    /// Opens independent messages, and sets `authentic` on each. That verdict is all that a
    /// branch or an address reveals.
    pub fn open_many(self, openings: &mut [Opening<'_>]) {
        match self.cipher {
            Cipher::AsconAead128 => ascon::open_many(openings, self.tag_bytes()),
            _ => with_mode!(self, M => open_each::<M>(openings, self.tag_bytes())),
        }
    }

    /// [`Suite::seal`] with a whole nonce and associated data. Fails on a length that is wrong.
    pub fn encrypt(
        self,
        key: &Key,
        nonce: &[u8],
        associated_data: &[u8],
        message: &mut [u8],
        tag: &mut [u8],
    ) -> aead::Result<()> {
        with_mode!(self, M => {
            let nonce = self.checked_nonce::<M>(nonce, tag)?;
            let mode = M::new(key.expose());
            let full_tag = mode.crypt(Direction::Encrypt, nonce, associated_data, message)?;
            tag.copy_from_slice(&full_tag[..tag.len()]);
            Ok(())
        })
    }

    /// Undoes [`Suite::encrypt`]. A message that is not authentic becomes all zeros.
    pub fn decrypt(
        self,
        key: &Key,
        nonce: &[u8],
        associated_data: &[u8],
        message: &mut [u8],
        tag: &[u8],
    ) -> aead::Result<()> {
        with_mode!(self, M => {
            let nonce = self.checked_nonce::<M>(nonce, tag)?;
            M::new(key.expose()).open(nonce, associated_data, message, tag)
        })
    }

    fn checked_nonce<'a, M: Mode>(self, nonce: &'a [u8], tag: &[u8]) -> aead::Result<&'a Nonce<M>> {
        nonce.try_into().ok().filter(|_| tag.len() == self.tag_bytes()).ok_or(aead::Error)
    }
}

fn padded<M: Mode>(prefix: &NoncePrefix) -> Nonce<M> {
    let mut nonce = Nonce::<M>::default();
    nonce[..prefix.len()].copy_from_slice(prefix);
    nonce
}

fn open_each<M: Mode>(openings: &mut [Opening<'_>], tag_bytes: usize) {
    // Keys are compared by address, because their values are secret.
    for run in openings.chunk_by_mut(|left, right| ptr::eq(left.key, right.key)) {
        let mode = M::new(run[0].key.expose());
        for opening in run {
            if !opening.has_tag_of(tag_bytes) {
                opening.conclude(false);
                continue;
            }
            let (ciphertext, tag) = opening.sealed.split_at(opening.plaintext.len());
            opening.plaintext.copy_from_slice(ciphertext);
            opening.authentic =
                mode.open(&padded::<M>(&opening.nonce), &[], opening.plaintext, tag).is_ok();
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
