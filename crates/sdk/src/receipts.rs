//! The receipts of jobs. They are listed and verified with no word to the store.

use std::path::PathBuf;

use jiff::Timestamp;
use priviot_attest::{Policy, Trust};
use priviot_catalogue::{ReceiptFile, Receipts, remembered_catalogue};
use priviot_error::Result;
use priviot_job::{Counts, Digest, Disclosure, JobId, JobKind, Receipt, shards::ShardRecord};
use serde::Serialize;

use crate::{
    Owner, Request, User,
    evidence::{Expected, Verdict},
    stores,
};

pub use priviot_catalogue::ReceiptInfo;

/// Of this home, oldest first.
pub struct ListReceipts;

impl Request for ListReceipts {
    type Reply = Vec<ReceiptInfo>;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Self::Reply> {
        let home = owner.home()?;
        home.settings()?;
        let (receipts, warnings) = Receipts::of(&home).list()?;
        user.warn_all(&warnings);
        Ok(receipts)
    }
}

/// Derives a receipt's trust level from its evidence.
pub struct VerifyReceipt {
    /// A file, or the id of one of this home's jobs.
    pub receipt: PathBuf,
    /// Without it, hardware evidence is held to the home's policy.
    pub expected: Option<Expected>,
    /// In Unix seconds. When the receipt says that its evidence was checked, unless set.
    pub at: Option<u64>,
}

#[derive(Serialize)]
pub struct VerifiedReceipt {
    pub trust: Trust,
    /// It has no evidence, and the job's own party signed it.
    pub self_asserted: bool,
    pub job: JobId,
    pub job_hash: Digest,
    pub kind: JobKind,
    /// The fingerprint of the first.
    pub party: Digest,
    pub frames: Counts,
    pub shards: Vec<ShardRecord>,
    pub checked_at: Option<Timestamp>,
    pub evidence: Option<Verdict>,
    /// These three are None unless the receipt discloses them.
    pub oblivious: Option<bool>,
    pub task: Option<serde_json::Value>,
    pub result: Option<serde_json::Value>,
}

impl VerifyReceipt {
    fn read(&self, owner: &Owner, user: &dyn User) -> Result<Receipt> {
        let home = owner.home().ok();
        let own = home
            .as_ref()
            .filter(|_| !self.receipt.exists())
            .and_then(|home| Receipts::of(home).path_of(&self.receipt));
        let file = ReceiptFile::read(own.as_ref().unwrap_or(&self.receipt))?;
        if file.is_sealed() && home.is_some_and(|home| home.settings().is_ok()) {
            return Ok(file.open(&owner.identity(user)?));
        }
        Ok(file.into_receipt())
    }

    fn policy(&self, receipt: &Receipt, owner: &Owner, user: &dyn User) -> Result<Policy> {
        if self.expected.is_some() {
            receipt.require_hardware()?;
        }
        match (receipt.attestation.as_ref().filter(|_| receipt.claims_hardware()), &self.expected) {
            (None, _) => Ok(Policy::default()),
            (Some(attestation), Some(expected)) => expected.policy(&attestation.evidence),
            (Some(_), None) => {
                let identity = owner.identity(user)?;
                let home = owner.home()?;
                remembered_catalogue(&home, &identity, &*stores::open_log(&home)?)?.trust_policy()
            }
        }
    }
}

impl Request for VerifyReceipt {
    type Reply = VerifiedReceipt;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<VerifiedReceipt> {
        let receipt = self.read(owner, user)?;
        let at = self.at.unwrap_or(receipt.attested_at);
        let verified = receipt.verify(&self.policy(&receipt, owner, user)?, at)?;
        let Receipt { job, statement, disclosure, .. } = receipt;
        let shown = |part: fn(&Disclosure) -> &str| {
            serde_json::from_str::<serde_json::Value>(part(disclosure.as_ref()?)).ok()
        };
        let task = shown(|disclosure| &disclosure.task);
        let result = shown(|disclosure| &disclosure.result);
        Ok(VerifiedReceipt {
            trust: verified.as_ref().map_or(Trust::Local, |verified| verified.trust()),
            self_asserted: verified.is_none(),
            job: job.id,
            job_hash: job.hash(),
            kind: job.kind,
            party: job.parties[0].fingerprint(),
            frames: statement.frames,
            shards: statement.shards,
            checked_at: i64::try_from(at).ok().and_then(|at| Timestamp::from_second(at).ok()),
            evidence: verified.map(|verified| verified.findings().clone().into()),
            oblivious: result.as_ref().and_then(|result| result["oblivious"].as_bool()),
            task,
            result,
        })
    }
}
