//! Statistics and models over rows that can be scanned again and again. Whether the rows are held
//! or streamed is the caller's business, so both memory modes give the same digits.
//!
//! No branch or address depends on a reading: see [`oblivious`]. A skipped row is a row of zeros.
//! The exception is the training of trees, which runs only where that protection is waived.

pub mod aggregate;
mod apply;
mod block;
mod classes;
mod clock;
mod conversion;
mod dependence;
mod descent;
mod design;
mod diagnose;
mod evaluate;
pub mod expression;
mod fit;
mod folds;
mod gram;
mod grid;
mod kernel;
mod latest;
mod learner;
mod linear;
mod logistic;
mod loss;
mod models;
mod moments;
mod multinomial;
pub mod oblivious;
mod parameters;
mod perceptron;
mod processor;
mod products;
mod questions;
mod regression;
mod sample;
mod scan;
mod shuffle;
mod single_scan;
mod sketch;
mod split;
mod stats;
mod support;
mod survey;
mod tile;
mod train;
mod trees;
mod triangle;

pub use aggregate::{BINS, bin_edge};
pub use apply::{Applied, Applying};
pub use block::{
    BLOCK_ROWS, Block, Column, ColumnKind, NO_TIME, Rows, Shards, Visit, VisitAndTell,
};
pub use classes::ClassWeights;
pub use clock::{Clock, DAY, HOUR, Period, SECOND};
pub use conversion::Conversion;
pub use dependence::shows_dependence;
pub use design::TERMS_MAX;
pub use fit::{Class, Fold, Input, Interval, Metrics, Plot, Scores, Term, Uncertainty};
pub use grid::{
    Aggregate, Calendar, CalendarFeature, Grid, GridReport, Lagged, Rolling, Series, Window,
};
pub use learner::Goal;
pub use models::{About, ModelKind, Training, Wanted};
pub use parameters::Parameters;
pub use perceptron::{Network, Outputs};
pub use questions::answer;
pub use regression::{Line, Solver};
pub use scan::SHARD_BYTES_MAX;
pub use split::Split;
pub use stats::{FieldFigures, Figures, GroupKey, Grouping, QUANTILES, Statistics, Summary};
pub use support::{Minimum, Support, ThinGroups};
pub use train::{Fit, train};
pub use trees::{Boosting, Branch, Child, Forest, Tree};

/// What a task may use.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// For the task's own state, apart from the rows.
    pub memory_bytes: usize,
    pub mode: oblivious::Mode,
}
