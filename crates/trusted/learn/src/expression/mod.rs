//! Expressions over one row. A filter, a key and what is summed are all steps of a [`Program`].
//!
//! Every value is an `f64`: NaN is missing, a truth is 0 or 1, a level is its index, and a time is
//! microseconds. What has no finite result, such as a division by zero, is missing.

mod evaluate;
mod filter;
pub mod maths;
mod operator;
mod row;
mod time;

pub(crate) use evaluate::{Evaluated, Evaluator, Values};
pub use filter::Filter;
pub use operator::{Binary, Comparison, Unary};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub use time::{Part, TimeOperator};

use crate::Clock;

pub const STEPS_MAX: usize = 20_000;

/// The value of a step, by its place in the program.
pub type Operand = usize;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    /// Each reads only earlier ones.
    pub steps: Vec<Step>,
    pub clocks: Vec<Clock>,
    /// A row counts if all of these are true.
    pub conditions: Vec<Operand>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Constant(Constant),
    Column(usize),
    /// A column that follows from a row's device and time.
    Label(usize),
    Time,
    Device,
    Unary(Unary, Operand),
    Binary(Binary, Operand, Operand),
    Choose {
        condition: Operand,
        then: Operand,
        otherwise: Operand,
    },
    /// Any function of a level. From each place on it has that value; place 0 is for a missing
    /// level, and level *n* has place *n* + 1.
    Table(Operand, Vec<(u32, Constant)>),
    /// By the clock of that index. It branches, so an oblivious job gives it only what is public.
    Calendar(TimeOperator, usize, Operand),
    /// The last value that is not missing among the device's earlier rows.
    Previous(Operand),
    /// The time to the device's next row.
    Span,
    /// False for a row that only carries a reading on into a later period.
    IsReading,
}

/// Between enclaves it travels as an integer, since every `f64` there counts as a secret.
#[derive(Clone, Copy, Debug)]
pub struct Constant(pub f64);

impl Program {
    /// Adds a step, unless it has that one already.
    pub fn push(&mut self, step: Step) -> Operand {
        self.steps.iter().rposition(|known| *known == step).unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }

    pub fn constant(&mut self, number: f64) -> Operand {
        self.push(Step::Constant(Constant(number)))
    }

    pub fn compare(&mut self, value: Operand, comparison: Comparison, number: f64) -> Operand {
        let constant = self.constant(number);
        self.push(Step::Binary(Binary::Compare(comparison), value, constant))
    }

    pub fn calendar(&mut self, operator: TimeOperator, clock: &Clock, time: Operand) -> Operand {
        let index = self.clocks.iter().position(|known| known == clock).unwrap_or_else(|| {
            self.clocks.push(clock.clone());
            self.clocks.len() - 1
        });
        self.push(Step::Calendar(operator, index, time))
    }

    /// Keeps the rows whose time is at least `from` and less than `to`.
    pub fn require_times(&mut self, from: i64, to: i64) {
        let time = self.push(Step::Time);
        for (comparison, bound) in [(Comparison::AtLeast, from), (Comparison::Less, to)] {
            let condition = self.compare(time, comparison, bound as f64);
            self.conditions.push(condition);
        }
    }

    pub fn uses_time(&self) -> bool {
        self.is_sequential() || self.steps.contains(&Step::Time)
    }

    /// Whether it needs each device's rows in the order of their times.
    pub fn is_sequential(&self) -> bool {
        let looks_around = |step| matches!(step, &Step::Previous(_) | Step::Span | Step::IsReading);
        self.steps.iter().any(looks_around)
    }

    /// For each step, whether it depends on nothing but the rows' times and devices.
    pub fn publicity(&self) -> Vec<bool> {
        let mut are_public: Vec<bool> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let is_own = !matches!(step, Step::Column(_));
            are_public.push(is_own && step.inputs().all(|input| are_public[input]));
        }
        are_public
    }

    /// Whether it can run on blocks of so many columns. A plan may hold anything.
    pub fn fits(&self, columns: usize) -> bool {
        let fits = |(place, step): (usize, &Step)| {
            step.inputs().all(|input| input < place)
                && match step {
                    Step::Column(column) | Step::Label(column) => *column < columns,
                    Step::Calendar(_, clock, _) => *clock < self.clocks.len(),
                    Step::Table(_, values) => values.is_sorted_by_key(|(place, _)| *place),
                    _ => true,
                }
        };
        self.steps.len() <= STEPS_MAX
            && self.steps.iter().enumerate().all(fits)
            && self.conditions.iter().all(|condition| *condition < self.steps.len())
    }

    /// Whether no step branches on a secret.
    pub fn can_be_oblivious(&self) -> bool {
        let are_public = self.publicity();
        let mut steps = self.steps.iter().zip(are_public);
        steps.all(|(step, is_public)| is_public || !matches!(step, Step::Calendar(..)))
    }
}

impl Step {
    pub fn inputs(&self) -> impl Iterator<Item = Operand> + use<> {
        let inputs = match *self {
            Self::Unary(_, input)
            | Self::Table(input, _)
            | Self::Calendar(_, _, input)
            | Self::Previous(input) => [Some(input), None, None],
            Self::Binary(_, left, right) => [Some(left), Some(right), None],
            Self::Choose { condition, then, otherwise } => [condition, then, otherwise].map(Some),
            _ => [None; 3],
        };
        inputs.into_iter().flatten()
    }
}

impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Serialize for Constant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_f64(self.0)
        } else {
            serializer.serialize_u64(self.0.to_bits())
        }
    }
}

impl<'de> Deserialize<'de> for Constant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Ok(Self(Option::deserialize(deserializer)?.unwrap_or(f64::NAN)))
        } else {
            u64::deserialize(deserializer).map(f64::from_bits).map(Self)
        }
    }
}
