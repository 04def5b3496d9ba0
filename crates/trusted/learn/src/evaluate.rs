//! The last scan of a training: scores on the training rows and on those held out.

use priviot_error::{Code, Doubt, Result, Warning, setting::WHERE};
use rayon::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    BLOCK_ROWS, Block, Limits, Metrics, Plot, Rows, Scores,
    block::LANES,
    dependence::shows_dependence,
    design::Design,
    kernel::{Strip, TILE_ROWS, add_scaled, count, ln, logit, sum_of, vectorized},
    moments::{Moments, count_equal},
    oblivious::{
        Mask, Sieve, Total, larger, mask, masked, masks, opaque, reveal, reveal_number, select,
    },
    roc::{Roc, roc},
    scan::Scan,
    sketch::{self, Sketch},
    split::Roles,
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
    pub counts: [u64; 2],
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
    positive: f64,
    predicted_positive: f64,
    true_positive: f64,
    /// Rows whose target is one of a classifier's two classes.
    classified: f64,
}

/// What is kept of the training rows, or of the held-out ones.
#[derive(Serialize, Deserialize)]
pub struct Part {
    sums: Sums,
    /// A classifier's, in a group of negative and one of positive rows.
    scores: Sketch,
    /// The prediction and the residual of evenly spaced rows.
    points: Vec<[f64; 2]>,
}

/// Picks every so many of the used rows.
struct Plotter {
    points: Sieve,
    spacing: f64,
    rows_to_skip: f64,
}

struct Scored {
    used: [[Mask; BLOCK_ROWS]; 2],
    eligible: [[bool; BLOCK_ROWS]; 2],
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
        self.positive += other.positive;
        self.predicted_positive += other.predicted_positive;
        self.true_positive += other.true_positive;
        self.classified += other.classified;
    }

    fn is_autocorrelated(&self) -> bool {
        let rows = self.target.count;
        let squares = self.squared_residuals;
        let near_min = larger(4.0 * self.near_variance.sqrt(), 0.25 * squares);
        let has_pattern = shows_dependence(self.lagged_residuals / squares, rows)
            | (self.near_residuals > near_min);
        // The residuals of a perfect fit are rounding errors, whose pattern means nothing.
        reveal(has_pattern & (squares > 1e-20 * rows))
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
        parts.iter().all(|part| part.scores.is_like(self.limits.mode, 2))
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<[Part; 2]> {
        let mut parts = [self.new_part(), self.new_part()];
        let mut plotters = self.counts.map(|count| Plotter {
            points: Sieve::new(self.limits.mode, 2, PLOT_POINTS),
            spacing: count.div_ceil(PLOT_POINTS as u64) as f64,
            rows_to_skip: 0.0,
        });
        rows.scan(&mut |blocks| {
            for blocks in blocks.chunks(2 * LANES) {
                let scored: Vec<_> =
                    blocks.par_iter().map(|block| Box::new(self.score(block))).collect();
                for scored in scored {
                    for (role, (part, plotter)) in parts.iter_mut().zip(&mut plotters).enumerate() {
                        let Scored { used, eligible, sums, scores, targets } = &*scored;
                        part.sums.merge(&sums[role]);
                        if self.classes.is_some() {
                            part.scores.add(targets, scores, &used[role], &eligible[role]);
                        } else if self.plots {
                            self.plot(plotter, &scored, role);
                        }
                    }
                    self.fit_sketches(&mut parts);
                }
            }
            Ok(())
        })?;
        for (part, Plotter { points, .. }) in parts.iter_mut().zip(plotters) {
            // It follows from the number of rows.
            let count = reveal_number(points.count()) as usize;
            part.points = points.finish().as_chunks().0.iter().take(count).copied().collect();
        }
        Ok(parts)
    }

    fn merge(&self, total: &mut [Part; 2], later: [Part; 2]) -> Result<()> {
        for (part, later) in total.iter_mut().zip(later) {
            part.sums.merge(&later.sums);
            part.scores.merge(later.scores);
            part.points.extend(later.points);
        }
        self.fit_sketches(total);
        Ok(())
    }
}

impl<S: Scorer> Evaluator<S> {
    pub fn evaluate(&self, rows: &mut dyn Rows, warnings: &mut Vec<Warning>) -> Result<Evaluation> {
        let [training, holdout] = self.over(rows)?;
        let holdout_rows = reveal_number(holdout.sums.target.count);
        if holdout_rows > 0.0 {
            self.check(&holdout.sums, warnings)?;
        }
        let mean = training.sums.target.mean;
        Ok(Evaluation {
            is_autocorrelated: training.sums.is_autocorrelated(),
            training: self.scores(training, self.design.rows, mean),
            holdout: (holdout_rows > 0.0).then(|| self.scores(holdout, holdout_rows, mean)),
        })
    }

    fn new_part(&self) -> Part {
        Part { sums: Sums::default(), scores: Sketch::new(self.limits.mode, 2), points: Vec::new() }
    }

    fn fit_sketches(&self, parts: &mut [Part; 2]) {
        sketch::fit_into(self.limits.memory_bytes, parts.iter_mut().map(|part| &mut part.scores));
    }

