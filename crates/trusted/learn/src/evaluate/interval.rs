//! Split conformal prediction. The errors of the first half of the held-out rows give an interval,
//! and the second half shows how often it holds.

use crate::{
    BLOCK_ROWS, Interval,
    oblivious::{Mask, masked, opaque},
    sketch::Sketch,
};

/// Puts the size of each error in the group of its half.
pub struct Halving {
    /// That the first half still takes.
    pub rows_left: f64,
}

impl Halving {
    pub fn groups(&mut self, used: &[Mask; BLOCK_ROWS]) -> [f64; BLOCK_ROWS] {
        used.map(|used| {
            self.rows_left -= masked(used, 1.0);
            masked(opaque(self.rows_left < 0.0), 1.0)
        })
    }
}

/// The first half has `first_rows` of all `rows`. None if those are too few for the level.
pub fn interval(errors: Sketch, first_rows: f64, rows: f64, level: f64) -> Option<Interval> {
    let rank = ((first_rows + 1.0) * level - 1e-9).ceil();
    if rank > first_rows || rows <= first_rows {
        return None;
    }
    let sorted = errors.sorted();
    let half_width = sorted.at_ranks(&[rank - 1.0])[0];
    let just_past = f64::from_bits(half_width.to_bits().wrapping_add(1));
    let ranks = sorted.ranks_of(&[1.0; 3], &[-1.0, just_past, f64::MAX]);
    Some(Interval {
        level,
        half_width,
        coverage: (ranks[1] - ranks[0]) / (ranks[2] - ranks[0]),
        rows: (rows - first_rows) as u64,
    })
}
