use priviot_api::{Blob, Entries, Entry};
use priviot_error::{Code, Result};
use priviot_frame::SenderId;
use priviot_job::Digest;
use rusqlite::{Connection, OptionalExtension, params};

use crate::{Attempt, OwnerId, Store};

const PAGE_BYTES: usize = 8 << 20;

impl Store {
    pub fn entries(&self, owner: OwnerId, from: u64) -> Result<Entries> {
        self.read(|database| {
            let mut entries = database.prepare("SELECT number, sealed FROM entries WHERE owner = ? AND number >= ? ORDER BY number")?;
            let mut secrets = database.prepare("SELECT sender, wrapped FROM secrets INDEXED BY secrets_by_entry WHERE owner = ? AND entry = ?")?;
            let from = from.try_into().unwrap_or(i64::MAX);
            let previous = "SELECT digest FROM entries WHERE owner = ? AND number = ?";
            let previous = database.query_row(previous, [owner.0, from - 1], |row| row.get(0).map(Digest)).optional()?;
            let mut rows = entries.query([owner.0, from])?;
            let (mut page, mut bytes) = (Entries { previous, entries: Vec::new(), more: false }, 0);
            while let Some(row) = rows.next()? {
                if bytes > PAGE_BYTES {
                    page.more = true;
                    break;
                }
                let (number, sealed): (i64, Vec<u8>) = (row.get(0)?, row.get(1)?);
                let secrets = secrets.query_map([owner.0, number], |row| Ok((SenderId(row.get(0)?), Blob(row.get(1)?))))?;
                let secrets: Vec<_> = secrets.collect::<Result<_, _>>()?;
                bytes += sealed.len() + secrets.iter().map(|secret| secret.1.0.len()).sum::<usize>();
                page.entries.push(Entry { number: number as u64, sealed: Blob(sealed), secrets, destroys: Vec::new() });
            }
            Ok(page)
        })
    }

    /// The number of entries and the digest of the last, if there is one.
    pub fn head(&self, owner: OwnerId) -> Result<Option<(u64, Digest)>> {
        self.read(|database| head(database, owner))
    }

    /// For a home's own copy of the log.
    pub fn forget_secrets(&self, owner: OwnerId) -> Result<()> {
        let forgotten = self.write(|database| {
            Ok(database.execute("DELETE FROM secrets WHERE owner = ?", [owner.0])?)
        })?;
        if forgotten > 0 { self.scrub() } else { Ok(()) }
    }

    /// Compare and swap: of two writers with one number, the second gets [`Code::Conflict`].
    /// `may_destroy` lets the entries replace and remove keys.
    pub fn append_entries(
        &self,
        owner: OwnerId,
        entries: &[Entry],
        may_destroy: bool,
    ) -> Result<()> {
        let destroyed = self.write(|database| {
            entries.iter().try_fold(false, |destroyed, entry| {
                Ok(append(database, owner, entry, may_destroy)? | destroyed)
            })
        })?;
        if destroyed { self.scrub() } else { Ok(()) }
    }
}

fn head(database: &Connection, owner: OwnerId) -> Attempt<Option<(u64, Digest)>> {
    let last =
        "SELECT number + 1, digest FROM entries WHERE owner = ? ORDER BY number DESC LIMIT 1";
    Ok(database
        .query_row(last, [owner.0], |row| Ok((row.get::<_, i64>(0)? as u64, Digest(row.get(1)?))))
        .optional()?)
}

/// Returns whether it destroyed a key.
fn append(
    database: &Connection,
    owner: OwnerId,
    entry: &Entry,
    may_destroy: bool,
) -> Attempt<bool> {
    if entry.number != head(database, owner)?.map_or(0, |(length, _)| length) {
        return Err(Code::Conflict.error("the catalogue changed meanwhile", "try again").into());
    }
    let number = entry.number as i64;
    database.execute(
        "INSERT INTO entries VALUES (?, ?, ?, ?)",
        params![owner.0, number, entry.digest().0, entry.sealed.0],
    )?;
    let mut delete = database.prepare("DELETE FROM secrets WHERE owner = ? AND sender = ?")?;
    let mut insert = database.prepare("INSERT INTO secrets VALUES (?, ?, ?, ?)")?;
    let (mut secrets, mut destroyed) = (Vec::from_iter(&entry.secrets), 0);
    secrets.sort_unstable_by_key(|(sender, _)| *sender);
    for (sender, wrapped) in secrets {
        destroyed += delete.execute(params![owner.0, sender.0])?;
        insert.execute(params![owner.0, sender.0, number, wrapped.0])?;
    }
    for sender in &entry.destroys {
        destroyed += delete.execute(params![owner.0, sender.0])?;
    }
    if destroyed > 0 && !may_destroy {
        return Err(Code::Denied
            .error("this token may not replace or remove keys", "ask an admin")
            .into());
    }
    Ok(destroyed > 0)
}
