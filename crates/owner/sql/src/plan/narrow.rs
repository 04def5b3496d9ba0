//! Which devices and times a query's conditions leave. Only their keys are released.

use std::ops::Range;

use jiff::Timestamp;
use priviot_engine::Timeline;
use priviot_learn::{
    DAY, HOUR, Period,
    expression::{Binary, Comparison, Part, TimeOperator, Unary},
};
use priviot_readings::{Query, Scope};

use super::{Planner, lower::columns_of, reading::Reading};
use crate::{
    Type, Value,
    fault::Result,
    tables::{Origin, Table},
    tree::{Expr, Id, Kind, OWN_ZONE},
};

/// As far as an `f64` tells microseconds apart: from 1684 to 2255.
pub const ALL_TIMES: Range<i64> = -(1 << 53)..1 << 53;

/// A function of a row's time that never falls.
type Rising<'a> = Box<dyn Fn(f64) -> f64 + 'a>;

impl<'a> Planner<'a> {
    /// With no fields yet.
    pub(super) fn narrowed(
        &mut self,
        id: Id,
        table: &Table,
        conditions: &[Expr],
    ) -> Result<Reading> {
        let mut scope =
            Scope { timezone: Some(self.zones[OWN_ZONE].name.clone()), ..Scope::of(&table.stream) };
        let query = Query::new(self.analytics.readings.catalogue(), &scope)?;
        let names = &query.devices;
        let mut are_wanted = vec![true; names.len()];
        for condition in conditions {
            let read = Vec::from_iter(columns_of(condition, id).unwrap_or_default());
            let (&[index], false) = (&read[..], self.is_unknown(condition)) else { continue };
            let column = &table.columns[index];
            let label = query.labels.iter().find(|label| label.column.name == column.name);
            let levels = match (column.origin, label) {
                (Origin::Device, _) => names.clone(),
                (Origin::Label, Some(label)) => {
                    label.column.levels().iter().map(String::as_str).collect()
                }
                _ => continue,
            };
            let passes = Vec::from_iter(
                self.for_levels(condition, id, &[(index, levels)])?
                    .iter()
                    .map(|own| *own == Value::Integer(1)),
            );
            let timelines = label
                .and_then(|label| label.timelines.as_ref())
                .filter(|_| column.origin == Origin::Label);
            for (device, is_wanted) in are_wanted.iter_mut().enumerate() {
                *is_wanted &= timelines
                    .map_or_else(|| passes[device + 1], |all| ever_passes(&all[device], &passes));
            }
        }
        let mut times = ALL_TIMES;
        for (index, _) in table
            .columns
            .iter()
            .enumerate()
            .filter(|(_, own)| own.origin == Origin::Time && query.has_time())
        {
            times = shared(times, self.times(conditions, &Expr::column(id, index, Type::Instant))?);
        }

        let wanted = Vec::from_iter(
            names.iter().zip(are_wanted).filter(|(_, is)| *is).map(|(name, _)| name.to_string()),
        );
        let devices = [if times.is_empty() { 0 } else { wanted.len() }, names.len()];
        if devices[0] > 0 {
            let bound = |time: i64, open: i64| {
                Timestamp::from_microsecond(time).ok().filter(|_| time != open)
            };
            scope.from = bound(times.start, ALL_TIMES.start);
            scope.to = bound(times.end, ALL_TIMES.end);
            scope.devices = if devices[0] < devices[1] { wanted } else { Vec::new() };
        }
        Ok(Reading { scope, devices, fields: Vec::new(), scan: None, obstacle: None })
    }

