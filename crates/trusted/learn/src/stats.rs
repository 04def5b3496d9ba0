//! Summaries of each field, by device and time bucket, in one scan.

use std::{collections::BTreeMap, ops::Range};

use priviot_error::{
    Code, Result,
    setting::{BY, EVERY, FIELDS, MEMORY},
};
use priviot_secrecy::declassify;
use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, Clock, Column, ColumnKind, Limits, Mask, Period, Rows,
    kernel::{add_scaled, count, mask},
    moments::{Moments, count_levels},
    scan::Scan,
    sketch::{Allowance, Sketch, Sorted},
};

const QUANTILES: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];
const BINS: usize = 10;
/// What one field of one group takes, as sums and again as a result.
const SUMMARY_BYTES: usize = 2_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grouping {
    pub by_device: bool,
    /// The index of a category among the blocks' columns.
    pub by_column: Option<usize>,
    pub every: Option<Period>,
    pub clock: Clock,
}

/// Groups are in the order of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupKey {
    pub device: Option<u32>,
    pub level: Option<u32>,
    pub start: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub device: Option<u32>,
    pub level: Option<u32>,
    /// The bucket's start in microseconds. Rows with no time form a group without one.
    pub start: Option<i64>,
    pub rows: u64,
    /// One for each column.
    pub fields: Vec<FieldStats>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FieldStats {
    pub count: u64,
    pub missing: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
    /// Of the sample: divided by one less than the count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviation: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    #[serde(flatten)]
    pub distribution: Option<Distribution>,
    /// The count of each level of a category that occurs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<BTreeMap<String, u64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distribution {
    /// By share, written as a decimal.
    pub quantiles: BTreeMap<String, f64>,
    pub histogram: Vec<Bin>,
    /// The most by which a quantile's rank or a bin's edge can be off, as a share of the count.
    /// Zero when they are exact.
    pub rank_error: f64,
}

/// Holds `from` up to but not including `to`. The last bin includes it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bin {
    pub from: f64,
    pub to: f64,
    pub count: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Summarising {
    columns: Vec<Column>,
    grouping: Grouping,
    limits: Limits,
}

#[derive(Serialize, Deserialize)]
pub struct Sums {
    rows: f64,
    fields: Vec<FieldSums>,
}

#[derive(Serialize, Deserialize)]
struct FieldSums {
    moments: Moments,
    levels: Vec<f64>,
    values: Option<Sketch>,
}

pub fn statistics(
    rows: &mut dyn Rows,
    columns: &[Column],
    grouping: Grouping,
    limits: Limits,
) -> Result<Vec<Group>> {
    if grouping.every.is_some() {
        limits.refuse_if_oblivious("grouping by time", &format!("leave out {EVERY}"))?;
    }
    if grouping.by_column.is_some() {
        limits.refuse_if_oblivious(
            "grouping by a label or a category",
            &format!("use {}", BY.to("device")),
        )?;
    }
    let groups = Summarising { columns: columns.into(), grouping, limits }.over(rows)?;
    let group = |(GroupKey { device, level, start }, mut sums): (_, Sums)| {
        declassify(&mut sums.rows);
        let fields = sums.fields.into_iter().zip(columns);
        let fields = fields.map(|(field, column)| field.finish(column, sums.rows)).collect();
        Group { device, level, start, rows: sums.rows as u64, fields }
    };
    Ok(groups.into_iter().map(group).filter(|group| group.rows > 0).collect())
}

impl Scan for Summarising {
    const NAME: &str = "statistics";
    type Sums = BTreeMap<GroupKey, Sums>;

    fn fits(&self, columns: usize) -> bool {
        self.columns.len() <= columns
    }

