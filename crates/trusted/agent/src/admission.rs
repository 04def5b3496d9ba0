//! How a connection starts. A caller attests the agent, and then introduces itself to the attested
//! keys. A device does so once, and resumes that session with symmetric cryptography alone.

use priviot_abe::{Bulletin, Key, Secret};
use priviot_attest::{Collateral, Evidence};
use priviot_job::{Digest, PublicKeys, Sealed, Signature, encode};
use serde::{Deserialize, Serialize};

use crate::Channel;

pub type Nonce = [u8; 32];

/// The first message of a connection. Each answer is a `Result`, in the clear.
#[derive(Serialize, Deserialize)]
pub enum Hello {
    /// Answered with a [`Greeting`]. An [`Introduction`] follows, and then another `Hello` may.
    Attest(Nonce),
    /// Answered with the agent's nonce. The rest is a device's [`crate::line`].
    Resume { ticket: Digest, nonce: Nonce },
    /// Answered with the receiver's share. The rest is a [`crate::conversation`].
    Converse { inbox: String, share: [u8; 32] },
}

#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub claims: Claims,
    pub evidence: Evidence,
    /// The host adds it.
    pub collateral: Collateral,
}

/// What the evidence binds.
#[derive(Serialize, Deserialize)]
pub struct Claims {
    pub keys: PublicKeys,
    /// Makes an introduction good for this connection alone.
    pub challenge: Nonce,
    /// The serial number of the agent's key and the version of its bulletin, once it has them.
    pub provisioned: Option<(u32, u64)>,
}

/// Answered with the [`receipt`] of the fresh secret inside.
#[derive(Serialize, Deserialize)]
pub enum Introduction {
    /// A sealed [`Enrolment`].
    Device(Sealed),
    /// Sealed [`Provisions`], signed over [`provisions_digest`].
    Authority(Sealed, Signature),
}

#[derive(Serialize, Deserialize)]
pub struct Enrolment {
    pub serial: u32,
    pub fresh: Secret,
    /// From [`Session::proof`].
    pub proof: Secret,
}

#[derive(Serialize, Deserialize)]
pub struct Provisions {
    pub key: Key,
    pub bulletin: Bulletin,
    /// The devices to serve, by serial number, each with the secret that it shares with this agent.
    pub pairings: Vec<(u32, Secret)>,
    pub fresh: Secret,
}

/// What a device and an enclave keep of one attestation.
#[derive(Clone, Serialize, Deserialize)]
pub struct Session(Secret);

impl Claims {
    pub fn digest(&self) -> Digest {
        Digest::of("priviot 1 agent claims", &[&encode(self)])
    }

    pub fn report_data(&self, nonce: &Nonce) -> [u8; 64] {
        let mut data = [0; 64];
        data[..32].copy_from_slice(&self.digest().0);
        data[32..].copy_from_slice(nonce);
        data
    }
}

pub fn provisions_digest(claims: Digest, sealed: &Sealed) -> Digest {
    Digest::of("priviot 1 provisions", &[&claims.0, &encode(sealed)])
}

/// Only the enclave could open the secret, so its host cannot feign success.
pub fn receipt(fresh: &Secret) -> Digest {
    Digest::of("priviot 1 introduction receipt", &[fresh.expose()])
}

impl Session {
    /// It takes both the attested enclave's key, for `fresh`, and the authority's word, for `pairing`.
    pub fn new(pairing: &Secret, fresh: &Secret, claims: Digest) -> Self {
        Self(Secret::derive("priviot 1 session", &[pairing.expose(), fresh.expose(), &claims.0]))
    }

    pub fn proof(&self) -> Secret {
        Secret::derive("priviot 1 session proof", &[self.0.expose()])
    }

    pub fn ticket(&self) -> Digest {
        Digest::of("priviot 1 session ticket", &[self.0.expose()])
    }

    pub fn channel(&self, device: &Nonce, agent: &Nonce, is_device: bool) -> Channel {
        Channel::new(
            &Secret::derive("priviot 1 line", &[self.0.expose(), device, agent]),
            is_device,
        )
    }
}
