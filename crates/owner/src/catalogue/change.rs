//! What an entry can say. Entries hold these as JSON, so their names are a stored format.

use std::collections::{HashMap, HashSet};

use priviot_api::Blob;
use priviot_attest::Policy;
use priviot_engine::Commitment;
use priviot_error::{Code, Result};
use priviot_frame::{Key, Position, Schema, SenderId, Suite};
use priviot_job::{Digest, Identity, PublicKeys, Sealed};
use serde::{Deserialize, Serialize};

use super::{Catalogue, Import, Member, Origin, Sender, Stream, grant_context, wrap};
use crate::secret::SecretKey;

const NAME_BYTES_MAX: usize = 1_000;

/// Streams and imports are named by their index, in the order in which they were added.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    MemberAdded(Member),
    StreamAdded {
        name: String,
    },
    StreamKeyGranted {
        stream: usize,
        member: Digest,
        key: Sealed,
    },
    VersionAdded {
        stream: usize,
        schema: Schema,
    },
    ImportBegun {
        stream: usize,
        import: Import,
    },
    SendersAdded {
        stream: usize,
        import: Option<usize>,
        suite: Suite,
        epoch_length: u32,
        senders: Vec<AddedSender>,
    },
    /// With what each of its senders sealed, in their order.
    ImportFinished {
        stream: usize,
        import: usize,
        senders: Vec<SealedRows>,
    },
    SenderRevoked {
        stream: usize,
        sender: SenderId,
        last: Option<Position>,
    },
    PolicySet(Policy),
}

#[derive(Serialize, Deserialize)]
pub struct AddedSender {
    id: SenderId,
    device: String,
    /// The digest of the wrapped root key, which is stored beside the entry.
    secret: Digest,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SealedRows {
    pub commitment: Commitment,
    pub rows: u64,
    /// The earliest and latest time, in microseconds.
    pub times: Option<(i64, i64)>,
}

fn secret_digest(wrapped: &Blob) -> Digest {
    Digest::of("priviot 1 wrapped key", &[&wrapped.0])
}

impl Catalogue {
    /// None if the change does not fit the catalogue, or a secret is missing.
    pub(super) fn apply(
        &mut self,
        change: Change,
        time: i64,
        secrets: &HashMap<SenderId, &Blob>,
    ) -> Option<()> {
        match change {
            Change::MemberAdded(member) => self.members.push(member),
            Change::StreamAdded { name } => self.streams.push(Stream { name, ..Stream::default() }),
            Change::StreamKeyGranted { stream, member, key } => {
                self.streams.get_mut(stream)?.grants.push((member, key))
            }
            Change::VersionAdded { stream, schema } => {
                self.streams.get_mut(stream)?.versions.push(schema)
            }
            Change::ImportBegun { stream, import } => {
                self.streams.get_mut(stream)?.imports.push(import)
            }
            Change::SendersAdded { stream, import, suite, epoch_length, senders } => {
                let stream = self.streams.get_mut(stream)?;
                let origin = match import {
                    Some(import) => {
                        stream.imports.get(import).map(|_| Origin::Import(import, None))?
                    }
                    None => Origin::Live,
                };
                for AddedSender { id, device, secret } in senders {
                    let wrapped_key = secrets
                        .get(&id)
                        .filter(|wrapped| secret_digest(wrapped) == secret)?
                        .0
                        .clone();
                    stream.senders.push(Sender {
                        id,
                        device,
                        suite,
                        epoch_length,
                        wrapped_key,
                        origin,
                    });
                }
            }
            Change::ImportFinished { stream, import, senders } => {
                let (stream, mut sealed) = (self.streams.get_mut(stream)?, senders.into_iter());
                stream.imports.get_mut(import)?.finished_at = Some(time);
                for sender in &mut stream.senders {
                    if matches!(sender.origin, Origin::Import(own, _) if own == import) {
                        sender.origin = Origin::Import(import, Some(sealed.next()?));
                    }
                }
            }
            Change::SenderRevoked { stream, sender, last } => {
                let senders = &mut self.streams.get_mut(stream)?.senders;
                senders.iter_mut().find(|known| known.id == sender)?.origin = Origin::Revoked(last);
            }
            Change::PolicySet(policy) => self.policy = Some(serde_json::to_string(&policy).ok()?),
        }
        Some(())
    }
}

/// The next entry, while it is being put together.
pub struct Draft<'a> {
    pub catalogue: &'a Catalogue,
    pub author: &'a Identity,
    pub changes: Vec<Change>,
    pub(super) secrets: Vec<(SenderId, Blob)>,
    /// Those who get the catalogue's key with this entry.
    pub(super) new_members: Vec<PublicKeys>,
    sender_ids: Option<HashSet<SenderId>>,
}

