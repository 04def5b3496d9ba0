//! Decides which frames of a pass count, and records what is missing.

use std::collections::{BTreeMap, BTreeSet};

use priviot_error::{Code, Result, setting::AGAIN};
use priviot_frame::{Epoch, NO_TIME, Position, Record, RunId, Salt};
use priviot_job::Digest;
use serde::{Deserialize, Serialize};

use crate::{Sender, bodies::Bodies};

const FRAMES_PER_MARK: u64 = 16;
/// A row that is dated so long after its arrival has a wrong time, whatever zone its clock is in.
pub const CLOCK_LEAD_MAX_MICROSECONDS: i64 = 24 * 3600 * 1_000_000;

/// What one pass saw of one sender.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub used: u64,
    pub duplicate: u64,
    /// Forged, damaged, or past the sender's last frame.
    pub rejected: u64,
    /// Authentic, but of a schema version or a length that the catalogue does not know.
    pub unreadable: u64,
    /// Authentic frames that share a key and a nonce with a different one.
    pub cloned: u64,
    /// Frames that a later frame of their epoch shows to be missing.
    pub gaps: u64,
    /// Epochs with no frame, before one that has some. Those that a sealer skipped do not count.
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
    pub ahead: Ahead,
    /// Some frame is salted, so newer rows may lie at earlier positions.
    pub is_salted: bool,
}

/// Where the rows lie that are dated well after their arrival. Marks leave them out, since one such
/// row would else make every later mark useless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ahead {
    /// Ranks of positions. With no such row, the first is greater than the last.
    pub first: i64,
    pub last: i64,
    pub earliest_time: i64,
}

impl Default for Ahead {
    fn default() -> Self {
        Self { first: i64::MAX, last: i64::MIN, earliest_time: i64::MAX }
    }
}

impl Ahead {
    #[inline]
    pub fn add(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
        self.earliest_time = self.earliest_time.min(other.earliest_time);
    }
}

/// An authentic frame. No row up to that frame is later than `time`, unless it is [`Ahead`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub position: Position,
    pub time: i64,
}

/// The check of one pass, which takes the senders in order.
pub struct FrameCheck<'a> {
    senders: &'a [Sender],
    finished: Vec<Coverage>,
    pub coverage: Coverage,
    /// The newest time that a row of this sender gave itself, and the newest that marks stand for.
    newest: [i64; 2],
    pub bodies: Bodies,
    /// Positions, arrival times and the digest of each sender's bodies.
    everything: blake3::Hasher,
    unhashed: Vec<u8>,
    /// The digests of the bodies there. Whoever has a device's key can make any number.
    at_last_position: BTreeSet<[u8; 32]>,
    /// The first index of the current epoch that was asked for.
    first_index: u32,
    /// The index that should come next in the current epoch. A sealer that was restored from a
    /// backup goes through an epoch again, so each of its runs has its own count.
    next_plain: u32,
    next_salted: BTreeMap<RunId, u32>,
}

