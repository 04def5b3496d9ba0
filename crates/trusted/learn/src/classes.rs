//! A classifier's classes: which values its target has, and how much the rows of each count.

use priviot_error::{
    Code, Result,
    setting::{CLASS_WEIGHT, CLASSIFY, MODEL, WHERE},
};
use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, Class, Column, ColumnKind, Rows,
    block::{LANES, accumulate},
    kernel::{dot, ln, reduce, sum_of},
    learner::Goal,
    oblivious::{mask, masked, opaque, reveal, reveal_number, select, smaller},
    processor::vectorized,
    scan::Scan,
    split::Partition,
    survey::Survey,
};

pub const CLASSES_MAX: usize = 100;
/// More than that, and a whole number of the widest vectors.
const SLOTS: usize = 112;
const EMPTY: f64 = f64::INFINITY;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassWeights {
    /// Each row counts once.
    #[default]
    None,
    /// Each class counts as much as any other.
    Balanced,
    /// For the classes of these names. The rows of others count once.
    Given(Vec<(String, f64)>),
}

/// The target's values in order, each with its number of training rows. Both are secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Classes {
    pub values: Vec<f64>,
    counts: Vec<f64>,
}

/// Finds the least [`SLOTS`] values of the target.
#[derive(Serialize, Deserialize)]
pub struct Counting(pub Partition);

impl Scan for Counting {
    const NAME: &str = "classes";
    type Sums = Classes;

    fn fits(&self, columns: usize) -> bool {
        columns > 0 && self.0.fits(columns)
    }

    fn could_give(&self, found: &Classes) -> bool {
        [found.values.len(), found.counts.len()] == [SLOTS; 2]
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Classes> {
        let add = |found: &mut Classes, block: &Block| {
            let used = self.0.roles(block).0.training;
            let value = |row: usize| select(used[row], block.columns[0][row], EMPTY);
            let values: [f64; BLOCK_ROWS] = std::array::from_fn(value);
            found.merge(Classes::least(&values, &used.map(|used| masked(used, 1.0))));
        };
        accumulate(rows, vec![Classes::least(&[], &[]); LANES], add, Classes::merge)
    }

    fn merge(&self, total: &mut Classes, later: Classes) -> Result<()> {
        total.merge(later);
        Ok(())
    }
}

impl Classes {
    /// None for a regression. The number of classes is revealed.
    pub fn find(
        rows: &mut dyn Rows,
        target: &Column,
        survey: &Survey,
        partition: &Partition,
        goal: Goal,
    ) -> Result<Option<Self>> {
        let name = &target.name;
        let moments = &survey.columns[0].moments;
        let is_category = matches!(target.kind, ColumnKind::Category(_));
        if reveal(moments.min == moments.max) {
            let rows = survey.counts.training;
            return Err(Code::NoResult.error(
                format!("{name:?} has one value in all {rows} training rows, so there is nothing to learn"),
                "choose another target, or more rows",
            ));
        }
        match (goal, survey.two_target_values()) {
            (Goal::Number, _) if is_category => Err(Code::NoResult.error(
                format!("{name:?} is a category, not a number"),
                format!("use {}", MODEL.to("logistic")),
            )),
            (Goal::Number, _) => Ok(None),
            (Goal::Either, None) if !is_category => Ok(None),
            (_, Some([low, high])) => {
                let shares = [high - moments.mean, moments.mean - low];
                let counts = shares.map(|share| share / (high - low) * moments.count);
                Ok(Some(Self { values: vec![low, high], counts: counts.into() }))
            }
            (_, None) => Counting(partition.clone()).over(rows)?.trimmed(target).map(Some),
        }
    }

    fn least(values: &[f64], counts: &[f64]) -> Self {
        let mut found = Self { values: Vec::new(), counts: Vec::new() };
        let mut last = f64::NEG_INFINITY;
        vectorized!(for _ in 0..SLOTS {
            last = reduce(values, values, EMPTY, smaller, |x, _| select(mask(x > last), x, EMPTY));
            found.values.push(last);
            found.counts.push(sum_of(values, counts, |x, count| masked(mask(x == last), count)));
        });
        found
    }

