//! What a job of several parties adds: terms that only they and the enclave can read, and a reply
//! to each under the key that its input's HPKE context exports.

use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};

use crate::{Conclusion, Digest, Identity, Job, Sealed, SecretKey, decode, encode, padded};

const TERMS_BYTES_MIN: usize = 4 << 10;

/// The terms under a key that follows from the job's salt, and that salt for each party.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    #[serde(with = "crate::bytes")]
    pub terms: Vec<u8>,
    pub salts: Vec<Sealed>,
}

fn terms_key(salt: &[u8; 32]) -> SecretKey {
    SecretKey(blake3::derive_key("priviot 1 terms", salt))
}

fn salt_context(job: &Job) -> Digest {
    Digest::of("priviot 1 salt", &[&job.hash().0])
}

fn altered() -> priviot_error::Error {
    Code::Tampered.error(
        "the terms are not those that the job's hash names",
        "the server altered them; do not join",
    )
}

impl Envelope {
    pub fn seal(job: &Job, salt: &[u8; 32], terms: &str) -> Result<Self> {
        Ok(Self {
            terms: terms_key(salt).seal(&job.hash().0, &padded(&encode(&terms), TERMS_BYTES_MIN)),
            salts: job
                .parties
                .iter()
                .map(|party| party.seal(salt_context(job), salt))
                .collect::<Result<_>>()?,
        })
    }

    pub fn open_salt(&self, job: &Job, party: &Identity, role: u16) -> Result<[u8; 32]> {
        let salt = self
            .salts
            .get(usize::from(role))
            .and_then(|sealed| party.open(salt_context(job), sealed));
        salt.and_then(|salt| salt[..].try_into().ok()).ok_or_else(altered)
    }

    pub fn open_terms(job: &Job, salt: &[u8; 32], sealed: &[u8]) -> Result<String> {
        let terms = terms_key(salt)
            .open(&job.hash().0, sealed)
            .and_then(|bytes| decode::<String>("the terms", &bytes).ok());
        terms.filter(|terms| Job::task_digest(salt, terms) == job.task).ok_or_else(altered)
    }
}

/// A conclusion for a recipient, and None for any other party. It repeats nothing that the party
/// has: neither the terms nor the evidence.
pub type Ending = Result<Option<Conclusion>>;

/// Only the party that sent an input, and the enclave that it attested, have this key.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReplyKey(pub(crate) SecretKey);

impl ReplyKey {
    pub fn seal(&self, job: &Job, ending: &Result<Option<&Conclusion>>) -> Vec<u8> {
        // The length of a circuit's result follows from the circuit, which the host knows.
        let bytes = if job.kind.is_circuit() {
            encode(ending)
        } else {
            padded(&encode(ending), crate::PADDED_BYTES_MIN)
        };
        self.0.seal(&job.hash().0, &bytes)
    }

    /// None unless the enclave sealed it under this key.
    pub fn open(&self, job: &Job, reply: &[u8]) -> Option<Ending> {
        Some(decode("the enclave's reply", &self.0.open(&job.hash().0, reply)?).flatten())
    }
}

/// What a party signs to have the host drop a job.
pub fn cancellation(job: Digest) -> Digest {
    Digest::of("priviot 1 cancellation", &[&job.0])
}
