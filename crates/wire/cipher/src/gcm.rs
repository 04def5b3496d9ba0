//! AES-128-GCM by `ring`, whose code for vector AES opens long frames several times as fast as others.

use aead::consts::{U12, U16};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, UnboundKey};

use crate::{
    KEY_BYTES,
    mode::{Direction, Mode, Nonce, Tag},
};

pub struct Gcm(LessSafeKey);

fn schedule(key: &[u8; KEY_BYTES]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_128_GCM, key).expect("the key has 128 bits"))
}

fn nonce(nonce: &Nonce<Gcm>) -> ring::aead::Nonce {
    ring::aead::Nonce::assume_unique_for_key(nonce.0)
}

impl Mode for Gcm {
    type NonceSize = U12;
    type TagSize = U16;

    fn new(key: &[u8; KEY_BYTES]) -> Self {
        Self(schedule(key))
    }

    /// Only encrypts, since [`Self::open`] does not need it.
    fn crypt(
        &self,
        direction: Direction,
        own_nonce: &Nonce<Self>,
        associated_data: &[u8],
        message: &mut [u8],
    ) -> aead::Result<Tag<Self>> {
        if direction == Direction::Decrypt {
            return Err(aead::Error);
        }
        let tag = self.0.seal_in_place_separate_tag(
            nonce(own_nonce),
            Aad::from(associated_data),
            message,
        );
        tag.ok().and_then(|tag| tag.as_ref().try_into().ok()).ok_or(aead::Error)
    }

    /// `ring` branches on its verdict, as `valgrind.supp` allows, and leaves zeros if that is no.
    fn open(
        &self,
        own_nonce: &Nonce<Self>,
        associated_data: &[u8],
        message: &mut [u8],
        tag: &[u8],
    ) -> aead::Result<()> {
        let tag = tag.try_into().map_err(|_| aead::Error)?;
        let opened = self.0.open_in_place_separate_tag(
            nonce(own_nonce),
            Aad::from(associated_data),
            tag,
            message,
            0..,
        );
        if priviot_secrecy::declassified(opened.is_ok()) { Ok(()) } else { Err(aead::Error) }
    }
}

/// `ring` wipes nothing, so another key's schedule is written over this one's.
impl Drop for Gcm {
    fn drop(&mut self) {
        self.0 = schedule(&[0; KEY_BYTES]);
        core::hint::black_box(&self.0);
    }
}
