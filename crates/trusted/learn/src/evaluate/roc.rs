//! What follows from the order of a classifier's scores: its ROC curve, and a threshold.

use crate::{
    Wanted,
    oblivious::{Mask, Mode, Sieve, larger, masked, opaque, reveal, select, smaller, sort},
    sketch::{Item, Sketch},
};

/// The lowest bits of a score make room for its class and its tier, so that one column is sorted.
/// Scores that agree in fourteen digits then count as tied.
const TAG_BITS: u64 = 0b11_1111;
/// Below all scores, and of no weight.
const BLANK: f64 = f64::NEG_INFINITY;

pub struct Roc {
    /// With ties counted half.
    pub area: f64,
    pub average_precision: f64,
    /// False and true positive rates, thinned for drawing. The last point may be repeated.
    pub curve: Vec<(f64, f64)>,
}

fn tagged(Item { group: class, value: score, tier, is_held }: Item) -> f64 {
    let score = smaller(larger(score + 0.0, f64::MIN), f64::MAX).to_bits() & !TAG_BITS;
    let tag = u64::from(tier) << 1 | opaque(class > 0.0) & 1;
    select(is_held, f64::from_bits(score | tag), BLANK)
}

/// A place just above a slot, on the way from the highest score down.
struct Place {
    /// Whether the score here is lower than the last, so that a threshold could lie between.
    ends_tie: Mask,
    last_score: f64,
    score: f64,
    /// Of the negative and the positive rows: all so far, and those before the last tie.
    passed: [f64; 2],
    above: [f64; 2],
}

/// The groups of `scores` are the negative and the positive rows.
fn sweep(mode: Mode, scores: Sketch, mut visit: impl FnMut(&Place)) {
    let mut tagged = Vec::from_iter(scores.items().map(tagged));
    drop(scores);
    sort(mode, [&mut tagged]);
    let mut place =
        Place { ends_tie: 0, last_score: 0.0, score: 0.0, passed: [0.0; 2], above: [0.0; 2] };
    for item in tagged.iter().rev().chain([&BLANK]) {
        let bits = item.to_bits();
        place.last_score = place.score;
        place.score = f64::from_bits(bits & !TAG_BITS);
        place.ends_tie = opaque(place.score.to_bits() != place.last_score.to_bits());
        visit(&place);
        let Place { ends_tie, passed, above, .. } = place;
        place.above = [0, 1].map(|class| select(ends_tie, passed[class], above[class]));
        let weight = f64::from_bits((((bits & TAG_BITS) >> 1) + 1023) << 52);
        let weight = masked(opaque(*item != BLANK), weight);
        let is_positive = std::hint::black_box((bits & 1).wrapping_neg());
        place.passed =
            [passed[0] + masked(!is_positive, weight), passed[1] + masked(is_positive, weight)];
    }
}

/// `counts` are of the negative and the positive rows.
pub fn roc(mode: Mode, scores: Sketch, counts: [f64; 2], points_max: usize) -> Roc {
    let mut points = Sieve::new(mode, 2, points_max);
    let mut progress_drawn = 0.0;
    let mut twice_area = 0.0;
    let mut precisions = 0.0;
    sweep(mode, scores, |&Place { ends_tie, passed, above, .. }| {
        twice_area += masked(ends_tie, (passed[0] - above[0]) * (passed[1] + above[1]));
        let precision = passed[1] / larger(passed[0] + passed[1], 1.0);
        precisions += masked(ends_tie, (passed[1] - above[1]) * precision);
        if points_max > 0 {
            let point =
                [0, 1].map(|class| select(ends_tie, passed[class], above[class]) / counts[class]);
            let is_drawn = opaque(point[0] + point[1] - progress_drawn > 2.0 / points_max as f64);
            progress_drawn = select(is_drawn, point[0] + point[1], progress_drawn);
            points.offer(point, is_drawn);
        }
    });
    let points = points.finish();
    let drawn = points.chunks(2).map(|point| (smaller(point[0], 1.0), smaller(point[1], 1.0)));
    Roc {
        area: twice_area / 2.0 / (counts[0] * counts[1]),
        average_precision: precisions / counts[1],
        curve: [(0.0, 0.0)].into_iter().chain(drawn).chain([(1.0, 1.0)]).collect(),
    }
}

/// The highest score, halfway between two, that reaches a recall; or the one with the most recall
/// that has a precision. Whether there is one is revealed.
pub fn boundary(mode: Mode, scores: Sketch, positives: f64, wanted: Wanted) -> Option<f64> {
    let mut boundary = 0.0;
    let mut best_hits = 0.0;
    sweep(
        mode,
        scores,
        |&Place { ends_tie, last_score, score, passed: [misses, hits], .. }| {
            let is_enough = match wanted {
                Wanted::Recall(share) => {
                    opaque(hits / positives >= share) & opaque(best_hits == 0.0)
                }
                Wanted::Precision(share) => opaque(hits / (hits + misses) >= share),
            };
            let is_better = ends_tie & is_enough & opaque(hits > best_hits);
            let halfway = (last_score + larger(score, last_score - 2.0)) / 2.0;
            boundary = select(is_better, halfway, boundary);
            best_hits = select(is_better, hits, best_hits);
        },
    );
    reveal(best_hits > 0.0).then_some(boundary)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_area_is_the_share_of_pairs_in_the_right_order_with_ties_counted_half() {
        let mut random = fastrand::Rng::with_seed(1);
        let classes = Vec::from_iter((0..700).map(|_| f64::from(random.bool())));
        let scores =
            Vec::from_iter(classes.iter().map(|class| class + f64::from(random.i8(-4..3))));
        let used = Vec::from_iter(classes.iter().map(|_| opaque(random.u8(..9) > 0)));
        let of_class =
            |class| (0..700).filter(|&row| used[row] != 0 && classes[row] == class).collect();
        let [negative, positive]: [Vec<_>; 2] = [0.0, 1.0].map(of_class);
        let counts = [negative.len() as f64, positive.len() as f64];
        let pairs = negative.iter().flat_map(|&low| positive.iter().map(move |&high| (low, high)));
        let right =
            |(low, high): (usize, usize)| (scores[high] - scores[low]).clamp(-0.5, 0.5) + 0.5;
        let expected = pairs.map(right).sum::<f64>() / (counts[0] * counts[1]);
        let [oblivious, plain] = [Mode::Oblivious, Mode::Plain].map(|mode| {
            let mut sketch = Sketch::new(mode, 2);
            sketch.add(&classes, &scores, &used, &[true; 700]);
            let Roc { area, mut curve, .. } = roc(mode, sketch, counts, 1_000);
            assert_eq!(area, expected);
            curve.dedup();
            curve
        });
        assert_eq!((oblivious.len(), &oblivious), (9, &plain));
    }
}
