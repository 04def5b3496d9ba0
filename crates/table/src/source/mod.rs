//! Turns a file of any format into headings and rows of cells.

mod delimited;
mod encoding;
mod json;
mod layout;
mod objects;
mod parquet;
pub mod senml;
mod sniff;
mod workbook;

use std::{io::Read, ops::ControlFlow};

use priviot_error::{Code, Error, Result, Warning};

use self::{
    delimited::Dialect, encoding::Decoder, json::Json, layout::Layout, senml::Senml,
    workbook::Sheet,
};
use crate::{
    COLUMNS_MAX, Detected, InputFormat, Options, Separator,
    cell::words,
    input::{BUFFER_BYTES, Input},
    options::spelling,
    parse_time,
    record::{Form, Record, Visit},
};

#[derive(Clone, Debug, Default)]
pub struct Heading {
    pub name: Option<String>,
    pub unit: Option<String>,
    /// Row names.
    pub is_dropped: bool,
    /// The format itself says that this column names the device.
    pub is_device: bool,
}

#[derive(Debug)]
pub struct Source {
    pub input: Input,
    pub headings: Vec<Heading>,
    pub format: InputFormat,
    decoder: Decoder,
    syntax: Syntax,
    keep_totals: bool,
}

#[derive(Debug)]
enum Syntax {
    Text(Dialect, Layout),
    Workbook(Sheet, Layout),
    Json(Json),
    Senml(Senml),
    Parquet,
}

/// The lines among the rows that were not data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ignored {
    pub remarks: u64,
    pub totals_line: Option<u64>,
}

impl Source {
    pub fn open(input: Input, options: &Options, detected: &mut Detected) -> Result<Self> {
        let bytes = input.head()?;
        if options
            .input_format
            .map_or(bytes.starts_with(b"PAR1\x15"), |format| format == InputFormat::Parquet)
        {
            return Self::open_parquet(input, detected);
        }
        let decoder = Decoder::detect(&bytes, options.encoding.as_deref())?;
        let mut head = Vec::new();
        let read = decoder.reader(&input).take(BUFFER_BYTES as u64).read_to_end(&mut head);
        read.map_err(|error| input.read_error(&error))?;
        let head = String::from_utf8_lossy(&head);
        let format = match options.input_format {
            Some(format) => format,
            None => guess_format(&input, &decoder, &bytes, &head)?,
        };
        (detected.format, detected.gzip) = (spelling(&format), input.gzip);
        if options.sheet.is_some() && format != InputFormat::Xlsx {
            return Err(input.error(Code::Usage, "this is not a workbook", "leave out --sheet"));
        }
        let (mut syntax, mut headings) = match format {
            InputFormat::Text => {
                let dialect = sniff::sniff(&input, &decoder, &head, options)?;
                detected.separator = Some(dialect.separator.to_string());
                detected.quoting = Some(spelling(&dialect.quoting));
                let rows =
                    Sample::take(|visit| dialect.scan(&input, &decoder, visit)).rows(&input)?;
                let (layout, headings) = layout::find(
                    &input,
                    &rows,
                    Some(dialect.separator).filter(|_| !options.short_rows),
                    options,
                    detected,
                )?;
                (Syntax::Text(dialect, layout), headings)
            }
            InputFormat::Xlsx => {
                let sheet = Sheet::choose(&input, options.sheet.as_deref())?;
                let skipped = options.skip_lines.unwrap_or(0);
                let sample = Sample::take(|visit| {
                    sheet.scan(&input, &mut |row| {
                        if row.line > skipped { visit(row) } else { Ok(ControlFlow::Continue(())) }
                    })
                });
                let (layout, headings) =
                    layout::find(&input, &sample.rows(&input)?, None, options, detected)?;
                detected.sheet = Some(sheet.name.clone());
                (Syntax::Workbook(sheet, layout), headings)
            }
            InputFormat::Parquet => return Self::open_parquet(input, detected),
            InputFormat::Json => {
                let (json, headings) = Json::open(&input, &decoder)?;
                detected.rows_key.clone_from(&json.wrapper);
                (Syntax::Json(json), headings)
            }
            InputFormat::Senml => {
                let now = options
                    .start
                    .as_deref()
                    .map(|now| parse_time(now, options.timezone.as_deref()));
                let (senml, headings) = Senml::open(&input, &decoder, now.transpose()?)?;
                (Syntax::Senml(senml), headings)
            }
        };
        if let Syntax::Text(_, layout) = &mut syntax {
            // Cells past `cells_min` are padding.
            layout.cells_max = layout.cells_max.min(layout.cells_min.max(COLUMNS_MAX));
            headings.truncate(layout.cells_max);
        }
        if headings.len() > COLUMNS_MAX {
            return Err(too_many_columns(&input));
        }
        Ok(Self { input, headings, format, decoder, syntax, keep_totals: options.keep_totals })
    }

