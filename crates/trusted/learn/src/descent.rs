//! Mini-batch gradient descent for linear and logistic models.

use priviot_error::Result;

use crate::{
    Rows,
    design::Design,
    kernel::{Strip, TILE_ROWS, add_scaled, combine, dot, sum_of},
    loss::residuals,
    oblivious::{larger, mask, masked, reveal},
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

/// The used rows on the wrong side of a classifier's boundary, or on it.
fn misclassified(batch: &[Strip], scores: &Strip) -> f64 {
    vectorized!({
        let mut margins = *scores;
        margins
            .iter_mut()
            .zip(&batch[batch.len() - 1])
            .for_each(|(own, label)| *own *= label - 0.5);
        sum_of(&margins, &batch[0], |margin, used| masked(mask(margin <= 0.0), used))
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
    let heaviest = design.class_weights.iter().copied().fold(1.0, larger);
    let mut rate = 1.0 / (curvature * heaviest + penalty / design.rows);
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
                    let scores = combine(batch, &proposal);
                    loss += residuals(design, batch, &scores).1;
                    errors += misclassified(batch, &scores);
                }
                let (residuals, _) = residuals(design, batch, &combine(batch, &weights));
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
