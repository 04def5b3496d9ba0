//! Mini-batches in a seeded order. Readings arrive sorted by device and time, which would pull a
//! descent towards whatever came last, so they are shuffled within a window.

use priviot_error::Result;

use crate::{
    Block, Limits, Rows,
    design::Design,
    kernel::{Strip, TILE_ROWS, ZEROS, count},
    oblivious::{Mode, compact, opaque, reveal},
    split::Roles,
    tile::Tile,
};

const WINDOW_ROWS_MAX: usize = 1 << 17;

pub struct Shuffler<'a> {
    design: &'a Design,
    mode: Mode,
    random: fastrand::Rng,
    window_rows: usize,
    /// Rows of the design, in slots for two windows. One that is not used is all zeros.
    waiting: Vec<f64>,
    /// Of this epoch.
    rows_shown: usize,
    /// An earlier epoch left all training rows waiting.
    holds_all: bool,
    /// An earlier epoch found that each slot gets a training row.
    is_dense: bool,
}

impl<'a> Shuffler<'a> {
    pub fn new(design: &'a Design, seed: u64, limits: Limits) -> Self {
        let slot_bytes = 8 * (design.unknowns() + 4);
        let tiles = (limits.memory_bytes / 4 / slot_bytes).min(WINDOW_ROWS_MAX) / TILE_ROWS;
        Self {
            design,
            mode: limits.mode,
            random: fastrand::Rng::with_seed(seed),
            window_rows: tiles.max(1) * TILE_ROWS,
            waiting: Vec::new(),
            rows_shown: 0,
            holds_all: false,
            is_dense: false,
        }
    }

    /// Shows each training row once. A batch is a tile, whose unused rows are zeros.
    pub fn epoch(
        &mut self,
        rows: &mut dyn Rows,
        mut step: impl FnMut(&[Strip]) + Send,
    ) -> Result<()> {
        let training_rows = self.design.rows as usize;
        self.rows_shown = 0;
        if self.holds_all {
            rows.idle();
        } else {
            let mut slots = 0;
            self.waiting.clear();
            rows.scan(&mut |blocks| {
                slots += blocks.iter().map(|block| self.add(block, &mut step)).sum::<usize>();
                Ok(())
            })?;
            self.compact();
            self.waiting.truncate(training_rows.saturating_sub(self.rows_shown) * self.width());
            self.holds_all = self.rows_shown == 0;
            self.is_dense = slots == training_rows;
        }
        let left = self.waiting.len() / self.width();
        for first in (0..left).step_by(self.window_rows) {
            self.show(first..left.min(first + self.window_rows), &mut step);
        }
        Ok(())
    }

    fn width(&self) -> usize {
        self.design.unknowns() + 1
    }

    /// Returns how many slots it filled.
    fn add(&mut self, block: &Block, step: &mut impl FnMut(&[Strip])) -> usize {
        let (Roles { training: used, .. }, Roles { training: eligible, .. }) =
            self.design.partition.roles(block);
        let mut slots = 0;
        Tile::new(self.design).each(block, &used, &eligible, |number, tile| {
            let tile = tile.strips();
            let rows = number * TILE_ROWS..(number + 1) * TILE_ROWS;
            for row in self.mode.rows(&used[rows.clone()], &eligible[rows]) {
                if self.waiting.len() == 2 * self.window_rows * tile.len() {
                    self.make_room(step);
                }
                self.waiting.extend(tile.iter().map(|strip| strip[row]));
                slots += 1;
            }
        });
        slots
    }

    /// Whether a window has filled is revealed.
    fn make_room(&mut self, step: &mut impl FnMut(&[Strip])) {
        let window_numbers = self.window_rows * self.width();
        if reveal(self.compact() >= self.window_rows as f64) {
            self.show(0..self.window_rows, step);
            self.waiting.drain(..window_numbers);
        }
        self.waiting.truncate(window_numbers);
    }

    /// Moves the training rows to the front, and returns their number.
    fn compact(&mut self) -> f64 {
        let width = self.width();
        let ones = self.waiting.iter().step_by(width);
        if self.is_dense || self.mode == Mode::Plain {
            return ones.len() as f64;
        }
        let used = Vec::from_iter(ones.map(|one| opaque(*one > 0.0)));
        compact(self.mode, &mut self.waiting, width, &used);
        count(&used)
    }

    fn show(&mut self, slots: std::ops::Range<usize>, step: &mut impl FnMut(&[Strip])) {
        let width = self.width();
        let mut batch = vec![ZEROS; width];
        self.rows_shown += slots.len();
        let window = &self.waiting[slots.start * width..slots.end * width];
        let mut order = Vec::from_iter(window.chunks_exact(width));
        self.random.shuffle(&mut order);
        for rows in order.chunks(TILE_ROWS) {
            batch.fill(ZEROS);
            for (place, row) in rows.iter().enumerate() {
                batch.iter_mut().zip(*row).for_each(|(strip, &value)| strip[place] = value);
            }
            step(&batch);
        }
    }
}
