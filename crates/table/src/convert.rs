//! Applies a plan to records.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::AmbiguousOffset};
use priviot_error::{Code, Error};

use crate::{
    Decimal, TEXT_BYTES_MAX, Value,
    cell::{
        calendar::{Clock, Written},
        number::{self, Digits},
        time::{self, Moment},
        words,
    },
    input::Input,
    plan::{Field, Labels, NumberStyle, Plan, Reader, TimeStyle},
    record::{Cell, Form, Record, shown},
};

/// Why a cell does not fit its column.
#[derive(Clone, Copy, Debug)]
enum Misfit {
    Number,
    Digits,
    Unit,
    Bool,
    Time,
    Count,
    Clock,
    Skipped,
    NoDevice,
    TooLong,
    OutOfTime,
}

/// The state of one pass over the rows.
pub struct Converter<'a> {
    plan: &'a Plan,
    input: &'a Input,
    /// How many rows each device has had, for --interval.
    ticks: HashMap<String, i128>,
    /// For each column and device, the last time that fell in an hour which the clocks repeat.
    repeated: HashMap<(usize, String), Timestamp>,
    pub repeated_count: u64,
}

impl<'a> Converter<'a> {
    pub fn new(plan: &'a Plan, input: &'a Input) -> Self {
        Self { plan, input, ticks: HashMap::new(), repeated: HashMap::new(), repeated_count: 0 }
    }

    /// The row's values, or what makes it a bad row.
    pub fn row<'r>(&mut self, record: &'r Record) -> Result<Vec<Value<'r>>, Error> {
        let plan = self.plan;
        if let Some(problem) = &record.problem {
            if matches!(plan.fields.first(), Some(Field { reader: Reader::Ticks { .. }, .. })) {
                self.tick(record);
            }
            let hint = "correct the row, or pass --skip-bad-rows";
            return Err(self.input.error_at(Code::BadInput, record.line, problem, hint));
        }
        let mut values = Vec::with_capacity(plan.fields.len());
        for field in &plan.fields {
            if let Reader::Number(style) = &field.reader {
                let cell = record.cell(field.cell);
                if !plan.missing.matches(cell) && push_plain_number(cell.raw, style, &mut values) {
                    continue;
                }
            }
            match self.value(field, record) {
                Ok(value) => values.push(value),
                Err(misfit) => return Err(self.explain(misfit, field, record)),
            }
        }
        Ok(values)
    }

    fn value<'r>(&mut self, field: &Field, record: &'r Record) -> Result<Value<'r>, Misfit> {
        let cell = record.cell(field.cell);
        let is_missing = self.plan.missing.matches(cell);
        let read = match &field.reader {
            Reader::Ticks { start, interval } => {
                let since = interval.as_nanos().checked_mul(self.tick(record));
                let instant = since.and_then(|since| time::instant(start.as_nanosecond() + since));
                return instant.map(Value::Time).ok_or(Misfit::OutOfTime);
            }
            Reader::Label(labels) => {
                return match label(cell).filter(|_| !is_missing) {
                    Some(text) if text.len() > TEXT_BYTES_MAX => Err(Misfit::TooLong),
                    Some(text) => Ok(Value::Text(text)),
                    None if *labels == Labels::Device => Err(Misfit::NoDevice),
                    None => Ok(Value::Missing),
                };
            }
            _ if is_missing => return Ok(Value::Missing),
            Reader::Empty => {
                return label(cell).map_or(Ok(Value::Missing), |_| Err(Misfit::Number));
            }
            Reader::Number(style) => read_number(cell, style),
            Reader::Bool => {
                words::expected_boolean(cell.text()).map(Value::Bool).ok_or(Misfit::Bool)
            }
            Reader::Time(style) => self.time(field.cell, style, record),
        };
        read.or_else(
            |misfit| if words::is_missing(cell.text()) { Ok(Value::Missing) } else { Err(misfit) },
        )
    }

    fn device<'r>(&self, record: &'r Record) -> &'r str {
        self.plan.device.map_or("", |device| record.cell(self.plan.fields[device].cell).text())
    }

    /// A bad row takes its turn too, so that skipping it shifts no later time.
    fn tick(&mut self, record: &Record) -> i128 {
        let device = self.device(record);
        if let Some(count) = self.ticks.get_mut(device) {
            *count += 1;
            return *count;
        }
        self.ticks.insert(device.to_owned(), 0);
        0
    }

    fn time(
        &mut self,
        index: usize,
        style: &TimeStyle,
        record: &Record,
    ) -> Result<Value<'static>, Misfit> {
        let cell = record.cell(index);
        let mut moment = match Written::parse(cell.text()) {
            Some(written) => {
                let date =
                    style.order.map_or_else(|| written.only_date(), |order| written.date(order));
                date.and_then(|date| Moment::of(date, written.clock)).ok_or(Misfit::Time)?
            }
            None => {
                let digits =
                    style.counts.and_then(|mark| digits(cell, mark)).ok_or(Misfit::Time)?;
                Moment::counted(&digits, style.unit).ok_or(Misfit::Count)?
            }
        };
        if let Some(cell) = style.clock.map(|index| record.cell(index)) {
            if words::is_missing(cell.text()) || self.plan.missing.matches(cell) {
                return Ok(Value::Missing);
            }
            let clock = Clock::parse(cell.text()).ok_or(Misfit::Clock)?;
            let date = match moment {
                Moment::Local(local) if local == local.start_of_day() => local.date(),
                _ => return Err(Misfit::Time),
            };
            moment = Moment::of(date, Some(clock)).ok_or(Misfit::Time)?;
        }
        match moment {
            Moment::Instant(instant) => Ok(Value::Time(instant)),
            Moment::Local(local) => self.place(local, index, record).map(Value::Time),
        }
    }

    /// In the hour that the clocks repeat, times take the first offset until one fails to advance.
    fn place(
        &mut self,
        local: DateTime,
        index: usize,
        record: &Record,
    ) -> Result<Timestamp, Misfit> {
        let candidates = self.plan.zone.to_ambiguous_timestamp(local);
        match candidates.offset() {
            // Some zones skip midnight, and a bare date there still means the start of that day.
            AmbiguousOffset::Gap { .. } if local != local.start_of_day() => Err(Misfit::Skipped),
            AmbiguousOffset::Fold { .. } => {
                let earlier = candidates.earlier().map_err(|_| Misfit::Time)?;
                let key = (index, self.device(record).to_owned());
                let is_second = self.repeated.get(&key).is_some_and(|&last| {
                    last >= earlier && last.duration_since(earlier) < SignedDuration::from_hours(3)
                });
                let instant =
                    if is_second { candidates.later().unwrap_or(earlier) } else { earlier };
                self.repeated.insert(key, instant);
                self.repeated_count += 1;
                Ok(instant)
            }
            _ => candidates.compatible().map_err(|_| Misfit::Time),
        }
    }

    #[cold]
    fn explain(&self, misfit: Misfit, field: &Field, record: &Record) -> Error {
        let cell = match (misfit, field.reader) {
            (Misfit::Clock, Reader::Time(TimeStyle { clock: Some(clock), .. })) => clock,
            _ => field.cell,
        };
        let (name, text) = (shown(&field.name), shown(record.cell(cell).text()));
        let missing = format!("pass --missing {text} if it means no value");
        let as_text = format!("pass --text {name} to keep the column as it is written");
        let (cause, remedy) = match misfit {
            Misfit::Number => (
                "is not a number",
                format!("{missing}, --category {name} if the column holds labels"),
            ),
            Misfit::Digits => ("has more digits than a number can keep", as_text),
            Misfit::Unit => ("does not have the unit of the column's other cells", as_text),
            Misfit::Bool => ("is neither true nor false", missing),
            Misfit::Time => (
                "is not a time like the column's others",
                format!("{missing}, --date-order if day and month are swapped"),
            ),
            Misfit::Count => (
                "is not a plausible Unix time or day number",
                format!("{missing}, --time-unit to say what it counts"),
            ),
            Misfit::Clock => ("is not a time of day", missing),
            Misfit::Skipped => (
                "falls in the hour that the clocks skip",
                "pass a fixed offset such as --timezone +01:00".to_owned(),
            ),
            Misfit::NoDevice => ("names no device", "fill it in".to_owned()),
            Misfit::TooLong => {
                ("is longer than the limit of 16,000 bytes", "shorten it".to_owned())
            }
            Misfit::OutOfTime => (
                "is in a row whose time would pass the year 9999",
                "pass a shorter --interval".to_owned(),
            ),
        };
        let code = if matches!(misfit, Misfit::TooLong) { Code::Limit } else { Code::BadInput };
        code.error(
            format!("{}, line {}, column {name}: {text} {cause}", self.input.label, record.line),
            format!("{remedy}, or use --skip-bad-rows"),
        )
    }
}

