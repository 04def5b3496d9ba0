//! Entries as the store sees them: sealed, signed, and chained by their digests.

use priviot_api::{Blob, Entry};
use priviot_error::{Error, Result};
use priviot_job::{Digest, Identity, Sealed, Signature, decode, encode};
use serde::{Deserialize, Serialize};

use super::{Catalogue, Change, Draft, unusable};
use crate::secret::SecretKey;

const FORMAT: u8 = 1;
/// Padding hides the lengths of names.
const BODY_BYTES_MIN: usize = 4 << 10;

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
    /// The catalogue's key, for each member whom this entry adds.
    grants: Vec<Sealed>,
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

fn grant_context() -> Digest {
    Digest::of("priviot 1 catalogue key", &[])
}

impl Signed {
    fn digest(&self) -> Digest {
        Digest::of("priviot 1 signed entry", &[&encode(self)])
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
        let Catalogue { key, length: number, head: previous, .. } = self.catalogue;
        let time = priviot_host::unix_time().as_secs() as i64;
        let body = Body { author: self.author.public().fingerprint(), time, changes: self.changes };
        let mut json = serde_json::to_vec(&body).expect("an entry has only string keys");
        // To a multiple of an eighth of its size, or more.
        json.resize(
            json.len().next_multiple_of((json.len().next_power_of_two() / 8).max(BODY_BYTES_MIN)),
            b' ',
        );
        let grants = self.new_members.iter().map(|member| member.seal(grant_context(), &key.0));
        let body = key.seal(&previous.0, &json);
        let signed = Signed {
            format: FORMAT,
            number: *number,
            previous: *previous,
            grants: grants.collect::<Result<_>>()?,
            body,
        };
        let envelope = Envelope { signature: self.author.sign(signed.digest()), signed };
        Ok(Entry {
            number: *number,
            sealed: Blob(encode(&envelope).to_vec()),
            secrets: self.secrets,
            destroys: Vec::new(),
        })
    }
}

impl Catalogue {
    /// An empty catalogue with the key that one of the entries grants. Anyone can make such a grant:
    /// the caller must check who made the first entry.
    pub fn unlock(entries: &[Entry], identity: &Identity) -> Result<Self> {
        for entry in entries {
            let open = |grant| SecretKey::from_slice(&identity.open(grant_context(), grant)?);
            if let Some(key) = parse(entry)?.signed.grants.iter().find_map(open) {
                return Ok(Self::with_key(key));
            }
        }
        Err(unusable("no entry of it is for this key"))
    }

    /// Checks the next entry and applies it. After an error the catalogue must be dropped.
    pub fn accept(&mut self, entry: &Entry) -> Result<()> {
        let (Envelope { signed, signature }, number) = (parse(entry)?, self.length);
        if (signed.number, signed.previous) != (number, self.head) {
            return Err(unusable(format!("entry {number} does not follow the one before it")));
        }
        let json = self
            .key
            .open(&self.head.0, &signed.body)
            .ok_or_else(|| unusable(format!("entry {number} does not open")))?;
        let body: Body = serde_json::from_slice(&json)
            .map_err(|_| Error::newer_format("an entry of the catalogue", "1 with additions"))?;
        // The first entry is signed by the member whom it adds first: the recovery key.
        let signers = match body.changes.first() {
            Some(Change::MemberAdded(founder)) if number == 0 => std::slice::from_ref(founder),
            _ => &self.members,
        };
        let author = signers.iter().find(|member| member.keys.fingerprint() == body.author);
        if !author.is_some_and(|author| author.keys.signed(signed.digest(), &signature)) {
            return Err(unusable(format!("entry {number} is not signed by a member")));
        }
        let secrets = entry.secrets.iter().map(|(sender, wrapped)| (*sender, wrapped)).collect();
        for change in body.changes {
            self.apply(change, body.time, &secrets).ok_or_else(|| {
                unusable(format!(
                    "entry {number} does not fit it, or one of its keys is withheld or altered"
                ))
            })?;
        }
        (self.length, self.head) = (number + 1, entry.digest());
        if number == 0 {
            self.id = self.head;
        }
        Ok(())
    }
}
