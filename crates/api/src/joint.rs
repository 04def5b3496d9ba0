//! The bodies of the calls for jobs of several parties, and for what a host keeps by hash.

use priviot_error::Error;
use priviot_job::{Digest, Envelope, Job, Signature};
use serde::{Deserialize, Serialize};

use crate::{Blob, Feed, WorkerKind};

/// Every piece of a blob but the last has this size.
pub const PIECE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub job: Job,
    pub worker: WorkerKind,
    /// Unix seconds, by which all must have joined.
    pub deadline: u64,
    pub envelope: Envelope,
}

/// Signed, so that a card alone does not show whom its holder works with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invitee {
    pub keys: priviot_job::PublicKeys,
    pub signature: Signature,
}

impl Invitee {
    pub fn request() -> Digest {
        Digest::of("priviot 1 invitations", &[])
    }
}

/// Such a job is named by its hash, so whoever has the name can check the rest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct JointRef {
    pub job: Digest,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Challenge {
    pub job: Digest,
    #[serde(with = "priviot_job::bytes")]
    pub nonce: [u8; 32],
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Inquiry {
    pub job: Digest,
    pub role: u16,
    /// Wait up to half a minute for the job to end.
    pub wait: bool,
}

/// Some or all of a party's input. It travels as postcard, since a small device pays for each byte.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub inquiry: Inquiry,
    /// Starts the input, or starts it again.
    pub greeting: Option<Blob>,
    pub batches: Vec<Blob>,
    /// Of the caller's own frames, with the last batch.
    pub feed: Option<Feed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// For these roles.
    Waiting(Vec<u16>),
    Running,
    /// With the enclave's reply to the role that asked.
    Ended(Blob),
    /// Without these roles.
    TimedOut(Vec<u16>),
    /// By this role.
    Cancelled(u16),
    Failed(Error),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cancellation {
    pub job: Digest,
    pub role: u16,
    pub signature: Signature,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BlobRef {
    pub digest: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub digest: Digest,
    pub number: u32,
    pub bytes: Blob,
}
