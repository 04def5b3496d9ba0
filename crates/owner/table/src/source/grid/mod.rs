//! Files that are a grid of cells: delimited text and workbooks.

mod body;
mod delimited;
mod header;
mod layout;
mod preamble;
mod sniff;
mod tables;
mod workbook;

use std::ops::ControlFlow;

use priviot_error::{Error, Result};

use self::{body::Body, delimited::Dialect, workbook::Sheet};
use super::{Shape, no_rows};
use crate::{
    COLUMNS_MAX, Detected, InputFormat, Options,
    input::Input,
    options::spelling,
    record::{Record, Visit},
};

#[derive(Debug)]
enum Cells {
    Text(Dialect),
    Workbook(Sheet),
}

impl Cells {
    /// Visits every row that is not blank.
    fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<()> {
        match self {
            Self::Text(dialect) => dialect.scan(input, visit),
            Self::Workbook(sheet) => sheet.scan(input, visit),
        }
    }
}

pub fn open(
    input: &Input,
    format: InputFormat,
    options: &Options,
    has_several_tables: bool,
    detected: &mut Detected,
) -> Result<Shape> {
    let (cells, separator) = if format == InputFormat::Xlsx {
        let sheet = Sheet::choose(input, options.sheet.as_deref())?;
        detected.sheet = Some(sheet.name.clone());
        (Cells::Workbook(sheet), None)
    } else {
        let dialect = sniff::sniff(input, &input.head_text()?, options)?;
        detected.separator = Some(dialect.separator.to_string());
        detected.quoting = Some(spelling(&dialect.quoting));
        (Cells::Text(dialect), Some(dialect.separator).filter(|_| !options.short_rows))
    };
    let skipped = options.skip_lines.unwrap_or(0);
    let sample = Sample::take(|visit| {
        cells.scan(input, &mut |row| {
            if row.line > skipped { visit(row) } else { Ok(ControlFlow::Continue(())) }
        })
    });
    let rows = sample.rows(input)?;
    if let Some(header) = tables::influx_header(&rows).filter(|_| !options.no_header) {
        return tables::open(input, cells, header.line, options, detected);
    }

    let (mut layout, mut headings) = layout::find(input, &rows, separator, options, detected)?;
    let above = &rows[..rows.partition_point(|row| row.line <= detected.skipped_lines)];
    let mut below_the_time = layout.further_header_rows.iter().map(|row| row.cell(0).text());
    let zone = preamble::zone(above).or_else(|| below_the_time.find_map(preamble::zone_in));
    if let Some(header) = &layout.header {
        let earlier = tables::earlier_header(above, header);
        if has_several_tables || earlier.is_some() {
            let shape =
                tables::open(input, cells, earlier.unwrap_or(header).line, options, detected)?;
            return Ok(Shape { zone, ..shape });
        }
    }
    if let Cells::Text(_) = cells {
        // Cells past `cells_min` are padding.
        layout.cells_max = layout.cells_max.min(layout.cells_min.max(COLUMNS_MAX));
        headings.truncate(layout.cells_max);
    }
    let warning = layout.warning.take();
    Ok(Shape {
        zone,
        warning,
        ..Shape::new(headings, Body { cells, layout, keep_totals: options.keep_totals })
    })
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
        let mut records = Vec::new();
        let mut bytes = 0;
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
