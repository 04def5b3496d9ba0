//! The last scan of a training: scores on the training rows and on those held out.

use priviot_error::{Code, Doubt, Result, Warning, setting::WHERE};
use rayon::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    BLOCK_ROWS, Block, Limits, Metrics, Plot, Rows, Scores,
    block::LANES,
    dependence::shows_dependence,
    design::{Design, Feature},
    kernel::{Strip, TILE_ROWS, add_scaled, count, dot, ln, logits, sum_of},
    moments::{Moments, count_equal},
    oblivious::{
        Mask, Sieve, Total, larger, mask, masked, masks, opaque, reveal, reveal_number, select,
    },
    processor::vectorized,
    roc::{Roc, roc},
    sample::Sample,
    scan::Scan,
    sketch::{self, Sketch},
    tile::Tile,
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
    fn scores(&self, tile: &Tile<'_>) -> Strip;

    /// The form of the problem's design whose tiles it scores.
    fn design(&self, design: &Design) -> Design {
        design.clone()
    }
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
    #[inline(always)]
    fn of_residuals(
        block: &Block,
        used: &[Mask; BLOCK_ROWS],
        residuals: &[f64; BLOCK_ROWS],
    ) -> Self {
        let [mut own, mut lagged] = [[0.0; BLOCK_ROWS]; 2];
        (0..BLOCK_ROWS).for_each(|row| own[row] = masked(used[row], residuals[row]));
        for row in 1..BLOCK_ROWS {
            lagged[row] = masked(mask(block.device[row - 1] == block.device[row]), own[row - 1]);
        }
        let [near_residuals, near_variance] = near_products(&own);
        Self {
            squared_residuals: dot(&own, &own),
            lagged_residuals: dot(&lagged, &own),
            near_residuals,
            near_variance,
            ..Self::default()
        }
    }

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
#[inline(always)]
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
            spacing: count.div_ceil(PLOT_POINTS as u64).max(1) as f64,
            rows_to_skip: 0.0,
        });
        rows.scan(&mut |blocks| {
            for blocks in blocks.chunks(4 * LANES) {
                let scored: Vec<_> = blocks.par_iter().map(|block| self.score(block)).collect();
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
    /// to show their correlation, and mostly for the plots. None if it has too few rows for those.
    pub fn evaluate_on_sample(
        &mut self,
        sample: &mut Sample,
        squares: [f64; 2],
        holdout_target: Moments,
    ) -> Result<Option<Evaluation>> {
        let counts = self.counts;
        self.counts = counts.map(|count| count / sample.spacing);
        let parts = self.run(sample);
        self.counts = counts;
        let [mut training, mut holdout] = parts?;
        let has_few_points =
            |(part, count): (&Part, u64)| part.points.len() < (count as usize).min(PLOT_POINTS / 2);
        if self.plots && [&training, &holdout].into_iter().zip(counts).any(has_few_points) {
            return Ok(None);
        }
        let is_autocorrelated = training.sums.is_autocorrelated();
        let [rows, holdout_rows] = counts.map(|count| count as f64);
        let Feature { mean, deviation, .. } = self.design.target;
        // The target is standardised.
        training.sums.target =
            Moments { count: rows, sum: 0.0, mean: 0.0, squares: rows, min: -1.0, max: 1.0 };
        holdout.sums.target = Moments {
            mean: (holdout_target.mean - mean) / deviation,
            squares: holdout_target.squares / (deviation * deviation),
            ..holdout_target
        };
        [training.sums.squared_residuals, holdout.sums.squared_residuals] = squares;
        Ok(Some(Evaluation {
            training: self.scores(training, rows, 0.0),
            holdout: (holdout_rows > 0.0).then(|| self.scores(holdout, holdout_rows, 0.0)),
            is_autocorrelated,
        }))
    }

    fn score(&self, block: &Block) -> Box<Scored> {
        let (used, eligible) = self.design.partition.roles(block);
        let either: [Mask; BLOCK_ROWS] =
            std::array::from_fn(|row| used.training[row] | used.holdout[row]);
        let mut scored = Box::new(Scored {
            used: [used.training, used.holdout],
            eligible: [eligible.training, eligible.holdout],
            sums: Default::default(),
            scores: [0.0; BLOCK_ROWS],
            targets: [0.0; BLOCK_ROWS],
        });
        let [mut residuals, mut losses] = [[0.0; BLOCK_ROWS]; 2];
        Tile::new(&self.design).each(block, &either, &*block.eligible, |number, tile| {
            let rows = number * TILE_ROWS..(number + 1) * TILE_ROWS;
            let scores = self.model.scores(tile);
            scored.scores[rows.clone()].copy_from_slice(&scores);
            scored.targets[rows.clone()].copy_from_slice(tile.target());
            if self.classes.is_some() {
                let logits = logits(&scores, tile.target());
                residuals[rows.clone()].copy_from_slice(&logits.residuals);
                losses[rows].copy_from_slice(&logits.losses);
            } else {
                residuals[rows.clone()].copy_from_slice(tile.target());
                add_scaled(&mut residuals[rows], -1.0, &scores);
            }
        });
        for role in (0..2).filter(|&role| scored.eligible[role].contains(&true)) {
            let Scored { used, scores, targets, .. } = &*scored;
            let used = &used[role];
            let mut sums = vectorized!(Sums::of_residuals(block, used, &residuals));
            sums.target = Moments::of(targets, used);
            for &class in self.classes.iter().flatten() {
                sums.classified += count_equal(&block.columns[0], used, class);
            }
            if self.classes.is_some() {
                vectorized!({
                    let mut positive = masks::<BLOCK_ROWS>(|row| scores[row] > 0.0);
                    positive.iter_mut().zip(used).for_each(|(positive, used)| *positive &= used);
                    sums.log_loss = sum_of(used, &losses, masked);
                    sums.positive = sum_of(used, targets, masked);
                    sums.predicted_positive = count(&positive);
                    sums.true_positive = sum_of(&positive, targets, masked);
                });
            }
            scored.sums[role] = sums;
        }
        scored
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
