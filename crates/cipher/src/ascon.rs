//! Ascon-AEAD128 (NIST SP 800-232).

use ascon_aead::{
    AsconAead128, TruncatedAsconAead128,
    aead::{AeadInOut, KeyInit, consts},
};

use crate::{Key, NoncePrefix, Opening};

fn padded(prefix: &NoncePrefix) -> [u8; 16] {
    let mut nonce = [0; 16];
    nonce[..prefix.len()].copy_from_slice(prefix);
    nonce
}

pub fn seal(key: &Key, nonce: &NoncePrefix, message: &mut [u8], tag: &mut [u8]) {
    let full_tag = AsconAead128::new(key.expose().into())
        .encrypt_inout_detached(&padded(nonce).into(), &[], message.into())
        .expect("Ascon takes any message that fits in memory");
    tag.copy_from_slice(&full_tag[..tag.len()]);
}

pub fn open(opening: &mut Opening<'_>) -> bool {
    let (ciphertext, tag) = opening.sealed.split_at(opening.plaintext.len());
    opening.plaintext.copy_from_slice(ciphertext);
    let nonce = padded(&opening.nonce).into();
    macro_rules! with_tag_of {
        ($($size:ident)*) => {$(
            if let Ok(tag) = tag.try_into() {
                return TruncatedAsconAead128::<consts::$size>::new(opening.key.expose().into())
                    .decrypt_inout_detached(&nonce, &[], opening.plaintext.into(), tag)
                    .is_ok();
            }
        )*};
    }
    with_tag_of!(U16 U8 U9 U10 U11 U12 U13 U14 U15);
    false
}