pub struct NewSender {
    pub id: SenderId,
    pub root_key: Key,
}

impl<'a> Draft<'a> {
    pub fn new(catalogue: &'a Catalogue, author: &'a Identity) -> Self {
        Self {
            catalogue,
            author,
            changes: Vec::new(),
            secrets: Vec::new(),
            new_members: Vec::new(),
            sender_ids: None,
        }
    }

    /// The new member gets every key that the author has.
    pub fn add_member(&mut self, keys: &PublicKeys, recovery: bool) -> Result<()> {
        self.changes.push(Change::MemberAdded(Member { keys: keys.clone(), recovery }));
        self.new_members.push(keys.clone());
        (0..self.catalogue.streams.len()).try_for_each(|stream| {
            self.grant(stream, &self.catalogue.stream_key(stream, self.author)?, keys)
        })
    }

    fn grant(&mut self, stream: usize, key: &SecretKey, member: &PublicKeys) -> Result<()> {
        let key = member.seal(grant_context(stream), &key.0)?;
        self.changes.push(Change::StreamKeyGranted { stream, member: member.fingerprint(), key });
        Ok(())
    }

    /// The stream's index and key. A new stream is added, at most one to an entry.
    pub fn stream(&mut self, name: &str) -> Result<(usize, SecretKey)> {
        if let Some(index) = self.catalogue.stream_index(name) {
            return Ok((index, self.catalogue.stream_key(index, self.author)?));
        }
        check_name("stream", name)?;
        let (index, key) = (self.catalogue.streams.len(), SecretKey::generate());
        self.changes.push(Change::StreamAdded { name: name.into() });
        self.catalogue
            .members
            .iter()
            .try_for_each(|member| self.grant(index, &key, &member.keys))?;
        Ok((index, key))
    }

    /// One sender for each name, with a random key and an id that the catalogue has never had.
    pub fn add_senders(
        &mut self,
        (stream, stream_key): (usize, &SecretKey),
        import: Option<usize>,
        (suite, epoch_length): (Suite, u32),
        devices: &[String],
    ) -> Result<Vec<NewSender>> {
        let all = self.catalogue.streams.iter().flat_map(|stream| &stream.senders);
        let taken = self.sender_ids.get_or_insert_with(|| all.map(|sender| sender.id).collect());
        let (mut senders, mut new) = (Vec::new(), Vec::with_capacity(devices.len()));
        for device in devices {
            check_name("device", device)?;
            let id = loop {
                let id = SenderId(u32::from_le_bytes(priviot_job::random()));
                if taken.insert(id) {
                    break id;
                }
            };
            let root_key = Key::new(priviot_job::random());
            let wrapped = wrap(stream_key, id, &root_key);
            senders.push(AddedSender {
                id,
                device: device.clone(),
                secret: secret_digest(&wrapped),
            });
            self.secrets.push((id, wrapped));
            new.push(NewSender { id, root_key });
        }
        self.changes.push(Change::SendersAdded { stream, import, suite, epoch_length, senders });
        Ok(new)
    }
}

fn check_name(what: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.len() > NAME_BYTES_MAX {
        let cause = format!("a {what}'s name is not blank, and has at most {NAME_BYTES_MAX} bytes");
        return Err(Code::Usage.error(cause, "choose another name"));
    }
    Ok(())
}
