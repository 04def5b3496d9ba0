//! What a sharded job adds. The enclave that the owner attested becomes the merger. For each scan
//! it attests one further enclave per shard, on the owner's behalf, and is attested by each.

use std::collections::BTreeSet;

use priviot_attest::{Policy, Profile, Verified};
use priviot_error::{Code, Error, Result, setting::ENGINE};
use priviot_frame::SenderId;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Attestation, Counts, Digest, Identity, Job, PADDED_BYTES_MIN, Sealed, SecretKey, Signature,
    VerifiedEnclave, decode, encode, padded,
};

pub const SHARDS_MAX: u32 = 256;

/// What a host with a scheduler proposes. It steers only the speed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub shards_max: u32,
    /// On average, in a shard.
    pub frames_min: u64,
}

/// The merger's call for one scan.
#[derive(Serialize, Deserialize)]
pub struct Round {
    pub nonce: [u8; 32],
    /// The senders of each shard.
    pub shards: Vec<Vec<SenderId>>,
}

/// An enclave that would take a shard. A retry brings another.
#[derive(Serialize, Deserialize)]
pub struct Candidate {
    pub shard: u32,
    pub attestation: Attestation,
}

/// A shard's result on its way to the merger. The numbers beside it are only the host's word.
#[derive(Serialize, Deserialize)]
pub struct Partial {
    pub shard: u32,
    pub frames: u64,
    #[serde(with = "crate::bytes")]
    pub sealed: Vec<u8>,
}

/// What the merger signs of one shard.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShardRecord {
    /// Places in the job's list of senders.
    pub senders: std::ops::Range<u64>,
    pub frames: Counts,
    /// A salted digest of the frames that each of its scans used.
    pub input: Digest,
    /// Those that got its keys. The owner's policy let them, which need not be the reader's.
    pub enclaves: Vec<Profile>,
}

/// The owner's leave for one merger to pass keys on, and to whom.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mandate {
    terms: Terms,
    signature: Signature,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Terms {
    /// JSON of the trust policy. With none, only the simulator will do.
    policy: Option<String>,
    /// An enclave has no clock, so evidence is judged as of the owner's.
    now_unix: u64,
    merger: Attestation,
    /// The one that the merger answered.
    nonce: [u8; 32],
}

/// One shard's work, sealed to its enclave and signed by the merger.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    sealed: Sealed,
    signature: Signature,
}

#[derive(Serialize, Deserialize)]
struct Assigned {
    mandate: Mandate,
    key: PartialKey,
    #[serde(with = "crate::bytes")]
    work: Vec<u8>,
}

/// Seals the result of one assignment, and of no other shard, scan or attempt.
#[derive(Clone, Serialize, Deserialize)]
pub struct PartialKey(SecretKey);

impl Terms {
    fn digest(&self, job: &Job) -> Digest {
        Digest::of("priviot 1 mandate", &[&job.hash().0, &encode(self)])
    }

    fn verify(&self, job: &Job, claim: &Attestation, nonce: &[u8; 32]) -> Result<Verified> {
        let Attestation { keys, evidence, collateral } = claim;
        let verified = match &self.policy {
            None => priviot_attest::verify_insecure_simulator(evidence, collateral, self.now_unix)?,
            Some(policy) => {
                let policy = serde_json::from_str(policy).map_err(|_| forged())?;
                priviot_attest::verify_hardware(evidence, collateral, &policy, self.now_unix)?
            }
        };
        VerifiedEnclave::new(&verified, job, keys, nonce)?;
        Ok(verified)
    }
}

/// An assignment, and what the merger keeps of it.
pub struct Handover {
    pub assignment: Assignment,
    pub key: PartialKey,
    pub enclave: Profile,
}

