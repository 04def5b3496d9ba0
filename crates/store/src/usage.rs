//! Who has sent how much, and taking back what a stolen token brought.

use priviot_api::{Purged, Scope, TokenHash};
use priviot_error::{Code, Result};
use priviot_frame::{Record, Segment, SenderId};
use rusqlite::{OptionalExtension, params};

use crate::{Caller, OwnerId, Store, placement::put_back};

/// Of all owners together.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub file_bytes: i64,
    pub uncompacted_bytes: i64,
    pub oldest_uncompacted_ms: Option<i64>,
}

impl Store {
    pub fn usage(&self) -> Result<Usage> {
        let usage =
            "SELECT (SELECT page_count * page_size FROM pragma_page_count, pragma_page_size),
                            coalesce(sum(length(batch)), 0), min(time_ms) FROM arrivals";
        self.read(|database| {
            let (file_bytes, uncompacted_bytes, oldest_uncompacted_ms) =
                database.query_row(usage, [], |row| row.try_into())?;
            Ok(Usage { file_bytes, uncompacted_bytes, oldest_uncompacted_ms })
        })
    }

    /// The bytes of all the batches that the caller's token has brought.
    pub fn bytes_brought(&self, caller: Caller) -> Result<u64> {
        self.read(|database| {
            let mut bytes = database.prepare_cached("SELECT bytes FROM tokens WHERE id = ?")?;
            let bytes: Option<i64> =
                bytes.query_row([caller.token], |row| row.get(0)).optional()?;
            Ok(bytes.unwrap_or(0) as u64)
        })
    }

    /// Each sender id that has frames, with their number.
    pub fn census(&self, owner: OwnerId) -> Result<Vec<(SenderId, u64)>> {
        self.compact(owner)?;
        self.read(|database| {
            let mut counts = database.prepare(
                "SELECT sender, sum(frames) FROM segments WHERE owner = ? GROUP BY sender",
            )?;
            let counts = counts.query_map([owner.0], |row| {
                Ok((SenderId(row.get(0)?), row.get::<_, i64>(1)? as u64))
            })?;
            Ok(counts.collect::<Result<_, _>>()?)
        })
    }

    /// Removes each frame that this revoked ingest token was the first to bring.
    pub fn purge(&self, owner: OwnerId, token: TokenHash) -> Result<Purged> {
        self.compact(owner)?;
        self.write(|database| {
            let find =
                "SELECT id FROM tokens WHERE owner = ? AND hash = ? AND scope = ? AND revoked";
            let token: Option<i64> = database
                .query_row(find, params![owner.0, token.0.0, Scope::Ingest as i64], |row| {
                    row.get(0)
                })
                .optional()?;
            let token = token.ok_or_else(|| {
                Code::Usage.error(
                    "only a revoked ingest token can be purged",
                    "see `priviot token list`, and revoke it first",
                )
            })?;
            let origins: Vec<(i64, bool)> = database
                .prepare("SELECT cursor, token IS ? FROM origins WHERE owner = ? ORDER BY cursor")?
                .query_map([token, owner.0], |row| row.try_into())?
                .collect::<Result<_, _>>()?;
            let is_purged = |record: &Record<'_>| {
                let after =
                    origins.partition_point(|origin| origin.0 as u64 <= record.arrival.cursor);
                origins[..after].last().is_some_and(|origin| origin.1)
            };
            let first = origins.iter().find(|origin| origin.1).map_or(i64::MAX, |origin| origin.0);
            let suspects: Vec<(i64, u32)> = database
                .prepare("SELECT id, sender FROM segments WHERE owner = ? AND last_cursor >= ?")?
                .query_map([owner.0, first], |row| row.try_into())?
                .collect::<Result<_, _>>()?;
            let mut read = database.prepare("SELECT segment FROM segments WHERE id = ?")?;
            let mut delete = database.prepare("DELETE FROM segments WHERE id = ?")?;
            let mut frames = 0;
            for (id, sender) in suspects {
                let segment: Vec<u8> = read.query_row([id], |row| row.get(0))?;
                let (purged, kept): (Vec<_>, Vec<_>) =
                    Segment::take(&mut &segment[..])?.records().partition(is_purged);
                if !purged.is_empty() {
                    frames += purged.len() as u64;
                    delete.execute([id])?;
                    put_back(database, owner, SenderId(sender), &kept)?;
                }
            }
            Ok(Purged { frames })
        })
    }
}
