//! Readings of several devices on one grid of time, and models that look ahead on it.
//!
//! One scan gathers the readings into periods. All that follows reads those, so memory follows the
//! grid and not the frames. The features of a period come from it and earlier ones alone.

mod calendar;
mod examples;
mod gather;
mod persistence;
#[cfg(test)]
mod tests;

use std::ops::Range;

use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};

pub use calendar::{Calendar, CalendarFeature};

use self::{examples::Examples, gather::Gathered};
use crate::{Column, ColumnKind, Figures, Fit, Limits, Metrics, Rows, Split, Training};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    pub calendar: Calendar,
    /// The first is the target's.
    pub series: Vec<Series>,
    pub target: String,
    /// In periods, as is `fill`.
    pub horizon: u32,
    /// How far a feature's last value is carried into a gap.
    pub fill: u32,
    pub features: Vec<Lagged>,
    /// Of the target's period, each with its name.
    pub calendar_features: Vec<(String, CalendarFeature)>,
    /// Only readings of these microseconds are used.
    pub times: Range<i64>,
    /// Readings from this time on are from a wrong clock.
    pub future: i64,
}

/// One field of some devices, with one value in each period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub column: usize,
    pub devices: Range<u32>,
    /// If set, only rows in which that column has that level.
    pub label: Option<(usize, u32)>,
    /// Whether the query's filter applies.
    pub filtered: bool,
    pub aggregate: Aggregate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregate {
    Mean,
    Last,
    Min,
    Max,
    Sum,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lagged {
    pub name: String,
    pub series: usize,
    pub periods: u32,
}

/// What a grid adds to a result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GridReport {
    /// Readings that were left out, as devices with their counts.
    pub dated_1970: Vec<(u32, u64)>,
    pub dated_in_future: Vec<(u32, u64)>,
    pub undated: Vec<(u32, u64)>,
    /// Of predicting the target's last known value, on the held-out periods.
    pub no_change: Option<Metrics>,
    /// See [`Self::newest`].
    newest: Vec<Figures>,
}

impl GridReport {
    /// Periods, oldest first, each with the value of every feature.
    pub fn newest(&self) -> impl DoubleEndedIterator<Item = (i64, &[f64])> {
        let rows = self.newest.iter().rev().filter_map(|row| row.0.split_first());
        rows.filter(|(period, _)| !period.is_nan()).map(|(period, values)| (*period as i64, values))
    }
}

impl Grid {
    /// The target, then the features. `read` are the columns of the readings.
    pub fn columns(&self, read: &[Column]) -> Vec<Column> {
        let column = |name: &String, series: usize| {
            let Series { column, aggregate, .. } = self.series[series];
            let kind = match (&read[column].kind, aggregate) {
                (ColumnKind::Bool, Aggregate::Mean | Aggregate::Sum) => ColumnKind::Number,
                (kind, _) => kind.clone(),
            };
            Column { name: name.clone(), kind, unit: read[column].unit.clone() }
        };
        let dates = self
            .calendar_features
            .iter()
            .map(|(name, feature)| Column::new(name, ColumnKind::Category(feature.levels())));
        [column(&self.target, 0)]
            .into_iter()
            .chain(self.features.iter().map(|feature| column(&feature.name, feature.series)))
            .chain(dates)
            .collect()
    }

    fn gather(&self, rows: &mut dyn Rows, read: &[Column], limits: Limits) -> Result<Gathered> {
        let fits = |series: &Series| {
            let is_sound = |column: &Column| {
                series.aggregate == Aggregate::Last
                    || !matches!(column.kind, ColumnKind::Category(_))
            };
            read.get(series.column).is_some_and(is_sound)
                && series.label.is_none_or(|(column, _)| column < read.len())
        };
        if self.series.is_empty()
            || !self.series.iter().all(fits)
            || !self.calendar.is_sound()
            || self.features.iter().any(|feature| feature.series >= self.series.len())
        {
            return Err(Code::BadInput.error(
                "the job's grid is malformed",
                "use one version of priviot at home and in the enclave",
            ));
        }
        gather::gather(self, rows, limits.memory_bytes)
    }

    /// `grid_bytes` bounds the periods, and `limits` the solver.
    pub fn train(
        &self,
        rows: &mut dyn Rows,
        read: &[Column],
        training: &Training,
        grid_bytes: usize,
        limits: Limits,
    ) -> Result<(Fit, GridReport)> {
        let Gathered { values, mut report } =
            self.gather(rows, read, Limits { memory_bytes: grid_bytes, ..limits })?;
        let mut examples = Examples::new(self, &values);
        let mut training = training.clone();
        if let Split::Latest(share) = training.split {
            training.split = Split::From(self.calendar.start(examples.hold_out_latest(share)?));
        }
        let fit = crate::train(&mut examples, &self.columns(read), &training, limits)?;
        if self.horizon > 0 {
            report.no_change = persistence::score(&examples, fit.classes.is_some());
        }
        Ok((fit, report))
    }

    /// The features of the newest `count` periods, within `periods`, that have them all.
    pub fn newest(
        &self,
        rows: &mut dyn Rows,
        read: &[Column],
        periods: Range<i64>,
        count: usize,
        limits: Limits,
    ) -> Result<GridReport> {
        let Gathered { values, report } = self.gather(rows, read, limits)?;
        let newest = Examples::new(self, &values).newest(limits.mode, periods, count)?;
        Ok(GridReport { newest, ..report })
    }
}
