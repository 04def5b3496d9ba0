//! Why a cell does not fit its column, and what to do about it.

use priviot_error::{
    Code, Error,
    setting::{
        CATEGORY, DATE_ORDER, INTERVAL, LONG, MISSING, NO_TIME_COLUMN, SKIP_BAD_ROWS, TEXT,
        TIME_UNIT, TIMEZONE,
    },
    shown,
};

use crate::{
    input::Input,
    plan::{Field, Reader, TimeStyle},
    record::Record,
};

#[derive(Clone, Copy, Debug)]
pub enum Misfit {
    Number,
    Digits,
    Unit,
    Bool,
    Time,
    Count,
    Clock,
    Zone,
    Parts,
    Skipped,
    NoDevice,
    TooLong,
    OutOfTime,
}

impl Misfit {
    #[cold]
    pub fn explain(self, input: &Input, field: &Field, record: &Record) -> Error {
        let cell = match (self, field.reader) {
            (Misfit::Clock, Reader::Time(TimeStyle { clock: Some(clock), .. })) => clock,
            _ => field.cell,
        };
        let name = shown(&field.name);
        let text = shown(record.cell(cell).text());
        let missing = format!("pass {} if it means no value", MISSING.to(&text));
        let as_text = format!("pass {} to keep the column as it is written", TEXT.to(&name));
        let (cause, remedy) = match self {
            Misfit::Number => (
                "is not a number",
                format!(
                    "{missing}, {} if the column holds labels, {} if the rows hold several quantities",
                    CATEGORY.to(&name),
                    LONG.to("NAME,VALUE")
                ),
            ),
            Misfit::Digits => ("has more digits than a number can keep", as_text),
            Misfit::Unit => (
                "has a unit that does not convert to that of the column's other cells",
                format!("{as_text}, {} if the rows hold several quantities", LONG.to("NAME,VALUE")),
            ),
            Misfit::Zone => (
                "is in a zone whose name leaves its offset open",
                format!(
                    "pass {TIMEZONE} with a name such as America/Chicago, or an offset such as -06:00"
                ),
            ),
            Misfit::Parts => (
                "is part of a date or time that does not exist",
                format!("pass {NO_TIME_COLUMN} if the columns are no time"),
            ),
            Misfit::Bool => ("is neither true nor false", missing),
            Misfit::Time => (
                "is not a time like the column's others",
                format!("{missing}, {DATE_ORDER} if day and month are swapped"),
            ),
            Misfit::Count => (
                "is not a plausible Unix time or day number",
                format!("{missing}, {TIME_UNIT} to say what it counts"),
            ),
            Misfit::Clock => ("is not a time of day", missing),
            Misfit::Skipped => (
                "falls in the hour that the clocks skip",
                format!("pass a fixed offset such as {}", TIMEZONE.to("+01:00")),
            ),
            Misfit::NoDevice => ("names no device", "fill it in".to_owned()),
            Misfit::TooLong => {
                ("is longer than the limit of 16,000 bytes", "shorten it".to_owned())
            }
            Misfit::OutOfTime => (
                "is in a row whose time would pass the year 9999",
                format!("pass a shorter {INTERVAL}"),
            ),
        };
        let code = if matches!(self, Misfit::TooLong) { Code::Limit } else { Code::BadInput };
        code.error(
            format!("{}, line {}, column {name}: {text} {cause}", input.label, record.line),
            format!("{remedy}, or use {SKIP_BAD_ROWS}"),
        )
    }
}
