//! How far residuals depend on one another. They are summed in batches of 1, 2, 4 and more rows, and
//! the squares of those sums stop growing once the batches are long enough to be independent.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use super::Residuals;
use crate::{
    Rows,
    kernel::round,
    oblivious::{all, masked, opaque, reveal, reveal_number},
    scan::Scan,
};

const SCALES: usize = 32;
/// Fewer independent batches say too little of their own spread.
const BATCHES_MIN: f64 = 10.0;
/// A window spans this many times the rows that are worth one independent row.
const WINDOW_SPANS: f64 = 4.0;

#[derive(Serialize, Deserialize)]
pub struct Batching(pub Residuals);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Batch {
    residuals: f64,
    used_rows: f64,
}

/// At each place, the sums of the squares of the batches of two to that power of rows.
#[derive(Default, Serialize, Deserialize)]
pub struct Scales([Batch; SCALES]);

pub struct Reach {
    /// Of a window.
    pub rows: usize,
    /// How many independent windows the used rows are worth.
    pub batches: u64,
}

/// Counts like a binary number: a batch waits at each set bit of `rows` for its other half.
#[derive(Default)]
struct Counter {
    scales: Scales,
    waiting: [Batch; SCALES],
    /// Of the current device.
    rows: u64,
}

impl Batch {
    fn add(&mut self, other: Self) {
        self.residuals += other.residuals;
        self.used_rows += other.used_rows;
    }

    fn squared(self) -> Self {
        Self { residuals: self.residuals.powi(2), used_rows: self.used_rows.powi(2) }
    }
}

impl Counter {
    fn add(&mut self, mut batch: Batch) {
        for scale in 0..SCALES {
            self.scales.0[scale].add(batch.squared());
            if self.rows >> scale & 1 == 0 {
                self.waiting[scale] = batch;
                break;
            }
            batch.add(self.waiting[scale]);
        }
        self.rows += 1;
    }

    fn end_device(&mut self) {
        let mut rest = Batch::default();
        for scale in 0..SCALES {
            self.scales.0[scale].add(rest.squared());
            if self.rows >> scale & 1 == 1 {
                rest.add(self.waiting[scale]);
            }
        }
        self.rows = 0;
    }
}

impl Scales {
    /// The shortest window, of at most `window_max` rows, past which the dependence has died out.
    pub fn reach(&self, used_rows: f64, window_max: usize) -> Option<Reach> {
        let batches = |scale: usize| used_rows * used_rows / self.0[scale].used_rows;
        // Residuals add up to zero, which takes one batch's worth of spread away.
        let spread = |scale: usize| self.0[scale].residuals / (1.0 - 1.0 / batches(scale));
        let scales = (0..SCALES).take_while(|scale| reveal(batches(*scale) >= BATCHES_MIN)).count();
        let has_settled = |&scale: &usize| {
            // Longer batches are fewer, so their spread is known less well.
            let is_alike = |longer: usize| {
                spread(longer) <= spread(scale) * (1.25 + 3.0 * (2.0 / batches(longer)).sqrt())
            };
            let is_long = (1_u64 << scale) as f64 >= WINDOW_SPANS * spread(scale) / spread(0);
            let has_slowed = spread(scale) <= 2.5 * spread(scale - 2);
            reveal(is_long & has_slowed & all((scale..scales).map(is_alike)))
        };
        let longest = scales.checked_sub(1)?.min(window_max.checked_ilog2()? as usize);
        // A weak dependence hides from these tests, so a window is never much below this.
        let usual = used_rows.sqrt().log2().round() as usize;
        let scale = (usual.min(longest).max(2)..=longest).find(has_settled)?;
        let nearest = round(batches(scale));
        let whole = nearest - masked(opaque(nearest > batches(scale)), 1.0);
        Some(Reach { rows: 1 << scale, batches: reveal_number(whole) as u64 })
    }
}

impl Scan for Batching {
    const NAME: &str = "persistence";
    type Sums = Scales;

    fn fits(&self, columns: usize) -> bool {
        self.0.fits(columns)
    }

    fn could_give(&self, _: &Scales) -> bool {
        true
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Scales> {
        let mut counter = Counter::default();
        self.0.for_each_row(rows, |row| {
            if row.starts_device {
                counter.end_device();
            }
            counter.add(Batch { residuals: row.residual, used_rows: row.tile[0][row.place] });
        })?;
        counter.end_device();
        Ok(counter.scales)
    }

    fn merge(&self, total: &mut Scales, later: Scales) -> Result<()> {
        total.0.iter_mut().zip(later.0).for_each(|(total, later)| total.add(later));
        Ok(())
    }
}
