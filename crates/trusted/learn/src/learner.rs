//! The seam for a kind of model. A training surveys the rows and hands a [`Problem`] to one
//! [`Learner`], which scans them as often as it needs.

use priviot_error::{
    Code, Result, Warning,
    setting::{EXCLUDE, FEATURES, L2},
};
use serde::{Deserialize, Serialize};

use crate::{
    Limits, Parameters, Rows, Training, Uncertainty,
    design::Design,
    evaluate::{Evaluation, Evaluator, Scorer},
    moments::Moments,
    sample::Sample,
    single_scan::{EarlyProducts, Shortcut},
};

/// The type holds the settings of its kind.
pub trait Learner {
    fn needs(&self) -> Needs;

    fn fit(&self, problem: &mut Problem<'_>) -> Result<Learned>;
}

/// What is known of a learner before any row is read.
pub struct Needs {
    pub goal: Goal,
    /// Whether each of its scans is one that shards can make apart.
    pub is_divisible: bool,
    /// Whether it takes rows that miss a feature, or have a rare level, and features as they are.
    pub takes_gaps: bool,
    pub shortcut: Shortcut,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Number,
    Class,
    /// A class if the target is a category, or has two values.
    #[default]
    Either,
}

pub struct Problem<'a> {
    pub rows: &'a mut dyn Rows,
    pub design: Design,
    pub training: &'a Training,
    /// Of the training rows. It is their number, unless classes have weights.
    pub total_weight: f64,
    pub holdout_rows: f64,
    /// In the file's units.
    pub holdout_target: Moments,
    /// The standardised scores of the model that knows only the mean.
    pub base_scores: Vec<f64>,
    pub sample: Sample,
    /// Of each shard, if the survey took the learner's [`Shortcut`].
    pub early_products: Vec<Option<EarlyProducts>>,
    /// A learner may raise it.
    pub penalty: f64,
    pub limits: Limits,
    /// The terms that the learner took out of the design.
    pub dropped: Vec<String>,
    pub warnings: Vec<Warning>,
}

pub struct Learned {
    pub parameters: Parameters,
    pub evaluation: Evaluation,
    pub uncertainty: Option<Uncertainty>,
}

impl Problem<'_> {
    /// The number of scans that show about `rows_seen` rows in all, within sensible bounds.
    pub fn epochs(&self, rows_seen: f64, most: f64) -> u32 {
        (rows_seen / self.design.rows).clamp(20.0, most) as u32
    }

    /// Takes a scan, unless the sums of the squared residuals are known, of the training rows and of
    /// the held-out ones.
    pub fn evaluate(
        &mut self,
        model: impl Scorer,
        squares: Option<[f64; 2]>,
    ) -> Result<Evaluation> {
        let mut evaluator = Evaluator {
            design: model.design(&self.design),
            model,
            boundary: 0.0,
            interval: self.training.interval,
            counts: [self.design.rows, self.holdout_rows].map(|count| count as u64),
            plots: self.training.plots,
            limits: self.limits,
        };
        if let Some(wanted) = self.training.wanted {
            evaluator.boundary = evaluator.boundary_for(self.rows, wanted)?;
        }
        let squares = squares.filter(|_| self.training.interval.is_none());
        let on_sample =
            |squares| evaluator.evaluate_on_sample(&mut self.sample, squares, self.holdout_target);
        let evaluation = match squares.map(on_sample).transpose()?.flatten() {
            Some(evaluation) => evaluation,
            None => evaluator.evaluate(self.rows, &mut self.warnings)?,
        };
        let metrics = &evaluation.training.metrics;
        if metrics.rmse.or(metrics.log_loss).is_none() {
            return Err(Code::NoResult.error(
                "the fit overflowed",
                format!("look for extreme values with `priviot stats`, or pass {L2}"),
            ));
        }
        Ok(evaluation)
    }
}

/// The remedy for a model that is too large.
pub fn fewer_terms() -> String {
    format!("leave out categories with many levels ({EXCLUDE}), or choose fewer {FEATURES}")
}
