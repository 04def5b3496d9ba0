//! The middle of Newey and West's sandwich. Bartlett's weights over L lags equal the cross products
//! of the scores' sums over every window of L + 1 rows, so the cost does not grow with the lags.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use super::{Residuals, Row};
use crate::{
    Rows,
    gram::{Gathering, Recast},
    kernel::{Strip, TILE_ROWS, ZEROS},
    scan::Scan,
    triangle::Triangle,
};

/// Fixed, so that the memory of a job does not change its digits.
const HISTORY_BYTES_MAX: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
pub struct Windowing {
    residuals: Residuals,
    window_rows: usize,
    by_products: bool,
}

struct Windows {
    window_rows: usize,
    /// The sum of the current device's scores.
    total: Vec<f64>,
    /// That sum after each of the last `window_rows` rows, as a ring.
    history: Vec<Vec<f64>>,
    /// Of the current device.
    rows: usize,
    tile: Vec<Strip>,
    tile_rows: usize,
    gathering: Gathering,
}

impl Windowing {
    pub fn rows_max(unknowns: usize) -> usize {
        HISTORY_BYTES_MAX / (size_of::<Vec<f64>>() + 8 * unknowns)
    }

    /// The R whose RᵀR is the scores' long-run covariance.
    pub fn factor(
        residuals: Residuals,
        window_rows: usize,
        rows: &mut dyn Rows,
    ) -> Result<Triangle> {
        let by_products = residuals.design.is_large();
        let columns = Vec::from_iter((0..residuals.weights.len()).map(Recast::unchanged));
        let mut scan = Self { residuals, window_rows, by_products };
        loop {
            match scan.over(rows)?.finish(&columns, 0..0, 0.0, 1e-9) {
                Some(factor) => return Ok(factor),
                None => scan.by_products = false,
            }
        }
    }
}

impl Windows {
    fn add(&mut self, row: &Row<'_>) {
        for (total, strip) in self.total.iter_mut().zip(row.tile) {
            *total += row.residual * strip[row.place];
        }
        let slot = self.rows % self.window_rows;
        self.emit((self.rows >= self.window_rows).then_some(slot), 1);
        self.history[slot].copy_from_slice(&self.total);
        self.rows += 1;
    }

    /// Adds the windows that reach past the device's last row.
    fn end_device(&mut self) {
        if (1..self.window_rows).contains(&self.rows) {
            self.emit(None, self.window_rows - self.rows);
        }
        for row in self.rows.saturating_sub(self.window_rows)..self.rows.saturating_sub(1) {
            self.emit(Some(row % self.window_rows), 1);
        }
        self.total.fill(0.0);
        self.rows = 0;
    }

    /// Adds `copies` of the window from after a slot's row, or from the device's start, until now.
    fn emit(&mut self, after: Option<usize>, copies: usize) {
        let weight = (copies as f64 / self.window_rows as f64).sqrt();
        for (column, (strip, total)) in self.tile.iter_mut().zip(&self.total).enumerate() {
            let before = after.map_or(0.0, |slot| self.history[slot][column]);
            strip[self.tile_rows] = weight * (total - before);
        }
        self.tile_rows += 1;
        if self.tile_rows == TILE_ROWS {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.gathering.add(&mut self.tile);
        self.tile.fill(ZEROS);
        self.tile_rows = 0;
    }
}

impl Scan for Windowing {
    const NAME: &str = "windows";
    type Sums = Gathering;

    fn fits(&self, columns: usize) -> bool {
        self.residuals.fits(columns)
            && (1..=Self::rows_max(self.residuals.weights.len())).contains(&self.window_rows)
    }

    fn could_give(&self, sums: &Gathering) -> bool {
        sums.is_like(self.residuals.weights.len(), self.by_products)
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Gathering> {
        let unknowns = self.residuals.weights.len();
        let mut windows = Windows {
            window_rows: self.window_rows,
            total: vec![0.0; unknowns],
            history: vec![vec![0.0; unknowns]; self.window_rows],
            rows: 0,
            tile: vec![ZEROS; unknowns],
            tile_rows: 0,
            gathering: Gathering::new(unknowns, self.by_products),
        };
        self.residuals.for_each_row(rows, |row| {
            if row.starts_device {
                windows.end_device();
            }
            windows.add(&row);
        })?;
        windows.end_device();
        windows.flush();
        Ok(windows.gathering)
    }

    fn merge(&self, total: &mut Gathering, later: Gathering) -> Result<()> {
        total.merge(later);
        Ok(())
    }
}