    fn merge(&mut self, other: Self) {
        self.values.extend(other.values);
        self.counts.extend(other.counts);
        *self = Self::least(&self.values, &self.counts);
    }

    /// Of what [`Counting`] found. It is revealed.
    pub fn are_more_than(&self, count: usize) -> bool {
        reveal(self.values[count] != EMPTY)
    }

    fn trimmed(mut self, target: &Column) -> Result<Self> {
        if self.are_more_than(CLASSES_MAX) {
            let otherwise = match target.kind {
                ColumnKind::Category(_) => String::new(),
                _ => format!("use {}, leave out {CLASSIFY}, or ", MODEL.to("linear")),
            };
            return Err(Code::NoResult.error(
                format!(
                    "{:?} has more than {CLASSES_MAX} values, which is the limit of a classifier",
                    target.name
                ),
                format!("{otherwise}keep fewer of them with {WHERE}"),
            ));
        }
        let filled = self.values.iter().map(|value| masked(opaque(*value != EMPTY), 1.0));
        // A shard may have sent anything.
        let count = (reveal_number(filled.sum()) as usize).clamp(2, CLASSES_MAX);
        self.values.truncate(count);
        self.counts.truncate(count);
        Ok(self)
    }

    /// Of each class's rows. Empty if all count once.
    pub fn weights(&self, wanted: &ClassWeights, target: &Column) -> Result<Vec<f64>> {
        let given = match wanted {
            ClassWeights::None => return Ok(Vec::new()),
            ClassWeights::Given(given) => given,
            ClassWeights::Balanced => {
                let each = self.counts.iter().sum::<f64>() / self.counts.len() as f64;
                return Ok(self.counts.iter().map(|count| each / count).collect());
            }
        };
        let mut weights = vec![1.0; self.values.len()];
        for (name, weight) in given {
            let named = value_named(target, name).unwrap_or(f64::NAN);
            let mut is_known = 0;
            for (own, value) in weights.iter_mut().zip(&self.values) {
                let is_it = opaque(*value == named);
                *own = select(is_it, *weight, *own);
                is_known |= is_it;
            }
            if reveal(is_known == 0) {
                return Err(Code::Usage.error(
                    format!("{CLASS_WEIGHT} names {name:?}, which no training row has"),
                    format!("`priviot stats` shows the values of {:?}", target.name),
                ));
            }
        }
        Ok(weights)
    }

    /// The rows' weights, added up.
    pub fn total_weight(&self, weights: &[f64]) -> f64 {
        dot(&self.counts, weights)
    }

    /// Of the model that knows only how common each class is.
    pub fn base_scores(&self, weights: &[f64]) -> Vec<f64> {
        let weights = weights.iter().copied().chain(std::iter::repeat(1.0));
        let totals = Vec::from_iter(self.counts.iter().zip(weights).map(|(a, b)| a * b));
        if let [negative, positive] = totals[..] {
            return vec![ln(positive / negative)];
        }
        let logs = Vec::from_iter(totals.into_iter().map(ln));
        let mean = logs.iter().sum::<f64>() / logs.len() as f64;
        logs.iter().map(|log| log - mean).collect()
    }

    pub fn named(&self, target: &Column, survey: &Survey) -> Vec<Class> {
        match &target.kind {
            ColumnKind::Category(names) => {
                let seen = survey.columns[0].levels.iter();
                seen.map(|(level, _)| Class::Level(names[*level].clone())).collect()
            }
            ColumnKind::Bool => [false, true].map(Class::Bool).into(),
            _ => self.values.iter().copied().map(Class::Number).collect(),
        }
    }
}

fn value_named(target: &Column, name: &str) -> Option<f64> {
    match &target.kind {
        ColumnKind::Category(levels) => {
            levels.iter().position(|level| level == name).map(|level| level as f64)
        }
        _ => name.parse().ok().or(name.parse::<bool>().ok().map(f64::from)),
    }
}
