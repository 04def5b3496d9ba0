//! Removing frames: those that an owner has erased, and the forgeries that a stolen token brought.
//! It goes in small transactions, since each needs as much room in the log as it frees.

use std::collections::HashSet;

use priviot_api::{Purge, Purged, Scope, Senders, Stretch, TokenHash};
use priviot_error::{Code, Result};
use priviot_frame::{Epoch, Position, Record, Segment, SenderId};

use crate::{
    Attempt, OwnerId, Store,
    placement::put_back,
    sql::{FromRow, Lock, Row, Sql, columns, values},
};

const TRANSACTION_BYTES: u64 = 4 << 20;

/// A segment that may hold frames to remove.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Suspect {
    id: i64,
    bytes: u64,
}

impl<'a> FromRow<'a> for Suspect {
    fn from_row(row: &Row<'a>) -> Attempt<Self> {
        columns(row).map(|(id, bytes)| Self { id, bytes })
    }
}

/// Sorted, and with no overlap.
struct Stretches(Vec<Stretch>);

impl Stretches {
    fn new(mut stretches: Vec<Stretch>) -> Self {
        stretches.sort_unstable();
        stretches.dedup_by(|later, earlier| {
            let overlaps = later.sender == earlier.sender && later.first <= earlier.last;
            if overlaps {
                earlier.last = earlier.last.max(later.last);
            }
            overlaps
        });
        Self(stretches)
    }

    fn contain(&self, sender: SenderId, position: Position) -> bool {
        let after =
            self.0.partition_point(|stretch| (stretch.sender, stretch.first) <= (sender, position));
        self.0[..after]
            .last()
            .is_some_and(|stretch| stretch.sender == sender && position <= stretch.last)
    }
}

impl Store {
    pub fn discard(&self, owner: OwnerId, request: &Senders) -> Result<()> {
        let up_to = |sender, last| Stretch { sender, first: Position::FIRST, last };
        let whole = request.senders.iter().map(|&sender| up_to(sender, Epoch::LAST.at(u16::MAX)));
        let starts = request.before.iter().filter_map(|&(sender, first)| {
            Some(up_to(sender, Position::from_rank(first.rank().checked_sub(1)?)))
        });
        let doomed = Stretches::new(whole.chain(starts).chain(request.stretches.clone()).collect());
        let find = |database: &dyn Sql| {
            let touched = "SELECT id, length(segment) FROM segments
                           WHERE owner = ?1 AND sender = ?2 AND last_rank >= ?3 AND first_rank <= ?4";
            let calls = doomed.0.iter().map(|Stretch { sender, first, last }| {
                values![owner, *sender, first.rank(), last.rank()]
            });
            let mut suspects = Vec::new();
            database.run_each(touched, calls, &mut |_, row| {
                columns(row).map(|row| suspects.push(row))
            })?;
            Ok(suspects)
        };
        let is_doomed = |sender, record: &Record<'_>| {
            doomed.contain(sender, record.position)
                && request.last_batch.is_none_or(|last| record.arrival.cursor <= last)
        };
        self.remove(owner, &find, &is_doomed).map(drop)
    }

    /// Removes each frame that this revoked ingest token was the first to bring, unless it is authentic.
    pub fn purge(&self, owner: OwnerId, request: Purge) -> Result<Purged> {
        let origins = self.read(|database| origins(database, owner, request.token))?;
        let authentic = Stretches::new(request.authentic);
        let forged: HashSet<_> = request.forged.iter().map(|digest| digest.0).collect();
        let is_purged = |sender, record: &Record<'_>| {
            let after = origins.partition_point(|(cursor, _)| *cursor <= record.arrival.cursor);
            origins[..after].last().is_some_and(|(_, is_its)| *is_its)
                && (!authentic.contain(sender, record.position)
                    || forged.contains(&Purge::digest(sender, record).0))
        };
        let first =
            origins.iter().find(|(_, is_its)| *is_its).map_or(u64::MAX, |(cursor, _)| *cursor);
        let later =
            "SELECT id, length(segment) FROM segments WHERE owner = ?1 AND last_cursor >= ?2";
        let find = |database: &dyn Sql| database.all(later, &values![owner, first]);
        self.remove(owner, &find, &is_purged).map(|frames| Purged { frames })
    }

    /// Counts the frames that it removes.
    fn remove(
        &self,
        owner: OwnerId,
        find: &dyn Fn(&dyn Sql) -> Attempt<Vec<Suspect>>,
        is_doomed: &dyn Fn(SenderId, &Record<'_>) -> bool,
    ) -> Result<u64> {
        let removed = std::cell::Cell::new(0);
        // Compaction may move frames to other segments meanwhile, so it looks until it finds none.
        let sweep = || -> Result<()> {
            loop {
                let before = removed.get();
                let mut suspects = self.read(find)?;
                suspects.sort_unstable();
                suspects.dedup();
                let mut is_stale = false;
                for lot in lots(&suspects) {
                    let (frames, found) = self.write(Lock::Segments(owner), |database| {
                        sift(database, owner, lot, is_doomed)
                    })?;
                    removed.set(removed.get() + frames);
                    is_stale |= found < lot.len();
                }
                if removed.get() == before && !is_stale {
                    return Ok(());
                }
            }
        };
        self.urgently(|| {
            // Compaction may need the room that a sweep frees.
            if self.compact_in_rounds(owner, TRANSACTION_BYTES).is_err() {
                sweep()?;
                self.compact_in_rounds(owner, TRANSACTION_BYTES)?;
            }
            sweep()?;
            self.scrub()
        })?;
        Ok(removed.get())
    }
}

