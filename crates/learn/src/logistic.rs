//! Logistic regression by Newton's method. Each step is one scan, and factors the weighted design
//! by QR, so that nearly collinear features cost no more digits than they must.

use priviot_cipher::secrecy::declassify;
use priviot_error::Result;

use crate::{
    Rows,
    design::Design,
    kernel::{
        Strip, TILE_ROWS, ZEROS, add_scaled, combine, dot, logit, mask, masked, sum_of, vectorized,
    },
    triangle::Triangle,
};

const SCANS_MAX: usize = 100;

pub enum Outcome {
    /// With the factor of the Hessian there.
    Converged(Vec<f64>, Triangle),
    /// Some direction improves the fit without end. Only without a penalty.
    Separable,
    NotConverged(Vec<f64>),
}

/// The loss and its derivatives at some weights.
struct Probe {
    loss: f64,
    misclassified: f64,
    /// Downhill.
    gradient: Vec<f64>,
    hessian: Triangle,
}

/// `plain` is the factor of the unweighted design.
pub fn newton(
    rows: &mut dyn Rows,
    design: &Design,
    plain: &Triangle,
    penalty: f64,
    start: Vec<f64>,
) -> Result<Outcome> {
    let (mut best, mut best_loss) = (start, f64::INFINITY);
    let mut step = vec![0.0; best.len()];
    for _ in 0..SCANS_MAX {
        let mut weights = best.clone();
        add_scaled(&mut weights, 1.0, &step);
        let probe = Probe::take(rows, design, &weights, penalty)?;
        if penalty == 0.0 && probe.misclassified == 0.0 {
            return Ok(Outcome::Separable);
        }
        // Near the optimum the gain is below the rounding of the loss.
        if !probe.loss.is_finite() || probe.loss > best_loss * (1.0 + 1e-12) {
            step.iter_mut().for_each(|part| *part /= 2.0);
            continue;
        }
        (best, best_loss) = (weights, probe.loss);
        let half_step = probe.hessian.solve_transposed(probe.gradient);
        let gain = dot(&half_step, &half_step);
        step = probe.hessian.solve(half_step);
        if !gain.is_finite() {
            break;
        }
        // Newton's step moves separable rows by about one unit of score for ever, and gains nothing.
        if penalty == 0.0 && gain < 1e-11 && plain.squared_norm(&step) > 0.25 {
            return Ok(Outcome::Separable);
        }
        if step.iter().all(|part| part.abs() < 1e-7) || gain < 1e-16 {
            add_scaled(&mut best, 1.0, &step);
            return Ok(Outcome::Converged(best, probe.hessian));
        }
    }
    Ok(Outcome::NotConverged(best))
}

/// By about what share the loss at `weights` exceeds the lowest one.
pub fn excess_loss(
    rows: &mut dyn Rows,
    design: &Design,
    weights: &[f64],
    penalty: f64,
) -> Result<f64> {
    let probe = Probe::take(rows, design, weights, penalty)?;
    Ok(probe.hessian.variance(probe.gradient) / 2.0 / probe.loss)
}

/// Rows on the wrong side of the boundary, or on it.
#[inline(always)]
pub fn misclassified(residuals: &Strip) -> f64 {
    sum_of(residuals, residuals, |residual, _| masked(mask(residual.abs() >= 0.5), 1.0))
}

impl Probe {
    fn take(rows: &mut dyn Rows, design: &Design, weights: &[f64], penalty: f64) -> Result<Self> {
        let start = || Self {
            loss: 0.0,
            misclassified: 0.0,
            gradient: vec![0.0; weights.len()],
            hessian: Triangle::new(weights.len()),
        };
        let mut probe = design.accumulate(
            rows,
            start,
            |probe, tile, _| probe.add(tile, weights),
            Self::merge,
        )?;
        declassify(&mut probe.loss);
        declassify(&mut probe.misclassified);
        declassify(&mut probe.gradient[..]);
        probe.hessian.declassify();
        probe.loss += penalty / 2.0 * dot(&weights[1..], &weights[1..]);
        add_scaled(&mut probe.gradient[1..], -penalty, &weights[1..]);
        probe.hessian.penalise(1..weights.len(), penalty);
        Ok(probe)
    }

    fn add(&mut self, tile: &mut [Strip], weights: &[f64]) {
        vectorized!({
            let (scores, used, labels) = (combine(tile, weights), tile[0], tile[weights.len()]);
            let (mut losses, mut residuals, mut roots) = (ZEROS, ZEROS, ZEROS);
            for row in 0..TILE_ROWS {
                let logit = logit(scores[row], labels[row]);
                losses[row] = logit.loss;
                residuals[row] = logit.residual * used[row];
                roots[row] = logit.variance.sqrt();
            }
            self.loss += dot(&losses, &used);
            self.misclassified += misclassified(&residuals);
            for (total, strip) in self.gradient.iter_mut().zip(tile.iter_mut()) {
                *total += dot(strip, &residuals);
                strip.iter_mut().zip(&roots).for_each(|(value, root)| *value *= root);
            }
        });
        self.hessian.absorb(tile);
    }

    fn merge(&mut self, other: Self) {
        self.loss += other.loss;
        self.misclassified += other.misclassified;
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        self.hessian.merge(&other.hessian);
    }
}
