//! Reading a store that cannot be written. Batches that wait for compaction are sorted in memory,
//! and merged into what the segments give.

use std::collections::BTreeMap;

use priviot_api::Span;
use priviot_error::Result;
use priviot_frame::{Arrival, Batch, Epoch, Position, Record, Segment, SegmentBuilder, SenderId};

use crate::{
    OwnerId, Store, damaged,
    frames::records,
    placement::BULK_SEGMENT_BYTES,
    sql::{columns, values},
};

type Emit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// The frames of each sender, in the order of their positions.
#[derive(Default)]
pub(crate) struct Waiting(BTreeMap<SenderId, Vec<Frame>>);

struct Frame {
    position: Position,
    arrival: Arrival,
    body: Vec<u8>,
}

impl Frame {
    fn record(&self) -> Record<'_> {
        Record { position: self.position, arrival: self.arrival, body: &self.body }
    }
}

impl Store {
    /// The cursor of the last batch, and the frames up to it that could not be compacted.
    pub(crate) fn compact_for_reading(&self, owner: OwnerId) -> Result<(u64, Waiting)> {
        match self.compact(owner) {
            Err(error) if error.is_failure_to_write() => {
                let cursor = "SELECT cursor FROM owners WHERE id = ?1";
                let cursor = self.glance(|database| database.one(cursor, &values![owner]))?;
                Ok((cursor, self.waiting(owner, cursor)?))
            }
            compacted => Ok((compacted?, Waiting::default())),
        }
    }

    pub(crate) fn waiting(&self, owner: OwnerId, last: u64) -> Result<Waiting> {
        let batches = "SELECT cursor, time_ms, batch FROM arrivals
                       WHERE owner = ?1 AND cursor <= ?2 ORDER BY cursor";
        let mut senders: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.glance(|database| {
            database.run(batches, &[&values![owner, last]], &mut |_, row| {
                let (cursor, time_ms, batch) = columns(row)?;
                for (sender, record) in records(Batch::parse(batch)?, cursor, time_ms) {
                    let Record { position, arrival, body } = record;
                    senders.entry(sender).or_default().push(Frame {
                        position,
                        arrival,
                        body: body.into(),
                    });
                }
                Ok(())
            })
        })?;
        senders.values_mut().for_each(|frames| frames.sort_by_key(|frame| frame.position));
        Ok(Waiting(senders))
    }
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each sender with its number of frames.
    pub fn census(&self) -> impl Iterator<Item = (SenderId, u64)> {
        self.0.iter().map(|(sender, frames)| (*sender, frames.len() as u64))
    }

    /// Each sender with frames after the batch `after`, and the first of those.
    pub fn news(&self, after: u64) -> impl Iterator<Item = (SenderId, Position)> {
        self.0.iter().filter_map(move |(sender, frames)| {
            Some((*sender, frames.iter().find(|frame| frame.arrival.cursor > after)?.position))
        })
    }

    /// Adds the span's frames to a sorted list of epochs and their counts.
    pub fn count_epochs(&self, span: Span, epochs: &mut Vec<(Epoch, u64)>) {
        for frame in self.within(span) {
            match epochs.binary_search_by_key(&frame.position.epoch, |(epoch, _)| *epoch) {
                Ok(place) => epochs[place].1 += 1,
                Err(place) => epochs.insert(place, (frame.position.epoch, 1)),
            }
        }
    }

    pub fn merger(&self, span: Span) -> Merger<'_> {
        Merger { sender: span.sender, rest: self.within(span) }
    }

    fn within(&self, span: Span) -> &[Frame] {
        let frames = self.0.get(&span.sender).map_or(&[][..], Vec::as_slice);
        let frames = &frames[frames.partition_point(|frame| frame.position < span.first)..];
        &frames[..frames.partition_point(|frame| span.contains(frame.position))]
    }
}

/// Takes one sender's segments in order.
pub(crate) struct Merger<'a> {
    sender: SenderId,
    rest: &'a [Frame],
}

impl Merger<'_> {
    pub fn merge(&mut self, mut segment: &[u8], emit: Emit<'_>) -> Result<()> {
        let mut records = Vec::from_iter(Segment::take(&mut segment).map_err(damaged)?.records());
        let last = records.last().map(|record| record.position);
        let due;
        (due, self.rest) =
            self.rest.split_at(self.rest.partition_point(|frame| Some(frame.position) <= last));
        records.extend(due.iter().map(Frame::record));
        // Stable, so that of two copies of a frame the one that came first stays first.
        records.sort_by_key(|record| record.position);
        self.emit(&records, emit)
    }

    pub fn finish(self, emit: Emit<'_>) -> Result<()> {
        self.emit(&Vec::from_iter(self.rest.iter().map(Frame::record)), emit)
    }

    fn emit(&self, records: &[Record<'_>], emit: Emit<'_>) -> Result<()> {
        let longest = records.iter().map(Record::stored_bytes).max().unwrap_or(1);
        let mut builder = SegmentBuilder::default();
        records
            .chunks(BULK_SEGMENT_BYTES / longest)
            .try_for_each(|records| emit(builder.pack(self.sender, records)))
    }
}
