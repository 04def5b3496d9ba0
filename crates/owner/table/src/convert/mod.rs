//! Applies a plan to records.

mod clock_changes;
mod misfit;
mod time;

use std::collections::HashMap;

use priviot_error::{Code, Error, setting::SKIP_BAD_ROWS};

pub use self::clock_changes::{ClockChanges, Verdicts};
use self::misfit::Misfit;
use crate::{
    Decimal, TEXT_BYTES_MAX, Value,
    cell::{
        number::{self, Digits},
        words,
    },
    input::Input,
    plan::{Field, Labels, NumberStyle, Plan, Reader},
    record::{Cell, Form, Record},
};

/// The state of one pass over the rows.
pub struct Converter<'a> {
    plan: &'a Plan,
    input: &'a Input,
    /// How many rows each device has had, for --interval.
    ticks: HashMap<String, i128>,
    pub clock_changes: ClockChanges<'a>,
}

impl<'a> Converter<'a> {
    /// A first pass has no `verdicts`, and gathers what they are made from.
    pub fn new(plan: &'a Plan, input: &'a Input, verdicts: Option<&'a Verdicts>) -> Self {
        Self { plan, input, ticks: HashMap::new(), clock_changes: ClockChanges::new(verdicts) }
    }

    /// The row's values, or what makes it a bad row.
    pub fn row<'r>(&mut self, record: &'r Record) -> Result<Vec<Value<'r>>, Error> {
        let plan = self.plan;
        if let Some(problem) = &record.problem {
            if matches!(plan.fields.first(), Some(Field { reader: Reader::Ticks { .. }, .. })) {
                self.tick(record);
            }
            let hint = format!("correct the row, or pass {SKIP_BAD_ROWS}");
            return Err(self.input.error_at(Code::BadInput, record.line, problem, hint));
        }
        let mut values = Vec::with_capacity(plan.fields.len());
        for field in &plan.fields {
            if let Reader::Number(style @ NumberStyle { unit_cell: None, .. }) = &field.reader {
                let cell = record.cell(field.cell);
                if !plan.missing.matches(cell) && push_plain_number(cell.raw, style, &mut values) {
                    continue;
                }
            }
            match self.value(field, record) {
                Ok(value) => values.push(value),
                Err(misfit) => return Err(misfit.explain(self.input, field, record)),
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
                let instant =
                    since.and_then(|since| priviot_senml::instant(start.as_nanosecond() + since));
                return instant.map(Value::Time).ok_or(Misfit::OutOfTime);
            }
            Reader::Parts(parts) => return self.time_from_parts(field, parts, record),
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
            Reader::Number(style) => read_number(field, style, record),
            Reader::Bool => {
                words::expected_boolean(cell.text()).map(Value::Bool).ok_or(Misfit::Bool)
            }
            Reader::Time(style) => self.time(field, style, record),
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

pub fn digits(cell: Cell<'_>, mark: Decimal) -> Option<Digits> {
    Digits::parse(cell.text(), if cell.form == Form::Number { Decimal::Point } else { mark })
}

/// The fast path, which nearly every cell of a large file takes.
#[inline]
fn push_plain_number(text: &str, style: &NumberStyle, values: &mut Vec<Value<'_>>) -> bool {
    let text = text.trim_ascii();
    if style.is_integer {
        text.parse().map(|integer| values.push(Value::Integer(integer))).is_ok()
    } else {
        let number = match style.decimal {
            Some(Decimal::Comma) => number::plain_with_comma(text),
            _ => number::plain(text),
        };
        number.map(|number| values.push(Value::Number(number))).is_some()
    }
}

fn read_number(
    field: &Field,
    style: &NumberStyle,
    record: &Record,
) -> Result<Value<'static>, Misfit> {
    let digits = digits(record.cell(field.cell), style.decimal.unwrap_or(Decimal::Point));
    let digits =
        digits.filter(|digits| style.has_groups || !digits.grouped).ok_or(Misfit::Number)?;
    let beside = style
        .unit_cell
        .map(|cell| record.cell(cell).text())
        .filter(|unit| !words::is_missing(unit));
    let unit = digits.unit.or(beside);
    if unit.is_some() && unit != field.unit.as_deref() {
        let conversion =
            field.unit.as_deref().and_then(|usual| priviot_unit::conversion(unit, Some(usual)));
        let conversion = conversion.filter(|_| style.converts).ok_or(Misfit::Unit)?;
        return Ok(Value::Number(conversion.apply(digits.value)));
    }
    let value = if style.is_integer {
        digits.integer().map(Value::Integer)
    } else {
        digits.float().map(Value::Number)
    };
    value.ok_or(Misfit::Digits)
}
