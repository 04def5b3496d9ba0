//! The first scan of a training: what the rows hold, before any model is chosen.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, Column, ColumnKind, Rows, Split, Term,
    block::{LANES, add_to_lanes},
    design::{Feature, LARGE_ROWS, LARGE_WORK, Value},
    kernel::{count, sum_of},
    moments::Moments,
    oblivious::{
        Count, Groups, Mask, Mode, Total, larger, mask, masked, opaque, reveal, reveal_number,
        smaller,
    },
    processor::vectorized,
    sample::Sample,
    scan::{SHARD_BYTES_MAX, Scan},
    single_scan::{EarlyProducts, Shortcut},
    split::{Partition, Roles},
    trees,
};

#[derive(Serialize, Deserialize)]
pub struct Surveying {
    /// Of each column. Only a category has any.
    pub level_counts: Vec<usize>,
    pub mode: Mode,
    pub partition: Partition,
    pub shortcut: Shortcut,
    pub shards: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Surveyed {
    pub sums: SurveySums,
    pub sample: Sample,
    /// Of each shard.
    pub early_products: Vec<Option<EarlyProducts>>,
}

struct Lane {
    sums: SurveySums,
    early: Option<EarlyProducts>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SurveySums {
    counts: Counts,
    holdout_target: Moments,
    columns: Vec<ColumnSums>,
    target_values: TwoValues,
}

#[derive(Clone, Serialize, Deserialize)]
struct ColumnSums {
    moments: Moments,
    increments: f64,
    training_levels: Groups<Count>,
    holdout_levels: Groups<Count>,
}

pub struct Survey {
    /// Revealed.
    pub counts: Counts,
    pub holdout_target: Moments,
    /// Over the training rows. The target is the first.
    pub columns: Vec<ColumnSurvey>,
    target_values: TwoValues,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    /// The rows that pass the filter, complete or not.
    pub kept: f64,
    pub training: f64,
    pub holdout: f64,
    /// Pairs of neighbouring rows, used or not.
    pub neighbours: f64,
}

pub struct ColumnSurvey {
    pub moments: Moments,
    /// Neighbouring rows whose value goes up by exactly one.
    pub increments: f64,
    /// The levels that some training row has, which are revealed, with their counts, which are not.
    pub levels: Vec<(usize, f64)>,
    /// The held-out rows that have another level. Revealed.
    pub unseen: f64,
}

/// Finds out whether a column has a third value, in one scan and without a branch.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct TwoValues {
    low: f64,
    high: f64,
    /// Positive once a value was seen strictly between `low` and `high`.
    between: f64,
}

impl Scan for Surveying {
    const NAME: &str = "survey";
    type Sums = Surveyed;

    fn fits(&self, columns: usize) -> bool {
        let levels = self.level_counts.iter().fold(0_usize, |sum, own| sum.saturating_add(*own));
        (1..=columns).contains(&self.level_counts.len())
            && levels <= SHARD_BYTES_MAX / 256
            && self.partition.fits(columns)
    }

