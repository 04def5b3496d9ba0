//! Tells a follower whose frames have arrived since it last looked.

use std::time::{Duration, Instant};

use priviot_api::{News, NewsSince};
use priviot_error::Result;
use priviot_frame::{Position, SenderId};

use crate::{OwnerId, Store};

const WAIT_MAX: Duration = Duration::from_secs(1);
/// Another process may write to the same file, so the only way to know is to look.
const POLL_TIME: Duration = Duration::from_millis(20);

impl Store {
    pub fn news(&self, owner: OwnerId, NewsSince { after, wait }: NewsSince) -> Result<News> {
        let (after, asked) = (after.min(i64::MAX as u64) as i64, Instant::now());
        let is_quiet = || {
            self.read(|database| {
                Ok(database
                    .prepare_cached("SELECT cursor = ? FROM owners WHERE id = ?")?
                    .query_row([after, owner.0], |row| row.get(0))?)
            })
        };
        while wait && asked.elapsed() < WAIT_MAX && is_quiet()? {
            std::thread::sleep(POLL_TIME);
        }
        let cursor = self.compact(owner)?;
        self.read(|database| {
            let mut changed = database.prepare_cached(
                "SELECT sender, min(first_rank) FROM segments INDEXED BY segments_by_arrival
                 WHERE owner = ? AND last_cursor > ? GROUP BY sender",
            )?;
            let senders = changed.query_map([owner.0, after], |row| {
                Ok((SenderId(row.get(0)?), Position::from_rank(row.get::<_, i64>(1)? as u64)))
            })?;
            Ok(News { cursor, senders: senders.collect::<Result<_, _>>()? })
        })
    }
}
