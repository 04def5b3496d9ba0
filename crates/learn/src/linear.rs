//! Least squares from the QR factor, and its refinement where digits are at risk.

use priviot_cipher::secrecy::declassify;
use priviot_error::Result;

use crate::{
    Rows, Uncertainty,
    design::Design,
    kernel::{Strip, TILE_ROWS, ZEROS, add_scaled, dot, mask, masked, vectorized},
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
    (factor.squared_norm(&[weights, &[-1.0]].concat()) - lowest) / lowest.max(1e-12 * design.rows)
}

/// None when no degree of freedom is left to estimate the noise.
pub fn uncertainty(design: &Design, factor: &Triangle) -> Option<Uncertainty> {
    let unknowns = design.unknowns();
    let freedom =
        (design.rows as u64).checked_sub(unknowns as u64).filter(|&freedom| freedom > 0)?;
    let noise = factor.at(unknowns, unknowns).abs() / (freedom as f64).sqrt();
    let standard_errors = standard_errors(design, factor, noise);
    Some(Uncertainty { standard_errors, degrees_of_freedom: Some(freedom) })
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
        if correction
            .iter()
            .zip(&*coefficients)
            .all(|(change, value)| change.abs() <= 1e-8 * value.abs())
        {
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
    let mut gradient = design.accumulate(
        rows,
        || vec![0.0; design.unknowns()],
        |gradient, tile, (block, number)| {
            vectorized!({
                let mut residuals =
                    Compensated { high: design.target.raw(block, number), low: ZEROS };
                residuals.subtract(coefficients[0], &tile[0]);
                for (feature, &coefficient) in design.features.iter().zip(&coefficients[1..]) {
                    residuals.subtract(coefficient, &feature.raw(block, number));
                }
                let Compensated { mut high, low } = residuals;
                for row in 0..TILE_ROWS {
                    let residual = (high[row] + low[row]) / design.target.deviation;
                    high[row] = masked(mask(tile[0][row] > 0.0), residual);
                }
                for (total, strip) in gradient.iter_mut().zip(tile.iter()) {
                    *total += dot(strip, &high);
                }
            });
        },
        |gradient, lane| add_scaled(gradient, 1.0, &lane),
    )?;
    declassify(&mut gradient[..]);
    Ok(design.in_file_units(&factor.solve(factor.solve_transposed(gradient))))
}

/// Each value is `high + low`, by the error-free sum of Knuth and product of Dekker.
struct Compensated {
    high: Strip,
    low: Strip,
}

impl Compensated {
    #[inline(always)]
    fn subtract(&mut self, factor: f64, values: &Strip) {
        let halves = |x: f64| {
            let spread = x * 134_217_729.0;
            let upper = spread - (spread - x);
            (upper, x - upper)
        };
        let (a, b) = halves(-factor);
        for ((high, low), &value) in self.high.iter_mut().zip(&mut self.low).zip(values) {
            let (product, (c, d)) = (-factor * value, halves(value));
            let product_error = a * c - product + a * d + b * c + b * d;
            let sum = *high + product;
            let added = sum - *high;
            *low += (*high - (sum - added)) + (product - added) + product_error;
            *high = sum;
        }
    }
}
