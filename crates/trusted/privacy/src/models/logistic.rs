//! Newton's method for a fixed number of steps, on noised slopes and curvatures.
//!
//! Terms are standardised first, and a row that is then unusually long weighs less. That weight
//! depends on the features alone, so a model that fits is still found.

use priviot_error::Result;
use priviot_learn::{
    Block, Metrics,
    expression::maths::exp,
    oblivious::{larger, masked, opaque, smaller},
};

use super::{
    REPLAYS, Solution,
    design::{Design, Encoded},
    matrix::{Steadied, Symmetric, add_scaled},
    mostly_noise,
    products::{Products, STEPS, Sums},
};
use crate::{
    Figure, Noise, Population,
    allowance::Concentrated,
    figure::{NORMAL_MARGIN, length},
};

/// Each step's length, and whether it measures the curvature anew. The shorter ones average the
/// noise of those before them.
const STEPS_OF_NEWTON: [(f64, bool); 10] = [
    (1.0, true),
    (1.0, true),
    (1.0, true),
    (1.0, false),
    (1.0, true),
    (1.0 / 2.0, false),
    (1.0 / 3.0, false),
    (1.0 / 4.0, false),
    (1.0 / 5.0, false),
    (1.0 / 6.0, false),
];
/// The shares of the allowance.
const SCALING: f64 = 0.06;
const CURVATURES: f64 = 0.3;
const SLOPES: f64 = 0.6;
const SCORING: f64 = 1.0 - SCALING - CURVATURES - SLOPES;
/// A row weighs less from this times the mean squared length on. More adds noise, and less adds bias.
const USUAL_SQUARE_FACTOR: f64 = 2.0;
/// Beyond this, a row's probability is as good as certain.
const LOG_ODDS_MAX: f64 = 30.0;

/// From the design's terms to standardised ones.
struct Scaling {
    centres: Vec<f64>,
    spreads: Vec<f64>,
    /// The squared length from which a row weighs less.
    usual_square: f64,
}

/// A block's rows under some weights of the standardised terms.
struct Scored {
    terms: Vec<Vec<f64>>,
    /// With that for a row's length.
    weights: Vec<f64>,
    probabilities: Vec<f64>,
    labels: Vec<f64>,
}

impl Scaling {
    /// With the count of units.
    fn measure(
        population: &mut Population<'_>,
        design: &Design,
        allowance: Concentrated,
        noise: &mut Noise,
    ) -> Result<(Self, Figure)> {
        let width = design.width();
        let mut is_number = vec![false];
        for feature in &design.features {
            is_number.extend(vec![feature.range().is_some(); feature.width()]);
        }
        let numbers = Vec::from_iter((0..width).filter(|&term| is_number[term]));
        let longest = ((1 + design.features.len() + numbers.len()) as f64).sqrt();
        let mut sums = Sums::new(width + numbers.len());
        population.scan(|block, weights| {
            let Encoded { mut terms, weights, .. } = design.encode(block, weights);
            let squares = Vec::from_iter(
                numbers.iter().map(|&term| terms[term].iter().map(|value| value * value).collect()),
            );
            terms.extend(squares);
            sums.add(&terms, &Vec::from_iter(weights.iter().map(|weight| weight / longest)));
        })?;
        let sums = sums.release(allowance.deviation(), noise);
        let count =
            Figure::within(sums[0], NORMAL_MARGIN * allowance.deviation()).map(|sum| sum * longest);
        if count.low <= 0.0 {
            return Err(mostly_noise());
        }

        let mean = |place: usize| (sums[place] / sums[0]).clamp(-1.0, 1.0);
        let mut centres = Vec::from_iter((0..width).map(mean));
        centres[0] = 0.0;
        let mut spreads = vec![1.0; width];
        let variance_noise = 2.0 * allowance.deviation() / sums[0];
        for (square, &term) in (width..).zip(&numbers) {
            spreads[term] = (mean(square) - mean(term).powi(2)).max(variance_noise).sqrt().min(1.0);
        }
        let marks = (1..width).filter(|&term| !is_number[term]).map(|term| mean(term).max(0.0));
        let mean_square =
            1.0 + numbers.len() as f64 + marks.map(|share| share * (1.0 - share)).sum::<f64>();
        Ok((Self { centres, spreads, usual_square: USUAL_SQUARE_FACTOR * mean_square }, count))
    }

    fn score(&self, design: &Design, block: &Block, weights: &[f64], model: &[f64]) -> Scored {
        let Encoded { mut terms, target, mut weights } = design.encode(block, weights);
        let [mut squares, mut log_odds] = [0, 1].map(|_| vec![0.0; block.rows]);
        for (place, term) in terms.iter_mut().enumerate() {
            for ((value, square), log_odds) in term.iter_mut().zip(&mut squares).zip(&mut log_odds)
            {
                *value = (*value - self.centres[place]) / self.spreads[place];
                *square += *value * *value;
                *log_odds += *value * model[place];
            }
        }
        for (weight, square) in weights.iter_mut().zip(squares) {
            *weight *= self.usual_square / larger(square, self.usual_square);
        }
        let probability = |log_odds: f64| {
            1.0 / (1.0 + exp(-smaller(larger(log_odds, -LOG_ODDS_MAX), LOG_ODDS_MAX)))
        };
        Scored {
            terms,
            weights,
            probabilities: log_odds.into_iter().map(probability).collect(),
            labels: target.iter().map(|target| masked(opaque(*target > 0.0), 1.0)).collect(),
        }
    }

