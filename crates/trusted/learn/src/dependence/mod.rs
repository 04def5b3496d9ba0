//! Standard errors for rows that are not independent: Newey and West's, within each device.
//!
//! `persistence` finds how far the dependence reaches, and `windows` sums over that many lags. Both
//! take the rows in order, and a row that is not used keeps its place with a residual of zero.

mod persistence;
#[cfg(test)]
mod tests;
mod windows;

use priviot_error::Result;
use serde::{Deserialize, Serialize};

pub use persistence::Batching;
pub use windows::Windowing;

use crate::{
    BLOCK_ROWS, Rows, Uncertainty,
    design::Design,
    kernel::{Strip, TILE_ROWS},
    loss::residuals,
    oblivious::{all, larger, reveal},
    scan::Scan,
    tile::Tile,
    triangle::Triangle,
};

/// Whether this correlation of neighbouring rows is more than chance, and large enough to matter.
pub fn shows_dependence(correlation: f64, rows: f64) -> bool {
    correlation.abs() > larger(3.0 / rows.sqrt(), 0.1)
}

/// Of a linear or logistic fit with no penalty.
#[derive(Clone, Serialize, Deserialize)]
pub struct Residuals {
    pub design: Design,
    /// Standardised.
    pub weights: Vec<f64>,
}

struct Row<'a> {
    /// Whether it is of another device than the row before it.
    starts_device: bool,
    residual: f64,
    tile: &'a [Strip],
    /// In the tile.
    place: usize,
}

impl Residuals {
    /// None if the dependence reaches too far for these rows to measure it. `curvature` is the
    /// factor of the loss's Hessian.
    pub fn uncertainty(
        self,
        rows: &mut dyn Rows,
        curvature: &Triangle,
    ) -> Result<Option<Uncertainty>> {
        let design = self.design.clone();
        let unknowns = design.unknowns();
        let scales = Batching(self.clone()).over(rows)?;
        let Some(reach) = scales.reach(design.rows, Windowing::rows_max(unknowns)) else {
            return Ok(None);
        };
        let spread = Windowing::factor(self, reach.rows, rows)?;
        let correction = design.rows / (design.rows - unknowns as f64);
        let error = |combination: Vec<f64>| {
            let influence = curvature.solve(curvature.solve_transposed(combination));
            (correction * spread.squared_norm(&influence)).sqrt()
        };
        let alone = |column| (0..unknowns).map(|index| f64::from(index == column)).collect();
        let slopes = Vec::from_iter((1..unknowns).map(alone).map(error));
        let standard_errors = design.rescaled(error(design.intercept_combination()), &slopes);
        Ok(reveal(all(standard_errors.iter().map(|error| error.abs() <= f64::MAX))).then(|| {
            Uncertainty {
                standard_errors,
                degrees_of_freedom: Some(reach.batches - 1),
                lags: Some(reach.rows as u64 - 1),
            }
        }))
    }

    fn fits(&self, columns: usize) -> bool {
        self.design.fits(columns)
            && !self.design.is_bare
            && self.weights.len() == self.design.unknowns()
    }

    fn for_each_row(
        &self,
        rows: &mut dyn Rows,
        mut visit: impl FnMut(Row<'_>) + Send,
    ) -> Result<()> {
        let Self { design, weights } = self;
        let mut tile = Tile::new(design);
        let mut last_device = None;
        rows.scan(&mut |blocks| {
            for block in blocks {
                let used = design.partition.roles(block).0.training;
                tile.each(block, &used, &[true; BLOCK_ROWS][..block.rows], |number, tile| {
                    let scores = tile.scores(weights);
                    let tile = tile.strips();
                    let (residuals, _) = residuals(design, tile, &scores);
                    let devices = &block.device[number * TILE_ROWS..block.rows];
                    for (place, (device, residual)) in devices.iter().zip(residuals).enumerate() {
                        let starts_device = last_device.replace(*device) != Some(*device);
                        visit(Row { starts_device, residual, tile, place });
                    }
                });
                // The next party numbers its devices anew.
                last_device.take_if(|_| block.rows < BLOCK_ROWS);
            }
            Ok(())
        })
    }
}
