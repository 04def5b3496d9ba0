//! The last scan of a training: scores on the training rows and on those held out.

mod confusion;
mod interval;
mod residuals;
mod roc;

use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{HOLDOUT, PRECISION, RECALL, WHERE},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::{
    interval::Halving,
    residuals::Sums,
    roc::{Roc, roc},
};
use crate::{
    BLOCK_ROWS, Block, Interval, Limits, Metrics, Plot, Rows, Scores, Wanted,
    block::LANES,
    design::{Design, Feature},
    kernel::{Strip, TILE_ROWS, add_scaled, count, ln, logits, sum_of},
    loss::softmax,
    moments::{Moments, count_equal},
    oblivious::{
        Count, Groups, Mask, Sieve, Total, masked, masks, opaque, reveal, reveal_number, select,
    },
    processor::vectorized,
    sample::Sample,
    scan::Scan,
    sketch::{self, Sketch},
    tile::Tile,
};

const PLOT_POINTS: usize = 1000;

pub struct Evaluation {
    pub training: Scores,
    pub holdout: Option<Scores>,
    pub boundary: f64,
    pub interval: Option<Interval>,
    /// Whether the training rows' residuals show that they are not independent.
    pub is_autocorrelated: bool,
}

/// A model as the last scan needs it.
pub trait Scorer: Serialize + DeserializeOwned + Sync {
    /// Of the scan that scores it.
    const SCAN_NAME: &str;

    /// A shard may be sent anything.
    fn fits(&self, design: &Design) -> bool;

