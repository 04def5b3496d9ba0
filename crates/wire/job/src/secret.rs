use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use serde::{Deserialize, Serialize};
use zeroize::{Zeroize, ZeroizeOnDrop, Zeroizing};

const NONCE_BYTES: usize = 24;

/// A key for XChaCha20-Poly1305, whose nonces are long enough to be random.
#[derive(Clone, Serialize, Deserialize, Zeroize, ZeroizeOnDrop)]
pub struct SecretKey(pub [u8; 32]);

impl SecretKey {
    pub fn generate() -> Self {
        Self(crate::random())
    }

    pub fn from_slice(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    /// The nonce, the ciphertext and the tag. It opens only under the same `context`.
    pub fn seal(&self, context: &[u8], message: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = crate::random();
        let sealed = self.cipher().encrypt(&nonce.into(), Payload { msg: message, aad: context });
        [&nonce[..], &sealed.expect("no message has 256 GiB")].concat()
    }

    pub fn open(&self, context: &[u8], sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher().decrypt(nonce.into(), Payload { msg, aad: context }).ok().map(Zeroizing::new)
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new((&self.0).into())
    }
}
