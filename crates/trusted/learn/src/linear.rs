//! Least squares from the QR factor, and its refinement where digits are at risk.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    Rows, Uncertainty,
    design::Design,
    kernel::{Strip, TILE_ROWS, ZEROS, add_scaled},
    oblivious::{all, larger, masked, masks, reveal},
    processor::vectorized,
    scan::Scan,
    triangle::Triangle,
};

/// The standardised weights. `factor` includes the target, and any penalty.
pub fn weights(design: &Design, factor: &Triangle) -> Vec<f64> {
    factor.solve(factor.column(design.unknowns(), design.unknowns()))
}

/// By what share the loss at `weights` exceeds the lowest one.
pub fn excess_loss(design: &Design, factor: &Triangle, weights: &[f64]) -> f64 {
    let lowest = factor.at(design.unknowns(), design.unknowns()).powi(2);
    // Where the fit is perfect, any remainder would be an infinite share.
    (factor.squared_norm(&[weights, &[-1.0]].concat()) - lowest)
        / larger(lowest, 1e-12 * design.rows)
}

/// None when no degree of freedom is left to estimate the noise.
pub fn uncertainty(design: &Design, factor: &Triangle) -> Option<Uncertainty> {
    let unknowns = design.unknowns();
    let freedom =
        (design.rows as u64).checked_sub(unknowns as u64).filter(|&freedom| freedom > 0)?;
    let noise = factor.at(unknowns, unknowns).abs() / (freedom as f64).sqrt();
    let standard_errors = standard_errors(design, factor, noise);
    Some(Uncertainty { standard_errors, degrees_of_freedom: Some(freedom), lags: None })
}

/// In the file's units, the intercept's first.
pub fn standard_errors(design: &Design, factor: &Triangle, noise: f64) -> Vec<f64> {
    let error = |variance: f64| noise * variance.sqrt();
    let slopes: Vec<_> =
        factor.variances(design.unknowns()).into_iter().skip(1).map(error).collect();
    design.rescaled(error(factor.variance(design.intercept_combination())), &slopes)
}

/// Iterative refinement of coefficients in the file's units. Residuals are computed in twice the
/// working precision, which wins back the digits that the factorisation lost.
pub fn refine(
    rows: &mut dyn Rows,
    design: &Design,
    factor: &Triangle,
    coefficients: &mut [f64],
) -> Result<()> {
    const STEPS_MAX: usize = 3;
    for _ in 0..STEPS_MAX {
        let correction = correction(rows, design, factor, coefficients)?;
        add_scaled(coefficients, 1.0, &correction);
        // A step leaves about the square of the relative error that it found.
        let changes = correction.iter().zip(&*coefficients);
        if reveal(all(changes.map(|(change, value)| change.abs() <= 1e-8 * value.abs()))) {
            break;
        }
    }
    Ok(())
}

fn correction(
    rows: &mut dyn Rows,
    design: &Design,
    factor: &Triangle,
    coefficients: &[f64],
) -> Result<Vec<f64>> {
    let sums =
        Correcting { design: design.clone(), coefficients: coefficients.into() }.over(rows)?;
    let deviations =
        [1.0].into_iter().chain(design.features.iter().map(|feature| feature.deviation));
    let slope = |([high, low], deviation): ([f64; 2], f64)| {
        (high + low) / deviation / design.target.deviation
    };
    let gradient = sums.into_iter().zip(deviations).map(slope).collect();
    Ok(design.in_file_units(&factor.solve(factor.solve_transposed(gradient))))
}

/// Sums the products of the residuals with each column.
#[derive(Serialize, Deserialize)]
pub struct Correcting {
    design: Design,
    coefficients: Vec<f64>,
}

impl Scan for Correcting {
    const NAME: &str = "correction";
    /// The high and the low part of each.
    type Sums = Vec<[f64; 2]>;

    fn fits(&self, columns: usize) -> bool {
        self.design.fits(columns) && !self.coefficients.is_empty()
    }

    fn could_give(&self, sums: &Self::Sums) -> bool {
        sums.len() == self.design.unknowns()
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Self::Sums> {
        let Self { design, coefficients } = self;
        let mut sums = design.accumulate(
            rows,
            || vec![Compensated::ZERO; design.unknowns()],
            |sums, tile, (block, number)| {
                vectorized!({
                    let ones = &tile.strips()[0];
                    let is_used = masks::<TILE_ROWS>(|row| ones[row] > 0.0);
                    let used = |mut values: Strip| {
                        values
                            .iter_mut()
                            .zip(is_used)
                            .for_each(|(value, is_used)| *value = masked(is_used, *value));
                        values
                    };
                    let mut fit =
                        Compensated { high: used(design.target.raw(block, number)), low: ZEROS };
                    fit.add_products(&[-coefficients[0]; TILE_ROWS], ones);
                    for (feature, &coefficient) in design.features.iter().zip(&coefficients[1..]) {
                        fit.add_products(
                            &[-coefficient; TILE_ROWS],
                            &used(feature.raw(block, number)),
                        );
                    }
                    let mut residuals = fit.high;
                    add_scaled(&mut residuals, 1.0, &fit.low);
                    // From the readings themselves, since standardising them has rounded them.
                    sums[0].add_products(ones, &residuals);
                    for (sum, feature) in sums[1..].iter_mut().zip(&design.features) {
                        sum.add_products(&used(feature.raw(block, number)), &residuals);
                        sum.add_products(&[-feature.mean; TILE_ROWS], &residuals);
                    }
                });
            },
            |sums, lane| sums.iter_mut().zip(lane).for_each(|(sum, other)| sum.add(&other)),
        )?;
        Ok(sums.iter_mut().map(Compensated::total).collect())
    }

    fn merge(&self, total: &mut Self::Sums, later: Self::Sums) -> Result<()> {
        for (total, later) in total.iter_mut().zip(later) {
            let mut both = Compensated::ZERO;
            [both.high[0], both.low[0]] = *total;
            [both.high[1], both.low[1]] = later;
            *total = both.total();
        }
        Ok(())
    }
}

/// Each value is `high + low`, by the error-free sum of Knuth and product of Dekker.
#[derive(Clone)]
struct Compensated {
    high: Strip,
    low: Strip,
}

impl Compensated {
    const ZERO: Self = Self { high: ZEROS, low: ZEROS };

    #[inline(always)]
    fn add_products(&mut self, factors: &Strip, values: &Strip) {
        let halves = |x: f64| {
            let spread = x * 134_217_729.0;
            let upper = spread - (spread - x);
            (upper, x - upper)
        };
        for row in 0..TILE_ROWS {
            let product = factors[row] * values[row];
            let (a, b) = halves(factors[row]);
            let (c, d) = halves(values[row]);
            let product_error = a * c - product + a * d + b * c + b * d;
            let sum = self.high[row] + product;
            let added = sum - self.high[row];
            self.low[row] += (self.high[row] - (sum - added)) + (product - added) + product_error;
            self.high[row] = sum;
        }
    }

    fn add(&mut self, other: &Self) {
        self.add_products(&[1.0; TILE_ROWS], &other.high);
        add_scaled(&mut self.low, 1.0, &other.low);
    }

    /// Folds the second half onto the first, until one value is left.
    fn total(&mut self) -> [f64; 2] {
        for step in (0..TILE_ROWS.ilog2()).rev() {
            let mut other = self.clone();
            other.high.rotate_left(1 << step);
            other.low.rotate_left(1 << step);
            self.add(&other);
        }
        [self.high[0], self.low[0]]
    }
}