    fn could_give(&self, groups: &Self::Sums) -> bool {
        groups.values().all(|Sums { fields, .. }| {
            fields.len() == self.columns.len()
                && fields.iter().flat_map(|field| &field.values).all(Sketch::is_sound)
        })
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Self::Sums> {
        let columns = &self.columns;
        let limits = self.limits;
        let groups_max = self.groups_max();
        let mut allowance = Allowance::new(limits.memory_bytes / 2);
        let mut groups = BTreeMap::new();
        rows.scan(&mut |blocks| {
            for block in blocks {
                let mut sketched = 0;
                let keys = self.grouping.keys(block);
                let mut start = 0;
                for run in keys.chunk_by(|a, b| a == b) {
                    let range = start..start + run.len();
                    start = range.end;
                    if limits.oblivious || block.keep[range.clone()].contains(&!0) {
                        let sums =
                            groups.entry(run[0]).or_insert_with(|| Sums::new(columns, limits));
                        sketched += sums.add(block, range);
                    }
                    check_groups(groups.len(), groups_max)?;
                }
                allowance.spend(sketched, sketches(&mut groups));
            }
            Ok(())
        })?;
        Ok(groups)
    }

    fn merge(&self, total: &mut Self::Sums, later: Self::Sums) -> Result<()> {
        for (key, sums) in later {
            total.entry(key).or_insert_with(|| Sums::new(&self.columns, self.limits)).merge(sums);
        }
        Allowance::refit(self.limits.memory_bytes / 2, sketches(total));
        check_groups(total.len(), self.groups_max())
    }
}

impl Summarising {
    fn groups_max(&self) -> usize {
        let levels: usize = self.columns.iter().map(|column| column.levels().len()).sum();
        let group_bytes = SUMMARY_BYTES * self.columns.len().max(1) + 64 * levels;
        (self.limits.memory_bytes / 2 / group_bytes).max(1)
    }
}

fn check_groups(groups: usize, groups_max: usize) -> Result<()> {
    if groups <= groups_max {
        return Ok(());
    }
    Err(Code::Limit.error(
        format!("there are more than {groups_max} groups, which is all that fit in memory"),
        format!("choose a longer {EVERY}, fewer {FIELDS} or a shorter time, or raise {MEMORY}"),
    ))
}

fn sketches(groups: &mut BTreeMap<GroupKey, Sums>) -> impl Iterator<Item = &mut Sketch> {
    let fields = groups.values_mut().flat_map(|sums| &mut sums.fields);
    fields.filter_map(|field| field.values.as_mut())
}

impl Group {
    pub fn key(&self) -> GroupKey {
        GroupKey { device: self.device, level: self.level, start: self.start }
    }
}

impl Grouping {
    /// One for each row.
    pub(crate) fn keys(&self, block: &Block) -> Vec<GroupKey> {
        let starts = self.every.map(|every| self.clock.starts(every, &block.time[..block.rows]));
        let levels = self.by_column.and_then(|column| block.columns.get(column));
        let key = |row: usize| {
            let level = levels.map(|levels| levels[row]).filter(|level| !level.is_nan());
            let start = starts.as_ref().and_then(|starts| starts[row]);
            let device = self.by_device.then(|| block.device[row]);
            GroupKey { device, level: level.map(|level| level as u32), start }
        };
        (0..block.rows).map(key).collect()
    }
}

impl Sums {
    fn new(columns: &[Column], limits: Limits) -> Self {
        let field = |column: &Column| FieldSums {
            moments: Moments::default(),
            levels: vec![0.0; column.levels().len()],
            values: (column.kind == ColumnKind::Number && !limits.oblivious).then(Sketch::default),
        };
        Self { rows: 0.0, fields: columns.iter().map(field).collect() }
    }

    fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        for (field, other) in self.fields.iter_mut().zip(other.fields) {
            field.moments.merge(other.moments);
            add_scaled(&mut field.levels, 1.0, &other.levels);
            if let Some((values, other)) = field.values.as_mut().zip(other.values) {
                values.merge(other);
            }
        }
    }

    /// Returns how many values went into sketches.
    fn add(&mut self, block: &Block, range: Range<usize>) -> usize {
        let keep = &block.keep[range.clone()];
        let mut sketched = 0;
        self.rows += count(keep);
        let mut used: [Mask; BLOCK_ROWS] = [0; BLOCK_ROWS];
        let used = &mut used[..range.len()];
        for (field, values) in self.fields.iter_mut().zip(&block.columns) {
            let values = &values[range.clone()];
            used.iter_mut().zip(values).for_each(|(used, value)| *used = mask(!value.is_nan()));
            // In one step, the last row of an odd number would compile to a branch on its value.
            let used = std::hint::black_box(&mut *used);
            used.iter_mut().zip(keep).for_each(|(used, keep)| *used &= keep);
            field.moments.merge(Moments::of(values, used));
            count_levels(values, used, &mut field.levels);
            if let Some(sketch) = &mut field.values {
                for (&value, _) in values.iter().zip(&*used).filter(|(_, used)| **used != 0) {
                    sketch.push(value);
                    sketched += 1;
                }
            }
        }
        sketched
    }
}

impl FieldSums {
    fn finish(mut self, column: &Column, rows: f64) -> FieldStats {
        declassify(&mut self.moments);
        declassify(&mut self.levels[..]);
        let Moments { count, mean, squares, min, max } = self.moments;
        let mut stats = FieldStats {
            count: count as u64,
            missing: (rows - count) as u64,
            ..Default::default()
        };
        let known = |value: f64| (count > 0.0 && value.is_finite()).then_some(value);
        match &column.kind {
            ColumnKind::Number | ColumnKind::Bool => {
                stats.mean = known(mean);
                stats.min = known(min);
                stats.max = known(max);
                stats.deviation = known((squares / (count - 1.0)).sqrt());
                let values = self.values.filter(|_| known(max - min).is_some());
                stats.distribution = values.map(|values| distribution(&values.sorted(), min, max));
            }
            ColumnKind::Time => (stats.min, stats.max) = (known(min), known(max)),
            ColumnKind::Category(names) => {
                let counts = names.iter().zip(self.levels).filter(|(_, count)| *count > 0.0);
                stats.levels =
                    Some(counts.map(|(name, count)| (name.clone(), count as u64)).collect());
            }
            ColumnKind::Text => {}
        }
        stats
    }
}

fn distribution(values: &Sorted, min: f64, max: f64) -> Distribution {
    let bins = if min < max { BINS } else { 1 };
    let edge =
        |bin: usize| if bin == bins { max } else { min + (max - min) / bins as f64 * bin as f64 };
    let mut histogram: Vec<_> =
        (0..bins).map(|bin| Bin { from: edge(bin), to: edge(bin + 1), count: 0 }).collect();
    let mut bin = 0;
    for &(value, weight) in &values.items {
        while bin + 1 < bins && value >= histogram[bin].to {
            bin += 1;
        }
        histogram[bin].count += weight;
    }
    let quantile = |&share: &f64| Some((share.to_string(), values.quantile(share)?));
    Distribution {
        quantiles: QUANTILES.iter().filter_map(quantile).collect(),
        histogram,
        rank_error: values.error,
    }
}
