//! What an entry can say. Entries hold these as JSON, so their names are a stored format.

use std::{collections::BTreeSet, num::NonZeroU32};

use priviot_api::TokenHash;
use priviot_attest::Policy;
use priviot_engine::Hole;
use priviot_frame::{Position, Schema, SenderId, Suite};
use priviot_job::{Digest, PublicKeys, Sealed, Signature};
use priviot_table::Recipe;
use serde::{Deserialize, Serialize};

use super::{Catalogue, Import, Label, Member, Role, SchemaRef, SealedRows, Stream, has_levels};

/// Members, streams and imports are named by their index, in the order in which they were added.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    MemberAdded(Member),
    /// A recovery key signs the head before its entry, so that it can tell its own catalogue later.
    RecoveryKeyAdded {
        member: Member,
        endorsement: Signature,
    },
    /// `exposes` marks the senders whose keys the member could know.
    MemberRemoved {
        member: usize,
        exposes: bool,
    },
    StreamAdded {
        name: String,
        public: PublicKeys,
    },
    /// Voids the stream's grants and enrolment keys.
    StreamKeyReplaced {
        stream: usize,
        public: PublicKeys,
    },
    StreamKeyGranted {
        stream: usize,
        member: Digest,
        key: Sealed,
    },
    StreamDeleted {
        stream: usize,
    },
    RetentionSet {
        stream: usize,
        seconds: Option<u64>,
    },
    VersionAdded {
        stream: usize,
        schema: Schema,
    },
    Labelled {
        stream: usize,
        label: Label,
    },
    ImportBegun {
        stream: usize,
        import: Import,
    },
    /// The levels that the schema's categories lack in the log. They lie beside it, as a sender's
    /// key does, and `secret` is their digest.
    LevelsSealed {
        id: SenderId,
        stream: usize,
        schema: SchemaRef,
        secret: Digest,
    },
    LevelsErased {
        stream: usize,
        schema: SchemaRef,
    },
    SendersAdded {
        stream: usize,
        import: Option<usize>,
        suite: Suite,
        epoch_length: u32,
        by_gateway: bool,
        enrolment_key: Option<Sealed>,
        senders: Vec<AddedSender>,
    },
    ImportFinished {
        stream: usize,
        import: usize,
        senders: Vec<(SenderId, SealedRows)>,
    },
    RecipeKept {
        stream: usize,
        recipe: Box<Recipe>,
    },
    SenderRevoked {
        stream: usize,
        sender: SenderId,
        last: Option<Position>,
        /// How many frames up to there the store had.
        frames: u64,
        /// The number of the store's last batch that counts.
        #[serde(default)]
        last_batch: Option<u64>,
    },
    SenderReplaced {
        stream: usize,
        sender: SenderId,
    },
    /// This enroller is a gateway that adopts devices for the stream. It may add optional fields to
    /// it, and the devices that it enrols wait.
    AdopterNamed {
        stream: usize,
        member: usize,
    },
    SendersAccepted {
        stream: usize,
        senders: Vec<SenderId>,
    },
    /// With the digests of their keys, wrapped anew under the stream's key.
    KeysRewrapped {
        stream: usize,
        senders: Vec<(SenderId, Digest)>,
    },
    /// The tombstone.
    Erased {
        stream: usize,
        cause: Cause,
        senders: Vec<Erased>,
    },
    /// The store was put back to this many entries, and the later ones were sent again.
    Republished {
        from: u64,
    },
    PolicySet(Policy),
    /// An admin gave their home this zone.
    TimezoneSet {
        zone: String,
    },
    AlertAdded {
        stream: usize,
        alert: Box<crate::Alert>,
    },
    AlertRemoved {
        stream: usize,
        name: String,
    },
    BudgetSet {
        stream: usize,
        total: crate::Epsilon,
    },
    SizeStated {
        stream: usize,
        size: crate::StatedSize,
    },
    Disclosed {
        stream: usize,
        disclosure: Box<crate::Disclosure>,
    },
    /// Its author answers for the token from now on.
    TokenIssued(TokenHash),
    TokenRevoked(TokenHash),
    /// Only for the audit trail.
    Queried {
        streams: Vec<usize>,
        action: Action,
        engine: String,
        detail: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct AddedSender {
    pub id: SenderId,
    pub device: String,
    /// The digest of the wrapped root key, which is stored beside the entry.
    pub(super) secret: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Erased {
    pub sender: SenderId,
    /// Frames from here on are kept. Without it the sender is erased whole.
    pub before: Option<Position>,
    #[serde(default)]
    pub cut: Option<Cut>,
    pub frames: u64,
}

/// Erased frames that come after kept ones, so that their keys stay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub holes: Vec<Hole>,
    /// The runs that they belong to if they are salted, and the last batch that brought one.
    /// A sealer that is restored may come to the same positions again, in a new run.
    pub runs: BTreeSet<NonZeroU32>,
    pub last_batch: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    DeviceErased,
    StreamDeleted,
    ImportUndone,
    Retention,
    LostInRestore,
    /// A later import has other values for those rows.
    Replaced,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Share,
    Export,
    Stats,
    Train,
    Predict,
    Join,
}

impl Change {
    pub fn is_allowed(&self, author: &Member, catalogue: &Catalogue) -> bool {
        let role = &author.role;
        role.is_admin()
            || match self {
                Self::VersionAdded { stream, schema } => {
                    catalogue.is_adopter(*stream, &author.keys)
                        && catalogue
                            .streams
                            .get(*stream)
                            .is_some_and(|own| own.is_extended_by(schema))
                }
                Self::Queried { streams, .. } => streams.iter().all(|&stream| role.reads(stream)),
                Self::Disclosed { stream, .. } => role.reads(*stream),
                Self::SendersAdded { import: None, .. } | Self::Labelled { .. } => {
                    *role == Role::Enroller
                }
                _ => false,
            }
    }

    pub(super) fn schema(&self) -> Option<&Schema> {
        match self {
            Self::VersionAdded { schema, .. } => Some(schema),
            Self::ImportBegun { import, .. } => Some(&import.schema),
            _ => None,
        }
    }

    pub(super) fn changes_senders(&self) -> bool {
        use Change::*;
        matches!(
            self,
            MemberRemoved { .. }
                | SenderRevoked { .. }
                | SenderReplaced { .. }
                | KeysRewrapped { .. }
                | Erased { .. }
                | StreamKeyReplaced { .. }
        )
    }
}

impl Stream {
    /// Whether that is the newest version with more fields, none of which a row needs.
    fn is_extended_by(&self, schema: &Schema) -> bool {
        let newest = self.versions.last().filter(|_| self.versions.len() < u8::MAX.into());
        newest.is_some_and(|newest| {
            let added = schema.fields.strip_prefix(&newest.fields[..]);
            added.is_some_and(|added| added.iter().all(|field| field.optional))
                && schema.time_field == newest.time_field
                && !has_levels(schema)
                && crate::fields::merge(self.schemas().chain([schema])).is_ok()
        })
    }
}
