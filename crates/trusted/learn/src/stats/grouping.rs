//! Which group a row falls into. Its device, period and label are public, and name a bucket. The
//! level of a category is a secret, so obliviously a bucket has a slot for each level.

use std::ops::Range;

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, Clock, Column, Period,
    oblivious::{Mode, masks, select},
};

/// A block that changes its bucket more often is sorted first.
const RUNS_MAX: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grouping {
    pub by_device: bool,
    /// The index of a category among the blocks' columns.
    pub by_column: Option<usize>,
    /// Whether that is a label, which follows from a row's device and time.
    #[serde(default)]
    pub is_label: bool,
    pub every: Option<Period>,
    pub clock: Clock,
}

/// Groups are in the order of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupKey {
    pub device: Option<u32>,
    pub level: Option<u32>,
    /// Of the period, in microseconds. Rows with no time form a group without one.
    pub start: Option<i64>,
}

/// A grouping in one mode.
#[derive(Clone, Serialize, Deserialize)]
pub struct Buckets {
    grouping: Grouping,
    pub mode: Mode,
    /// Of each bucket: one, or one for the rows with no level and one for each level.
    pub slots: usize,
}

/// Neighbouring rows of one bucket.
pub struct Run<'a> {
    pub bucket: GroupKey,
    pub block: &'a Block,
    pub rows: Range<usize>,
    /// Of each of those rows.
    pub slots: &'a [f64],
}

impl Buckets {
    pub fn new(grouping: Grouping, columns: &[Column], mode: Mode) -> Self {
        let category = grouping.by_column.and_then(|column| columns.get(column));
        let secret = category.filter(|_| mode == Mode::Oblivious && !grouping.is_label);
        Self { slots: 1 + secret.map_or(0, |column| column.levels().len()), grouping, mode }
    }

    pub fn key(&self, bucket: GroupKey, slot: usize) -> GroupKey {
        GroupKey { level: slot.checked_sub(1).map(|level| level as u32).or(bucket.level), ..bucket }
    }

    /// Shows the runs in which some row may pass the filter.
    pub fn runs(&self, block: &Block, mut visit: impl FnMut(Run<'_>) -> Result<()>) -> Result<()> {
        let mut buckets = self.buckets(block);
        let sorted;
        let block = if buckets.chunk_by(|a, b| a == b).count() > RUNS_MAX {
            let mut order = Vec::from_iter(0..block.rows);
            order.sort_by_key(|&row| buckets[row]);
            buckets = order.iter().map(|&row| buckets[row]).collect();
            sorted = block.reordered(&order);
            &sorted
        } else {
            block
        };
        let slots = self.slots_of(block);
        let mut start = 0;
        for run in buckets.chunk_by(|a, b| a == b) {
            let rows = start..start + run.len();
            start = rows.end;
            let (keep, eligible) = (&block.keep[rows.clone()], &block.eligible[rows.clone()]);
            if self.mode.rows(keep, eligible).next().is_some() {
                visit(Run { bucket: run[0], block, slots: &slots[rows.clone()], rows })?;
            }
        }
        Ok(())
    }

    fn levels<'a>(&self, block: &'a Block) -> Option<&'a [f64; BLOCK_ROWS]> {
        block.columns.get(self.grouping.by_column?)
    }

    fn buckets(&self, block: &Block) -> Vec<GroupKey> {
        let Grouping { by_device, is_label, every, clock, .. } = &self.grouping;
        let starts = every.map(|every| clock.starts(every, &block.time[..block.rows]));
        let levels = self.levels(block).filter(|_| *is_label || self.mode == Mode::Plain);
        let bucket = |row: usize| {
            let level = levels.map(|levels| levels[row]).filter(|level| !level.is_nan());
            let start = starts.as_ref().and_then(|starts| starts[row]);
            let device = by_device.then(|| block.device[row]);
            GroupKey { device, level: level.map(|level| level as u32), start }
        };
        (0..block.rows).map(bucket).collect()
    }

    fn slots_of(&self, block: &Block) -> [f64; BLOCK_ROWS] {
        let Some(levels) = self.levels(block).filter(|_| self.slots > 1) else {
            return [0.0; BLOCK_ROWS];
        };
        let is_missing = masks::<BLOCK_ROWS>(|row| levels[row].is_nan());
        std::array::from_fn(|row| select(is_missing[row], 0.0, levels[row] + 1.0))
    }
}