    fn open_parquet(input: Input, detected: &mut Detected) -> Result<Self> {
        let (format, headings) = (InputFormat::Parquet, parquet::headings(&input)?);
        if headings.len() > COLUMNS_MAX {
            return Err(too_many_columns(&input));
        }
        detected.format = spelling(&format);
        Ok(Self {
            input,
            headings,
            format,
            decoder: Decoder::detect(&[], None)?,
            syntax: Syntax::Parquet,
            keep_totals: true,
        })
    }

    /// Visits the rows of data. One of the wrong shape comes with its `problem`.
    pub fn scan(&self, visit: Visit<'_>) -> Result<Ignored> {
        let Self { input, decoder, .. } = self;
        match &self.syntax {
            Syntax::Text(dialect, layout) => {
                self.scan_grid(layout, |visit| dialect.scan(input, decoder, visit), visit)
            }
            Syntax::Workbook(sheet, layout) => {
                self.scan_grid(layout, |visit| sheet.scan(input, visit), visit)
            }
            Syntax::Parquet => parquet::scan(input, visit).map(|()| Ignored::default()),
            Syntax::Json(json) => json.scan(input, decoder, visit).map(|()| Ignored::default()),
            Syntax::Senml(senml) => senml.scan(input, decoder, visit).map(|()| Ignored::default()),
        }
    }

