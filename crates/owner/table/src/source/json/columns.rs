//! JSON with an array for each column, as Open-Meteo answers: `{"time": [...], "rain": [...]}`.

use std::ops::ControlFlow;

use priviot_error::{Code, Result};

use super::{
    flatten, objects,
    outline::{Array, Outline},
    several_tables,
};
use crate::{
    Detected,
    cell::names::names_a_time,
    input::Input,
    source::{Shape, pivot::Pivot},
};

/// None unless some array holds times.
pub fn open(input: &Input, outline: &Outline, detected: &mut Detected) -> Result<Option<Shape>> {
    let plain = || {
        outline
            .arrays
            .iter()
            .filter(|array| array.length > 0 && !array.first.starts_with(['{', '[']))
    };
    let mut parents = Vec::from_iter(plain().filter(|array| holds_times(array)).map(Array::parent));
    parents.dedup();
    let parent = match parents[..] {
        [] => return Ok(None),
        [parent] => parent,
        _ => return Err(several_tables(input, parents.into_iter())),
    };
    let arrays = Vec::from_iter(plain().filter(|array| array.parent() == parent));
    if let Some(odd) = arrays.iter().find(|array| array.length != arrays[0].length) {
        let cause = format!(
            "{:?} has {} values, but {:?} has {}",
            odd.path, odd.length, arrays[0].path, arrays[0].length
        );
        return Err(input.error_at(
            Code::BadInput,
            odd.line,
            cause,
            "give each array a value for each time",
        ));
    }
    let mut pivot = Pivot::new(input, Vec::new());
    let column = |array: &&Array| {
        pivot.column(array.name(), outline.scalar(&format!("{parent}_units.{}", array.name())))
    };
    let columns = arrays.iter().map(column).collect::<Result<Vec<_>>>()?;
    let mut rows = vec![0; arrays.len()];
    objects::scan_arrays(input, &arrays, &mut |index, piece| {
        let cells = piece.text.and_then(flatten::cells);
        let cells = cells.map_err(|cause| {
            input.error_at(Code::BadInput, piece.line, cause, "correct the value")
        })?;
        if let Some(value) = cells.first() {
            pivot.add_to_row(piece.line, rows[index], columns[index], value.cell())?;
        }
        rows[index] += 1;
        Ok(ControlFlow::Continue(()))
    })?;
    detected.rows_key = Some(parent.to_owned()).filter(|parent| !parent.is_empty());
    detected.shape = Some("an array for each column".into());
    Ok(Some(pivot.finish()))
}

fn holds_times(array: &Array) -> bool {
    let name = array.name();
    (names_a_time(name) || names_a_time(name.trim_end_matches('s')))
        && super::series::is_time(array.first.trim_matches('"'))
}
