//! Proof, to be checked offline, of which job gave which result and where it ran.

use priviot_attest::{Policy, Verified};
use priviot_error::{Code, Result, setting::MEASUREMENT};
use serde::{Deserialize, Serialize};

use crate::{Attestation, Conclusion, Digest, Job, Signature, Statement, VerifiedEnclave};

const FORMAT: u64 = 1;

/// What the digests of a receipt stand for. A receipt verifies without it, and then shows nothing
/// about the readings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Disclosure {
    #[serde(with = "crate::bytes")]
    pub salt: [u8; 32],
    /// JSON, as the engine got it.
    pub task: String,
    /// Of the frames that were used, and their arrival times.
    pub frames: Digest,
    /// JSON, as the engine gave it.
    pub result: String,
}

impl Disclosure {
    pub(crate) fn digests(&self) -> (Digest, Digest) {
        (
            Digest::of("priviot 1 frames", &[&self.salt, &self.frames.0]),
            Digest::of("priviot 1 result", &[&self.salt, self.result.as_bytes()]),
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    pub format: u64,
    pub job: Job,
    pub statement: Statement,
    pub signature: Signature,
    /// When the owner checked the evidence, by the owner's clock. Nothing signs this.
    pub attested_at: u64,
    /// Absent for a local run, whose statement the owner signs.
    pub attestation: Option<Attestation>,
    #[serde(with = "crate::bytes")]
    pub nonce: [u8; 32],
    pub disclosure: Option<Disclosure>,
}

impl Receipt {
    pub fn new(
        job: Job,
        conclusion: Conclusion,
        attestation: Option<Attestation>,
        nonce: [u8; 32],
        attested_at: u64,
    ) -> Self {
        let Conclusion { statement, signature, disclosure, .. } = conclusion;
        let disclosure = Some(disclosure);
        Self {
            format: FORMAT,
            job,
            statement,
            signature,
            attested_at,
            attestation,
            nonce,
            disclosure,
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(self).expect("a receipt has only string keys")
    }

    pub fn from_json(json: &[u8]) -> Result<Self> {
        let malformed = |error: serde_json::Error| {
            Code::BadInput.error(
                format!("this is not a receipt: {error}"),
                "`priviot receipt list` shows this home's receipts",
            )
        };
        priviot_json::parse("the receipt", FORMAT, json, malformed)
    }

    /// Whether verifying it takes the owner's trust policy.
    pub fn claims_hardware(&self) -> bool {
        self.attestation
            .as_ref()
            .is_some_and(|claim| !priviot_attest::is_simulated(&claim.evidence))
    }

    /// For a verifier who expects a measurement: only hardware has one.
    pub fn require_hardware(&self) -> Result<()> {
        if self.claims_hardware() {
            return Ok(());
        }
        let place = match self.attestation {
            Some(_) => "in the insecure simulator",
            None => "on its owner's own machine",
        };
        Err(Code::TrustRefused.error(
            format!("the receipt has no measurement to check, since its job ran {place}"),
            format!(
                "ask for a receipt of `--engine enclave`, or verify this one with no {MEASUREMENT}"
            ),
        ))
    }

    /// The verdict on its evidence as of `at_unix`, or None for a local run.
    pub fn verify(&self, policy: &Policy, at_unix: u64) -> Result<Option<Verified>> {
        self.job.check()?;
        let (verified, signer) = match &self.attestation {
            None => (None, &self.job.parties[0]),
            Some(Attestation { keys, evidence, collateral }) => {
                let verified = if self.claims_hardware() {
                    crate::shards::admit_all(&self.statement.shards, policy, at_unix)?;
                    priviot_attest::verify_hardware(evidence, collateral, policy, at_unix)?
                } else {
                    priviot_attest::verify_insecure_simulator(evidence, collateral, at_unix)?
                };
                VerifiedEnclave::new(&verified, &self.job, keys, &self.nonce)?;
                (Some(verified), keys)
            }
        };
        let statement = &self.statement;
        let matches = |disclosure: &Disclosure| {
            disclosure.digests() == (statement.input, statement.result)
                && Job::task_digest(&disclosure.salt, &disclosure.task) == self.job.task
        };
        let cause = if !signer.signed(statement.digest(), &self.signature) {
            "the receipt's signature does not match its statement"
        } else if statement.job != self.job.hash() {
            "the receipt's statement is about another job"
        } else if !crate::shards::is_partition(&statement.shards, statement.frames) {
            "the receipt's shards do not count each sender once"
        } else if !self.disclosure.as_ref().is_none_or(matches) {
            "the task or the result in the receipt is not the one that was signed"
        } else {
            return Ok(verified);
        };
        Err(Code::TrustRefused
            .error(cause, "the receipt was altered; get it again from whoever ran the job"))
    }
}
