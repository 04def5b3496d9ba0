//! How far a model's scores of a tile are from its targets.

use crate::{
    design::Design,
    kernel::{Strip, TILE_ROWS, ZEROS, add_scaled, dot, exp, ln, logit},
    oblivious::larger,
    processor::vectorized,
};

/// Of more than two classes.
pub struct Softmax {
    /// For each class.
    pub probabilities: Vec<Strip>,
    pub losses: Strip,
}

/// 1 in the rows whose class has this index, and 0 in the others.
#[inline(always)]
pub fn is_class(targets: &Strip, class: usize) -> Strip {
    let mut truths = ZEROS;
    for (truth, target) in truths.iter_mut().zip(targets) {
        *truth = larger(1.0 - (target - class as f64).abs(), 0.0);
    }
    truths
}

#[inline(always)]
pub fn product(a: &Strip, b: &Strip) -> Strip {
    let mut product = *a;
    product.iter_mut().zip(b).for_each(|(a, b)| *a *= b);
    product
}

/// How much each row of a tile counts. One that is not used counts nothing.
#[inline(always)]
pub fn row_weights(design: &Design, tile: &[Strip]) -> Strip {
    if design.class_weights.is_empty() {
        return tile[0];
    }
    let mut weights = ZEROS;
    for (class, weight) in design.class_weights.iter().enumerate() {
        add_scaled(&mut weights, *weight, &is_class(&tile[tile.len() - 1], class));
    }
    product(&weights, &tile[0])
}

/// The highest score of each row.
#[inline(always)]
pub fn highest(scores: &[Strip]) -> Strip {
    // Each step writes a new strip: in place, only the values that rise would be stored.
    scores.iter().fold([f64::MIN; TILE_ROWS], |highest, scores| {
        let mut higher = ZEROS;
        (0..TILE_ROWS).for_each(|row| higher[row] = larger(scores[row], highest[row]));
        std::hint::black_box(higher)
    })
}

pub fn softmax(scores: &[Strip], targets: &Strip) -> Softmax {
    let mut probabilities = vec![ZEROS; scores.len()];
    let mut losses = ZEROS;
    vectorized!({
        let highest = highest(scores);
        let mut totals = ZEROS;
        for (class, (shares, scores)) in probabilities.iter_mut().zip(scores).enumerate() {
            let truths = is_class(targets, class);
            for row in 0..TILE_ROWS {
                let lower = scores[row] - highest[row];
                shares[row] = exp(larger(lower, -300.0));
                totals[row] += shares[row];
                losses[row] -= truths[row] * lower;
            }
        }
        for shares in &mut probabilities {
            shares.iter_mut().zip(&totals).for_each(|(share, total)| *share /= total);
        }
        losses.iter_mut().zip(&totals).for_each(|(loss, total)| *loss += ln(*total));
    });
    Softmax { probabilities, losses }
}

impl Softmax {
    /// Whether each row has the class, less its probability, times the row's weight.
    #[inline(always)]
    pub fn residuals(&self, class: usize, targets: &Strip, weights: &Strip) -> Strip {
        let mut residuals = is_class(targets, class);
        add_scaled(&mut residuals, -1.0, &self.probabilities[class]);
        product(&residuals, weights)
    }
}

/// For a model of one score: the target less the prediction in each row, and the tile's loss. That
/// is the log loss of a classifier, and else half the squared error. Both are weighted.
pub fn residuals(design: &Design, tile: &[Strip], scores: &Strip) -> (Strip, f64) {
    let classifies = design.classifies();
    let targets = &tile[tile.len() - 1];
    let mut residuals = ZEROS;
    let mut losses = ZEROS;
    vectorized!({
        let weights = row_weights(design, tile);
        for row in 0..TILE_ROWS {
            let (residual, loss) = if classifies {
                let logit = logit(scores[row], targets[row]);
                (logit.residual, logit.loss)
            } else {
                let residual = targets[row] - scores[row];
                (residual, residual * residual / 2.0)
            };
            residuals[row] = residual * weights[row];
            losses[row] = loss;
        }
        (residuals, dot(&losses, &weights))
    })
}

/// Likewise for each score of a model that may have several.
pub fn residuals_of_each(design: &Design, tile: &[Strip], scores: &[Strip]) -> Vec<Strip> {
    if let [only] = scores {
        return vec![residuals(design, tile, only).0];
    }
    let targets = &tile[tile.len() - 1];
    let weights = vectorized!(row_weights(design, tile));
    let softmax = softmax(scores, targets);
    (0..scores.len())
        .map(|class| vectorized!(softmax.residuals(class, targets, &weights)))
        .collect()
}
