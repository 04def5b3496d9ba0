//! Logistic regression by Newton's method. Each step is one scan.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    Rows,
    design::Design,
    kernel::{Strip, TILE_ROWS, ZEROS, add_scaled, combine, dot, logit, sum_of, vectorized},
    oblivious::{all, mask, masked, reveal, smaller},
    products::Gathering,
    sample::Sample,
    scan::Scan,
    triangle::Triangle,
};

const SCANS_MAX: usize = 150;
/// A step must gain this share of what the slope promises. One that gains less has overshot, as
/// first steps do for a rare class, and may land where the loss has no curvature to steer by.
const GAIN_SHARE_MIN: f64 = 0.25;
/// A step that failed is cut down until it moves the scores by at most this, as a root mean square.
const RETRY_SCORE_MAX: f64 = 4.0;
/// Past this inflation of a coefficient's variance, rounding errors would soon steer the steps.
const FLAT_INFLATION: f64 = 1e12;

pub enum Outcome {
    /// With the factor of the Hessian there.
    Converged(Vec<f64>, Triangle),
    /// Some direction improves the fit without end. Only without a penalty.
    Separable,
    NotConverged,
}

pub struct Newton<'a> {
    pub design: &'a Design,
    /// The factor of the unweighted design.
    pub plain: &'a Triangle,
    pub penalty: f64,
}

/// The loss and its derivatives at some weights.
#[derive(Serialize, Deserialize)]
pub struct Probe<Hessian> {
    loss: f64,
    misclassified: f64,
    /// Downhill.
    gradient: Vec<f64>,
    hessian: Hessian,
}

impl Newton<'_> {
    /// The early steps, which only get near, are taken on the sample.
    pub fn solve(
        &self,
        rows: &mut dyn Rows,
        sample: &mut Sample,
        start: Vec<f64>,
    ) -> Result<Outcome> {
        if self.design.is_large() && !sample.is_empty() {
            // The further penalty keeps the weights modest where a small sample is separable.
            let rough = Self { penalty: self.penalty / sample.spacing as f64 + 1.0, ..*self };
            if let Outcome::Converged(near, _) = rough.iterate(sample, start.clone(), None, 1e-2)? {
                let mut step = near;
                add_scaled(&mut step, -1.0, &start);
                return self.iterate(rows, start, Some(step), 1e-7);
            }
        }
        self.iterate(rows, start, None, 1e-7)
    }

    /// Tries `first_step` from `start`, and ends with a step that is nowhere above `step_min`. Each
    /// decision on the way is revealed.
    fn iterate(
        &self,
        rows: &mut dyn Rows,
        start: Vec<f64>,
        first_step: Option<Vec<f64>>,
        step_min: f64,
    ) -> Result<Outcome> {
        let Self { design, plain, penalty } = *self;
        // A first step must do better than the model that knows only the mean.
        let [negative, positive] = [0.0, 1.0].map(|label| logit(start[0], label));
        let base_loss = positive.residual * negative.loss - negative.residual * positive.loss;
        let mut best_loss =
            if first_step.is_some() { design.rows * base_loss * (1.0 + 1e-6) } else { f64::MAX };
        let mut step = first_step.unwrap_or_else(|| vec![0.0; start.len()]);
        let mut best = start;
        let mut by_products = design.is_large();
        let mut promised_gain = 0.0;
        for _ in 0..SCANS_MAX {
            let mut weights = best.clone();
            add_scaled(&mut weights, 1.0, &step);
            let probe = Probe::take(rows, design, &weights, penalty, &mut by_products)?;
            if penalty == 0.0 && reveal(probe.misclassified == 0.0) {
                return Ok(Outcome::Separable);
            }
            // Near the optimum the gain is below the rounding of the loss.
            let loss_max = best_loss * (1.0 + 1e-12) - GAIN_SHARE_MIN * promised_gain;
            if !reveal(probe.loss < loss_max) {
                let movement = (plain.squared_norm(&step) / design.rows).sqrt();
                let share = smaller(RETRY_SCORE_MAX / movement, 0.5);
                step.iter_mut().for_each(|part| *part *= share);
                promised_gain *= share;
                continue;
            }
            best = weights;
            best_loss = probe.loss;
            let half_step = probe.hessian.solve_transposed(probe.gradient);
            let gain = dot(&half_step, &half_step);
            step = probe.hessian.solve(half_step);
            if !reveal(gain <= f64::MAX) {
                break;
            }
            promised_gain = gain;
            // Newton's step moves separable rows by at least one unit of score, for ever.
            let is_moving = penalty == 0.0 && reveal(plain.squared_norm(&step) > 0.25);
            if is_moving && self.has_free_weight(&probe.hessian, &best, &step, gain) {
                return Ok(Outcome::Separable);
            }
            if reveal(all(step.iter().map(|part| part.abs() < step_min)) | (gain < 1e-16)) {
                add_scaled(&mut best, 1.0, &step);
                return Ok(Outcome::Converged(best, probe.hessian));
            }
        }
        Ok(Outcome::NotConverged)
    }

    /// Whether the loss has lost its slope and its curvature along some weight, because every row
    /// that could hold that weight is fitted perfectly. With several separating features, that
    /// happens to one of them while the others still gain.
    fn has_free_weight(
        &self,
        hessian: &Triangle,
        weights: &[f64],
        step: &[f64],
        gain: f64,
    ) -> bool {
        let slope_max = 1e-11 * self.design.rows.sqrt();
        let variances = hessian.variances(weights.len());
        let plain_variances = self.plain.variances(weights.len());
        let is_held = |index: usize| {
            let variance = variances[index];
            let is_flat = (variance > FLAT_INFLATION * plain_variances[index])
                & (step[index].abs() < slope_max * variance);
            // One far outlier flattens the loss too, but leaves a weight that the other rows pin down.
            let is_loose = weights[index].abs() < 1e-3 * variance.sqrt();
            !(is_loose & (is_flat | (gain < 1e-11)))
        };
        !reveal(all((0..weights.len()).map(is_held)))
    }
}

