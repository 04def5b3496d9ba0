//! The scores of a classifier of more than two classes, from its confusion matrix.

use crate::{
    Metrics, Scores,
    kernel::{Strip, TILE_ROWS, ZEROS, dot, ln},
    loss::highest,
    oblivious::{larger, masked, masks, opaque, select},
    processor::vectorized,
};

use super::ratio;

/// A row for each real class, and a column for each predicted one.
pub type Confusion = Vec<Vec<f64>>;

/// For each row, the index of the first class with the highest score.
pub fn likeliest(scores: &[Strip]) -> Strip {
    vectorized!({
        let highest = highest(scores);
        let mut likeliest = ZEROS;
        for (class, scores) in scores.iter().enumerate().rev() {
            let leads = masks::<TILE_ROWS>(|row| scores[row] == highest[row]);
            for (own, leads) in likeliest.iter_mut().zip(leads) {
                *own = select(leads, class as f64, *own);
            }
        }
        likeliest
    })
}

pub fn class_counts(confusion: &Confusion) -> Vec<f64> {
    confusion.iter().map(|row| row.iter().sum()).collect()
}

/// The baseline knows only how many training rows each class has.
pub fn scores(confusion: Confusion, log_loss: f64, rows: f64, training_counts: &[f64]) -> Scores {
    let counts = class_counts(&confusion);
    let training_rows: f64 = training_counts.iter().sum();
    let surprises = Vec::from_iter(training_counts.iter().map(|own| -ln(own / training_rows)));
    let most = training_counts.iter().copied().fold(0.0, larger);
    let mut is_open = !0;
    let is_commonest = Vec::from_iter(training_counts.iter().map(|own| {
        let is_it = is_open & opaque(*own == most);
        is_open &= !is_it;
        is_it
    }));
    let guessed = |count: &f64| is_commonest.iter().map(|is_it| masked(*is_it, *count)).collect();
    Scores {
        rows: rows as u64,
        metrics: metrics(&confusion, log_loss, rows),
        baseline: metrics(&counts.iter().map(guessed).collect(), dot(&counts, &surprises), rows),
        confusion,
        plot: None,
    }
}

fn metrics(confusion: &Confusion, log_loss: f64, rows: f64) -> Metrics {
    let mut hits = 0.0;
    let mut f1_sum = 0.0;
    // Those that some row has, or is given.
    let mut classes = 0.0;
    for (class, real) in class_counts(confusion).into_iter().enumerate() {
        let both = real + confusion.iter().map(|row| row[class]).sum::<f64>();
        hits += confusion[class][class];
        f1_sum += 2.0 * confusion[class][class] / larger(both, 1.0);
        classes += masked(opaque(both > 0.0), 1.0);
    }
    Metrics {
        log_loss: ratio(log_loss, rows),
        accuracy: ratio(hits, rows),
        macro_f1: ratio(f1_sum, classes),
        ..Metrics::default()
    }
}