impl<'a> FrameCheck<'a> {
    pub fn new(senders: &'a [Sender]) -> Self {
        Self {
            senders,
            finished: Vec::with_capacity(senders.len()),
            coverage: Coverage::default(),
            newest: [NO_TIME; 2],
            bodies: Bodies::default(),
            everything: blake3::Hasher::new_derive_key("priviot 1 pass"),
            unhashed: Vec::new(),
            at_last_position: BTreeSet::new(),
            first_index: 0,
            next_plain: 0,
            next_salted: BTreeMap::new(),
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
    pub fn admit(
        &mut self,
        record: &Record<'_>,
        salt: Option<Salt>,
        previous: Option<&[u8]>,
    ) -> bool {
        let position = record.position;
        if self.coverage.last == Some(position) {
            self.remember(previous);
            if !self.at_last_position.insert(blake3::hash(record.body).into()) {
                self.coverage.duplicate += 1;
                return false;
            }
        } else if !self.at_last_position.is_empty() {
            self.at_last_position.clear();
        }
        if self.coverage.last.is_none_or(|last| last.epoch != position.epoch) {
            self.begin_epoch(position.epoch, salt.map_or(0, |salt| salt.skipped_epochs));
        }
        let holes = &self.senders[self.finished.len()].holes;
        let next_index = match salt {
            Some(salt) => self.next_salted.entry(salt.run).or_insert(self.first_index),
            None => &mut self.next_plain,
        };
        let coverage = &mut self.coverage;
        match u32::from(position.index).checked_sub(*next_index) {
            Some(0) => {}
            Some(missing) => {
                let erased = holes.count_positions(position.epoch.at(*next_index as u16)..position);
                coverage.gaps += u64::from(missing).saturating_sub(erased);
            }
            // Salted frames at one position have different keys.
            None => coverage.cloned += u64::from(salt.is_none()),
        }
        *next_index = u32::from(position.index) + 1;
        coverage.last = Some(position);
        coverage.last_arrival_ms = coverage.last_arrival_ms.max(Some(record.arrival.time_ms));
        coverage.used += 1;
        coverage.is_salted |= salt.is_some();
        self.unhashed.extend_from_slice(&position.rank().to_le_bytes());
        self.unhashed.extend_from_slice(
            &(record.arrival.time_ms << 16 | record.body.len() as u64).to_le_bytes(),
        );
        true
    }

    fn begin_epoch(&mut self, epoch: Epoch, skipped_epochs: u16) {
        let sender = &self.senders[self.finished.len()];
        let last = self.coverage.last;
        let expected = last.map_or(sender.first.epoch.get(), |last| last.epoch.get() + 1);
        let empty = epoch.get().saturating_sub(expected + u32::from(skipped_epochs));
        let erased = sender.holes.count_epochs(expected..epoch.get());
        self.coverage.empty_epochs += u64::from(empty).saturating_sub(erased);
        let ends_early = |last: Position| {
            u32::from(last.index) + 1 < sender.epoch_length
                && sender.holes.around(Position::from_rank(last.rank() + 1)).is_none()
        };
        self.coverage.early_ends += u64::from(last.is_some_and(ends_early));
        self.first_index = if epoch == sender.first.epoch { sender.first.index.into() } else { 0 };
        self.next_plain = self.first_index;
        self.next_salted.clear();
    }

    /// The first body at a position is hashed only once another may follow it.
    fn remember(&mut self, previous: Option<&[u8]>) {
        if let Some(body) = previous.filter(|_| self.at_last_position.is_empty()) {
            self.at_last_position.insert(blake3::hash(body).into());
        }
    }

    /// The chunk's buffer is about to be reused. `previous` is as for [`Self::admit`].
    pub fn end_chunk(&mut self, previous: Option<&[u8]>) {
        self.remember(previous);
        self.everything.update(&self.unhashed);
        self.unhashed.clear();
    }

    /// Notes a row's own time and the one that stands for it.
    #[inline]
    pub fn note_time(&mut self, record: &Record<'_>, own: i64, effective: i64) {
        self.newest[0] = self.newest[0].max(own);
        if own > record.arrival.time_ms as i64 * 1_000 + CLOCK_LEAD_MAX_MICROSECONDS {
            let rank = record.position.rank() as i64;
            self.coverage.ahead.add(Ahead { first: rank, last: rank, earliest_time: own });
        } else {
            self.newest[1] = self.newest[1].max(effective);
        }
    }

    /// Called after the rows of each admitted frame. Slot `k` keeps the latest mark whose number is
    /// an odd multiple of `2^k`, which leaves one for each doubling of the distance from the end.
    #[inline]
    pub fn mark(&mut self, position: Position) {
        let Coverage { used, marks, .. } = &mut self.coverage;
        if used.is_multiple_of(FRAMES_PER_MARK) {
            let slot = (*used / FRAMES_PER_MARK).trailing_zeros() as usize;
            let mark = Mark { position, time: self.newest[1] };
            marks.resize(marks.len().max(slot + 1), mark);
            marks[slot] = mark;
        }
    }

    fn end_sender(&mut self) -> Result<()> {
        let sender = &self.senders[self.finished.len()];
        let mut coverage = std::mem::take(&mut self.coverage);
        let bodies = self.bodies.finish();
        if let Some(commitment) = sender.commitment {
            let hint =
                format!("restore the store from a backup, or import the file again with {AGAIN}");
            if coverage.used < commitment.frames {
                let missing = commitment.frames - coverage.used;
                let all = commitment.frames;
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
        coverage.newest_time = Some(self.newest[0]).filter(|&time| time != NO_TIME);
        self.finished.push(coverage);
        self.newest = [NO_TIME; 2];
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

#[cfg(test)]
mod tests {
    use priviot_frame::{Arrival, SenderId};

    use super::*;

    fn senders() -> [Sender; 1] {
        [Sender {
            id: SenderId(1),
            suite: Default::default(),
            epoch_length: 16,
            device: 0,
            version_table: 0,
            first: Position::FIRST,
            last: None,
            last_batch: None,
            holes: Default::default(),
            erased_runs: Vec::new(),
            commitment: None,
            frames_expected: 0,
            keys: Vec::new(),
        }]
    }

    fn run(number: u8, skipped_epochs: u16) -> Option<Salt> {
        Some(Salt { run: RunId([number; 8]), skipped_epochs, fresh: [0; 8] })
    }

    /// Of frames that all differ, each given by its epoch, its index and its salt.
    fn coverage_of(frames: &[(u32, u16, Option<Salt>)]) -> Coverage {
        let senders = senders();
        let mut check = FrameCheck::new(&senders);
        for (number, &(epoch, index, salt)) in frames.iter().enumerate() {
            let record = Record {
                position: Epoch::try_from(epoch).unwrap().at(index),
                arrival: Arrival { time_ms: 0, cursor: 0 },
                body: &number.to_le_bytes(),
            };
            assert!(check.admit(&record, salt, None));
            check.end_chunk(Some(record.body));
        }
        check.coverage
    }

    #[test]
    fn runs_through_one_epoch_are_no_clones_and_hide_none_of_each_others_gaps() {
        let [old, new] = [run(1, 0), run(2, 0)];
        let whole = [(0, 0, old), (0, 0, None), (0, 0, new), (0, 1, new), (0, 1, old), (0, 2, old)];
        let Coverage { used, cloned, gaps, .. } = coverage_of(&whole);
        assert_eq!([used, cloned, gaps], [6, 0, 0]);
        for lost in [0, 2, 4] {
            let rest = [&whole[..lost], &whole[lost + 1..]].concat();
            assert_eq!(coverage_of(&rest).gaps, 1, "without frame {lost}");
        }
        assert_eq!(coverage_of(&[(0, 0, None), (0, 0, old), (0, 0, None)]).cloned, 1);
    }

    #[test]
    fn only_the_epochs_that_a_sealer_skipped_are_not_missing() {
        let empty = |skipped| coverage_of(&[(0, 0, None), (50, 0, run(1, skipped))]).empty_epochs;
        assert_eq!([0, 47, 49, 1000].map(empty), [49, 2, 0, 0]);
    }

    /// Comparing each with all before it would take 10¹¹ steps.
    #[test]
    fn a_flood_of_clones_is_counted_and_so_are_their_repeats_in_a_later_chunk() {
        const CLONES: u64 = 300_000;
        let senders = senders();
        let bodies = Vec::from_iter((0..=CLONES).map(u64::to_le_bytes));
        let mut check = FrameCheck::new(&senders);
        for _chunk in 0..2 {
            let mut previous = None;
            for body in &bodies {
                let arrival = Arrival { time_ms: 0, cursor: 0 };
                let record = Record { position: Position::FIRST, arrival, body };
                if check.admit(&record, None, previous) {
                    previous = Some(&body[..]);
                }
            }
            check.end_chunk(previous);
        }
        let Coverage { used, cloned, duplicate, .. } = check.coverage;
        assert_eq!([used, cloned, duplicate], [CLONES + 1, CLONES, CLONES + 1]);
    }
}