/// A quoted label is taken as written, so "NA" in quotes is not missing.
fn label(cell: Cell<'_>) -> Option<&str> {
    match (cell.form, cell.text()) {
        _ if cell.raw.is_empty() => None,
        (Form::Quoted, _) => Some(words::unescape_formula(cell.raw)),
        (Form::String, _) => Some(cell.raw),
        (_, text) => (!words::is_missing_label(text)).then_some(text),
    }
}

fn digits(cell: Cell<'_>, mark: Decimal) -> Option<Digits> {
    Digits::parse(cell.text(), if cell.form == Form::Number { Decimal::Point } else { mark })
}

/// The fast path, which nearly every cell of a large file takes.
#[inline]
fn push_plain_number(text: &str, style: &NumberStyle, values: &mut Vec<Value<'_>>) -> bool {
    let text = text.trim_ascii();
    if style.is_integer {
        text.parse().map(|integer| values.push(Value::Integer(integer))).is_ok()
    } else {
        style.decimal != Some(Decimal::Comma)
            && number::plain(text).map(|number| values.push(Value::Number(number))).is_some()
    }
}

fn read_number(cell: Cell<'_>, style: &NumberStyle) -> Result<Value<'static>, Misfit> {
    let digits = digits(cell, style.decimal.unwrap_or(Decimal::Point));
    let digits =
        digits.filter(|digits| style.has_groups || !digits.grouped).ok_or(Misfit::Number)?;
    if digits.unit.is_some() && digits.unit != style.unit {
        return Err(Misfit::Unit);
    }
    let value = if style.is_integer {
        digits.integer().map(Value::Integer)
    } else {
        digits.float().map(Value::Number)
    };
    value.ok_or(Misfit::Digits)
}
