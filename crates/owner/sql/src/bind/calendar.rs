//! Functions of times.

use std::num::{NonZeroU32, NonZeroU64};

use priviot_error::{Error, shown};
use priviot_learn::{
    DAY, HOUR, Period, SECOND,
    expression::{Binary, Comparison, Part, TimeOperator, Unary},
};

use super::{Binder, casts};
use crate::{
    Interval, Problem, Type, Value,
    fault::{Result, unsupported},
    pattern::{FIELDS, Pattern},
    tree::{Expr, Gaps, Kind, OWN_ZONE, UTC, ZoneId},
};

pub const NAMES: [&str; 15] = [
    "current_date",
    "current_timestamp",
    "date",
    "date_bin",
    "date_part",
    "date_trunc",
    "extract",
    "localtimestamp",
    "make_date",
    "now",
    "time_bucket",
    "time_bucket_gapfill",
    "timezone",
    "to_char",
    "to_timestamp",
];
/// Monday, the third of January 2000, from which TimescaleDB and DuckDB count buckets.
const BUCKET_ORIGIN: i64 = 10_959 * DAY;
const PARTS: [(&str, Part); 10] = [
    ("year", Part::Year),
    ("quarter", Part::Quarter),
    ("month", Part::Month),
    ("day", Part::Day),
    ("hour", Part::Hour),
    ("minute", Part::Minute),
    ("dow", Part::DayOfWeek),
    ("doy", Part::DayOfYear),
    ("week", Part::IsoWeek),
    ("isoyear", Part::IsoYear),
];

