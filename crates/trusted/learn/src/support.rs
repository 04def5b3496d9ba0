//! Whether enough of one party's rows stand behind each figure of a joint result. A figure that has
//! none of them says nothing of them, but the result as a whole must have enough.

use std::collections::{BTreeMap, BTreeSet};

use priviot_error::{
    Code, Result,
    setting::{EVERY, MEMORY},
};
use serde::{Deserialize, Serialize};

use crate::{
    Block, Column, ColumnKind, Grouping, Limits, Mask, Rows, Training, split::Partition,
    stats::GroupKey,
};

/// A mean and a deviation are two equations, so they give away this many values among known ones.
const SOLVABLE_VALUES: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Minimum {
    pub rows: u64,
    pub devices: u64,
}

impl Default for Minimum {
    fn default() -> Self {
        Self { rows: Self::ROWS_DEFAULT, devices: 0 }
    }
}

/// The rows behind the figures of one field.
#[derive(Clone)]
pub struct Support {
    /// A number has one level.
    levels: Vec<Tally>,
    /// A number's values with their counts, until there are too many for one to prevail.
    values: Option<Vec<(f64, u64)>>,
}

#[derive(Clone, Default)]
struct Tally {
    rows: u64,
    /// No more than are needed.
    devices: BTreeSet<u32>,
}

/// For each group, a tally of its rows, and the support of each column.
struct Census<'a> {
    columns: &'a [Column],
    minimum: Minimum,
    total: Tally,
    groups: BTreeMap<GroupKey, (Tally, Vec<Support>)>,
    groups_max: usize,
}

fn levels(kind: &ColumnKind) -> usize {
    match kind {
        ColumnKind::Category(levels) => levels.len().max(1),
        ColumnKind::Bool => 2,
        _ => 1,
    }
}

impl Tally {
    fn add(&mut self, device: u32, minimum: Minimum) {
        self.rows += 1;
        if (self.devices.len() as u64) < minimum.devices {
            self.devices.insert(device);
        }
    }

    fn meets(&self, minimum: Minimum) -> bool {
        self.rows >= minimum.rows && self.devices.len() as u64 >= minimum.devices
    }
}

impl Support {
    pub fn new(kind: &ColumnKind) -> Self {
        Self {
            levels: vec![Tally::default(); levels(kind)],
            values: (*kind == ColumnKind::Number).then(Vec::new),
        }
    }

    pub fn add(&mut self, value: f64, device: u32, minimum: Minimum) {
        let level = (value as usize).min(self.levels.len() - 1);
        self.levels[level].add(device, minimum);
        let Some(values) = &mut self.values else { return };
        match values.iter_mut().find(|(known, _)| *known == value) {
            Some((_, count)) => *count += 1,
            None => values.push((value, 1)),
        }
        self.values.take_if(|values| values.len() as u64 > SOLVABLE_VALUES + 1);
    }

    /// Whether some figure of the field would rest on too few rows.
    pub fn is_thin(&self, minimum: Minimum) -> bool {
        self.levels.iter().any(|tally| tally.rows > 0 && !tally.meets(minimum))
            || self.exceptions().is_some_and(|rows| rows < minimum.rows)
    }

    /// How many rows stand out, if all but one or two have the same value. Those others are mere
    /// padding, as the zeros are under the filter `x = 0 or plot = 17`.
    fn exceptions(&self) -> Option<u64> {
        let prevailing = self.values.as_ref()?.iter().map(|(_, count)| *count).max()?;
        let others = self.levels[0].rows - prevailing;
        ((1..=SOLVABLE_VALUES).contains(&others) && prevailing > others).then_some(others)
    }
}

impl<'a> Census<'a> {
    fn new(columns: &'a [Column], minimum: Minimum, limits: Limits) -> Self {
        let group_bytes = columns
            .iter()
            .map(|column| levels(&column.kind))
            .chain([1])
            .sum::<usize>()
            .saturating_mul(150 + 8 * minimum.devices.min(1 << 20) as usize);
        Self {
            columns,
            minimum,
            total: Tally::default(),
            groups: BTreeMap::new(),
            groups_max: (limits.memory_bytes / group_bytes.max(1)).max(2),
        }
    }

