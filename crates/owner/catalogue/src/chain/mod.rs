//! The catalogue: what its entries add up to.

mod apply;
mod change;
mod draft;
mod entry;
mod keys;
mod levels;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use priviot_api::{Scope, TokenHash, TokenRecord};
use priviot_engine::Holes;
use priviot_error::{Code, Error, Result};
use priviot_frame::SenderId;
use priviot_job::{Digest, PublicKeys, SecretKey};
use priviot_table::Recipe;
use serde::{Deserialize, Serialize};

pub use change::{Action, Cause, Change, Cut, Erased};
pub use draft::{Draft, NewSender, NewSenders, OlderSenders, check_name};
pub use entry::Witness;
pub use levels::{SchemaRef, has_levels, without_erased_levels};
pub use stream::{Import, Label, Origin, SealedRows, Sender, Stream};

#[derive(Clone, Serialize, Deserialize)]
pub struct Catalogue {
    /// Seals the entries. Every member has it.
    key: SecretKey,
    /// While the log is replayed for a member who joined late: the keys still to come, last first.
    #[serde(skip)]
    later_keys: Vec<SecretKey>,
    pub length: u64,
    /// The digests of the first entry and the last.
    pub id: Digest,
    pub head: Digest,
    /// The length after the last entry that changed a sender, rather than add one.
    pub senders_changed_at: u64,
    /// The length after the last entry that erased frames or admitted their loss.
    pub erased_at: u64,
    pub members: Vec<Member>,
    pub streams: Vec<Stream>,
    /// A [`priviot_attest::Policy`] as JSON, which the cache's encoding could not hold otherwise.
    pub policy: Option<String>,
    /// The cache keeps these apart, since a snapshot of format 1 has none.
    #[serde(skip)]
    pub registers: Registers,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Registers {
    /// Those that are no member's own.
    pub tokens: Vec<IssuedToken>,
    /// By the id under which the store keeps each.
    levels: BTreeMap<SenderId, levels::SealedLevels>,
    /// For each stream, the catalogue's length after the last entry that erased readings of it.
    pub erased_at: BTreeMap<usize, u64>,
    /// For a live sender, what each erasure took after its first position.
    pub cuts: BTreeMap<SenderId, Vec<Cut>>,
    /// For a revoked sender, the store's last batch that counts.
    pub last_batches: BTreeMap<SenderId, u64>,
    /// For a stream, how its last file was read.
    pub recipes: BTreeMap<usize, Recipe>,
    /// By name, each with its stream.
    pub alerts: BTreeMap<String, (usize, crate::Alert)>,
    pub adopters: BTreeSet<Adopter>,
    /// Senders that an adopter enrolled, and no admin has accepted. Their frames do not count yet.
    pub waiting: BTreeSet<SenderId>,
    /// Of the streams whose budget was set or used.
    pub budgets: BTreeMap<usize, crate::Budget>,
    /// The zone that an admin last gave their home. A recovered home starts with it.
    pub timezone: Option<String>,
}

/// A gateway's member, and a stream for which it adopts devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Adopter {
    pub stream: usize,
    pub member: usize,
}

impl Registers {
    pub fn cuts_of(&self, sender: SenderId) -> &[Cut] {
        self.cuts.get(&sender).map_or(&[], Vec::as_slice)
    }

    pub fn holes_of(&self, sender: SenderId) -> Holes {
        let mut holes = Holes::default();
        holes.add(self.cuts_of(sender).iter().flat_map(|cut| cut.holes.iter().copied()));
        holes
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct IssuedToken {
    pub hash: TokenHash,
    /// An index into the members.
    pub issuer: usize,
    pub revoked: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub role: Role,
    pub keys: PublicKeys,
    pub token: TokenHash,
    pub removed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Recovery,
    Admin,
    /// Has no stream's key, and wraps new root keys to its public half.
    Enroller,
    /// Has the keys of these streams.
    Analyst(Vec<usize>),
}

impl Member {
    pub(crate) fn token_record(&self) -> TokenRecord {
        TokenRecord {
            hash: self.token,
            scope: if self.role.is_admin() { Scope::Owner } else { Scope::Member },
            revoked: self.removed,
        }
    }
}

impl Role {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Recovery => "recovery",
            Self::Admin => "admin",
            Self::Enroller => "enroller",
            Self::Analyst(_) => "analyst",
        }
    }

    pub fn refusal(&self) -> Error {
        Code::Denied.error(
            format!("this member is an {}, and may not do that", self.name()),
            "ask an admin",
        )
    }

