//! Whether enough of one party's rows stand behind each figure of a joint result. A figure that has
//! none of them says nothing of them, but the result as a whole must have enough.

use std::collections::{BTreeMap, BTreeSet};

use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};

use crate::{Block, Column, ColumnKind, Grouping, Limits, Mask, Rows, Training, split::Partition};

pub type GroupKey = (Option<u32>, Option<u32>, Option<i64>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Minimum {
    pub rows: u64,
    pub devices: u64,
}

#[derive(Clone, Default)]
struct Tally {
    rows: u64,
    /// No more than are needed.
    devices: BTreeSet<u32>,
}

/// For each group, a tally of its rows, and one for each level of each column. A number has one level.
struct Census<'a> {
    columns: &'a [Column],
    minimum: Minimum,
    total: Tally,
    groups: BTreeMap<GroupKey, (Tally, Vec<Vec<Tally>>)>,
    groups_max: usize,
}

fn levels(column: &Column) -> usize {
    match &column.kind {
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

impl<'a> Census<'a> {
    fn new(columns: &'a [Column], minimum: Minimum, limits: Limits) -> Self {
        let group_bytes = columns
            .iter()
            .map(levels)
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
            let empty = || {
                self.columns.iter().map(|column| vec![Tally::default(); levels(column)]).collect()
            };
            self.total.add(block.device[row], self.minimum);
            let (rows, columns) =
                self.groups.entry(key(row)).or_insert_with(|| (Tally::default(), empty()));
            rows.add(block.device[row], self.minimum);
            for (tallies, values) in
                columns.iter_mut().zip(&block.columns).filter(|(_, values)| !values[row].is_nan())
            {
                let level = (values[row] as usize).min(tallies.len() - 1);
                tallies[level].add(block.device[row], self.minimum);
            }
            if self.groups.len() > self.groups_max {
                return Err(Code::Limit.error(
                    "there are more groups than fit in memory",
                    "choose a longer --every, or raise --memory",
                ));
            }
        }
        Ok(())
    }

    fn thin_groups(self) -> Option<BTreeSet<GroupKey>> {
        let is_thin = |columns: &[Vec<Tally>]| {
            columns.iter().flatten().any(|tally| tally.rows > 0 && !tally.meets(self.minimum))
        };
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
    /// The groups that must be withheld, or None if the rows are too few in all.
    pub fn thin_groups(
        self,
        rows: &mut dyn Rows,
        columns: &[Column],
        grouping: Grouping,
        limits: Limits,
    ) -> Result<Option<BTreeSet<GroupKey>>> {
        let mut census = Census::new(columns, self, limits);
        rows.scan(&mut |blocks| {
            blocks.iter().try_for_each(|block| {
                census.add(block, &block.keep[..], |row| grouping.key(block, row))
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
            (&training.split, training.seed),
            columns.len(),
            limits,
            &mut Vec::new(),
        )?;
        let mut census = Census::new(columns, self, limits);
        rows.scan(&mut |blocks| {
            blocks.iter().try_for_each(|block| {
                let roles = partition.roles(block);
                census.add(block, &roles.training, |_| (None, Some(0), None))?;
                census.add(block, &roles.holdout, |_| (None, Some(1), None))
            })
        })?;
        Ok(census.thin_groups().is_some_and(|thin| thin.is_empty()))
    }
}
