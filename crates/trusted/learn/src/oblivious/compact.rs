//! Moving the rows that are wanted to the front.

use std::hint::black_box;

use super::{Mask, Mode, masked, opaque, select};
use crate::processor::vectorized;

/// Keeps the order of the kept rows, of `width` numbers each, and leaves NaN after them.
pub fn compact(mode: Mode, numbers: &mut [f64], width: usize, keep: &[Mask]) {
    match mode {
        Mode::Oblivious => compact_by_shifts(numbers, width, keep),
        Mode::Plain => {
            let mut end = 0;
            for row in (0..keep.len()).filter(|&row| keep[row] != 0) {
                numbers.copy_within(row * width..(row + 1) * width, end);
                end += width;
            }
            numbers[end..].fill(f64::NAN);
        }
    }
}

/// A row moves as far as rows were dropped before it, by one bit of that distance at a time. From
/// the lowest bit up no two rows collide, as Goodrich showed.
fn compact_by_shifts(numbers: &mut [f64], width: usize, keep: &[Mask]) {
    let rows = keep.len();
    let mut dropped = 0_u64;
    let mut distances = Vec::from_iter(keep.iter().map(|keep| {
        dropped = dropped.wrapping_add(!keep & 1);
        dropped & keep
    }));
    let mut moves = vec![0; rows];
    for bit in (0..).take_while(|bit| 1 << bit < rows) {
        let shift = 1 << bit;
        vectorized!({
            for (moves, distance) in moves.iter_mut().zip(&distances) {
                *moves = (distance >> bit & 1).wrapping_neg();
            }
            let moves = black_box(&moves[..]);
            for row in 0..rows - shift {
                let stays = distances[row] & !moves[row];
                distances[row] = stays | distances[row + shift] & moves[row + shift];
            }
            for row in rows - shift..rows {
                distances[row] &= !moves[row];
            }
            shift_rows(numbers, width, shift, &moves[shift..]);
        });
    }
    for (row, numbers) in (0_u64..).zip(numbers.chunks_exact_mut(width.max(1))) {
        let is_kept = opaque(row.wrapping_add(black_box(dropped)) < rows as u64);
        numbers.iter_mut().for_each(|number| *number = select(is_kept, *number, f64::NAN));
    }
}

#[inline(always)]
fn shift_rows(numbers: &mut [f64], width: usize, shift: usize, arrivals: &[Mask]) {
    if width == 1 {
        for (row, &arrives) in arrivals.iter().enumerate() {
            numbers[row] = select(arrives, numbers[row + shift], numbers[row]);
        }
        return;
    }
    for (row, &arrives) in arrivals.iter().enumerate() {
        let (near, far) = numbers[row * width..].split_at_mut(shift * width);
        for (own, arriving) in near[..width].iter_mut().zip(&far[..width]) {
            *own = select(arrives, *arriving, *own);
        }
    }
}

/// The first few rows of a stream that are wanted. A slot that starts with NaN holds none.
pub struct Sieve {
    mode: Mode,
    width: usize,
    rows_max: usize,
    slots: Vec<f64>,
}

impl Sieve {
    /// Compacting fewer at once would not pay.
    const SPARE_SLOTS: usize = 1024;

    pub fn new(mode: Mode, width: usize, rows_max: usize) -> Self {
        Self { mode, width, rows_max, slots: Vec::new() }
    }

    /// Its first number must not be NaN.
    pub fn offer(&mut self, row: impl IntoIterator<Item = f64>, is_wanted: Mask) {
        if self.mode.skips(is_wanted) {
            return;
        }
        let start = self.slots.len();
        self.slots.extend(row);
        self.slots[start] = select(is_wanted, self.slots[start], f64::NAN);
        if start / self.width >= self.rows_max.saturating_mul(2).saturating_add(Self::SPARE_SLOTS) {
            self.settle();
        }
    }

    /// How many rows it holds, which is a secret.
    pub fn count(&self) -> f64 {
        self.held().map(|is_held| masked(is_held, 1.0)).sum()
    }

    /// The rows, and then perhaps slots of NaN.
    pub fn finish(mut self) -> Vec<f64> {
        self.settle();
        self.slots
    }

    fn held(&self) -> impl Iterator<Item = Mask> {
        self.slots.iter().step_by(self.width).map(|first| opaque(!first.is_nan()))
    }

    fn settle(&mut self) {
        let held = Vec::from_iter(self.held());
        compact(self.mode, &mut self.slots, self.width, &held);
        self.slots.truncate(self.rows_max.saturating_mul(self.width));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_modes_keep_the_wanted_rows_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for rows in (0..130).chain([1000, 4097]) {
            let width = random.usize(1..4);
            let share = random.f64();
            let keep = Vec::from_iter((0..rows).map(|_| opaque(random.f64() < share)));
            let all = Vec::from_iter((0..rows * width).map(|place| place as f64));
            let is_wanted = |number: &f64| keep[*number as usize / width] != 0;
            let wanted = Vec::from_iter(all.iter().copied().filter(is_wanted));
            for mode in [Mode::Oblivious, Mode::Plain] {
                let mut numbers = all.clone();
                compact(mode, &mut numbers, width, &keep);
                let (front, rest) = numbers.split_at(wanted.len());
                assert!(front == wanted && rest.iter().all(|number| number.is_nan()), "{rows}");
            }
        }
    }

    #[test]
    fn a_sieve_holds_the_first_wanted_rows_of_a_long_stream() {
        for mode in [Mode::Oblivious, Mode::Plain] {
            let mut sieve = Sieve::new(mode, 2, 3);
            for row in 1..20_000 {
                sieve.offer([f64::from(row), 0.5], opaque(row % 3_000 == 0));
            }
            assert_eq!(sieve.finish(), [3_000.0, 0.5, 6_000.0, 0.5, 9_000.0, 0.5]);
        }
    }
}
