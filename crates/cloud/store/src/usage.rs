//! Who has sent how much.

use std::collections::BTreeMap;

use priviot_error::Result;
use priviot_frame::SenderId;

use crate::{Backend, Caller, OwnerId, Store, sql::values};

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
        let (_, waiting) = self.compact_for_reading(owner)?;
        let counts = "SELECT sender, CAST(sum(frames) AS bigint) FROM segments WHERE owner = ?1
                      GROUP BY sender";
        let counts = self.glance(|database| database.all(counts, &values![owner]))?;
        let mut census = BTreeMap::new();
        for (sender, frames) in counts.into_iter().chain(waiting.census()) {
            *census.entry(sender).or_default() += frames;
        }
        Ok(census.into_iter().collect())
    }
}
