//! Mini-batches in a seeded order. Readings arrive sorted by device and time, which would pull a
//! descent towards whatever came last, so they are shuffled within a window.

use priviot_error::Result;

use crate::{
    Limits, Rows,
    design::Design,
    kernel::{Strip, TILE_ROWS, ZEROS},
};

const WINDOW_ROWS_MAX: usize = 1 << 17;

pub struct Shuffler<'a> {
    design: &'a Design,
    random: fastrand::Rng,
    window_rows: usize,
    /// By row.
    window: Vec<f64>,
}

impl<'a> Shuffler<'a> {
    pub const BRANCHES_WHEN: &'static str = "shuffling the used rows";

    pub fn new(design: &'a Design, seed: u64, limits: Limits) -> Self {
        let row_bytes = 8 * (design.unknowns() + 2);
        let tiles = (limits.memory_bytes / 2 / row_bytes).min(WINDOW_ROWS_MAX) / TILE_ROWS;
        let window_rows = (tiles.max(1) * TILE_ROWS).min(design.rows as usize);
        let window = Vec::with_capacity(window_rows * (design.unknowns() + 1));
        Self { design, random: fastrand::Rng::with_seed(seed), window_rows, window }
    }

    /// One scan. Each batch is a tile, whose unused rows are zeros.
    pub fn epoch(&mut self, rows: &mut dyn Rows, mut step: impl FnMut(&[Strip])) -> Result<()> {
        let design = self.design;
        let mut tile = self.design.new_tile();
        rows.scan(&mut |blocks| {
            for block in blocks {
                design.tiles(
                    block,
                    &design.partition.roles(block).training,
                    &mut tile,
                    |_, tile| {
                        for row in (0..TILE_ROWS).filter(|&row| tile[0][row] > 0.0) {
                            self.window.extend(tile.iter().map(|strip| strip[row]));
                            if self.window.len() == self.window_rows * tile.len() {
                                self.drain(&mut step);
                            }
                        }
                    },
                );
            }
            Ok(())
        })?;
        self.drain(&mut step);
        Ok(())
    }

    fn drain(&mut self, step: &mut impl FnMut(&[Strip])) {
        let mut batch = self.design.new_tile();
        let mut order: Vec<&[f64]> = self.window.chunks_exact(batch.len()).collect();
        self.random.shuffle(&mut order);
        for rows in order.chunks(TILE_ROWS) {
            batch.fill(ZEROS);
            for (place, row) in rows.iter().enumerate() {
                batch.iter_mut().zip(*row).for_each(|(strip, &value)| strip[place] = value);
            }
            step(&batch);
        }
        self.window.clear();
    }
}
