//! The JSON bodies of the HTTP API.

use base64::{Engine, prelude::BASE64_STANDARD};
use priviot_error::Error;
use priviot_frame::{Epoch, Header, Position, Record, SenderId};
use priviot_job::{Attestation, Digest, Job, JobId};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::TokenHash;

/// The largest JSON request: room for a million senders.
pub const REQUEST_BYTES_MAX: usize = 256 << 20;

/// Ciphertext, written as Base64 in JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob(pub Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return serializer.serialize_bytes(&self.0);
        }
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return priviot_job::bytes::deserialize(deserializer).map(Self);
        }
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Nothing {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewOwner {
    /// Of the owner's first tokens.
    pub tokens: Vec<TokenHash>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Owner,
    /// May read and append, but neither remove anything nor manage tokens.
    Member,
    /// May only send frames.
    Ingest,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TokenRecord {
    pub hash: TokenHash,
    pub scope: Scope,
    pub revoked: bool,
}

/// One entry of the catalogue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub number: u64,
    pub sealed: Blob,
    /// Wrapped root keys. They lie outside the hash chain, so that each can be destroyed.
    /// One that a sender has already is replaced.
    pub secrets: Vec<(SenderId, Blob)>,
    /// The senders whose keys go with this entry.
    #[serde(default)]
    pub destroys: Vec<SenderId>,
}

impl Entry {
    pub fn digest(&self) -> Digest {
        Digest::of("priviot 1 entry", &[&self.sealed.0])
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EntriesFrom {
    pub number: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entries {
    /// The digest of the entry before the one asked for, if there is one.
    pub previous: Option<Digest>,
    pub entries: Vec<Entry>,
    /// Later entries did not fit in this reply.
    pub more: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ingested {
    /// Frames that are now durable.
    pub stored: u64,
    /// Items that are no frames, and were dropped.
    pub malformed: u64,
}

/// The store cannot tell which frames are authentic, so the owner lists them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Purge {
    pub token: TokenHash,
    /// Frames at these positions stay.
    pub authentic: Vec<Stretch>,
    /// The [digests](Purge::digest) of forgeries at those same positions, which go all the same.
    pub forged: Vec<Digest>,
}

impl Purge {
    pub fn digest(sender: SenderId, record: &Record<'_>) -> Digest {
        let header = Header { sender, position: record.position }.to_bytes();
        Digest::of("priviot 1 forged frame", &[&header, record.body])
    }
}

/// A sender's frames between two positions, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stretch {
    pub sender: SenderId,
    pub first: Position,
    pub last: Position,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Purged {
    pub frames: u64,
}

/// A sender's frames from a position to the end of an epoch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    pub sender: SenderId,
    pub first: Position,
    pub last: Epoch,
}

impl Span {
    pub fn contains(&self, position: Position) -> bool {
        position >= self.first && position.epoch <= self.last
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spans {
    pub spans: Vec<Span>,
}

/// What the store claims to hold. Nothing authenticates it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inventory {
    /// The number of the latest batch.
    pub cursor: u64,
    /// For each span, its epochs in order, each with about its number of frames.
    pub epochs: Vec<Vec<(Epoch, u64)>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NewsSince {
    /// The number of a batch.
    pub after: u64,
    /// If that is the latest, wait up to a second for another.
    #[serde(default)]
    pub wait: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct News {
    /// The number of the latest batch.
    pub cursor: u64,
    /// Each sender with later frames, and a position at or before the first of them.
    pub senders: Vec<(SenderId, Position)>,
}

/// The frames of one pass. The cursor keeps later arrivals out, so that all passes agree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feed {
    pub cursor: u64,
    pub spans: Vec<Span>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Senders {
    /// All their frames.
    pub senders: Vec<SenderId>,
    /// Their frames before a position.
    #[serde(default)]
    pub before: Vec<(SenderId, Position)>,
    #[serde(default)]
    pub stretches: Vec<Stretch>,
    /// If set, frames that came in a later batch stay.
    #[serde(default)]
    pub last_batch: Option<u64>,
}

/// Only a request: the owner learns what really runs from the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkerKind {
    Enclave,
    InsecureSimulator,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenJob {
    pub job: Job,
    pub worker: WorkerKind,
    #[serde(with = "priviot_job::bytes")]
    pub nonce: [u8; 32],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opened {
    pub attestation: Attestation,
    /// What the worker says that its platform lacks.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobInput {
    pub job: JobId,
    pub message: Blob,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartJob {
    pub job: JobId,
    pub feed: Feed,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct JobRef {
    pub job: JobId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobStatus {
    Running(Progress),
    /// An encoded [`priviot_job::Outcome`].
    Ended(Blob),
    Failed(Error),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// Counted from one.
    pub pass: u64,
    /// Sent in this pass.
    pub frames: u64,
}
