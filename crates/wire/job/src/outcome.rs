//! How a job ends. A failure is signed and sealed like a result, so that the host can neither read
//! its cause nor make one up.

use priviot_error::{Code, Error, Result, setting::ENGINE};
use serde::{Deserialize, Serialize};

use crate::{
    Digest, Disclosure, Identity, Job, PADDED_BYTES_MIN, PublicKeys, Sealed, Signature, decode,
    encode, padded, shards::ShardRecord,
};

/// Of the first pass. `read` is the sum of the next three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    pub read: u64,
    pub used: u64,
    pub duplicate: u64,
    pub rejected: u64,
    pub passes: u64,
}

impl Counts {
    /// With those of another party's frames, or another shard's.
    pub fn beside(self, other: Self) -> Self {
        Self {
            read: self.read.saturating_add(other.read),
            used: self.used.saturating_add(other.used),
            duplicate: self.duplicate.saturating_add(other.duplicate),
            rejected: self.rejected.saturating_add(other.rejected),
            passes: self.passes.max(other.passes),
        }
    }
}

/// What the engine signs for a receipt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    pub job: Digest,
    pub input: Digest,
    pub result: Digest,
    pub frames: Counts,
    /// Empty unless the job was sharded. Each of them counted once in each pass.
    pub shards: Vec<ShardRecord>,
}

impl Statement {
    pub fn digest(&self) -> Digest {
        Digest::of("priviot 1 statement", &[&encode(self)])
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Conclusion {
    pub statement: Statement,
    pub signature: Signature,
    pub disclosure: Disclosure,
    /// What the engine saw of each sender, for the owner alone.
    #[serde(with = "crate::bytes")]
    pub coverage: Vec<u8>,
}

impl Conclusion {
    pub fn new(
        job: &Job,
        signer: &Identity,
        disclosure: Disclosure,
        frames: Counts,
        shards: Vec<ShardRecord>,
        coverage: Vec<u8>,
    ) -> Self {
        let (input, result) = disclosure.digests();
        let statement = Statement { job: job.hash(), input, result, frames, shards };
        Self { signature: signer.sign(statement.digest()), statement, disclosure, coverage }
    }
}

/// A conclusion or a failure, on its way through the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    sealed: Sealed,
    signature: Signature,
}

fn context(job: &Job) -> Digest {
    Digest::of("priviot 1 outcome", &[&job.hash().0])
}

fn digest(job: &Job, sealed: &Sealed) -> Digest {
    Digest::of("priviot 1 sealed outcome", &[&job.hash().0, &encode(sealed)])
}

impl Outcome {
    pub fn seal(
        job: &Job,
        enclave: &Identity,
        recipient: &PublicKeys,
        ending: &Result<Conclusion>,
    ) -> Result<Self> {
        let sealed = recipient.seal(context(job), &padded(&encode(ending), PADDED_BYTES_MIN))?;
        Ok(Self { signature: enclave.sign(digest(job, &sealed)), sealed })
    }

    pub fn open(
        &self,
        job: &Job,
        enclave: &PublicKeys,
        recipient: &Identity,
    ) -> Result<Conclusion> {
        let ending = (enclave.signed(digest(job, &self.sealed), &self.signature))
            .then(|| recipient.open(context(job), &self.sealed))
            .flatten()
            .ok_or_else(|| {
                Code::Tampered.error(
                    "the result does not come from the enclave that was attested for this job",
                    format!(
                        "the server swapped or altered it; try again, or use {}",
                        ENGINE.to("local")
                    ),
                )
            })?;
        decode::<Result<Conclusion, Error>>("the enclave's result", &ending)?
    }
}
