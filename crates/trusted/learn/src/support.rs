//! Whether enough of one party's rows stand behind each figure of a joint result. A figure that has
//! none of them says nothing of them, but the result as a whole must have enough.

use std::collections::BTreeMap;

use priviot_error::{
    Code, Result,
    setting::{BY, EVERY, FIELDS, MEMORY, NO_OBLIVIOUS},
};
use serde::{Deserialize, Serialize};

use crate::{
    Block, Column, ColumnKind, GroupKey, Limits, Rows, Statistics, Training,
    aggregate::{Buckets, Grouper},
    block::present,
    expression::{Filter, Program},
    kernel::{count, reduce},
    oblivious::{Mask, Mode, by_key, larger, mask, masked, opaque, reveal, select, smaller},
    processor::vectorized,
    split::Partition,
};

/// A mean and a deviation are two equations, so they give away this many values among known ones.
const SOLVABLE_VALUES: usize = 2;
const COMPARISONS_MAX: usize = 100_000;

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

/// Says of each group, in secret, whether it must be withheld.
pub type ThinGroups = BTreeMap<GroupKey, Mask>;

/// The rows behind the figures of one field.
#[derive(Clone)]
pub struct Support {
    mode: Mode,
    /// A number has one level.
    levels: Vec<Tally>,
    /// Of a number, the first few values that differ. One that prevails is among them.
    values: Option<[Repeated; SOLVABLE_VALUES + 1]>,
}

#[derive(Clone, Copy, Default)]
struct Repeated {
    value: f64,
    rows: f64,
}

#[derive(Clone, Default)]
struct Tally {
    rows: f64,
    /// No more than are needed, and then NaN.
    devices: Vec<f64>,
}

/// For each group, a tally of its rows, and the support of each column.
struct Census<'a> {
    columns: &'a [Column],
    minimum: Minimum,
    mode: Mode,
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
    fn add(&mut self, used: &[Mask], device: u32, minimum: Minimum) {
        let rows = count(used);
        self.rows += rows;
        if (self.devices.len() as u64) < minimum.devices {
            self.devices.push(f64::NAN);
        }
        let mut is_new = opaque(rows > 0.0);
        for known in &mut self.devices {
            *known = select(is_new & opaque(known.is_nan()), device.into(), *known);
            is_new &= opaque(*known != f64::from(device));
        }
    }

    fn meets(&self, minimum: Minimum) -> Mask {
        let devices = self.devices.iter().map(|device| masked(opaque(!device.is_nan()), 1.0));
        opaque(self.rows >= minimum.rows as f64)
            & opaque(devices.sum::<f64>() >= minimum.devices as f64)
    }

    fn is_thin(&self, minimum: Minimum) -> Mask {
        opaque(self.rows > 0.0) & !self.meets(minimum)
    }
}

impl Support {
    pub fn new(kind: &ColumnKind, mode: Mode) -> Self {
        Self {
            mode,
            levels: vec![Tally::default(); levels(kind)],
            values: (*kind == ColumnKind::Number).then(Default::default),
        }
    }

    /// Adds values of one device.
    pub fn add(&mut self, values: &[f64], used: &[Mask], device: u32, minimum: Minimum) {
        by_key(self.mode, values, used, self.levels.len(), |level, _, used| {
            self.levels[level].add(used, device, minimum);
        });
        let mut unmatched = used.to_vec();
        let mut equal = used.to_vec();
        for repeated in self.values.iter_mut().flatten() {
            vectorized!({
                let or_most = |value, unmatched| select(unmatched, value, f64::INFINITY);
                let least = reduce(values, &unmatched, f64::INFINITY, smaller, or_most);
                repeated.value = select(opaque(repeated.rows > 0.0), repeated.value, least);
                for (equal, value) in equal.iter_mut().zip(values) {
                    *equal = mask(*value == repeated.value);
                }
                for (equal, unmatched) in
                    std::hint::black_box(&mut equal).iter_mut().zip(&mut unmatched)
                {
                    *equal &= *unmatched;
                    *unmatched ^= *equal;
                }
                repeated.rows += count(&equal);
            });
        }
    }

    /// Set if some figure of the field would rest on too few rows.
    pub fn is_thin(&self, minimum: Minimum) -> Mask {
        let levels = self.levels.iter().fold(0, |any, tally| any | tally.is_thin(minimum));
        levels | self.has_few_exceptions(minimum)
    }