    fn scan_grid(
        &self,
        layout: &Layout,
        scan: impl FnOnce(Visit<'_>) -> Result<()>,
        visit: Visit<'_>,
    ) -> Result<Ignored> {
        let mut ignored = Ignored::default();
        // A row that starts with "Total" is held back, and is data after all if a row follows.
        let mut totals: Option<Record> = None;
        let fits = |row: &Record| {
            row.len() >= layout.cells_min
                && (row.len() <= layout.cells_max || row.extent() <= layout.cells_max)
        };
        let mut pass_on = |row: &Record| {
            if fits(row) || row.problem.is_some() {
                return visit(row);
            }
            let (found, wanted) =
                (row.len(), layout.cells_min.max(layout.cells_max.min(row.len())));
            let cells = if found == 1 { "cell" } else { "cells" };
            let problem =
                format!("the row has {found} {cells}, but the table has {wanted} columns");
            let problem = if found < wanted {
                format!("{problem} (--short-rows allows that)")
            } else {
                problem
            };
            visit(&Record { line: row.line, problem: Some(problem), ..Record::default() })
        };
        scan(&mut |row| {
            if row.line < layout.first_line {
                return Ok(ControlFlow::Continue(()));
            }
            let first = row.cell(0);
            let is_remark = row.starts_as_comment()
                && (!fits(row)
                    || first.text() == "#"
                    || ["# ", "// ", "```"].iter().any(|start| first.text().starts_with(start)));
            let repeats = |header: &Record| {
                header.cells().map(|c| c.text()).eq(row.cells().map(|c| c.text()))
            };
            if is_remark || layout.header.as_ref().is_some_and(repeats) {
                ignored.remarks += 1;
                return Ok(ControlFlow::Continue(()));
            }
            if let Some(held) = totals.take()
                && pass_on(&held)?.is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
            let label = row.cells().find(|cell| !cell.raw.is_empty());
            let is_totals =
                label.is_some_and(|cell| cell.form == Form::Bare && words::is_total(cell.text()));
            if is_totals && !self.keep_totals {
                totals = Some(row.clone());
                return Ok(ControlFlow::Continue(()));
            }
            pass_on(row)
        })?;
        ignored.totals_line = totals.map(|row| row.line);
        Ok(ignored)
    }

    pub fn warning(&self) -> Option<Warning> {
        match &self.syntax {
            Syntax::Text(_, layout) | Syntax::Workbook(_, layout) => layout.warning.clone(),
            Syntax::Json(_) | Syntax::Senml(_) | Syntax::Parquet => None,
        }
    }

    /// Semicolons separate cells where the comma is the decimal mark.
    pub fn has_semicolons(&self) -> bool {
        let semicolon = Separator::Byte(b';');
        matches!(&self.syntax, Syntax::Text(dialect, _) if dialect.separator == semicolon)
    }

    /// Known only after a whole scan, since the first accent may come last.
    pub fn encoding(&self) -> Option<String> {
        (!matches!(self.syntax, Syntax::Workbook(..) | Syntax::Parquet))
            .then(|| self.decoder.name())
    }
}

fn guess_format(input: &Input, decoder: &Decoder, bytes: &[u8], head: &str) -> Result<InputFormat> {
    const STRANGERS: [(&[u8], &str); 7] = [
        (b"\xd0\xcf\x11\xe0", "an old or password-protected workbook"),
        (b"%PDF-", "a PDF document"),
        (b"SQLite format", "a SQLite database"),
        (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
        (b"\xfd7zXZ", "compressed with xz"),
        (b"BZh91AY", "compressed with bzip2"),
        (b"\xff\xfe\0\0", "UTF-32 text"),
    ];
    if bytes.starts_with(b"PK\x03\x04") {
        return Ok(InputFormat::Xlsx);
    }
    let start = head.trim_start();
    let is_markup = ["<?xml", "<!doctype", "<html", "<table"]
        .iter()
        .any(|tag| start.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag)));
    let controls = head.bytes().filter(|byte| matches!(byte, 1..=8 | 14..=25)).count();
    let stranger =
        STRANGERS.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, what)| *what);
    let stranger = stranger
        .or(is_markup.then_some("a web page or XML"))
        .or((controls * 50 > head.len()).then_some("binary data"));
    if let Some(what) = stranger {
        let hint =
            "save the table as UTF-8 CSV, xlsx, Parquet or JSON Lines; gzip is read as it is";
        return Err(input.error(Code::BadInput, format!("the file is {what}"), hint));
    }
    let mut json = start.trim_start_matches('\x1e');
    while words::starts_as_comment(json) {
        json = json.split_once(['\r', '\n']).map_or("", |(_, rest)| rest.trim_start());
    }
    let opens = |brackets: &[char], next: &[char]| {
        json.strip_prefix(brackets).is_some_and(|rest| rest.trim_start().starts_with(next))
    };
    Ok(match opens(&['{'], &['"', '}']) || opens(&['['], &['{', '[', ']']) {
        true if Senml::is_pack(input, decoder)? => InputFormat::Senml,
        true => InputFormat::Json,
        false => InputFormat::Text,
    })
}

pub fn no_rows(input: &Input) -> Error {
    let hint = "check that the export finished; if its only row is data, pass --no-header";
    input.error(Code::BadInput, "there are no rows of data", hint)
}

fn too_many_columns(input: &Input) -> Error {
    let cause = format!("there are more than {COLUMNS_MAX} columns");
    input.error(Code::Limit, cause, "put each reading in a row of its own, or split the file")
}

/// The first records of a file, from which its dialect and layout are guessed.
struct Sample {
    records: Vec<Record>,
    error: Option<Error>,
}

impl Sample {
    const RECORDS_MAX: usize = 400;
    const BYTES_MAX: usize = 2 << 20;

    fn take(scan: impl FnOnce(Visit<'_>) -> Result<()>) -> Self {
        let (mut records, mut bytes) = (Vec::new(), 0);
        let outcome = scan(&mut |record| {
            let mut record = record.clone();
            // Enough to tell that there are too many.
            record.spans.truncate(2 * COLUMNS_MAX);
            bytes += record.text.len();
            records.push(record);
            let is_full =
                records.len() == Self::RECORDS_MAX || bytes > Self::BYTES_MAX && records.len() > 3;
            Ok(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        Self { records, error: outcome.err() }
    }

    fn rows(self, input: &Input) -> Result<Vec<Record>> {
        match self.error {
            Some(error) => Err(error),
            None if self.records.is_empty() => Err(no_rows(input)),
            None => Ok(self.records),
        }
    }
}
