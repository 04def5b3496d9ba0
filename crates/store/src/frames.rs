//! Frames in and out. A batch is appended as it is, and later compacted into segments by sender.

use priviot_api::{Feed, Ingested, Inventory, Senders, Span};
use priviot_error::Result;
use priviot_frame::{Arrival, Batch, Epoch, Record, Segment, SegmentBuilder, SenderId};
use priviot_job::wire::CHUNK_BYTES;
use rusqlite::{Connection, params};

use crate::{
    Attempt, Caller, OwnerId, Store,
    placement::{BULK_SEGMENT_BYTES, LIVE_SEGMENT_BYTES, SEGMENT_BYTES_MIN, place},
};

/// One round of compaction sorts this much in memory.
const COMPACTION_BYTES: usize = 48 << 20;

fn records(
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
        let (mut ingested, mut runs, mut sender) = (Ingested::default(), 0, None);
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
        self.write(|database| {
            let cursor = next_cursor(database, caller)?;
            let mut charge =
                database.prepare_cached("UPDATE tokens SET bytes = bytes + ? WHERE id = ?")?;
            charge.execute(params![batch.as_bytes().len() as i64, caller.token])?;
            // Long runs of one sender, as an import sends them, are not worth writing twice.
            if batch.as_bytes().len() / runs >= SEGMENT_BYTES_MIN {
                place(
                    database,
                    owner,
                    records(batch, cursor, now_ms).collect(),
                    BULK_SEGMENT_BYTES,
                )?;
            } else {
                let mut insert =
                    database.prepare_cached("INSERT INTO arrivals VALUES (?, ?, ?, ?)")?;
                insert.execute(params![owner.0, cursor, now_ms as i64, batch.as_bytes()])?;
            }
            Ok(ingested)
        })
    }

    /// The owners with at least `bytes_min` of batches that wait for compaction.
    pub fn owners_with_arrivals(&self, bytes_min: i64) -> Result<Vec<OwnerId>> {
        self.read(|database| {
            let mut owners = database.prepare_cached(
                "SELECT owner FROM arrivals GROUP BY owner HAVING sum(length(batch)) >= ?",
            )?;
            Ok(owners
                .query_map([bytes_min], |row| row.get(0).map(OwnerId))?
                .collect::<Result<_, _>>()?)
        })
    }

    /// Moves all that has arrived so far into segments, and returns the cursor of the last batch.
    pub fn compact(&self, owner: OwnerId) -> Result<u64> {
        let (last, mut waiting) = self.read(|database| {
            let state = "SELECT cursor, EXISTS (SELECT 1 FROM arrivals WHERE owner = ?1) FROM owners WHERE id = ?1";
            Ok(database.query_row(state, [owner.0], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, bool>(1)?)))?)
        })?;
        while waiting {
            waiting = self.write(|database| compact_some(database, owner, last))?;
        }
        Ok(last as u64)
    }

    pub fn inventory(&self, owner: OwnerId, spans: &[Span]) -> Result<Inventory> {
        let cursor = self.compact(owner)?;
        let mut epochs: Vec<Vec<(Epoch, u64)>> = vec![Vec::new(); spans.len()];
        // The index alone answers for a segment within one epoch.
        let columns = "frames, CASE WHEN first_rank >> 16 != last_rank >> 16 THEN epochs END";
        self.each_segment(owner, columns, spans, |index, row| {
            let (span, epochs) = (spans[index], &mut epochs[index]);
            let only = [(row.get::<_, i64>(0)? >> 16 << 32 | row.get::<_, i64>(2)?).to_be_bytes()];
            for pair in
                row.get_ref(3)?.as_blob_or_null()?.map_or(&only[..], |pairs| pairs.as_chunks().0)
            {
                let pair = u64::from_be_bytes(*pair);
                let (epoch, frames) = (Epoch::try_from((pair >> 32) as u32)?, pair & 0xffff_ffff);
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
        Ok(Inventory { cursor, epochs })
    }

    /// Shows the feed's segments in its order, in chunks of about [`CHUNK_BYTES`].
    pub fn read_frames(
        &self,
        owner: OwnerId,
        feed: &Feed,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut chunk, mut builder) = (Vec::new(), SegmentBuilder::default());
        self.each_segment(owner, "last_cursor, segment", &feed.spans, |index, row| {
            let (span, mut segment) = (feed.spans[index], row.get_ref(3)?.as_blob()?);
            let (first, last) = ranks(span);
            if row.get::<_, i64>(0)? < first
                || row.get::<_, i64>(1)? > last
                || row.get::<_, i64>(2)? as u64 > feed.cursor
            {
                let wanted = |record: &Record<'_>| {
                    (span.first..=span.last.at(u16::MAX)).contains(&record.position)
                        && record.arrival.cursor <= feed.cursor
                };
                let records: Vec<_> =
                    Segment::take(&mut segment)?.records().filter(wanted).collect();
                segment = builder.pack(span.sender, &records);
            }
            if chunk.len() + segment.len() > CHUNK_BYTES {
                visit(&chunk)?;
                chunk.clear();
            }
            chunk.extend_from_slice(segment);
            Ok(())
        })?;
        visit(&chunk)
    }

    /// Shows the first rank, last rank and `columns` of the segments of each span.
    fn each_segment(
        &self,
        owner: OwnerId,
        columns: &'static str,
        spans: &[Span],
        mut visit: impl FnMut(usize, &rusqlite::Row<'_>) -> Attempt<()>,
    ) -> Result<()> {
        self.read(|database| {
            let mut segments = database.prepare_cached(&format!(
                "SELECT first_rank, last_rank, {columns} FROM segments
                 WHERE owner = ? AND sender = ? AND last_rank >= ? AND first_rank <= ? ORDER BY last_rank, first_rank"
            ))?;
            for (index, &span) in spans.iter().enumerate() {
                let (first, last) = ranks(span);
                let mut rows = segments.query(params![owner.0, span.sender.0, first, last])?;
                while let Some(row) = rows.next()? {
                    visit(index, row)?;
                }
            }
            Ok(())
        })
    }

    pub fn discard(&self, owner: OwnerId, Senders { senders, before }: &Senders) -> Result<()> {
        self.compact(owner)?;
        let whole = senders.iter().map(|sender| (*sender, i64::MAX));
        let ends = whole.chain(before.iter().map(|(sender, first)| (*sender, first.rank() as i64)));
        self.write(|database| {
            let mut delete = database.prepare(
                "DELETE FROM segments WHERE owner = ?1 AND sender = ?2 AND first_rank < ?3
                 RETURNING CASE WHEN last_rank >= ?3 THEN segment END",
            )?;
            for (sender, end) in ends {
                let cut: Vec<Option<Vec<u8>>> = delete
                    .query_map(params![owner.0, sender.0, end], |row| row.get(0))?
                    .collect::<Result<_, _>>()?;
                for segment in cut.iter().flatten() {
                    let kept = Segment::take(&mut &segment[..])?
                        .records()
                        .filter(|record| record.position.rank() as i64 >= end);
                    place(
                        database,
                        owner,
                        kept.map(|record| (sender, record)).collect(),
                        LIVE_SEGMENT_BYTES,
                    )?;
                }
            }
            Ok(())
        })?;
        self.scrub()
    }
}

fn ranks(span: Span) -> (i64, i64) {
    (span.first.rank() as i64, span.last.at(u16::MAX).rank() as i64)
}

fn next_cursor(database: &Connection, caller: Caller) -> Attempt<i64> {
    let mut advance = database
        .prepare_cached("UPDATE owners SET cursor = cursor + 1 WHERE id = ? RETURNING cursor")?;
    let cursor = advance.query_row([caller.owner.0], |row| row.get(0))?;
    let mut note_origin = database.prepare_cached(
        "INSERT INTO origins SELECT ?1, ?2, ?3
         WHERE ?3 IS NOT (SELECT token FROM origins WHERE owner = ?1 ORDER BY cursor DESC LIMIT 1)",
    )?;
    note_origin.execute(params![caller.owner.0, cursor, caller.token])?;
    Ok(cursor)
}

/// Returns whether batches up to `last` may remain.
fn compact_some(database: &Connection, owner: OwnerId, last: i64) -> Attempt<bool> {
    let mut arrivals = database.prepare("SELECT cursor, time_ms, batch FROM arrivals WHERE owner = ? AND cursor <= ? ORDER BY cursor")?;
    let mut rows = arrivals.query([owner.0, last])?;
    let (mut batches, mut bytes) = (Vec::<(i64, i64, Vec<u8>)>::new(), 0);
    while bytes < COMPACTION_BYTES
        && let Some(row) = rows.next()?
    {
        let batch: Vec<u8> = row.get(2)?;
        bytes += batch.len();
        batches.push((row.get(0)?, row.get(1)?, batch));
    }
    drop(rows);
    let Some(&(newest, ..)) = batches.last() else { return Ok(false) };
    // Deleting first lets the segments take the pages that this frees.
    database.execute("DELETE FROM arrivals WHERE owner = ? AND cursor <= ?", [owner.0, newest])?;
    let mut all = Vec::new();
    for (cursor, time_ms, batch) in &batches {
        all.extend(records(Batch::parse(batch)?, *cursor, *time_ms as u64));
    }
    place(database, owner, all, LIVE_SEGMENT_BYTES)?;
    Ok(bytes >= COMPACTION_BYTES)
}
