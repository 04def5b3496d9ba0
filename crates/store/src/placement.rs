//! Puts records into their senders' segments, as a B-tree puts keys into leaves.

use priviot_frame::{Record, Segment, SegmentBuilder, SenderId};
use rusqlite::{Connection, OptionalExtension, params};

use crate::{Attempt, OwnerId};

/// A smaller segment is rewritten to take in its successors. A larger one is left alone, which
/// bounds what a compaction rewrites for a sender that sent one frame.
pub const SEGMENT_BYTES_MIN: usize = 4 << 10;
/// Three fill a page. Small segments let a query on the last hour read little else.
pub const LIVE_SEGMENT_BYTES: usize = 5_300;
/// Imports are read whole.
pub const BULK_SEGMENT_BYTES: usize = 256 << 10;

struct Placer<'a> {
    database: &'a Connection,
    owner: OwnerId,
    builder: SegmentBuilder,
    segment_bytes: usize,
}

pub fn place(
    database: &Connection,
    owner: OwnerId,
    mut records: Vec<(SenderId, Record<'_>)>,
    segment_bytes: usize,
) -> Attempt<()> {
    records.sort_unstable_by_key(|(sender, record)| (*sender, record.position));
    let mut placer = Placer { database, owner, builder: SegmentBuilder::default(), segment_bytes };
    for own in records.chunk_by(|a, b| a.0 == b.0) {
        let mut rest = own;
        while !rest.is_empty() {
            rest = &rest[placer.place_some(rest)?..];
        }
    }
    Ok(())
}

/// Stores what remains of a segment that was just deleted, and touches no other.
pub fn put_back(
    database: &Connection,
    owner: OwnerId,
    sender: SenderId,
    records: &[Record<'_>],
) -> Attempt<()> {
    let builder = SegmentBuilder::default();
    let mut placer = Placer { database, owner, builder, segment_bytes: BULK_SEGMENT_BYTES };
    if records.is_empty() { Ok(()) } else { placer.insert(sender, records) }
}

fn rank(record: &Record<'_>) -> i64 {
    record.position.rank() as i64
}

impl Placer<'_> {
    /// Places the leading records that share a segment, or a gap between two, and counts them.
    fn place_some(&mut self, records: &[(SenderId, Record<'_>)]) -> Attempt<usize> {
        let (sender, start) = (records[0].0, rank(&records[0].1));
        let key = params![self.owner.0, sender.0, start];
        let mut following = self.database.prepare_cached(
            "SELECT id, first_rank, last_rank FROM segments WHERE owner = ? AND sender = ? AND last_rank >= ?
             ORDER BY last_rank, first_rank LIMIT 1",
        )?;
        let following =
            following.query_row(key, |row| <(i64, i64, i64)>::try_from(row)).optional()?;
        let (existing, end) = match following {
            Some((id, first, last)) if first <= start => (Some(id), last + 1),
            _ => {
                let mut preceding = self.database.prepare_cached(
                    "SELECT id, length(segment) FROM segments WHERE owner = ? AND sender = ? AND last_rank < ?
                     ORDER BY last_rank DESC, first_rank DESC LIMIT 1",
                )?;
                let preceding =
                    preceding.query_row(key, |row| <(i64, i64)>::try_from(row)).optional()?;
                let small = preceding.filter(|(_, bytes)| *bytes < SEGMENT_BYTES_MIN as i64);
                (small.map(|(id, _)| id), following.map_or(i64::MAX, |(_, first, _)| first))
            }
        };
        let taken = records.partition_point(|(_, record)| rank(record) < end);

        let old: Option<Vec<u8>> = match existing {
            Some(id) => Some(
                self.database
                    .prepare_cached("DELETE FROM segments WHERE id = ? RETURNING segment")?
                    .query_row([id], |row| row.get(0))?,
            ),
            None => None,
        };
        let mut merged = Vec::with_capacity(taken);
        if let Some(old) = &old {
            merged.extend(Segment::take(&mut &old[..])?.records());
        }
        merged.extend(records[..taken].iter().map(|(_, record)| *record));
        // With no key, only identical bytes are known to be the same frame. The first to come stays.
        merged.sort_by(|a, b| {
            (a.position, a.body, a.arrival.cursor).cmp(&(b.position, b.body, b.arrival.cursor))
        });
        merged.dedup_by(|later, earlier| {
            (later.position, later.body) == (earlier.position, earlier.body)
        });

        let (mut bytes, bytes_max) = (0, self.segment_bytes);
        let fits = |record: &Record<'_>, next: &Record<'_>| {
            bytes += record.stored_bytes();
            // Frames with one header stay together, so that a repeat finds its twin, short of a flood.
            let bytes_max =
                if record.position == next.position { BULK_SEGMENT_BYTES } else { bytes_max };
            bytes = if bytes + next.stored_bytes() <= bytes_max { bytes } else { 0 };
            bytes > 0
        };
        merged.chunk_by(fits).try_for_each(|records| self.insert(sender, records))?;
        Ok(taken)
    }

    fn insert(&mut self, sender: SenderId, records: &[Record<'_>]) -> Attempt<()> {
        let epochs = records.chunk_by(|a, b| a.position.epoch == b.position.epoch);
        let pair = |epoch: &[Record<'_>]| [epoch[0].position.epoch.get(), epoch.len() as u32];
        let epochs: Vec<u8> = epochs.flat_map(pair).flat_map(u32::to_be_bytes).collect();
        let last_cursor = records.iter().map(|record| record.arrival.cursor as i64).max();
        let (first, last) = (rank(&records[0]), rank(&records[records.len() - 1]));
        let segment = self.builder.pack(sender, records);
        let mut insert = self
            .database
            .prepare_cached("INSERT INTO segments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        insert.execute(params![
            self.owner.0,
            sender.0,
            first,
            last,
            records.len() as i64,
            last_cursor,
            epochs,
            segment
        ])?;
        Ok(())
    }
}
