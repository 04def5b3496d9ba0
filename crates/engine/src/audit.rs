//! Decides which frames of a pass count, and records what is missing.

use std::collections::BTreeSet;

use priviot_cipher::secrecy::declassify;
use priviot_error::{Code, Result};
use priviot_frame::{NO_TIME, Position, Record};
use priviot_job::Digest;
use serde::{Deserialize, Serialize};

use crate::Sender;

const FRAMES_PER_MARK: u64 = 16;

/// What one pass saw of one sender.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub used: u64,
    pub duplicate: u64,
    /// Forged, damaged, or past the sender's last frame.
    pub rejected: u64,
    /// Authentic, but of a schema version or a length that the catalogue does not know.
    pub unreadable: u64,
    /// Authentic frames that share a header with a different one.
    pub cloned: u64,
    /// Frames that a later frame of their epoch shows to be missing.
    pub gaps: u64,
    /// Epochs with no frame, before one that has some.
    pub empty_epochs: u64,
    /// Epochs that end before their length, and before a later one.
    pub early_ends: u64,
    /// Rows that have only the time of their arrival.
    pub rows_timed_by_arrival: u64,
    pub last: Option<Position>,
    /// Of an authentic frame.
    pub last_arrival_ms: Option<u64>,
    /// In microseconds. Arrival times do not count.
    pub newest_time: Option<i64>,
    /// Oldest first, and denser towards the end.
    pub marks: Vec<Mark>,
}

/// An authentic frame. No row up to that frame is later than `time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub position: Position,
    pub time: i64,
}

/// The audit of one pass, which takes the senders in order.
pub struct Audit<'a> {
    senders: &'a [Sender],
    finished: Vec<Coverage>,
    pub coverage: Coverage,
    /// The newest time that a row of this sender gave itself, and the newest of any kind.
    newest: [i64; 2],
    bodies: blake3::Hasher,
    /// Positions, arrival times and the digest of each sender's bodies.
    everything: blake3::Hasher,
    unhashed: Vec<u8>,
    /// The digests of the bodies there. Whoever has a device's key can make any number.
    at_last_position: BTreeSet<[u8; 32]>,
}

impl<'a> Audit<'a> {
    pub fn new(senders: &'a [Sender]) -> Self {
        Self {
            senders,
            finished: Vec::with_capacity(senders.len()),
            coverage: Coverage::default(),
            newest: [NO_TIME; 2],
            bodies: blake3::Hasher::new(),
            everything: blake3::Hasher::new_derive_key("priviot 1 pass"),
            unhashed: Vec::new(),
            at_last_position: BTreeSet::new(),
        }
    }

    /// Ends the senders before the one at `index`.
    pub fn advance_to(&mut self, index: usize) -> Result<()> {
        while self.finished.len() < index {
            self.end_sender()?;
        }
        Ok(())
    }

    /// Notes an authentic frame, unless it was seen already. `previous` is the body of the frame
    /// that was last admitted from this chunk, if any.
    #[inline]
    pub fn admit(&mut self, record: &Record<'_>, previous: Option<&[u8]>) -> bool {
        let (sender, position) = (&self.senders[self.finished.len()], record.position);
        if self.coverage.last == Some(position) {
            self.remember(previous);
        } else if !self.at_last_position.is_empty() {
            self.at_last_position.clear();
        }
        let coverage = &mut self.coverage;
        match coverage.last {
            Some(last) if last == position => {
                if !self.at_last_position.insert(blake3::hash(record.body).into()) {
                    coverage.duplicate += 1;
                    return false;
                }
                coverage.cloned += 1;
            }
            Some(last) if last.epoch == position.epoch => {
                coverage.gaps += u64::from(position.index - last.index - 1);
            }
            last => {
                let expected = last.map_or(sender.first.epoch.get(), |last| last.epoch.get() + 1);
                coverage.empty_epochs += u64::from(position.epoch.get().saturating_sub(expected));
                coverage.early_ends += u64::from(
                    last.is_some_and(|last| u32::from(last.index) + 1 < sender.epoch_length),
                );
                let start =
                    if position.epoch == sender.first.epoch { sender.first.index } else { 0 };
                coverage.gaps += u64::from(position.index - start);
            }
        }
        coverage.last = Some(position);
        coverage.last_arrival_ms = coverage.last_arrival_ms.max(Some(record.arrival.time_ms));
        coverage.used += 1;
        self.unhashed.extend_from_slice(&position.rank().to_le_bytes());
        self.unhashed.extend_from_slice(
            &(record.arrival.time_ms << 16 | record.body.len() as u64).to_le_bytes(),
        );
        true
    }

    /// The first body at a position is hashed only once another may follow it.
    fn remember(&mut self, previous: Option<&[u8]>) {
        if let Some(body) = previous.filter(|_| self.at_last_position.is_empty()) {
            self.at_last_position.insert(blake3::hash(body).into());
        }
    }

