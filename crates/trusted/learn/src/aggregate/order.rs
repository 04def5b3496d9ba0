//! Hands a sequence each device's rows in the order of their times, which are public.

use std::collections::BTreeSet;

use priviot_error::Result;
use rayon::slice::ParallelSliceMut;

use super::sequence::Sequence;
use crate::{BLOCK_ROWS, Block, Rows};

/// A row's device, its time, and its number in the scan.
type Rank = (u32, i64, u64);

/// Shows each eligible row.
fn each_row(
    rows: &mut dyn Rows,
    visit: &mut (impl FnMut(Rank, &[f64]) -> Result<()> + Send),
) -> Result<()> {
    let mut numbers = 0..;
    let mut values = Vec::new();
    let mut visit_block = |block: &Block| {
        for (row, number) in (0..block.rows).filter(|row| block.eligible[*row]).zip(&mut numbers) {
            values.clear();
            values.extend(block.columns.iter().map(|column| column[row]));
            visit((block.device[row], block.time[row], number), &values)?;
        }
        Ok(())
    };
    rows.scan(&mut |blocks| blocks.iter().try_for_each(&mut visit_block))
}

/// One scan that holds no rows. It returns the devices, or None if some row was out of order.
pub fn as_they_come(
    rows: &mut dyn Rows,
    mut sequence: Sequence<'_>,
) -> Result<Option<BTreeSet<u32>>> {
    let mut is_in_order = true;
    each_row(rows, &mut |(device, time, _), values| {
        is_in_order = is_in_order && sequence.push(device, time, values)?;
        Ok(())
    })?;
    is_in_order.then(|| sequence.finish()).transpose()
}

/// Each scan holds and sorts as many of the next rows as fit in `bytes`. It returns the devices.
pub fn sorted(
    rows: &mut dyn Rows,
    bytes: usize,
    mut sequence: Sequence<'_>,
) -> Result<BTreeSet<u32>> {
    let mut first = Some((0, i64::MIN, 0));
    while let Some(from) = first {
        let mut held = Held::default();
        each_row(rows, &mut |rank, values| {
            if rank >= from {
                held.offer(rank, values, bytes);
            }
            Ok(())
        })?;
        held.ranks.par_sort_unstable();
        for (number, &((device, time, _), start)) in held.ranks.iter().enumerate() {
            sequence.push(device, time, &held.values[start..][..held.width])?;
            if number % (64 * BLOCK_ROWS) == 0 {
                rows.idle();
            }
        }
        first = held.end;
    }
    sequence.finish()
}

/// The lowest rows that were offered.
#[derive(Default)]
struct Held {
    /// Each with the place at which its values start.
    ranks: Vec<(Rank, usize)>,
    values: Vec<f64>,
    width: usize,
    free: Vec<usize>,
    /// Rows from here on are left for the next scan.
    end: Option<Rank>,
}

impl Held {
    fn offer(&mut self, rank: Rank, values: &[f64], bytes: usize) {
        self.width = values.len();
        // A vector that grows has room for as much again.
        let row_bytes = 2 * (size_of::<(Rank, usize)>() + size_of_val(values));
        if self.ranks.len() >= (bytes / row_bytes).max(BLOCK_ROWS) {
            let kept = self.ranks.len() / 4 * 3;
            self.end = Some(self.ranks.select_nth_unstable(kept).1.0);
            self.free.extend(self.ranks.drain(kept..).map(|(_, start)| start));
        }
        if self.end.is_none_or(|end| rank < end) {
            let start = self.free.pop().unwrap_or(self.values.len());
            self.values.resize(self.values.len().max(start + self.width), 0.0);
            self.values[start..][..self.width].copy_from_slice(values);
            self.ranks.push((rank, start));
        }
    }
}