    /// Whether all rows but one or two have the same value. Those are mere padding, as the zeros
    /// are under the filter `x = 0 or plot = 17`.
    fn has_few_exceptions(&self, minimum: Minimum) -> Mask {
        let Some(values) = &self.values else { return 0 };
        let prevailing = values.iter().map(|repeated| repeated.rows).fold(0.0, larger);
        let others = self.levels[0].rows - prevailing;
        opaque(others >= 1.0)
            & opaque(others <= SOLVABLE_VALUES as f64)
            & opaque(others < prevailing)
            & opaque(others < minimum.rows as f64)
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
            mode: limits.mode,
            total: Tally::default(),
            groups: BTreeMap::new(),
            groups_max: (limits.memory_bytes / group_bytes.max(1)).max(2),
        }
    }

    /// Obliviously, each row is held against each level of each field, for each slot.
    fn check_work(&self, slots: usize) -> Result<()> {
        let of_field = |column: &Column| levels(&column.kind) + 3 * SOLVABLE_VALUES;
        let comparisons = slots.saturating_mul(self.columns.iter().map(of_field).sum());
        if self.mode == Mode::Plain || comparisons <= COMPARISONS_MAX {
            return Ok(());
        }
        Err(Code::Limit.error(
            format!("to check the minimums in secret, each row would take {comparisons} comparisons; the limit is {COMPARISONS_MAX}"),
            format!("choose {FIELDS} or a {BY} with fewer levels, or have every party join with {NO_OBLIVIOUS}"),
        ))
    }

    /// `used` is of the rows from `first_row` on.
    fn add(&mut self, key: GroupKey, block: &Block, first_row: usize, used: &[Mask]) -> Result<()> {
        let Self { columns, minimum, mode, .. } = *self;
        let empty = || columns.iter().map(|column| Support::new(&column.kind, mode)).collect();
        let (tally, supports) =
            self.groups.entry(key).or_insert_with(|| (Tally::default(), empty()));
        let mut start = 0;
        for run in block.device[first_row..][..used.len()].chunk_by(|a, b| a == b) {
            let used = &used[start..][..run.len()];
            self.total.add(used, run[0], minimum);
            tally.add(used, run[0], minimum);
            for (support, values) in supports.iter_mut().zip(&block.columns) {
                let values = &values[first_row + start..][..run.len()];
                support.add(values, &present(values, used), run[0], minimum);
            }
            start += run.len();
        }
        if self.groups.len() > self.groups_max {
            return Err(Code::Limit.error(
                "there are more groups than fit in memory",
                format!("choose a longer {EVERY}, or raise {MEMORY}"),
            ));
        }
        Ok(())
    }

    /// None if the rows are too few in all, or a group is thin and none may be withheld.
    fn thin_groups(self, may_withhold: bool) -> Option<ThinGroups> {
        let is_thin = |(tally, supports): &(Tally, Vec<Support>)| {
            let of_rows = tally.is_thin(self.minimum);
            supports.iter().fold(of_rows, |any, support| any | support.is_thin(self.minimum))
        };
        let thin = ThinGroups::from_iter(self.groups.iter().map(|(key, own)| (*key, is_thin(own))));
        let has_thin =
            thin.values().filter(|_| !may_withhold).fold(0, |any, is_thin| any | is_thin);
        reveal(self.total.meets(self.minimum) & !has_thin != 0).then_some(thin)
    }
}

impl Minimum {
    pub const ROWS_DEFAULT: u64 = 10;
    pub const NONE: Self = Self { rows: 0, devices: 0 };

    /// None if the job must fail.
    pub fn thin_groups(
        self,
        rows: &mut dyn Rows,
        columns: &[Column],
        statistics: &Statistics,
        may_withhold: bool,
        limits: Limits,
    ) -> Result<Option<ThinGroups>> {
        let mut program = Program::default();
        let keys = statistics.grouping.keys(columns, &mut program);
        let grouper = Grouper::new(&keys, &program.publicity(), limits.mode);
        let program = Filter::new(program, limits.mode);
        let mut evaluator = program.evaluator(keys.iter().map(|key| key.value));
        let key = statistics.grouping.by_column.and_then(|column| columns.get(column));
        // Each group has only one level of its key, whose rows are those of the group.
        let counted = |column: &Column| match key {
            Some(key) if key.name == column.name => Column::new("", ColumnKind::Text),
            _ => column.clone(),
        };
        let fields = Vec::from_iter(columns[..statistics.columns].iter().map(counted));
        let mut census = Census::new(&fields, self, limits);
        census.check_work(grouper.slots)?;
        let mut add_block = |block: &Block| {
            let mut buckets = Buckets::new();
            let division = grouper.divide(
                evaluator.evaluate(block),
                &block.keep,
                &block.eligible,
                &mut buckets,
            );
            let reordered = division.order.as_ref().map(|order| block.reordered(order));
            let block = reordered.as_ref().unwrap_or(block);
            let names = BTreeMap::from_iter(buckets.iter().map(|(name, number)| (number, name)));
            let mut added = Ok(());
            for (bucket, run) in &division.runs {
                let (slots, keep) = (&division.slots[run.clone()], &division.keep[run.clone()]);
                by_key(limits.mode, slots, keep, grouper.slots, |slot, rows, used| {
                    let key = GroupKey::of(grouper.keys_of(names[bucket], slot));
                    if added.is_ok() {
                        added = census.add(key, block, run.start + rows.start, used);
                    }
                });
            }
            added
        };
        rows.scan(&mut |blocks| blocks.iter().try_for_each(&mut add_block))?;
        Ok(census.thin_groups(may_withhold))
    }

