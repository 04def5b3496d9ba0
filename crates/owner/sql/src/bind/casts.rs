//! Conversions: those that happen by themselves, and those that are asked for.

use priviot_learn::{
    DAY, Period,
    expression::{Binary, Comparison, TimeOperator},
};
use sqlparser::ast::{DataType, ExactNumberInfo};

use super::{Binder, maths, settled};
use crate::{
    Interval, Problem, Type, Value,
    fault::{Result, unsupported},
    text::value_of,
    tree::{Expr, Kind, OWN_ZONE, UTC},
};

pub fn interval(interval: Interval) -> Expr {
    Expr::new(Kind::Interval(interval), Type::Interval, [])
}

pub fn midnight(local: &Expr, ty: Type) -> Expr {
    let day = Period::of_length(DAY).expect("a day has a length");
    local.calendar(TimeOperator::Start(day), UTC, ty)
}

impl Binder<'_> {
    /// To a type that it takes without being asked.
    pub(super) fn coerce(&mut self, value: Expr, ty: Type) -> Result<Expr> {
        if value.ty.common(ty) != Some(ty) {
            let cause = format!("this is {}, where {} is needed", value.ty.name(), ty.name());
            return Err(Problem::Type
                .fault(cause, "check the column, or convert it with ::")
                .at(value.place));
        }
        let mut coerced = match (value.kind(), value.ty, ty) {
            (Kind::Literal(Value::Text(text)), Type::Unknown, _) => {
                self.read(text, ty).map_err(|fault| fault.at(value.place))?
            }
            (&Kind::Parameter(index), Type::Unknown, _) => {
                self.parameter_types[index] = ty;
                value.typed(ty)
            }
            (_, Type::Date | Type::Local, Type::Instant) => {
                value.calendar(TimeOperator::Instant, OWN_ZONE, ty)
            }
            _ => value.typed(ty),
        };
        coerced.place = value.place;
        Ok(coerced)
    }

    fn read(&mut self, text: &str, ty: Type) -> Result<Expr> {
        if let Some(read) = Interval::parse(text).filter(|_| ty == Type::Interval) {
            return Ok(interval(read));
        }
        if ty.is_time() && ["now", "today"].contains(&text) {
            let now = Expr::literal(self.now.as_microsecond(), Type::Instant);
            let now = if text == "today" { self.cast(now, Type::Date)? } else { now };
            return self.cast(now, ty);
        }
        let value =
            value_of(text, ty, &self.settings.zone).map_err(|error| Problem::Value.of(error))?;
        let ty = if matches!(value, Value::Float(_)) { Type::Float } else { ty };
        Ok(Expr::literal(value, ty))
    }

    /// All under the one type that they have in common.
    pub(super) fn unified(&mut self, values: Vec<Expr>) -> Result<Vec<Expr>> {
        let mut ty = Type::Unknown;
        for value in &values {
            ty = ty.common(value.ty).ok_or_else(|| {
                let cause = format!("{} and {} do not go together", ty.name(), value.ty.name());
                Problem::Type.fault(cause, "convert one of them with ::").at(value.place)
            })?;
        }
        let values = values.into_iter().map(|value| self.coerce(value, settled(ty)));
        let values = values.collect::<Result<Vec<_>>>()?;
        // A quoted number may turn out to have a fraction.
        let ty = values.iter().map(|value| value.ty).max().unwrap_or(ty);
        Ok(values.iter().map(|value| value.typed(ty)).collect())
    }

    pub(super) fn alike(&mut self, values: [Expr; 2]) -> Result<[Expr; 2]> {
        let both = self.unified(values.into())?;
        Ok([both[0].clone(), both[1].clone()])
    }

    /// Any kind of number keeps its type.
    pub(super) fn number(&mut self, value: &Expr) -> Result<Expr> {
        if value.ty.is_number() { Ok(value.clone()) } else { self.float(value) }
    }

    pub(super) fn float(&mut self, value: &Expr) -> Result<Expr> {
        self.coerce(value.clone(), Type::Float)
    }

    pub(super) fn cast(&mut self, value: Expr, to: Type) -> Result<Expr> {
        let local = || value.calendar(TimeOperator::Local, OWN_ZONE, Type::Local);
        Ok(match (value.ty, to) {
            (from, _) if from.common(to) == Some(to) => return self.coerce(value, to),
            (Type::Float, _) if to.is_number() => value.rounded_to(to),
            (from, _) if (from.is_number() || from == Type::Bool) && to.is_number() => {
                value.typed(to)
            }
            (from, Type::Bool) if from.is_number() => {
                value.compare(Comparison::Unequal, &Expr::integer(0))
            }
            (Type::Instant, Type::Local) => local(),
            (Type::Instant, Type::Date | Type::TimeOfDay) => return self.cast(local(), to),
            (Type::Local, Type::Date) => midnight(&value, to),
            (Type::Local, Type::TimeOfDay) => {
                value.with(Binary::Subtract, &midnight(&value, Type::Local)).typed(to)
            }
            (Type::TimeOfDay, Type::Interval) => value.typed(to),
            (from, Type::Text) => {
                Expr::sqlite("text_of({0}, {1})", to, [value, Expr::integer(from as i64)])
            }
            (Type::Text, _) if value.literal_value().is_some() => {
                return self.coerce(value.typed(Type::Unknown), to);
            }
            (Type::Text, _) => {
                Expr::sqlite("value_of({0}, {1})", to, [value, Expr::integer(to as i64)])
            }
            (from, _) => {
                let cause = format!("{} does not convert to {}", from.name(), to.name());
                let hint =
                    "extract(epoch from ...) and to_timestamp convert between times and seconds";
                return Err(Problem::Type.fault(cause, hint));
            }
        })
    }

    pub(super) fn cast_to_named(&mut self, value: Expr, name: &DataType) -> Result<Expr> {
        if let DataType::Numeric(digits) | DataType::Decimal(digits) = name {
            let value = self.cast(
                value.clone(),
                if value.ty.is_whole_number() { Type::Whole } else { Type::Float },
            )?;
            return Ok(match *digits {
                ExactNumberInfo::None => value,
                ExactNumberInfo::Precision(_) => maths::round(&value, &Expr::integer(0)),
                ExactNumberInfo::PrecisionAndScale(_, scale) => {
                    maths::round(&value, &Expr::integer(scale))
                }
            });
        }
        let name = name.to_string().to_lowercase();
        let ty = match name.trim_start_matches("pg_catalog.") {
            "bool" | "boolean" => Type::Bool,
            "int" | "integer" | "int2" | "int4" | "smallint" | "oid" => Type::Integer,
            "bigint" | "int8" => Type::BigInt,
            "regtype" | "regclass" => value.ty,
            "float" | "float4" | "float8" | "real" | "double" | "double precision" => Type::Float,
            "text" | "varchar" | "character varying" | "name" => Type::Text,
            "date" => Type::Date,
            "timestamp" | "timestamp without time zone" => Type::Local,
            "timestamptz" | "timestamp with time zone" => Type::Instant,
            "time" | "time without time zone" => Type::TimeOfDay,
            "interval" => Type::Interval,
            _ => return Err(unsupported(format!("the type {name}"))),
        };
        self.cast(value, ty)
    }
}
