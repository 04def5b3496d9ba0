//! Entries as the store sees them: sealed, signed, and chained by their digests.

use jiff::Timestamp;
use priviot_api::{Blob, Entry};
use priviot_error::{Error, Result};
use priviot_job::{Digest, Identity, Sealed, SecretKey, Signature, decode, encode};
use serde::{Deserialize, Serialize};

use super::{Catalogue, Change, Draft, Member, apply::Occasion, no_member, unusable};

const FORMAT: u8 = 1;
/// Padding hides the lengths of names.
const BODY_BYTES_MIN: usize = 2 << 10;
const EARLIER_KEY_CONTEXT: &[u8] = b"priviot 1 earlier catalogue key";

#[derive(Serialize, Deserialize)]
struct Envelope {
    signed: Signed,
    signature: Signature,
}

#[derive(Serialize, Deserialize)]
struct Signed {
    format: u8,
    number: u64,
    previous: Digest,
    /// The key of this entry, for each member who does not have it yet.
    grants: Vec<Sealed>,
    /// If that key is new, the one before it, so that later members can read the whole log.
    earlier_key: Option<Vec<u8>>,
    #[serde(with = "priviot_job::bytes")]
    body: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Body {
    /// A member's fingerprint.
    author: Digest,
    /// Unix seconds, by the author's clock.
    time: i64,
    changes: Vec<Change>,
}

/// Sees each change, with its author and time, before it is applied.
pub type Witness<'w> = dyn FnMut(&Catalogue, &Member, i64, &Change) + 'w;

fn grant_context() -> Digest {
    Digest::of("priviot 1 catalogue key", &[])
}

impl Signed {
    fn digest(&self) -> Digest {
        Digest::of("priviot 1 signed entry", &[&encode(self)])
    }

    fn granted(&self, member: &Identity) -> Option<SecretKey> {
        self.grants
            .iter()
            .find_map(|grant| SecretKey::from_slice(&member.open(grant_context(), grant)?))
    }
}

fn parse(entry: &Entry) -> Result<Envelope> {
    match entry.sealed.0.first() {
        Some(&format) if format > FORMAT => {
            Err(Error::newer_format("an entry of the catalogue", format))
        }
        _ => (decode("an entry", &entry.sealed.0).ok())
            // Other bytes for the same signed entry would give it a second digest, and fork the chain.
            .filter(|envelope: &Envelope| *encode(envelope) == entry.sealed.0)
            .ok_or_else(|| unusable(format!("entry {} is malformed", entry.number))),
    }
}

impl Draft<'_> {
    pub fn seal(self) -> Result<Entry> {
        let Catalogue { key: old_key, length: number, head: previous, .. } = self.catalogue;
        if *number > 0 {
            let author = self.catalogue.member(self.author.public())?;
            if !self.changes.iter().all(|change| change.is_allowed(author, self.catalogue)) {
                return Err(author.role.refusal());
            }
        }
        for schema in self.changes.iter().filter_map(Change::schema) {
            crate::fields::layout(schema)?;
        }
        let time = Timestamp::now().as_second();
        let body = Body { author: self.author.public().fingerprint(), time, changes: self.changes };
        let mut json = serde_json::to_vec(&body).expect("an entry has only string keys");
        // To a multiple of an eighth of its size, or more.
        json.resize(
            json.len().next_multiple_of((json.len().next_power_of_two() / 8).max(BODY_BYTES_MIN)),
            b' ',
        );
        let key = self.new_key.as_ref().unwrap_or(old_key);
        let signed = Signed {
            format: FORMAT,
            number: *number,
            previous: *previous,
            grants: self
                .recipients
                .iter()
                .map(|member| member.seal(grant_context(), &key.0))
                .collect::<Result<_>>()?,
            earlier_key: self.new_key.as_ref().map(|key| key.seal(EARLIER_KEY_CONTEXT, &old_key.0)),
            body: key.seal(&previous.0, &json),
        };
        let envelope = Envelope { signature: self.author.sign(signed.digest()), signed };
        Ok(Entry {
            number: *number,
            sealed: Blob(encode(&envelope).to_vec()),
            secrets: self.secrets,
            destroys: self.destroys,
        })
    }
}