impl Binder<'_> {
    /// None if there is no such function of so many arguments.
    pub(super) fn of_calendar(&mut self, name: &str, arguments: &[Expr]) -> Result<Option<Expr>> {
        let now = Expr::literal(self.now.as_microsecond(), Type::Instant);
        Ok(Some(match (name, arguments) {
            ("now" | "current_timestamp" | "transaction_timestamp" | "statement_timestamp", []) => {
                now
            }
            ("current_date", []) => self.cast(now, Type::Date)?,
            ("localtimestamp", []) => self.cast(now, Type::Local)?,
            ("date", [time]) => self.cast(time.clone(), Type::Date)?,
            ("to_timestamp", [seconds]) => {
                self.float(seconds)?.times(&Expr::float(1e6)).rounded_to(Type::Instant)
            }
            ("make_date", [_, _, _]) => {
                let parts = arguments
                    .iter()
                    .map(|own| self.coerce(own.clone(), Type::Whole))
                    .collect::<Result<Vec<_>>>()?;
                self.cast(
                    Expr::sqlite("printf('%04d-%02d-%02d', {0}, {1}, {2})", Type::Text, parts),
                    Type::Date,
                )?
            }
            ("timezone", [zone, time]) => {
                let time = self.time(time)?;
                let zone = self.named_zone(zone)?;
                match time.ty {
                    Type::Instant => time.calendar(TimeOperator::Local, zone, Type::Local),
                    _ => time.calendar(TimeOperator::Instant, zone, Type::Instant),
                }
            }
            ("extract" | "date_part", [field, time]) => {
                let part = match self.fixed_text(field)? {
                    Some(field) => self.extract(&field.to_lowercase(), time)?,
                    None => Expr::null(Type::Float),
                };
                if name == "extract" { part } else { part.typed(Type::Float) }
            }
            ("date_trunc", [unit, time, zone @ ..]) if zone.len() <= 1 => {
                let time = self.time(time)?;
                let time =
                    if time.ty == Type::Date { self.coerce(time, Type::Instant)? } else { time };
                let zone = zone.first().map_or(Ok(zone_of(&time)), |zone| self.named_zone(zone))?;
                let Some(name) = self.fixed_text(unit)? else {
                    return Ok(Some(Expr::null(time.ty)));
                };
                let units = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"];
                let unit = Interval::unit(&name.to_lowercase()).ok_or_else(|| {
                    Problem::Value.of(Error::unknown_name("unit", &name, units)).at(unit.place)
                })?;
                time.calendar(TimeOperator::Start(period(unit)?), zone, time.ty)
            }
            ("date_bin", [width, time, origin]) => self.date_bin(width, time, origin)?,
            ("time_bucket", [width, time]) => self.time_bucket(width, time, None)?,
            ("time_bucket", [width, time, zone]) => self.time_bucket(width, time, Some(zone))?,
            ("time_bucket_gapfill", [width, time, rest @ ..]) if rest.len() <= 3 => {
                let (zone, bounds) = rest.split_at(rest.len() % 2);
                let period = self.time_bucket(width, time, zone.first())?;
                let bounds = [Comparison::AtLeast, Comparison::Less].into_iter().zip(bounds);
                let bounds = bounds.map(|(comparison, bound)| {
                    self.compared(time.clone(), comparison, bound.clone())
                });
                let gaps = Gaps {
                    period: period.clone(),
                    time: time.clone(),
                    bounds: bounds.collect::<Result<_>>()?,
                };
                if self.scope().gaps.replace(gaps).is_some_and(|earlier| earlier.period != period) {
                    return Err(unsupported("a second time_bucket_gapfill in one query"));
                }
                period
            }
            ("to_char", [time, pattern]) => self.spelled_time(time, pattern)?,
            _ => return Ok(None),
        }))
    }

    fn time(&mut self, value: &Expr) -> Result<Expr> {
        if value.ty.is_time() {
            Ok(value.clone())
        } else {
            self.coerce(value.clone(), Type::Instant)
        }
    }

    /// None for null, and for a parameter whose value comes later.
    fn fixed_text(&mut self, value: &Expr) -> Result<Option<String>> {
        match self.coerce(value.clone(), Type::Text)?.kind() {
            Kind::Literal(own) => Ok(own.text().map(String::from)),
            Kind::Parameter(_) => Ok(None),
            _ => Err(unsupported("anything but a quoted text here").at(value.place)),
        }
    }

    pub(super) fn fixed_interval(&mut self, value: &Expr) -> Result<Interval> {
        match self.coerce(value.clone(), Type::Interval)?.kind() {
            Kind::Interval(interval) => Ok(*interval),
            Kind::Parameter(_) => Ok(Interval::of_length(HOUR)),
            _ => Err(unsupported("anything but a fixed interval here").at(value.place)),
        }
    }

    fn named_zone(&mut self, name: &Expr) -> Result<ZoneId> {
        let text = self.fixed_text(name)?;
        if text.as_ref().is_some_and(|text| text.contains(['+', '-']) && !text.contains('/')) {
            let cause = "PostgreSQL and ISO 8601 read the sign of an offset in opposite ways";
            return Err(Problem::Value
                .fault(cause, "name the zone, as in 'Europe/Berlin'")
                .at(name.place));
        }
        text.map_or(Ok(OWN_ZONE), |text| self.zone(&text)).map_err(|fault| fault.at(name.place))
    }

    fn extract(&mut self, field: &str, time: &Expr) -> Result<Expr> {
        let is_length = matches!(time.ty, Type::Interval | Type::TimeOfDay);
        let time = if is_length { time.clone() } else { self.time(time)? };
        let whole = time.typed(Type::BigInt);
        let length = |microseconds| Expr::literal(microseconds, Type::BigInt);
        let count = |unit, within| {
            Expr::new(
                Kind::Quotient,
                Type::Whole,
                [whole.with(Binary::Remainder, &length(within)), length(unit)],
            )
        };
        let part = |part| time.calendar(TimeOperator::Part(part), zone_of(&time), Type::Whole);
        Ok(match field.strip_suffix('s').unwrap_or(field) {
            "epoch" => time.over(&Expr::float(1e6)),
            "second" if is_length => {
                whole.with(Binary::Remainder, &length(60 * SECOND)).over(&Expr::float(1e6))
            }
            "minute" if is_length => count(60 * SECOND, HOUR),
            "hour" if is_length => count(HOUR, DAY),
            "day" if is_length => count(DAY, i64::MAX),
            _ if is_length => {
                return Err(unsupported(format!("the {field} of {}", time.ty.name())));
            }
            "second" => into_minute(&time).over(&Expr::float(1e6)),
            "millisecond" => into_minute(&time).over(&Expr::float(1e3)),
            "microsecond" => into_minute(&time),
            "isodow" => part(Part::DayOfWeek)
                .plus(&Expr::integer(6))
                .with(Binary::Remainder, &Expr::integer(7))
                .plus(&Expr::integer(1)),
            name => match PARTS.into_iter().find(|(own, _)| *own == name) {
                Some((_, found)) => part(found),
                None => {
                    let known = PARTS
                        .map(|(name, _)| name)
                        .into_iter()
                        .chain(["second", "epoch", "isodow"]);
                    return Err(Problem::Value.of(Error::unknown_name(
                        "part of a time",
                        field,
                        known,
                    )));
                }
            },
        })
    }

    /// As in PostgreSQL, periods of one length from an origin.
    fn date_bin(&mut self, width: &Expr, time: &Expr, origin: &Expr) -> Result<Expr> {
        let interval = self.fixed_interval(width)?;
        let Period::Microseconds(width) =
            period(interval).map_err(|fault| fault.at(width.place))?
        else {
            let fault =
                Problem::Value.fault("date_bin takes no months", "use time_bucket or date_trunc");
            return Err(fault.at(width.place));
        };
        let time = self.time(time)?;
        let [time, origin] = self.alike([time.typed(time.ty.max(Type::Local)), origin.clone()])?;
        Ok(match origin.literal_value() {
            Some(&Value::Integer(origin)) => {
                time.calendar(TimeOperator::Bin { origin, width }, UTC, time.ty)
            }
            _ => time
                .minus(&origin)
                .calendar(TimeOperator::Bin { origin: 0, width }, UTC, time.ty)
                .plus(&origin),
        })
    }

    fn time_bucket(&mut self, width: &Expr, time: &Expr, zone: Option<&Expr>) -> Result<Expr> {
        let time = self.time(time)?;
        let named = zone.map(|zone| self.named_zone(zone)).transpose()?;
        let zone = named.filter(|_| time.ty == Type::Instant).unwrap_or(zone_of(&time));
        let period = period(self.fixed_interval(width)?).map_err(|fault| fault.at(width.place))?;
        let bin = |origin, width| TimeOperator::Bin { origin, width };
        let length = |width: NonZeroU64| width.get() as i64;
        Ok(match period {
            Period::Microseconds(width)
                if length(width) % DAY == 0 && (7 * DAY) % length(width) != 0 =>
            {
                let day =
                    casts::midnight(&time.calendar(TimeOperator::Local, zone, time.ty), time.ty);
                day.calendar(bin(BUCKET_ORIGIN, width), UTC, time.ty).calendar(
                    TimeOperator::Instant,
                    zone,
                    time.ty,
                )
            }
            Period::Microseconds(width) if length(width) % DAY != 0 && DAY % length(width) != 0 => {
                let origin = TimeOperator::Instant.of(&self.zones[zone].clock, BUCKET_ORIGIN);
                time.calendar(bin(origin.unwrap_or(BUCKET_ORIGIN), width), UTC, time.ty)
            }
            _ => time.calendar(TimeOperator::Start(period), zone, time.ty),
        })
    }

    fn spelled_time(&mut self, time: &Expr, pattern: &Expr) -> Result<Expr> {
        let time = self.time(time)?;
        let Some(text) = self.fixed_text(pattern)? else { return Ok(Expr::null(Type::Text)) };
        let pattern = Pattern::parse(&text).ok_or_else(|| {
            let hint = format!(
                "use {}, and put other letters in double quotes",
                FIELDS.map(|own| own.spelling).join(", ")
            );
            Problem::Unsupported
                .fault(format!("to_char cannot write {}", shown(&text)), hint)
                .at(pattern.place)
        })?;
        let mut packed = Expr::literal(0, Type::Whole).only_if(&time.is_present());
        for field in pattern.fields() {
            let value = match field.part {
                Some(part) => time.calendar(TimeOperator::Part(part), zone_of(&time), Type::Whole),
                None => into_minute(&time)
                    .over(&Expr::float(1e6))
                    .apply(Unary::Floor)
                    .held_as(Type::Whole),
            };
            packed = packed.times(&Expr::integer(field.radix)).plus(&value);
        }
        Ok(Expr::new(Kind::Pattern(pattern.into()), Type::Text, [packed]))
    }
}

/// The clock that tells the parts of a time. One that is local already needs no offset.
fn zone_of(time: &Expr) -> ZoneId {
    if time.ty == Type::Instant { OWN_ZONE } else { UTC }
}

/// The microseconds since the minute began.
fn into_minute(time: &Expr) -> Expr {
    let minute = Expr::literal(60 * SECOND, Type::Whole);
    time.typed(Type::Whole)
        .with(Binary::Remainder, &minute)
        .plus(&minute)
        .with(Binary::Remainder, &minute)
}

fn period(interval: Interval) -> Result<Period> {
    let period = match interval {
        Interval { months: 0, .. } => Period::of_length(interval.length()),
        Interval { months, days: 0, microseconds: 0 } => {
            months.try_into().ok().and_then(NonZeroU32::new).map(Period::Months)
        }
        _ => None,
    };
    period.ok_or_else(|| {
        Problem::Value.fault("this is no period", "give a positive length, or whole months")
    })
}
