//! The last scan of a training: scores on the training rows and on those held out.

use priviot_error::{Code, Doubt, Result, Warning, setting::WHERE};
use priviot_secrecy::declassify;
use rayon::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    BLOCK_ROWS, Block, Limits, Mask, Metrics, Plot, Rows, Scores,
    block::LANES,
    dependence::shows_dependence,
    design::Design,
    kernel::{Strip, TILE_ROWS, add_scaled, count, logit, mask, masked, sum_of, vectorized},
    moments::{Moments, count_equal},
    scan::Scan,
    sketch::{Allowance, Sketch, Sorted},
};

const PLOT_POINTS: usize = 1000;
/// Rows of sites that take turns, or that a filter thins out, have no like neighbour, but like
/// ones this near.
const NEAR_ROWS: usize = 32;

pub struct Evaluation {
    pub training: Scores,
    pub holdout: Option<Scores>,
    /// Whether the training rows' residuals show that they are not independent.
    pub is_autocorrelated: bool,
}

/// A model as the last scan needs it.
pub trait Scorer: Serialize + DeserializeOwned + Sync {
    /// Of the scan that scores it.
    const SCAN_NAME: &str;

    /// A shard may be sent anything.
    fn fits(&self, design: &Design) -> bool;

    /// The standardised score of each row of a tile.
    fn scores(&self, tile: &[Strip]) -> Strip;
}

#[derive(Serialize, Deserialize)]
pub struct Evaluator<S> {
    pub design: Design,
    pub model: S,
    /// A classifier's negative and positive value of the target.
    pub classes: Option<[f64; 2]>,
    /// The numbers of training and of held-out rows.
    pub counts: [f64; 2],
    pub plots: bool,
    pub limits: Limits,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sums {
    target: Moments,
    squared_residuals: f64,
    /// Products of the residuals of neighbouring rows of one device.
    lagged_residuals: f64,
    /// Products of the residuals within each run of [`NEAR_ROWS`].
    near_residuals: f64,
    /// The variance of those, if the rows are independent.
    near_variance: f64,
    log_loss: f64,
    predicted_positive: f64,
    true_positive: f64,
    /// Rows whose target is one of a classifier's two classes.
    classified: f64,
}

/// What is kept of the training rows, or of the held-out ones.
#[derive(Default, Serialize, Deserialize)]
pub struct Part {
    sums: Sums,
    /// The scores of negative and of positive rows.
    scores: [Sketch; 2],
    points: Vec<(f64, f64)>,
    seen: u64,
}

struct Scored {
    used: [[Mask; BLOCK_ROWS]; 2],
    sums: [Sums; 2],
    scores: [f64; BLOCK_ROWS],
    targets: [f64; BLOCK_ROWS],
}

impl Sums {
    fn merge(&mut self, other: &Self) {
        self.target.merge(other.target);
        self.squared_residuals += other.squared_residuals;
        self.lagged_residuals += other.lagged_residuals;
        self.near_residuals += other.near_residuals;
        self.near_variance += other.near_variance;
        self.log_loss += other.log_loss;
        self.predicted_positive += other.predicted_positive;
        self.true_positive += other.true_positive;
        self.classified += other.classified;
    }

    fn is_autocorrelated(&self) -> bool {
        let rows = self.target.count;
        let squares = self.squared_residuals;
        let near_min = (4.0 * self.near_variance.sqrt()).max(0.25 * squares);
        // The residuals of a perfect fit are rounding errors, whose pattern means nothing.
        squares > 1e-20 * rows
            && (shows_dependence(self.lagged_residuals / squares, rows)
                || self.near_residuals > near_min)
    }
}

/// [`Sums::near_residuals`] and [`Sums::near_variance`].
fn near_products(residuals: &[f64; BLOCK_ROWS]) -> [f64; 2] {
    let mut totals = [0.0; 2];
    for run in residuals.as_chunks::<NEAR_ROWS>().0 {
        let sum = sum_of(run, run, |a, _| a);
        let squares = sum_of(run, run, |a, b| a * b);
        let fourths = sum_of(run, run, |a, b| (a * b) * (a * b));
        totals[0] += sum * sum - squares;
        totals[1] += 2.0 * (squares * squares - fourths);
    }
    totals
}

impl<S: Scorer> Scan for Evaluator<S> {
    const NAME: &str = S::SCAN_NAME;
    type Sums = [Part; 2];

    fn fits(&self, columns: usize) -> bool {
        self.design.fits(columns) && self.model.fits(&self.design)
    }

