//! What each cipher supplies. Only [`Mode::open`] and the Ascon lanes judge a tag.

use aead::array::{Array, ArraySize};
use priviot_secrecy::declassified;
use subtle::ConstantTimeEq;

use crate::KEY_BYTES;

pub type Nonce<M> = Array<u8, <M as Mode>::NonceSize>;
pub type Tag<M> = Array<u8, <M as Mode>::TagSize>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Encrypt,
    Decrypt,
}

pub trait Mode: Sized {
    type NonceSize: ArraySize;
    type TagSize: ArraySize;

    fn new(key: &[u8; KEY_BYTES]) -> Self;

    /// Encrypts or decrypts in place, and gives the tag that an authentic message has.
    fn crypt(
        &self,
        direction: Direction,
        nonce: &Nonce<Self>,
        associated_data: &[u8],
        message: &mut [u8],
    ) -> aead::Result<Tag<Self>>;

    /// Decrypts in place, and leaves zeros unless `tag` is the start of the right tag.
    fn open(
        &self,
        nonce: &Nonce<Self>,
        associated_data: &[u8],
        message: &mut [u8],
        tag: &[u8],
    ) -> aead::Result<()> {
        if let Ok(expected) = self.crypt(Direction::Decrypt, nonce, associated_data, message) {
            let difference = expected.iter().zip(tag).fold(0, |bits, (a, b)| bits | (a ^ b));
            if declassified(difference.ct_eq(&0).unwrap_u8()) == 1 {
                return Ok(());
            }
        }
        message.fill(0);
        Err(aead::Error)
    }
}

/// Declares a [`Mode`] that keeps only its key and takes any length, from a function
/// `(key, direction, nonce, associated_data, message) -> tag`.
macro_rules! keyed_mode {
    ($name:ident, nonce: $nonce:ident, tag: $tag:ident, $crypt:path) => {
        pub struct $name($crate::Key);

        impl $crate::mode::Mode for $name {
            type NonceSize = aead::consts::$nonce;
            type TagSize = aead::consts::$tag;

            fn new(key: &[u8; $crate::KEY_BYTES]) -> Self {
                Self($crate::Key::new(*key))
            }

            fn crypt(
                &self,
                direction: $crate::mode::Direction,
                nonce: &$crate::mode::Nonce<Self>,
                associated_data: &[u8],
                message: &mut [u8],
            ) -> aead::Result<$crate::mode::Tag<Self>> {
                Ok($crypt(self.0.expose(), direction, &nonce.0, associated_data, message).into())
            }
        }
    };
}
pub(crate) use keyed_mode;