    /// The training rows and the held-out ones count apart, since each have scores of their own.
    pub fn allows_training(
        self,
        rows: &mut dyn Rows,
        columns: &[Column],
        training: &Training,
        limits: Limits,
    ) -> Result<bool> {
        let partition = Partition::new(rows, training, columns.len(), limits, &mut Vec::new())?;
        let mut census = Census::new(columns, self, limits);
        census.check_work(2)?;
        let part = |level| GroupKey { level: Some(level), ..GroupKey::default() };
        rows.scan(&mut |blocks| {
            blocks.iter().try_for_each(|block| {
                let (roles, _) = partition.roles(block);
                census.add(part(0), block, 0, &roles.training[..block.rows])?;
                census.add(part(1), block, 0, &roles.holdout[..block.rows])
            })
        })?;
        Ok(census.thin_groups(false).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run has a value, a number of rows, and a device.
    fn is_thin(kind: ColumnKind, runs: &[(f64, usize, u32)], minimum: Minimum) -> bool {
        let [oblivious, plain] = [Mode::Oblivious, Mode::Plain].map(|mode| {
            let mut support = Support::new(&kind, mode);
            for &(value, count, device) in runs {
                let used = [vec![!0; count], vec![0]].concat();
                support.add(&[vec![value; count], vec![1.0]].concat(), &used, device, minimum);
            }
            support.is_thin(minimum) != 0
        });
        assert_eq!(oblivious, plain);
        plain
    }

    fn has_few_rows(kind: ColumnKind, runs: &[(f64, usize)], rows: u64) -> bool {
        let runs = Vec::from_iter(runs.iter().map(|&(value, count)| (value, count, 0)));
        is_thin(kind, &runs, Minimum { rows, devices: 0 })
    }

    #[test]
    fn rows_of_one_value_hide_no_other() {
        let number = |runs, rows| has_few_rows(ColumnKind::Number, runs, rows);
        assert!(number(&[(0.0, 500), (7.5, 1)], 10));
        assert!(number(&[(7.5, 1), (3.0, 500), (-2.0, 1)], 10));
        assert!(number(&[(7.5, 1), (-2.0, 1), (3.0, 250), (3.0, 250)], 10));
        assert!(!number(&[(0.0, 500), (7.5, 1)], 1));
        assert!(!number(&[(0.0, 500), (7.5, 1), (8.5, 1), (9.5, 1)], 10));
        assert!(!number(&[(0.0, 500)], 10));
        assert!(number(&[(0.0, 9)], 10));
    }

    #[test]
    fn each_level_of_a_bool_has_enough_rows_or_none() {
        assert!(has_few_rows(ColumnKind::Bool, &[(0.0, 500), (1.0, 9)], 10));
        assert!(!has_few_rows(ColumnKind::Bool, &[(0.0, 500), (1.0, 10)], 10));
        assert!(!has_few_rows(ColumnKind::Bool, &[(1.0, 10)], 10));
    }

    #[test]
    fn a_device_counts_once_and_only_if_it_has_a_used_row() {
        let is_thin = |runs| is_thin(ColumnKind::Number, runs, Minimum { rows: 0, devices: 3 });
        assert!(is_thin(&[(1.0, 5, 7), (1.0, 5, 8), (1.0, 0, 9), (1.0, 5, 7)]));
        assert!(!is_thin(&[(1.0, 0, 6), (1.0, 5, 7), (1.0, 5, 7), (1.0, 5, 8), (1.0, 1, 9)]));
    }
}
