//! Readings of several devices on one grid of time, and models that look ahead on it.
//!
//! One scan gathers the readings into periods. All that follows reads those, so memory follows the
//! grid and not the frames. The features of a period come from it and earlier ones alone.

mod calendar;
mod change;
mod examples;
mod gather;
mod persistence;
mod rolling;
#[cfg(test)]
mod tests;

use std::ops::Range;

use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};

pub use calendar::{Calendar, CalendarFeature};
pub use rolling::{Rolling, Window};

use self::{change::Change, examples::Examples, gather::Gathered};
use crate::{
    Applied, Applying, Column, ColumnKind, Figures, Fit, Limits, Metrics, Rows, Split, Training,
    folds::cross_validate, split::Partition, train::fit_on,
};

/// A lag that nobody asked for is left out unless there are this many times as many periods.
const PERIODS_PER_LAG_MIN: usize = 5;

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
    /// Whether its features were chosen for it, so that it may trust them less than a baseline.
    #[serde(default)]
    pub is_automatic: bool,
    /// The lag at which the target last had the time of day that is forecast.
    pub yesterday_lag: Option<u32>,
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
    pub window: Option<Window>,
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
    /// In a gap it has the last value, however old.
    #[serde(default)]
    pub is_carried: bool,
    /// A period counts without it.
    #[serde(default)]
    pub is_optional: bool,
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
    /// Likewise of its value at the same time of day.
    pub yesterday: Option<Metrics>,
    /// The feature that the forecast starts from, and the share of the modelled change that it adds.
    pub anchor: Option<(String, f64)>,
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
            let Series { column, aggregate, window, .. } = self.series[series];
            let kind = match (&read[column].kind, aggregate) {
                _ if window.is_some() => ColumnKind::Number,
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

    /// For how many periods a series keeps its last value.
    fn reach(&self, series: &Series) -> i64 {
        // A sum that is carried forward would be counted twice.
        if series.aggregate == Aggregate::Sum { 0 } else { self.fill.into() }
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
        training.check()?;
        training.check_mode(limits.mode)?;
        let Gathered { values, mut report } =
            self.gather(rows, read, Limits { memory_bytes: grid_bytes, ..limits })?;
        let mut grid = self.clone();
        grid.features.retain(|feature| {
            let window = self.series[feature.series].window.map_or(0, |own| own.periods);
            let span = feature.periods as usize + window.max(self.horizon) as usize;
            !feature.is_carried || span * PERIODS_PER_LAG_MIN <= values[0].len()
        });
        let columns = grid.columns(read);
        let mut examples = Examples::new(&grid, &values);
        let mut training = training.clone();
        if let Split::Latest(share) = training.split {
            training.split = Split::From(self.calendar.start(examples.hold_out_latest(share)?));
        }
        let mut partition =
            Partition::new(&mut examples, &training, columns.len(), limits, &mut Vec::new())?;
        // Nobody knows the targets of the last periods before a fold when its first forecast is due.
        partition.gap =
            self.calendar.every.saturating_mul(self.horizon.into()) - self.calendar.every / 2;

        let change = Change::of(&examples, &columns, &training, &partition, limits)?;
        let anchored = change.as_ref().map(|change| change.fit(&partition)).transpose()?.flatten();
        let mut score_baselines = |classes: Option<usize>| {
            let lags = [Some(0), self.yesterday_lag].map(|lag| lag.filter(|_| self.horizon > 0));
            [report.no_change, report.yesterday] =
                lags.map(|lag| persistence::score(&examples, lag?, classes));
        };
        let mut fit = if let Some((change, anchored)) = change.zip(anchored) {
            score_baselines(None);
            change.settle(anchored, &partition, &mut report)?
        } else {
            let fit =
                fit_on(&mut examples.clone(), &columns, &training, partition.clone(), limits)?;
            score_baselines(fit.classes.as_ref().map(Vec::len));
            fit
        };
        if let Some(count) = training.folds {
            let training = training.of_folds();
            let change = Change::of(&examples, &columns, &training, &partition, limits)?;
            let fit_fold = |rows: &mut dyn Rows, fold: Partition| match change
                .as_ref()
                .map(|change| change.fit(&fold))
                .transpose()?
                .flatten()
            {
                Some(anchored) => Ok(anchored.fit),
                None => fit_on(rows, &columns, &training, fold, limits),
            };
            fit.folds =
                cross_validate(&mut examples, &partition, count as usize, limits, fit_fold)?;
        }
        Ok((fit, report))
    }

    /// Of each period that has a reading of the target. Its time is that of its features' period.
    pub fn apply(
        &self,
        rows: &mut dyn Rows,
        read: &[Column],
        model: &Applying,
        limits: Limits,
    ) -> Result<(Applied, GridReport)> {
        let limits = Limits { memory_bytes: limits.memory_bytes / 2, ..limits };
        let Gathered { values, report } = self.gather(rows, read, limits)?;
        let mut examples = Examples::new(self, &values);
        Ok((model.scores(&mut examples, &self.columns(read), limits)?, report))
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
