//! What an authority publishes: its lasting keys, and the present state of its revocations.

use blstrs::Gt;
use priviot_error::Result;
use priviot_job::{Digest, Identity, PublicKeys, Signature, encode};
use serde::{Deserialize, Serialize};

use crate::{
    Document,
    curve::{Target, invalid_point},
    fabeo::Scheme,
    group::Group,
};

/// Each revoked key makes every later ciphertext a little longer.
pub const REVOKED_MAX: usize = 1_000;

/// The keys that never change. Each issued key carries them, and so pins its authority.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameters {
    pub(crate) keys: PublicKeys,
    pub(crate) ciphertext_policy: Target,
    pub(crate) key_policy: Target,
}

/// One that exists has a valid signature.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "(Notice, Signature)", into = "(Notice, Signature)")]
pub struct Bulletin {
    pub(crate) notice: Notice,
    signature: Signature,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    pub(crate) parameters: Parameters,
    /// Rises with each change.
    pub(crate) version: u64,
    /// The serial numbers of revoked keys that could decrypt, in order.
    pub(crate) revoked: Vec<u32>,
    pub(crate) group: Group,
}

impl Parameters {
    pub fn id(&self) -> Digest {
        Digest::of("priviot 1 authority", &[&encode(self)])
    }

    pub fn fingerprint(&self) -> String {
        self.id().spoken()
    }

    pub fn signed(&self, digest: Digest, signature: &Signature) -> bool {
        self.keys.signed(digest, signature)
    }

    /// `e(g₁, g₂)^α`.
    pub(crate) fn base(&self, scheme: Scheme) -> Result<Gt> {
        let target = match scheme {
            Scheme::CiphertextPolicy => &self.ciphertext_policy,
            Scheme::KeyPolicy => &self.key_policy,
        };
        target.read().ok_or_else(invalid_point)
    }
}

impl Notice {
    fn digest(&self) -> Digest {
        Digest::of("priviot 1 bulletin", &[&encode(self)])
    }

    pub(crate) fn sign(self, signer: &Identity) -> Bulletin {
        Bulletin { signature: signer.sign(self.digest()), notice: self }
    }
}

impl Bulletin {
    pub fn parameters(&self) -> &Parameters {
        &self.notice.parameters
    }

    pub fn version(&self) -> u64 {
        self.notice.version
    }

    /// Rises when a device is revoked. Devices of different generations refuse each other.
    pub fn generation(&self) -> u32 {
        self.notice.group.key.generation
    }
}

impl Document for Bulletin {
    const KIND: &str = "public file of an authority";
    const SOURCE: &str = "priviot abe setup";
}

impl TryFrom<(Notice, Signature)> for Bulletin {
    type Error = &'static str;

    fn try_from((notice, signature): (Notice, Signature)) -> Result<Self, Self::Error> {
        if !notice.parameters.signed(notice.digest(), &signature) {
            return Err("its signature is wrong");
        }
        if notice.revoked.len() > REVOKED_MAX {
            return Err("it revokes too many keys");
        }
        Ok(Self { notice, signature })
    }
}

impl From<Bulletin> for (Notice, Signature) {
    fn from(bulletin: Bulletin) -> Self {
        (bulletin.notice, bulletin.signature)
    }
}