    fn could_give(&self, Surveyed { sums, sample, early_products }: &Surveyed) -> bool {
        let has_its_levels = |(&levels, own): (&usize, &ColumnSums)| {
            own.training_levels.has_keys(levels) && own.holdout_levels.has_keys(levels)
        };
        sums.columns.len() == self.level_counts.len()
            && self.level_counts.iter().zip(&sums.columns).all(has_its_levels)
            && sample.has_columns(self.level_counts.len())
            && early_products
                .iter()
                .flatten()
                .all(|early| early.fits(&self.level_counts, &self.partition))
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Surveyed> {
        let mut sample = Sample::new(self.level_counts.len(), self.shards);
        let lane = || Lane { sums: SurveySums::new(&self.level_counts), early: None };
        let mut lanes = Vec::from_iter(std::iter::repeat_with(lane).take(LANES));
        let mut held_blocks_max = None;
        rows.scan_and_tell(&mut |blocks| {
            let Some(first) = blocks.first() else { return Ok(true) };
            let held_blocks_max =
                *held_blocks_max.get_or_insert_with(|| self.start(first, &mut lanes));
            blocks.iter().for_each(|block| sample.offer(block));
            add_to_lanes(&mut lanes, blocks, |Lane { sums, early }, block| {
                let (used, eligible) = self.partition.roles(block);
                sums.add(block, &used, eligible.holdout.contains(&true), self.mode);
                early.iter_mut().for_each(|early| early.add(block, &used, &eligible));
            });
            Ok(first.number < held_blocks_max)
        })?;
        let early =
            lanes.iter_mut().filter_map(|lane| lane.early.take()).reduce(EarlyProducts::merged);
        let mut sums = SurveySums::new(&self.level_counts);
        lanes.into_iter().for_each(|lane| sums.merge(lane.sums));
        Ok(Surveyed { sums, sample, early_products: vec![early] })
    }

    fn merge(&self, total: &mut Surveyed, later: Surveyed) -> Result<()> {
        total.sums.merge(later.sums);
        total.sample.merge(later.sample);
        total.early_products.extend(later.early_products);
        Ok(())
    }

    /// A seeded sample follows the rows' places in the whole scan, which no shard knows.
    fn is_divisible(&self) -> bool {
        !matches!(self.partition.split, Split::Sample(_))
    }
}

impl Surveying {
    /// Starts the cross products, if they are of use, and returns how many blocks are worth holding.
    fn start(&self, first: &Block, lanes: &mut [Lane]) -> u64 {
        let Self { level_counts, partition, shortcut, mode, .. } = self;
        let start = || EarlyProducts::start(first, level_counts, partition, *mode);
        let Some(early) = (*shortcut != Shortcut::Nothing).then(start).flatten() else {
            return u64::MAX;
        };
        lanes.iter_mut().for_each(|lane| lane.early = Some(early.clone()));
        // A fit that is not large goes by QR, and so scans again. A filter may drop half the rows.
        let small_rows = LARGE_ROWS.min(LARGE_WORK / (level_counts.len() as f64).powi(2));
        let small_blocks = (2.0 * small_rows / BLOCK_ROWS as f64) as u64 + 1;
        if shortcut.is_whole_fit(first, partition) { small_blocks } else { u64::MAX }
    }
}

impl TwoValues {
    fn of(values: &[f64], used: &[Mask], moments: &Moments) -> Self {
        let low = moments.min;
        let high = moments.max;
        let inside = |x, used| masked(used & mask(x > low) & mask(x < high), 1.0);
        Self { low, high, between: vectorized!(sum_of(values, used, inside)) }
    }

    fn merge(&mut self, other: Self) {
        let low = smaller(self.low, other.low);
        let high = larger(self.high, other.high);
        let ends = [self.low, self.high, other.low, other.high];
        let inside = ends.map(|end| opaque(end > low) & opaque(end < high));
        *self = Self { low, high, between: self.between + other.between + count(&inside) };
    }
}

impl Survey {
    /// One feature for each number, and one for each level but the first that the training rows have.
    pub fn features(&self, columns: &[Column]) -> Result<Vec<Feature>> {
        let mut features = Vec::new();
        for (index, (column, seen)) in columns.iter().zip(&self.columns).enumerate().skip(1) {
            let ColumnKind::Category(levels) = &column.kind else {
                features.push(Feature::number(index, &column.name, &seen.moments)?);
                continue;
            };
            for &(level, count) in seen.levels.iter().skip(1) {
                let mean = count / self.counts.training;
                features.push(Feature {
                    term: Term { field: column.name.clone(), level: Some(levels[level].clone()) },
                    column: index,
                    value: Value::Level(level as u32),
                    mean,
                    deviation: (mean * (1.0 - mean)).sqrt(),
                    constant: false,
                });
            }
        }
        Ok(features)
    }

