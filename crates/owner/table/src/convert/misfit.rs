//! Why a cell does not fit its column, and what to do about it.

use priviot_error::{Code, Error, shown};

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
        let missing = format!("pass --missing {text} if it means no value");
        let as_text = format!("pass --text {name} to keep the column as it is written");
        let (cause, remedy) = match self {
            Misfit::Number => (
                "is not a number",
                format!(
                    "{missing}, --category {name} if the column holds labels, --long NAME,VALUE if the rows hold several quantities"
                ),
            ),
            Misfit::Digits => ("has more digits than a number can keep", as_text),
            Misfit::Unit => (
                "has a unit that does not convert to that of the column's other cells",
                format!("{as_text}, --long NAME,VALUE if the rows hold several quantities"),
            ),
            Misfit::Zone => (
                "is in a zone whose name leaves its offset open",
                "pass --timezone with a name such as America/Chicago, or an offset such as -06:00"
                    .to_owned(),
            ),
            Misfit::Parts => (
                "is part of a date or time that does not exist",
                "pass --no-time-column if the columns are no time".to_owned(),
            ),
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
        let code = if matches!(self, Misfit::TooLong) { Code::Limit } else { Code::BadInput };
        code.error(
            format!("{}, line {}, column {name}: {text} {cause}", input.label, record.line),
            format!("{remedy}, or use --skip-bad-rows"),
        )
    }
}