    /// For each output, the standardised score of each row of a tile.
    fn scores(&self, tile: &Tile<'_>) -> Vec<Strip>;

    /// The form of the problem's design whose tiles it scores.
    fn design(&self, design: &Design) -> Design {
        design.clone()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Evaluator<S> {
    pub design: Design,
    pub model: S,
    /// Of two classes, the score above which a row is positive.
    pub boundary: f64,
    /// The level of a regression's intervals.
    pub interval: Option<f64>,
    /// The numbers of training and of held-out rows.
    pub counts: [u64; 2],
    pub plots: bool,
    pub limits: Limits,
}

/// What is kept of the training rows, or of the held-out ones.
#[derive(Serialize, Deserialize)]
pub struct Part {
    sums: Sums,
    /// Of two classes, in a group for each. Or a regression's errors, in the groups of [`Halving`].
    scores: Sketch,
    /// Of more than two classes, row after row.
    confusion: Groups<Count>,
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
    /// Of more than two classes, the index of the likeliest.
    scores: [f64; BLOCK_ROWS],
    targets: [f64; BLOCK_ROWS],
}

impl<S: Scorer> Scan for Evaluator<S> {
    const NAME: &str = S::SCAN_NAME;
    type Sums = [Part; 2];

    fn fits(&self, columns: usize) -> bool {
        self.design.fits(columns) && self.model.fits(&self.design)
    }

    fn could_give(&self, parts: &[Part; 2]) -> bool {
        parts.iter().all(|part| {
            part.scores.is_like(self.limits.mode, 2) && part.confusion.has_keys(self.cells())
        })
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<[Part; 2]> {
        let mut parts = [self.new_part(), self.new_part()];
        let mut plotters = self.counts.map(|count| Plotter {
            points: Sieve::new(self.limits.mode, 2, PLOT_POINTS),
            spacing: count.div_ceil(PLOT_POINTS as u64).max(1) as f64,
            rows_to_skip: 0.0,
        });
        let mut halving = Halving { rows_left: (self.counts[1] / 2) as f64 };
        rows.scan(&mut |blocks| {
            for blocks in blocks.chunks(4 * LANES) {
                let scored: Vec<_> = blocks.par_iter().map(|block| self.score(block)).collect();
                for scored in scored {
                    for (role, (part, plotter)) in parts.iter_mut().zip(&mut plotters).enumerate() {
                        self.add(part, &scored, role, &mut halving);
                        if self.plots && !self.design.classifies() {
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
            part.confusion.merge(later.confusion);
            part.points.extend(later.points);
        }
        self.fit_sketches(total);
        Ok(())
    }
}

impl<S: Scorer> Evaluator<S> {
    pub fn evaluate(&self, rows: &mut dyn Rows, warnings: &mut Vec<Warning>) -> Result<Evaluation> {
        let [training, mut holdout] = self.over(rows)?;
        let holdout_rows = reveal_number(holdout.sums.target.count);
        if holdout_rows > 0.0 {
            self.check(&holdout.sums, warnings)?;
        }
        let is_autocorrelated = training.sums.is_autocorrelated();
        let interval = self.interval.filter(|_| !self.design.classifies()).and_then(|level| {
            let errors = std::mem::replace(&mut holdout.scores, self.new_part().scores);
            interval::interval(errors, (self.counts[1] / 2) as f64, holdout_rows, level)
        });
        let mean = training.sums.target.mean;
        let class_counts = confusion::class_counts(&self.confusion(&training));
        let scores = |part: Part, rows| match self.design.outputs() {
            1 => self.scores(part, rows, mean),
            _ => confusion::scores(self.confusion(&part), part.sums.log_loss, rows, &class_counts),
        };
        Ok(Evaluation {
            training: scores(training, self.design.rows),
            holdout: (holdout_rows > 0.0).then(|| scores(holdout, holdout_rows)),
            boundary: self.boundary,
            interval,
            is_autocorrelated,
        })
    }

    /// It takes a scan.
    pub fn boundary_for(&self, rows: &mut dyn Rows, wanted: Wanted) -> Result<f64> {
        if self.design.outputs() > 1 {
            return Err(Code::Usage.error(
                format!("a threshold parts two classes, and there are {}", self.design.outputs()),
                format!("leave out {RECALL} and {PRECISION}, or keep two classes with {WHERE}"),
            ));
        }
        let [_, Part { scores, sums, .. }] = self.over(rows)?;
        roc::boundary(self.limits.mode, scores, sums.positive, wanted).ok_or_else(|| {
            Code::NoResult.error(
                "no threshold reaches that on the held-out rows, or none of them is positive",
                format!("ask for a lower {PRECISION}, or raise {HOLDOUT}"),
            )
        })
    }

    /// Of the confusion matrix that a scan gathers.
    fn cells(&self) -> usize {
        if self.design.outputs() > 1 { self.design.outputs().pow(2) } else { 0 }
    }

    fn confusion(&self, part: &Part) -> confusion::Confusion {
        let counts = part.confusion.clone().finish();
        let rows = counts.chunks(self.design.outputs());
        rows.map(|row| row.iter().map(|Count(count)| *count).collect()).collect()
    }

    fn new_part(&self) -> Part {
        Part {
            sums: Sums::default(),
            scores: Sketch::new(self.limits.mode, 2),
            confusion: Groups::new(self.cells()),
            points: Vec::new(),
        }
    }

    fn add(&self, part: &mut Part, scored: &Scored, role: usize, halving: &mut Halving) {
        let Scored { used, eligible, sums, scores, targets } = scored;
        let used = &used[role];
        let eligible = &eligible[role];
        part.sums.merge(&sums[role]);
        match self.design.classes().map(<[f64]>::len) {
            _ if !eligible.contains(&true) => {}
            Some(2) => part.scores.add(targets, scores, used, eligible),
            Some(classes) => {
                let mut cells = *scores;
                add_scaled(&mut cells, classes as f64, targets);
                part.confusion.add(self.limits.mode, &cells, &cells, used);
            }
            None if self.interval.is_some() && role == 1 => {
                let deviation = self.design.target.deviation;
                let errors: [_; BLOCK_ROWS] =
                    std::array::from_fn(|row| (targets[row] - scores[row]).abs() * deviation);
                part.scores.add(&halving.groups(used), &errors, used, eligible);
            }
            None => {}
        }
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
            boundary: self.boundary,
            interval: None,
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
            let each = self.model.scores(tile);
            let scores = if let [only] = each[..] { only } else { confusion::likeliest(&each) };
            scored.scores[rows.clone()].copy_from_slice(&scores);
            scored.targets[rows.clone()].copy_from_slice(tile.target());
            if each.len() > 1 {
                losses[rows].copy_from_slice(&softmax(&each, tile.target()).losses);
            } else if self.design.classifies() {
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
            for &class in self.design.classes().unwrap_or_default() {
                sums.classified += count_equal(&block.columns[0], used, class);
            }
            if self.design.classifies() {
                vectorized!({
                    let mut positive = masks::<BLOCK_ROWS>(|row| scores[row] > self.boundary);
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
        if !self.design.classifies() {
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
                    "spell the classes alike in all rows, or leave the others out with {WHERE}"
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
        if !self.design.classifies() {
            let metrics = |squares: f64| Metrics {
                r2: ratio(squares, target.squares).filter(|_| varies).map(|left| 1.0 - left),
                rmse: ratio(squares, rows).map(|mean| mean.sqrt() * self.design.target.deviation),
                ..Metrics::default()
            };
            return Scores {
                rows: rows as u64,
                metrics: metrics(sums.squared_residuals),
                baseline: metrics(target.squares + rows * (target.mean - training_mean).powi(2)),
                confusion: Vec::new(),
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
        let hits = sums.true_positive;
        let false_alarms = sums.predicted_positive - hits;
        let mut scores = Scores {
            confusion: vec![
                vec![rows - positives - false_alarms, false_alarms],
                vec![positives - hits, hits],
            ],
            rows: rows as u64,
            metrics: metrics(sums.log_loss, sums.predicted_positive, sums.true_positive),
            baseline: metrics(loss, always * rows, always * positives),
            plot: None,
        };
        if varies {
            let counts = [rows - positives, positives];
            let error = counts.map(|count| part.scores.error().of(count)).iter().sum();
            let points_max = if self.plots { PLOT_POINTS } else { 0 };
            let Roc { area, average_precision, curve } =
                roc(self.limits.mode, part.scores, counts, points_max);
            scores.metrics.auc = Some(area);
            scores.baseline.auc = Some(0.5);
            scores.metrics.average_precision = Some(average_precision);
            scores.baseline.average_precision = Some(positives / rows);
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