impl Mandate {
    /// `merger` has answered `nonce`, and the owner has verified that.
    pub fn new(
        job: &Job,
        owner: &Identity,
        policy: Option<&Policy>,
        merger: &Attestation,
        nonce: [u8; 32],
        now_unix: u64,
    ) -> Self {
        let json = |policy| serde_json::to_string(policy).expect("a policy has only string keys");
        let terms = Terms { policy: policy.map(json), now_unix, merger: merger.clone(), nonce };
        Self { signature: owner.sign(terms.digest(job)), terms }
    }

    /// Verifies an enclave's answer to a round's nonce, and seals `work` to it.
    pub fn assign(
        &self,
        job: &Job,
        merger: &Identity,
        candidate: &Attestation,
        nonce: &[u8; 32],
        work: &[u8],
    ) -> Result<Handover> {
        let verified = self.terms.verify(job, candidate, nonce).map_err(refused)?;
        let key = PartialKey(SecretKey::generate());
        let assigned = Assigned { mandate: self.clone(), key: key.clone(), work: work.into() };
        let message = padded(&encode(&assigned), PADDED_BYTES_MIN);
        drop(Zeroizing::new(assigned.work));
        let sealed = candidate.keys.seal(assignment_context(job), &message)?;
        let signature = merger.sign(assignment_digest(job, &sealed));
        Ok(Handover {
            assignment: Assignment { sealed, signature },
            key,
            enclave: verified.profile(),
        })
    }
}

fn assignment_context(job: &Job) -> Digest {
    Digest::of("priviot 1 assignment", &[&job.hash().0])
}

fn assignment_digest(job: &Job, sealed: &Sealed) -> Digest {
    Digest::of("priviot 1 sealed assignment", &[&job.hash().0, &encode(sealed)])
}

fn refused(error: Error) -> Error {
    error.within("the enclave of a shard is refused")
}

fn forged() -> Error {
    Code::Tampered.error(
        "the enclave of a shard got work that the job's merger did not send to it",
        format!("the scheduler swapped or altered it; try again, or use {}", ENGINE.to("local")),
    )
}

impl Assignment {
    /// Fails unless it comes from an enclave that the job's owner mandated, and whose evidence holds.
    pub fn open(&self, job: &Job, shard: &Identity) -> Result<(PartialKey, Zeroizing<Vec<u8>>)> {
        let message = shard.open(assignment_context(job), &self.sealed).ok_or_else(forged)?;
        let Assigned { mandate: Mandate { terms, signature }, key, work } =
            decode("a shard's assignment", &message)?;
        let work = Zeroizing::new(work);
        if !job.parties.first().is_some_and(|owner| owner.signed(terms.digest(job), &signature))
            || !terms.merger.keys.signed(assignment_digest(job, &self.sealed), &self.signature)
        {
            return Err(forged());
        }
        terms.verify(job, &terms.merger, &terms.nonce)?;
        Ok((key, work))
    }
}

impl PartialKey {
    pub fn seal(&self, result: &[u8]) -> Vec<u8> {
        self.0.seal(b"priviot 1 partial", &padded(result, PADDED_BYTES_MIN))
    }

    pub fn open(&self, sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        self.0.open(b"priviot 1 partial", sealed)
    }
}

/// Holds the enclaves of all shards to `policy`, and returns each warning once.
pub fn admit_all(
    shards: &[ShardRecord],
    policy: &Policy,
    now_unix: u64,
) -> Result<BTreeSet<String>> {
    let mut warnings = BTreeSet::new();
    for enclave in shards.iter().flat_map(|shard| &shard.enclaves) {
        warnings.extend(policy.admit(enclave, now_unix).map_err(refused)?);
    }
    Ok(warnings)
}

/// Whether the shards take the senders from the first on, with no gap or overlap, and their
/// frames add up to the job's.
pub(crate) fn is_partition(shards: &[ShardRecord], total: Counts) -> bool {
    let mut next = 0;
    let mut sum = Counts::default();
    let follow_on = shards.iter().all(|ShardRecord { senders, frames, .. }| {
        sum = sum.beside(*frames);
        !senders.is_empty() && std::mem::replace(&mut next, senders.end) == senders.start
    });
    shards.is_empty() || follow_on && sum == total
}
