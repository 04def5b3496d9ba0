//! Outsourced decryption (Green, Hohenberger and Waters, USENIX Security 2011). A helper pairs with
//! a key whose every point is divided by a secret `z`, and so gets only the `z`-th root of the value.

use blstrs::Scalar;
use ff::Field;
use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::{
    Capsule, Document, Holder, Key, Secret,
    curve::{Coins, Points, Target, powers},
};

/// It shows its holder's name and attributes, and opens nothing.
#[derive(Clone, Serialize, Deserialize)]
pub struct TransformKey {
    pub holder: Holder,
    points: Points,
}

/// A helper's answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Transformed(Target);

impl Document for TransformKey {
    const KIND: &str = "transformation key";
    const SOURCE: &str = "priviot abe blind";
}

impl TransformKey {
    pub fn transform(&self, capsule: &Capsule) -> Result<Transformed> {
        self.holder.pair(&self.points, capsule).map(|root| Transformed(Target::new(&root)))
    }
}

impl Key {
    fn blinding(&self) -> Zeroizing<Scalar> {
        Coins::new("priviot 1 blinding", &[self.secret.expose()]).scalar().into()
    }

    pub fn transform_key(&self) -> Result<TransformKey> {
        let points = self.blinding().invert().into_option().and_then(|z| self.points.times(&z));
        let points = points.ok_or_else(|| self.holder.damaged())?;
        Ok(TransformKey { holder: self.holder.clone(), points })
    }
}

impl Capsule {
    /// Two exponentiations whatever the policy, and no pairing. The seed fixes the value that it
    /// was masked with, so no other answer passes.
    pub fn finish(&self, key: &Key, answer: &Transformed) -> Result<Secret> {
        key.holder.check_authority(self)?;
        let wrong = || {
            Code::Tampered.error(
                "the agent's answer is wrong, or the ciphertext was altered",
                "decrypt it without the agent to see which",
            )
        };
        let value = powers(&[(answer.0.read().ok_or_else(wrong)?, *key.blinding())]);
        let seed = self.seed(&value);
        let expected = powers(&[(key.holder.authority.base(self.scheme())?, *self.coins(&seed).0)]);
        let is_right = Target::new(&value).0[..].ct_eq(&Target::new(&expected).0[..]);
        bool::from(is_right).then(|| self.secret(&seed)).ok_or_else(wrong)
    }
}
