//! Frames in and out. A batch is appended as it is, and later compacted into segments by sender.

use priviot_api::{Feed, Ingested, Inventory, Span, batch_number_at};
use priviot_error::Result;
use priviot_frame::{Arrival, Batch, Epoch, Record, Segment, SegmentBuilder, SenderId};
use priviot_job::wire::CHUNK_BYTES;

use crate::{
    Attempt, Caller, OwnerId, Store,
    placement::{BULK_SEGMENT_BYTES, LIVE_SEGMENT_BYTES, place},
    sql::{Lock, Row, Sql, Visit, columns, values},
};

const BULK_RUN_BYTES: usize = 4 << 10;
/// One round of compaction sorts this much in memory.
const COMPACTION_BYTES: u64 = 48 << 20;

/// The owner's row stays locked until the commit, so batches become visible in the order of their
/// cursors. Followers and compaction rely on that, and a sequence would not give it.
const ADVANCE_CURSOR: &str =
    "UPDATE owners SET cursor = CASE WHEN cursor < ?2 THEN ?2 ELSE cursor + 1 END WHERE id = ?1";
const NOTE_ORIGIN: &str = "INSERT INTO origins SELECT id, cursor, ?2 FROM owners WHERE id = ?1
    AND ?2 IS DISTINCT FROM (SELECT token FROM origins WHERE owner = ?1 ORDER BY origins.cursor DESC LIMIT 1)";
const APPEND_BATCH: &str =
    "INSERT INTO arrivals VALUES (?1, (SELECT cursor FROM owners WHERE id = ?1), ?2, ?3)";

pub(crate) fn records(
    batch: Batch<'_>,
    cursor: i64,
    time_ms: u64,
) -> impl Iterator<Item = (SenderId, Record<'_>)> {
    batch.frames().filter_map(move |(received_ms, frame)| {
        let frame = frame.ok()?;
        let arrival = Arrival { time_ms: received_ms.unwrap_or(time_ms), cursor: cursor as u64 };
        Some((
            frame.header.sender,
            Record { position: frame.header.position, arrival, body: frame.body },
        ))
    })
}

impl Store {
    pub fn ingest(&self, caller: Caller, batch: Batch<'_>, now_ms: u64) -> Result<Ingested> {
        let mut ingested = Ingested::default();
        let mut runs = 0;
        let mut sender = None;
        for (_, frame) in batch.frames() {
            match frame {
                Ok(frame) => {
                    ingested.stored += 1;
                    runs += usize::from(sender.replace(frame.header.sender) != sender);
                }
                Err(_) => ingested.malformed += 1,
            }
        }
        if ingested.stored == 0 {
            return Ok(ingested);
        }
        let owner = caller.owner;
        let bytes = batch.as_bytes();
        // Long runs of one sender, as an import sends them, are not worth writing twice.
        let is_bulk = bytes.len() / runs >= BULK_RUN_BYTES;
        self.write(if is_bulk { Lock::Segments(owner) } else { Lock::Rows }, |database| {
            let origin = values![owner, caller.token];
            let charge = values![bytes.len() as u64, caller.token];
            let steps: [(_, &Row<'_>); 4] = [
                (ADVANCE_CURSOR, &values![owner, batch_number_at(now_ms)]),
                (NOTE_ORIGIN, &origin),
                ("UPDATE tokens SET bytes = bytes + ?1 WHERE id = ?2", &charge),
                (APPEND_BATCH, &values![owner, now_ms, bytes]),
            ];
            database.execute_all(if is_bulk { &steps[..3] } else { &steps })?;
            if is_bulk {
                let cursor =
                    database.one("SELECT cursor FROM owners WHERE id = ?1", &values![owner])?;
                place(
                    database,
                    owner,
                    records(batch, cursor, now_ms).collect(),
                    BULK_SEGMENT_BYTES,
                )?;
            }
            Ok(ingested)
        })
    }

    /// The owners with at least `bytes_min` of batches that wait for compaction.
    pub fn owners_with_arrivals(&self, bytes_min: i64) -> Result<Vec<OwnerId>> {
        let owners = "SELECT owner FROM arrivals GROUP BY owner HAVING sum(length(batch)) >= ?1";
        self.glance(|database| database.all(owners, &values![bytes_min]))
    }

    /// Moves all that has arrived so far into segments, and returns the cursor of the last batch.
    pub fn compact(&self, owner: OwnerId) -> Result<u64> {
        self.compact_in_rounds(owner, COMPACTION_BYTES)
    }

    pub(crate) fn compact_in_rounds(&self, owner: OwnerId, round_bytes: u64) -> Result<u64> {
        let state = "SELECT cursor, EXISTS (SELECT 1 FROM arrivals WHERE owner = ?1) FROM owners WHERE id = ?1";
        let (last, mut waiting): (u64, bool) =
            self.glance(|database| database.one(state, &values![owner]))?;
        while waiting {
            waiting = self.write(Lock::Segments(owner), |database| {
                compact_some(database, owner, last, round_bytes)
            })?;
        }
        Ok(last)
    }

    pub fn inventory(&self, owner: OwnerId, spans: &[Span]) -> Result<Inventory> {
        let (cursor, waiting) = self.compact_for_reading(owner)?;
        let mut epochs: Vec<Vec<(Epoch, u64)>> = vec![Vec::new(); spans.len()];
        // The index alone answers for a segment within one epoch.
        let wanted = "frames, CASE WHEN first_rank >> 16 != last_rank >> 16 THEN epochs END";
        self.each_segment(owner, wanted, spans, &mut |index, row| {
            let span = spans[index];
            let epochs = &mut epochs[index];
            let (first, _, frames, pairs): (i64, i64, i64, Option<&[u8]>) = columns(row)?;
            let only = [(first >> 16 << 32 | frames).to_be_bytes()];
            for pair in pairs.map_or(&only[..], |pairs| pairs.as_chunks().0) {
                let pair = u64::from_be_bytes(*pair);
                let epoch = Epoch::try_from((pair >> 32) as u32)?;
                let frames = pair & 0xffff_ffff;
                match epochs.last_mut() {
                    Some(last) if last.0 == epoch => last.1 += frames,
                    _ if (span.first.epoch..=span.last).contains(&epoch) => {
                        epochs.push((epoch, frames))
                    }
                    _ => {}
                }
            }
            Ok(())
        })?;
        for (span, epochs) in spans.iter().zip(&mut epochs) {
            waiting.count_epochs(*span, epochs);
        }
        Ok(Inventory { cursor, epochs })
    }

    /// Shows the feed's segments in its order, in chunks of about [`CHUNK_BYTES`].
    pub fn read_frames(
        &self,
        owner: OwnerId,
        feed: &Feed,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut chunk = Vec::new();
        let mut add = |segment: &[u8]| -> Result<()> {
            if chunk.len() + segment.len() > CHUNK_BYTES && !chunk.is_empty() {
                visit(&chunk)?;
                chunk.clear();
            }
            if chunk.is_empty() && segment.len() > CHUNK_BYTES / 2 {
                return visit(segment);
            }
            chunk.extend_from_slice(segment);
            Ok(())
        };
        let waiting = self.waiting(owner, feed.cursor)?;
        if waiting.is_empty() {
            self.read_segments(owner, &feed.spans, feed.cursor, &mut add)?;
        } else {
            for span in &feed.spans {
                let mut merger = waiting.merger(*span);
                let mut merge = |segment: &[u8]| merger.merge(segment, &mut add);
                self.read_segments(owner, &[*span], feed.cursor, &mut merge)?;
                merger.finish(&mut add)?;
            }
        }
        visit(&chunk)
    }

    /// Shows each segment of the spans, without the frames that came after `cursor`.
    fn read_segments(
        &self,
        owner: OwnerId,
        spans: &[Span],
        cursor: u64,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut builder = SegmentBuilder::default();
        self.each_segment(owner, "last_cursor, segment", spans, &mut |index, row| {
            let (first_rank, last_rank, last_cursor, mut segment): (i64, i64, u64, &[u8]) =
                columns(row)?;
            let span = spans[index];
            let (first, last) = ranks(span);
            if first_rank < first || last_rank > last || last_cursor > cursor {
                let wanted = |record: &Record<'_>| {
                    span.contains(record.position) && record.arrival.cursor <= cursor
                };
                let records: Vec<_> =
                    Segment::take(&mut segment)?.records().filter(wanted).collect();
                segment = builder.pack(span.sender, &records);
            }
            Ok(visit(segment)?)
        })
    }

