//! Several tables in one file, as InfluxDB exports them. Their columns are matched by name.

use std::{collections::BTreeMap, ops::ControlFlow};

use priviot_error::Result;

use super::Cells;
use crate::{
    COLUMNS_MAX, Detected, Options,
    cell::is_typed,
    input::Input,
    record::{Record, Visit},
    source::{Heading, Ignored, Rows, Shape, too_many_columns},
};

/// They describe InfluxDB's query, and not the readings.
const INFLUX_COLUMNS: [&str; 4] = ["result", "table", "_start", "_stop"];

#[derive(Debug)]
struct Tables {
    cells: Cells,
    first_line: u64,
    /// By the line of each header, the column of each of its cells.
    headers: BTreeMap<u64, Vec<Option<usize>>>,
}

pub fn influx_header(rows: &[Record]) -> Option<&Record> {
    let is_header = |row: &&Record| {
        let has = |name: &str| row.cells().any(|cell| cell.text() == name);
        has("result") && has("table") && (has("_time") || has("_value"))
    };
    rows.iter().find(is_header)
}

/// A short first table must not pass for lines above the second.
pub fn earlier_header<'a>(above: &'a [Record], header: &Record) -> Option<&'a Record> {
    let name = header.cell(0).text();
    let heads_rows = |pair: &&[Record]| {
        pair[0].is_all_words() && pair[0].cell(0).text() == name && is_typed(pair[1].cell(0).text())
    };
    above.windows(2).find(heads_rows).filter(|_| !name.is_empty()).map(|pair| &pair[0])
}

pub(super) fn open(
    input: &Input,
    cells: Cells,
    first_line: u64,
    options: &Options,
    detected: &mut Detected,
) -> Result<Shape> {
    let mut headings: Vec<Heading> = Vec::new();
    let mut headers = BTreeMap::new();
    let mut last_line = 0;
    cells.scan(input, &mut |row| {
        if row.line < first_line || row.starts_as_comment() {
            return Ok(ControlFlow::Continue(()));
        }
        let is_set_apart = row.line > std::mem::replace(&mut last_line, row.line) + 1;
        if headers.is_empty() || is_set_apart && row.is_all_words() {
            headers.insert(
                row.line,
                Vec::from_iter(row.cells().map(|name| column(&mut headings, name.text()))),
            );
        }
        if headings.len() > COLUMNS_MAX {
            Err(too_many_columns(input))
        } else {
            Ok(ControlFlow::Continue(()))
        }
    })?;
    if INFLUX_COLUMNS[..2].iter().all(|name| headings.iter().any(|heading| heading.is(name))) {
        for heading in &mut headings {
            heading.is_dropped =
                INFLUX_COLUMNS.contains(&heading.text()) && !options.expects(heading.text());
        }
    }
    detected.header = Some(true);
    detected.skipped_lines = first_line - 1;
    detected.shape = (headers.len() > 1).then(|| format!("{} tables", headers.len()));
    Ok(Shape::new(headings, Tables { cells, first_line, headers }))
}

/// None for a column with no name.
fn column(headings: &mut Vec<Heading>, name: &str) -> Option<usize> {
    (!name.is_empty()).then(|| {
        headings.iter().position(|heading| heading.is(name)).unwrap_or_else(|| {
            headings.push(Heading::named(name));
            headings.len() - 1
        })
    })
}

impl Rows for Tables {
    fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<Ignored> {
        let mut columns = &[][..];
        let mut record = Record::default();
        self.cells.scan(input, &mut |row| {
            if let Some(header) = self.headers.get(&row.line) {
                columns = header;
            } else if row.line > self.first_line && !row.starts_as_comment() {
                record.reset(row.line);
                record.problem.clone_from(&row.problem);
                let is_short = row.len() < columns.len() && matches!(self.cells, Cells::Text(_));
                if is_short || row.extent() > columns.len() {
                    let found = row.len();
                    let wanted = columns.len();
                    record.problem = Some(format!(
                        "the row has {found} cells, but its table has {wanted} columns"
                    ));
                }
                for (column, cell) in columns.iter().zip(row.cells()) {
                    column.iter().for_each(|column| record.set(*column, cell.raw, cell.form));
                }
                return visit(&record);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(Ignored::default())
    }
}
