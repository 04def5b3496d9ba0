//! Mini-batch gradient descent for linear and logistic models.

use priviot_error::Result;

use crate::{
    Rows,
    design::Design,
    kernel::{Strip, TILE_ROWS, ZEROS, add_scaled, combine, dot, logit},
    logistic::misclassified,
    oblivious::reveal,
    processor::vectorized,
    shuffle::Shuffler,
};

const MOMENTUM: f64 = 0.9;
/// Progress is judged after at least this many steps, so that few rows do not look like a stall.
const ROUND_STEPS_MIN: f64 = 200.0;
/// A round that gains less than this share of the loss is a stall, and halves the step.
const GAIN_MIN: f64 = 1e-5;
const STALLS_MAX: usize = 4;

pub struct Descent {
    pub weights: Vec<f64>,
    /// The weights classify every row correctly.
    pub separates: bool,
}

/// The target minus the prediction for each row of a batch, and the batch's loss: the log loss of
/// a classifier, else half the squared error.
pub fn residuals(batch: &[Strip], scores: &Strip, classifies: bool) -> (Strip, f64) {
    let used = &batch[0];
    let targets = &batch[batch.len() - 1];
    let mut residuals = ZEROS;
    let mut losses = ZEROS;
    vectorized!({
        for row in 0..TILE_ROWS {
            let (residual, loss) = if classifies {
                let logit = logit(scores[row], targets[row]);
                (logit.residual, logit.loss)
            } else {
                let residual = targets[row] - scores[row];
                (residual, residual * residual / 2.0)
            };
            residuals[row] = residual * used[row];
            losses[row] = loss;
        }
        (residuals, dot(&losses, used))
    })
}

/// Each round proposes the mean of its steps, which cancels their noise, and the next one scores it.
pub fn descend(
    rows: &mut dyn Rows,
    design: &Design,
    shuffler: &mut Shuffler<'_>,
    penalty: f64,
    epochs: u32,
    start: Vec<f64>,
) -> Result<Descent> {
    let classifies = design.classifies();
    let batch_rows = design.rows.min(TILE_ROWS as f64);
    let round_epochs = ((ROUND_STEPS_MIN * batch_rows / design.rows).ceil() as u32).min(epochs);
    // The curvature of a standardised design is at most its number of columns.
    let curvature = design.unknowns() as f64 * if classifies { 0.25 } else { 1.0 };
    let mut rate = 1.0 / (curvature + penalty / design.rows);
    let mut best = Descent { weights: start.clone(), separates: false };
    let mut best_loss = f64::INFINITY;
    let mut stalls = 0;
    let mut weights = start.clone();
    let mut proposal = start;
    let mut velocity = vec![0.0; weights.len()];
    for _ in 0..=epochs / round_epochs {
        let mut loss = penalty / 2.0 * dot(&proposal[1..], &proposal[1..]);
        let mut errors = 0.0;
        let mut steps = 0.0;
        let mut total = vec![0.0; weights.len()];
        for epoch in 0..round_epochs {
            shuffler.epoch(rows, |batch| {
                if epoch == 0 {
                    let (residuals, batch_loss) =
                        residuals(batch, &combine(batch, &proposal), classifies);
                    loss += batch_loss;
                    errors += misclassified(&residuals);
                }
                let (residuals, _) = residuals(batch, &combine(batch, &weights), classifies);
                let shrinkage = penalty * dot(&batch[0], &batch[0]) / design.rows;
                for (index, (weight, speed)) in weights.iter_mut().zip(&mut velocity).enumerate() {
                    let pull = if index == 0 { 0.0 } else { shrinkage * *weight };
                    *speed =
                        MOMENTUM * *speed + (dot(&batch[index], &residuals) - pull) / batch_rows;
                    *weight += rate * *speed;
                }
                add_scaled(&mut total, 1.0, &weights);
                steps += 1.0;
            })?;
        }
        let gains = reveal(loss < best_loss * (1.0 - GAIN_MIN));
        (rate, stalls) = if gains { (rate, 0) } else { (rate / 2.0, stalls + 1) };
        if reveal(loss < best_loss) {
            best_loss = loss;
            best = Descent { weights: proposal, separates: classifies && reveal(errors == 0.0) };
        }
        proposal = total.iter().map(|total| total / steps).collect();
        if stalls == STALLS_MAX || best.separates && penalty == 0.0 {
            break;
        }
    }
    Ok(best)
}
