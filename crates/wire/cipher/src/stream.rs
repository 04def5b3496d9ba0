//! Ciphers from other crates whose key stream depends only on the key and the nonce.

use aead::{AeadInOut, KeyInit, KeySizeUser, consts, inout::InOutBuf};

use crate::{
    KEY_BYTES,
    mode::{Direction, Mode, Nonce, Tag},
};

pub type Ccm<TagSize> = Stream<ccm::Ccm<aes::Aes128, TagSize, consts::U13>>;
pub type Isap = Stream<isap_aead::IsapAscon128A>;

/// The crates' own decryption branches on a comparison that cannot be declassified from outside,
/// so only their encryption is called: once to undo the key stream, and again for the tag.
pub struct Stream<A>(A);

/// A longer message has its tag computed in place, and so takes a third pass.
const SCRATCH_BYTES: usize = 256;

impl<A: AeadInOut + KeyInit + KeySizeUser<KeySize = consts::U16>> Mode for Stream<A> {
    type NonceSize = A::NonceSize;
    type TagSize = A::TagSize;

    fn new(key: &[u8; KEY_BYTES]) -> Self {
        Self(A::new(key.into()))
    }

    fn crypt(
        &self,
        direction: Direction,
        nonce: &Nonce<Self>,
        associated_data: &[u8],
        message: &mut [u8],
    ) -> aead::Result<Tag<Self>> {
        let encrypt = |associated_data: &[u8], buffer: InOutBuf<'_, '_, u8>| {
            self.0.encrypt_inout_detached(nonce, associated_data, buffer)
        };
        if direction == Direction::Encrypt {
            return encrypt(associated_data, message.into());
        }
        encrypt(&[], message.into())?;
        if let Some(scratch) = [0; SCRATCH_BYTES].get_mut(..message.len()) {
            let buffer = InOutBuf::new(message, scratch).map_err(|_| aead::Error)?;
            return encrypt(associated_data, buffer);
        }
        let tag = encrypt(associated_data, message.into())?;
        encrypt(&[], message.into())?;
        Ok(tag)
    }
}