    /// For a linear model whose residuals' `squares` are known without a scan. The sample is enough
    /// to show their correlation.
    pub fn evaluate_on_sample(&self, sample: &mut dyn Rows, squares: f64) -> Result<Evaluation> {
        let rows = self.design.rows;
        let mut part = self.new_part();
        let is_autocorrelated = self.run(sample)?[0].sums.is_autocorrelated();
        // The standardised target.
        part.sums.target = Moments { count: rows, mean: 0.0, squares: rows, min: -1.0, max: 1.0 };
        part.sums.squared_residuals = squares;
        Ok(Evaluation { training: self.scores(part, rows, 0.0), holdout: None, is_autocorrelated })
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
            let mut positive = masks::<BLOCK_ROWS>(|row| scores[row] > 0.0);
            positive.iter_mut().zip(used).for_each(|(positive, used)| *positive &= used);
            let classes = self.classes.iter().flatten();
            let [near_residuals, near_variance] = near_products(&own);
            Sums {
                target: Moments::of(&targets, used),
                squared_residuals: sum_of(&own, &own, |a, b| a * b),
                lagged_residuals: sum_of(&lagged, &lagged, |product, _| product),
                near_residuals,
                near_variance,
                log_loss: sum_of(used, &losses, masked),
                positive: sum_of(used, &targets, masked),
                predicted_positive: count(&positive),
                true_positive: sum_of(&positive, &targets, masked),
                classified: classes.map(|&class| count_equal(&block.columns[0], used, class)).sum(),
            }
        });
        let Roles { training, holdout } = self.design.partition.eligible(block);
        Scored { used, eligible: [training, holdout], sums, scores, targets }
    }

    fn plot(&self, plotter: &mut Plotter, scored: &Scored, role: usize) {
        let target = &self.design.target;
        let used = &scored.used[role];
        for row in self.limits.mode.rows(used, &scored.eligible[role]) {
            let prediction = scored.scores[row] * target.deviation + target.mean;
            let residual = (scored.targets[row] - scored.scores[row]) * target.deviation;
            let is_due = used[row] & opaque(plotter.rows_to_skip == 0.0);
            plotter.points.offer([prediction, residual], is_due);
            plotter.rows_to_skip = select(is_due, plotter.spacing, plotter.rows_to_skip);
            plotter.rows_to_skip -= masked(used[row], 1.0);
        }
    }

    fn check(&self, holdout: &Sums, warnings: &mut Vec<Warning>) -> Result<()> {
        if self.classes.is_none() {
            return Ok(());
        }
        let strangers = reveal_number(holdout.target.count - holdout.classified);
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
        if reveal(holdout.target.min == holdout.target.max) {
            let message = "the held-out rows are all of one class, so their scores say little and there is no AUC";
            warnings.push(Doubt::OneClassHoldout.warning(message));
        }
        Ok(())
    }

    fn scores(&self, part: Part, rows: f64, training_mean: f64) -> Scores {
        let sums = part.sums;
        let target = sums.target;
        let varies = reveal(target.min < target.max);
        if self.classes.is_none() {
            let metrics = |squares: f64| Metrics {
                r2: ratio(squares, target.squares).filter(|_| varies).map(|left| 1.0 - left),
                rmse: ratio(squares, rows).map(|mean| mean.sqrt() * self.design.target.deviation),
                ..Metrics::default()
            };
            return Scores {
                rows: rows as u64,
                metrics: metrics(sums.squared_residuals),
                baseline: metrics(target.squares + rows * (target.mean - training_mean).powi(2)),
                plot: self
                    .plots
                    .then(|| Plot::Residuals(part.points.into_iter().map(Into::into).collect())),
            };
        }
        let positives = sums.positive;
        let metrics = |loss: f64, predicted: f64, hits: f64| Metrics {
            log_loss: ratio(loss, rows),
            accuracy: ratio(rows - predicted - positives + 2.0 * hits, rows),
            precision: secret_ratio(hits, predicted),
            recall: secret_ratio(hits, positives),
            ..Metrics::default()
        };
        let loss = -positives * ln(training_mean) - (rows - positives) * ln(1.0 - training_mean);
        let always = masked(opaque(training_mean > 0.5), 1.0);
        let mut scores = Scores {
            rows: rows as u64,
            metrics: metrics(sums.log_loss, sums.predicted_positive, sums.true_positive),
            baseline: metrics(loss, always * rows, always * positives),
            plot: None,
        };
        if varies {
            let counts = [rows - positives, positives];
            let error = counts.map(|count| part.scores.error().of(count)).iter().sum();
            let points_max = if self.plots { PLOT_POINTS } else { 0 };
            let Roc { area, curve } = roc(self.limits.mode, part.scores, counts, points_max);
            scores.metrics.auc = Some(area);
            scores.baseline.auc = Some(0.5);
            scores.metrics.auc_error = reveal(error > 0.0).then_some(error);
            scores.plot = self.plots.then_some(Plot::Roc(curve));
        }
        scores
    }
}

/// One that is not defined is NaN, which reads back from the result as none.
pub fn secret_ratio(above: f64, below: f64) -> Option<f64> {
    Some(above / below)
}

/// Whether it is defined is revealed.
pub fn ratio(above: f64, below: f64) -> Option<f64> {
    let ratio = above / below;
    reveal(ratio.abs() <= f64::MAX).then_some(ratio)
}
