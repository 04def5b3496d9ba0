//! What the catalogue holds of one stream: its schemas, imports, labels and senders.

use priviot_engine::Commitment;
use priviot_error::{Code, Result};
use priviot_frame::{Position, Schema, SenderId, Suite};
use priviot_job::{Digest, PublicKeys, Sealed};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Stream {
    pub name: String,
    /// The stream's key is the seed of these.
    pub(super) public: PublicKeys,
    /// The stream's key for each member that has it, by fingerprint.
    pub(super) grants: Vec<(Digest, Sealed)>,
    /// Keys under which enrollers wrapped root keys, sealed to `public`.
    pub(super) enrolment_keys: Vec<Sealed>,
    /// The schemas of live devices, from version 1.
    pub versions: Vec<Schema>,
    pub imports: Vec<Import>,
    pub labels: Vec<Label>,
    pub retention_seconds: Option<u64>,
    pub deleted: bool,
    /// In the order of enrolment. The cache keeps them apart, since there can be millions.
    #[serde(skip)]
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
    /// All of its frames are erased.
    pub undone: bool,
}

/// From this time on, in microseconds, the device has this value under this name, or none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub device: String,
    pub name: String,
    pub value: Option<String>,
    pub from: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sender {
    pub id: SenderId,
    pub device: String,
    pub suite: Suite,
    pub epoch_length: u32,
    /// A gateway seals for it, and so sees its readings.
    pub by_gateway: bool,
    pub origin: Origin,
    /// Earlier frames are erased.
    pub first: Position,
    pub erased_frames: u64,
    pub frames_when_revoked: Option<u64>,
    /// An index into the members.
    pub(super) enrolled_by: usize,
    /// A member who has left could know its key.
    pub exposed: bool,
    /// The chain key of the epoch of `first`, under the stream's key or one of its enrolment keys.
    #[serde(with = "priviot_job::bytes")]
    pub(super) wrapped_key: Vec<u8>,
    pub(super) enrolment_key: Option<usize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Origin {
    Live,
    /// With the last frame that still counts, if any does.
    Revoked(Option<Position>),
    /// An index into the stream's imports, and what was sealed once it has finished.
    Import(usize, Option<SealedRows>),
    /// It has neither frames nor a key. With its import, if it came from one.
    Erased(Option<usize>),
    /// Its device has a new key. Its frames count until the first under that key arrives.
    Replaced,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SealedRows {
    pub commitment: Commitment,
    pub rows: u64,
    /// The earliest and latest time, in microseconds.
    pub times: Option<(i64, i64)>,
}

impl Stream {
    /// An import that never finished leaves no stream behind.
    pub fn exists(&self) -> bool {
        !self.deleted
            && (!self.versions.is_empty()
                || self.imports.iter().any(|import| import.finished_at.is_some()))
    }

    pub fn finished_imports(&self) -> impl Iterator<Item = &Import> {
        self.imports.iter().filter(|import| import.finished_at.is_some() && !import.undone)
    }

    pub fn schemas(&self) -> impl Iterator<Item = &Schema> {
        self.versions.iter().chain(self.finished_imports().map(|import| &import.schema))
    }

    /// Fails if an import that is about to finish has a sender that was erased, or whose key a
    /// member who has left could know.
    pub fn check_reserved(&self, senders: impl Iterator<Item = SenderId>) -> Result<()> {
        let reserved: std::collections::HashSet<_> = senders.collect();
        let is_void = |sender: &Sender| sender.is_erased() || sender.exposed;
        if self.senders.iter().any(|sender| is_void(sender) && reserved.contains(&sender.id)) {
            return Err(Code::Conflict.error(
                "another command erased in this stream, or removed a member, meanwhile",
                "nothing has landed; run this one again",
            ));
        }
        Ok(())
    }

    pub fn visible_senders(&self) -> impl Iterator<Item = &Sender> {
        self.senders.iter().filter(|sender| match sender.origin {
            Origin::Import(_, sealed) => sealed.is_some(),
            Origin::Erased(Some(_)) => sender.erased_frames > 0,
            _ => true,
        })
    }
}

impl Sender {
    /// The index of its import, unless it is live or erased.
    pub fn import(&self) -> Option<usize> {
        if let Origin::Import(import, _) = self.origin { Some(import) } else { None }
    }

    pub fn commitment(&self) -> Option<Commitment> {
        if let Origin::Import(_, Some(sealed)) = self.origin {
            Some(sealed.commitment)
        } else {
            None
        }
    }

    pub fn is_active(&self) -> bool {
        matches!(self.origin, Origin::Live)
    }

    /// Whether a frame that arrives now may count.
    pub fn is_open(&self) -> bool {
        matches!(self.origin, Origin::Live | Origin::Replaced)
    }

    pub fn is_erased(&self) -> bool {
        matches!(self.origin, Origin::Erased(_))
    }
}
