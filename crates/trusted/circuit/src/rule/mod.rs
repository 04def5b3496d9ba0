//! A small language of rules over a reading's fields. `docs/reference/circuits.md` describes it.
//!
//! A number is an exact fraction with a known range and denominator, so nothing overflows, and only
//! an output is rounded. `parse` makes the syntax, and `compile` the circuit, by way of `integer`.

mod compile;
mod decimal;
mod integer;
mod parse;
mod tokens;

use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

pub use decimal::Decimal;

use crate::Circuit;

pub const RULE_BYTES_MAX: usize = 1 << 20;
/// Whole numbers up to here are exact as floating-point numbers.
const STEPS_MAX: i128 = 1 << 50;

#[derive(Clone, Debug)]
pub struct Rule {
    pub interface: Interface,
    statements: Vec<Statement>,
}

/// What is public even of a secret rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    /// None for a bool.
    pub scale: Option<Scale>,
}

/// The multiples of `step` from `low` to `high` times it. A value travels as its number of steps
/// above the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub low: i64,
    pub high: i64,
    pub step: Decimal,
}

#[derive(Clone, Debug)]
struct Statement {
    name: String,
    place: Place,
    /// An index into the inputs or the outputs, if it is one.
    port: Option<usize>,
    is_input: bool,
    value: Option<Expression>,
}

#[derive(Clone, Debug)]
struct Expression {
    place: Place,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Number(Decimal),
    Bool(bool),
    Name(String),
    /// An operator, a function or `if`, with its operands.
    Apply(&'static str, Vec<Expression>),
}

#[derive(Clone, Copy, Debug)]
struct Place {
    line: usize,
    column: usize,
}

impl Place {
    fn error(self, cause: impl std::fmt::Display, hint: &str) -> Error {
        Code::BadInput.error(format!("line {}, column {}: {cause}", self.line, self.column), hint)
    }
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > RULE_BYTES_MAX {
            return Err(
                Code::Limit.error(format!("a rule has at most {RULE_BYTES_MAX} bytes"), "split it")
            );
        }
        parse::rule(&tokens::split(text)?)
    }

    /// Whether it says how its outputs are computed, and not only what they are.
    pub fn has_body(&self) -> bool {
        self.statements.iter().any(|statement| statement.value.is_some())
    }

    /// The same text always gives the same circuit.
    pub fn compile(&self) -> Result<Circuit> {
        compile::compile(self)
    }
}

impl Interface {
    pub fn input_bits(&self) -> usize {
        self.inputs.iter().map(Port::bits).sum()
    }

    pub fn output_bits(&self) -> usize {
        self.outputs.iter().map(Port::bits).sum()
    }

    /// For one that did not come from [`Rule::parse`].
    pub fn is_sound(&self) -> bool {
        self.inputs.iter().chain(&self.outputs).flat_map(|port| port.scale).all(Scale::is_sound)
    }
}

impl Port {
    pub fn bits(&self) -> usize {
        self.scale.map_or(1, |scale| (scale.high.abs_diff(scale.low) | 1).ilog2() as usize + 1)
    }
}

impl Scale {
    fn is_sound(self) -> bool {
        self.low < self.high
            && self.step.is_positive()
            && [self.low, self.high].iter().all(|end| i128::from(*end).abs() <= STEPS_MAX)
    }

    /// The value that is so many steps above the lowest.
    pub fn value(self, steps: u64) -> f64 {
        (self.low as f64 + steps as f64) * self.step.digits as f64 / self.step.denominator() as f64
    }
}

impl std::fmt::Display for Port {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.scale {
            None => write!(formatter, "{}: bool", self.name),
            Some(scale) => write!(
                formatter,
                "{}: {} to {} step {}",
                self.name,
                scale.value(0),
                scale.value(scale.high.abs_diff(scale.low)),
                scale.step.to_f64()
            ),
        }
    }
}
