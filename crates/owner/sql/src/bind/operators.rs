//! Operators, and the arithmetic of times.

use priviot_learn::{
    DAY,
    expression::{Binary, Comparison, TimeOperator, Unary},
};
use sqlparser::ast::{BinaryOperator, UnaryOperator};

use super::{Binder, casts, expression::negated_if};
use crate::{
    Fault, Interval, Problem, Type, Value,
    fault::{Result, unsupported},
    tree::{Expr, Kind, OWN_ZONE, UTC},
};

impl Binder<'_> {
    pub(super) fn prefixed(&mut self, operator: &UnaryOperator, value: Expr) -> Result<Expr> {
        match (operator, value.literal_value()) {
            (UnaryOperator::Not, _) => Ok(self.coerce(value, Type::Bool)?.apply(Unary::Not)),
            (UnaryOperator::Plus, _) => self.number(&value),
            (UnaryOperator::Minus, Some(&Value::Integer(integer))) if value.ty.is_number() => {
                Ok(Expr::literal(integer.checked_neg(), value.ty))
            }
            (UnaryOperator::Minus, Some(&Value::Float(number))) => Ok(Expr::float(-number)),
            (UnaryOperator::Minus, _) if value.ty == Type::Interval => {
                scaled(&value, &Expr::integer(-1))
            }
            (UnaryOperator::Minus, _) => Ok(self.number(&value)?.negated()),
            (UnaryOperator::PGAbs, _) => self.scalar_function("abs", &[value]),
            (UnaryOperator::PGSquareRoot, _) => self.scalar_function("sqrt", &[value]),
            _ => Err(unsupported(format!("the operator {operator}"))),
        }
    }

    pub(super) fn infix(
        &mut self,
        operator: &BinaryOperator,
        left: Expr,
        right: Expr,
    ) -> Result<Expr> {
        use BinaryOperator as Spelled;
        let (function, is_negated) = match operator {
            Spelled::Plus => return self.arithmetic(Binary::Add, left, right),
            Spelled::Minus => return self.arithmetic(Binary::Subtract, left, right),
            Spelled::Multiply => return self.arithmetic(Binary::Multiply, left, right),
            Spelled::Divide => return self.arithmetic(Binary::Divide, left, right),
            Spelled::Modulo => return self.arithmetic(Binary::Remainder, left, right),
            Spelled::Lt => return self.compared(left, Comparison::Less, right),
            Spelled::LtEq => return self.compared(left, Comparison::AtMost, right),
            Spelled::Eq => return self.compared(left, Comparison::Equal, right),
            Spelled::NotEq => return self.compared(left, Comparison::Unequal, right),
            Spelled::GtEq => return self.compared(left, Comparison::AtLeast, right),
            Spelled::Gt => return self.compared(left, Comparison::Greater, right),
            Spelled::StringConcat => {
                let texts = [self.cast(left, Type::Text)?, self.cast(right, Type::Text)?];
                return Ok(Expr::sqlite("({0} || {1})", Type::Text, texts));
            }
            Spelled::PGExp => ("power", false),
            Spelled::PGStartsWith => ("starts_with", false),
            Spelled::PGLikeMatch => ("like", false),
            Spelled::PGNotLikeMatch => ("like", true),
            Spelled::PGILikeMatch => ("ilike", false),
            Spelled::PGNotILikeMatch => ("ilike", true),
            Spelled::PGRegexMatch => ("regexp_like", false),
            Spelled::PGRegexNotMatch => ("regexp_like", true),
            Spelled::PGRegexIMatch => ("regexp_ilike", false),
            Spelled::PGRegexNotIMatch => ("regexp_ilike", true),
            Spelled::PGCustomBinaryOperator(name) if name.last().is_some_and(|own| own == "~") => {
                ("regexp_like", false)
            }
            _ => return Err(unsupported(format!("the operator {operator}"))),
        };
        Ok(negated_if(is_negated, self.scalar_function(function, &[left, right])?))
    }

    pub(super) fn compared(
        &mut self,
        left: Expr,
        comparison: Comparison,
        right: Expr,
    ) -> Result<Expr> {
        let [left, right] = self.alike([left, right])?;
        Ok(left.compare(comparison, &right))
    }

    pub(super) fn arithmetic(&mut self, operator: Binary, left: Expr, right: Expr) -> Result<Expr> {
        use Binary::{Add, Divide, Multiply, Subtract};
        let [left, right] =
            [self.beside(&left, operator, right.ty)?, self.beside(&right, operator, left.ty)?];
        let as_days = |count: &Expr| count.times(&Expr::literal(DAY, Type::BigInt));
        Ok(match (left.ty, operator, right.ty) {
            (own, Divide, other)
                if own.is_number() && other.is_number() && own.max(other) < Type::Whole =>
            {
                Expr::new(Kind::Quotient, own.max(other), [left, right])
            }
            (own, _, other) if own.is_number() && other.is_number() => left.with(operator, &right),
            (Type::Date, Add | Subtract, other) if other.is_whole_number() => {
                left.with(operator, &as_days(&right))
            }
            (Type::Date, Subtract, Type::Date) => Expr::new(
                Kind::Quotient,
                Type::Integer,
                [left.minus(&right), Expr::literal(DAY, Type::BigInt)],
            ),
            (own, Subtract, other)
                if own.is_time() && other.is_time() || [own, other] == [Type::TimeOfDay; 2] =>
            {
                let [left, right] = self.alike([left, right])?;
                left.minus(&right).typed(Type::Interval)
            }
            (own, Add, Type::Interval) if own.is_time() => shifted(&left, &right)?,
            (own, Subtract, Type::Interval) if own.is_time() => {
                shifted(&left, &scaled(&right, &Expr::integer(-1))?)?
            }
            (Type::Date, Add, Type::TimeOfDay) => left.plus(&right).typed(Type::Local),
            (Type::Interval, Add | Subtract, Type::Interval) => {
                let right =
                    if operator == Add { right } else { scaled(&right, &Expr::integer(-1))? };
                match (left.kind(), right.kind()) {
                    (Kind::Interval(own), Kind::Interval(other)) => {
                        casts::interval(own.plus(*other).ok_or_else(too_long)?)
                    }
                    _ => left.plus(&right),
                }
            }
            (Type::Interval, Multiply, other) if other.is_number() => scaled(&left, &right)?,
            (Type::Interval, Divide, other) if other.is_number() => match right
                .literal_value()
                .and_then(Value::number)
            {
                Some(divisor) if divisor != 0.0 => scaled(&left, &Expr::float(divisor.recip()))?,
                _ => left.over(&right).rounded_to(Type::Interval),
            },
            (own, Add, other) if other.is_time() && !own.is_time() => {
                self.arithmetic(operator, right, left)?
            }
            (own, Multiply, Type::Interval) if own.is_number() => scaled(&right, &left)?,
            (own, _, other) => {
                let cause =
                    format!("this operator does not take {} and {}", own.name(), other.name());
                let hint = "convert one with ::, and write a length of time as in interval '1 day'";
                return Err(Problem::Type.fault(cause, hint));
            }
        })
    }

    /// A value of unknown type takes the one that suits the other side.
    fn beside(&mut self, value: &Expr, operator: Binary, other: Type) -> Result<Expr> {
        let is_length =
            value.literal_value().and_then(Value::text).and_then(Interval::parse).is_some();
        let ty = match (operator, other) {
            _ if value.ty != Type::Unknown => value.ty,
            (Binary::Subtract, _) if other.is_time() && !is_length => other,
            _ if other.is_time() => Type::Interval,
            (Binary::Add | Binary::Subtract, Type::Interval) => other,
            _ if other.is_number() => other,
            _ => Type::Float,
        };
        self.coerce(value.clone(), ty)
    }
}

