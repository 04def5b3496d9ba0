//! Stretches of a sender's positions at which no frame counts, and none is missing.

use std::ops::Range;

use priviot_frame::Position;
use serde::{Deserialize, Serialize};

/// Its ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hole {
    pub first: Position,
    pub last: Position,
}

/// Sorted, and with no overlap.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Holes(Vec<Hole>);

impl Holes {
    pub fn add(&mut self, holes: impl IntoIterator<Item = Hole>) {
        self.0.extend(holes);
        self.0.sort_unstable();
        self.0.dedup_by(|later, earlier| {
            let touches = later.first.rank() <= earlier.last.rank() + 1;
            if touches {
                earlier.last = earlier.last.max(later.last);
            }
            touches
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = Hole> {
        self.0.iter().copied()
    }

    #[inline]
    pub fn around(&self, position: Position) -> Option<Hole> {
        let earlier = self.0.partition_point(|hole| hole.last < position);
        self.0.get(earlier).copied().filter(|hole| hole.first <= position)
    }

    /// How many of these positions, which are of one epoch, lie in a hole.
    pub(crate) fn count_positions(&self, positions: Range<Position>) -> u64 {
        self.count(positions.start.rank()..positions.end.rank(), Position::rank)
    }

    /// How many of these epochs a hole reaches into.
    pub(crate) fn count_epochs(&self, epochs: Range<u32>) -> u64 {
        self.count(epochs.start.into()..epochs.end.into(), |position| position.epoch.get().into())
    }

    fn count(&self, numbers: Range<u64>, number: fn(Position) -> u64) -> u64 {
        let earlier = self.0.partition_point(|hole| number(hole.last) < numbers.start);
        let touching = self.0[earlier..].iter().take_while(|hole| number(hole.first) < numbers.end);
        let overlap = |hole: &Hole| {
            let end = numbers.end.min(number(hole.last) + 1);
            end.saturating_sub(numbers.start.max(number(hole.first)))
        };
        touching.map(overlap).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_that_touch_become_one_and_are_counted_only_where_they_overlap() {
        let at = Position::from_rank;
        let hole = |first, last| Hole { first: at(first), last: at(last) };
        let mut holes = Holes::default();
        holes.add([hole(20, 3 << 16), hole(5, 6), hole(2, 4)]);
        assert_eq!(Vec::from_iter(holes.iter()), [hole(2, 6), hole(20, 3 << 16)]);
        assert_eq!(
            [1, 2, 6, 7].map(|rank| holes.around(at(rank)).is_some()),
            [false, true, true, false]
        );
        assert_eq!(holes.count_positions(at(4)..at(22)), 5);
        assert_eq!(holes.count_epochs(1..9), 3);
    }
}
