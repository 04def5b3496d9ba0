//! Puts records into their senders' segments, as a B-tree puts keys into leaves.

use priviot_frame::{Record, Segment, SegmentBuilder, SenderId};

use crate::{
    Attempt, OwnerId,
    sql::{PIPELINE_LENGTH, Sql, columns, values},
};

/// Three fill a page. Small segments let a query on the last hour read little else.
pub const LIVE_SEGMENT_BYTES: usize = 5_300;
/// Imports are read whole.
pub const BULK_SEGMENT_BYTES: usize = 256 << 10;

/// Of one sender, in order.
type Run<'a> = &'a [(SenderId, Record<'a>)];

/// Takes many senders through each step together, since every wait is a trip to the database.
struct Placer<'a> {
    database: &'a dyn Sql,
    owner: OwnerId,
    builder: SegmentBuilder,
    segment_bytes: usize,
    unwritten: Vec<Packed>,
}

struct Packed {
    sender: SenderId,
    first_rank: i64,
    last_rank: i64,
    frames: u64,
    last_cursor: u64,
    epochs: Vec<u8>,
    segment: Vec<u8>,
}

/// Where the first records of a run go.
#[derive(Clone, Copy)]
struct Slot {
    /// The segment that takes them in, if one does.
    existing: Option<i64>,
    /// The first rank that does not belong.
    end: i64,
}

pub fn place(
    database: &dyn Sql,
    owner: OwnerId,
    mut records: Vec<(SenderId, Record<'_>)>,
    segment_bytes: usize,
) -> Attempt<()> {
    records.sort_unstable_by_key(|(sender, record)| (*sender, record.position));
    let mut placer = Placer::new(database, owner, segment_bytes);
    let mut senders = records.chunk_by(|a, b| a.0 == b.0);
    let mut runs = Vec::new();
    loop {
        runs.extend(senders.by_ref().take(PIPELINE_LENGTH - runs.len()));
        if runs.is_empty() {
            return Ok(());
        }
        placer.place_some(&mut runs)?;
        runs.retain(|run| !run.is_empty());
    }
}

/// Stores what remains of segments that were just deleted, and touches no other.
pub fn put_back<'a>(
    database: &dyn Sql,
    owner: OwnerId,
    remains: impl Iterator<Item = (SenderId, Vec<Record<'a>>)>,
) -> Attempt<()> {
    let mut placer = Placer::new(database, owner, BULK_SEGMENT_BYTES);
    for (sender, records) in remains.filter(|(_, records)| !records.is_empty()) {
        placer.pack(sender, &records);
    }
    placer.write()
}

fn rank(record: &Record<'_>) -> i64 {
    record.position.rank() as i64
}

impl<'a> Placer<'a> {
    fn new(database: &'a dyn Sql, owner: OwnerId, segment_bytes: usize) -> Self {
        Self {
            database,
            owner,
            builder: SegmentBuilder::default(),
            segment_bytes,
            unwritten: Vec::new(),
        }
    }

    /// Places each run's leading records that share a segment, or a gap between two, and takes
    /// them off the run.
    fn place_some(&mut self, runs: &mut [Run<'_>]) -> Attempt<()> {
        let slots = self.slots(runs)?;
        let rewritten = Vec::from_iter(
            slots.iter().enumerate().filter_map(|(run, slot)| Some((run, slot.existing?))),
        );
        let mut old: Vec<Option<Vec<u8>>> = vec![None; runs.len()];
        self.database.run_each(
            "DELETE FROM segments WHERE id = ?1 RETURNING segment",
            rewritten.iter().map(|&(_, id)| values![id]),
            &mut |index, row| columns(row).map(|segment| old[rewritten[index].0] = segment),
        )?;
        for ((run, slot), old) in runs.iter_mut().zip(slots).zip(old) {
            let taken;
            (taken, *run) =
                run.split_at(run.partition_point(|(_, record)| rank(record) < slot.end));
            self.merge(taken, old.as_deref())?;
        }
        self.write()
    }

    fn slots(&self, runs: &[Run<'_>]) -> Attempt<Vec<Slot>> {
        let start = |run: usize| rank(&runs[run][0].1);
        let key = |run: usize| values![self.owner, runs[run][0].0, start(run)];
        let mut slots = vec![Slot { existing: None, end: i64::MAX }; runs.len()];
        let following = "SELECT id, first_rank, last_rank FROM segments WHERE owner = ?1 AND sender = ?2 AND last_rank >= ?3
                         ORDER BY last_rank, first_rank LIMIT 1";
        self.database.run_each(following, (0..runs.len()).map(key), &mut |run, row| {
            let (id, first, last): (i64, i64, i64) = columns(row)?;
            slots[run] = if first <= start(run) {
                Slot { existing: Some(id), end: last + 1 }
            } else {
                Slot { existing: None, end: first }
            };
            Ok(())
        })?;
        let in_gaps = Vec::from_iter((0..runs.len()).filter(|&run| slots[run].existing.is_none()));
        let preceding = "SELECT id, length(segment) FROM segments WHERE owner = ?1 AND sender = ?2 AND last_rank < ?3
                         ORDER BY last_rank DESC, first_rank DESC LIMIT 1";
        self.database.run_each(
            preceding,
            in_gaps.iter().copied().map(key),
            &mut |index, row| {
                let (id, bytes): (i64, u64) = columns(row)?;
                // A full segment is left alone, which bounds what is rewritten for one new frame.
                let run = in_gaps[index];
                let has_room =
                    bytes + runs[run][0].1.stored_bytes() as u64 <= LIVE_SEGMENT_BYTES as u64;
                slots[run].existing = has_room.then_some(id);
                Ok(())
            },
        )?;
        Ok(slots)
    }

    fn merge(&mut self, records: Run<'_>, old: Option<&[u8]>) -> Attempt<()> {
        let mut merged = Vec::with_capacity(records.len());
        if let Some(mut old) = old {
            merged.extend(Segment::take(&mut old)?.records());
        }
        merged.extend(records.iter().map(|(_, record)| *record));
        // With no key, only identical bytes are known to be the same frame. The first to come stays.
        merged.sort_by(|a, b| {
            (a.position, a.body, a.arrival.cursor).cmp(&(b.position, b.body, b.arrival.cursor))
        });
        merged.dedup_by(|later, earlier| {
            (later.position, later.body) == (earlier.position, earlier.body)
        });

        let mut bytes = 0;
        let bytes_max = self.segment_bytes;
        let fits = |record: &Record<'_>, next: &Record<'_>| {
            bytes += record.stored_bytes();
            // Frames with one header stay together, so that a repeat finds its twin, short of a flood.
            let bytes_max =
                if record.position == next.position { BULK_SEGMENT_BYTES } else { bytes_max };
            bytes = if bytes + next.stored_bytes() <= bytes_max { bytes } else { 0 };
            bytes > 0
        };
        merged.chunk_by(fits).for_each(|some| self.pack(records[0].0, some));
        Ok(())
    }

    fn pack(&mut self, sender: SenderId, records: &[Record<'_>]) {
        let epochs = records.chunk_by(|a, b| a.position.epoch == b.position.epoch);
        let pair = |epoch: &[Record<'_>]| [epoch[0].position.epoch.get(), epoch.len() as u32];
        self.unwritten.push(Packed {
            sender,
            first_rank: rank(&records[0]),
            last_rank: rank(&records[records.len() - 1]),
            frames: records.len() as u64,
            last_cursor: records.iter().map(|record| record.arrival.cursor).max().unwrap_or(0),
            epochs: epochs.flat_map(pair).flat_map(u32::to_be_bytes).collect(),
            segment: self.builder.pack(sender, records).into(),
        });
    }

    fn write(&mut self) -> Attempt<()> {
        let insert = "INSERT INTO segments (owner, sender, first_rank, last_rank, frames, last_cursor, epochs, segment)
                      VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)";
        let unwritten = std::mem::take(&mut self.unwritten);
        let rows = unwritten.iter().map(
            |Packed { sender, first_rank, last_rank, frames, last_cursor, epochs, segment }| {
                values![
                    self.owner,
                    *sender,
                    *first_rank,
                    *last_rank,
                    *frames,
                    *last_cursor,
                    &epochs[..],
                    &segment[..]
                ]
            },
        );
        self.database.execute_each(insert, rows).map(drop)
    }
}