    /// The bodies of admitted frames, in order, in pieces of any size.
    pub fn hash_bodies(&mut self, bodies: &[u8]) {
        self.bodies.update(bodies);
    }

    /// The chunk's buffer is about to be reused. `previous` is as for [`Self::admit`].
    pub fn end_chunk(&mut self, previous: Option<&[u8]>) {
        self.remember(previous);
        self.everything.update(&self.unhashed);
        self.unhashed.clear();
    }

    /// Notes a row's own time and the one that stands for it, with no branch on either.
    #[inline]
    pub fn note_time(&mut self, own: i64, effective: i64) {
        self.newest = [later(self.newest[0], own), later(self.newest[1], effective)];
    }

    /// Called after the rows of each admitted frame. Slot `k` keeps the latest mark whose number is
    /// an odd multiple of `2^k`, which leaves one for each doubling of the distance from the end.
    #[inline]
    pub fn mark(&mut self, position: Position) {
        let Coverage { used, marks, .. } = &mut self.coverage;
        if used.is_multiple_of(FRAMES_PER_MARK) {
            let (slot, mark) = (
                (*used / FRAMES_PER_MARK).trailing_zeros() as usize,
                Mark { position, time: self.newest[1] },
            );
            marks.resize(marks.len().max(slot + 1), mark);
            marks[slot] = mark;
        }
    }

    fn end_sender(&mut self) -> Result<()> {
        let sender = &self.senders[self.finished.len()];
        let mut coverage = std::mem::take(&mut self.coverage);
        let bodies = Digest(self.bodies.finalize().into());
        if let Some(commitment) = sender.commitment {
            let hint = "restore the store from a backup, or import the file again with --again";
            if coverage.used < commitment.frames {
                let (missing, all) = (commitment.frames - coverage.used, commitment.frames);
                let cause = format!(
                    "{missing} of the {all} frames of an import (sender {}) are withheld or damaged",
                    sender.id
                );
                return Err(Code::Withheld.error(cause, hint));
            }
            if bodies != commitment.bodies {
                let cause = format!(
                    "the frames of an import (sender {}) are not the ones that were imported",
                    sender.id
                );
                return Err(Code::Tampered.error(cause, hint));
            }
            coverage.marks.clear();
        }
        // The sender's end takes the place of a position, in which no such bit is set.
        self.unhashed.extend_from_slice(&(1 << 63 | u64::from(sender.id.0)).to_le_bytes());
        self.unhashed.extend_from_slice(&bodies.0);
        coverage.marks.sort_unstable_by_key(|mark| mark.position);
        declassify(&mut self.newest);
        declassify(&mut coverage.rows_timed_by_arrival);
        declassify(&mut coverage.marks[..]);
        coverage.newest_time = Some(self.newest[0]).filter(|&time| time != NO_TIME);
        self.finished.push(coverage);
        self.newest = [NO_TIME; 2];
        self.bodies.reset();
        self.at_last_position.clear();
        Ok(())
    }

    /// The digest of all that the pass used, and the coverage of each sender.
    pub fn finish(mut self) -> Result<(Digest, Vec<Coverage>)> {
        self.advance_to(self.senders.len())?;
        self.end_chunk(None);
        Ok((Digest(self.everything.finalize().into()), self.finished))
    }
}

#[inline]
fn later(a: i64, b: i64) -> i64 {
    std::hint::select_unpredictable(a > b, a, b)
}

#[cfg(test)]
mod tests {
    use priviot_frame::{Arrival, SenderId};

    use super::*;

    /// Comparing each with all before it would take 10¹¹ steps.
    #[test]
    fn a_flood_of_clones_is_counted_and_so_are_their_repeats_in_a_later_chunk() {
        const CLONES: u64 = 300_000;
        let senders = [Sender {
            id: SenderId(1),
            suite: Default::default(),
            epoch_length: 16,
            device: 0,
            version_table: 0,
            first: Position::FIRST,
            last: None,
            commitment: None,
            frames_expected: 0,
            keys: Vec::new(),
        }];
        let bodies = Vec::from_iter((0..=CLONES).map(u64::to_le_bytes));
        let mut audit = Audit::new(&senders);
        for _chunk in 0..2 {
            let mut previous = None;
            for body in &bodies {
                let arrival = Arrival { time_ms: 0, cursor: 0 };
                if audit.admit(&Record { position: Position::FIRST, arrival, body }, previous) {
                    previous = Some(&body[..]);
                }
            }
            audit.end_chunk(previous);
        }
        let Coverage { used, cloned, duplicate, .. } = audit.coverage;
        assert_eq!([used, cloned, duplicate], [CLONES + 1, CLONES, CLONES + 1]);
    }
}
