//! Streams the cells of one sheet of an xlsx workbook.

use std::{
    fmt::Display,
    io::{self, BufReader, Read},
    ops::ControlFlow,
};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use priviot_error::{Code, Error, Result, name_key, setting::SHEET, shown};

use crate::{
    COLUMNS_MAX, RECORD_BYTES_MAX,
    input::{Input, Stored},
    record::{Form, Record, Visit},
};

/// Sheets are streamed. The other parts, the shared strings above all, are held in memory.
const SHEETS_BYTES_MAX: u64 = 4 << 30;
const HELD_BYTES_MAX: u64 = 256 << 20;

#[derive(Debug)]
pub struct Sheet {
    pub name: String,
}

impl Sheet {
    /// The sheet named `wanted`, or else the only visible one with a table in it.
    pub fn choose(input: &Input, wanted: Option<&str>) -> Result<Self> {
        check_expansion(input)?;
        let mut book = open(input)?;
        let mut sheets = book.sheets_metadata().to_vec();
        if let Some(wanted) = wanted {
            let named = sheets.iter().find(|sheet| name_key(&sheet.name) == name_key(wanted));
            let numbered = || sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
            let sheet = named.or_else(numbered).ok_or_else(|| {
                let error =
                    Error::unknown_name("sheet", wanted, sheets.iter().map(|s| s.name.as_str()));
                input.error(error.code, error.cause, error.hint)
            })?;
            return Ok(Self { name: sheet.name.clone() });
        }
        sheets.retain(|sheet| {
            sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
        });
        let mut candidates = Vec::new();
        for sheet in sheets {
            let sheet = Self { name: sheet.name };
            let mut rows = 0;
            let mut values = 0;
            sheet.read(&mut book, input, &mut |row| {
                rows += 1;
                values += usize::from(
                    row.extent() > 1 || row.cells().any(|cell| cell.form == Form::Number),
                );
                Ok(if rows < 100 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })?;
            candidates.extend((rows > 0).then_some((sheet, values > 1)));
        }
        // A sheet of notes has one column of words.
        if candidates.iter().any(|(_, is_table)| *is_table) {
            candidates.retain(|(_, is_table)| *is_table);
        }
        if candidates.len() > 1 {
            let names: Vec<_> = candidates.iter().map(|(sheet, _)| shown(&sheet.name)).collect();
            let hint = format!("pass {SHEET} with one of {}", names.join(", "));
            return Err(input.error(Code::Ambiguous, "more than one sheet holds a table", hint));
        }
        candidates.pop().map(|(sheet, _)| sheet).ok_or_else(|| super::no_rows(input))
    }

    pub fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<()> {
        self.read(&mut open(input)?, input, visit)?;
        input.verify()
    }

    fn read(
        &self,
        book: &mut Xlsx<BufReader<Stored<'_>>>,
        input: &Input,
        visit: Visit<'_>,
    ) -> Result<()> {
        let mut cells = book.worksheet_cells_reader(&self.name).map_err(|e| damaged(input, e))?;
        let mut record = Record::default();
        loop {
            let cell = cells.next_cell().map_err(|error| damaged(input, error))?;
            let line = cell.as_ref().map_or(0, |cell| u64::from(cell.get_position().0) + 1);
            if line != record.line {
                if !record.is_blank() && visit(&record)?.is_break() {
                    return Ok(());
                }
                record.reset(line);
            }
            let Some(cell) = cell else { return Ok(()) };
            let (text, form) = spell(cell.get_value());
            let column = cell.get_position().1 as usize;
            if text.is_empty() {
                continue;
            } else if column >= COLUMNS_MAX {
                return Err(crate::source::too_many_columns(input));
            } else if record.text.len() + text.len() > RECORD_BYTES_MAX {
                record.problem = Some(format!("the row is over {} MiB", RECORD_BYTES_MAX >> 20));
            } else {
                record.set(column, &text, form);
            }
        }
    }
}

fn spell(value: &DataRef<'_>) -> (String, Form) {
    match value {
        DataRef::Int(integer) => (integer.to_string(), Form::Number),
        // Debug gives an exponent to very large and very small numbers.
        DataRef::Float(number) => {
            (format!("{number:?}").trim_end_matches(".0").to_owned(), Form::Number)
        }
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            (text.clone(), Form::Bare)
        }
        DataRef::SharedString(text) => ((*text).to_owned(), Form::Bare),
        DataRef::Bool(flag) => (flag.to_string(), Form::Bare),
        DataRef::DateTime(time) => (spell_time(time), Form::Bare),
        DataRef::Error(_) => ("#N/A".to_owned(), Form::Bare),
        DataRef::Empty => (String::new(), Form::Bare),
    }
}

fn spell_time(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    let millis = (days * 86_400e3).round();
    if time.is_duration() || !(0.0..2_958_466.0).contains(&days) {
        return format!("{:?} s", millis / 1e3);
    }
    // Noise in the last bits would otherwise turn midnight into the day before.
    let whole = (millis / 86_400e3).floor();
    let rest = (millis % 86_400e3) as i64;
    let clock = jiff::civil::Time::midnight() + jiff::SignedDuration::from_millis(rest);
    if whole == 0.0 {
        return clock.to_string();
    }
    let (year, month, day, hour, ..) = time.to_ymd_hms_milli();
    let date = jiff::civil::Date::new(year as i16, month as i8, day as i8);
    let date =
        date.and_then(|date| if hour >= 23 && rest == 0 { date.tomorrow() } else { Ok(date) });
    date.map_or_else(|_| format!("{year}-{month}-{day}"), |date| format!("{date} {clock}"))
}

fn open(input: &Input) -> Result<Xlsx<BufReader<Stored<'_>>>> {
    Xlsx::new(BufReader::new(input.stored())).map_err(|error| damaged(input, error))
}

/// Unpacks every part once, since the sizes that a zip file declares may be false.
fn check_expansion(input: &Input) -> Result<()> {
    if input.gzip {
        return Err(input.error(
            Code::BadInput,
            "this is a workbook inside gzip",
            "unpack it with gunzip",
        ));
    }
    let mut archive =
        zip::ZipArchive::new(BufReader::new(input.stored())).map_err(|e| damaged(input, e))?;
    let mut left_for_sheets = SHEETS_BYTES_MAX;
    let mut left_for_the_rest = HELD_BYTES_MAX;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(|error| damaged(input, error))?;
        let name = String::from_utf8_lossy(part.name_raw()).to_ascii_lowercase();
        let is_sheet = name.starts_with("xl/worksheets/sheet") && name.matches('/').count() == 2;
        let left = if is_sheet { &mut left_for_sheets } else { &mut left_for_the_rest };
        let size =
            io::copy(&mut part.take(*left + 1), &mut io::sink()).map_err(|e| damaged(input, e))?;
        *left = left.checked_sub(size).ok_or_else(|| {
            let cause = "the workbook unpacks to over 4 GiB of sheets or 256 MiB of other parts";
            input.error(Code::Limit, cause, "save the sheet as CSV")
        })?;
    }
    Ok(())
}

fn damaged(input: &Input, error: impl Display) -> Error {
    let hint = "save it again as xlsx or CSV; if it is a zip archive, unpack it first";
    input.error(Code::BadInput, format!("this is not a readable xlsx workbook ({error})"), hint)
}