    fn could_give(&self, parts: &[Part; 2]) -> bool {
        parts.iter().flat_map(|part| &part.scores).all(Sketch::is_sound)
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<[Part; 2]> {
        let mut parts = [Part::default(), Part::default()];
        let mut allowance = Allowance::new(self.limits.memory_bytes / 2);
        rows.scan(&mut |blocks| {
            for blocks in blocks.chunks(2 * LANES) {
                let scored: Vec<_> =
                    blocks.par_iter().map(|block| Box::new(self.score(block))).collect();
                for scored in scored {
                    let mut kept = 0;
                    for (index, part) in parts.iter_mut().enumerate() {
                        part.sums.merge(&scored.sums[index]);
                        kept += self.keep_rows(part, &scored, index);
                    }
                    allowance.spend(kept, parts.iter_mut().flat_map(|part| &mut part.scores));
                }
            }
            Ok(())
        })?;
        parts.iter_mut().for_each(|part| declassify(&mut part.sums));
        Ok(parts)
    }

    fn merge(&self, total: &mut [Part; 2], later: [Part; 2]) -> Result<()> {
        for (part, later) in total.iter_mut().zip(later) {
            part.sums.merge(&later.sums);
            part.scores.iter_mut().zip(later.scores).for_each(|(own, later)| own.merge(later));
            part.points.extend(later.points);
        }
        let sketches = total.iter_mut().flat_map(|part| &mut part.scores);
        Allowance::refit(self.limits.memory_bytes / 2, sketches);
        Ok(())
    }
}

impl<S: Scorer> Evaluator<S> {
    pub fn evaluate(&self, rows: &mut dyn Rows, warnings: &mut Vec<Warning>) -> Result<Evaluation> {
        let [training, holdout] = self.over(rows)?;
        self.check(&holdout.sums, warnings)?;
        let mean = training.sums.target.mean;
        Ok(Evaluation {
            is_autocorrelated: training.sums.is_autocorrelated(),
            training: self.scores(training, mean),
            holdout: (self.counts[1] > 0.0).then(|| self.scores(holdout, mean)),
        })
    }

    /// For a linear model whose residuals' `squares` are known without a scan. The sample is enough
    /// to show their correlation.
    pub fn evaluate_on_sample(
        &self,
        sample: &mut dyn Rows,
        squares: f64,
        warnings: &mut Vec<Warning>,
    ) -> Result<Evaluation> {
        let rows = self.design.rows;
        let mut part = Part::default();
        let is_autocorrelated = self.evaluate(sample, warnings)?.is_autocorrelated;
        // The standardised target.
        part.sums.target = Moments { count: rows, mean: 0.0, squares: rows, min: -1.0, max: 1.0 };
        part.sums.squared_residuals = squares;
        Ok(Evaluation { training: self.scores(part, 0.0), holdout: None, is_autocorrelated })
    }

    fn score(&self, block: &Block) -> Scored {
        let roles = self.design.partition.roles(block);
        let either: [Mask; BLOCK_ROWS] =
            std::array::from_fn(|row| roles.training[row] | roles.holdout[row]);
        let [mut scores, mut targets, mut residuals, mut losses] = [[0.0; BLOCK_ROWS]; 4];
        self.design.tiles(block, &either, &mut self.design.new_tile(), |number, tile| {
            scores.as_chunks_mut::<TILE_ROWS>().0[number] = self.model.scores(tile);
            targets.as_chunks_mut::<TILE_ROWS>().0[number] = tile[tile.len() - 1];
        });
        vectorized!({
            if self.classes.is_some() {
                for row in 0..BLOCK_ROWS {
                    let logit = logit(scores[row], targets[row]);
                    residuals[row] = logit.residual;
                    losses[row] = logit.loss;
                }
            } else {
                residuals = targets;
                add_scaled(&mut residuals, -1.0, &scores);
            }
        });
        let used = [roles.training, roles.holdout];
        let sums = used.each_ref().map(|used| {
            let own: [f64; BLOCK_ROWS] =
                std::array::from_fn(|row| masked(used[row], residuals[row]));
            let lagged: [f64; BLOCK_ROWS - 1] = std::array::from_fn(|row| {
                masked(mask(block.device[row] == block.device[row + 1]), own[row] * own[row + 1])
            });
            let positive: [Mask; BLOCK_ROWS] =
                std::array::from_fn(|row| used[row] & mask(scores[row] > 0.0));
            let classes = self.classes.iter().flatten();
            let [near_residuals, near_variance] = near_products(&own);
            Sums {
                target: Moments::of(&targets, used),
                squared_residuals: sum_of(&own, &own, |a, b| a * b),
                lagged_residuals: sum_of(&lagged, &lagged, |product, _| product),
                near_residuals,
                near_variance,
                log_loss: sum_of(used, &losses, masked),
                predicted_positive: count(&positive),
                true_positive: sum_of(&positive, &targets, masked),
                classified: classes.map(|&class| count_equal(&block.columns[0], used, class)).sum(),
            }
        });
        Scored { used, sums, scores, targets }
    }