    /// For trees: each number as it is, and each of a category's commonest levels.
    pub fn features_in_file_units(&self, columns: &[Column]) -> Vec<Feature> {
        let mut features = Vec::new();
        for (index, (column, seen)) in columns.iter().zip(&self.columns).enumerate().skip(1) {
            let mut levels = seen.levels.clone();
            levels.sort_by(|a, b| b.1.total_cmp(&a.1));
            levels.truncate(trees::LEVELS_MAX);
            levels.sort_by_key(|(level, _)| *level);
            let number = (!matches!(column.kind, ColumnKind::Category(_))).then_some(None);
            let all = number.into_iter().chain(levels.iter().map(|(level, _)| Some(*level)));
            features.extend(all.map(|level| Feature::in_file_units(columns, index, level)));
        }
        features
    }

    /// The target's values, if it has exactly two.
    pub fn two_target_values(&self) -> Option<[f64; 2]> {
        let TwoValues { low, high, between } = self.target_values;
        reveal((between == 0.0) & (low < high)).then_some([low, high])
    }
}

impl SurveySums {
    fn new(level_counts: &[usize]) -> Self {
        let column = |&levels: &usize| ColumnSums {
            moments: Moments::default(),
            increments: 0.0,
            training_levels: Groups::new(levels),
            holdout_levels: Groups::new(levels),
        };
        Self {
            counts: Counts::default(),
            holdout_target: Moments::default(),
            columns: level_counts.iter().map(column).collect(),
            target_values: TwoValues { low: f64::INFINITY, high: f64::NEG_INFINITY, between: 0.0 },
        }
    }

    pub fn finish(self) -> Survey {
        let Counts { kept, training, holdout, neighbours } = self.counts;
        let [kept, training, holdout, neighbours] =
            [kept, training, holdout, neighbours].map(reveal_number);
        let column = |sums: ColumnSums| {
            let ColumnSums { moments, increments, training_levels, holdout_levels } = sums;
            let mut survey = ColumnSurvey { moments, increments, levels: Vec::new(), unseen: 0.0 };
            let counts = training_levels.finish().into_iter().zip(holdout_levels.finish());
            for (level, (Count(training), Count(holdout))) in counts.enumerate() {
                if reveal(training > 0.0) {
                    survey.levels.push((level, training));
                } else {
                    survey.unseen += holdout;
                }
            }
            ColumnSurvey { unseen: reveal_number(survey.unseen), ..survey }
        };
        Survey {
            counts: Counts { kept, training, holdout, neighbours },
            columns: self.columns.into_iter().map(column).collect(),
            holdout_target: self.holdout_target,
            target_values: self.target_values,
        }
    }

    fn add(&mut self, block: &Block, roles: &Roles, may_hold_out: bool, mode: Mode) {
        let pairs = block.rows.saturating_sub(1);
        self.counts.kept += count(&block.keep[..]);
        self.counts.training += count(&roles.training);
        self.counts.holdout += count(&roles.holdout);
        self.counts.neighbours += pairs as f64;
        for (index, (column, values)) in self.columns.iter_mut().zip(&block.columns).enumerate() {
            let moments = Moments::of(values, &roles.training);
            if index == 0 {
                self.target_values.merge(TwoValues::of(values, &roles.training, &moments));
            }
            column.moments.merge(moments);
            let increment = |earlier: f64, later: f64| masked(mask(later - earlier == 1.0), 1.0);
            column.increments +=
                vectorized!(sum_of(&values[..pairs], &values[1..=pairs], increment));
            column.training_levels.add(mode, values, values, &roles.training);
            if may_hold_out {
                column.holdout_levels.add(mode, values, values, &roles.holdout);
            }
        }
        self.holdout_target.merge(Moments::of(&block.columns[0], &roles.holdout));
    }

    fn merge(&mut self, other: Self) {
        self.counts.kept += other.counts.kept;
        self.counts.training += other.counts.training;
        self.counts.holdout += other.counts.holdout;
        self.counts.neighbours += other.counts.neighbours;
        self.holdout_target.merge(other.holdout_target);
        self.target_values.merge(other.target_values);
        for (column, other) in self.columns.iter_mut().zip(other.columns) {
            column.moments.merge(other.moments);
            column.increments += other.increments;
            column.training_levels.merge(other.training_levels);
            column.holdout_levels.merge(other.holdout_levels);
        }
    }
}
