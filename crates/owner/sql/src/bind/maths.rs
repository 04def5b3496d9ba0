//! Mathematical functions, in terms of the engine's few.

use std::f64::consts::PI;

use priviot_learn::expression::{Binary, Comparison, Unary};

use super::Binder;
use crate::{
    Type, Value,
    fault::Result,
    tree::{Expr, Kind},
};

pub const NAMES: [&str; 29] = [
    "abs", "acos", "asin", "atan", "atan2", "cbrt", "ceil", "ceiling", "cos", "cosd", "degrees",
    "div", "exp", "floor", "ln", "log", "log10", "mod", "pi", "pow", "power", "radians", "round",
    "sign", "sin", "sind", "sqrt", "tan", "trunc",
];
/// More slots would cost an oblivious job more than they are worth.
const BUCKETS_MAX: i64 = 100_000;

impl Binder<'_> {
    /// None if there is no such function of so many arguments.
    pub(super) fn mathematical(&mut self, name: &str, arguments: &[Expr]) -> Result<Option<Expr>> {
        if !NAMES.contains(&name) && name != "width_bucket" {
            return Ok(None);
        }
        let numbers = arguments.iter().map(|own| self.number(own)).collect::<Result<Vec<_>>>()?;
        let real = |operator, x: &Expr| x.typed(Type::Float).apply(operator);
        let whole = |operator, x: &Expr| {
            if x.ty == Type::Float { x.apply(operator) } else { x.typed(Type::Whole) }
        };
        let radians = |x: &Expr| x.times(&Expr::float(PI / 180.0));
        let one = Expr::float(1.0);
        let cathetus = |x: &Expr| real(Unary::Sqrt, &one.minus(x).times(&one.plus(x)));
        Ok(Some(match (name, &numbers[..]) {
            ("pi", []) => Expr::float(PI),
            ("abs", [x]) => x.apply(Unary::Abs),
            ("sign", [x]) => sign(x),
            ("floor", [x]) => whole(Unary::Floor, x),
            ("ceil" | "ceiling", [x]) => whole(Unary::Floor, &x.negated()).negated(),
            ("round", [x]) => whole(Unary::Round, x),
            ("round", [x, digits]) => round(x, digits),
            ("trunc", [x]) => whole(Unary::Truncate, x),
            ("trunc", [x, digits]) => to_digits(Unary::Truncate, x, digits),
            ("sqrt", [x]) => real(Unary::Sqrt, x),
            ("cbrt", [x]) => {
                sign(x).times(&x.apply(Unary::Abs).with(Binary::Power, &Expr::float(1.0 / 3.0)))
            }
            ("exp", [x]) => real(Unary::Exp, x),
            ("ln", [x]) => real(Unary::Ln, x),
            ("log" | "log10", [x]) => real(Unary::Log10, x),
            ("log", [base, x]) => real(Unary::Log10, x).over(&real(Unary::Log10, base)),
            ("power" | "pow", [x, exponent]) => power(&x.typed(Type::Float), exponent),
            ("mod", [x, divisor]) => x.with(Binary::Remainder, divisor),
            ("div", [x, divisor]) => x.over(divisor).apply(Unary::Truncate).held_as(Type::Whole),
            ("radians", [x]) => radians(x),
            ("degrees", [x]) => x.over(&Expr::float(PI / 180.0)),
            ("sin", [x]) => real(Unary::Sine, x),
            ("cos", [x]) => real(Unary::Cosine, x),
            ("sind", [x]) => real(Unary::Sine, &radians(x)),
            ("cosd", [x]) => real(Unary::Cosine, &radians(x)),
            ("tan", [x]) => real(Unary::Sine, x).over(&real(Unary::Cosine, x)),
            ("asin", [x]) => x.with(Binary::Atan2, &cathetus(x)),
            ("acos", [x]) => cathetus(x).with(Binary::Atan2, x),
            ("atan", [x]) => x.with(Binary::Atan2, &one),
            ("atan2", [y, x]) => y.with(Binary::Atan2, x),
            ("width_bucket", [x, low, high, count]) => width_bucket(x, low, high, count),
            _ => return Ok(None),
        }))
    }
}

fn sign(x: &Expr) -> Expr {
    let is = |comparison| x.compare(comparison, &Expr::integer(0)).typed(Type::Whole);
    is(Comparison::Greater).minus(&is(Comparison::Less)).typed(x.ty.max(Type::Whole))
}

/// Small whole exponents multiply, which is exact where a series is not.
fn power(x: &Expr, exponent: &Expr) -> Expr {
    match exponent.literal_value().and_then(Value::number) {
        Some(1.0) => x.clone(),
        Some(2.0) => x.times(x),
        Some(3.0) => x.times(x).times(x),
        Some(0.5) => x.apply(Unary::Sqrt),
        _ => x.with(Binary::Power, exponent),
    }
}

pub fn round(x: &Expr, digits: &Expr) -> Expr {
    to_digits(Unary::Round, x, digits)
}

fn to_digits(operator: Unary, x: &Expr, digits: &Expr) -> Expr {
    // 2.675 is held as slightly less, yet people and PostgreSQL round it up.
    let nudged = x.times(&Expr::float(1.0 + 2.0 * f64::EPSILON));
    let scale = |digits: &Expr| Expr::float(10.0).with(Binary::Power, digits);
    match digits.literal_value().and_then(Value::integer) {
        Some(0..) if x.ty.is_whole_number() => x.typed(Type::Whole),
        Some(..0) => {
            nudged.over(&scale(&digits.negated())).apply(operator).times(&scale(&digits.negated()))
        }
        Some(13..) => {
            x.typed(Type::Float).times(&scale(digits)).apply(operator).over(&scale(digits))
        }
        _ => nudged.times(&scale(digits)).apply(operator).over(&scale(digits)),
    }
}

fn width_bucket(x: &Expr, low: &Expr, high: &Expr, count: &Expr) -> Expr {
    let place = count
        .times(&x.minus(low).over(&high.minus(low)))
        .apply(Unary::Floor)
        .plus(&Expr::float(1.0));
    let within = place
        .with(Binary::Greatest, &Expr::integer(0))
        .with(Binary::Least, &count.plus(&Expr::integer(1)));
    let bucket = within.only_if(&place.is_present()).held_as(Type::Integer);
    match count.literal_value() {
        Some(&Value::Integer(count @ 1..=BUCKETS_MAX)) => {
            Expr::new(Kind::Below(count as u32 + 2), Type::Integer, [bucket])
        }
        _ => bucket,
    }
}