    /// Keeps what AUC and plots need of single rows, and returns how many went into sketches.
    fn keep_rows(&self, part: &mut Part, scored: &Scored, index: usize) -> usize {
        if self.limits.oblivious || self.classes.is_none() && !self.plots {
            return 0;
        }
        let target = &self.design.target;
        let mut kept = 0;
        let spacing = (self.counts[index] as u64).div_ceil(PLOT_POINTS as u64);
        for row in (0..BLOCK_ROWS).filter(|&row| scored.used[index][row] != 0) {
            let score = scored.scores[row];
            let truth = scored.targets[row];
            if self.classes.is_some() {
                part.scores[usize::from(truth > 0.0)].push(score);
                kept += 1;
            } else if part.seen.is_multiple_of(spacing) {
                part.points.push((
                    score * target.deviation + target.mean,
                    (truth - score) * target.deviation,
                ));
            }
            part.seen += 1;
        }
        kept
    }

    fn check(&self, holdout: &Sums, warnings: &mut Vec<Warning>) -> Result<()> {
        if self.classes.is_none() || holdout.target.count == 0.0 {
            return Ok(());
        }
        let strangers = holdout.target.count - holdout.classified;
        if strangers > 0.0 {
            let name = &self.design.target.term.field;
            return Err(Code::NoResult.error(
                format!(
                    "{strangers} held-out rows have a value of {name:?} that no training row has"
                ),
                format!(
                    "spell the two classes alike in all rows, or leave the others out with {WHERE}"
                ),
            ));
        }
        if holdout.target.min == holdout.target.max {
            let message = "the held-out rows are all of one class, so their scores say little and there is no AUC";
            warnings.push(Doubt::OneClassHoldout.warning(message));
        }
        Ok(())
    }

    fn scores(&self, part: Part, training_mean: f64) -> Scores {
        let sums = part.sums;
        let target = sums.target;
        let rows = target.count;
        let ratio = |above: f64, below: f64| Some(above / below).filter(|ratio| ratio.is_finite());
        if self.classes.is_none() {
            let metrics = |squares: f64| Metrics {
                r2: ratio(squares, target.squares)
                    .filter(|_| target.min < target.max)
                    .map(|left| 1.0 - left),
                rmse: ratio(squares, rows).map(|mean| mean.sqrt() * self.design.target.deviation),
                ..Metrics::default()
            };
            return Scores {
                rows: rows as u64,
                metrics: metrics(sums.squared_residuals),
                baseline: metrics(target.squares + rows * (target.mean - training_mean).powi(2)),
                plot: (!part.points.is_empty()).then_some(Plot::Residuals(part.points)),
            };
        }
        let positives = (target.mean * rows).round();
        let metrics = |loss: f64, predicted: f64, hits: f64| Metrics {
            log_loss: ratio(loss, rows),
            accuracy: ratio(rows - predicted - positives + 2.0 * hits, rows),
            precision: ratio(hits, predicted),
            recall: ratio(hits, positives),
            ..Metrics::default()
        };
        let loss =
            -positives * training_mean.ln() - (rows - positives) * (1.0 - training_mean).ln();
        let always = f64::from(training_mean > 0.5);
        let mut scores = Scores {
            rows: rows as u64,
            metrics: metrics(sums.log_loss, sums.predicted_positive, sums.true_positive),
            baseline: metrics(loss, always * rows, always * positives),
            plot: None,
        };
        let [negative, positive] = part.scores.map(Sketch::sorted);
        if negative.count > 0 && positive.count > 0 {
            let (area, curve) = roc(&negative, &positive);
            scores.metrics.auc = Some(area);
            scores.baseline.auc = Some(0.5);
            scores.metrics.auc_error =
                Some(negative.error + positive.error).filter(|&error| error > 0.0);
            scores.plot = self.plots.then_some(Plot::Roc(curve));
        }
        scores
    }
}

/// The area under the ROC curve, with ties counted half, and the curve thinned for drawing.
fn roc(negative: &Sorted, positive: &Sorted) -> (f64, Vec<(f64, f64)>) {
    let mut left = [&negative.items[..], &positive.items[..]];
    let mut passed = [0.0; 2];
    let mut area = 0.0;
    let mut curve = vec![(0.0, 0.0)];
    let counts = [negative.count as f64, positive.count as f64];
    while let Some(top) =
        left.iter().filter_map(|items| Some(items.last()?.0)).max_by(f64::total_cmp)
    {
        let before = passed;
        for (items, passed) in left.iter_mut().zip(&mut passed) {
            while let [rest @ .., (score, weight)] = items
                && score.total_cmp(&top).is_eq()
            {
                *passed += *weight as f64;
                *items = rest;
            }
        }
        area += (passed[0] - before[0]) * (passed[1] + before[1]) / 2.0;
        let point = (passed[0] / counts[0], passed[1] / counts[1]);
        let last = curve[curve.len() - 1];
        if point.0 + point.1 - last.0 - last.1 > 2.0 / PLOT_POINTS as f64 {
            curve.push(point);
        }
    }
    curve.push((1.0, 1.0));
    (area / (counts[0] * counts[1]), curve)
}
