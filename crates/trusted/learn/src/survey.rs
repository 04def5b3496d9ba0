//! The first scan of a training: what the rows hold, before any model is chosen.

use priviot_error::Result;
use priviot_secrecy::{declassified, declassify};
use serde::{Deserialize, Serialize};

use crate::{
    Block, Column, ColumnKind, Rows, Split, Term,
    block::accumulate,
    design::Feature,
    kernel::{Mask, add_scaled, count, larger, mask, masked, smaller, sum_of, vectorized},
    moments::{Moments, count_levels},
    sample::Sample,
    scan::Scan,
    single_scan::{EarlyProducts, Shortcut, SingleScan},
    split::Partition,
};

#[derive(Serialize, Deserialize)]
pub struct Surveying {
    pub columns: Vec<Column>,
    pub partition: Partition,
    pub shortcut: Shortcut,
    pub shards: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Surveyed {
    pub survey: Survey,
    pub sample: Sample,
    /// Of each shard that has training rows.
    pub early_products: Vec<Option<EarlyProducts>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Survey {
    pub counts: Counts,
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

#[derive(Clone, Serialize, Deserialize)]
pub struct ColumnSurvey {
    pub moments: Moments,
    /// Neighbouring rows whose value goes up by exactly one.
    pub increments: f64,
    pub training_levels: Vec<f64>,
    pub holdout_levels: Vec<f64>,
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
        (1..=columns).contains(&self.columns.len()) && self.partition.fits(columns)
    }

    fn could_give(&self, Surveyed { survey, sample, early_products }: &Surveyed) -> bool {
        let has_its_levels = |(column, seen): (&Column, &ColumnSurvey)| {
            [seen.training_levels.len(), seen.holdout_levels.len()] == [column.levels().len(); 2]
        };
        survey.columns.len() == self.columns.len()
            && self.columns.iter().zip(&survey.columns).all(has_its_levels)
            && sample.has_columns(self.columns.len())
            && early_products.iter().flatten().all(|early| early.fits(&self.columns))
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Surveyed> {
        let mut sample = Sample::new(self.columns.len(), self.shards);
        let mut scan = SingleScan::new(rows, &self.columns, self.shortcut);
        let survey =
            Survey::take(&mut sample.drawn_from(&mut scan), &self.columns, &self.partition)?;
        let early_products = Vec::from_iter((survey.counts.training > 0.0).then(|| scan.finish()));
        Ok(Surveyed { survey, sample, early_products })
    }

    fn merge(&self, total: &mut Surveyed, later: Surveyed) -> Result<()> {
        total.survey.merge(later.survey);
        total.sample.merge(later.sample);
        total.early_products.extend(later.early_products);
        Ok(())
    }

    /// A seeded sample follows the rows' places in the whole scan, which no shard knows.
    fn is_divisible(&self) -> bool {
        !matches!(self.partition.split, Split::Sample(_))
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
        let inside = ends.map(|end| std::hint::black_box(mask(end > low) & mask(end < high)));
        *self = Self { low, high, between: self.between + other.between + count(&inside) };
    }
}

impl Survey {
    fn take(rows: &mut dyn Rows, columns: &[Column], partition: &Partition) -> Result<Self> {
        let empty_column = |column: &Column| {
            let levels = column.levels().len();
            let training_levels = vec![0.0; levels];
            let holdout_levels = vec![0.0; levels];
            ColumnSurvey {
                moments: Moments::default(),
                increments: 0.0,
                training_levels,
                holdout_levels,
            }
        };
        let empty = Self {
            counts: Counts::default(),
            columns: columns.iter().map(empty_column).collect(),
            target_values: TwoValues { low: f64::INFINITY, high: f64::NEG_INFINITY, between: 0.0 },
        };
        let add = |survey: &mut Self, block: &Block| survey.add(block, partition);
        let mut survey = accumulate(rows, || empty.clone(), add, Self::merge)?;
        declassify(&mut survey.counts);
        for column in &mut survey.columns {
            declassify(&mut column.moments);
            declassify(&mut column.increments);
            declassify(&mut column.training_levels[..]);
            declassify(&mut column.holdout_levels[..]);
        }
        Ok(survey)
    }

    /// One feature for each number, and one for each level but the first that the training rows have.
    pub fn features(&self, columns: &[Column]) -> Result<Vec<Feature>> {
        let mut features = Vec::new();
        for (index, (column, seen)) in columns.iter().zip(&self.columns).enumerate().skip(1) {
            let ColumnKind::Category(levels) = &column.kind else {
                features.push(Feature::number(index, &column.name, &seen.moments)?);
                continue;
            };
            let counts = seen.training_levels.iter().enumerate();
            for (level, count) in counts.filter(|(_, count)| **count > 0.0).skip(1) {
                let mean = count / self.counts.training;
                features.push(Feature {
                    term: Term { field: column.name.clone(), level: Some(levels[level].clone()) },
                    column: index,
                    level: Some(level as f64),
                    mean,
                    deviation: (mean * (1.0 - mean)).sqrt(),
                    constant: false,
                });
            }
        }
        Ok(features)
    }

    /// The target's values, if it has exactly two.
    pub fn two_target_values(&self) -> Option<[f64; 2]> {
        let TwoValues { low, high, between } = declassified(self.target_values);
        (between == 0.0 && low < high).then_some([low, high])
    }

    fn add(&mut self, block: &Block, partition: &Partition) {
        let roles = partition.roles(block);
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
            count_levels(values, &roles.training, &mut column.training_levels);
            count_levels(values, &roles.holdout, &mut column.holdout_levels);
        }
    }

    fn merge(&mut self, other: Self) {
        self.counts.kept += other.counts.kept;
        self.counts.training += other.counts.training;
        self.counts.holdout += other.counts.holdout;
        self.counts.neighbours += other.counts.neighbours;
        self.target_values.merge(other.target_values);
        for (column, other) in self.columns.iter_mut().zip(other.columns) {
            column.moments.merge(other.moments);
            column.increments += other.increments;
            add_scaled(&mut column.training_levels, 1.0, &other.training_levels);
            add_scaled(&mut column.holdout_levels, 1.0, &other.holdout_levels);
        }
    }
}