    pub(super) fn query<'s>(&self, reading: &'s Reading) -> Result<Query<'s>>
    where
        'a: 's,
    {
        let mut query = Query::new(self.analytics.readings.catalogue(), &reading.scope)?;
        if reading.devices[0] == 0 {
            query.parts.clear();
        }
        Ok(query)
    }

    /// Outside of these, `time` fails one of the conditions.
    pub(super) fn times(&mut self, conditions: &[Expr], time: &Expr) -> Result<Range<i64>> {
        conditions
            .iter()
            .try_fold(ALL_TIMES, |times, own| Ok(shared(times, self.times_of(own, time)?)))
    }

    fn times_of(&mut self, condition: &Expr, time: &Expr) -> Result<Range<i64>> {
        let (comparison, varying, fixed) = match (condition.kind(), condition.arguments()) {
            (Kind::Binary(Binary::And), both) => return self.times(both, time),
            (Kind::Binary(Binary::Or), [left, right]) => {
                let [left, right] = [self.times_of(left, time)?, self.times_of(right, time)?];
                return Ok(left.start.min(right.start)..left.end.max(right.end));
            }
            (&Kind::Binary(Binary::Compare(own)), [left, right]) if right.is_constant() => {
                (own, left, right)
            }
            (&Kind::Binary(Binary::Compare(own)), [left, right]) if left.is_constant() => {
                (own.mirrored(), right, left)
            }
            _ => return Ok(ALL_TIMES),
        };
        let Some(rising) = self.rising(varying, time) else { return Ok(ALL_TIMES) };
        let Some(bound) = self.constant(fixed)?.number() else { return Ok(ALL_TIMES) };
        let reaches = first_time(|time| rising(time) >= bound);
        let passes = first_time(|time| rising(time) > bound);
        Ok(match comparison {
            Comparison::Less => ALL_TIMES.start..reaches,
            Comparison::AtMost => ALL_TIMES.start..passes,
            Comparison::Equal => reaches..passes,
            Comparison::AtLeast => reaches..ALL_TIMES.end,
            Comparison::Greater => passes..ALL_TIMES.end,
            Comparison::Unequal => ALL_TIMES,
        })
    }

    fn rising(&self, value: &Expr, time: &Expr) -> Option<Rising<'a>> {
        if value == time {
            return Some(Box::new(|time| time));
        }
        let (mut inner, rest) = value.arguments().split_first()?;
        let number = rest.first().and_then(|own| own.literal_value()?.number());
        let outer: Rising<'a> = match (value.kind(), number) {
            (Kind::Binary(Binary::Add), Some(number)) => Box::new(move |x| x + number),
            (Kind::Binary(Binary::Subtract), Some(number)) => Box::new(move |x| x - number),
            (Kind::Binary(Binary::Multiply), Some(number)) if number > 0.0 => {
                Box::new(move |x| x * number)
            }
            (Kind::Binary(Binary::Divide), Some(number)) if number > 0.0 => {
                Box::new(move |x| x / number)
            }
            (Kind::Unary(Unary::Floor), _) => Box::new(f64::floor),
            (&Kind::Calendar(operator, zone), _) if never_falls(operator) => {
                let mut steps = vec![(operator, &self.zones[zone].clock)];
                // A local time falls when the clocks go back, but its day does not.
                if let (&Kind::Calendar(TimeOperator::Local, zone), true) =
                    (inner.kind(), is_of_days(operator))
                {
                    steps.insert(0, (TimeOperator::Local, &self.zones[zone].clock));
                    inner = &inner.arguments()[0];
                }
                Box::new(move |time| {
                    let found = steps
                        .iter()
                        .try_fold(time as i64, |time, (own, clock)| own.of(clock, time));
                    found.map_or(time, |found| found as f64)
                })
            }
            _ => return None,
        };
        let inner = self.rising(inner, time)?;
        Some(Box::new(move |time| outer(inner(time))))
    }
}

fn is_of_days(operator: TimeOperator) -> bool {
    match operator {
        TimeOperator::Start(Period::Microseconds(length)) => length.get() % DAY as u64 == 0,
        TimeOperator::Start(Period::Months(_)) | TimeOperator::Part(Part::Year) => true,
        _ => false,
    }
}

fn never_falls(operator: TimeOperator) -> bool {
    match operator {
        TimeOperator::Start(Period::Microseconds(length)) if HOUR as u64 % length == 0 => true,
        TimeOperator::Bin { .. } => true,
        other => is_of_days(other),
    }
}

/// From which on it holds.
fn first_time(holds: impl Fn(f64) -> bool) -> i64 {
    let Range { mut start, mut end } = ALL_TIMES;
    while start < end {
        let middle = start + (end - start) / 2;
        if holds(middle as f64) { end = middle } else { start = middle + 1 }
    }
    start
}

fn shared(one: Range<i64>, other: Range<i64>) -> Range<i64> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// `passes` is for no level, and then for each.
fn ever_passes(timeline: &Timeline, passes: &[bool]) -> bool {
    let starts_unlabelled = timeline.first().is_none_or(|(from, _)| *from > i64::MIN);
    let mut levels =
        timeline.iter().map(|(_, level)| *level).chain(starts_unlabelled.then_some(None));
    levels.any(|level| passes[level.map_or(0, |level| level as usize + 1)])
}