fn too_long() -> Fault {
    Problem::Value.fault("the interval is too long", "keep it within a few thousand years")
}

fn scaled(length: &Expr, factor: &Expr) -> Result<Expr> {
    match (length.kind(), factor.literal_value().and_then(Value::number)) {
        (Kind::Interval(interval), Some(factor)) => {
            Ok(casts::interval(interval.times(factor).ok_or_else(too_long)?))
        }
        _ if factor.ty.is_whole_number() => Ok(length.times(factor)),
        _ => Ok(length.times(factor).typed(Type::Float).rounded_to(Type::Interval)),
    }
}

/// A time and an interval added: months and days on the local clock, and then the rest.
fn shifted(time: &Expr, length: &Expr) -> Result<Expr> {
    let ty = time.ty.max(Type::Local);
    let mut factor = Expr::integer(1);
    let mut unit = length;
    while let (Kind::Binary(Binary::Multiply), [inner, count]) = (unit.kind(), unit.arguments()) {
        factor = factor.times(count);
        unit = inner;
    }
    let &Kind::Interval(Interval { months, days, microseconds }) = unit.kind() else {
        return Ok(time.plus(length).typed(ty));
    };
    let on_clock = |time: Expr, change: &dyn Fn(Expr) -> Expr| match ty {
        Type::Instant => change(time.calendar(TimeOperator::Local, OWN_ZONE, ty)).calendar(
            TimeOperator::Instant,
            OWN_ZONE,
            ty,
        ),
        _ => change(time),
    };
    let each = |length: i64| match factor.literal_value() {
        Some(_) => Expr::literal(length, Type::Interval),
        None => Expr::literal(length, Type::Interval).times(&factor),
    };
    let mut time = time.typed(ty);
    if months != 0 {
        if factor.literal_value().is_none() {
            return Err(unsupported("adding a number of months that changes from row to row"));
        }
        time = on_clock(time, &|local| local.calendar(TimeOperator::AddMonths(months), UTC, ty));
    }
    if days != 0 {
        time = on_clock(time, &|local| local.plus(&each(i64::from(days).saturating_mul(DAY))));
    }
    Ok(if microseconds == 0 { time } else { time.plus(&each(microseconds)) })
}
