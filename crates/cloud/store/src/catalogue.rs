use priviot_api::{Blob, Entries, Entry};
use priviot_error::{Code, Result};
use priviot_job::Digest;

use crate::{
    Attempt, OwnerId, Store,
    sql::{Lock, Sql, columns, values},
};

const PAGE_BYTES: u64 = 8 << 20;

impl Store {
    pub fn entries(&self, owner: OwnerId, from: u64) -> Result<Entries> {
        self.read(|database| {
            let from = from.try_into().unwrap_or(i64::MAX);
            let previous = "SELECT digest FROM entries WHERE owner = ?1 AND number = ?2";
            let previous = database.optional(previous, &values![owner, from - 1])?;
            let (end, more) = end_of_page(database, owner, from)?;
            let range = values![owner, from, end];
            let sealed = "SELECT number, sealed FROM entries
                          WHERE owner = ?1 AND number >= ?2 AND number < ?3 ORDER BY number";
            let entry = |(number, sealed)| Entry {
                number,
                sealed: Blob(sealed),
                secrets: Vec::new(),
                destroys: Vec::new(),
            };
            let mut entries = Vec::from_iter(database.all(sealed, &range)?.into_iter().map(entry));
            let secrets = "SELECT entry, sender, wrapped FROM secrets INDEXED BY secrets_by_entry
                           WHERE owner = ?1 AND entry >= ?2 AND entry < ?3 ORDER BY entry, sender";
            database.run(secrets, &[&range], &mut |_, row| {
                let (number, sender, wrapped): (u64, _, _) = columns(row)?;
                if let Ok(index) = entries.binary_search_by_key(&number, |entry| entry.number) {
                    entries[index].secrets.push((sender, Blob(wrapped)));
                }
                Ok(())
            })?;
            Ok(Entries { previous, entries, more })
        })
    }

    /// The number of entries and the digest of the last, if there is one.
    pub fn head(&self, owner: OwnerId) -> Result<Option<(u64, Digest)>> {
        self.glance(|database| head(database, owner))
    }

    /// For a home's own copy of the log.
    pub fn forget_secrets(&self, owner: OwnerId) -> Result<()> {
        let forgotten = self.write(Lock::Catalogue(owner), |database| {
            database.execute("DELETE FROM secrets WHERE owner = ?1", &values![owner])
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
        let append_all = || {
            self.write(Lock::Catalogue(owner), |database| {
                entries.iter().try_fold(false, |destroyed, entry| {
                    Ok(append(database, owner, entry, may_destroy)? | destroyed)
                })
            })
        };
        let touches_keys = |entry: &Entry| !entry.destroys.is_empty() || !entry.secrets.is_empty();
        let may_erase = may_destroy && entries.iter().any(touches_keys);
        let destroyed = if may_erase { self.urgently(append_all) } else { append_all() }?;
        if destroyed { self.urgently(|| self.scrub()) } else { Ok(()) }
    }
}

/// The first number that the page leaves out, and whether there is such an entry.
fn end_of_page(database: &dyn Sql, owner: OwnerId, from: i64) -> Attempt<(i64, bool)> {
    let sizes = "SELECT number, length(sealed) + (
                     SELECT coalesce(sum(length(wrapped)), 0) FROM secrets INDEXED BY secrets_by_entry
                     WHERE owner = ?1 AND entry = number
                 ) FROM entries WHERE owner = ?1 AND number >= ?2 ORDER BY number LIMIT 32";
    let mut end = from;
    let mut bytes = 0;
    loop {
        let sizes: Vec<(i64, u64)> = database.all(sizes, &values![owner, end])?;
        if sizes.is_empty() {
            return Ok((end, false));
        }
        for (number, size) in sizes {
            if bytes > PAGE_BYTES || number == i64::MAX {
                return Ok((end, true));
            }
            end = number + 1;
            bytes += size;
        }
    }
}

fn head(database: &dyn Sql, owner: OwnerId) -> Attempt<Option<(u64, Digest)>> {
    let last =
        "SELECT number + 1, digest FROM entries WHERE owner = ?1 ORDER BY number DESC LIMIT 1";
    database.optional(last, &values![owner])
}

/// Returns whether it destroyed a key.
fn append(database: &dyn Sql, owner: OwnerId, entry: &Entry, may_destroy: bool) -> Attempt<bool> {
    if entry.number != head(database, owner)?.map_or(0, |(length, _)| length) {
        return Err(Code::Conflict.error("the catalogue changed meanwhile", "try again").into());
    }
    database.execute(
        "INSERT INTO entries VALUES (?1, ?2, ?3, ?4)",
        &values![owner, entry.number, &entry.digest(), &entry.sealed.0[..]],
    )?;
    // Of two keys for one sender, the later replaces the earlier.
    let mut secrets = Vec::from_iter(entry.secrets.iter().rev());
    secrets.sort_by_key(|(sender, _)| *sender);
    secrets.dedup_by_key(|(sender, _)| *sender);
    let delete = "DELETE FROM secrets WHERE owner = ?1 AND sender = ?2";
    let mut destroyed = (entry.secrets.len() - secrets.len()) as u64;
    destroyed +=
        database.execute_each(delete, secrets.iter().map(|(sender, _)| values![owner, *sender]))?;
    database.execute_each(
        "INSERT INTO secrets VALUES (?1, ?2, ?3, ?4)",
        secrets.iter().map(|(sender, key)| values![owner, *sender, entry.number, &key.0[..]]),
    )?;
    destroyed += database
        .execute_each(delete, entry.destroys.iter().map(|sender| values![owner, *sender]))?;
    if destroyed > 0 && !may_destroy {
        return Err(Code::Denied
            .error("this token may not replace or remove keys", "ask an admin")
            .into());
    }
    Ok(destroyed > 0)
}
