//! The keys of a member, a recovery key or one enclave run: Ed25519 to sign, and HPKE (RFC 9180)
//! with X-Wing, a hybrid of ML-KEM-768 and X25519, to receive.

use std::fmt;

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use hpke::{
    Deserializable, Kem, OpModeR, OpModeS, Serializable,
    aead::{AeadCtxR, AeadCtxS, ChaCha20Poly1305},
    kdf::HkdfSha256,
    kem::XWing,
};
use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::Digest;

pub type SendContext = AeadCtxS<ChaCha20Poly1305, HkdfSha256, XWing>;
pub type ReceiveContext = AeadCtxR<ChaCha20Poly1305, HkdfSha256, XWing>;

#[derive(Clone)]
pub struct Identity {
    seed: Zeroizing<[u8; 32]>,
    signing: SigningKey,
    receiving: <XWing as Kem>::PrivateKey,
    public: PublicKeys,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKeys {
    #[serde(with = "crate::bytes")]
    pub signing: [u8; 32],
    #[serde(with = "crate::bytes")]
    pub receiving: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature(#[serde(with = "crate::bytes")] [u8; 64]);

/// One message to one recipient. It says nothing about who sealed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sealed {
    #[serde(with = "crate::bytes")]
    encapsulation: Vec<u8>,
    #[serde(with = "crate::bytes")]
    ciphertext: Vec<u8>,
}

impl Identity {
    pub fn generate() -> Self {
        Self::from_seed(Zeroizing::new(crate::random()))
    }

    pub fn from_seed(seed: Zeroizing<[u8; 32]>) -> Self {
        let signing = SigningKey::from_bytes(&derive("priviot 1 signing key", &seed));
        let (receiving, public) = XWing::derive_keypair(&*derive("priviot 1 receiving key", &seed));
        let public = PublicKeys {
            signing: signing.verifying_key().to_bytes(),
            receiving: public.to_bytes().to_vec(),
        };
        Self { seed, signing, receiving, public }
    }

    pub fn expose_seed(&self) -> &[u8; 32] {
        &self.seed
    }

    /// A further secret, independent of the others.
    pub fn derive(&self, purpose: &str) -> Zeroizing<[u8; 32]> {
        derive(purpose, &self.seed)
    }

    pub fn public(&self) -> &PublicKeys {
        &self.public
    }

    /// Only digests are signed, and each names its purpose.
    pub fn sign(&self, digest: Digest) -> Signature {
        Signature(self.signing.sign(&digest.0).to_bytes())
    }

    pub fn open(&self, context: Digest, sealed: &Sealed) -> Option<Zeroizing<Vec<u8>>> {
        let mut receiver = self.receiver(context, &sealed.encapsulation)?;
        receiver.open(&sealed.ciphertext, &[]).ok().map(Zeroizing::new)
    }

    pub(crate) fn receiver(&self, context: Digest, encapsulation: &[u8]) -> Option<ReceiveContext> {
        let encapsulation = Deserializable::from_bytes(encapsulation).ok()?;
        hpke::setup_receiver(&OpModeR::Base, &self.receiving, &encapsulation, &context.0).ok()
    }
}

fn derive(purpose: &str, seed: &[u8; 32]) -> Zeroizing<[u8; 32]> {
    Zeroizing::new(blake3::derive_key(purpose, seed))
}

impl fmt::Debug for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Identity({})", self.public.fingerprint())
    }
}

impl PublicKeys {
    pub fn fingerprint(&self) -> Digest {
        Digest::of("priviot 1 public keys", &[&self.signing, &self.receiving])
    }

    pub fn signed(&self, digest: Digest, signature: &Signature) -> bool {
        let signature = ed25519_dalek::Signature::from_bytes(&signature.0);
        VerifyingKey::from_bytes(&self.signing)
            .is_ok_and(|key| key.verify_strict(&digest.0, &signature).is_ok())
    }

    /// It opens only under the same `context`.
    pub fn seal(&self, context: Digest, message: &[u8]) -> Result<Sealed> {
        let (encapsulation, mut sender) = self.sender(context)?;
        Ok(Sealed { encapsulation, ciphertext: seal_next(&mut sender, message) })
    }

    pub(crate) fn sender(&self, context: Digest) -> Result<(Vec<u8>, SendContext)> {
        let (encapsulation, sender): (_, SendContext) = Deserializable::from_bytes(&self.receiving)
            .and_then(|key| hpke::setup_sender(&OpModeS::Base, &key, &context.0))
            .map_err(|_| {
                Code::BadInput
                    .error("a public key is not a valid X-Wing key", "ask its holder for it again")
            })?;
        Ok((encapsulation.to_bytes().to_vec(), sender))
    }
}

pub fn seal_next(sender: &mut SendContext, message: &[u8]) -> Vec<u8> {
    sender.seal(message, &[]).expect("no job sends 2^64 messages, or one of 256 GiB")
}
