//! The rows that a model sees: one for each period whose target, a horizon later, is known.

use std::ops::Range;

use priviot_error::{
    Code, Result,
    setting::{EVERY, FEATURES, FILL},
};
use rayon::prelude::*;

use super::{Aggregate, Grid, Lagged};
use crate::{BLOCK_ROWS, Block, Rows, block::LANES};

pub struct Examples<'a> {
    grid: &'a Grid,
    values: &'a [Vec<(i64, f64)>],
    /// The first period that is held out.
    pub cut: Option<i64>,
}

impl<'a> Examples<'a> {
    pub fn new(grid: &'a Grid, values: &'a [Vec<(i64, f64)>]) -> Self {
        Self { grid, values, cut: None }
    }

    /// The latest value of a series up to a period, with its own period.
    pub fn latest(&self, series: usize, period: i64) -> Option<(i64, f64)> {
        let values = &self.values[series];
        values[..values.partition_point(|(own, _)| *own <= period)].last().copied()
    }

    fn reach(&self, series: usize) -> i64 {
        // A sum that is carried forward would be counted twice.
        if self.grid.series[series].aggregate == Aggregate::Sum { 0 } else { self.grid.fill.into() }
    }

    fn lagged(&self, feature: &Lagged, period: i64) -> f64 {
        let period = period - i64::from(feature.periods);
        let near = self
            .latest(feature.series, period)
            .filter(|(own, _)| period - own <= self.reach(feature.series));
        near.map_or(f64::NAN, |(_, value)| value)
    }

    /// What is known at the end of a period. NaN stands for a missing value.
    fn features(&self, period: i64) -> impl Iterator<Item = f64> {
        let Grid { features, calendar_features, calendar, horizon, .. } = self.grid;
        let dates = calendar_features
            .iter()
            .map(move |(_, feature)| calendar.level(*feature, period + i64::from(*horizon)));
        features.iter().map(move |feature| self.lagged(feature, period)).chain(dates)
    }

    /// The periods that miss nothing, each with its target.
    pub fn complete(&self) -> impl DoubleEndedIterator<Item = (i64, f64)> {
        let all = self.values[0]
            .iter()
            .map(|&(period, target)| (period - i64::from(self.grid.horizon), target));
        all.filter(|(period, _)| !self.features(*period).any(f64::is_nan))
    }

    pub fn hold_out_latest(&mut self, share: f64) -> Result<i64> {
        let count = self.complete().count();
        let held_out = ((count as f64 * share).round() as usize).max(1);
        let first = self.complete().nth_back(held_out - 1).map(|(period, _)| period);
        self.cut = first.filter(|_| held_out < count);
        self.cut.ok_or_else(|| {
            Code::NoResult.error(
                format!("the target is known in {} periods, and only {count} of those have every feature", self.values[0].len()),
                format!("choose a longer {EVERY}, shorter lags or fewer {FEATURES}, or bridge gaps with {FILL}"),
            )
        })
    }

    pub fn newest(&self, periods: Range<i64>, count: usize) -> Vec<(i64, Vec<f64>)> {
        let mut newest = Vec::new();
        let mut period = periods.end.saturating_sub(1);
        while period >= periods.start && newest.len() < count {
            // Each feature names the latest period in which it could have a value, which skips gaps.
            let possible = |feature: &Lagged| {
                let (own, _) =
                    self.latest(feature.series, period.saturating_sub(feature.periods.into()))?;
                Some(period.min(own + self.reach(feature.series) + i64::from(feature.periods)))
            };
            match self.grid.features.iter().map(possible).min().unwrap_or(Some(period)) {
                None => break,
                Some(earlier) if earlier < period => period = earlier,
                Some(_) => {
                    newest.push((period, self.features(period).collect()));
                    period = period.saturating_sub(1);
                }
            }
        }
        newest.reverse();
        newest
    }

    fn fill(&self, block: &mut Block, targets: &[(i64, f64)]) {
        block.rows = targets.len();
        block.keep.fill(0);
        for (row, &(target_period, target)) in targets.iter().enumerate() {
            let period = target_period - i64::from(self.grid.horizon);
            for (column, value) in
                block.columns.iter_mut().zip([target].into_iter().chain(self.features(period)))
            {
                column[row] = value;
            }
            block.time[row] = self.grid.calendar.start(period);
            // Nobody knew these targets yet when the first held-out forecast was due.
            let looks_past_cut = self.cut.is_some_and(|cut| period < cut && target_period > cut);
            block.keep[row] = crate::mask(!looks_past_cut);
        }
    }
}

impl Rows for Examples<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<()>) -> Result<()> {
        const WAVE_BYTES: usize = 4 << 20;
        let columns = 1 + self.grid.features.len() + self.grid.calendar_features.len();
        let wave = (WAVE_BYTES / Block::bytes(columns)).clamp(1, LANES);
        let mut blocks = vec![Block::new(columns); wave];
        for (number, targets) in (0..).step_by(wave).zip(self.values[0].chunks(wave * BLOCK_ROWS)) {
            let blocks = &mut blocks[..targets.len().div_ceil(BLOCK_ROWS)];
            blocks.par_iter_mut().zip(targets.par_chunks(BLOCK_ROWS)).enumerate().for_each(
                |(place, (block, targets))| {
                    block.number = number + place as u64;
                    self.fill(block, targets);
                },
            );
            visit(blocks)?;
        }
        Ok(())
    }
}
