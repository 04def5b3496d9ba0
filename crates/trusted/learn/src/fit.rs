//! The parts of a training's result that all kinds of model share.

use serde::{Deserialize, Serialize};

use crate::Column;

/// A field that the model reads. A category lists the levels of the training rows.
pub type Input = Column;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Class {
    Bool(bool),
    Number(f64),
    Level(String),
}

impl std::fmt::Display for Class {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bool(truth) => truth.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Level(level) => level.fmt(formatter),
        }
    }
}

/// A field's value or, with a level, whether the field has that level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub field: String,
    pub level: Option<String>,
}

impl Term {
    pub fn name(&self) -> String {
        match &self.level {
            Some(level) => format!("{}={level}", self.field),
            None => self.field.clone(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Uncertainty {
    /// The intercept's, then each term's.
    pub standard_errors: Vec<f64>,
    /// Of Student's t. Without them, estimates are asymptotically normal.
    pub degrees_of_freedom: Option<u64>,
    /// If set, the errors are Newey and West's, over this many lags within each device.
    pub lags: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scores {
    pub rows: u64,
    pub metrics: Metrics,
    /// Of always predicting the training rows' mean, or their share of the positive class.
    pub baseline: Metrics,
    /// Of a classifier: a row for each real class, and a column for each predicted one.
    #[serde(default)]
    pub confusion: Vec<Vec<f64>>,
    pub plot: Option<Plot>,
}

/// A metric is absent where it does not apply or is undefined.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r2: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_loss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// The most by which a sketched AUC can be off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc_error: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recall: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub average_precision: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub macro_f1: Option<f64>,
}

/// A prediction plus or minus `half_width` is meant to hold the real value in `level` of all rows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Interval {
    pub level: f64,
    pub half_width: f64,
    /// The share of so many further rows in which it did.
    pub coverage: f64,
    pub rows: u64,
}

/// A stretch of time, scored by a model of the rows before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fold {
    /// In microseconds.
    pub start: i64,
    pub training_rows: u64,
    pub scores: Scores,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plot {
    /// Prediction and residual of evenly spaced rows.
    Residuals(Vec<(f64, f64)>),
    /// False and true positive rates.
    Roc(Vec<(f64, f64)>),
}