    fn add(&mut self, block: &Block, used: &[Mask], key: impl Fn(usize) -> GroupKey) -> Result<()> {
        for row in (0..block.rows).filter(|row| used[*row] != 0) {
            let empty = || self.columns.iter().map(|column| Support::new(&column.kind)).collect();
            self.total.add(block.device[row], self.minimum);
            let (rows, columns) =
                self.groups.entry(key(row)).or_insert_with(|| (Tally::default(), empty()));
            rows.add(block.device[row], self.minimum);
            for (support, values) in
                columns.iter_mut().zip(&block.columns).filter(|(_, values)| !values[row].is_nan())
            {
                support.add(values[row], block.device[row], self.minimum);
            }
            if self.groups.len() > self.groups_max {
                return Err(Code::Limit.error(
                    "there are more groups than fit in memory",
                    format!("choose a longer {EVERY}, or raise {MEMORY}"),
                ));
            }
        }
        Ok(())
    }

    fn thin_groups(self) -> Option<BTreeSet<GroupKey>> {
        let is_thin = |columns: &[Support]| columns.iter().any(|own| own.is_thin(self.minimum));
        self.total.meets(self.minimum).then(|| {
            self.groups
                .iter()
                .filter(|(_, (rows, columns))| !rows.meets(self.minimum) || is_thin(columns))
                .map(|(key, _)| *key)
                .collect()
        })
    }
}

impl Minimum {
    pub const ROWS_DEFAULT: u64 = 10;
    pub const NONE: Self = Self { rows: 0, devices: 0 };

    /// The groups that must be withheld, or None if the rows are too few in all.
    pub fn thin_groups(
        self,
        rows: &mut dyn Rows,
        columns: &[Column],
        grouping: &Grouping,
        limits: Limits,
    ) -> Result<Option<BTreeSet<GroupKey>>> {
        let mut census = Census::new(columns, self, limits);
        rows.scan(&mut |blocks| {
            blocks.iter().try_for_each(|block| {
                let keys = grouping.keys(block);
                census.add(block, &block.keep[..], |row| keys[row])
            })
        })?;
        Ok(census.thin_groups())
    }

    /// The training rows and the held-out ones count apart, since each have scores of their own.
    pub fn allows_training(
        self,
        rows: &mut dyn Rows,
        columns: &[Column],
        training: &Training,
        limits: Limits,
    ) -> Result<bool> {
        let partition = Partition::new(
            rows,
            &training.split,
            training.seed,
            columns.len(),
            limits,
            &mut Vec::new(),
        )?;
        let mut census = Census::new(columns, self, limits);
        let part = |level| GroupKey { level: Some(level), ..GroupKey::default() };
        rows.scan(&mut |blocks| {
            blocks.iter().try_for_each(|block| {
                let roles = partition.roles(block);
                census.add(block, &roles.training, |_| part(0))?;
                census.add(block, &roles.holdout, |_| part(1))
            })
        })?;
        Ok(census.thin_groups().is_some_and(|thin| thin.is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_thin(kind: ColumnKind, runs: &[(f64, usize)], rows: u64) -> bool {
        let minimum = Minimum { rows, devices: 0 };
        let mut support = Support::new(&kind);
        for &(value, count) in runs {
            (0..count).for_each(|_| support.add(value, 0, minimum));
        }
        support.is_thin(minimum)
    }

    #[test]
    fn rows_of_one_value_hide_no_other() {
        let number = |runs, rows| is_thin(ColumnKind::Number, runs, rows);
        assert!(number(&[(0.0, 500), (7.5, 1)], 10));
        assert!(number(&[(7.5, 1), (3.0, 500), (-2.0, 1)], 10));
        assert!(!number(&[(0.0, 500), (7.5, 1)], 1));
        assert!(!number(&[(0.0, 500), (7.5, 1), (8.5, 1), (9.5, 1)], 10));
        assert!(!number(&[(0.0, 500)], 10));
        assert!(number(&[(0.0, 9)], 10));
    }

    #[test]
    fn each_level_of_a_bool_has_enough_rows_or_none() {
        assert!(is_thin(ColumnKind::Bool, &[(0.0, 500), (1.0, 9)], 10));
        assert!(!is_thin(ColumnKind::Bool, &[(0.0, 500), (1.0, 10)], 10));
        assert!(!is_thin(ColumnKind::Bool, &[(1.0, 10)], 10));
    }
}
