//! Sums over a model's residuals, and whether those of neighbouring rows are alike.

use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block,
    dependence::shows_dependence,
    kernel::{dot, sum_of},
    moments::Moments,
    oblivious::{Mask, Total, larger, mask, masked, reveal},
};

/// Rows of sites that take turns, or that a filter thins out, have no like neighbour, but like
/// ones this near.
const NEAR_ROWS: usize = 32;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sums {
    pub target: Moments,
    pub squared_residuals: f64,
    /// Products of the residuals of neighbouring rows of one device.
    lagged_residuals: f64,
    /// Products of the residuals within each run of [`NEAR_ROWS`].
    near_residuals: f64,
    /// The variance of those, if the rows are independent.
    near_variance: f64,
    pub log_loss: f64,
    pub positive: f64,
    pub predicted_positive: f64,
    pub true_positive: f64,
    /// Rows whose target is one of a classifier's classes.
    pub classified: f64,
}

impl Sums {
    #[inline(always)]
    pub fn of_residuals(
        block: &Block,
        used: &[Mask; BLOCK_ROWS],
        residuals: &[f64; BLOCK_ROWS],
    ) -> Self {
        let [mut own, mut lagged] = [[0.0; BLOCK_ROWS]; 2];
        (0..BLOCK_ROWS).for_each(|row| own[row] = masked(used[row], residuals[row]));
        for row in 1..BLOCK_ROWS {
            lagged[row] = masked(mask(block.device[row - 1] == block.device[row]), own[row - 1]);
        }
        let [near_residuals, near_variance] = near_products(&own);
        Self {
            squared_residuals: dot(&own, &own),
            lagged_residuals: dot(&lagged, &own),
            near_residuals,
            near_variance,
            ..Self::default()
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.target.merge(other.target);
        self.squared_residuals += other.squared_residuals;
        self.lagged_residuals += other.lagged_residuals;
        self.near_residuals += other.near_residuals;
        self.near_variance += other.near_variance;
        self.log_loss += other.log_loss;
        self.positive += other.positive;
        self.predicted_positive += other.predicted_positive;
        self.true_positive += other.true_positive;
        self.classified += other.classified;
    }

    pub fn is_autocorrelated(&self) -> bool {
        let rows = self.target.count;
        let squares = self.squared_residuals;
        let near_min = larger(4.0 * self.near_variance.sqrt(), 0.25 * squares);
        let has_pattern = shows_dependence(self.lagged_residuals / squares, rows)
            | (self.near_residuals > near_min);
        // The residuals of a perfect fit are rounding errors, whose pattern means nothing.
        reveal(has_pattern & (squares > 1e-20 * rows))
    }
}

/// [`Sums::near_residuals`] and [`Sums::near_variance`].
#[inline(always)]
fn near_products(residuals: &[f64; BLOCK_ROWS]) -> [f64; 2] {
    let mut totals = [0.0; 2];
    for run in residuals.as_chunks::<NEAR_ROWS>().0 {
        let sum = sum_of(run, run, |a, _| a);
        let squares = sum_of(run, run, |a, b| a * b);
        let fourths = sum_of(run, run, |a, b| (a * b) * (a * b));
        totals[0] += sum * sum - squares;
        totals[1] += 2.0 * (squares * squares - fourths);
    }
    totals
}
