//! Tells a follower whose frames have arrived since it last looked.

use std::time::{Duration, Instant};

use priviot_api::{News, NewsSince};
use priviot_error::Result;
use priviot_frame::Position;

use crate::{OwnerId, Store, sql::values};

const WAIT_MAX: Duration = Duration::from_secs(1);
/// Another process may write to the same store, so the way to know is to look.
const POLL_TIME: Duration = Duration::from_millis(20);

impl Store {
    pub fn news(&self, owner: OwnerId, NewsSince { after, wait }: NewsSince) -> Result<News> {
        let asked = Instant::now();
        let is_quiet = || {
            let query = "SELECT cursor <= ?1 FROM owners WHERE id = ?2";
            self.glance(|database| database.one::<bool>(query, &values![after, owner]))
        };
        while wait && asked.elapsed() < WAIT_MAX && is_quiet()? {
            std::thread::sleep(POLL_TIME);
        }
        let (cursor, waiting) = self.compact_for_reading(owner)?;
        // The sum keeps PostgreSQL from walking all the owner's segments to save a sort.
        let changed =
            "SELECT sender + 0, min(first_rank) FROM segments INDEXED BY segments_by_arrival
                       WHERE owner = ?1 AND last_cursor > ?2 GROUP BY 1 ORDER BY 1";
        let changed = self.glance(|database| database.all(changed, &values![owner, after]))?;
        let changed = changed.into_iter().map(|(sender, rank)| (sender, Position::from_rank(rank)));
        let mut senders = Vec::from_iter(changed.chain(waiting.news(after)));
        senders.sort_unstable();
        senders.dedup_by_key(|(sender, _)| *sender);
        Ok(News { cursor, senders })
    }
}