    /// Shows the first rank, last rank and `wanted` columns of the segments of each span.
    fn each_segment(
        &self,
        owner: OwnerId,
        wanted: &'static str,
        spans: &[Span],
        visit: Visit<'_>,
    ) -> Result<()> {
        let segments = format!(
            "SELECT first_rank, last_rank, {wanted} FROM segments
             WHERE owner = ?1 AND sender = ?2 AND last_rank >= ?3 AND first_rank <= ?4 ORDER BY last_rank, first_rank"
        );
        let calls = spans.iter().map(|&span| {
            let (first, last) = ranks(span);
            values![owner, span.sender, first, last]
        });
        self.stream(|database| database.run_each(&segments, calls, visit).map(drop))
    }
}

fn ranks(span: Span) -> (i64, i64) {
    (span.first.rank() as i64, span.last.at(u16::MAX).rank() as i64)
}

/// Returns whether batches up to `last` may remain.
fn compact_some(database: &dyn Sql, owner: OwnerId, last: u64, round_bytes: u64) -> Attempt<bool> {
    let sizes = "SELECT cursor, length(batch) FROM arrivals WHERE owner = ?1 AND cursor <= ?2
                 ORDER BY cursor LIMIT 100000";
    let mut newest = None;
    let mut bytes = 0;
    for (cursor, size) in database.all::<(u64, u64)>(sizes, &values![owner, last])? {
        if bytes < round_bytes {
            newest = Some(cursor);
            bytes += size;
        }
    }
    let Some(newest) = newest else { return Ok(false) };
    let taken = values![owner, newest];
    let read = "SELECT cursor, time_ms, batch FROM arrivals WHERE owner = ?1 AND cursor <= ?2";
    let batches: Vec<(i64, u64, Vec<u8>)> = database.all(read, &taken)?;
    // Deleting first lets the segments take the pages that this frees.
    database.execute("DELETE FROM arrivals WHERE owner = ?1 AND cursor <= ?2", &taken)?;
    let mut all = Vec::new();
    for (cursor, time_ms, batch) in &batches {
        all.extend(records(Batch::parse(batch)?, *cursor, *time_ms));
    }
    place(database, owner, all, LIVE_SEGMENT_BYTES)?;
    Ok(newest < last)
}