    pub fn is_admin(&self) -> bool {
        matches!(self, Self::Recovery | Self::Admin)
    }

    pub fn reads(&self, stream: usize) -> bool {
        self.is_admin() || matches!(self, Self::Analyst(streams) if streams.contains(&stream))
    }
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
        Self::with_keys(SecretKey::generate(), Vec::new())
    }

    fn with_keys(key: SecretKey, later_keys: Vec<SecretKey>) -> Self {
        Self {
            key,
            later_keys,
            length: 0,
            id: Digest::default(),
            head: Digest::default(),
            senders_changed_at: 0,
            erased_at: 0,
            members: Vec::new(),
            streams: Vec::new(),
            policy: None,
            registers: Registers::default(),
        }
    }

    /// Whether or not it [exists](Stream::exists) yet.
    pub fn stream_index(&self, name: &str) -> Option<usize> {
        self.streams.iter().position(|stream| stream.name == name && !stream.deleted)
    }

    pub fn stream(&self, name: &str) -> Result<(usize, &Stream)> {
        let found = self.stream_index(name).map(|index| (index, &self.streams[index]));
        found.filter(|(_, stream)| stream.exists()).ok_or_else(|| {
            let existing = self.streams.iter().filter(|stream| stream.exists());
            Error::unknown_name("stream", name, existing.map(|stream| stream.name.as_str()))
        })
    }

    /// The index of a stream, even if its only import never finished.
    pub fn begun_stream(&self, name: &str) -> Result<usize> {
        self.stream_index(name).map_or_else(|| Ok(self.stream(name)?.0), Ok)
    }

    /// Those that an import has only begun are among them.
    pub fn standing_streams(&self) -> impl Iterator<Item = (usize, &Stream)> {
        self.streams.iter().enumerate().filter(|(_, stream)| !stream.deleted)
    }

    /// With their indices.
    pub fn current_members(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.members.iter().enumerate().filter(|(_, member)| !member.removed)
    }

    pub fn member(&self, keys: &PublicKeys) -> Result<&Member> {
        self.current_members()
            .map(|(_, member)| member)
            .find(|member| member.keys == *keys)
            .ok_or_else(no_member)
    }

    pub fn is_adopter(&self, stream: usize, keys: &PublicKeys) -> bool {
        let mut own = self.current_members().filter(|(_, member)| member.keys == *keys);
        own.any(|(member, _)| self.registers.adopters.contains(&Adopter { stream, member }))
    }

    pub fn is_waiting(&self, sender: &Sender) -> bool {
        !sender.is_erased() && self.registers.waiting.contains(&sender.id)
    }

    /// An enroller must not pose as an existing device, by its id or by its name.
    pub fn check_enrolments(&self) -> Result<()> {
        let all = || {
            self.streams.iter().enumerate().flat_map(|(index, stream)| {
                stream.senders.iter().map(move |sender| (index, sender))
            })
        };
        let mut by_id = std::collections::HashMap::new();
        let mut by_name = std::collections::HashMap::new();
        for (stream, sender) in all().filter(|(_, sender)| {
            self.members.get(sender.enrolled_by).is_some_and(|member| !member.role.is_admin())
        }) {
            by_id.insert(sender.id, sender);
            by_name.extend(sender.is_active().then_some(((stream, &sender.device), sender)));
        }
        for (stream, sender) in all().take_while(|_| !by_id.is_empty()) {
            let namesake = by_name.get(&(stream, &sender.device)).filter(|_| sender.is_active());
            if by_id
                .get(&sender.id)
                .into_iter()
                .chain(namesake)
                .any(|twin| !std::ptr::eq(*twin, sender))
            {
                return Err(unusable(format!(
                    "an enroller has added a second device {:?}",
                    sender.device
                )));
            }
        }
        Ok(())
    }

    /// Keys lie outside the hash chain. Only a later entry of the chain excuses a missing one.
    pub fn check_keys(&self) -> Result<()> {
        let mut senders = self.streams.iter().flat_map(|stream| &stream.senders);
        match senders.find(|sender| sender.wrapped_key.is_empty() && !sender.is_erased()) {
            Some(sender) => Err(unusable(format!(
                "the key of device {:?} is withheld or altered",
                sender.device
            ))),
            None => Ok(()),
        }
    }
}

fn no_member() -> Error {
    Code::Denied.error(
        "this key is no member of the catalogue, or no longer one",
        "an admin can run `priviot member list`",
    )
}
