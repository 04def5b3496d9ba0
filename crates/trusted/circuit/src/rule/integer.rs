//! Whole numbers as wires, in two's complement. Each has as many as its range needs.

use priviot_error::{Code, Error, Result};

use crate::{
    Table,
    builder::{Bit, Builder},
};

const MAGNITUDE_MAX: i128 = 1 << 120;

#[derive(Clone)]
pub struct Integer {
    /// Lowest first. The last is a sign only if `low` is negative.
    bits: Vec<Bit>,
    pub low: i128,
    pub high: i128,
}

pub fn overflow() -> Error {
    Code::Limit.error(
        "a value or its denominator needs more than 120 bits",
        "narrow the ranges, or use fewer digits",
    )
}

fn width(low: i128, high: i128) -> usize {
    let digits = |value: i128| (128 - value.max(!value).leading_zeros()) as usize;
    digits(low).max(digits(high)) + usize::from(low < 0)
}

/// The least and the greatest of some values, none of which may have overflowed.
fn range<const COUNT: usize>(values: [Option<i128>; COUNT]) -> Result<(i128, i128)> {
    let sound = |value: Option<i128>| {
        value.filter(|value| (-MAGNITUDE_MAX..MAGNITUDE_MAX).contains(value)).ok_or_else(overflow)
    };
    values.into_iter().try_fold((i128::MAX, i128::MIN), |(low, high), value| {
        sound(value).map(|value| (low.min(value), high.max(value)))
    })
}

/// Modulo two to the power of the shorter length.
fn sum(builder: &mut Builder, a: &[Bit], b: &[Bit], mut carry: Bit) -> Result<Vec<Bit>> {
    let digit = |(&a, &b): (&Bit, &Bit)| {
        // With a constant first, the carry takes one gate.
        let (a, b) = if matches!(b, Bit::Constant(_)) { (b, a) } else { (a, b) };
        let odd = builder.gate(Table::XOR, a, b)?;
        let digit = builder.gate(Table::XOR, odd, carry)?;
        carry = match a {
            Bit::Constant(set) => {
                builder.gate(if set { Table::OR } else { Table::AND }, b, carry)?
            }
            _ => builder.select(odd, carry, a)?,
        };
        Ok(digit)
    };
    a.iter().zip(b).map(digit).collect()
}

impl Integer {
    pub fn constant(value: i128) -> Self {
        Self {
            bits: (0..width(value, value))
                .map(|place| Bit::Constant(value >> place & 1 == 1))
                .collect(),
            low: value,
            high: value,
        }
    }

    /// From zero to `high`.
    pub fn unsigned(bits: Vec<Bit>, high: i128) -> Self {
        Self { bits, low: 0, high }
    }

    pub fn is_negative(&self) -> Bit {
        match self.bits.last() {
            Some(sign) if self.low < 0 && self.high >= 0 => *sign,
            _ => Bit::Constant(self.high < 0),
        }
    }

    pub fn widened(&self, width: usize) -> Vec<Bit> {
        self.bits.iter().copied().chain(std::iter::repeat(self.is_negative())).take(width).collect()
    }

    /// For a value that is known to lie in that range.
    fn within(&self, low: i128, high: i128) -> Self {
        Self { bits: self.widened(width(low, high)), low, high }
    }

    pub fn add(&self, builder: &mut Builder, other: &Self) -> Result<Self> {
        let (low, high) =
            range([self.low.checked_add(other.low), self.high.checked_add(other.high)])?;
        let width = width(low, high);
        Ok(Self {
            bits: sum(builder, &self.widened(width), &other.widened(width), Bit::Constant(false))?,
            low,
            high,
        })
    }

    pub fn subtract(&self, builder: &mut Builder, other: &Self) -> Result<Self> {
        let (low, high) =
            range([self.low.checked_sub(other.high), self.high.checked_sub(other.low)])?;
        let width = width(low, high);
        let negated = Vec::from_iter(other.widened(width).into_iter().map(|bit| !bit));
        Ok(Self {
            bits: sum(builder, &self.widened(width), &negated, Bit::Constant(true))?,
            low,
            high,
        })
    }

    pub fn multiply(&self, builder: &mut Builder, other: &Self) -> Result<Self> {
        let (low, high) = range(
            [
                (self.low, other.low),
                (self.low, other.high),
                (self.high, other.low),
                (self.high, other.high),
            ]
            .map(|(a, b)| a.checked_mul(b)),
        )?;
        let width = width(low, high);
        let (long, short) = if self.low == self.high { (other, self) } else { (self, other) };
        let mut bits = vec![Bit::Constant(false); width];
        for (place, &digit) in short.bits.iter().enumerate().take(width) {
            // The sign's weight is negative.
            let is_sign = short.low < 0 && place + 1 == short.bits.len();
            let row = long
                .widened(width - place)
                .into_iter()
                .map(|bit| builder.gate(Table::of(|a, b| (a && b) != is_sign), bit, digit));
            let row: Vec<_> = row.collect::<Result<_>>()?;
            let upper = sum(builder, &bits[place..], &row, Bit::Constant(is_sign))?;
            bits.splice(place.., upper);
        }
        Ok(Self { bits, low, high })
    }

    /// Rounds down. The value must not be negative, and the divisor is positive.
    pub fn divide(&self, builder: &mut Builder, divisor: i128) -> Result<Self> {
        let mut remainder = Self::constant(0);
        let mut quotient = Vec::new();
        for &bit in self.bits.iter().rev() {
            let doubled =
                Self::unsigned([&[bit], &remainder.bits[..]].concat(), 2 * remainder.high + 1);
            let reduced = doubled.subtract(builder, &Self::constant(divisor))?;
            quotient.insert(0, !reduced.is_negative());
            remainder = Self::select(builder, reduced.is_negative(), &doubled, &reduced)?
                .within(0, doubled.high.min(divisor - 1));
        }
        Ok(Self::unsigned(quotient, self.high).within(self.low / divisor, self.high / divisor))
    }

    pub fn select(builder: &mut Builder, condition: Bit, yes: &Self, no: &Self) -> Result<Self> {
        let low = yes.low.min(no.low);
        let high = yes.high.max(no.high);
        let pairs = yes.widened(width(low, high)).into_iter().zip(no.widened(width(low, high)));
        Ok(Self {
            bits: pairs
                .map(|(yes, no)| builder.select(condition, yes, no))
                .collect::<Result<_>>()?,
            low,
            high,
        })
    }

    pub fn is_less(&self, builder: &mut Builder, other: &Self) -> Result<Bit> {
        Ok(self.subtract(builder, other)?.is_negative())
    }

    pub fn equals(&self, builder: &mut Builder, other: &Self) -> Result<Bit> {
        self.subtract(builder, other)?
            .bits
            .into_iter()
            .try_fold(Bit::Constant(true), |zero, bit| builder.gate(Table::AND, zero, !bit))
    }

    pub fn min(&self, builder: &mut Builder, other: &Self) -> Result<Self> {
        let is_less = self.is_less(builder, other)?;
        Ok(Self::select(builder, is_less, self, other)?
            .within(self.low.min(other.low), self.high.min(other.high)))
    }

    pub fn max(&self, builder: &mut Builder, other: &Self) -> Result<Self> {
        let is_less = self.is_less(builder, other)?;
        Ok(Self::select(builder, is_less, other, self)?
            .within(self.low.max(other.low), self.high.max(other.high)))
    }
}