/// From each cursor on, whether the batches came from the token.
fn origins(database: &dyn Sql, owner: OwnerId, token: TokenHash) -> Attempt<Vec<(u64, bool)>> {
    let find =
        "SELECT id FROM tokens WHERE owner = ?1 AND hash = ?2 AND scope = ?3 AND revoked != 0";
    let id: Option<i64> =
        database.optional(find, &values![owner, &token.0, Scope::Ingest as i64])?;
    let id = id.ok_or_else(|| {
        let hint = "see `priviot token list`, and revoke it first";
        Code::Usage.error("only a revoked ingest token can be purged", hint)
    })?;
    let all = "SELECT cursor, token IS NOT DISTINCT FROM ?1 FROM origins WHERE owner = ?2 ORDER BY cursor";
    database.all(all, &values![id, owner])
}

fn lots(suspects: &[Suspect]) -> impl Iterator<Item = &[Suspect]> {
    let mut bytes = 0;
    suspects.split_inclusive(move |suspect| {
        bytes += suspect.bytes;
        let is_full = bytes >= TRANSACTION_BYTES;
        bytes %= TRANSACTION_BYTES;
        is_full
    })
}

/// Returns how many frames it removed, and how many of the segments were still there.
fn sift(
    database: &dyn Sql,
    owner: OwnerId,
    lot: &[Suspect],
    is_doomed: &dyn Fn(SenderId, &Record<'_>) -> bool,
) -> Attempt<(u64, usize)> {
    let read = "SELECT id, segment FROM segments WHERE id = ?1 AND owner = ?2";
    let mut segments: Vec<(i64, Vec<u8>)> = Vec::new();
    let calls = lot.iter().map(|suspect| values![suspect.id, owner]);
    database.run_each(read, calls, &mut |_, row| columns(row).map(|row| segments.push(row)))?;

    let mut removed = 0;
    let mut changed = Vec::new();
    for (id, bytes) in &segments {
        // A segment that is too damaged to read is of no use, and must not hold up an erasure.
        let Ok(segment) = Segment::take(&mut &bytes[..]) else {
            changed.push((*id, None));
            continue;
        };
        let sender = segment.sender();
        let kept = Vec::from_iter(segment.records().filter(|record| !is_doomed(sender, record)));
        if kept.len() < segment.records().len() {
            removed += (segment.records().len() - kept.len()) as u64;
            changed.push((*id, Some((sender, kept))));
        }
    }
    let ids = changed.iter().map(|(id, _)| values![*id]);
    database.execute_each("DELETE FROM segments WHERE id = ?1", ids)?;
    put_back(database, owner, changed.into_iter().filter_map(|(_, rest)| rest))?;
    Ok((removed, segments.len()))
}
