//! The bodies of the calls for jobs of several parties, and for what a host keeps by hash.

use priviot_error::Error;
use priviot_job::{Digest, Envelope, Job, Signature};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Blob, Feed, WorkerKind};

/// Every piece of a blob but the last has this size.
pub const PIECE_BYTES: usize = 1 << 20;
const BATCHES_MAX: usize = 256;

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
    #[serde(deserialize_with = "few_batches")]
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

/// An empty batch takes one byte on the wire and 24 in memory, so they are counted as they come.
fn few_batches<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Blob>, D::Error> {
    struct Few;

    impl<'de> de::Visitor<'de> for Few {
        type Value = Vec<Blob>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(formatter, "at most {BATCHES_MAX} batches")
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Vec<Blob>, A::Error> {
            let mut batches = Vec::new();
            while let Some(batch) = items.next_element()? {
                if batches.len() == BATCHES_MAX {
                    return Err(de::Error::invalid_length(BATCHES_MAX + 1, &self));
                }
                batches.push(batch);
            }
            Ok(batches)
        }
    }

    deserializer.deserialize_seq(Few)
}
