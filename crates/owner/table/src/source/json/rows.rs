//! JSON with an object for each row: in lines, in an array, or in an array within one object.

use std::{collections::HashMap, ops::ControlFlow};

use priviot_error::{Result, name_key, shown};
use serde_json::value::RawValue;

use super::{
    flatten::{flatten_object, parse},
    objects::{self, Piece, VisitPiece},
    outline::Array,
};
use crate::{
    COLUMNS_MAX,
    input::Input,
    record::{Record, Visit},
    source::{Heading, Ignored, Rows, Shape, too_many_columns},
};

#[derive(Debug)]
pub struct Json {
    columns: HashMap<String, usize>,
    /// Where the rows are, unless they are the whole file.
    array: Option<Array>,
}

impl Json {
    /// Reads the whole file for its keys, since any row may bring a new one.
    pub fn open(input: &Input, array: Option<Array>) -> Result<Shape> {
        let mut json = Self { columns: HashMap::new(), array };
        let mut columns = HashMap::new();
        let mut headings = Vec::new();
        let mut by_key = HashMap::new();
        json.pieces(input, &mut |piece| {
            let Ok(text) = piece.text else { return Ok(ControlFlow::Continue(())) };
            // A row that cannot be read is reported when the rows are read.
            let _ = flatten_object(text, &mut |name, value, _| {
                if !columns.contains_key(name) && columns.len() <= 2 * COLUMNS_MAX {
                    let index = *by_key.entry(name_key(name)).or_insert_with(|| {
                        headings.push((name.trim().to_owned(), false));
                        headings.len() - 1
                    });
                    columns.insert(name.to_owned(), index);
                }
                if let Some(&index) = columns.get(name) {
                    headings[index].1 |= !value.is_empty();
                }
                Ok(())
            });
            Ok(ControlFlow::Continue(()))
        })?;
        if columns.len() > COLUMNS_MAX {
            return Err(too_many_columns(input));
        }
        json.columns = columns;
        // An object that is null in some rows is no column of its own.
        let is_parent = |name: &str| {
            headings.iter().any(|(other, _)| {
                other.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))
            })
        };
        let heading = |(name, has_value): &(String, bool)| Heading {
            is_dropped: !has_value && is_parent(name),
            ..Heading::named(name)
        };
        Ok(Shape::new(headings.iter().map(heading).collect(), json))
    }

    /// An array of arrays of objects, as Home Assistant's history is, reads as one array.
    fn pieces(&self, input: &Input, visit: VisitPiece<'_>) -> Result<()> {
        let mut unnest = |piece: Piece<'_>| {
            let inner =
                piece.text.as_ref().ok().filter(|text| piece.array > 0 && text.starts_with('['));
            let Some(rows) = inner.and_then(|text| parse::<Vec<&RawValue>>(text).ok()) else {
                return visit(piece);
            };
            for row in rows {
                if visit(Piece { text: Ok(row.get()), ..piece })?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        match &self.array {
            Some(array) => objects::scan_arrays(input, &[array], &mut |_, piece| unnest(piece)),
            None => objects::scan(input, &mut unnest),
        }
    }
}

impl Rows for Json {
    fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<Ignored> {
        let mut record = Record::default();
        self.pieces(input, &mut |piece| {
            record.reset(piece.line);
            let mut store = |name: &str, text: &str, form| {
                let index = *self.columns.get(name).ok_or("the file has changed")?;
                if !record.cell(index).raw.is_empty() {
                    return Err(format!("the object has {} twice", shown(name)));
                }
                record.set(index, text, form);
                Ok(())
            };
            let problem = piece.text.and_then(|text| flatten_object(text, &mut store)).err();
            record.problem = problem;
            visit(&record)
        })?;
        Ok(Ignored::default())
    }
}
