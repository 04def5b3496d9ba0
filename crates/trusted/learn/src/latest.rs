//! Where the latest share of the complete rows starts. Times are public, so the rows are counted by
//! time, and only those counts are secret.

use std::ops::RangeInclusive;

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    Limits, NO_TIME, Rows,
    oblivious::{masked, opaque, reveal_number},
    scan::Scan,
    split::Partition,
};

/// While it waits to be sorted, and as it is.
const SPAN_BYTES: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Timing {
    partition: Partition,
    times: RangeInclusive<i64>,
    spans_max: usize,
}

/// The complete rows in spans of time, which are widened until they fit in memory.
#[derive(Default, Serialize, Deserialize)]
pub struct Spans {
    /// A span has two to this power of microseconds.
    width: u32,
    /// Each one's number, and its count.
    counts: Vec<(i64, f64)>,
}

impl Spans {
    fn widen(&mut self, width: u32) {
        self.counts.iter_mut().for_each(|(span, _)| *span >>= width - self.width);
        self.width = width;
    }

    /// Leaves each span once, in order.
    fn settle(&mut self, spans_max: usize) {
        self.counts.sort_by_key(|(span, _)| *span);
        loop {
            self.counts.dedup_by(|later, earlier| {
                let is_same = later.0 == earlier.0;
                if is_same {
                    earlier.1 += later.1;
                }
                is_same
            });
            if self.counts.len() <= spans_max {
                return;
            }
            self.widen(self.width + 1);
        }
    }
}

impl Scan for Timing {
    const NAME: &str = "times";
    type Sums = Spans;

    fn fits(&self, columns: usize) -> bool {
        self.partition.fits(columns) && self.spans_max >= 4
    }

    fn could_give(&self, spans: &Spans) -> bool {
        let is_in_range = |(span, _): &(i64, f64)| {
            (self.times.start() >> spans.width..=self.times.end() >> spans.width).contains(span)
        };
        // Spans as wide as the range would bring the search no further.
        spans.width < self.times.end().abs_diff(*self.times.start()).max(2).ilog2()
            && spans.counts.iter().all(is_in_range)
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Spans> {
        let mut spans = Spans::default();
        rows.scan(&mut |blocks| {
            for block in blocks {
                let complete = self.partition.complete(block);
                let counts =
                    |&row: &usize| block.eligible[row] && self.times.contains(&block.time[row]);
                let count =
                    |row: usize| (block.time[row] >> spans.width, masked(complete[row], 1.0));
                spans.counts.extend((0..block.rows).filter(counts).map(count));
                if spans.counts.len() / 2 > self.spans_max {
                    spans.settle(self.spans_max);
                }
            }
            Ok(())
        })?;
        spans.settle(self.spans_max);
        Ok(spans)
    }

    fn merge(&self, total: &mut Spans, mut later: Spans) -> Result<()> {
        let width = total.width.max(later.width);
        total.widen(width);
        later.widen(width);
        total.counts.extend(later.counts);
        total.settle(self.spans_max);
        Ok(())
    }
}

/// None if no row would be earlier. It takes one scan, or another if the times do not fit in memory.
/// The start is revealed, and so are the numbers of rows in all and before it.
pub fn start_of_latest(
    partition: &Partition,
    rows: &mut dyn Rows,
    share: f64,
    limits: Limits,
) -> Result<Option<i64>> {
    let spans_max = (limits.memory_bytes / SPAN_BYTES).max(16);
    let mut scan = Timing { partition: partition.clone(), times: i64::MIN..=i64::MAX, spans_max };
    let mut rank = None;
    let mut earlier_rows = 0.0;
    loop {
        let Spans { width, counts } = scan.over(rows)?;
        let rank = *rank.get_or_insert_with(|| {
            let count = reveal_number(counts.iter().map(|(_, count)| count).sum());
            count - (count * share).round().max(1.0)
        });
        let mut seen = earlier_rows;
        let mut earlier_spans = 0.0;
        for (_, count) in &counts {
            seen += count;
            let is_earlier = opaque(seen <= rank);
            earlier_spans += masked(is_earlier, 1.0);
            earlier_rows += masked(is_earlier, *count);
        }
        let Some(&(span, _)) = counts.get(reveal_number(earlier_spans) as usize) else {
            return Ok(None);
        };
        if width == 0 {
            return Ok((reveal_number(earlier_rows) > 0.0 && span > NO_TIME).then_some(span));
        }
        scan.times = span << width..=span << width | ((1 << width) - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BLOCK_ROWS, Block, oblivious::Mode};

    #[test]
    fn the_start_is_exact_however_little_memory_there_is() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut times = Vec::new();
        let mut block = |_| {
            let mut block = Block { rows: BLOCK_ROWS, ..Block::new(1) };
            for row in 0..BLOCK_ROWS {
                block.time[row] = random.i64(-1_000..9_000) * 60_000_000;
                block.columns[0][row] = if random.bool() { 1.0 } else { f64::NAN };
                times.extend((block.columns[0][row] == 1.0).then_some(block.time[row]));
            }
            block.keep_all();
            block
        };
        let mut blocks = Vec::from_iter((0..20).map(&mut block));
        times.sort_unstable();
        let expected = times[times.len() - (times.len() as f64 * 0.2).round() as usize];
        for memory_bytes in [0, 20_000, 16 << 20] {
            let limits = Limits { memory_bytes, mode: Mode::Oblivious };
            let start = start_of_latest(&Partition::whole(1), &mut blocks, 0.2, limits);
            assert_eq!(start.unwrap(), Some(expected), "{memory_bytes}");
        }
    }
}