/// By about what share the loss at `weights` exceeds the lowest one.
pub fn excess_loss(
    rows: &mut dyn Rows,
    design: &Design,
    weights: &[f64],
    penalty: f64,
) -> Result<f64> {
    let probe = Probe::take(rows, design, weights, penalty, &mut design.is_large())?;
    Ok(probe.hessian.variance(probe.gradient) / 2.0 / probe.loss)
}

/// Rows on the wrong side of the boundary, or on it.
#[inline(always)]
pub fn misclassified(residuals: &Strip) -> f64 {
    sum_of(residuals, residuals, |residual, _| masked(mask(residual.abs() >= 0.5), 1.0))
}

impl Probe<Triangle> {
    /// Clears `by_products`, and scans again, if the Hessian needs the precision of QR.
    fn take(
        rows: &mut dyn Rows,
        design: &Design,
        weights: &[f64],
        penalty: f64,
        by_products: &mut bool,
    ) -> Result<Self> {
        let probing =
            Probing { design: design.clone(), weights: weights.into(), by_products: *by_products };
        let sums = probing.over(rows)?;
        let Some(hessian) = sums.hessian.finish(1..weights.len(), penalty, 1e-9) else {
            *by_products = false;
            return Self::take(rows, design, weights, penalty, by_products);
        };
        let mut probe = Self {
            loss: sums.loss,
            misclassified: sums.misclassified,
            gradient: sums.gradient,
            hessian,
        };
        probe.loss += penalty / 2.0 * dot(&weights[1..], &weights[1..]);
        add_scaled(&mut probe.gradient[1..], -penalty, &weights[1..]);
        Ok(probe)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Probing {
    design: Design,
    weights: Vec<f64>,
    by_products: bool,
}

impl Scan for Probing {
    const NAME: &str = "probe";
    type Sums = Probe<Gathering>;

    fn fits(&self, columns: usize) -> bool {
        self.design.fits(columns) && (1..=self.design.unknowns()).contains(&self.weights.len())
    }

    fn could_give(&self, sums: &Self::Sums) -> bool {
        sums.gradient.len() == self.weights.len()
            && sums.hessian.is_like(self.weights.len(), self.by_products)
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Self::Sums> {
        let weights = &self.weights;
        let start = || Probe {
            loss: 0.0,
            misclassified: 0.0,
            gradient: vec![0.0; weights.len()],
            hessian: Gathering::new(weights.len(), self.by_products),
        };
        self.design.accumulate(rows, start, |probe, tile, _| probe.add(tile, weights), Probe::merge)
    }

    fn merge(&self, total: &mut Self::Sums, later: Self::Sums) -> Result<()> {
        total.merge(later);
        Ok(())
    }
}

impl Probe<Gathering> {
    fn add(&mut self, tile: &mut [Strip], weights: &[f64]) {
        vectorized!({
            let scores = combine(tile, weights);
            let used = tile[0];
            let labels = tile[weights.len()];
            let mut losses = ZEROS;
            let mut residuals = ZEROS;
            let mut roots = ZEROS;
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
        self.hessian.add(tile);
    }

    fn merge(&mut self, other: Self) {
        self.loss += other.loss;
        self.misclassified += other.misclassified;
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        self.hessian.merge(other.hessian);
    }
}
