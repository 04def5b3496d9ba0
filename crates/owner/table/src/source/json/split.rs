//! JSON with the names apart from the rows, as pandas writes it:
//! `{"columns": [...], "index": [...], "data": [[...], ...]}`.

use std::ops::ControlFlow;

use priviot_error::{Code, Result};

use super::{
    ROWS_KEYS, flatten, objects,
    outline::{Array, Outline},
    series::is_time,
};
use crate::{
    Detected,
    input::Input,
    source::{Shape, pivot::Pivot},
};

/// None unless an array of names stands beside an array of arrays.
pub fn open(input: &Input, outline: &Outline, detected: &mut Detected) -> Result<Option<Shape>> {
    let find = |test: fn(&Array) -> bool| outline.arrays.iter().find(|array| test(array));
    let names = find(|array| array.name() == "columns" && array.first.starts_with('"'));
    let rows = find(|array| ROWS_KEYS.contains(&array.name()) && array.first.starts_with('['));
    let (Some(names), Some(rows)) = (names, rows) else { return Ok(None) };
    let times = find(|array| array.name() == "index" && is_time(array.first.trim_matches('"')));

    let mut pivot = Pivot::new(input, Vec::new());
    let time_column = Vec::from_iter(times.map(|_| pivot.column("time", None)).transpose()?);
    let mut columns = Vec::new();
    objects::scan_arrays(input, &[names], &mut |_, piece| {
        let name = piece.text.and_then(flatten::parse::<String>).map_err(|cause| {
            input.error_at(Code::BadInput, piece.line, cause, "give each column a name in quotes")
        })?;
        columns.push(pivot.column(&name, None)?);
        Ok(ControlFlow::Continue(()))
    })?;
    if let Some(times) = times {
        add_rows(input, times, &time_column, &mut pivot)?;
    }
    add_rows(input, rows, &columns, &mut pivot)?;
    detected.rows_key = Some(rows.path.clone());
    Ok(Some(pivot.finish()))
}

fn add_rows(input: &Input, rows: &Array, columns: &[usize], pivot: &mut Pivot<'_>) -> Result<()> {
    let mut row = 0;
    objects::scan_arrays(input, &[rows], &mut |_, piece| {
        let refusal = |cause| input.error_at(Code::BadInput, piece.line, cause, "correct the row");
        let cells = piece.text.and_then(flatten::cells).map_err(refusal)?;
        if cells.len() != columns.len() {
            let found = cells.len();
            let wanted = columns.len();
            return Err(refusal(format!("the row has {found} values for {wanted} columns")));
        }
        for (column, value) in columns.iter().zip(&cells) {
            pivot.add_to_row(piece.line, row, *column, value.cell())?;
        }
        row += 1;
        Ok(ControlFlow::Continue(()))
    })
    .map(drop)
}
