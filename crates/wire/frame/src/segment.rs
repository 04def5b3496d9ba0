//! Frames of one sender, in order and packed. The store keeps segments, and the engine reads the
//! same bytes. Bodies lie side by side, so that they are hashed in one sweep.

use alloc::vec::Vec;

use crate::{Error, Position, SenderId, big_endian};

const FORMAT: u8 = 1;
const HEAD_BYTES: usize = 13;
const ENTRY_BYTES: usize = 18;

/// When a frame reached the cloud. Nothing authenticates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// Unix time in milliseconds, of 48 bits.
    pub time_ms: u64,
    /// The number of the batch that brought the frame, of 40 bits.
    pub cursor: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub position: Position,
    pub arrival: Arrival,
    /// The ciphertext, then the tag.
    pub body: &'a [u8],
}

impl Record<'_> {
    /// What the record adds to a segment.
    pub fn stored_bytes(&self) -> usize {
        ENTRY_BYTES + self.body.len()
    }
}

/// A segment whose lengths add up and whose positions never fall.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    sender: SenderId,
    entries: &'a [[u8; ENTRY_BYTES]],
    bodies: &'a [u8],
}

impl<'a> Segment<'a> {
    /// Takes one segment off the front of `bytes`.
    pub fn take(bytes: &mut &'a [u8]) -> Result<Self, Error> {
        let mut take = |count: u64| {
            usize::try_from(count).ok().and_then(|n| bytes.split_off(..n)).ok_or(Error::Truncated)
        };
        let head = take(HEAD_BYTES as u64)?;
        if head[0] != FORMAT {
            return Err(Error::UnknownFormat(head[0]));
        }
        let (entries, _) = take(big_endian(&head[5..9]) * ENTRY_BYTES as u64)?.as_chunks();
        let bodies = take(big_endian(&head[9..]))?;
        let lengths = entries.iter().map(|entry| u64::from(body_length(entry)));
        if lengths.sum::<u64>() != bodies.len() as u64 {
            return Err(Error::Truncated);
        }
        if !entries.is_sorted_by_key(position) {
            return Err(Error::Unordered);
        }
        Ok(Self { sender: SenderId(big_endian(&head[1..5]) as u32), entries, bodies })
    }

    /// The frames in a chunk of segments, by their heads alone. It serves progress bars.
    pub fn count_frames(mut chunk: &[u8]) -> u64 {
        let mut frames = 0;
        while let Some(head) = chunk.split_off(..HEAD_BYTES) {
            let count = big_endian(&head[5..9]);
            let rest_bytes = count * ENTRY_BYTES as u64 + big_endian(&head[9..]);
            chunk = chunk.get(rest_bytes as usize..).unwrap_or_default();
            frames += count;
        }
        frames
    }

    pub fn sender(self) -> SenderId {
        self.sender
    }

    /// The bodies of all records, one after another.
    pub fn bodies(self) -> &'a [u8] {
        self.bodies
    }

    pub fn records(self) -> impl ExactSizeIterator<Item = Record<'a>> {
        let mut bodies = self.bodies;
        self.entries.iter().map(move |entry| {
            let (body, rest) = bodies.split_at(body_length(entry).into());
            bodies = rest;
            let arrival =
                Arrival { time_ms: word(entry, 7) >> 16, cursor: word(entry, 10) & 0xff_ffff_ffff };
            Record { position: position(entry), arrival, body }
        })
    }
}

#[inline]
fn word(entry: &[u8; ENTRY_BYTES], start: usize) -> u64 {
    u64::from_be_bytes(core::array::from_fn(|byte| entry[start + byte]))
}

#[inline]
fn position(entry: &[u8; ENTRY_BYTES]) -> Position {
    Position::from_rank(word(entry, 0) >> 24)
}

#[inline]
fn body_length(entry: &[u8; ENTRY_BYTES]) -> u16 {
    u16::from_be_bytes([entry[5], entry[6]])
}

#[derive(Debug, Default)]
pub struct SegmentBuilder(Vec<u8>);

impl SegmentBuilder {
    /// Packs records that are in order, with bodies that came from frames. The buffer is reused.
    pub fn pack(&mut self, sender: SenderId, records: &[Record<'_>]) -> &[u8] {
        let bodies_bytes: usize = records.iter().map(|record| record.body.len()).sum();
        let bytes = &mut self.0;
        bytes.clear();
        bytes.push(FORMAT);
        for number in [sender.0, records.len() as u32, bodies_bytes as u32] {
            bytes.extend_from_slice(&number.to_be_bytes());
        }
        for record in records {
            bytes.extend_from_slice(&record.position.rank().to_be_bytes()[3..]);
            bytes.extend_from_slice(&(record.body.len() as u16).to_be_bytes());
            bytes.extend_from_slice(&record.arrival.time_ms.to_be_bytes()[2..]);
            bytes.extend_from_slice(&record.arrival.cursor.to_be_bytes()[3..]);
        }
        for record in records {
            bytes.extend_from_slice(record.body);
        }
        bytes
    }
}
