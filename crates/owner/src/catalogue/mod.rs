//! The catalogue: what its entries add up to.

mod change;
mod entry;

use priviot_api::Blob;
use priviot_engine::Commitment;
use priviot_error::{Code, Error, Result};
use priviot_frame::{Key, Position, Schema, SenderId, Suite};
use priviot_job::{Digest, Identity, PublicKeys, Sealed};
use serde::{Deserialize, Serialize};

pub use change::{Change, Draft, NewSender, SealedRows};

use crate::secret::SecretKey;

#[derive(Clone, Serialize, Deserialize)]
pub struct Catalogue {
    /// Seals the entries. Every member has it.
    key: SecretKey,
    pub length: u64,
    /// The digests of the first entry and the last.
    pub id: Digest,
    pub head: Digest,
    pub members: Vec<Member>,
    pub streams: Vec<Stream>,
    /// A [`priviot_attest::Policy`] as JSON, which the cache's encoding could not hold otherwise.
    pub policy: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub keys: PublicKeys,
    pub recovery: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stream {
    pub name: String,
    /// The stream's key for each member that has it, by fingerprint.
    grants: Vec<(Digest, Sealed)>,
    /// The schemas of live devices, from version 1.
    pub versions: Vec<Schema>,
    pub imports: Vec<Import>,
    /// In the order of enrolment.
    pub senders: Vec<Sender>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    pub file: String,
    pub digest: Digest,
    pub schema: Schema,
    /// Its name and its place among the file's columns. Its values are the senders' names.
    pub device_column: Option<(String, usize)>,
    /// It may finish even if the stream has the same content by then.
    pub again: bool,
    /// Unix seconds. Until it is set, the import does not exist for any query.
    pub finished_at: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sender {
    pub id: SenderId,
    pub device: String,
    pub suite: Suite,
    pub epoch_length: u32,
    /// The root key, under the stream's key.
    #[serde(with = "priviot_job::bytes")]
    wrapped_key: Vec<u8>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Origin {
    Live,
    /// With the last frame that still counts, if any does.
    Revoked(Option<Position>),
    /// An index into the stream's imports, and what was sealed once it has finished.
    Import(usize, Option<SealedRows>),
}

impl Stream {
    /// An import that never finished leaves no stream behind.
    pub fn exists(&self) -> bool {
        !self.versions.is_empty() || self.finished_imports().next().is_some()
    }

    pub fn finished_imports(&self) -> impl Iterator<Item = &Import> {
        self.imports.iter().filter(|import| import.finished_at.is_some())
    }

    pub fn schemas(&self) -> impl Iterator<Item = &Schema> {
        self.versions.iter().chain(self.finished_imports().map(|import| &import.schema))
    }

    pub fn visible_senders(&self) -> impl Iterator<Item = &Sender> {
        self.senders.iter().filter(|sender| !matches!(sender.origin, Origin::Import(_, None)))
    }
}

impl Sender {
    pub fn commitment(&self) -> Option<Commitment> {
        if let Origin::Import(_, Some(sealed)) = self.origin {
            Some(sealed.commitment)
        } else {
            None
        }
    }

    pub fn root_key(&self, stream_key: &SecretKey) -> Result<Key> {
        let key = stream_key.open(&key_context(self.id), &self.wrapped_key);
        key.and_then(|key| key[..].try_into().ok().map(Key::new))
            .ok_or_else(|| unusable(format!("the key of device {:?} does not open", self.device)))
    }
}

fn key_context(sender: SenderId) -> Vec<u8> {
    [&b"priviot 1 root key"[..], &sender.0.to_be_bytes()].concat()
}

fn wrap(stream_key: &SecretKey, sender: SenderId, root: &Key) -> Blob {
    Blob(stream_key.seal(&key_context(sender), root.expose()))
}

fn grant_context(stream: usize) -> Digest {
    Digest::of("priviot 1 stream key", &[&(stream as u64).to_le_bytes()])
}

fn unusable(reason: impl std::fmt::Display) -> Error {
    Code::Tampered.error(
        format!("the catalogue is refused: {reason}"),
        "the store is damaged or the server misbehaves; restore the store from a backup",
    )
}

impl Catalogue {
    /// One with no entry yet.
    pub fn generate() -> Self {
        Self::with_key(SecretKey::generate())
    }

    fn with_key(key: SecretKey) -> Self {
        let (id, head) = Default::default();
        Self { key, length: 0, id, head, members: Vec::new(), streams: Vec::new(), policy: None }
    }

    /// Whether or not it [exists](Stream::exists) yet.
    pub fn stream_index(&self, name: &str) -> Option<usize> {
        self.streams.iter().position(|stream| stream.name == name)
    }

    pub fn stream(&self, name: &str) -> Result<(usize, &Stream)> {
        let found = self.stream_index(name).map(|index| (index, &self.streams[index]));
        found.filter(|(_, stream)| stream.exists()).ok_or_else(|| {
            let existing = self.streams.iter().filter(|stream| stream.exists());
            Error::unknown_name("stream", name, existing.map(|stream| stream.name.as_str()))
        })
    }

    pub fn stream_key(&self, index: usize, identity: &Identity) -> Result<SecretKey> {
        let (stream, member) = (&self.streams[index], identity.public().fingerprint());
        let grant = stream.grants.iter().find(|(holder, _)| *holder == member);
        grant
            .and_then(|(_, sealed)| {
                SecretKey::from_slice(&identity.open(grant_context(index), sealed)?)
            })
            .ok_or_else(|| {
                Code::Denied.error(
                    format!("this home has no key for stream {:?}", stream.name),
                    "run `priviot recover` in a new home",
                )
            })
    }
}