impl Catalogue {
    /// An empty catalogue with the keys that the entries grant. Anyone can make such a grant: the
    /// caller must check that the catalogue is the right one.
    pub fn unlock(entries: &[Entry], member: &Identity) -> Result<Self> {
        let mut rotations = Vec::new();
        for entry in entries {
            let signed = parse(entry)?.signed;
            let granted = signed.granted(member);
            rotations.extend(signed.earlier_key);
            let Some(mut key) = granted else { continue };
            let mut later_keys = Vec::new();
            for sealed in rotations.iter().rev() {
                let earlier = key
                    .open(EARLIER_KEY_CONTEXT, sealed)
                    .and_then(|key| SecretKey::from_slice(&key));
                later_keys.push(std::mem::replace(
                    &mut key,
                    earlier.ok_or_else(|| unusable("an earlier key of it does not open"))?,
                ));
            }
            return Ok(Self::with_keys(key, later_keys));
        }
        Err(no_member())
    }

    /// Checks the next entry and applies it. After an error the catalogue must be dropped.
    pub fn accept(
        &mut self,
        entry: &Entry,
        reader: &Identity,
        witness: &mut Witness<'_>,
    ) -> Result<()> {
        let Envelope { signed, signature } = parse(entry)?;
        let number = self.length;
        let refuse = |reason: &str| unusable(format!("entry {number} {reason}"));
        if (signed.number, signed.previous) != (number, self.head) {
            return Err(refuse("does not follow the one before it"));
        }
        let digest = signed.digest();
        if signed.earlier_key.is_some() {
            let is_genuine = || {
                self.current_members().any(|(_, member)| {
                    member.role.is_admin() && member.keys.signed(digest, &signature)
                })
            };
            is_genuine()
                .then_some(())
                .ok_or_else(|| refuse("replaces the key, but is not signed by an admin"))?;
            self.key =
                self.later_keys.pop().or_else(|| signed.granted(reader)).ok_or_else(no_member)?;
        }
        let json =
            self.key.open(&self.head.0, &signed.body).ok_or_else(|| refuse("does not open"))?;
        let body: Body = serde_json::from_slice(&json)
            .map_err(|_| Error::newer_format("an entry of the catalogue", "1 with additions"))?;
        // The first entry is signed by the recovery key that it adds.
        let author = match body.changes.first() {
            Some(Change::RecoveryKeyAdded { member, .. }) if number == 0 => Some((0, member)),
            _ => {
                self.current_members().find(|(_, member)| member.keys.fingerprint() == body.author)
            }
        };
        let (index, author) = (author.filter(|(_, author)| author.keys.signed(digest, &signature)))
            .map(|(index, author)| (index, author.clone()))
            .ok_or_else(|| refuse("is not signed by a member"))?;
        if !author.role.is_admin() && !signed.grants.is_empty()
            || !body.changes.iter().all(|change| change.is_allowed(&author, self))
        {
            return Err(refuse(&format!("does what member {:?} may not", author.name)));
        }
        let secrets = entry.secrets.iter().map(|(sender, wrapped)| (*sender, wrapped)).collect();
        let occasion = Occasion { author: index, time: body.time, secrets };
        for change in body.changes {
            witness(self, &author, body.time, &change);
            self.apply(change, &occasion).ok_or_else(|| refuse("does not fit it"))?;
        }
        self.length = number + 1;
        self.head = entry.digest();
        if number == 0 {
            self.id = self.head;
        }
        Ok(())
    }

    pub fn accept_all(&mut self, entries: &[Entry], reader: &Identity) -> Result<()> {
        entries.iter().try_for_each(|entry| self.accept(entry, reader, &mut |_, _, _, _| {}))?;
        self.check_enrolments()?;
        self.open_levels(reader)?;
        self.check_keys()
    }
}
