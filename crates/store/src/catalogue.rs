use priviot_api::{Blob, Entries, Entry};
use priviot_error::{Code, Result};
use priviot_frame::SenderId;
use priviot_job::Digest;
use rusqlite::{OptionalExtension, params};

use crate::{OwnerId, Store};

const PAGE_BYTES: usize = 8 << 20;

impl Store {
    pub fn entries(&self, owner: OwnerId, from: u64) -> Result<Entries> {
        self.read(|database| {
            let mut entries = database.prepare("SELECT number, sealed FROM entries WHERE owner = ? AND number >= ? ORDER BY number")?;
            let mut secrets = database.prepare("SELECT sender, wrapped FROM secrets WHERE owner = ? AND entry = ?")?;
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
                page.entries.push(Entry { number: number as u64, sealed: Blob(sealed), secrets });
            }
            Ok(page)
        })
    }

    /// Compare and swap: of two writers with one number, the second gets [`Code::Conflict`].
    pub fn append_entry(&self, owner: OwnerId, entry: &Entry) -> Result<()> {
        self.write(|database| {
            let next = "SELECT coalesce(max(number) + 1, 0) FROM entries WHERE owner = ?";
            let next: i64 = database.query_row(next, [owner.0], |row| row.get(0))?;
            if entry.number != next as u64 {
                return Err(Code::Conflict
                    .error("the catalogue changed meanwhile", "try again")
                    .into());
            }
            database.execute(
                "INSERT INTO entries VALUES (?, ?, ?, ?)",
                params![owner.0, next, entry.digest().0, entry.sealed.0],
            )?;
            let mut insert =
                database.prepare("INSERT OR REPLACE INTO secrets VALUES (?, ?, ?, ?)")?;
            for (sender, wrapped) in &entry.secrets {
                insert.execute(params![owner.0, next, sender.0, wrapped.0])?;
            }
            Ok(())
        })
    }
}
