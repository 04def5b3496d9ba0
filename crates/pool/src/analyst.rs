//! The analyst's secret. A study and all of its keys come from one seed.

use priviot_error::{Code, Result};
use priviot_job::Digest;
use priviot_lattice::{
    Random,
    fv::{PublicKey, SecretKey},
};
use serde::{Deserialize, Serialize};
use zeroize::{Zeroize, Zeroizing};

use crate::{FORMAT, Moments, SCHEME, Study, Sum, Terms, authenticator, moments, study, sum};

#[derive(Serialize, Deserialize)]
pub struct AnalystKey {
    format: u64,
    fields: Vec<String>,
    owners_min: u32,
    #[serde(with = "hex")]
    seed: [u8; 32],
}

impl AnalystKey {
    pub fn generate(fields: Vec<String>, owners_min: u32) -> Result<Self> {
        study::check_request(&fields, owners_min)?;
        Ok(Self { format: FORMAT, fields, owners_min, seed: Random::from_system().bytes() })
    }

    pub fn study(&self) -> Result<Study> {
        Ok(Study {
            format: FORMAT,
            fields: self.fields.clone(),
            owners_min: self.owners_min,
            closer: Terms::closer(self.closing_proof()),
            authentication_key: self.derive("priviot 1 study authentication key").0,
            public_key: SCHEME.write_public_key(&self.keys()?.1),
        })
    }

    /// Shows a server that the analyst asks for the total. It opens nothing.
    pub fn closing_proof(&self) -> Digest {
        self.derive("priviot 1 study closing proof")
    }

    pub fn open(&self, total: &Sum) -> Result<Moments> {
        let (study, (secret, _)) = (self.study()?, self.keys()?);
        if total.terms != study.terms() {
            return Err(Code::BadInput
                .error("the total is of another study", "use the key that was made with it"));
        }
        total.require_enough()?;
        // One error for every failure, and no early end: which check failed would tell on the key.
        let mut is_sound = total.ciphertexts.len() == sum::ciphertext_count(self.fields.len());
        let mut message = Zeroizing::new(Vec::new());
        for bytes in &total.ciphertexts {
            match SCHEME.decrypt(&secret, &SCHEME.read_ciphertext(bytes)?) {
                Ok(part) => message.extend_from_slice(&part),
                Err(_) => is_sound = false,
            }
        }
        let used = authenticator::LIMBS + moments::limb_count(self.fields.len());
        is_sound &= message.iter().skip(used).fold(0, |any, limb| any | limb) == 0;
        message.resize(used, 0);
        let (tag, limbs) = message.split_at(authenticator::LIMBS);
        is_sound &=
            authenticator::holds(&study.authentication_key, limbs, &total.contributions, tag);
        if !is_sound {
            return Err(Code::Tampered.error(
                "the total is not the sum of the contributions that it lists",
                "start a new study, and open no more totals with this key",
            ));
        }
        Ok(Moments::from_limbs(self.fields.len(), limbs))
    }

    pub fn to_json(&self) -> Zeroizing<Vec<u8>> {
        serde_json::to_vec_pretty(self).expect("a key has only string keys").into()
    }

    pub fn from_json(json: &[u8]) -> Result<Self> {
        let key: Self = study::parse("an analyst's key", json)?;
        study::check_request(&key.fields, key.owners_min).map(|()| key)
    }

    fn keys(&self) -> Result<(SecretKey, PublicKey)> {
        SCHEME.generate(&mut Random::from_seed(&self.derive("priviot 1 study FV keys").0))
    }

    fn derive(&self, purpose: &str) -> Digest {
        Digest::of(purpose, &[&self.seed])
    }
}

impl Drop for AnalystKey {
    fn drop(&mut self) {
        self.seed.zeroize();
    }
}
