//! Who has sent how much, and taking back what a stolen token brought.

use priviot_api::{Purged, Scope, TokenHash};
use priviot_error::{Code, Result};
use priviot_frame::{Record, Segment, SenderId};

use crate::{
    Backend, Caller, OwnerId, Store,
    placement::put_back,
    sql::{Lock, values},
};

/// Of all owners together.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub file_bytes: i64,
    pub uncompacted_bytes: i64,
    pub oldest_uncompacted_ms: Option<i64>,
}

impl Store {
    pub fn usage(&self) -> Result<Usage> {
        let size = match self.0 {
            Backend::Sqlite(_) => "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
            Backend::Postgres(_) => {
                "SELECT CAST(sum(pg_total_relation_size(oid)) AS bigint) FROM pg_class
                 WHERE relnamespace = CAST(quote_ident(current_schema()) AS regnamespace) AND relkind = 'r'"
            }
        };
        let usage =
            format!("SELECT ({size}), coalesce(sum(length(batch)), 0), min(time_ms) FROM arrivals");
        let (file_bytes, uncompacted_bytes, oldest_uncompacted_ms) =
            self.glance(|database| database.one(&usage, &[]))?;
        Ok(Usage { file_bytes, uncompacted_bytes, oldest_uncompacted_ms })
    }

    /// The bytes of all the batches that the caller's token has brought.
    pub fn bytes_brought(&self, caller: Caller) -> Result<u64> {
        let bytes = "SELECT bytes FROM tokens WHERE id = ?1";
        Ok(self.glance(|database| database.optional(bytes, &values![caller.token]))?.unwrap_or(0))
    }

    /// Each sender id that has frames, with their number.
    pub fn census(&self, owner: OwnerId) -> Result<Vec<(SenderId, u64)>> {
        self.compact(owner)?;
        let counts = "SELECT sender, CAST(sum(frames) AS bigint) FROM segments WHERE owner = ?1
                      GROUP BY sender ORDER BY sender";
        self.glance(|database| database.all(counts, &values![owner]))
    }

    /// Removes each frame that this revoked ingest token was the first to bring.
    pub fn purge(&self, owner: OwnerId, token: TokenHash) -> Result<Purged> {
        self.compact(owner)?;
        self.write(Lock::Segments(owner), |database| {
            let find = "SELECT id FROM tokens WHERE owner = ?1 AND hash = ?2 AND scope = ?3 AND revoked != 0";
            let token: Option<i64> = database.optional(find, &values![owner, &token.0, Scope::Ingest as i64])?;
            let token = token.ok_or_else(|| {
                Code::Usage.error(
                    "only a revoked ingest token can be purged",
                    "see `priviot token list`, and revoke it first",
                )
            })?;
            let origins: Vec<(i64, bool)> = database.all(
                "SELECT cursor, token IS NOT DISTINCT FROM ?1 FROM origins WHERE owner = ?2 ORDER BY cursor",
                &values![token, owner],
            )?;
            let is_purged = |record: &Record<'_>| {
                let after =
                    origins.partition_point(|origin| origin.0 as u64 <= record.arrival.cursor);
                origins[..after].last().is_some_and(|origin| origin.1)
            };
            let first = origins.iter().find(|origin| origin.1).map_or(i64::MAX, |origin| origin.0);
            let suspects: Vec<(i64, SenderId)> = database.all(
                "SELECT id, sender FROM segments WHERE owner = ?1 AND last_cursor >= ?2",
                &values![owner, first],
            )?;
            let mut frames = 0;
            for (id, sender) in suspects {
                let segment: Vec<u8> = database.one("SELECT segment FROM segments WHERE id = ?1", &values![id])?;
                let (purged, kept): (Vec<_>, Vec<_>) =
                    Segment::take(&mut &segment[..])?.records().partition(is_purged);
                if !purged.is_empty() {
                    frames += purged.len() as u64;
                    database.execute("DELETE FROM segments WHERE id = ?1", &values![id])?;
                    put_back(database, owner, sender, &kept)?;
                }
            }
            Ok(Purged { frames })
        })
    }
}
