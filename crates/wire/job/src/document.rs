use std::fmt;

use priviot_attest::{Collateral, Evidence};
use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Digest, PublicKeys, encode};

const FORMAT: u32 = 1;
const PARTIES_MAX: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobId(#[serde(with = "crate::bytes")] pub [u8; 16]);

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    Coverage,
    Statistics,
    Training,
    Prediction,
    JointStatistics,
    JointTraining,
    Circuit,
    Rule,
}

impl JobKind {
    /// Whether it has terms, and waits for each of its parties.
    pub fn is_joint(self) -> bool {
        matches!(self, Self::JointStatistics | Self::JointTraining) || self.is_circuit()
    }

    pub fn is_circuit(self) -> bool {
        matches!(self, Self::Circuit | Self::Rule)
    }
}

/// What everyone agrees to. The host sees all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub format: u32,
    pub id: JobId,
    pub kind: JobKind,
    /// A salted digest of the task, which travels sealed.
    pub task: Digest,
    pub memory_bytes: u64,
    /// All who must consent, the recipients too. A party's role is its index.
    pub parties: Vec<PublicKeys>,
    pub recipients: Vec<PublicKeys>,
}

impl Job {
    /// A job of one owner, who alone gets the result.
    pub fn new(kind: JobKind, task: Digest, memory_bytes: u64, owner: &PublicKeys) -> Self {
        let parties = vec![owner.clone()];
        let recipients = vec![owner.clone()];
        Self {
            format: FORMAT,
            id: JobId(crate::random()),
            kind,
            task,
            memory_bytes,
            parties,
            recipients,
        }
    }

    pub fn hash(&self) -> Digest {
        Digest::of("priviot 1 job", &[&encode(self)])
    }

    pub fn task_digest(salt: &[u8; 32], task: &str) -> Digest {
        Digest::of("priviot 1 task", &[salt, task.as_bytes()])
    }

    pub fn check(&self) -> Result<()> {
        if self.format != FORMAT {
            return Err(Error::newer_format("the job", self.format));
        }
        let parties_max = if self.kind.is_joint() { PARTIES_MAX } else { 1 };
        if self.parties.len() > parties_max {
            let cause = format!("this kind of job has at most {parties_max} parties");
            return Err(Code::Limit.error(cause, "split the job"));
        }
        if !(1..=self.parties.len()).contains(&self.recipients.len()) {
            let parties = self.parties.len();
            let recipients = self.recipients.len();
            let cause = format!("the job has {parties} parties and {recipients} recipients");
            let hint = "name at least one party as a recipient, and none twice";
            return Err(Code::BadInput.error(cause, hint));
        }
        let distinct =
            std::collections::BTreeSet::from_iter(self.parties.iter().map(|party| party.signing));
        if distinct.len() < self.parties.len() {
            return Err(Code::Usage.error("two parties have one card", "give each party its own"));
        }
        if !self.recipients.iter().all(|recipient| self.parties.contains(recipient)) {
            return Err(Code::TrustRefused.error(
                "a recipient is no party, so the job was altered",
                "do not trust this server",
            ));
        }
        Ok(())
    }
}

/// An enclave's answer to a party's nonce. Nothing in it is verified yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attestation {
    /// Made for this job alone.
    pub keys: PublicKeys,
    pub evidence: Evidence,
    /// Added by the host.
    pub collateral: Collateral,
}

impl Attestation {
    /// What the evidence must carry: it binds the keys to the job, then repeats the nonce.
    pub fn report_data(job: &Job, keys: &PublicKeys, nonce: &[u8; 32]) -> [u8; 64] {
        let binding = Digest::of("priviot 1 evidence", &[&job.hash().0, &keys.fingerprint().0]);
        std::array::from_fn(|byte| if byte < 32 { binding.0[byte] } else { nonce[byte - 32] })
    }
}
