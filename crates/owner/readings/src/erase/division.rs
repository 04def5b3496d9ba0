//! Divides a live sender's frames into those that go and those that stay.

use std::num::NonZeroU32;

use priviot_catalogue::Cut;
use priviot_engine::{Hole, Holes};
use priviot_frame::Position;

/// Takes one sender's rows in order. A frame goes if all of its rows are old.
#[derive(Clone, Default)]
pub(super) struct Division {
    /// The frame whose rows are coming in.
    current: Option<Frame>,
    first_kept: Option<Position>,
    /// Streaks of old frames with no kept one between them, and how many frames each has.
    streaks: Vec<Streak>,
    is_in_streak: bool,
    /// Its holes are set at the end.
    cut: Cut,
    older_rows_kept: u64,
}

#[derive(Clone, Copy)]
struct Frame {
    position: Position,
    old_rows: u64,
    has_newer_row: bool,
}

#[derive(Clone, Copy)]
struct Streak {
    positions: Hole,
    frames: u64,
    frames_in_last_epoch: u64,
}

#[derive(Debug, PartialEq)]
pub(super) struct Divided {
    /// The sender's new first position. The keys of earlier epochs are destroyed.
    pub first: Position,
    pub cut: Cut,
    pub frames: u64,
    pub frames_whose_key_is_kept: u64,
    pub older_rows_kept: u64,
}

impl Division {
    pub fn take(&mut self, position: Position, is_old: bool) {
        if self.current.is_some_and(|frame| frame.position != position) {
            self.end_frame();
        }
        let frame =
            self.current.get_or_insert(Frame { position, old_rows: 0, has_newer_row: false });
        frame.old_rows += u64::from(is_old);
        frame.has_newer_row |= !is_old;
    }

    /// For an old row of a salted frame.
    pub fn note_salted(&mut self, run: NonZeroU32, batch: u64) {
        self.cut.runs.insert(run);
        self.cut.last_batch = self.cut.last_batch.max(batch);
    }

    fn end_frame(&mut self) {
        let Some(Frame { position, old_rows, has_newer_row }) = self.current.take() else { return };
        if has_newer_row {
            self.first_kept.get_or_insert(position);
            self.older_rows_kept += old_rows;
        } else if let Some(streak) = self.streaks.last_mut().filter(|_| self.is_in_streak) {
            if streak.positions.last.epoch != position.epoch {
                streak.frames_in_last_epoch = 0;
            }
            streak.positions.last = position;
            streak.frames += 1;
            streak.frames_in_last_epoch += 1;
        } else {
            let positions = Hole { first: position, last: position };
            self.streaks.push(Streak { positions, frames: 1, frames_in_last_epoch: 1 });
        }
        self.is_in_streak = !has_newer_row;
    }

    /// `first` and `erased` are what the sender has so far.
    pub fn finish(mut self, first: Position, erased: &Holes, epoch_length: u32) -> Divided {
        self.end_frame();
        let frames = self.streaks.iter().map(|streak| streak.frames).sum();
        let mut divided = Divided {
            first,
            cut: Cut {
                holes: self.streaks.iter().map(|streak| streak.positions).collect(),
                ..self.cut
            },
            frames,
            frames_whose_key_is_kept: frames,
            older_rows_kept: self.older_rows_kept,
        };
        let leads = |last: Position| self.first_kept.is_none_or(|kept| last < kept);
        if let Some(streak) = self.streaks.first().filter(|streak| leads(streak.positions.last)) {
            let earlier_holes = erased.iter().map(|hole| hole.last).filter(|last| leads(*last));
            let last = earlier_holes.fold(streak.positions.last, Position::max);
            divided.first = after(last, epoch_length);
            divided.cut.holes.remove(0);
            divided.frames_whose_key_is_kept -= streak.frames;
            if divided.first.epoch == streak.positions.last.epoch {
                divided.frames_whose_key_is_kept += streak.frames_in_last_epoch;
            }
        }
        divided
    }
}

/// The next position at which a frame may still come, however late.
fn after(last: Position, epoch_length: u32) -> Position {
    match last.epoch.next() {
        Some(next) if u32::from(last.index) + 1 >= epoch_length => next.at(0),
        _ => last.epoch.at(last.index.saturating_add(1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(number: u64) -> Position {
        Position::from_rank((number / 4) << 16 | (number % 4))
    }

    /// Each word is a frame, with `o` for an old row and `n` for a new one. An epoch has 4 frames.
    fn divide(frames: &str, erased: &Holes) -> Divided {
        let mut division = Division::default();
        for (number, rows) in (0..).zip(frames.split(' ')) {
            for row in rows.chars().filter(|row| *row != '-') {
                division.take(at(number), row == 'o');
            }
        }
        division.finish(Position::FIRST, erased, 4)
    }

    #[test]
    fn old_frames_after_a_kept_one_become_holes() {
        let expected = Divided {
            first: at(5),
            cut: Cut {
                holes: vec![
                    Hole { first: at(6), last: at(8) },
                    Hole { first: at(10), last: at(10) },
                ],
                ..Cut::default()
            },
            frames: 8,
            frames_whose_key_is_kept: 4,
            older_rows_kept: 1,
        };
        assert_eq!(divide("o oo o o o n o - o on o", &Holes::default()), expected);
    }

    #[test]
    fn the_keys_of_holes_go_once_nothing_before_them_stays() {
        let mut erased = Holes::default();
        erased.add([Hole { first: at(1), last: at(7) }]);
        let divided = divide("o - - - - - - - n", &erased);
        assert_eq!((divided.first, divided.frames_whose_key_is_kept), (at(8), 0));
    }
}
