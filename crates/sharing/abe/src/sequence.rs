//! Symmetric secrets, and messages that must be opened in the order in which they were sealed.

use chacha20poly1305::{
    ChaCha20Poly1305, KeyInit,
    aead::{Aead, AeadInOut, Payload},
};
use priviot_job::Digest;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use zeroize::{Zeroize, ZeroizeOnDrop, Zeroizing};

#[derive(Clone, Serialize, Deserialize, Zeroize, ZeroizeOnDrop)]
pub struct Secret(#[serde(with = "priviot_job::bytes")] pub(crate) [u8; 32]);

/// ChaCha20-Poly1305 with a counter for its nonce. A secret may start only one that seals.
pub struct Sequence {
    cipher: ChaCha20Poly1305,
    count: u64,
}

impl Secret {
    pub fn generate() -> Self {
        Self(priviot_job::random())
    }

    pub fn derive(purpose: &str, parts: &[&[u8]]) -> Self {
        Self(Digest::of(purpose, parts).0)
    }

    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Sequence {
    pub const TAG_BYTES: usize = 16;

    pub fn new(secret: &Secret) -> Self {
        Self { cipher: ChaCha20Poly1305::new((&secret.0).into()), count: 0 }
    }

    fn nonce(&self) -> [u8; 12] {
        let mut nonce = [0; 12];
        nonce[4..].copy_from_slice(&self.count.to_be_bytes());
        nonce
    }

    pub fn seal(&mut self, context: &[u8], message: &[u8]) -> Vec<u8> {
        let mut sealed = Vec::with_capacity(message.len() + Self::TAG_BYTES);
        sealed.extend_from_slice(message);
        let tag = self.seal_in_place(context, &mut sealed);
        sealed.extend(tag);
        sealed
    }

    /// Returns the tag, which must follow the message.
    pub fn seal_in_place(&mut self, context: &[u8], message: &mut [u8]) -> [u8; Self::TAG_BYTES] {
        let tag = self.cipher.encrypt_inout_detached(&self.nonce().into(), context, message.into());
        self.count += 1;
        tag.expect("no message has 256 GiB").into()
    }

    /// None unless it is the next message, unaltered, and sealed with this context.
    pub fn open(&mut self, context: &[u8], sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let payload = Payload { msg: sealed, aad: context };
        let message = self.cipher.decrypt(&self.nonce().into(), payload).ok()?;
        self.count += 1;
        Some(message.into())
    }
}
