//! Arithmetic and logic with SQL's treatment of missing values, and no branch on a value.

use serde::{Deserialize, Serialize};

use super::maths;
use crate::{
    oblivious::{larger, masked, masks, select, smaller},
    processor::vectorized,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unary {
    Not,
    IsMissing,
    Abs,
    Floor,
    Truncate,
    /// Halves go away from zero.
    Round,
    /// Halves go to the even neighbour.
    RoundToEven,
    Sqrt,
    Exp,
    Ln,
    Log10,
    Sine,
    Cosine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// With the sign of the left.
    Remainder,
    Power,
    Atan2,
    Compare(Comparison),
    And,
    Or,
    /// The left, unless it is missing.
    Coalesce,
    /// These two pass over a missing value.
    Least,
    Greatest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

impl Comparison {
    /// The same with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::AtLeast => Self::AtMost,
            Self::Greater => Self::Less,
            symmetric => symmetric,
        }
    }
}

impl Unary {
    pub(super) fn apply<const ROWS: usize>(self, x: &[f64; ROWS], out: &mut [f64; ROWS]) {
        vectorized!(match self {
            Self::Not => fill(out, |row| 1.0 - x[row]),
            Self::IsMissing => truths(out, |row| x[row].is_nan(), |_| 0.0),
            Self::Abs => fill(out, |row| x[row].abs()),
            Self::Sqrt => fill(out, |row| x[row].sqrt()),
            Self::Floor => fill(out, |row| maths::floor(x[row])),
            Self::Truncate => fill(out, |row| maths::truncate(x[row])),
            Self::Round => fill(out, |row| maths::round(x[row])),
            Self::RoundToEven => fill(out, |row| maths::round_to_even(x[row])),
            Self::Exp => fill(out, |row| maths::exp(x[row])),
            Self::Ln => fill(out, |row| maths::ln(x[row])),
            Self::Log10 => fill(out, |row| maths::log10(x[row])),
            Self::Sine => fill(out, |row| maths::sine(x[row])),
            Self::Cosine => fill(out, |row| maths::cosine(x[row])),
        });
    }
}

impl Binary {
    pub(super) fn apply<const ROWS: usize>(
        self,
        a: &[f64; ROWS],
        b: &[f64; ROWS],
        out: &mut [f64; ROWS],
    ) {
        // Zero, or NaN if either is missing.
        let doubt = |row: usize| a[row] * 0.0 + b[row] * 0.0;
        vectorized!(match self {
            Self::Add => fill(out, |row| a[row] + b[row]),
            Self::Subtract => fill(out, |row| a[row] - b[row]),
            Self::Multiply => fill(out, |row| a[row] * b[row]),
            Self::Divide => fill(out, |row| a[row] / b[row]),
            Self::Remainder => fill(out, |row| maths::remainder(a[row], b[row])),
            Self::Power => fill(out, |row| maths::power(a[row], b[row]) + doubt(row)),
            Self::Atan2 => fill(out, |row| maths::atan2(a[row], b[row]) + doubt(row)),
            Self::Compare(Comparison::Less) => truths(out, |row| a[row] < b[row], doubt),
            Self::Compare(Comparison::AtMost) => truths(out, |row| a[row] <= b[row], doubt),
            Self::Compare(Comparison::Equal) => truths(out, |row| a[row] == b[row], doubt),
            Self::Compare(Comparison::Unequal) => truths(out, |row| a[row] != b[row], doubt),
            Self::Compare(Comparison::AtLeast) => truths(out, |row| a[row] >= b[row], doubt),
            Self::Compare(Comparison::Greater) => truths(out, |row| a[row] > b[row], doubt),
            Self::And => decided_by(0.0, a, b, out),
            Self::Or => decided_by(1.0, a, b, out),
            Self::Coalesce => unless_missing(a, b, out, |row| a[row]),
            // Each gives its second argument if the first is NaN.
            Self::Least => unless_missing(a, b, out, |row| smaller(b[row], a[row])),
            Self::Greatest => unless_missing(a, b, out, |row| larger(b[row], a[row])),
        });
    }
}

#[inline(always)]
fn fill<const ROWS: usize>(out: &mut [f64; ROWS], value: impl Fn(usize) -> f64) {
    for (row, out) in out.iter_mut().enumerate() {
        *out = maths::finite(value(row));
    }
}

#[inline(always)]
fn truths<const ROWS: usize>(
    out: &mut [f64; ROWS],
    holds: impl Fn(usize) -> bool,
    doubt: impl Fn(usize) -> f64,
) {
    let holds = masks::<ROWS>(holds);
    for (row, out) in out.iter_mut().enumerate() {
        *out = masked(holds[row], 1.0) + doubt(row);
    }
}

/// The decisive truth if either side has it, even if the other is missing.
#[inline(always)]
fn decided_by<const ROWS: usize>(
    decisive: f64,
    a: &[f64; ROWS],
    b: &[f64; ROWS],
    out: &mut [f64; ROWS],
) {
    let is_decided = masks::<ROWS>(|row| (a[row] == decisive) | (b[row] == decisive));
    for (row, out) in out.iter_mut().enumerate() {
        *out = select(is_decided[row], decisive, a[row] * b[row]);
    }
}

/// `value`, or `b` where `a` is missing.
#[inline(always)]
fn unless_missing<const ROWS: usize>(
    a: &[f64; ROWS],
    b: &[f64; ROWS],
    out: &mut [f64; ROWS],
    value: impl Fn(usize) -> f64,
) {
    let is_missing = masks::<ROWS>(|row| a[row].is_nan());
    for (row, out) in out.iter_mut().enumerate() {
        *out = select(is_missing[row], b[row], value(row));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_values_behave_as_null_does_in_sql() {
        const NULL: f64 = f64::NAN;
        let less = Binary::Compare(Comparison::Less);
        let unequal = Binary::Compare(Comparison::Unequal);
        for (operator, a, b, expected) in [
            (Binary::And, 0.0, NULL, 0.0),
            (Binary::And, 1.0, NULL, NULL),
            (Binary::And, 1.0, 1.0, 1.0),
            (Binary::Or, NULL, 1.0, 1.0),
            (Binary::Or, NULL, 0.0, NULL),
            (Binary::Or, 0.0, 0.0, 0.0),
            (less, -1e308, 1e308, 1.0),
            (unequal, NULL, 1.0, NULL),
            (Binary::Divide, 1.0, 0.0, NULL),
            (Binary::Multiply, 1e200, 1e200, NULL),
            (Binary::Power, NULL, 0.0, NULL),
            (Binary::Coalesce, NULL, 2.0, 2.0),
            (Binary::Least, 3.0, NULL, 3.0),
            (Binary::Greatest, NULL, -3.0, -3.0),
        ] {
            let mut out = [0.0; 4];
            operator.apply(&[a; 4], &[b; 4], &mut out);
            assert_eq!(out[0].to_string(), expected.to_string(), "{a} {operator:?} {b}");
        }
    }
}
