//! The forecasts to beat: that the target will be as it last was, or as it was some time before.

use super::examples::{Example, Examples};
use crate::{
    Metrics,
    evaluate::{ratio, secret_ratio},
    oblivious::{larger, masked, opaque, select},
};

/// `classes` counts those of a classifier.
pub fn score(examples: &Examples<'_>, lag: u32, classes: Option<usize>) -> Option<Metrics> {
    let cut = examples.cut?;
    let held_out = examples.all().rev().take_while(|example| example.period >= cut);
    let with_guess = |Example { period, target, is_complete }| {
        let guess = examples.latest(0, period - i64::from(lag))?.value;
        Some((is_complete & opaque(!guess.is_nan()), guess, target))
    };
    let pairs = Vec::from_iter(held_out.filter_map(with_guess));
    let total = |term: &dyn Fn(f64, f64) -> f64| {
        pairs
            .iter()
            .map(|&(is_used, guess, truth)| masked(is_used, term(guess, truth)))
            .sum::<f64>()
    };
    let rows = total(&|_, _| 1.0);
    if let Some(classes) = classes {
        let targets = examples.all().map(|own| select(own.is_complete, own.target, f64::MIN));
        let positive = targets.fold(f64::MIN, larger);
        let same = |one: f64, other: f64| masked(opaque(one == other), 1.0);
        let hits = total(&|guess, truth| same(guess, positive) * same(truth, positive));
        return Some(Metrics {
            accuracy: ratio(total(&same), rows),
            precision: secret_ratio(hits, total(&|guess, _| same(guess, positive)))
                .filter(|_| classes == 2),
            recall: secret_ratio(hits, total(&|_, truth| same(truth, positive)))
                .filter(|_| classes == 2),
            ..Metrics::default()
        });
    }
    let mean = total(&|_, truth| truth) / rows;
    let squares = total(&|guess, truth| (guess - truth).powi(2));
    Some(Metrics {
        r2: ratio(squares, total(&|_, truth| (truth - mean).powi(2))).map(|left| 1.0 - left),
        rmse: ratio(squares, rows).map(f64::sqrt),
        ..Metrics::default()
    })
}
