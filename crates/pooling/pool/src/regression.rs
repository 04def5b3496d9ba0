//! Least squares from cross-products. Those square the condition number, so the elimination is done
//! with hundreds of bits to spare.

use num_bigint::BigInt;
use priviot_error::{Code, Result, setting::FEATURES};

use crate::{
    Moments,
    moments::{POINT, to_double},
};

const WORKING_POINT: usize = 768;

pub struct Regression {
    /// The features that earlier ones do not determine.
    pub kept: Vec<usize>,
    /// These two have the intercept's, then those of `kept`.
    pub estimates: Vec<f64>,
    pub standard_errors: Vec<f64>,
    pub degrees_of_freedom: u64,
    pub residual_squares: f64,
}

impl Moments {
    pub fn regress(&self, target: usize, features: &[usize]) -> Result<Regression> {
        let columns: Vec<_> = [0]
            .into_iter()
            .chain(features.iter().chain([&target]).map(|field| field + 1))
            .collect();
        let widened = |a: usize, b: usize| self.product(a, b) << (WORKING_POINT - 2 * POINT);
        let mut matrix: Vec<Vec<_>> =
            columns.iter().map(|&a| columns.iter().map(|&b| widened(a, b)).collect()).collect();
        let rows = self.rows();
        let last = columns.len() - 1;
        if rows < 2 || self.covariance(target, target) <= 0.0 {
            return Err(Code::NoResult
                .error("the target does not vary in the pooled rows", "choose another"));
        }

        sweep(&mut matrix, 0);
        let mut places = vec![0];
        for (place, &field) in (1..).zip(features) {
            let deviation = self.covariance(field, field).sqrt();
            let unexplained =
                (to_double(&matrix[place][place], WORKING_POINT) / rows as f64).sqrt();
            // What is left must stand clear of the values' own last bits.
            let rounding = 32.0 * f64::EPSILON * (deviation + self.mean(field).abs())
                + 2f64.powi(4 - POINT as i32);
            if unexplained > rounding.max(1e-12 * deviation) {
                sweep(&mut matrix, place);
                places.push(place);
            }
        }
        let Some(degrees_of_freedom) =
            rows.checked_sub(places.len() as u64).filter(|&spare| spare > 0)
        else {
            let cause = format!("{rows} rows are too few for {} features", features.len());
            return Err(Code::NoResult.error(cause, format!("choose fewer with {FEATURES}")));
        };
        let at = |row: usize, column: usize| to_double(&matrix[row][column], WORKING_POINT);
        let residual_squares = at(last, last).max(0.0);
        let variance = residual_squares / degrees_of_freedom as f64;
        Ok(Regression {
            kept: places[1..].iter().map(|place| features[place - 1]).collect(),
            estimates: places.iter().map(|&place| at(place, last)).collect(),
            standard_errors: places
                .iter()
                .map(|&place| (at(place, place).abs() * variance).sqrt())
                .collect(),
            degrees_of_freedom,
            residual_squares,
        })
    }
}

/// The sweep operator: swept columns hold their negated inverse, and the others' coefficients on them.
fn sweep(matrix: &mut [Vec<BigInt>], pivot: usize) {
    let own = matrix[pivot].clone();
    let mut scaled: Vec<_> =
        own.iter().map(|value| (value << WORKING_POINT) / &own[pivot]).collect();
    scaled[pivot] = -(BigInt::from(1) << (2 * WORKING_POINT)) / &own[pivot];
    for ((row, factor), swept) in matrix.iter_mut().zip(&own).zip(&scaled) {
        for (value, share) in row.iter_mut().zip(&scaled) {
            *value -= (factor * share) >> WORKING_POINT;
        }
        row[pivot] = swept.clone();
    }
    matrix[pivot] = scaled;
}
