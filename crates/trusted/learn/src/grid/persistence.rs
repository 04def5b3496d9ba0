//! The forecast to beat: that the target stays as it last was.

use super::examples::Examples;
use crate::Metrics;

pub fn score(examples: &Examples<'_>, classifies: bool) -> Option<Metrics> {
    let cut = examples.cut?;
    let pairs = || {
        let held_out = examples.complete().rev().take_while(move |(period, _)| *period >= cut);
        held_out.filter_map(|(period, truth)| Some((examples.latest(0, period)?.1, truth)))
    };
    let total = |term: &dyn Fn(f64, f64) -> f64| {
        pairs().map(|(guess, truth)| term(guess, truth)).sum::<f64>()
    };
    let ratio = |above: f64, below: f64| Some(above / below).filter(|ratio| ratio.is_finite());
    let rows = total(&|_, _| 1.0);
    if classifies {
        let positive = examples.complete().map(|(_, target)| target).fold(f64::MIN, f64::max);
        let hits = total(&|guess, truth| f64::from(guess == positive && truth == positive));
        return Some(Metrics {
            accuracy: ratio(total(&|guess, truth| f64::from(guess == truth)), rows),
            precision: ratio(hits, total(&|guess, _| f64::from(guess == positive))),
            recall: ratio(hits, total(&|_, truth| f64::from(truth == positive))),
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