    fn in_design_scale(&self, model: &[f64]) -> Vec<f64> {
        let mut weights =
            Vec::from_iter(model.iter().zip(&self.spreads).map(|(weight, spread)| weight / spread));
        weights[0] -=
            weights.iter().zip(&self.centres).map(|(weight, centre)| weight * centre).sum::<f64>();
        weights
    }
}

pub(super) fn solve(
    population: &mut Population<'_>,
    design: &Design,
    allowance: Concentrated,
    noise: &mut Noise,
) -> Result<Solution> {
    let (scaling, count) = Scaling::measure(population, design, allowance.share(SCALING), noise)?;
    let width = design.width();
    let longest = scaling.usual_square.sqrt();
    // A row's curvature is at most a quarter of its squared length.
    let most_curved = scaling.usual_square / 4.0;
    let curvatures = STEPS_OF_NEWTON.iter().filter(|(_, measures)| *measures).count();
    let curvature_noise = allowance.share(CURVATURES / curvatures as f64).deviation();
    let slope_noise = allowance.share(SLOPES / STEPS_OF_NEWTON.len() as f64).deviation();

    let mut model = vec![0.0; width];
    let normals = |deviation: f64, noise: &mut Noise| {
        Vec::from_iter((0..width).map(|_| deviation * noise.public_normal()))
    };
    // How far the model may be from that with no noise. At the start, it may be anywhere.
    let mut errors = Vec::from_iter((0..REPLAYS).map(|_| normals(1.0, noise)));
    let mut curvature: Option<Steadied> = None;
    for (step_length, measures_curvature) in STEPS_OF_NEWTON {
        let mut slopes = Sums::new(width);
        let mut products = measures_curvature.then(|| Products::new(width));
        population.scan(|block, weights| {
            let Scored { terms, weights, probabilities, labels } =
                scaling.score(design, block, weights, &model);
            let rows = || weights.iter().zip(&probabilities).zip(&labels);
            slopes.add(
                &terms,
                &Vec::from_iter(rows().map(|((weight, p), label)| weight * (label - p) / longest)),
            );
            if let Some(products) = &mut products {
                products.add(
                    &terms,
                    &Vec::from_iter(
                        rows().map(|((weight, p), _)| weight * p * (1.0 - p) / most_curved),
                    ),
                );
            }
        })?;
        if let Some(products) = products {
            let released = products.release(width, curvature_noise, noise);
            let matrix = Symmetric {
                width,
                entries: released.iter().map(|sum| *sum as f64 / STEPS * most_curved).collect(),
            };
            curvature = Some(matrix.steadied(curvature_noise * most_curved));
        }
        let curvature = curvature.as_ref().expect("the first step measures it");
        add_scaled(
            &mut model,
            step_length * longest,
            &curvature.solve(&slopes.release(slope_noise, noise)),
        );
        for error in &mut errors {
            let corrected = curvature.resolved(error);
            add_scaled(error, -step_length, &corrected);
            add_scaled(
                error,
                step_length * longest,
                &curvature.solve(&normals(slope_noise, noise)),
            );
        }
    }

    let (score, baseline) =
        accuracy(population, design, &scaling, &model, allowance.share(SCORING), noise)?;
    let replay = |error: &Vec<f64>| {
        scaling.in_design_scale(&Vec::from_iter(
            model.iter().zip(error).map(|(weight, error)| weight + error),
        ))
    };
    Ok(Solution {
        weights: scaling.in_design_scale(&model),
        replays: errors.iter().map(replay).collect(),
        count,
        score,
        metrics: [score.value, baseline]
            .map(|accuracy| Metrics { accuracy: Some(accuracy), ..Metrics::default() }),
    })
}

/// With that of always naming the commoner class. A row counts in one of the four outcomes.
fn accuracy(
    population: &mut Population<'_>,
    design: &Design,
    scaling: &Scaling,
    model: &[f64],
    allowance: Concentrated,
    noise: &mut Noise,
) -> Result<(Figure, f64)> {
    let mut outcomes = Sums::new(4);
    population.scan(|block, weights| {
        let Scored { probabilities, labels, .. } = scaling.score(design, block, weights, model);
        let outcome = |(p, label): (&f64, &f64)| 2.0 * label + masked(opaque(*p > 0.5), 1.0);
        let marks = |own: f64| {
            probabilities
                .iter()
                .zip(&labels)
                .map(|row| masked(opaque(outcome(row) == own), 1.0))
                .collect()
        };
        outcomes.add(&[0.0, 1.0, 2.0, 3.0].map(marks), &design.encode(block, weights).weights);
    })?;
    let counts = outcomes.release(allowance.deviation(), noise);
    let total = counts.iter().sum::<f64>().max(allowance.deviation());
    let [right, positive] =
        [counts[0] + counts[3], counts[2] + counts[3]].map(|count| (count / total).clamp(0.0, 1.0));
    let margin =
        NORMAL_MARGIN * allowance.deviation() * length([right, right, 1.0 - right, 1.0 - right])
            / total;
    Ok((
        Figure::within(right, margin).map(|share| share.clamp(0.0, 1.0)),
        positive.max(1.0 - positive),
    ))
}
