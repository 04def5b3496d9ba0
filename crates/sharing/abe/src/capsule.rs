//! A secret under a policy or under attributes, secure against chosen ciphertexts by the
//! Fujisaki-Okamoto transform: all coins come from a seed, and whoever opens it encrypts again.

use blstrs::{Gt, Scalar};
use priviot_error::{Code, Error, Result};
use priviot_job::{Digest, encode};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::{
    Access, Bulletin, Key, REVOKED_MAX, Secret,
    curve::{Coins, Points, Target, powers},
    decode_exact,
    fabeo::{self, Scheme, Side},
    formula::{Formula, Label},
};

/// Above the largest policy with the most revocations.
pub const CAPSULE_BYTES_MAX: usize = 2 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Capsule {
    pub(crate) terms: Terms,
    pub(crate) points: Points,
    masked_seed: [u8; 32],
}

/// Who can open a capsule. Anyone can read this.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub authority: Digest,
    pub access: Access,
    pub revoked: Vec<u32>,
}

pub(crate) fn altered() -> Error {
    Code::Tampered.error(
        "the ciphertext was altered or cut short, or the key was",
        "get it again from whoever encrypted it",
    )
}

fn masked(seed: &[u8; 32], value: &Gt) -> Secret {
    let mut mask = Secret::derive("priviot 1 capsule mask", &[&Target::new(value).0]);
    mask.0.iter_mut().zip(seed).for_each(|(mask, seed)| *mask ^= seed);
    mask
}

impl Capsule {
    /// A fresh secret, closed to the keys that the bulletin revokes.
    pub fn seal(bulletin: &Bulletin, access: &Access) -> Result<(Self, Secret)> {
        let terms = Terms {
            authority: bulletin.parameters().id(),
            access: access.clone(),
            revoked: bulletin.notice.revoked.clone(),
        };
        let seed = Secret::generate();
        let mut capsule = Self { terms, points: Points::default(), masked_seed: [0; 32] };
        let (s, mut coins) = capsule.coins(&seed);
        capsule.points = fabeo::encapsulate(&capsule.side(), &s, &mut coins);
        let value = powers(&[(bulletin.parameters().base(capsule.scheme())?, *s)]);
        capsule.masked_seed = masked(seed.expose(), &value).0;
        let secret = capsule.secret(&seed);
        Ok((capsule, secret))
    }

    pub fn open(&self, key: &Key) -> Result<Secret> {
        let value = key.holder.pair(&key.points, self)?;
        let seed = self.seed(&value);
        let (s, mut coins) = self.coins(&seed);
        // If the points are these, the value and so the masked seed are the honest ones too.
        let is_honest = fabeo::encapsulate(&self.side(), &s, &mut coins).ct_eq(&self.points);
        bool::from(is_honest).then(|| self.secret(&seed)).ok_or_else(altered)
    }

    pub fn access(&self) -> &Access {
        &self.terms.access
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self).to_vec()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let capsule = Some(bytes).filter(|bytes| bytes.len() <= CAPSULE_BYTES_MAX);
        (capsule.and_then(decode_exact::<Self>))
            .filter(|capsule| capsule.terms.revoked.len() <= REVOKED_MAX)
            .ok_or_else(altered)
    }

    pub(crate) fn scheme(&self) -> Scheme {
        match self.terms.access {
            Access::Policy(_) => Scheme::CiphertextPolicy,
            Access::Attributes(_) => Scheme::KeyPolicy,
        }
    }

    pub(crate) fn side(&self) -> Side {
        let unrevoked = Label::of_unrevoked(&self.terms.revoked);
        match &self.terms.access {
            Access::Policy(policy) if self.terms.revoked.is_empty() => {
                Side::Formula(Formula::of(policy))
            }
            Access::Policy(policy) => Side::Formula(Formula::of(policy).and_any(unrevoked)),
            Access::Attributes(attributes) => {
                Side::Labels([Label::all_of(attributes), unrevoked].concat())
            }
        }
    }

    pub(crate) fn seed(&self, value: &Gt) -> Secret {
        masked(&self.masked_seed, value)
    }

    /// The exponent `s`, and the coins after it.
    pub(crate) fn coins(&self, seed: &Secret) -> (Zeroizing<Scalar>, Coins) {
        let mut coins =
            Coins::new("priviot 1 capsule coins", &[seed.expose(), &encode(&self.terms)]);
        (coins.scalar().into(), coins)
    }

    pub(crate) fn secret(&self, seed: &Secret) -> Secret {
        Secret::derive("priviot 1 capsule secret", &[seed.expose(), &encode(self)])
    }
}
