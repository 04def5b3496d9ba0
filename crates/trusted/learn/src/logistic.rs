//! Logistic regression by Newton's method. Each step is one scan.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    Rows,
    design::Design,
    gram::{Gathering, Recast},
    kernel::{Logits, Strip, add_scaled, dot, logit, logits, sum_of},
    loss::{product, row_weights},
    oblivious::{all, mask, masked, reveal, smaller},
    processor::vectorized,
    sample::Sample,
    scan::Scan,
    tile::Tile,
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
/// Where classes separate, each step gains 1/e of the last. So many are then taken at once: first
/// these, and from then on those.
const LEAPS: [f64; 2] = [8.0, 20.0];

pub enum Outcome {
    /// With the factor of the Hessian there.
    Converged(Vec<f64>, Triangle),
    /// Some direction improves the fit without end. Only without a penalty. It may come with the
    /// weights from before they ran off, which are near those of a fit with a small one.
    Separable(Option<Vec<f64>>),
    NotConverged,
}

pub struct Newton<'a> {
    pub design: &'a Design,
    /// The factor of the unweighted design.
    pub plain: &'a Triangle,
    pub penalty: f64,
    /// Of all rows.
    pub total_weight: f64,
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
    /// The early steps, which only get `near`, are taken on the sample unless that is known.
    pub fn solve(
        &self,
        rows: &mut dyn Rows,
        sample: &mut Sample,
        start: Vec<f64>,
        mut near: Option<Vec<f64>>,
    ) -> Result<Outcome> {
        if near.is_none() && self.design.is_large() && !sample.is_empty() {
            // The further penalty keeps the weights modest where a small sample is separable.
            let rough = Self { penalty: self.penalty / sample.spacing as f64 + 1.0, ..*self };
            if let Outcome::Converged(weights, _) =
                rough.iterate(sample, start.clone(), None, 1e-2)?
            {
                near = Some(weights);
            }
        }
        near.iter_mut().for_each(|step| add_scaled(step, -1.0, &start));
        self.iterate(rows, start, near, 1e-7)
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
        let Self { design, plain, penalty, total_weight } = *self;
        // A first step must do better than the model that knows only the mean.
        let [negative, positive] = [0.0, 1.0].map(|label| logit(start[0], label));
        let base_loss = positive.residual * negative.loss - negative.residual * positive.loss;
        let mut best_loss =
            if first_step.is_some() { total_weight * base_loss * (1.0 + 1e-6) } else { f64::MAX };
        let mut step = first_step.unwrap_or_else(|| vec![0.0; start.len()]);
        let mut best = start;
        let mut by_products = design.is_large();
        let mut promised_gain = 0.0;
        let mut before_leaps = None;
        let mut has_leapt = false;
        for _ in 0..SCANS_MAX {
            let mut weights = best.clone();
            add_scaled(&mut weights, 1.0, &step);
            let probe = Probe::take(rows, design, &weights, penalty, &mut by_products)?;
            if penalty == 0.0 && reveal(probe.misclassified == 0.0) {
                return Ok(Outcome::Separable(before_leaps));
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
            let last_gain = std::mem::replace(&mut promised_gain, gain);
            // Newton's step moves separable rows by at least one unit of score, for ever.
            let is_moving = penalty == 0.0 && reveal(plain.squared_norm(&step) > 0.25);
            if is_moving && self.has_free_weight(&probe.hessian, &best, &step, gain) {
                return Ok(Outcome::Separable(before_leaps));
            }
            if reveal(all(step.iter().map(|part| part.abs() < step_min)) | (gain < 1e-16)) {
                add_scaled(&mut best, 1.0, &step);
                return Ok(Outcome::Converged(best, probe.hessian));
            }
            // A leap unsettles the other weights, so a plain step follows each.
            has_leapt = is_moving
                && !has_leapt
                && (before_leaps.is_some()
                    || reveal((gain > 0.3 * last_gain) & (gain < 0.45 * last_gain)));
            if has_leapt {
                let leap = LEAPS[usize::from(before_leaps.is_some())];
                step.iter_mut().for_each(|part| *part *= leap);
                before_leaps.get_or_insert_with(|| best.clone());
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
fn misclassified(residuals: &Strip) -> f64 {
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
        let (scanned, columns) = design.scanned(*by_products);
        let scanned_weights = Recast::gathered_weights(&columns, weights, weights.len());
        let sums = Probing { design: scanned, weights: scanned_weights }.over(rows)?;
        let Some(hessian) = sums.hessian.finish(&columns, 1..weights.len(), penalty, 1e-9) else {
            *by_products = false;
            return Self::take(rows, design, weights, penalty, by_products);
        };
        let mut probe = Self {
            loss: sums.loss,
            misclassified: sums.misclassified,
            gradient: columns.iter().map(|column| column.product(&sums.gradient)).collect(),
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
}

impl Scan for Probing {
    const NAME: &str = "probe";
    type Sums = Probe<Gathering>;

    fn fits(&self, columns: usize) -> bool {
        self.design.fits(columns) && self.weights.len() == self.design.unknowns()
    }

    fn could_give(&self, sums: &Self::Sums) -> bool {
        sums.gradient.len() == self.weights.len() && self.design.could_gather(&sums.hessian)
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Self::Sums> {
        let weights = &self.weights;
        let start = || Probe {
            loss: 0.0,
            misclassified: 0.0,
            gradient: vec![0.0; weights.len()],
            hessian: self.design.gathering(),
        };
        self.design.accumulate(rows, start, |probe, tile, _| probe.add(tile, weights), Probe::merge)
    }

    fn merge(&self, total: &mut Self::Sums, later: Self::Sums) -> Result<()> {
        total.merge(later);
        Ok(())
    }
}

impl Probe<Gathering> {
    fn add(&mut self, tile: &mut Tile<'_>, weights: &[f64]) {
        let Logits { mut residuals, mut roots, losses } =
            logits(&tile.scores(weights), tile.target());
        vectorized!({
            let used = &tile.strips()[0];
            residuals.iter_mut().zip(used).for_each(|(residual, used)| *residual *= used);
            self.misclassified += misclassified(&residuals);
            let counts = row_weights(tile.design, tile.strips());
            self.loss += dot(&losses, &counts);
            if !tile.design.class_weights.is_empty() {
                residuals = product(&residuals, &counts);
                roots.iter_mut().zip(&counts).for_each(|(root, count)| *root *= count.sqrt());
            }
        });
        tile.add_products_with(&residuals, &mut self.gradient);
        tile.weigh(&roots);
        tile.gather(&mut self.hessian);
    }

    fn merge(&mut self, other: Self) {
        self.loss += other.loss;
        self.misclassified += other.misclassified;
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        self.hessian.merge(other.hessian);
    }
}
